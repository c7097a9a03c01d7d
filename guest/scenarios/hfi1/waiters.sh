#!/bin/bash
# QPs that wait for PIO credits or SDMA descriptors go on after the engine stops.
# devices: hfi1
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

pio_waits() {
    device_counter PioWait
}

sdma_waits() {
    port_counter DmaWait
}

# This runs at a real-time priority, so it must leave perftest time to start.
has_waiters() {
    sleep 0.5
    (($("$1") >= $2))
}

bounce() {
    hfi-sim-ctl link down
    await port_is DOWN
    hfi-sim-ctl fault clear
    hfi-sim-ctl link up
    await port_is ACTIVE
}

freeze() {
    hfi-sim-ctl fault freeze
    hfi-sim-ctl fault clear
}

release() {
    hfi-sim-ctl fault clear
}

# wait_through ACTION BLOCKING_RULE COUNTER PERFTEST'S ARGUMENT...
wait_through() {
    part "$2, and then $1"
    if is_node 2; then
        hfi-sim-ctl fault "$2"
        {
            # The waiters wake each other without rest, in a high-priority worker.
            chrt --fifo --pid 1 $BASHPID
            AWAIT_SECONDS=240 await has_waiters "$3" $(($("$3") + 2))
            "$1"
        } &
    fi
    perftest 1 ib_write_bw -u 19 "${@:4}"
    # shellcheck disable=SC2016
    on 2 eval 'wait $!'
}

for action in release bounce freeze; do
    wait_through $action withhold-credits,opcode=0x0a,nth=1 pio_waits -s 128 -q 48 -n 100
done
wait_through bounce stall,opcode=0x07,nth=1 sdma_waits -s 131072 -q 48 -n 40
check_bytes -n 2
