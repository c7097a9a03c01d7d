#!/bin/bash
# The driver retrains its PCI Express link, by a reset of the bus.
# devices: hfi1
# options: --bus root-port --module-option hfi1.pcie_force=1
# needs: CONFIG_INFINIBAND_HFI1=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# retrained_to MHZ
retrained_to() {
    kernel_log --read-clear >/tmp/log
    expect "transitions" "$(grep -c "new speed and width: PCIe,$1MHz,x16" /tmp/log)" -eq 1
    grep -q 'per-lane errors: 0x0$' /tmp/log
    refute grep -E 'Link Active not set|Proceeding at current' /tmp/log
    refute grep -E 'hfi1( [0-9a-f:.]+)?: .*(mutex|fail|[Uu]nable)' /tmp/log
    port_is ACTIVE
    check_bytes -n 3
}

part "at the speed that it had"
retrained_to 8000

part "down to 5 GT/s"
reload_hfi1 pcie_force=0 pcie_target=2
retrained_to 5000

part "and up again, as a card that starts slow does"
reload_hfi1 pcie_force=0
retrained_to 8000
expect "not-modelled" "$(counter not-modelled)" -eq 0
