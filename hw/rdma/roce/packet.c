/*
 * Parsing and building RoCEv2 frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "hw/rdma/config-crc.h"
#include "hw/rdma/roce-packet.h"

#ifdef CONFIG_RDMA_SIM_ISAL
#include <isa-l/crc.h>
#define add_to_crc crc32_gzip_refl
#else
#include <zlib.h>
#define add_to_crc crc32
#endif

#define ETHERTYPE_OFFSET    12
#define ETHERTYPE_IPV4      0x0800
#define ETHERTYPE_VLAN      0x8100
#define ETHERTYPE_IPV6      0x86dd
#define IPV4_SIZE           20
#define IPV4_PLAIN          0x45    /* version 4, with no options */
#define IPV4_DONT_FRAGMENT  0x4000
#define IPV4_IS_FRAGMENT    0x3fff
#define IPV6_SIZE           40
#define PROTOCOL_UDP        17
#define UDP_SIZE            8
#define BTH_SIZE            12
#define ICRC_SIZE           4

#define ONLY        (ROCE_IS_FIRST | ROCE_IS_LAST)
#define READ_DATA   (ROCE_IS_READ | ROCE_IS_RESPONSE)

const uint16_t roce_opcode_traits[UINT8_MAX + 1] = {
    [ROCE_SEND_FIRST] = ROCE_IS_SEND | ROCE_IS_FIRST,
    [ROCE_SEND_MIDDLE] = ROCE_IS_SEND,
    [ROCE_SEND_LAST] = ROCE_IS_SEND | ROCE_IS_LAST,
    [ROCE_SEND_LAST_IMMEDIATE] = ROCE_IS_SEND | ROCE_IS_LAST |
                                 ROCE_HAS_IMMEDIATE,
    [ROCE_SEND_LAST_INVALIDATE] = ROCE_IS_SEND | ROCE_IS_LAST | ROCE_HAS_IETH,
    [ROCE_SEND_ONLY] = ROCE_IS_SEND | ONLY,
    [ROCE_SEND_ONLY_IMMEDIATE] = ROCE_IS_SEND | ONLY | ROCE_HAS_IMMEDIATE,
    [ROCE_SEND_ONLY_INVALIDATE] = ROCE_IS_SEND | ONLY | ROCE_HAS_IETH,
    [ROCE_WRITE_FIRST] = ROCE_IS_WRITE | ROCE_IS_FIRST | ROCE_HAS_RETH,
    [ROCE_WRITE_MIDDLE] = ROCE_IS_WRITE,
    [ROCE_WRITE_LAST] = ROCE_IS_WRITE | ROCE_IS_LAST,
    [ROCE_WRITE_LAST_IMMEDIATE] = ROCE_IS_WRITE | ROCE_IS_LAST |
                                  ROCE_HAS_IMMEDIATE,
    [ROCE_WRITE_ONLY] = ROCE_IS_WRITE | ONLY | ROCE_HAS_RETH,
    [ROCE_WRITE_ONLY_IMMEDIATE] = ROCE_IS_WRITE | ONLY | ROCE_HAS_RETH |
                                  ROCE_HAS_IMMEDIATE,
    [ROCE_READ_REQUEST] = ROCE_IS_READ | ONLY | ROCE_HAS_RETH,
    [ROCE_READ_RESPONSE_FIRST] = READ_DATA | ROCE_IS_FIRST | ROCE_HAS_AETH,
    [ROCE_READ_RESPONSE_MIDDLE] = READ_DATA,
    [ROCE_READ_RESPONSE_LAST] = READ_DATA | ROCE_IS_LAST | ROCE_HAS_AETH,
    [ROCE_READ_RESPONSE_ONLY] = READ_DATA | ONLY | ROCE_HAS_AETH,
    [ROCE_ACKNOWLEDGE] = ROCE_IS_RESPONSE | ROCE_HAS_AETH,
    [ROCE_ATOMIC_ACKNOWLEDGE] = ROCE_IS_RESPONSE | ROCE_IS_ATOMIC | ONLY |
                                ROCE_HAS_AETH | ROCE_HAS_ATOMIC_ACK_ETH,
    [ROCE_COMPARE_SWAP] = ROCE_IS_ATOMIC | ONLY | ROCE_HAS_ATOMIC_ETH,
    [ROCE_FETCH_ADD] = ROCE_IS_ATOMIC | ONLY | ROCE_HAS_ATOMIC_ETH,
    [ROCE_UD_SEND] = ROCE_IS_SEND | ONLY | ROCE_HAS_DETH,
    [ROCE_UD_SEND_IMMEDIATE] = ROCE_IS_SEND | ONLY | ROCE_HAS_DETH |
                               ROCE_HAS_IMMEDIATE,
};

