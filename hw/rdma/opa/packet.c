/*
 * Omni-Path packets: the 9B and 16B headers, and management datagrams
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "hw/rdma/opa.h"

#define LNH_BTH         2
#define LNH_GRH         3
#define L2_16B          2
#define L4_FM           0x08
#define L4_IB_LOCAL     0x09
#define L4_IB_GLOBAL    0x0a
#define L4_FM_SIZE      8
#define L4_FM_PAD       3
#define TAIL_SIZE       1
#define DETH_SIZE       8
#define QP_MASK         0xffffff
#define PSN_MASK        0x7fffffff
#define QP1_QKEY        0x80010000

/* An opcode is a transport and an operation. */
enum { RC = 0x00, UC = 0x20, UD = 0x60 };
enum {
    SEND_LAST_WITH_IMMEDIATE = 0x03,
    SEND_ONLY,
    SEND_ONLY_WITH_IMMEDIATE,
    RDMA_WRITE_FIRST,
    RDMA_WRITE_LAST_WITH_IMMEDIATE = 0x09,
    RDMA_WRITE_ONLY,
    RDMA_WRITE_ONLY_WITH_IMMEDIATE,
    RDMA_READ_REQUEST,
    RDMA_READ_RESPONSE_FIRST,
    RDMA_READ_RESPONSE_LAST = 0x0f,
    RDMA_READ_RESPONSE_ONLY,
    ACKNOWLEDGE,
    ATOMIC_ACKNOWLEDGE,
    COMPARE_SWAP,
    FETCH_ADD,
    SEND_LAST_WITH_INVALIDATE = 0x16,
    SEND_ONLY_WITH_INVALIDATE,
};

#define IMMEDIATE       4
#define AETH            4
#define IETH            4
#define RETH            16
#define ATOMIC_ETH      28
#define ATOMIC_ACK_ETH  8

#define RC_AND_UC(operation, size) \
    [RC | operation] = size, [UC | operation] = size

/* What follows the BTH. The driver's hdr_len_by_opcode relies on the same. */
static const uint8_t extension_size[256] = {
    RC_AND_UC(SEND_LAST_WITH_IMMEDIATE, IMMEDIATE),
    RC_AND_UC(SEND_ONLY_WITH_IMMEDIATE, IMMEDIATE),
    RC_AND_UC(RDMA_WRITE_FIRST, RETH),
    RC_AND_UC(RDMA_WRITE_LAST_WITH_IMMEDIATE, IMMEDIATE),
    RC_AND_UC(RDMA_WRITE_ONLY, RETH),
    RC_AND_UC(RDMA_WRITE_ONLY_WITH_IMMEDIATE, RETH + IMMEDIATE),
    [RC | RDMA_READ_REQUEST] = RETH,
    [RC | RDMA_READ_RESPONSE_FIRST] = AETH,
    [RC | RDMA_READ_RESPONSE_LAST] = AETH,
    [RC | RDMA_READ_RESPONSE_ONLY] = AETH,
    [RC | ACKNOWLEDGE] = AETH,
    [RC | ATOMIC_ACKNOWLEDGE] = AETH + ATOMIC_ACK_ETH,
    [RC | COMPARE_SWAP] = ATOMIC_ETH,
    [RC | FETCH_ADD] = ATOMIC_ETH,
    [RC | SEND_LAST_WITH_INVALIDATE] = IETH,
    [RC | SEND_ONLY_WITH_INVALIDATE] = IETH,
    [UD | SEND_ONLY] = DETH_SIZE,
    [UD | SEND_ONLY_WITH_IMMEDIATE] = DETH_SIZE + IMMEDIATE,
};

static uint32_t widen_lid(uint16_t lid)
{
    if (lid == UINT16_MAX) {
        return OPA_LID_PERMISSIVE;
    }
    return lid < OPA_LID_9B_MULTICAST ?
           lid : lid - OPA_LID_9B_MULTICAST + OPA_LID_MULTICAST;
}

static bool parse_transport(const WirePacket *packet, size_t lrh_size,
                            OpaHeader *header)
{
    const uint8_t *bth;

    header->bth = lrh_size + (header->has_grh ? OPA_GRH_SIZE : 0);
    if (packet->len < header->bth + OPA_BTH_SIZE) {
        return false;
    }
    bth = packet->data + header->bth;
    header->transport = (WireTransport) {
        .opcode = bth[0],
        .qp = ldl_be_p(bth + 4) & QP_MASK,
        .psn = ldl_be_p(bth + 8) & PSN_MASK,
    };
    header->size = header->bth + OPA_BTH_SIZE + extension_size[bth[0]];
    if (header->is_16b) {
        header->trailer += extract32(bth[1], 4, 3);
    } else {
        header->trailer = extract32(bth[1], 4, 2);
        header->pkey = lduw_be_p(bth + 2);
    }
    return true;
}

static bool parse_9b(const WirePacket *packet, OpaHeader *header)
{
    const uint8_t *lrh = packet->data;
    int next = lrh[1] & 3;

    header->sc = lrh[0] >> 4 | (packet->tag & OPA_TAG_SC4 ? 0x10 : 0);
    header->dlid = widen_lid(lduw_be_p(lrh + 2));
    header->slid = widen_lid(lduw_be_p(lrh + 6));
    header->has_grh = next == LNH_GRH;
    return next >= LNH_BTH && parse_transport(packet, OPA_LRH_9B_SIZE, header);
}

