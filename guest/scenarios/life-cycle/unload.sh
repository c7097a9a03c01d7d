#!/bin/bash
# The drivers are unloaded and loaded again under traffic.
# devices: hfi1 irdma-* hns
# options: --tb-size 32
# needs hfi1: CONFIG_INFINIBAND_HFI1=m
# needs irdma-gen2: CONFIG_ICE=m CONFIG_INFINIBAND_IRDMA=m
# needs irdma-gen3: CONFIG_IDPF=m CONFIG_INFINIBAND_IRDMA=m
# needs hns: CONFIG_HNS3_HCLGE=m CONFIG_HNS3_ENET=m CONFIG_INFINIBAND_HNS_HIP08=m
# timeout: 3600
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

reload() {
    start_flood
    is_node 2 || return 0
    leave_hfi1
    unload_drivers
    refute test -e "/sys/class/infiniband/$HFI_SIM_IBDEV"
    bring_up
}

live_through reload 1 2
