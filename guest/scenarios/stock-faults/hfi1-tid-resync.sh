#!/bin/bash
# A TID RDMA write never recovers from the loss of its last packet.
# devices: hfi1
# options: --module-option hfi1.cap_mask=0x4c09009cbba
# known-fault linux>=6.12: the answer to RESYNC is dropped as stale
# says: verbs-check: request 0x[0-9a-f]: transport retry counter exceeded
[[ $HFI_SIM_NODE == 1 ]] || hfi-sim-ctl fault drop,opcode=0xe3,nth=3
hfi-sim-pair verbs-check -1 -L -W -l 500000 -n 2 -u 14
