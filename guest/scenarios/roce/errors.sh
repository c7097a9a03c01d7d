#!/bin/bash
# Each way in which a user's QP fails, with its status, event and flush.
# devices: irdma-* hns
# options irdma-*: --property ack-timeout=200
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "control: the same requests, unspoilt"
pair verbs-case -c roce-errors
expect "async-events" "$(counter async-events)" -eq 0

part "each error"
pair verbs-case -u 16 roce-errors
# An E810 has no atomics or SRQs, and hns no windows.
case $HFI_SIM_DEVICE in
irdma-gen2) rows=14 ;;
hns) rows=17 ;;
*) rows=22 ;;
esac
if gen2_has_windows; then
    rows=17
fi
expect "rows" "$(grep -c '^row' /tmp/output)" -ge $rows

case_with_control returned-buffers
case_with_control cq-overflow
is_device irdma-gen2 || case_with_control srq-limit

part "128 receives are flushed after rdma_disconnect"
on 1 eval 'cm-flush server node1-rdma &'
on 1 await is_listening
hfi-sim-ctl barrier
on 2 cm-flush client node1-rdma
# shellcheck disable=SC2016
on 1 eval 'wait $!'

part "none of it has touched another QP"
check_bytes -n 5
