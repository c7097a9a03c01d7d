#!/bin/bash
# A write is never acknowledged again once the read behind it has been answered.
# devices: hfi1
# known-fault linux>=6.12: the responder waits for the read to be repeated first
# says: request 1 ended in 'transport retry counter exceeded'
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

case_with_control lost-replies
