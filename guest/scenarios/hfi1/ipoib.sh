#!/bin/bash
# IPoIB, rdma_cm and multicast, which all rest on the subnet administrator.
# devices: hfi1
# needs: CONFIG_INFINIBAND_HFI1=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "ping and TCP"
await ping_peer
ping_peer -s 4000
copy_by_tcp
expect "packets steered by RSM" "$(counter rx-rsm-packets)" -gt 10
expect "16B packets" "$(counter tx-16b-packets)" -eq 0

for first in 1 2; do
    part "node $first joins first"
    ip link set "$HFI_SIM_NETDEV" down
    hfi-sim-ctl barrier
    on $first hfi-sim-up >/dev/null
    hfi-sim-ctl barrier
    hfi-sim-up >/dev/null
    await ping_peer
    copy_by_tcp
done

check_rdma_cm
check_multicast

part "after a restart of node 2's driver"
on 2 reload_hfi1
hfi-sim-ctl barrier
await ping_peer
copy_by_tcp

# Later kernels have stock-faults/hfi1-ipoib-after-flap for this.
if ! linux_from 6.13; then
    part "after a flap"
    on 2 hfi-sim-ctl fault flap,ms=300
    on 2 await port_is DOWN
    await port_is ACTIVE
    hfi-sim-ctl barrier
    await ping_peer
    hfi-sim-ctl barrier
fi
