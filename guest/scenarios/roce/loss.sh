#!/bin/bash
# RC delivers every byte, and each atomic once, through packet faults.
# devices: irdma-* hns
# options irdma-*: --property ack-timeout=100
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "control"
check_bytes -n 10
expect "sequence NAKs" "$(counter rx-sequence-naks)" -eq 0

part "1% each of loss, duplication and reordering"
for action in drop duplicate reorder,ms=20; do
    hfi-sim-ctl fault "$action,probability=0.01"
done
check_bytes -n 150
check_bytes -n 40 -m 256 -l 20000
for name in rule-{1,2,3}-hits rx-sequence-naks implied-naks rx-duplicates; do
    expect "$name" "$(counter "$name")" -gt 0
done
hfi-sim-ctl fault clear

part "corruption"
hfi-sim-ctl fault corrupt,probability=0.01
check_bytes -n 30
expect "bad ICRCs" "$(counter drop-rx-icrc)" -gt 0
hfi-sim-ctl fault clear

# case_losing CASE NODE PACKETS: what that node drops, in the case and its control.
case_losing() {
    local dropped
    dropped=$(counter drop-by-rule)
    case_with_control "$1"
    on "$2" expect "losses in $1" $(($(counter drop-by-rule) - dropped)) -eq "$3"
}

case_losing lost-replies 2 2
case_losing lost-restart 2 3
case_losing overtaken-read 1 4

part "a flap in the middle of traffic"
on 2 hfi-sim-ctl fault flap,ms=200,opcode=0x07,nth=10
check_bytes -n 10
on 2 expect "link-downs" "$(counter link-downs)" -eq 1
