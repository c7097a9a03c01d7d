#!/bin/bash
# rdma-core's own Python tests.
# run: --nodes 1 --guest stable
# long: --nodes 1 --guest latest
# run: --nodes 1 --device irdma-gen3
# long: --nodes 1 --device irdma-gen2
# long: --nodes 1 --device irdma-gen2 --guest latest
# long: --nodes 1 --device rxe
# long: --nodes 1 --device rxe --guest latest
# long: --nodes 1 --device hns
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

echo 20 >/proc/sys/vm/nr_hugepages
rdma-core-tests
