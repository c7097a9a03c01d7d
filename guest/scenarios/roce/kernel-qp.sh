#!/bin/bash
# A kernel QP, of NVMe over Fabrics: its error, its flush, a late post and a drain.
# devices: irdma-*
# needs: CONFIG_KPROBE_EVENTS CONFIG_NVME_RDMA CONFIG_NVME_TARGET_RDMA
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

on 1 serve_nvme
hfi-sim-ctl barrier
if is_node 2; then
    connect_nvme

    # shellcheck disable=SC2016
    for function in nvme_rdma_recv_done ib_drain_qp_done; do
        echo "p:$function $function"' id=+0($arg2):x64 status=+8($arg2):u32' \
            >>"$TRACING/kprobe_events"
    done
    probe nvme_rdma_qp_event
    probe irdma_generate_flush_completions
    trace kprobes:{nvme_rdma_{recv_done,qp_event},ib_drain_qp_done} \
        kprobes:irdma_generate_flush_completions

    echo "control: data moves by fast registration, and nothing fails"
    check_file /dev/nvme0n1
    expect "fast registrations" "$(counter fast-registrations)" -gt 30
    expect "invalidations" "$(counter invalidations)" -gt 30
    expect_traced 'status=[1-9]|qp_event|drain|generate' -eq 0

    echo "the I/O queue's QP gets a fatal event"
    qp=$(nvme_io_qp)
    # The driver's flush must return before NVMe drains: stock-faults/irdma-late-drain.
    # A nice value gives NVMe's work other threads than those that get priority here.
    mapfile -t workers < <(pgrep '^kworker/u')
    echo 1 >/sys/devices/virtual/workqueue/nvme-reset-wq/nice
    for worker in "${workers[@]}"; do
        chrt --fifo -p 1 "$worker"
    done
    : >"$TRACING/trace"
    hfi-sim-ctl fault "async-event,code=0x700,id=$qp"
    # The driver drains both queues of both its QPs, by posting to them in error.
    await was_traced 'ib_drain_qp_done.*status=5' 4
    expect_traced nvme_rdma_qp_event -eq 1
    expect_traced irdma_generate_flush_completions -gt 0
    # Each of the 16 and 32 receives, once.
    flushed=$(grep -o 'recv_done.* id=[^ ]* status=5' "$TRACING/trace" | sort)
    expect "flushed receives" "$(wc -l <<<"$flushed")" -eq 48
    expect "distinct receives" "$(uniq <<<"$flushed" | wc -l)" -eq 48

    echo "it reconnects"
    await grep -qx live /sys/class/nvme/nvme0/state
    check_file /dev/nvme0n1
    echo 1 >/sys/class/nvme/nvme0/delete_controller
fi
hfi-sim-ctl barrier
