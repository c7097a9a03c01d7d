#!/bin/bash
# The driver's removal is preempted as it polls for its last command's completion.
# devices: irdma-gen3
# options: --nodes 1
# needs: CONFIG_KPROBE_EVENTS CONFIG_PREEMPT_LAZY
# known-fault linux>=6.18: irdma_sc_poll_for_cqp_op_done() does not take compl_lock
# says: refcount_warn_saturate
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# Probes slow the code between seeing a CQE and taking it. Linux refuses an offset that
# starts no instruction.
sysctl -q debug.kprobes-optimization=0
for offset in {72..92}; do
    echo "p:slow/at$offset irdma:irdma_sc_ccq_get_cqe_info+$offset" \
        >>"$TRACING/kprobe_events" 2>/dev/null || true
done
echo 1 >"$TRACING/options/stacktrace"
echo 1 >"$TRACING/events/slow/enable"

devices=(/sys/bus/auxiliary/devices/*core*)
driver=$(readlink -f "${devices[0]}/driver")
for round in {1..400}; do
    echo "${devices[0]##*/}" >"$driver/unbind"
    if dmesg | grep refcount_warn_saturate >/dev/null; then
        break
    fi
    echo "${devices[0]##*/}" >"$driver/bind"
done
echo "$round rounds"
