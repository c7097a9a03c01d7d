#!/bin/bash
# The driver's removal preempts its service task, and frees what that task is reading.
# devices: irdma-gen2
# options: --nodes 1 --append slub_debug=FP
# needs: CONFIG_KPROBE_EVENTS
# known-fault linux>=6.18: ice_remove() stops the service task only at its end
# says: Object corrupt|object_err|Slab disabled|__slab_err
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# Probes make the task take longer to read a VSI's statistics than a removal sleeps.
for copy in {1..1500}; do
    echo "p:slow/copy$copy ice:ice_stat_update40"
done >>"$TRACING/kprobe_events"
echo "p:began ice:ice_update_eth_stats" >>"$TRACING/kprobe_events"
mkdir "$TRACING/instances/cue"
echo 1 >"$TRACING/options/stacktrace"
echo 1 >"$TRACING/events/slow/enable"
echo 'comm ~ "kworker*"' >"$TRACING/instances/cue/events/kprobes/began/filter"
echo 1 >"$TRACING/instances/cue/events/kprobes/began/enable"

device=$(basename "$(readlink -f "/sys/class/net/$HFI_SIM_NETDEV/device")")
chrt --fifo --pid 1 $$
for round in {1..10}; do
    part "round $round"
    : >"$TRACING/instances/cue/trace"
    read -r _ <"$TRACING/instances/cue/trace_pipe"
    echo "$device" >/sys/bus/pci/drivers/ice/unbind
    echo "$device" >/sys/bus/pci/drivers/ice/bind
    ip link set "$HFI_SIM_NETDEV" up
    if dmesg | grep 'Object corrupt' >/dev/null; then
        break
    fi
    sleep 1
done
