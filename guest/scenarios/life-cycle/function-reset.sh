#!/bin/bash
# A PCI function-level reset under traffic. For GEN3's warnings, see
# irdma-reset-warns in docs/stock-faults.md.
# devices: hfi1 irdma-* hns
# options: --tb-size 32
# options irdma-gen3: --ignore-log ib_dealloc_pd_user|uverbs_destroy_ufile_hw|rdma_restrack_clean
# timeout: 3600
# shellcheck source=guest/lib/life-cycle.sh
source /run/hfi-sim/lib/life-cycle.sh

reset_function() {
    local function driver index
    # No management packet may follow the reset: stock-faults/hfi1-reset-unnoticed.
    # IPoIB would leave its groups, and ib_core sends a query 1 s after link-up.
    if is_device hfi1; then
        on 2 ip link set "$HFI_SIM_NETDEV" down
        on 2 sleep 2
    fi
    start_flood
    is_node 2 || return 0
    leave_hfi1
    function=$(realpath "/sys/class/infiniband/$HFI_SIM_IBDEV/device")
    index=$(device_index)
    echo flr >"$function/reset_method"
    echo 1 >"$function/reset"
    # Its driver does not learn of the reset.
    if is_device hfi1; then
        driver=$(realpath "$function/driver")
        echo "${function##*/}" >"$driver/unbind"
        echo "${function##*/}" >"$driver/bind"
    fi
    await_new_device "$index"
    bring_up
}

live_through reset_function 1 2
