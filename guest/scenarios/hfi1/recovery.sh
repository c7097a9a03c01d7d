#!/bin/bash
# The driver recovers from each device fault, in the middle of traffic.
# devices: hfi1
# needs: CONFIG_KPROBE_EVENTS
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

handlers=(sdma_engine_error sc_restart handle_freeze)
for handler in "${handlers[@]}"; do
    probe "$handler"
done

# suffer RULE [ARGUMENT...]: node 2 has the fault while every byte is checked.
suffer() {
    part "$1"
    trace "${handlers[@]/#/kprobes:}"
    on 2 hfi-sim-ctl fault "$1"
    # What the driver survives if replies are lost: see docs/stock-faults.md.
    check_bytes -N -A -n 12 -u 17 "${@:2}"
    on 2 expect "hits" "$(on 2 counter rule-1-hits)" -eq 1
    hfi-sim-ctl fault clear
    check_bytes -n 2
}

suffer count,nth=100
expect_traced "$(IFS='|' && echo "${handlers[*]}")" -eq 0

# The middle of a write goes by SDMA, and an acknowledgement by PIO.
suffer sdma-error,opcode=0x07,nth=10
on 2 expect_traced sdma_engine_error -ge 1
on 2 expect "sdma-errors" "$(counter sdma-errors)" -eq 1

suffer send-halt,opcode=0x11,nth=10
on 2 expect_traced sc_restart -eq 1

suffer freeze,nth=100
on 2 expect_traced handle_freeze -eq 1
expect "link-downs" "$(counter link-downs)" -eq 0

suffer flap,ms=300,nth=100 -u 19
on 2 expect "link-downs" "$(counter link-downs)" -eq 1

part "withheld credits"
waits=$(device_counter PioWait)
on 2 hfi-sim-ctl fault withhold-credits,ms=1000,nth=1
perftest 1 ib_write_bw -s 128 -n 2000 -u 20
on 2 expect "PioWait" "$(device_counter PioWait)" -gt "$waits"
on 2 expect "withheld" "$(counter pio-credit-returns-withheld)" -gt 0
hfi-sim-ctl fault clear
check_bytes -n 2
