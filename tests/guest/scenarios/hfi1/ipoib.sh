#!/bin/bash
# IPoIB, rdma_cm and multicast, which all rest on the subnet administrator.
# run: --guest stable
# long: --guest latest
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

peer=node$((3 - HFI_SIM_NODE))-rdma

ping_peer() {
    ping -q -c 1 -W 1 "$@" "$peer" >/dev/null
}

# Both nodes make the same file, so the receiver can compare.
seq 400000 >/tmp/sent
copy_by_tcp() {
    if is_node 1; then
        nc -l -p 5000 </dev/null >/tmp/received &
        await grep -q ':1388 ' /proc/net/tcp /proc/net/tcp6
    fi
    hfi-sim-ctl barrier
    if is_node 1; then
        wait
        cmp /tmp/sent /tmp/received
    else
        cat /tmp/sent >"/dev/tcp/$peer/5000"
    fi
}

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

part "rping"
if is_node 1; then
    rping -s -V -C 100 -S 4000 2>/dev/null &
    await eval 'rdma resource show cm_id | grep -q LISTEN'
fi
hfi-sim-ctl barrier
if is_node 1; then
    wait $!
else
    rping -c -V -v -C 100 -S 4000 -a "$peer" >/tmp/output
    expect "pings" "$(grep -c '^ping data' /tmp/output)" -eq 100
fi

part "perftest through rdma_cm"
perftest 1 ib_write_bw -R -n 100

part "multicast"
# The sender waits 3 s after joining, for receivers.
on 1 mckey -m 239.1.2.3 -b "198.19.0.$HFI_SIM_NODE" -C 50 >/tmp/output
on 2 mckey -m 239.1.2.3 -b "198.19.0.$HFI_SIM_NODE" -C 50 -s >/tmp/output
on 1 expect "multicast packets" "$(counter rx-multicast-packets)" -ge 50

part "after a restart of node 2's driver"
on 2 reload_hfi1
hfi-sim-ctl barrier
await ping_peer
copy_by_tcp
