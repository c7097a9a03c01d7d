# shellcheck shell=bash
# Rounds in which something befalls node 2 under traffic. Read it in place of
# scenario.sh. "--append thorough=1" asks for 50 rounds, and rounds=N for any number.

# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# Caches and heaps find their size in the first rounds, which come on top.
WARM_UP=${warm_up:-$((${thorough:-0} ? 4 : 1))}
ROUNDS=${rounds:-$((${thorough:-0} ? 50 : 2))}
# The figure moves by nearly 5 MiB with no leak.
MEMORY_SLACK_KIB=8192

declare -A baseline

# Node 1 keeps the figures, since it outlives every event.
# remember_resources NODE...
remember_resources() {
    local node name value figures
    is_node 1 || return 0
    for node; do
        figures=$(hfi-sim-ctl resources "$node")
        while read -r name value; do
            baseline[$node $name]=$value
        done <<<"$figures"
    done
}

# expect_no_growth NODE...
expect_no_growth() {
    local node name value figures before
    is_node 1 || return 0
    for node; do
        figures=$(hfi-sim-ctl resources "$node")
        while read -r name value; do
            before=${baseline[$node $name]}
            echo "node$node's QEMU: $name $before, then $value"
            if [[ $name != memory-kib ]]; then
                expect "node$node's $name" "$value" -eq "$before"
            else
                expect "node$node's $name" "$value" -le $((before + MEMORY_SLACK_KIB))
            fi
        done <<<"$figures"
    done
}

# start_pair PROGRAM ARGUMENT...: in the background, as $traffic.
start_pair() {
    local command=("$@" -d "$HFI_SIM_IBDEV" -g "$HFI_SIM_GID_INDEX" -p 18700)
    : >/tmp/traffic
    if is_node 1; then
        "${command[@]}" >>/tmp/traffic &
        await grep -q ':490C [0:]* 0A ' /proc/net/tcp
    fi
    hfi-sim-ctl barrier
    if is_node 2; then
        "${command[@]}" node1 >>/tmp/traffic &
    fi
    traffic=$!
}

start_flood() {
    start_pair verbs-flood
    await test -s /tmp/traffic
    hfi-sim-ctl barrier
}

stop_flood() {
    local status=0 terminated=143
    [[ ${traffic-} ]] || return 0
    kill "$traffic"
    wait "$traffic" || status=$?
    traffic=
    expect "verbs-flood's exit status" $status -eq $terminated
}

# Every byte is checked, from now until finish_check.
start_check() {
    rm -f /tmp/enough
    start_pair verbs-check -n 1 -f /tmp/enough "$@"
}

finish_check() {
    touch /tmp/enough
    wait "$traffic"
    traffic=
}

await_packets() {
    local before
    before=$(counter wire-rx-packets)
    await counter_reaches wire-rx-packets $((before + $1))
}

# hfi1's driver waits for its programs to exit. The peer's flood goes on.
leave_hfi1() {
    if is_device hfi1; then
        stop_flood
        await_packets 5
    fi
}

bring_up() {
    local names
    names=$(hfi-sim-up)
    eval "$names"
}

# With each QEMU's memory, which tells a leak from a step.
announce_round() {
    local node line="[$SECONDS s] round $round"
    for node; do
        line+=", node$node $(hfi-sim-ctl resources "$node" | grep memory-kib)"
    done
    echo "$line"
}

# live_through EVENT NODE...: EVENT is a function that both nodes call, and that
# brings node 2 back. The QEMUs of the NODEs must not grow.
live_through() {
    local round
    # A node that has booted again joins in where its event would have returned.
    for ((round = HFI_SIM_BOOT - 1; round <= WARM_UP + ROUNDS; round++)); do
        if ((round >= HFI_SIM_BOOT)); then
            on 1 announce_round "${@:2}"
            "$1"
        fi
        ((round)) || continue
        hfi-sim-ctl barrier
        stop_flood
        pair verbs-check -n 2 -s $((HFI_SIM_SEED + round))
        hfi-sim-ctl barrier
        ((round != WARM_UP)) || remember_resources "${@:2}"
    done
    expect_no_growth "${@:2}"
    await ping_peer
    hfi-sim-ctl barrier
}
