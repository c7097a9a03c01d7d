#!/bin/bash
# rdma-core's own Python tests.
# On GEN2, test_rdmacm needs a longer RNR timer: see docs/stock-faults.md.
# options: --nodes 1
# needs: CONFIG_HUGETLBFS
# options irdma-gen2: --property rnr-timer=27
# timeout: 1800
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

echo 20 >/proc/sys/vm/nr_hugepages
rdma-core-tests
