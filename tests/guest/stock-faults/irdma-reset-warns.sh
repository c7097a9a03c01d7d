#!/bin/bash
# After a function reset, irdma cannot free the DMA region of a kernel PD.
# long: --nodes 1 --device irdma-gen3
# says: WARNING: .*ib_dealloc_pd_user
hfi-sim-ctl fault reset
sleep 5
