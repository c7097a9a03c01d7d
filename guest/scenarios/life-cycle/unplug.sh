#!/bin/bash
# The adapter is taken out of its root port under traffic, and a new one put in.
# devices: hfi1 irdma-* hns
# options: --tb-size 32 --bus root-port
# needs hfi1 irdma-*: CONFIG_HOTPLUG_PCI_ACPI
# needs hns: CONFIG_HOTPLUG_PCI_PCIE
# timeout: 3600
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

replug() {
    start_flood
    is_node 2 || return 0
    leave_hfi1
    hfi-sim-ctl unplug
    refute test -e "/sys/class/infiniband/$HFI_SIM_IBDEV"
    hfi-sim-ctl plug
    bring_up
}

live_through replug 1 2
on 1 expect "new adapters" "$(counter wire-peer-restarts)" -eq $((WARM_UP + ROUNDS))
