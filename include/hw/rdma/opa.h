/*
 * Omni-Path packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_OPA_H
#define HW_RDMA_OPA_H

#include "hw/rdma/port.h"

/* WirePacket.tag: what a real link carries outside the packet's bytes. */
#define OPA_TAG_16B         0x1
#define OPA_TAG_SC4         0x2     /* bit 4 of a 9B packet's service class */
#define OPA_TAG_BAD_ICRC    0x4

#define OPA_LRH_9B_SIZE     8
#define OPA_LRH_16B_SIZE    16
#define OPA_GRH_SIZE        40
#define OPA_BTH_SIZE        12
#define OPA_ICRC_SIZE       4

/* LIDs are kept in their 16B form, so one range serves both formats. */
#define OPA_LID_9B_MULTICAST    0xc000
#define OPA_LID_MULTICAST       0xf00000
#define OPA_LID_PERMISSIVE      0xffffff
/* Each node's own manager answers here. */
#define OPA_LID_MANAGER         0xbfff

#define OPA_SC_MANAGEMENT   15
#define OPA_PKEY_FULL       0x8000
#define OPA_PKEY_MANAGEMENT 0xffff
#define OPA_MAD_SIZE        2048

typedef enum OpaPortState {
    OPA_PORT_DOWN = 1,
    OPA_PORT_INIT = 2,
    OPA_PORT_ARMED = 3,
    OPA_PORT_ACTIVE = 4,
} OpaPortState;

typedef struct OpaHeader {
    bool is_16b;
    bool has_grh;
    uint8_t sc;
    uint16_t pkey;
    uint32_t dlid;
    uint32_t slid;
    WireTransport transport;
    size_t bth;     /* its offset; 0 in a 16B management packet */
    size_t size;    /* of all the headers that the opcode implies */
    size_t trailer; /* padding, and in 16B the ICRC and the tail byte */
} OpaHeader;

/* Return false if it is too short for its headers, or of no known kind. */
bool opa_parse(const WirePacket *packet, OpaHeader *header);

/* Whether the length in the LRH is the packet's. */
bool opa_length_matches(const WirePacket *packet);

static inline bool opa_is_multicast(uint32_t lid)
{
    return lid >= OPA_LID_MULTICAST && lid != OPA_LID_PERMISSIVE;
}

/* A unicast LID that is too long for 9B loses its high bits. */
static inline uint16_t opa_9b_lid(uint32_t lid)
{
    return lid >= OPA_LID_MULTICAST ? lid | OPA_LID_9B_MULTICAST : lid;
}

/* A management datagram and its addresses. */
typedef struct OpaMad {
    bool is_16b;
    uint8_t sc;
    uint16_t pkey;
    uint32_t dlid;
    uint32_t slid;
    uint32_t dest_qp;
    uint32_t source_qp;
    size_t len;
    uint8_t data[OPA_MAD_SIZE];     /* zero beyond len */
} OpaMad;

#define OPA_MAD_PACKET_SIZE (OPA_MAD_SIZE + 64)

bool opa_mad_parse(const WirePacket *packet, const OpaHeader *header,
                   OpaMad *mad);
WirePacket opa_mad_build(const OpaMad *mad,
                         uint8_t buffer[OPA_MAD_PACKET_SIZE]);

extern const WireFamily opa_family;

#endif
