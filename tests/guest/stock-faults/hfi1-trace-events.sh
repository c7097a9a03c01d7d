#!/bin/bash
# Loading hfi1 warns, on a machine with no adapter at all.
# long: --nodes 1 --device rxe --guest latest
# says: WARNING: .*test_double_dereference
modprobe hfi1
! dmesg | grep 'WARNING: .*test_double_dereference' >&2
