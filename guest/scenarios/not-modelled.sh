#!/bin/bash
# Ordinary use meets no gap in a model, and a gap is never the guest's mistake.
# devices: hfi1 irdma-* hns
# needs hfi1: CONFIG_INFINIBAND_HFI1=m
# needs irdma-gen2: CONFIG_ICE=m CONFIG_INFINIBAND_IRDMA=m
# needs irdma-gen3: CONFIG_IDPF=m CONFIG_INFINIBAND_IRDMA=m
# needs hns: CONFIG_HNS3_HCLGE=m CONFIG_HNS3_ENET=m CONFIG_INFINIBAND_HNS_HIP08=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

port=$HFI_SIM_NETDEV
function=$(readlink -f "/sys/class/infiniband/$HFI_SIM_IBDEV/device")

use_ethernet_port() {
    local option
    ethtool "$port"
    for option in -i -k -S -c -g -l; do
        ethtool $option "$port"
    done
    ethtool -C "$port" adaptive-rx off rx-usecs 20
    ethtool -G "$port" rx 1024 tx 1024
    ip link set "$port" promisc on allmulticast on
    ip link set "$port" down
    ip link set "$port" up
    devlink dev info
}

# read_register OFFSET
read_register() {
    setpci -s "${function##*/}" COMMAND=2:2
    python3 - "$function/resource0" "$1" <<'END'
import mmap, os, sys
bar = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
print(memoryview(bar).cast("I")[int(sys.argv[2], 0) // 4])
END
}

part "traffic, queries and settings"
check_bytes -n 2
hfi-sim-ctl barrier
cat "/sys/class/infiniband/$HFI_SIM_IBDEV/ports/1/hw_counters/"* >/dev/null
is_device hfi1 || use_ethernet_port >/dev/null

part "unload and reload"
unload_drivers
eval "$(hfi-sim-up)"
port=$HFI_SIM_NETDEV
expect "not-modelled" "$(counter not-modelled)" -eq 0

part "a gap"
case $HFI_SIM_DEVICE in
hfi1)
    cat "/sys/class/infiniband/$HFI_SIM_IBDEV/tempsense" >/dev/null
    ;;
irdma-gen3)
    # The model offers idpf nothing that it lacks, so go round the driver.
    unload_drivers
    expect "PF_FUNC_RID" "$(read_register 0x8406010)" -eq 0
    ;;
*)
    refute ethtool --identify "$port" 1
    ;;
esac
expect "not-modelled" "$(counter not-modelled)" -gt 0
