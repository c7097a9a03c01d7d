#!/bin/bash
# The driver's reaction to each of irdma's device faults.
# Every reset of GEN3 makes the driver warn: see docs/stock-faults.md.
# devices: irdma-*
# options irdma-gen3: --ignore-log ib_dealloc_pd_user
# needs: CONFIG_KPROBE_EVENTS
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

reg_mr=0x0a create_cq=0x03

# Prints the program's complaint, on this node alone.
try_alone() {
    timeout 3 ibv_rc_pingpong -d "$HFI_SIM_IBDEV" -g "$HFI_SIM_GID_INDEX" -p 18600 2>&1 ||
        true
}

part "a command fails"
if is_node 2; then
    hfi-sim-ctl fault cqp-fail,opcode=$reg_mr,nth=1,code=0xffff8123
    [[ $(try_alone) == *"Couldn't register MR"* ]]
    dmesg | grep 'cqp opcode = 0xa maj_err_code = 0xffff min_err_code = 0x8123' >/dev/null
    hfi-sim-ctl fault clear
fi
check_bytes -n 2

part "a command is late, and the driver waits"
resets=$(counter resets)
on 2 hfi-sim-ctl fault cqp-stall,opcode=$create_cq,nth=1,ms=1000
check_bytes -n 2
on 2 expect "stalls" "$(on 2 counter rule-1-hits)" -eq 1
expect "resets" "$(counter resets)" -eq "$resets"
hfi-sim-ctl fault clear

part "a completion gets an error code"
on 2 hfi-sim-ctl fault cqe-error,nth=3,code=0x80000042
if is_node 1; then
    timeout 5 hfi-sim-pair ib_write_bw -n 100 &>/dev/null || true
else
    refute hfi-sim-pair ib_write_bw -n 100 &>/tmp/output
    grep -q 'status 21: wr_id .* syndrom 0x80000042' /tmp/output
fi
hfi-sim-ctl fault clear

# The status of each of QP1's sends, as the kernel's MAD layer sees it.
echo "p:mad_sent ib_mad_send_done status=+8(\$arg2):u32" >>"$TRACING/kprobe_events"
mad_statuses() {
    trace kprobes:mad_sent
    on 2 hfi-sim-ctl fault "cqe-error,qp=1,opcode=0x03,nth=1,code=$1"
    delay_requests
    perftest 1 ib_write_bw -R -n 5
    on 2 expect "hits" "$(on 2 counter rule-1-hits)" -eq 1
    hfi-sim-ctl fault clear
}

# Linux 6.12 does not know of the range.
if linux_from 6.18; then
    part "a kernel UD send with a code in the 0xE000 range succeeds"
    mad_statuses 0xe0120034
    expect_traced 'status=0$' -gt 0
    expect_traced 'status=[1-9]' -eq 0
fi

part "control: with another code it fails"
if is_node 2; then
    trace kprobes:mad_sent
    hfi-sim-ctl fault cqe-error,qp=1,opcode=0x03,nth=1,code=0xd0120034
    refute timeout 5 rping -c -C 1 -a "$PEER" &>/dev/null
    expect_traced 'status=21$' -eq 1
    hfi-sim-ctl fault clear
fi

# The stall comes before the program has a region, which the driver could not free.
for rule in reset cqp-stall,opcode=$reg_mr,nth=1; do
    part "$rule ends in a reset"
    if is_node 2; then
        index=$(device_index)
        hfi-sim-ctl fault "$rule"
        [[ $rule == reset ]] || try_alone >/dev/null
        await_new_device "$index"
        hfi-sim-ctl fault clear
        eval "$(hfi-sim-up)"
    fi
    hfi-sim-ctl barrier
    await ping_peer
    check_bytes -n 2
done
on 2 eval 'dmesg | grep "Requesting a reset" >/dev/null'
