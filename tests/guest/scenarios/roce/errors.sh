#!/bin/bash
# Each way in which a user's QP fails, with its status, event and flush.
# run: --device irdma-gen3 --property ack-timeout=200
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "control: the same requests, unspoilt"
pair verbs-case -c roce-errors
expect "async-events" "$(counter async-events)" -eq 0

part "each error"
pair verbs-case roce-errors
expect "rows" "$(grep -c '^row' /tmp/output)" -eq 22

for name in cq-overflow srq-limit; do
    part $name
    pair verbs-case -c $name
    pair verbs-case $name
done

part "none of it has touched another QP"
check_bytes -n 5
