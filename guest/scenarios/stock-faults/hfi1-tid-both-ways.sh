#!/bin/bash
# TID RDMA reads by one end and writes by the other share a flow, and break it.
# devices: hfi1
# options: --module-option hfi1.cap_mask=0x4c09009cbba
# known-fault linux>=6.12: both take sequence numbers from the QP's one flow_state
# says: verbs-check: (request|no completion)
hfi-sim-pair verbs-check -L -X -l 1500000 -n 20 -u 14
