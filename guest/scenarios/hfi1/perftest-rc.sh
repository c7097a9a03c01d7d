#!/bin/bash
# All eight perftest programs on RC, at every size from 2 bytes to 8 MiB.
# devices: hfi1
# timeout: 1200
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

sweep_rc
sweep_atomics
