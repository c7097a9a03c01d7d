#!/bin/bash
# A node's QEMU is killed under traffic, and started again.
# devices: hfi1 irdma-* hns
# options: --tb-size node1:32
# timeout: 3600
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

kill_and_start() {
    start_flood
    on 2 sleep infinity
    hfi-sim-ctl kill 2
    hfi-sim-ctl start 2
}

live_through kill_and_start 1
on 1 expect "restarts seen" "$(counter wire-peer-restarts)" -eq $((WARM_UP + ROUNDS))
