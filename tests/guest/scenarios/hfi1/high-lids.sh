#!/bin/bash
# LIDs that do not fit a 9B packet. The second GID names such a port.
# run: --nodes 2 --property node1:lid=0x123456 --property node2:lid=0xc002
# long: --guest latest --property node1:lid=0x123456 --property node2:lid=0xc002
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

sent=$(counter tx-16b-packets)
check_bytes -g 1 -n 50
check_bytes -g 1 -n 20 -U
expect "16B packets sent" $(($(counter tx-16b-packets) - sent)) -gt 1000
expect "16B packets received" "$(counter rx-16b-packets)" -gt 1000
expect "guest-errors" "$(counter guest-errors)" -eq 0
