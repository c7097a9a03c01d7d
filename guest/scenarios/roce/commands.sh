#!/bin/bash
# A verb whose command fails returns an error, and works when it is tried again.
# devices: irdma-* hns
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

case_with_control failed-commands
check_bytes -n 2
