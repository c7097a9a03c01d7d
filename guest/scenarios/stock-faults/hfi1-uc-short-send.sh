#!/bin/bash
# A UC QP whose last send did not fill its receive drops a reference twice.
# devices: hfi1
# known-fault linux>=6.12: hfi1_uc_rcv() releases the buffer through a copy
# says: WARNING: .*(percpu_ref_switch_to_atomic_rcu|uverbs_destroy_ufile_hw)
hfi-sim-pair verbs-check -U -S -n 1
sleep 2
