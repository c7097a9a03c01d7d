#!/bin/bash
# Traffic between unlike devices. Soft-RoCE is the independent check of our packets.
# devices: irdma-* hns
# variant rxe-client: --device node2:rxe
# variant rxe-server: --device node1:rxe
# variant gen2-client irdma-gen3: --device node2:irdma-gen2
# variant gen2-server irdma-gen3 hns: --device node1:irdma-gen2
# variant gen3-client hns: --device node2:irdma-gen3
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

await ping_peer
check_bytes -n 10
check_bytes -n 10 -m 256 -l 3000
perftest 1 ib_send_bw -n 50
perftest 1 ib_write_bw -n 50
# Unasked, perftest has as many reads outstanding as the server's device allows.
perftest 1 ib_read_bw -n 50 -o 16
[[ $HFI_SIM_DEVICES == *irdma-gen2* ]] || perftest 1 ib_atomic_bw -n 100 -o 16
pingpongs ud
check_rdma_cm

if [[ $HFI_SIM_DEVICE != rxe ]]; then
    expect "bad packets" $(($(counter drop-rx-icrc) + $(counter drop-rx-malformed))) -eq 0
    hfi-sim-ctl fault 'drop,probability=0.01;drop,direction=rx,probability=0.01'
fi
part "with 1% loss each way"
check_bytes -n 10 -u 16
[[ $HFI_SIM_DEVICE == rxe ]] || expect "drops" "$(counter drop-by-rule)" -gt 0
