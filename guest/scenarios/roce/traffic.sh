#!/bin/bash
# perftest, the pingpongs, rdma_cm, multicast, and every byte checked.
# devices: irdma-* hns
# tags: core
# options irdma-*: --property ack-timeout=4000
# timeout: 1800
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

sweep_rc
perftest 1 ib_send_bw -n 5 -d "$HFI_SIM_IBDEV" -x "$HFI_SIM_GID_INDEX"
for verb in send write read; do
    by_rdma_cm sized ib_${verb}_bw
    by_rdma_cm sized ib_${verb}_lat
done
for program in ib_send_{bw,lat}; do
    perftest 12 "$program" -c UD -a -n 20
    perftest 1 "$program" -c UD -s 1000 -n 20 -e
    by_rdma_cm perftest 1 "$program" -c UD -s 1000 -n 20
done
perftest 1 ib_send_bw -c UD -s 1000 -n 20 -b
if ! is_device irdma-gen2; then
    sweep_atomics
    by_rdma_cm perftest 1 ib_atomic_bw -n 100
    for program in ib_send_{bw,lat}; do
        sized "$program" --use-srq
        perftest 1 "$program" -c UD -s 1000 -n 20 --use-srq
    done
    perftest 1 ib_write_lat -s 216 -I 216 -n 100
    pingpongs srq
fi
pingpongs rc ud
check_rdma_cm
is_device hns || check_multicast

part "every byte"
check_bytes -n 100
check_bytes -n 100 -l 600 -m 256
check_bytes -n 3 -l 4000000 -m 1024

part "full speed"
remember_losses
before=$(counter timeouts)
# With a short timeout, a pause of the host would count as a loss.
perftest 1 ib_write_bw -b -n 5000 -u 20
perftest 1 ib_read_bw -n 5000 -u 20
expect_no_new_losses
expect "retransmissions" "$(counter timeouts)" -eq "$before"
