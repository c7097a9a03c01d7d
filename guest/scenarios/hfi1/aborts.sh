#!/bin/bash
# Sends that a link loss aborts put an RC QP in send-one mode.
# devices: hfi1
# needs: CONFIG_KPROBE_EVENTS CONFIG_DEBUG_FS
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# RVT_S_SEND_ONE is 0x10000.
send_one='hfi1_sendcomplete.* s_flags 0x[0-9a-f]*[13579bdf][0-9a-f]{4} '
# About 4 s, so that no timeout comes before the abort.
long_timeout=(-u 20)

probe hfi1_rc_verbs_aborted

run_case() {
    trace kprobes:hfi1_rc_verbs_aborted hfi1_rc:hfi1_sendcomplete rvt_rc:rvt_rc_timeout
    pair verbs-case "$@"
}

# A timeout sets the same flag, so only the order proves the abort did.
expect_send_one_before_timeout() {
    expect_traced hfi1_rc_verbs_aborted -gt 0
    grep -E -m1 "$send_one|rvt_rc_timeout" $TRACING/trace | grep -q hfi1_sendcomplete
}

for name in abort-sdma abort-pio; do
    part "control: $name with the link up"
    run_case "${long_timeout[@]}" -c $name
    expect_traced "hfi1_rc_verbs_aborted|$send_one" -eq 0

    part $name
    run_case "${long_timeout[@]}" $name
    on 2 expect_send_one_before_timeout
done

part "control: the link stays up"
run_case -c link-stays-down
expect_traced rvt_rc_timeout -eq 0

part "the link stays down"
run_case -u 14 link-stays-down
on 2 expect_traced rvt_rc_timeout -eq 8
