#!/bin/bash
# A guest reboots under traffic, by its reset button and by its kernel in turn.
# devices: hfi1 irdma-* hns
# options: --tb-size 32
# timeout: 3600
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

# A QEMU that began with a snapshot has yet to see its first whole boot.
WARM_UP=$((WARM_UP + 1))

reboot_node_2() {
    start_flood
    if ((round % 2)); then
        on 2 sleep infinity
        hfi-sim-ctl reset 2
    elif is_node 2; then
        leave_hfi1
        hfi-sim-ctl reboot
    fi
}

live_through reboot_node_2 1 2
on 2 expect "boots" "$HFI_SIM_BOOT" -eq $((1 + WARM_UP + ROUNDS))
expect "new QEMU processes" "$(counter wire-peer-restarts)" -eq 0
