#!/bin/bash
# Loading hfi1 warns, even on a machine with no adapter.
# devices: hfi1
# options: --nodes 1
# known-fault linux>=6.13: TP_printk in trace_tx.h follows a pointer
# says: WARNING: .*test_double_dereference
! dmesg | grep 'WARNING: .*test_double_dereference' >&2
