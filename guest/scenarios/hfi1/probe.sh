#!/bin/bash
# The driver probes, unloads and reloads cleanly, with the link up.
# devices: hfi1
# needs: CONFIG_INFINIBAND_HFI1=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# What the driver says of any such machine, real card or not.
usual='Invalid PCI NUMA node|Board description not found|SubnSet\(OPA_PortInfo\) smlid'
usual+='|System BIOS may need to be upgraded'
usual+='|too large for completion vector affinity|RcvArray group count too high'
# See docs/stock-faults.md.
usual+='|has double dereference in TP_printk|Modules linked in'

check_port() {
    ibv_devinfo -d "$HFI_SIM_IBDEV" >/tmp/info
    grep -q 'state:.*PORT_ACTIVE' /tmp/info
    grep -q "port_lid:[[:space:]]*$HFI_SIM_NODE\$" /tmp/info
    grep -q "node_guid:.*0011:7501:0000:000$HFI_SIM_NODE" /tmp/info
    grep -q '^100 Gb/sec' "/sys/class/infiniband/$HFI_SIM_IBDEV/ports/1/rate"
    check_bytes -n 3
}

part "the PCI function"
pci-check

part "the port"
check_port

part "unload and reload"
reload_hfi1 cap_mask=$CAP_DEFAULT
check_port
expect "link-ups" "$(counter link-ups)" -eq 2

part "the kernel log"
kernel_log --level=emerg,alert,crit,err,warn >/tmp/warnings
grep -q smlid /tmp/warnings
grep -Ev "$usual" /tmp/warnings >/tmp/unusual || true
refute grep -Ei 'hfi|rdma|infiniband|ib_|ib0|Subn' /tmp/unusual
kernel_log | grep hfi1 | grep -Ev "$usual" >/tmp/driver
refute grep -Ei 'time(d )?out|fail|unexpected' /tmp/driver
