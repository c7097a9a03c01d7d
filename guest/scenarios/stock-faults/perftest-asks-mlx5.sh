#!/bin/bash
# perftest asks an mlx5 question of any device on which it uses ibv_wr_*().
# devices: hns
# options: --nodes 1
# known-fault perftest<26: it calls mlx5dv_query_device() on any device
# says: Failed to query device capabilities
ib_write_bw -x "$HFI_SIM_GID_INDEX" &
sleep 10
ib_write_bw -x "$HFI_SIM_GID_INDEX" localhost
