#!/bin/bash
# A repeated TID RDMA read request breaks a send that is half received.
# devices: hfi1
# options: --module-option hfi1.cap_mask=0x4c09009cbba
# known-fault linux>=6.12: a repeated read request overwrites r_state
# says: request 3 ended in 'local QP operation error'
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

case_with_control read-within-send
