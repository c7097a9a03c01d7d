#!/bin/bash
# IPoIB receives no unicast once the link has been down.
# devices: hfi1
# known-fault linux>=6.13: rxe_kernel_unfreeze() leaves the netdev's contexts off
# says: gave up waiting for: ping_peer
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

AWAIT_SECONDS=20
await ping -q -c 1 -W 1 "$PEER" >/dev/null
hfi-sim-ctl barrier
hfi-sim-ctl link down
await port_is DOWN
hfi-sim-ctl link up
await port_is ACTIVE
await ping_peer
hfi-sim-ctl barrier
