#!/bin/bash
# A UC write of more than one 16B packet is dropped.
# long: --guest stable --property node1:lid=0x123456 --property node2:lid=0xc002
# long: --guest latest --property node1:lid=0x123456 --property node2:lid=0xc002
# says: verbs-check: (wrong data|check_receive)
hfi-sim-pair verbs-check -g 1 -U -n 20
