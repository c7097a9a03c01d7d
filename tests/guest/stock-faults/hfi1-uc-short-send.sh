#!/bin/bash
# A UC QP whose last send did not fill its receive drops a reference twice.
# long: --guest stable
# long: --guest latest
# says: WARNING: .*percpu_ref_switch_to_atomic_rcu
hfi-sim-pair verbs-check -U -S -n 1
sleep 2
