#!/bin/bash
# A kernel QP is drained after its flush, but before the flush's caller runs again.
# devices: irdma-gen2
# needs: CONFIG_NVME_RDMA CONFIG_NVME_TARGET_RDMA CONFIG_DETECT_HUNG_TASK
# known-fault linux>=6.12: irdma_flush_wqes() sets flush_issued only after it has slept
# says: __ib_drain_[sr]q
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

FLUSH_WQES=0x22
demoted=false

# The caller is to wait behind a busy task, as it may on any loaded machine.
demote_caller() {
    local stack
    stack=$(grep -ls irdma_flush_wqes /proc/[0-9]*/stack) || true
    if [[ $stack ]]; then
        chrt --idle -p 0 "${stack//[^0-9]/}"
        demoted=true
    fi
}

on 1 serve_nvme
hfi-sim-ctl barrier
if is_node 2; then
    connect_nvme
    sysctl -q kernel.hung_task_timeout_secs=15
    for _ in {1..8}; do
        qp=$(nvme_io_qp)
        hfi-sim-ctl fault "cqp-stall,opcode=$FLUSH_WQES,nth=1,ms=3000"
        hfi-sim-ctl fault "async-event,code=0x700,id=$qp"
        sleep 0.2
        demote_caller
        timeout 4 cat /dev/urandom >/dev/null || true
        await grep -qx live /sys/class/nvme/nvme0/state
    done
    echo 1 >/sys/class/nvme/nvme0/delete_controller
    $demoted || skip "the flush's caller was never seen asleep"
fi
hfi-sim-ctl barrier
