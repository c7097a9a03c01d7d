#!/bin/bash
# Eight nodes all reach each other, and the fabric loses nothing.
# devices: hfi1 irdma-* hns
# options: --nodes 8
# variant default:
# variant small-buffers: --property socket-buffer=212992
# timeout: 900
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

wire_losses() {
    hfi-sim-ctl counters | grep -E '^drop-(datagram|packet|peer|send)'
}

hfi-sim-ctl barrier
before=$(wire_losses)
for round in {1..7}; do
    part "round $round"
    partner=$((((HFI_SIM_NODE - 1) ^ round) + 1))
    if ((partner > HFI_SIM_NODE)); then
        between "$HFI_SIM_NODE" $partner -n 2 -u 20
    else
        between $partner "$HFI_SIM_NODE" -n 2 -u 20
    fi
done
hfi-sim-ctl barrier
diff <(echo "$before") <(wire_losses) >&2
