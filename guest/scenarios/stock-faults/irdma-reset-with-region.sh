#!/bin/bash
# A program's region cannot be freed once a command has timed out.
# devices: irdma-gen2
# options: --nodes 1
# known-fault linux>=6.12: irdma_dereg_mr() passes on the -EBUSY of a device in reset
# says: WARNING: .*(uverbs_destroy_ufile_hw|rdma_restrack_clean)
hfi-sim-ctl fault cqp-stall,opcode=0x03,nth=1
timeout 3 ibv_rc_pingpong
sleep 3
