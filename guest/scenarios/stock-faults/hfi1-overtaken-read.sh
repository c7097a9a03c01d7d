#!/bin/bash
# A read succeeds without the data of its first packet.
# devices: hfi1
# known-fault linux>=6.12: a deferred NAK goes out as an acknowledgement
# says: the read succeeded without all of its data
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

case_with_control overtaken-read
