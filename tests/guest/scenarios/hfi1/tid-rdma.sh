#!/bin/bash
# TID RDMA carries large reads and writes, also when packets are lost.
# run: --guest stable --module-option hfi1.cap_mask=0x4c09009cbba
# long: --guest latest --module-option hfi1.cap_mask=0x4c09009cbba
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

events=(hfi1_tid:hfi1_tid_req_rcv_read_resp hfi1_tid:hfi1_tid_req_rcv_write_data)

part "control: messages below 256 KiB"
trace "${events[@]}"
check_bytes -n 10
expect_traced hfi1_tid_req -eq 0
expect "expected packets" "$(counter rx-expected-packets)" -eq 0

part "large reads and writes"
check_bytes -L -l 1500000 -n 6
expect_traced rcv_read_resp -gt 0
expect_traced rcv_write_data -gt 0
expect "suppressed headers" "$(counter rx-suppressed-headers)" -gt 1000
expect "sequence errors" "$(counter rx-flow-sequence-errors)" -eq 0
perftest 1 ib_write_bw -s 1048576 -n 20
perftest 1 ib_read_bw -s 1048576 -n 20

part "with 1% loss each way"
trace "${events[@]}"
hfi-sim-ctl fault "drop,probability=0.01,seed=$((HFI_SIM_SEED + HFI_SIM_NODE))"
# The driver waits 64 times the timeout for a read.
check_bytes -L -l 300000 -n 4 -u 14
expect "packets dropped" "$(counter rule-1-hits)" -gt 10
expect "sequence errors" "$(counter rx-flow-sequence-errors)" -gt 0
expect_traced rcv_read_resp -gt 0
expect_traced rcv_write_data -gt 0
