/*
 * Ethernet frames, as fault rules and captures see them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce-packet.h"

#define LINKTYPE_ETHERNET 1

static bool roce_transport(const WirePacket *frame, WireTransport *fields)
{
    RocePacket packet;

    if (roce_parse(frame->data, frame->len, &packet) != ROCE_PARSED) {
        return false;
    }
    fields->qp = packet.header.qp;
    fields->psn = packet.header.psn;
    fields->opcode = packet.header.opcode;
    return true;
}

static void roce_corrupt(uint8_t *data, size_t len, uint8_t *tag, int offset,
                         bool valid_icrc)
{
    RocePacket packet;
    bool is_roce = roce_parse(data, len, &packet) == ROCE_PARSED;

    if (offset < 0 || offset >= len) {
        offset = (is_roce ? packet.payload + packet.header.length - data :
                            len) - 1;
    }
    data[offset] ^= 1;
    if (is_roce && valid_icrc) {
        roce_seal(data, &packet);
    }
}

static void roce_pcap_record(GByteArray *record, const WirePacket *frame,
                             WireDirection direction, int64_t time_us)
{
    g_byte_array_append(record, frame->data, frame->len);
}

const WireFamily roce_family = {
    .id = WIRE_FAMILY_ETHERNET,
    .transport = roce_transport,
    .corrupt = roce_corrupt,
    .pcap_link_type = LINKTYPE_ETHERNET,
    .pcap_record = roce_pcap_record,
};
