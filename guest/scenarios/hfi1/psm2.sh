#!/bin/bash
# Debian's libpsm2 drives user contexts, by eager and by expected receives.
# devices: hfi1
# options: --package opa-fm --package libpsm2-2 --package libfabric-bin
# known-fault linux>=6.16: remap_pfn_range() refuses the second eager buffer
# says: remap_pfn_range.* returned=-22
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# PSM2 aborts without a word when a mapping is refused.
if [[ -e $TRACING/kprobe_events ]]; then
    # shellcheck disable=SC2016
    echo 'r:remap remap_pfn_range returned=$retval:s32' >>$TRACING/kprobe_events
    trace kprobes:remap
    trap 'grep returned=- $TRACING/trace >&2 || true' EXIT
fi

pingpong() {
    local command=(fi_pingpong -p psm2 -e rdm -c -S "$1" -I "$2")
    if is_node 1; then
        "${command[@]}" >/tmp/output &
        await grep -q ':B9E8 00000000:0000 0A' /proc/net/tcp
    fi
    hfi-sim-ctl barrier
    if is_node 1; then
        wait $!
    else
        "${command[@]}" node1 >/tmp/output
    fi
    grep -q "=$2 " /tmp/output
    on 2 tail -n 1 /tmp/output
}

part "eager, by PIO and by SDMA"
pingpong 8 50
pingpong 4000 50
pingpong 50000 10
expect "eager packets" "$(counter rx-kdeth-eager-packets)" -ge 100
expect "expected packets" "$(counter rx-expected-packets)" -eq 0

part "expected"
pingpong 1000000 10
expect "expected packets" "$(counter rx-expected-packets)" -ge 900
