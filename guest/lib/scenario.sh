# shellcheck shell=bash
# Helpers for scenarios. Every node runs the same script, and the first
# command that fails ends it.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR

export PATH=/run/hfi-sim/lib:$PATH
export HFI1_DEBUGFS=/sys/kernel/debug/hfi1/$HFI_SIM_IBDEV
TRACING=/sys/kernel/tracing

# hfi1's default capabilities, and some of those that are off by default.
export CAP_DEFAULT=0x4c09008cb9a
export CAP_AHG=0x4 CAP_TID_RDMA=0x20 CAP_OPFN=0x10000

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "skip: $*" >&2
    exit 77
}

# Announces the next part, once every node has finished the last.
part() {
    hfi-sim-ctl barrier
    on 1 echo "[$SECONDS s] $*"
}

is_node() {
    [[ $HFI_SIM_NODE == "$1" ]]
}

is_device() {
    [[ $HFI_SIM_DEVICE == "$1" ]]
}

# linux_from VERSION
linux_from() {
    printf '%s\n' "$1" "$HFI_SIM_LINUX" | sort --version-sort --check=quiet
}

# Of type 1. The driver stopped offering them once it knew GEN3.
gen2_has_windows() {
    is_device irdma-gen2 && ! linux_from 6.18
}

# on NODE COMMAND...
on() {
    if is_node "$1"; then
        "${@:2}"
    fi
}

# expect WHAT NUMBER COMPARISON NUMBER, with a comparison such as -eq
expect() {
    test "${@:2}" || fail "$1: expected $3 $4, got $2"
}

# "!" does not end a script when its command succeeds. This does.
refute() {
    if "$@"; then
        fail "should have failed: $*"
    fi
}

await() {
    local deadline=$((SECONDS + ${AWAIT_SECONDS:-60}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        sleep 0.05
    done
}

# The model's counters, and the driver's.
counter() {
    hfi-sim-ctl counters "$1"
}

port_counter() {
    # Linux 6.12 has "iw" before the names of irdma's RDMA counters.
    local folder=/sys/class/infiniband/$HFI_SIM_IBDEV/ports/1/hw_counters
    [[ -e $folder/$1 ]] || set -- "iw$1"
    echo "$(<"$folder/$1")"
}

device_counter() {
    # hfi1 marks the names of its 32-bit counters.
    local path=/sys/class/infiniband/$HFI_SIM_IBDEV/hw_counters/$1
    [[ -e $path ]] || path+=,32
    echo "$(<"$path")"
}

counter_reaches() {
    (($(counter "$1") >= $2))
}

port_is() {
    [[ $(<"/sys/class/infiniband/$HFI_SIM_IBDEV/ports/1/state") == *": $1" ]]
}

# A device that has been reset is registered anew.
device_index() {
    rdma dev show | cut -d: -f1
}

await_new_device() {
    await eval "[[ \$(device_index) -gt $1 ]]"
}

is_listening() {
    rdma resource show cm_id | grep LISTEN >/dev/null
}

# kernel_log [DMESG'S OPTION...], without what the kernel says of any --module.
kernel_log() {
    dmesg "$@" | sed -E '/: (loading out-of-tree module|module verification failed).* taint/d'
}

# Not from zero: a peer's IPoIB may have spoken before our port was up.
remember_losses() {
    hfi-sim-ctl counters | grep '^drop-' >/tmp/losses
}

expect_no_new_losses() {
    hfi-sim-ctl counters | grep '^drop-' | diff /tmp/losses - >&2
}

# Runs a server and its client, and keeps this node's output in /tmp/output.
pair() {
    if is_node 1; then
        hfi-sim-pair "$@"
        cp /tmp/server.log /tmp/output
    elif ! hfi-sim-pair "$@" >/tmp/output 2>&1; then
        fail "$* failed: $(</tmp/output)"
    fi
}

# perftest ROWS PROGRAM ARGUMENT...: the table must have so many results.
perftest() {
    local rows
    on 1 echo "[$SECONDS s] ${*:2}"
    # Without -F it gives up if the host pauses a vCPU while it times its clock.
    pair "${@:2}" -F
    if is_node 2; then
        # shellcheck disable=SC2016
        rows=$(awk '$1 ~ /^[0-9]+$/ && $2 > 0 { n++ } END { print n + 0 }' /tmp/output)
        ((rows == $1)) || fail "${*:2} gave $rows results, not $1: $(</tmp/output)"
    fi
}

# perftest -R crashes if its request comes early: see docs/stock-faults.md.
delay_requests() {
    is_device rxe && return
    on 1 hfi-sim-ctl fault delay,qp=1,ms=100,direction=rx
    on 2 hfi-sim-ctl fault delay,qp=1,ms=100
}

# by_rdma_cm COMMAND...: a perftest command, with -R.
by_rdma_cm() {
    delay_requests
    "$@" -R
    is_device rxe || hfi-sim-ctl fault clear
}

check_bytes() {
    pair verbs-check -s "$HFI_SIM_SEED" "$@"
    on 2 cat /tmp/output
}

# case_with_control CASE [OPTION...]: one of verbs-case's, after its control run.
case_with_control() {
    part "$1"
    pair verbs-case "${@:2}" -c "$1"
    pair verbs-case "${@:2}" "$1"
}

unload_drivers() {
    local module modules=()
    for module in $HFI_SIM_DRIVERS; do
        modules=("$module" "${modules[@]}")
    done
    $HFI_SIM_UNLOAD_WITH rmmod "${modules[@]}"
}

# reload_hfi1 [PARAMETER...]
reload_hfi1() {
    rmmod hfi1
    modprobe hfi1 "$@"
    hfi-sim-up >/dev/null
}

# trace SYSTEM:EVENT... clears the trace, and records only these from now on.
trace() {
    printf '%s\n' "$@" >$TRACING/set_event
    : >$TRACING/trace
}

# Makes a function's entry the event kprobes:FUNCTION.
probe() {
    echo "p:$1 $1" >>$TRACING/kprobe_events
}

# How many lines of the trace match a pattern.
traced() {
    grep -v '^#' $TRACING/trace | grep -cE "$1" || true
}

was_traced() {
    (($(traced "$1") >= ${2:-1}))
}

# expect_traced PATTERN COMPARISON NUMBER
expect_traced() {
    expect "'$1' in the trace" "$(traced "$1")" "${@:2}"
}

# shellcheck source=guest/lib/traffic.sh
source /run/hfi-sim/lib/traffic.sh
# shellcheck source=guest/lib/storage.sh
source /run/hfi-sim/lib/storage.sh
