#!/bin/bash
# Two CPUs in a guest share the send contexts and engines.
# devices: hfi1
# options: --cpus 2
# needs: CONFIG_SMP
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

perftest 1 ib_write_bw -b -q 16 -n 20
perftest 1 ib_send_bw -s 128 -q 16 -n 200
perftest 1 ib_read_bw -s 1048576 -n 20
perftest 1 ib_send_lat -e -n 100
perftest 1 ib_atomic_bw -n 500
check_bytes -n 40
