#!/bin/bash
# Four nodes reach each other. One is killed and restarted while two others
# keep their traffic.
# devices: hfi1
# options: --nodes 4
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

ping_all() {
    for node in 1 2 3 4; do
        await ping -q -c 1 -W 1 node$node-rdma >/dev/null
    done
}

node_4_is_absent() {
    ! ping -q -c 1 -W 1 node4-rdma >/dev/null && counter_reaches drop-peer-absent 1
}

if ((HFI_SIM_BOOT == 1)); then
    part "every pair"
    for nodes in "1 2" "3 4" "1 3" "2 4" "1 4" "2 3"; do
        # shellcheck disable=SC2086
        between $nodes -n 3
    done
    ping_all

    part "node 4 is killed and restarted"
    if is_node 4; then
        sleep infinity
    elif is_node 3; then
        await ssh node2 test -e /tmp/flowing
        # Or ARP would give up before the fabric does, and stop the pings.
        ip neighbour change 198.19.0.4 dev "$HFI_SIM_NETDEV" nud permanent
        hfi-sim-ctl kill 4
        refute ping -q -c 1 -W 1 node4-rdma >/dev/null
        await node_4_is_absent
        ip neighbour delete 198.19.0.4 dev "$HFI_SIM_NETDEV"
        hfi-sim-ctl start 4
        AWAIT_SECONDS=180 await ping -q -c 1 -W 1 node4-rdma >/dev/null
        ssh node1 touch /tmp/restarted
    else
        before=$(port_counter RcResend)
        for ((runs = 0; runs < 1000; runs++)); do
            # With a short timeout, a pause of the host would count as a loss.
            between 1 2 -n 20 -s $runs -u 20
            touch /tmp/flowing
            # Node 1 decides for both, before it listens again.
            if is_node 1; then
                [[ -e /tmp/restarted ]] && verdict=stop || verdict=again
                echo "$verdict" >/tmp/verdict$runs
            else
                await ssh node1 test -s /tmp/verdict$runs
                verdict=$(ssh node1 cat /tmp/verdict$runs)
            fi
            [[ $verdict == again ]] || break
        done
        expect "RcResend" "$(port_counter RcResend)" -eq "$before"
    fi
fi

part "the restarted node reaches all"
ping_all
for node in 1 2 3; do
    between $node 4 -n 3
done
is_node 4 || expect "restarts seen" "$(counter wire-peer-restarts)" -eq 1
hfi-sim-ctl barrier
