#!/bin/bash
# Two adapters in one guest reach each other, and fail apart.
# devices: hfi1
# options: --nodes 1 --adapters 2
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

between_adapters() {
    verbs-check -d hfi1_0 -n 20 &
    await grep -q ':4853 00000000:0000 0A' /proc/net/tcp
    verbs-check -d hfi1_1 -n 20 localhost
    wait $!
}

between_adapters
for adapter in 0 1; do
    expect "packets" "$(hfi-sim-ctl --adapter $adapter counters wire-rx-packets)" -gt 100
done

hfi-sim-ctl --adapter 1 link down
HFI_SIM_IBDEV=hfi1_1 await port_is DOWN
port_is ACTIVE
hfi-sim-ctl --adapter 1 link up
HFI_SIM_IBDEV=hfi1_1 await port_is ACTIVE
between_adapters
