#!/bin/bash
# mckey's sender destroys its address handle and QP while its sends are queued.
# devices: irdma-*
# known-fault rdma-core>=56: mckey does not wait for its sends
# says: packets that mckey sent: expected
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

UD_SEND_WITH_IMMEDIATE=0x65
DESTROY_AH=0x1e

# send_with RULE...: prints how many of 50 packets left.
send_with() {
    local rule sent
    hfi-sim-ctl fault "count,opcode=$UD_SEND_WITH_IMMEDIATE"
    for rule; do
        hfi-sim-ctl fault "$rule"
    done
    mckey -m 239.1.2.3 -b 198.19.0.1 -C 50 -s >/dev/null
    sent=$(counter rule-1-hits)
    hfi-sim-ctl fault clear
    echo "$sent"
}

if is_node 1; then
    stall=stall,opcode=$UD_SEND_WITH_IMMEDIATE,nth=1
    sent=$(send_with "$stall,ms=300" "cqp-stall,opcode=$DESTROY_AH,nth=1,ms=2000")
    expect "packets of the control" "$sent" -eq 50
    sent=$(send_with "$stall")
    expect "packets that mckey sent" "$sent" -eq 50
fi
hfi-sim-ctl barrier
