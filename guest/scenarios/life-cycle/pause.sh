#!/bin/bash
# QEMU's stop and cont, in the middle of traffic whose every byte is checked.
# devices: hfi1 irdma-* hns
# options: --tb-size 32
# options irdma-*: --property ack-timeout=4000
# timeout: 3600
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

pause_and_resume() {
    local before
    start_check -u 20
    await_packets 50
    if is_node 1; then
        hfi-sim-ctl pause 2
        refute ping -q -c 1 -W 0.5 node2 >/dev/null
        hfi-sim-ctl resume 2
        await_packets 50
    fi
    hfi-sim-ctl barrier
    finish_check
}

live_through pause_and_resume 1 2
