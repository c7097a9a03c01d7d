#!/bin/bash
# rdmavt's receive queues around the error state, and UC's sequence errors.
# devices: hfi1
# needs: CONFIG_KPROBE_EVENTS
# tags: core
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

probe rvt_post_recv
probe rvt_error_qp

# verbs-case checks completions, events and memory. The trace shows the path.
run_case() {
    part "$*"
    trace kprobes:rvt_post_recv kprobes:rvt_error_qp
    dropped=$(port_counter PktDrop)
    pair verbs-case "$@"
    dropped=$(($(port_counter PktDrop) - dropped))
}

run_case -c flush-on-error
expect_traced rvt_error_qp -eq 0
run_case flush-on-error
expect_traced rvt_error_qp -eq 1

run_case -c post-in-error
expect_traced rvt_error_qp -eq 0
run_case post-in-error
expect_traced rvt_post_recv -ge 1
expect_traced rvt_error_qp -eq 1

run_case -c post-limits
run_case post-limits
expect_traced 'verbs-case.*rvt_post_recv' -eq 34

run_case -c bad-lkey
expect_traced rvt_error_qp -eq 0
run_case bad-lkey
expect_traced rvt_error_qp -ge 1

run_case -c srq-last-wqe
run_case srq-last-wqe

run_case -c uc-lost-packet
expect "packets that the driver dropped" $dropped -eq 0
run_case uc-lost-packet
# Of 16 packets, the first three arrived and the wire lost the fourth.
on 1 expect "packets that the driver dropped" $dropped -eq 12
on 2 expect "packets that the rule dropped" "$(on 2 counter rule-1-hits)" -eq 1
hfi-sim-ctl fault clear

run_case -c uc-bad-rkey
expect "packets that the driver dropped" $dropped -eq 0
run_case uc-bad-rkey
on 1 expect "packets that the driver dropped" $dropped -eq 16
