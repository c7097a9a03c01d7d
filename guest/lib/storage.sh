# shellcheck shell=bash
# For the scenarios of the kernel's storage protocols. Node 1 serves node 2.

serve_nvme() {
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

connect_nvme() {
    local options=transport=rdma,traddr=198.19.0.1,trsvcid=4420,nqn=test
    modprobe nvme-rdma
    echo "$options,nr_io_queues=1,queue_size=16,reconnect_delay=1" >/dev/nvme-fabrics
    await test -b /dev/nvme0n1
}

# The I/O queue's QP is made last.
nvme_io_qp() {
    rdma resource show qp | awk '/type RC/ && $4 > qp { qp = $4 } END { print qp }'
}

# check_file FILE: new data goes there and comes back, past the page cache.
check_file() {
    head -c 3M /dev/urandom >/tmp/data
    dd if=/tmp/data of="$1" bs=1M oflag=direct conv=notrunc,fsync status=none
    dd if="$1" bs=100K count=3M iflag=direct,count_bytes status=none | cmp - /tmp/data
}

# check_file_across FILE SERVERS_FILE RULE
check_file_across() {
    part "$3"
    on 2 hfi-sim-ctl fault "$3"
    on 2 check_file "$1"
    on 2 expect "hits" "$(on 2 counter rule-1-hits)" -ge 1
    # The management network carries this copy.
    on 2 eval "ssh node1 cmp -n 3M - $2 </tmp/data"
    hfi-sim-ctl fault clear
}

# check_storage FILE SERVERS_FILE
check_storage() {
    local read_response=0x0e write=0x07
    check_file_across "$@" count,opcode=$read_response
    check_file_across "$@" count,direction=rx,opcode=$write
    if is_device hfi1 && linux_from 6.13; then
        hfi-sim-ctl barrier
        skip "the data is right, but no flap was tried: see hfi1-ipoib-after-flap"
    fi
    # The first comes while the server fetches a write, and outlasts no timeout.
    check_file_across "$@" flap,ms=300,opcode=$read_response,nth=200
    check_file_across "$@" flap,ms=8000,direction=rx,opcode=$write,nth=200
    on 2 expect "link-downs" "$(counter link-downs)" -eq 2
    hfi-sim-ctl barrier
}
