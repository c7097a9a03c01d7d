#!/bin/bash
# No loss with a stock host's socket buffer and an Ethernet path.
# devices: hfi1
# options: --property socket-buffer=212992 --property path-mtu=1500
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

hfi-sim-ctl barrier
remember_losses
perftest 1 ib_write_bw -b -n 300
perftest 1 ib_send_bw -c UC -n 300 -r 512
check_bytes -n 20
expect_no_new_losses
expect "datagrams" "$(counter wire-tx-datagrams)" -gt $((300 * 65536 / 1500))
