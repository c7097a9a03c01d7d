#!/bin/bash
# NVMe over Fabrics keeps its data across link flaps under load.
# devices: hfi1 irdma-*
# needs: CONFIG_NVME_RDMA CONFIG_NVME_TARGET_RDMA
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

on 1 serve_nvme
hfi-sim-ctl barrier
on 2 connect_nvme
check_storage /dev/nvme0n1 /tmp/disk
on 2 eval 'echo 1 >/sys/class/nvme/nvme0/delete_controller'
hfi-sim-ctl barrier
