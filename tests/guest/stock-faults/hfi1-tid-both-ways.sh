#!/bin/bash
# TID RDMA reads by one end and writes by the other share a flow, and break it.
# long: --guest stable --module-option hfi1.cap_mask=0x4c09009cbba
# long: --guest latest --module-option hfi1.cap_mask=0x4c09009cbba
# says: verbs-check: (request|no completion)
hfi-sim-pair verbs-check -L -X -l 1500000 -n 20 -u 14
