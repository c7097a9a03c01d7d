#!/bin/bash
# OPFN, which RC QPs use to negotiate TID RDMA.
# devices: hfi1
# options: --module-option hfi1.cap_mask=0x4c09009cbba
# needs: CONFIG_EVENT_TRACING CONFIG_INFINIBAND_HFI1=m
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

compare_and_swap=0x13
atomic_ack=0x12

# verbs-check fails on a completion that it did not ask for, and on a QP that
# has left RTS. With -L it posts no atomics, so every one is OPFN's.
negotiate() {
    trace hfi1_tid:hfi1_opfn_{data_conn_{request,response,reply},param}
    expected_before=$(counter rx-expected-packets)
    check_bytes -L -n 3 "$@"
}

expect_tid_rdma() {
    expect "expected packets" $(($(counter rx-expected-packets) - expected_before)) "$@"
}

part "both ends negotiate"
negotiate
for step in request response reply; do
    expect_traced "hfi1_opfn_data_conn_$step" -eq 1
done
expect_traced hfi1_opfn_param -ge 1
expect_tid_rdma -gt 0

part "control: a 2048-byte MTU"
negotiate -m 2048
expect_traced hfi1_opfn_data_conn -eq 0
expect_tid_rdma -eq 0

part "a lost request is sent again"
on 2 hfi-sim-ctl fault drop,opcode=$compare_and_swap,nth=1
negotiate -u 16
on 2 expect "requests dropped" "$(on 2 counter rule-1-hits)" -eq 1
on 2 expect "requests sent" "$(on 2 counter rule-1-matches)" -ge 2
expect_traced hfi1_opfn_data_conn_reply -eq 1
expect_tid_rdma -gt 0
hfi-sim-ctl fault clear

part "with every reply lost, the request runs out of retries"
on 1 hfi-sim-ctl fault drop,opcode=$atomic_ack
on 2 hfi-sim-ctl fault count,opcode=$compare_and_swap
# Any later acknowledgement would retire the request, so traffic pauses.
trace hfi1_tid:hfi1_opfn_data_conn_reply
pair verbs-case -u 16 pause
if is_node 2; then
    # The first try and seven more, after which the driver makes up a reply.
    expect "requests sent" "$(counter rule-1-hits)" -eq 8
    expect_traced 'hfi1_opfn_data_conn_reply.* data 0x1$' -eq 1
fi
hfi-sim-ctl fault clear

part "control: OPFN is off at one end"
on 1 reload_hfi1 cap_mask=$CAP_DEFAULT
negotiate
expect_traced hfi1_opfn_data_conn -eq 0
expect_tid_rdma -eq 0
