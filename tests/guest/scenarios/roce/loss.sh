#!/bin/bash
# RC delivers every byte, and each atomic once, through packet faults.
# devices: irdma-* hns
# options irdma-*: --property ack-timeout=100
# tags: core
# shellcheck source=tests/guest/lib/scenario.sh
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

dropped=$(counter drop-by-rule)
case_with_control lost-replies
on 2 expect "lost replies" $(($(counter drop-by-rule) - dropped)) -eq 2
case_with_control lost-restart
case_with_control overtaken-read

part "a flap in the middle of traffic"
on 2 hfi-sim-ctl fault flap,ms=200,opcode=0x07,nth=10
check_bytes -n 10
on 2 expect "link-downs" "$(counter link-downs)" -eq 1
