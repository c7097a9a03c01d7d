#!/bin/bash
# The path that each small message takes, with each of the two features on or off.
# devices: hns
# variant both: --append node1:inline=-CQ --append node2:inline=-Q --property node2:cqe-inline=off
# variant no-rq: --append node1:inline=-C --property rq-inline=off --property node2:cqe-inline=off
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# shellcheck disable=SC2086
pair hns-inline ${inline:-}
read -r in_cqes in_wqes </tmp/output
echo "$in_cqes messages came in their CQEs, and $in_wqes in their WQEs"
expect "rx-cqe-inline" "$(counter rx-cqe-inline)" -eq "$in_cqes"
expect "rx-rq-inline" "$(counter rx-rq-inline)" -eq "$in_wqes"

part "every byte of short messages"
check_bytes -n 30 -l 80
perftest 1 ib_send_lat -s 32 -n 100
