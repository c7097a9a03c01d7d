#!/bin/bash
# A repeated TID RDMA read request breaks a send that is half received.
# devices: hfi1
# options: --module-option hfi1.cap_mask=0x4c09009cbba
# known-fault linux>=6.12: a repeated read request overwrites r_state
# says: verbs-check: request 0x[0-9a-f]+: (local QP operation|Work Request Flushed)
hfi-sim-ctl fault "drop,probability=0.01,seed=$HFI_SIM_NODE"
hfi-sim-pair verbs-check -L -S -l 600000 -n 40 -u 12
