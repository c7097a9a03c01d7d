#!/bin/bash
# RC delivers every byte through each kind of packet fault.
# devices: hfi1
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# suffer RULE [ARGUMENT...]
suffer() {
    hfi-sim-ctl fault "$1,probability=0.01"
    check_bytes -n 20 -u 16 "${@:2}"
    expect "hits" "$(counter rule-1-hits)" -gt 0
    hfi-sim-ctl fault clear
}

requests=0x00-0x0c
# Only traffic that the driver survives: see docs/stock-faults.md.
for action in drop duplicate delay,ms=5 reorder corrupt drop,direction=rx; do
    part "$action"
    naks=$(port_counter SeqNak)
    suffer "$action" -N -A
    if [[ $action != duplicate ]]; then
        expect "SeqNak" "$(port_counter SeqNak)" -gt "$naks"
    fi
    suffer "$action" -T -1
    if [[ $action == drop* || $action == corrupt ]]; then
        suffer "$action,opcode=$requests"
    fi
done
expect "bad ICRCs" "$(counter drop-rx-icrc)" -gt 0
expect "the driver's count" "$(device_counter RxICrcErr)" -eq "$(counter drop-rx-icrc)"

part "a bad rule is refused, and the earlier ones stay"
hfi-sim-ctl fault drop,opcode=0x21,nth=3
refute hfi-sim-ctl fault drop,opcod=1 2>/tmp/errors
grep -q "'opcod'" /tmp/errors
[[ $(hfi-sim-ctl fault) == drop,opcode=0x21,nth=3 ]]

part "the link goes down at a packet, and only at that end of the switch"
on 2 hfi-sim-ctl fault link-down,opcode=0x04,nth=5
pair ibv_rc_pingpong -s 16 -n 4
hfi-sim-ctl barrier
if is_node 1; then
    refute timeout 5 hfi-sim-pair ibv_rc_pingpong -p 18516 -s 16 2>/dev/null
    port_is ACTIVE
else
    refute hfi-sim-pair ibv_rc_pingpong -p 18516 -s 16 &>/dev/null
    await port_is DOWN
    [[ $(hfi-sim-ctl link) == down ]]
    hfi-sim-ctl link up
    await port_is ACTIVE
fi
check_bytes -n 2
