#!/bin/bash
# perftest asks an mlx5 question of any device on which it uses ibv_wr_*().
# long: --nodes 1 --device hns
# says: Failed to query device capabilities
ib_write_bw -x "$HFI_SIM_GID_INDEX" &
sleep 10
ib_write_bw -x "$HFI_SIM_GID_INDEX" localhost
