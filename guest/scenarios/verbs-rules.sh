#!/bin/bash
# Late receives, CQ notification, inline data and advertised limits.
# devices: hfi1 irdma-* hns
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

case_with_control late-receive
case_with_control notification
# hfi1 has no inline data.
is_device hfi1 || case_with_control inline-gather
case_with_control limits
