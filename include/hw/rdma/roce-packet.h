/*
 * RoCEv2 packets, as whole Ethernet frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_ROCE_PACKET_H
#define HW_RDMA_ROCE_PACKET_H

#include "hw/rdma/port.h"

#define ROCE_UDP_PORT       4791
#define ROCE_MAX_MTU        4096
#define ROCE_MAX_FRAME      (ROCE_MAX_MTU + 128)
#define ROCE_PSN_MASK       0xffffff
#define ROCE_MULTICAST_QP   0xffffff
#define ROCE_DEFAULT_PKEY   0xffff
#define ROCE_GRH_SIZE       40
#define ROCE_MAC_SIZE       6
#define ROCE_IP_SIZE        16

typedef enum RoceOpcode {
    ROCE_SEND_FIRST,
    ROCE_SEND_MIDDLE,
    ROCE_SEND_LAST,
    ROCE_SEND_LAST_IMMEDIATE,
    ROCE_SEND_ONLY,
    ROCE_SEND_ONLY_IMMEDIATE,
    ROCE_WRITE_FIRST,
    ROCE_WRITE_MIDDLE,
    ROCE_WRITE_LAST,
    ROCE_WRITE_LAST_IMMEDIATE,
    ROCE_WRITE_ONLY,
    ROCE_WRITE_ONLY_IMMEDIATE,
    ROCE_READ_REQUEST,
    ROCE_READ_RESPONSE_FIRST,
    ROCE_READ_RESPONSE_MIDDLE,
    ROCE_READ_RESPONSE_LAST,
    ROCE_READ_RESPONSE_ONLY,
    ROCE_ACKNOWLEDGE,
    ROCE_ATOMIC_ACKNOWLEDGE,
    ROCE_COMPARE_SWAP,
    ROCE_FETCH_ADD,
    ROCE_SEND_LAST_INVALIDATE = 0x16,
    ROCE_SEND_ONLY_INVALIDATE,
    ROCE_LAST_RC_OPCODE = 0x1f,
    ROCE_UD_SEND = 0x64,
    ROCE_UD_SEND_IMMEDIATE,
} RoceOpcode;

/* What an opcode means. One that we do not know has none of these. */
enum {
    ROCE_IS_SEND = 1 << 0,
    ROCE_IS_WRITE = 1 << 1,
    ROCE_IS_READ = 1 << 2,
    ROCE_IS_ATOMIC = 1 << 3,
    ROCE_IS_RESPONSE = 1 << 4,
    ROCE_IS_FIRST = 1 << 5,
    ROCE_IS_LAST = 1 << 6,
    ROCE_HAS_DETH = 1 << 7,
    ROCE_HAS_RETH = 1 << 8,
    ROCE_HAS_ATOMIC_ETH = 1 << 9,
    ROCE_HAS_AETH = 1 << 10,
    ROCE_HAS_ATOMIC_ACK_ETH = 1 << 11,
    ROCE_HAS_IMMEDIATE = 1 << 12,
    ROCE_HAS_IETH = 1 << 13,
};

extern const uint16_t roce_opcode_traits[UINT8_MAX + 1];

typedef enum RoceSyndrome {
    ROCE_ACK = 0x1f,    /* with no credit count */
    ROCE_RNR_NAK = 0x20,
    ROCE_NAK_SEQUENCE = 0x60,
    ROCE_NAK_INVALID_REQUEST,
    ROCE_NAK_ACCESS,
    ROCE_NAK_OPERATION,
} RoceSyndrome;

#define ROCE_SYNDROME_KIND  0x60
#define ROCE_SYNDROME_VALUE 0x1f

/* An IPv4 address is the last four bytes, after zeros. */
typedef struct RocePath {
    uint8_t destination_mac[ROCE_MAC_SIZE];
    uint8_t source_mac[ROCE_MAC_SIZE];
    uint8_t destination_ip[ROCE_IP_SIZE];
    uint8_t source_ip[ROCE_IP_SIZE];
    bool ipv4;
    bool has_vlan;
    uint16_t vlan;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint16_t source_port;
    uint32_t flow_label;
} RocePath;

/* The transport headers. The opcode's traits say which fields count. */
typedef struct RoceHeader {
    uint8_t opcode;
    bool solicited;
    bool ack_request;
    uint32_t qp;
    uint32_t psn;
    uint32_t qkey;
    uint32_t source_qp;
    uint64_t address;
    uint32_t key;
    uint32_t dma_length;
    uint64_t operand;       /* to swap or add; in a reply, the old value */
    uint64_t compare;
    uint8_t syndrome;
    uint32_t msn;
    uint32_t immediate;     /* or the key to invalidate */
    uint32_t length;        /* of the payload */
} RoceHeader;

typedef struct RocePacket {
    RocePath path;
    RoceHeader header;
    uint16_t pkey;
    const uint8_t *ip;
    const uint8_t *bth;
    const uint8_t *payload;
    const uint8_t *icrc;
} RocePacket;

typedef enum RoceParseResult {
    ROCE_PARSED,
    ROCE_OTHER_PROTOCOL,
    ROCE_MALFORMED,
} RoceParseResult;

RoceParseResult roce_parse(const uint8_t *frame, size_t len,
                           RocePacket *packet);
uint32_t roce_icrc(const RocePacket *packet);

/*
 * Write the headers, and return where the payload goes. Once it is there,
 * roce_seal() adds the pad and the ICRC, and returns the frame's length.
 */
uint8_t *roce_build(uint8_t *frame, const RocePath *path,
                    const RoceHeader *header, RocePacket *packet);
size_t roce_seal(uint8_t *frame, const RocePacket *packet);

extern const WireFamily roce_family;

#endif
