#!/bin/bash
# A kernel QP, of NVMe over Fabrics: its error, its flush, a late post and a drain.
# run: --device irdma-gen3
# long: --device irdma-gen2
# long: --device irdma-gen2 --guest latest
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

serve() {
    local nvmet=/sys/kernel/config/nvmet
    local subsystem=$nvmet/subsystems/test port=$nvmet/ports/1
    modprobe nvmet-rdma
    mount -t configfs none /sys/kernel/config
    truncate -s 16M /tmp/disk
    mkdir -p $subsystem/namespaces/1 $port
    echo 1 >$subsystem/attr_allow_any_host
    echo -n /tmp/disk >$subsystem/namespaces/1/device_path
    echo 1 >$subsystem/namespaces/1/buffered_io
    echo 1 >$subsystem/namespaces/1/enable
    echo rdma >$port/addr_trtype
    echo ipv4 >$port/addr_adrfam
    echo 198.19.0.1 >$port/addr_traddr
    echo 4420 >$port/addr_trsvcid
    ln -s $subsystem $port/subsystems/test
}

check_disk() {
    head -c 3M /dev/urandom >/tmp/data
    dd if=/tmp/data of=/dev/nvme0n1 bs=1M oflag=direct status=none
    dd if=/dev/nvme0n1 bs=100K count=3M iflag=direct,count_bytes status=none | cmp - /tmp/data
}

on 1 serve
hfi-sim-ctl barrier
if is_node 2; then
    modprobe nvme-rdma
    options=transport=rdma,traddr=198.19.0.1,trsvcid=4420,nqn=test
    echo "$options,nr_io_queues=1,queue_size=16,reconnect_delay=1" >/dev/nvme-fabrics
    await test -b /dev/nvme0n1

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
    check_disk
    expect "fast registrations" "$(counter fast-registrations)" -gt 30
    expect "invalidations" "$(counter invalidations)" -gt 30
    expect_traced 'status=[1-9]|qp_event|drain|generate' -eq 0

    echo "the I/O queue's QP gets a fatal event"
    qp=$(rdma resource show qp | awk '/type RC/ && $4 > qp { qp = $4 } END { print qp }')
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
    check_disk
    echo 1 >/sys/class/nvme/nvme0/delete_controller
fi
hfi-sim-ctl barrier