static size_t transport_size(unsigned traits)
{
    return BTH_SIZE + (traits & ROCE_HAS_DETH ? 8 : 0) +
           (traits & ROCE_HAS_RETH ? 16 : 0) +
           (traits & ROCE_HAS_ATOMIC_ETH ? 28 : 0) +
           (traits & ROCE_HAS_AETH ? 4 : 0) +
           (traits & ROCE_HAS_ATOMIC_ACK_ETH ? 8 : 0) +
           (traits & (ROCE_HAS_IMMEDIATE | ROCE_HAS_IETH) ? 4 : 0);
}

/* QEMU's own is part of its network code, which the engine does without. */
static uint16_t ipv4_checksum(const uint8_t *ip)
{
    uint32_t sum = 0;

    for (int i = 0; i < IPV4_SIZE; i += 2) {
        sum += lduw_be_p(ip + i);
    }
    sum = (sum & 0xffff) + (sum >> 16);
    return ~(sum + (sum >> 16));
}

static void parse_extensions(const uint8_t *at, RoceHeader *header)
{
    unsigned traits = roce_opcode_traits[header->opcode];

    if (traits & ROCE_HAS_DETH) {
        header->qkey = ldl_be_p(at);
        header->source_qp = extract32(ldl_be_p(at + 4), 0, 24);
        at += 8;
    }
    if (traits & (ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH)) {
        header->address = ldq_be_p(at);
        header->key = ldl_be_p(at + 8);
        at += 12;
    }
    if (traits & ROCE_HAS_RETH) {
        header->dma_length = ldl_be_p(at);
        at += 4;
    }
    if (traits & ROCE_HAS_ATOMIC_ETH) {
        header->operand = ldq_be_p(at);
        header->compare = ldq_be_p(at + 8);
    }
    if (traits & ROCE_HAS_AETH) {
        header->syndrome = at[0];
        header->msn = extract32(ldl_be_p(at), 0, 24);
    }
    if (traits & ROCE_HAS_ATOMIC_ACK_ETH) {
        header->operand = ldq_be_p(at + 4);
    }
    if (traits & (ROCE_HAS_IMMEDIATE | ROCE_HAS_IETH)) {
        header->immediate = ldl_be_p(at);
    }
}

static void build_extensions(uint8_t *at, const RoceHeader *header)
{
    unsigned traits = roce_opcode_traits[header->opcode];

    if (traits & ROCE_HAS_DETH) {
        stl_be_p(at, header->qkey);
        stl_be_p(at + 4, header->source_qp);
        at += 8;
    }
    if (traits & (ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH)) {
        stq_be_p(at, header->address);
        stl_be_p(at + 8, header->key);
        at += 12;
    }
    if (traits & ROCE_HAS_RETH) {
        stl_be_p(at, header->dma_length);
        at += 4;
    }
    if (traits & ROCE_HAS_ATOMIC_ETH) {
        stq_be_p(at, header->operand);
        stq_be_p(at + 8, header->compare);
    }
    if (traits & ROCE_HAS_AETH) {
        stl_be_p(at, deposit32(header->msn, 24, 8, header->syndrome));
    }
    if (traits & ROCE_HAS_ATOMIC_ACK_ETH) {
        stq_be_p(at + 4, header->operand);
    }
    if (traits & (ROCE_HAS_IMMEDIATE | ROCE_HAS_IETH)) {
        stl_be_p(at, header->immediate);
    }
}

