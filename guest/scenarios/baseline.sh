#!/bin/bash
# The baseline works, and the byte check suits a device that we did not write.
# devices: rxe
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

perftest 1 ib_write_bw -n 20
check_bytes -n 10
refute hfi-sim-ctl counters 2>/tmp/errors
grep -q 'is rxe' /tmp/errors
