#!/bin/bash
# Unbinding hangs if ib_core queries the administrator after a function reset.
# devices: hfi1
# options: --nodes 1
# needs: CONFIG_DETECT_HUNG_TASK
# known-fault linux>=6.12: hfi1 does not learn of the reset, and never completes the send
# says: update_ib_cpi|ib_sa_remove_one
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

function=$(realpath "/sys/class/infiniband/$HFI_SIM_IBDEV/device")
driver=$(realpath "$function/driver")
ip link set "$HFI_SIM_NETDEV" down
hfi-sim-ctl link down
await port_is DOWN

# Unanswered, the query is repeated for 16 s, so the reset cannot come too late.
hfi-sim-ctl fault drop,peer=sm,qp=1
hfi-sim-ctl link up
await port_is ACTIVE
echo flr >"$function/reset_method"
echo 1 >"$function/reset"
sleep 2

# With no reset, the query times out within 4 s.
sysctl -q kernel.hung_task_timeout_secs=10
echo "${function##*/}" >"$driver/unbind"
