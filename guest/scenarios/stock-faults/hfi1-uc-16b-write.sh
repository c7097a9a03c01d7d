#!/bin/bash
# A UC write of more than one 16B packet is dropped.
# devices: hfi1
# options: --property node1:lid=0x123456 --property node2:lid=0xc002
# known-fault linux>=6.12: hfi1_uc_rcv() expects a 9B packet's tail
# says: verbs-check: (wrong data|check_receive)
hfi-sim-pair verbs-check -g 1 -U -n 20
