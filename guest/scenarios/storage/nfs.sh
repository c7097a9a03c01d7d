#!/bin/bash
# NFS over RDMA keeps its data across link flaps under load.
# devices: hfi1 irdma-*
# needs: CONFIG_NFS_V4 CONFIG_NFSD_V4 CONFIG_SUNRPC_XPRT_RDMA
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

serve() {
    mkdir -p /tmp/export /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab /var/lib/nfs/rmtab
    modprobe nfsd
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -i -o rw,fsid=0,insecure,no_root_squash 198.19.0.2:/tmp/export
    rpc.mountd --no-nfs-version 3 --no-udp --no-tcp
    rpc.nfsd --no-nfs-version 3 --rdma=20049 --grace-time 10 2
}

modprobe rpcrdma
on 1 serve
hfi-sim-ctl barrier
if is_node 2; then
    mkdir /mnt
    mount -t nfs -o vers=4.2,proto=rdma,port=20049,timeo=50 198.19.0.1:/ /mnt
    grep -q proto=rdma /proc/mounts
fi
check_storage /mnt/file /tmp/export/file
on 2 umount /mnt
hfi-sim-ctl barrier
