#!/bin/bash
# All eight perftest programs on RC, at every size from 2 bytes to 8 MiB.
# run: --guest stable
# run: --guest latest
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

sizes=23
for verb in send write read; do
    perftest $sizes ib_${verb}_lat -a -n 5
    perftest $sizes ib_${verb}_bw -a -n 5
    perftest $sizes ib_${verb}_bw -a -n 5 -b
    perftest $sizes ib_${verb}_bw -a -n 5 -q 16
done
for program in ib_{send,read}_{bw,lat}; do
    perftest $sizes "$program" -a -n 5 -e
done
for options in "" -e "-A CMP_AND_SWAP"; do
    # shellcheck disable=SC2086
    perftest 1 ib_atomic_lat -n 100 $options
done
for options in "" -e -b "-q 16"; do
    # shellcheck disable=SC2086
    perftest 1 ib_atomic_bw -n 100 $options
done
