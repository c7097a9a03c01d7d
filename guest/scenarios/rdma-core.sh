#!/bin/bash
# rdma-core's own Python tests.
# options: --nodes 1
# needs: CONFIG_HUGETLBFS
# timeout: 1800
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

echo 20 >/proc/sys/vm/nr_hugepages
rdma-core-tests
