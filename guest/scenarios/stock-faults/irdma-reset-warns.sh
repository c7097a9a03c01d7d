#!/bin/bash
# After a function reset, irdma cannot free the DMA region of a kernel PD.
# devices: irdma-gen3
# options: --nodes 1
# known-fault linux>=6.18: irdma_dereg_mr() passes on the -EBUSY of a device in reset
# says: WARNING: .*ib_dealloc_pd_user
hfi-sim-ctl fault reset
sleep 5
