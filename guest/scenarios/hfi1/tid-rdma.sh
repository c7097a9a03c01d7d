#!/bin/bash
# TID RDMA carries large reads and writes, also when packets are lost.
# devices: hfi1
# options: --module-option hfi1.cap_mask=0x4c09009cbba
# needs: CONFIG_EVENT_TRACING
# shellcheck source=guest/lib/scenario.sh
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

# under_loss RULE EVENT ARGUMENT...
under_loss() {
    local errors
    errors=$(counter rx-flow-sequence-errors)
    trace "${events[@]}"
    hfi-sim-ctl fault "$1"
    # In turns: see hfi1-lost-restart in docs/stock-faults.md.
    check_bytes -T -1 -L -l 300000 "${@:3}"
    expect "packets dropped" "$(counter rule-1-hits)" -gt 2
    expect "sequence errors" "$(counter rx-flow-sequence-errors)" -gt "$errors"
    expect_traced "$2" -gt 0
    hfi-sim-ctl fault clear
}

part "reads, with 1% of all packets lost each way"
# The driver waits 64 times the timeout for a read.
under_loss "drop,probability=0.01,seed=$((HFI_SIM_SEED + HFI_SIM_NODE))" rcv_read_resp -n 1 -u 14

part "writes, with 1% of their data lost each way"
# The driver recovers a write only by a NAK (see docs/stock-faults.md). This rule
# spares a write's last packet, and the first that is sent again.
under_loss drop,opcode=0xe2,every=100 rcv_write_data -W -n 4
