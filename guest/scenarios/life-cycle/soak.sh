#!/bin/bash
# Checked traffic and rdma_cm connections under seeded loss, and link flaps.
# "--append thorough=1" makes it last 30 minutes, with 2,000 connections.
# devices: hfi1 irdma-* hns
# options: --tb-size 32
# options irdma-*: --property ack-timeout=500
# timeout: 5400
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

cycles=2 connections=10 cycle_seconds=0
((${thorough:-0})) && cycles=20 connections=100 cycle_seconds=90

churn() {
    local arguments=(node1-rdma "$connections" $((HFI_SIM_SEED + cycle))) server
    if is_node 1; then
        cm-churn server "${arguments[@]}" &
        server=$!
        await is_listening
    fi
    hfi-sim-ctl barrier
    on 1 wait "${server-}"
    on 2 cm-churn client "${arguments[@]}"
}

for ((cycle = 1; cycle <= cycles; cycle++)); do
    part "cycle $cycle"
    traffic_options=(-u 17 -s $((HFI_SIM_SEED + cycle)))
    # What the driver survives if replies are lost: see docs/stock-faults.md.
    if is_device hfi1; then
        ((cycle % 2)) && traffic_options+=(-N -A) || traffic_options+=(-T -1)
    fi

    hfi-sim-ctl fault "drop,probability=0.005,seed=$((HFI_SIM_SEED + 2 * cycle + HFI_SIM_NODE))"
    await ping_peer
    start_check "${traffic_options[@]}"
    churn
    await counter_reaches rule-1-hits 1
    sleep $((SECONDS < cycle * cycle_seconds ? cycle * cycle_seconds - SECONDS : 0))
    hfi-sim-ctl barrier

    # Each end in turn.
    if is_node $((1 + cycle % 2)); then
        hfi-sim-ctl fault flap,ms=300,nth=10
        await counter_reaches link-downs $(((cycle + 1) / 2))
        await port_is ACTIVE
        await_packets 200
        # See hfi1-ipoib-after-flap in docs/stock-faults.md.
        if is_device hfi1 && linux_from 6.13; then
            ip link set "$HFI_SIM_NETDEV" down
            ip link set "$HFI_SIM_NETDEV" up
        fi
    fi
    hfi-sim-ctl barrier
    finish_check
    on 2 cat /tmp/traffic
    hfi-sim-ctl fault clear
    hfi-sim-ctl barrier
    ((cycle != WARM_UP)) || remember_resources 1 2
done
expect_no_growth 1 2
hfi-sim-ctl barrier
