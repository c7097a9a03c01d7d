#!/bin/bash
# Each way in which a user's QP fails, with its status, event and flush.
# run: --device irdma-gen3 --property ack-timeout=200
# run: --device irdma-gen2 --property ack-timeout=200
# long: --device irdma-gen2 --property ack-timeout=200 --guest latest
# long: --device hns
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "control: the same requests, unspoilt"
pair verbs-case -c roce-errors
expect "async-events" "$(counter async-events)" -eq 0

part "each error"
pair verbs-case -u 16 roce-errors
# An E810 has no atomics or SRQs, and windows only of type 1, on stable.
# hns has no windows.
case $HFI_SIM_DEVICE-$HFI_SIM_GUEST in
irdma-gen2-stable) rows=17 ;;
irdma-gen2-latest) rows=14 ;;
hns-*) rows=17 ;;
*) rows=22 ;;
esac
expect "rows" "$(grep -c '^row' /tmp/output)" -eq $rows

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
