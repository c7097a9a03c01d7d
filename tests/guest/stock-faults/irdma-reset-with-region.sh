#!/bin/bash
# A program's region cannot be freed once a command has timed out.
# long: --nodes 1 --device irdma-gen2 --guest stable
# long: --nodes 1 --device irdma-gen2 --guest latest
# says: WARNING: .*uverbs_destroy_ufile_hw
hfi-sim-ctl fault cqp-stall,opcode=0x03,nth=1
timeout 3 ibv_rc_pingpong
sleep 3
