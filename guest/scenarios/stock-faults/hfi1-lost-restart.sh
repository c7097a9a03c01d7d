#!/bin/bash
# A read whose response is lost never completes, if the peer sends at that moment.
# devices: hfi1
# known-fault linux>=6.12: a deferred acknowledgement keeps the restart from being scheduled
# says: request 1 did not complete
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# The peer must send before a timeout repeats the read.
case_with_control lost-restart -u 20
# The driver must also take two packets in one batch, which a busy host can part.
for _ in {1..4}; do
    pair verbs-case -u 20 lost-restart
done
