#!/bin/bash
# The drivers probe, unload and reload cleanly, and the Ethernet port works.
# devices: irdma-* hns
# needs irdma-gen2: CONFIG_ICE=m CONFIG_INFINIBAND_IRDMA=m
# needs irdma-gen3: CONFIG_IDPF=m CONFIG_INFINIBAND_IRDMA=m
# needs hns: CONFIG_HNS3_HCLGE=m CONFIG_HNS3_ENET=m CONFIG_INFINIBAND_HNS_HIP08=m
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

check_port() {
    ibv_devinfo -d "$HFI_SIM_IBDEV" | grep 'state:.*PORT_ACTIVE' >/dev/null
    hfi-sim-ctl barrier
    await ping_peer
    check_bytes -n 3
}

part "ping and TCP"
check_port
copy_by_tcp

part "MTU changes"
for mtu in 9000 1500 "$HFI_SIM_ROCE_MTU"; do
    ip link set "$HFI_SIM_NETDEV" mtu "$mtu"
    await port_is ACTIVE
    hfi-sim-ctl barrier
    await ping_peer -M "do" -s $((mtu - 28))
    check_port
done

part "the cable is pulled at one end of the switch"
on 2 hfi-sim-ctl link down
on 2 await port_is DOWN
hfi-sim-ctl barrier
on 1 port_is ACTIVE
refute ping_peer
hfi-sim-ctl barrier
on 2 hfi-sim-ctl link up
await port_is ACTIVE
check_port

part "another MAC address"
ip link set "$HFI_SIM_NETDEV" address "02:00:00:00:77:0$HFI_SIM_NODE"
hfi-sim-ctl barrier
ip neighbour flush all
check_port

part "unload and reload"
case $HFI_SIM_DEVICE in
irdma-gen2) rmmod irdma ice ;;
irdma-gen3) rmmod irdma idpf ;;
hns) rmmod hns_roce_hw_v2 hns3 hclge ;;
esac
eval "$(hfi-sim-up)"
hfi-sim-ctl barrier
ip neighbour flush all
check_port

part "the kernel log"
# The model has no PTP clock, and ice first looks for a package of this card's own.
kernel_log --level=emerg,alert,crit,err,warn |
    grep -Ev 'PTP init failed|failed to load intel/ice/ddp/ice-' >/tmp/warnings || true
refute grep -Ei 'idpf|ice |hns|hclge|rdma|infiniband' /tmp/warnings