static bool parse_16b(const WirePacket *packet, OpaHeader *header)
{
    uint32_t word0 = ldl_le_p(packet->data);
    uint32_t word1 = ldl_le_p(packet->data + 4);
    uint32_t word2 = ldl_le_p(packet->data + 8);
    int l4 = extract32(word2, 0, 8);

    header->is_16b = true;
    header->slid = extract32(word0, 0, 20) | extract32(word2, 8, 4) << 20;
    header->dlid = extract32(word1, 0, 20) | extract32(word2, 12, 4) << 20;
    header->sc = extract32(word1, 20, 5);
    header->pkey = extract32(word2, 16, 16);
    header->has_grh = l4 == L4_IB_GLOBAL;
    header->trailer = OPA_ICRC_SIZE + TAIL_SIZE;
    if (extract32(word1, 29, 2) != L2_16B) {
        return false;
    }
    if (l4 == L4_FM) {
        header->transport.opcode = UD | SEND_ONLY;
        header->transport.qp = ldl_be_p(packet->data + OPA_LRH_16B_SIZE) &
                               QP_MASK;
        header->size = OPA_LRH_16B_SIZE + L4_FM_SIZE;
        header->trailer += L4_FM_PAD;
        return true;
    }
    return (l4 == L4_IB_LOCAL || l4 == L4_IB_GLOBAL) &&
           parse_transport(packet, OPA_LRH_16B_SIZE, header);
}

bool opa_parse(const WirePacket *packet, OpaHeader *header)
{
    *header = (OpaHeader) { };
    if (packet->len < OPA_LRH_9B_SIZE + OPA_BTH_SIZE || packet->len % 4) {
        return false;
    }
    return (packet->tag & OPA_TAG_16B ? parse_16b(packet, header) :
                                        parse_9b(packet, header)) &&
           header->size + header->trailer <= packet->len;
}

bool opa_length_matches(const WirePacket *packet)
{
    if (packet->len < OPA_LRH_9B_SIZE) {
        return false;
    }
    if (packet->tag & OPA_TAG_16B) {
        return extract32(ldl_le_p(packet->data), 20, 11) * 8 == packet->len;
    }
    return extract32(lduw_be_p(packet->data + 4), 0, 12) * 4 ==
           packet->len + OPA_ICRC_SIZE;
}

bool opa_mad_parse(const WirePacket *packet, const OpaHeader *header,
                   OpaMad *mad)
{
    size_t len = packet->len - header->size - header->trailer;

    if (header->transport.opcode != (UD | SEND_ONLY) || len > OPA_MAD_SIZE) {
        return false;
    }
    *mad = (OpaMad) {
        .is_16b = header->is_16b,
        .sc = header->sc,
        .pkey = header->pkey,
        .dlid = header->dlid,
        .slid = header->slid,
        .dest_qp = header->transport.qp,
        /* The DETH and the 16B management header both end with it. */
        .source_qp = ldl_be_p(packet->data + header->size - 4) & QP_MASK,
        .len = len,
    };
    memcpy(mad->data, packet->data + header->size, len);
    return true;
}

static size_t build_9b(const OpaMad *mad, uint8_t *lrh)
{
    uint8_t *bth = lrh + OPA_LRH_9B_SIZE;
    uint8_t *deth = bth + OPA_BTH_SIZE;
    size_t len = deth + DETH_SIZE - lrh + ROUND_UP(mad->len, 4);

    lrh[0] = mad->sc << 4;
    lrh[1] = LNH_BTH;
    stw_be_p(lrh + 2, opa_9b_lid(mad->dlid));
    stw_be_p(lrh + 4, (len + OPA_ICRC_SIZE) / 4);
    stw_be_p(lrh + 6, opa_9b_lid(mad->slid));
    bth[0] = UD | SEND_ONLY;
    bth[1] = (-mad->len & 3) << 4;
    stw_be_p(bth + 2, mad->pkey);
    stl_be_p(bth + 4, mad->dest_qp);
    stl_be_p(deth, mad->dest_qp ? QP1_QKEY : 0);
    stl_be_p(deth + 4, mad->source_qp);
    memcpy(deth + DETH_SIZE, mad->data, mad->len);
    return len;
}

static size_t build_16b(const OpaMad *mad, uint8_t *lrh)
{
    uint8_t *l4 = lrh + OPA_LRH_16B_SIZE;
    size_t len = l4 + L4_FM_SIZE - lrh + ROUND_UP(mad->len, 8) + L4_FM_PAD +
                 OPA_ICRC_SIZE + TAIL_SIZE;

    stl_le_p(lrh, extract32(mad->slid, 0, 20) | (len / 8) << 20);
    stl_le_p(lrh + 4, extract32(mad->dlid, 0, 20) | mad->sc << 20 |
                      L2_16B << 29);
    stl_le_p(lrh + 8, L4_FM | (mad->slid >> 20) << 8 | (mad->dlid >> 20) << 12 |
                      (uint32_t)mad->pkey << 16);
    stl_be_p(l4, mad->dest_qp);
    stl_be_p(l4 + 4, mad->source_qp);
    memcpy(l4 + L4_FM_SIZE, mad->data, mad->len);
    return len;
}

WirePacket opa_mad_build(const OpaMad *mad, uint8_t buffer[OPA_MAD_PACKET_SIZE])
{
    memset(buffer, 0, OPA_MAD_PACKET_SIZE);
    return (WirePacket) {
        .data = buffer,
        .len = mad->is_16b ? build_16b(mad, buffer) : build_9b(mad, buffer),
        .tag = mad->is_16b ? OPA_TAG_16B : mad->sc & 0x10 ? OPA_TAG_SC4 : 0,
        .lane = mad->sc == OPA_SC_MANAGEMENT ? WIRE_LANE_MANAGEMENT :
                                               WIRE_LANE_DATA,
        .peer = WIRE_PEER_MANAGER,
    };
}
