#!/bin/bash
# perftest -R crashes if its client asks before its server listens.
# devices: irdma-*
# known-fault perftest<26: it retries with the ids that it has freed
# says: perftest crashes if it asks before its server listens
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# The server listens once its go-ahead has been acknowledged.
on 1 hfi-sim-ctl fault delay,direction=rx,opcode=0x11,ms=300
perftest 1 ib_write_bw -R -n 5
