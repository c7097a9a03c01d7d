#!/bin/bash
# With topology=direct, both ends see the one cable.
# devices: hfi1
# options: --property topology=direct
# needs: CONFIG_INFINIBAND_HFI1=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

if ((HFI_SIM_BOOT == 1)); then
    check_bytes -n 3

    # First, as the driver gives a reason only for its first loss.
    part "node 2 takes its port offline, and says why"
    on 2 reload_hfi1
    on 1 await eval 'dmesg | grep "Neighbor link down message.*Reboot" >/dev/null'
    hfi-sim-ctl barrier
    await port_is ACTIVE

    for node in 1 2; do
        part "node $node pulls the cable"
        on $node hfi-sim-ctl link down
        await port_is DOWN
        hfi-sim-ctl barrier
        on $node hfi-sim-ctl link up
        await port_is ACTIVE
        check_bytes -n 3
    done

    part "the link is down while the peer is absent"
    on 2 sleep infinity
    hfi-sim-ctl kill 2
    await port_is DOWN
    hfi-sim-ctl start 2
    AWAIT_SECONDS=180 await port_is ACTIVE
fi
check_bytes -n 3
