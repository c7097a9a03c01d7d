#!/bin/bash
# Two programs that join and leave one multicast group corrupt irdma's list.
# devices: irdma-*
# options: --nodes 1 --cpus 2
# known-fault linux>=6.12: irdma_attach_mcast() and irdma_detach_mcast() drop their lock too soon
# says: has the address of another|no such group|irdma_(at|de)tach_mcast
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

verbs-case -g "$HFI_SIM_GID_INDEX" shared-group &
await eval "ss -Hltn 'sport = 18515' | grep -q ."
verbs-case -g "$HFI_SIM_GID_INDEX" shared-group 127.0.0.1
wait $!
