#!/bin/bash
# LIDs that do not fit a 9B packet. The second GID names such a port.
# devices: hfi1
# variant high: --property node1:lid=0x123456 --property node2:lid=0xc002
# variant low:
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

if (($(<"/sys/class/infiniband/$HFI_SIM_IBDEV/ports/1/lid") <= 2)); then
    part "control: low LIDs"
    check_bytes -n 5
    expect "16B packets sent" "$(counter tx-16b-packets)" -eq 0
    exit
fi

sent=$(counter tx-16b-packets)
check_bytes -g 1 -n 50
# The driver loses longer UC writes in 16B packets (docs/stock-faults.md).
check_bytes -g 1 -n 20 -U -l 4096
expect "16B packets sent" $(($(counter tx-16b-packets) - sent)) -gt 1000
expect "16B packets received" "$(counter rx-16b-packets)" -gt 1000
