#!/bin/bash
# Automatic header generation.
# devices: hfi1
# needs: CONFIG_INFINIBAND_HFI1=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "control: it is off by default"
check_bytes -n 10
expect "generated headers" "$(counter tx-ahg-packets)" -eq 0

part "with it on"
reload_hfi1 cap_mask=$((CAP_DEFAULT | CAP_AHG))
check_bytes -n 50
check_bytes -n 10 -m 256
check_bytes -n 20 -U
expect "generated headers" "$(counter tx-ahg-packets)" -gt 1000