/* Return the UDP header, or NULL, and the length that IP gives its payload. */
static const uint8_t *parse_ip(const uint8_t *ip, size_t len, unsigned type,
                               RocePath *path, size_t *payload)
{
    if (type == ETHERTYPE_IPV4 && len >= IPV4_SIZE + UDP_SIZE &&
        ip[0] == IPV4_PLAIN && ip[9] == PROTOCOL_UDP &&
        !(lduw_be_p(ip + 6) & IPV4_IS_FRAGMENT)) {
        path->ipv4 = true;
        path->traffic_class = ip[1];
        path->hop_limit = ip[8];
        memcpy(path->source_ip + 12, ip + 12, 4);
        memcpy(path->destination_ip + 12, ip + 16, 4);
        *payload = ipv4_checksum(ip) ? 0 : lduw_be_p(ip + 2) - IPV4_SIZE;
        return ip + IPV4_SIZE;
    }
    if (type == ETHERTYPE_IPV6 && len >= IPV6_SIZE + UDP_SIZE &&
        ip[0] >> 4 == 6 && ip[6] == PROTOCOL_UDP) {
        path->traffic_class = extract32(ldl_be_p(ip), 20, 8);
        path->flow_label = extract32(ldl_be_p(ip), 0, 20);
        path->hop_limit = ip[7];
        memcpy(path->source_ip, ip + 8, ROCE_IP_SIZE);
        memcpy(path->destination_ip, ip + 24, ROCE_IP_SIZE);
        *payload = lduw_be_p(ip + 4);
        return ip + IPV6_SIZE;
    }
    return NULL;
}

RoceParseResult roce_parse(const uint8_t *frame, size_t len, RocePacket *packet)
{
    const uint8_t *type = frame + ETHERTYPE_OFFSET, *udp, *bth;
    RocePath *path = &packet->path;
    RoceHeader *header = &packet->header;
    size_t udp_len, headers, pad;

    *packet = (RocePacket) { };
    if (len < ETHERTYPE_OFFSET + 6) {
        return ROCE_OTHER_PROTOCOL;
    }
    if (lduw_be_p(type) == ETHERTYPE_VLAN) {
        path->has_vlan = true;
        path->vlan = lduw_be_p(type + 2);
        type += 4;
    }
    packet->ip = type + 2;
    udp = parse_ip(packet->ip, frame + len - packet->ip, lduw_be_p(type), path,
                   &udp_len);
    if (!udp || lduw_be_p(udp + 2) != ROCE_UDP_PORT) {
        return ROCE_OTHER_PROTOCOL;
    }
    /* The frame may be longer, as Ethernet pads short ones. */
    if (udp_len != lduw_be_p(udp + 4) || udp_len > frame + len - udp ||
        udp_len < UDP_SIZE + BTH_SIZE + ICRC_SIZE) {
        return ROCE_MALFORMED;
    }
    memcpy(path->destination_mac, frame, ROCE_MAC_SIZE);
    memcpy(path->source_mac, frame + ROCE_MAC_SIZE, ROCE_MAC_SIZE);
    path->source_port = lduw_be_p(udp);

    packet->bth = bth = udp + UDP_SIZE;
    headers = transport_size(roce_opcode_traits[bth[0]]);
    pad = extract32(bth[1], 4, 2);
    if (extract32(bth[1], 0, 4) ||
        udp_len < UDP_SIZE + headers + pad + ICRC_SIZE) {
        return ROCE_MALFORMED;
    }
    header->opcode = bth[0];
    header->solicited = bth[1] >> 7;
    header->qp = extract32(ldl_be_p(bth + 4), 0, 24);
    header->ack_request = bth[8] >> 7;
    header->psn = ldl_be_p(bth + 8) & ROCE_PSN_MASK;
    header->length = udp_len - UDP_SIZE - headers - pad - ICRC_SIZE;
    parse_extensions(bth + BTH_SIZE, header);
    packet->pkey = lduw_be_p(bth + 2);
    packet->payload = bth + headers;
    packet->icrc = udp + udp_len - ICRC_SIZE;
    return ROCE_PARSED;
}

