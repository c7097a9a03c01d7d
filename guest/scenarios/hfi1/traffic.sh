#!/bin/bash
# UC and UD, the pingpongs, every byte checked, and no loss at full speed.
# devices: hfi1
# tags: core
# timeout: 1200
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

hfi-sim-ctl barrier
remember_losses

for program in ib_{send,write}_{bw,lat}; do
    sized "$program" -c UC
done
for program in ib_send_{bw,lat}; do
    perftest 12 "$program" -c UD -a -n 20
done

part "every byte"
check_bytes -n 100
check_bytes -n 100 -l 600 -m 256
check_bytes -n 5 -l 1000000 -m 1024
check_bytes -n 50 -U

part "full speed"
before=$(counter tx-sdma-packets)
# With the default timeout of 67 ms, a pause of the host would count as a loss.
perftest 1 ib_write_bw -b -n 1500 -u 20
perftest 1 ib_send_bw -c UD -s 4096 -n 500 -r 512
perftest 1 ib_write_bw -s 64 -n 10000 -u 20
hfi-sim-ctl barrier
expect "packets by SDMA" $(($(counter tx-sdma-packets) - before)) -ge $((1500 * 16))
expect "packets by PIO" "$(counter tx-pio-packets)" -ge 1000
expect "RcResend" "$(port_counter RcResend)" -eq 0

# Their timeout is fixed, so they follow the count of resends.
pingpongs rc uc ud srq
expect_no_new_losses
expect "RcSeqNak" "$(port_counter RcSeqNak)" -eq 0
expect "the driver's count of packets sent" "$(device_counter DcXmitPkts)" -ge 1500

part "the byte check can fail"
on 2 hfi-sim-ctl fault corrupt,icrc=valid,opcode=0x07,nth=1
refute hfi-sim-pair verbs-check -n 20 2>/tmp/errors
on 1 grep -q 'wrong data' /tmp/errors
