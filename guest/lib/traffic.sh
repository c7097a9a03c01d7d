# shellcheck shell=bash
# Traffic that scenarios of more than one device send. scenario.sh reads it.

PEER=node$((3 - HFI_SIM_NODE))-rdma

ping_peer() {
    ping -q -c 1 -W 1 "$@" "$PEER" >/dev/null
}

# between SERVER CLIENT ARGUMENT...: verbs-check, on two of many nodes.
between() {
    local port=$((18000 + 10 * $1 + $2))
    if is_node "$1"; then
        verbs-check -p $port "${@:3}" >/dev/null
    elif is_node "$2"; then
        await ssh "node$1" "grep -q ':$(printf %X $port) ' /proc/net/tcp"
        verbs-check -p $port "${@:3}" "node$1" >/dev/null
    fi
}

# Both nodes make the same file, so the receiver can compare.
copy_by_tcp() {
    seq 400000 >/tmp/sent
    if is_node 1; then
        nc -l -p 5000 </dev/null >/tmp/received &
        await grep -q ':1388 .* 0A ' /proc/net/tcp /proc/net/tcp6
    fi
    hfi-sim-ctl barrier
    if is_node 1; then
        wait $!
        cmp /tmp/sent /tmp/received
    else
        cat /tmp/sent >"/dev/tcp/$PEER/5000"
    fi
}

# pingpongs KIND...
pingpongs() {
    local kind
    for kind; do
        part "ibv_${kind}_pingpong"
        pair "ibv_${kind}_pingpong" -c -n 200
        grep -q '200 iters' /tmp/output
        # A mismatch does not change their exit status.
        refute grep 'invalid data' /tmp/output
    done
}

check_rdma_cm() {
    part "rping"
    if is_node 1; then
        rping -s -V -C 100 -S 4000 2>/dev/null &
        await is_listening
    fi
    hfi-sim-ctl barrier
    if is_node 1; then
        wait $!
    else
        rping -c -V -v -C 100 -S 4000 -a "$PEER" >/tmp/output
        expect "pings" "$(grep -c '^ping data' /tmp/output)" -eq 100
    fi
    by_rdma_cm perftest 1 ib_write_bw -n 100
}

# The sender waits 3 s after joining, and the receiver until it has all 50.
check_multicast() {
    local mckey=(timeout 60 mckey -m 239.1.2.3 -b "198.19.0.$HFI_SIM_NODE" -C 50)
    local destroy_ah=0x1e
    part "multicast"
    # The sends need time to leave: stock-faults/mckey-early-destroy.
    if ! is_device hfi1; then
        on 2 hfi-sim-ctl fault "cqp-stall,opcode=$destroy_ah,nth=1,ms=1000"
    fi
    on 1 "${mckey[@]}" >/dev/null
    on 2 "${mckey[@]}" -s >/dev/null
    on 1 expect "multicast packets" "$(on 1 counter rx-multicast-packets)" -ge 50
}

# Every size for a thorough run, and otherwise one.
sized() {
    if ((${thorough:-0})); then
        perftest 23 "$@" -a -n 5
    else
        perftest 1 "$@" -s 70000 -n 5
    fi
}

sweep_rc() {
    local verb program
    for verb in send write read; do
        perftest 23 ib_${verb}_bw -a -n 5
        sized ib_${verb}_lat
        sized ib_${verb}_bw -b
        sized ib_${verb}_bw -q 16
    done
    for program in ib_{send,read}_{bw,lat}; do
        sized "$program" -e
    done
}

sweep_atomics() {
    local options
    for options in "lat -e" "lat -A CMP_AND_SWAP" bw "bw -e" "bw -b" "bw -q 16"; do
        # shellcheck disable=SC2086
        perftest 1 ib_atomic_$options -n 100
    done
}