/* Fields that a router may change count as ones, as does a notional LRH. */
uint32_t roce_icrc(const RocePacket *packet)
{
    uint8_t masked[8 + IPV6_SIZE + UDP_SIZE + BTH_SIZE], *ip = masked + 8;
    size_t before_bth = packet->bth - packet->ip;
    const uint8_t *rest = packet->bth + BTH_SIZE;
    uint32_t crc;

    memset(masked, 0xff, 8);
    memcpy(ip, packet->ip, before_bth + BTH_SIZE);
    if (before_bth == IPV4_SIZE + UDP_SIZE) {
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
    } else {
        ip[0] |= 0x0f;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
    }
    ip[before_bth - 2] = ip[before_bth - 1] = ip[before_bth + 4] = 0xff;
    crc = add_to_crc(0, masked, 8 + before_bth + BTH_SIZE);
    return add_to_crc(crc, rest, packet->icrc - rest);
}

/* Starts at the EtherType. Return where the UDP header goes. */
static uint8_t *build_ip(uint8_t *type, const RocePath *path, size_t udp_len)
{
    uint8_t *ip = type + 2;

    if (!path->ipv4) {
        stw_be_p(type, ETHERTYPE_IPV6);
        stl_be_p(ip, 6 << 28 | path->traffic_class << 20 | path->flow_label);
        stw_be_p(ip + 4, udp_len);
        ip[6] = PROTOCOL_UDP;
        ip[7] = path->hop_limit;
        memcpy(ip + 8, path->source_ip, ROCE_IP_SIZE);
        memcpy(ip + 24, path->destination_ip, ROCE_IP_SIZE);
        return ip + IPV6_SIZE;
    }
    stw_be_p(type, ETHERTYPE_IPV4);
    ip[0] = IPV4_PLAIN;
    ip[1] = path->traffic_class;
    stw_be_p(ip + 2, IPV4_SIZE + udp_len);
    stl_be_p(ip + 4, IPV4_DONT_FRAGMENT);
    stl_be_p(ip + 8, (uint32_t)path->hop_limit << 24 | PROTOCOL_UDP << 16);
    memcpy(ip + 12, path->source_ip + 12, 4);
    memcpy(ip + 16, path->destination_ip + 12, 4);
    stw_be_p(ip + 10, ipv4_checksum(ip));
    return ip + IPV4_SIZE;
}

uint8_t *roce_build(uint8_t *frame, const RocePath *path,
                    const RoceHeader *header, RocePacket *packet)
{
    size_t headers = transport_size(roce_opcode_traits[header->opcode]);
    size_t pad = -header->length & 3;
    size_t udp_len = UDP_SIZE + headers + header->length + pad + ICRC_SIZE;
    uint8_t *type = frame + ETHERTYPE_OFFSET, *udp, *bth;

    memcpy(frame, path->destination_mac, ROCE_MAC_SIZE);
    memcpy(frame + ROCE_MAC_SIZE, path->source_mac, ROCE_MAC_SIZE);
    if (path->has_vlan) {
        stw_be_p(type, ETHERTYPE_VLAN);
        stw_be_p(type + 2, path->vlan);
        type += 4;
    }
    udp = build_ip(type, path, udp_len);
    stw_be_p(udp, path->source_port);
    stw_be_p(udp + 2, ROCE_UDP_PORT);
    stw_be_p(udp + 4, udp_len);
    stw_be_p(udp + 6, 0);

    bth = udp + UDP_SIZE;
    bth[0] = header->opcode;
    bth[1] = header->solicited << 7 | pad << 4;
    stw_be_p(bth + 2, ROCE_DEFAULT_PKEY);
    stl_be_p(bth + 4, header->qp);
    stl_be_p(bth + 8, deposit32(header->psn & ROCE_PSN_MASK, 31, 1,
                                header->ack_request));
    build_extensions(bth + BTH_SIZE, header);
    memset(bth + headers + header->length, 0, pad);

    packet->ip = type + 2;
    packet->bth = bth;
    packet->icrc = udp + udp_len - ICRC_SIZE;
    return bth + headers;
}

size_t roce_seal(uint8_t *frame, const RocePacket *packet)
{
    size_t len = packet->icrc - frame;

    stl_le_p(frame + len, roce_icrc(packet));
    return len + ICRC_SIZE;
}
