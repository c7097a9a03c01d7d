/*
 * Omni-Path packets as fault rules and captures see them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma/opa.h"

#define LINKTYPE_ERF        197
#define ERF_TYPE_OPA_9B     29
#define ERF_VARYING_LENGTH  0x4
#define ERF_INTERFACE_RX    0x1
#define ERF_INTERFACE_16B   0x2

typedef struct QEMU_PACKED ErfHeader {
    uint64_t time;          /* little-endian, in seconds with a 32-bit point */
    uint8_t type;
    uint8_t flags;
    uint16_t record_length; /* big-endian, as is the rest */
    uint16_t losses;
    uint16_t wire_length;
} ErfHeader;

static bool opa_transport(const WirePacket *packet, WireTransport *fields)
{
    OpaHeader header;

    if (!opa_parse(packet, &header)) {
        return false;
    }
    *fields = header.transport;
    return true;
}

/* Software never sees an ICRC, so the tag stands for a wrong one. */
static void opa_corrupt(uint8_t *data, size_t len, uint8_t *tag, int offset,
                        bool valid_icrc)
{
    WirePacket packet = { .data = data, .len = len, .tag = *tag };
    OpaHeader header;

    if (offset < 0 || offset >= len) {
        offset = len - 1 - (opa_parse(&packet, &header) ? header.trailer : 0);
    }
    data[offset] ^= 1;
    if (!valid_icrc) {
        *tag |= OPA_TAG_BAD_ICRC;
    }
}

/* Wireshark has no 16B dissector, so such a packet is shown in 9B form. */
static void append_as_9b(GByteArray *record, const WirePacket *packet,
                         const OpaHeader *header)
{
    size_t body = packet->len - OPA_LRH_16B_SIZE - header->trailer;
    uint8_t buffer[OPA_MAD_PACKET_SIZE] = { };
    uint8_t *lrh, *bth;
    OpaMad mad;

    if (!header->bth) {
        if (opa_mad_parse(packet, header, &mad)) {
            mad.is_16b = false;
            g_byte_array_append(record, buffer,
                                opa_mad_build(&mad, buffer).len);
        } else {
            g_byte_array_append(record, packet->data, packet->len);
        }
        return;
    }

    g_byte_array_append(record, buffer, OPA_LRH_9B_SIZE);
    g_byte_array_append(record, packet->data + OPA_LRH_16B_SIZE, body);
    g_byte_array_append(record, buffer, -body & 3);
    lrh = record->data + sizeof(ErfHeader);
    lrh[0] = header->sc << 4;
    lrh[1] = 2 + header->has_grh;
    stw_be_p(lrh + 2, opa_9b_lid(header->dlid));
    stw_be_p(lrh + 4, (record->len - sizeof(ErfHeader) + OPA_ICRC_SIZE) / 4);
    stw_be_p(lrh + 6, opa_9b_lid(header->slid));
    bth = lrh + header->bth - OPA_LRH_16B_SIZE + OPA_LRH_9B_SIZE;
    bth[1] = (bth[1] & 0x80) | (-body & 3) << 4;
    stw_be_p(bth + 2, header->pkey);
}

static void opa_pcap_record(GByteArray *record, const WirePacket *packet,
                            WireDirection direction, int64_t time_us)
{
    static const uint8_t icrc[OPA_ICRC_SIZE];
    ErfHeader erf = {
        .time = cpu_to_le64((uint64_t)time_us / G_USEC_PER_SEC << 32 |
                            (time_us % G_USEC_PER_SEC << 32) / G_USEC_PER_SEC),
        .type = ERF_TYPE_OPA_9B,
        .flags = ERF_VARYING_LENGTH |
                 (direction == WIRE_RX ? ERF_INTERFACE_RX : 0) |
                 (packet->tag & OPA_TAG_16B ? ERF_INTERFACE_16B : 0),
    };
    OpaHeader header;

    g_byte_array_set_size(record, sizeof(erf));
    if (opa_parse(packet, &header) && header.is_16b) {
        append_as_9b(record, packet, &header);
    } else {
        g_byte_array_append(record, packet->data, packet->len);
    }
    g_byte_array_append(record, icrc, sizeof(icrc));
    erf.record_length = cpu_to_be16(record->len);
    erf.wire_length = cpu_to_be16(record->len - sizeof(erf));
    memcpy(record->data, &erf, sizeof(erf));
}

const WireFamily opa_family = {
    .id = WIRE_FAMILY_OMNI_PATH,
    .transport = opa_transport,
    .corrupt = opa_corrupt,
    .pcap_link_type = LINKTYPE_ERF,
    .pcap_record = opa_pcap_record,
};
