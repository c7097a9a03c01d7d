/*
 * The names of the RoCEv2 engine's errors and counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce.h"

const char *const roce_error_texts[ROCE_ERROR_COUNT] = {
    [ROCE_OK] = "no error",
    [ROCE_ERROR_KEY_UNALLOCATED] = "the key does not exist",
    [ROCE_ERROR_KEY_INVALID] = "the key is not valid at present",
    [ROCE_ERROR_KEY_TAG] = "the key's low byte is wrong",
    [ROCE_ERROR_KEY_PD] = "the key is of another protection domain",
    [ROCE_ERROR_KEY_QP] = "the window is bound to another QP",
    [ROCE_ERROR_KEY_RIGHTS] = "the key does not allow this access",
    [ROCE_ERROR_KEY_WRAP] = "the address range wraps",
    [ROCE_ERROR_KEY_BOUNDS] = "the address range is outside the key's",
    [ROCE_ERROR_PRIVILEGE] = "only a kernel QP may do this",
    [ROCE_ERROR_BIND_KIND] = "a bind needs a window of its type, and a region",
    [ROCE_ERROR_BIND_IN_USE] = "the window is already bound",
    [ROCE_ERROR_BIND_DISABLED] = "the region does not allow binding",
    [ROCE_ERROR_BIND_RIGHTS] = "a writable window needs a writable region",
    [ROCE_ERROR_BIND_BOUNDS] = "the window is outside its region",
    [ROCE_ERROR_REGISTER_KIND] = "the key is not for fast registration",
    [ROCE_ERROR_REGISTER_IN_USE] = "the key is still valid",
    [ROCE_ERROR_INVALIDATE_KIND] = "this kind of key cannot be invalidated",
    [ROCE_ERROR_INVALIDATE_PARENT] = "windows are bound to the region",
    [ROCE_ERROR_DMA] = "a queue, page table or buffer is not in RAM",
    [ROCE_ERROR_OPCODE] = "this QP has no such operation",
    [ROCE_ERROR_WQE] = "the work request is malformed",
    [ROCE_ERROR_ADDRESS_HANDLE] = "the address handle does not exist",
    [ROCE_ERROR_ADDRESS_HANDLE_PD] = "the address handle is of another "
                                     "protection domain",
    [ROCE_ERROR_TOO_LONG] = "the message is too long for the transport",
    [ROCE_ERROR_REMOTE_REQUEST] = "the peer found the request invalid",
    [ROCE_ERROR_REMOTE_ACCESS] = "the peer refused the access",
    [ROCE_ERROR_REMOTE_OPERATION] = "the peer could not carry it out",
    [ROCE_ERROR_RESPONSE] = "the peer's response does not fit the request",
    [ROCE_ERROR_RETRIES] = "the peer did not acknowledge it in any retry",
    [ROCE_ERROR_RNR_RETRIES] = "the peer had no receive posted in any retry",
    [ROCE_ERROR_REQUEST] = "the peer's request has a wrong opcode, length or "
                           "alignment, or the QP does not allow it",
    [ROCE_ERROR_RECEIVE_TOO_SHORT] = "the message is longer than the receive",
};

const char *const roce_counter_names[ROCE_COUNTER_COUNT] = {
    [ROCE_TX_IPV4_PACKETS] = "tx-ipv4-packets",
    [ROCE_TX_IPV4_BYTES] = "tx-ipv4-bytes",
    [ROCE_TX_IPV6_PACKETS] = "tx-ipv6-packets",
    [ROCE_TX_IPV6_BYTES] = "tx-ipv6-bytes",
    [ROCE_RX_IPV4_PACKETS] = "rx-ipv4-packets",
    [ROCE_RX_IPV4_BYTES] = "rx-ipv4-bytes",
    [ROCE_RX_IPV6_PACKETS] = "rx-ipv6-packets",
    [ROCE_RX_IPV6_BYTES] = "rx-ipv6-bytes",
    [ROCE_RX_VLAN_PACKETS] = "rx-vlan-packets",
    [ROCE_RX_MULTICAST_PACKETS] = "rx-multicast-packets",
    [ROCE_TX_SENDS] = "tx-sends",
    [ROCE_TX_WRITES] = "tx-writes",
    [ROCE_TX_READS] = "tx-reads",
    [ROCE_TX_ATOMICS] = "tx-atomics",
    [ROCE_RX_SENDS] = "rx-sends",
    [ROCE_RX_WRITES] = "rx-writes",
    [ROCE_RX_READS] = "rx-reads",
    [ROCE_RX_ATOMICS] = "rx-atomics",
    [ROCE_BINDS] = "binds",
    [ROCE_FAST_REGISTRATIONS] = "fast-registrations",
    [ROCE_INVALIDATIONS] = "invalidations",
    [ROCE_TX_RNR_NAKS] = "tx-rnr-naks",
    [ROCE_RX_RNR_NAKS] = "rx-rnr-naks",
    [ROCE_TX_SEQUENCE_NAKS] = "tx-sequence-naks",
    [ROCE_RX_SEQUENCE_NAKS] = "rx-sequence-naks",
    [ROCE_IMPLIED_NAKS] = "implied-naks",
    [ROCE_TIMEOUTS] = "timeouts",
    [ROCE_STALL_WAITS] = "stall-waits",
    [ROCE_TX_RETRANSMISSIONS] = "tx-retransmissions",
    [ROCE_RX_DUPLICATES] = "rx-duplicates",
    [ROCE_QP_ERRORS] = "qp-errors",
    [ROCE_DROP_MALFORMED] = "drop-rx-malformed",
    [ROCE_DROP_ICRC] = "drop-rx-icrc",
    [ROCE_DROP_PKEY] = "drop-rx-pkey",
    [ROCE_DROP_NO_QP] = "drop-rx-no-qp",
    [ROCE_DROP_QP_STATE] = "drop-rx-qp-state",
    [ROCE_DROP_TRANSPORT] = "drop-rx-transport",
    [ROCE_DROP_ADDRESS] = "drop-rx-address",
    [ROCE_DROP_QKEY] = "drop-rx-qkey",
    [ROCE_DROP_NO_RECEIVE] = "drop-rx-no-receive",
    [ROCE_DROP_LONG_DATAGRAM] = "drop-rx-long-datagram",
    [ROCE_DROP_NO_GROUP] = "drop-rx-no-group",
    [ROCE_DROP_OUT_OF_SEQUENCE] = "drop-rx-out-of-sequence",
    [ROCE_DROP_STALE] = "drop-rx-stale",
};

const char *const roce_side_texts[] = {
    [ROCE_SIDE_SEND] = "its oldest send",
    [ROCE_SIDE_RECEIVE] = "its oldest receive",
    [ROCE_SIDE_INBOUND] = "a request from its peer",
};
