/*
 * Fuzzes Omni-Path packets and management datagrams, and the announcements
 * from which the subnet administrator answers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/opa/mad.h"
#include "input.h"

#define MAX_ACTIONS 200
#define NODES       3
/* The headers and the records, but not the padding behind them. */
#define MAD_CONTENT 512

enum { POLL, REPLY, REQUEST, AGAIN, RAW, FLAP, HEAR, ACTIONS };

static Input input;
static OpaSubnet subnet;
static OpaMad last_sent, last_given;
static int64_t clock_now;

static void send_packet(void *opaque, const WirePacket *packet)
{
    OpaHeader header;

    g_assert_true(opa_parse(packet, &header) && opa_length_matches(packet));
    g_assert_true(opa_mad_parse(packet, &header, &last_sent));
}

static void announce(void *opaque)
{
}

static int64_t now(void *opaque)
{
    return clock_now;
}

static void complain(void *opaque, const char *message)
{
    g_assert_cmpstr(message, !=, "");
}

static const OpaSubnetOps ops = {
    send_packet, announce, now, complain, complain,
};

/* In a buffer of its own size, so that a read past its end is seen. */
static void give_packet(WirePacket packet)
{
    g_autofree uint8_t *copy = g_memdup2(packet.data, packet.len);
    g_autoptr(GByteArray) record = g_byte_array_new();
    WireTransport fields;
    OpaHeader header;

    packet.data = copy;
    if (choose(&input, 8) == 1) {
        spoil(&input, copy, MIN(packet.len, 96));
        opa_family.corrupt(copy, packet.len, &packet.tag,
                           choose(&input, 128) - 1, choose(&input, 2));
    }
    opa_family.transport(&packet, &fields);
    opa_family.pcap_record(record, &packet, WIRE_RX, 0);
    opa_length_matches(&packet);
    if (opa_parse(&packet, &header)) {
        g_assert_cmpuint(header.size + header.trailer, <=, packet.len);
        g_assert_cmpint(opa_subnet_route(&subnet, &packet, &header), <=, NODES);
    }
    opa_subnet_receive(&subnet, &packet);
}

static void give(OpaMad mad)
{
    uint8_t buffer[OPA_MAD_PACKET_SIZE];

    spoil(&input, mad.data, MAD_CONTENT);
    if (choose(&input, 8) == 1) {
        mad.len = choose(&input, OPA_MAD_SIZE + 1);
        mad.is_16b = choose(&input, 2);
    }
    last_given = mad;
    give_packet(opa_mad_build(&mad, buffer));
}

static OpaMad take_request(void)
{
    OpaMad mad = {
        .dlid = OPA_LID_MANAGER,
        .slid = 1,
        .dest_qp = choose(&input, 2),
        .len = MAD_CONTENT,
    };

    take_bytes(&input, mad.data, choose(&input, 160));
    mad.data[MAD_CLASS] = mad.dest_qp ? MAD_CLASS_SUBN_ADM :
                                        MAD_CLASS_SUBN_LID_ROUTED;
    return mad;
}

static void act(WireNode *nodes)
{
    uint8_t raw[256];
    WirePacket packet = { raw };
    WireNode *peer;

    switch (choose(&input, ACTIONS)) {
    case POLL:
        clock_now += (int64_t)SCALE_MS << choose(&input, 14);
        opa_subnet_poll(&subnet);
        break;
    case REPLY:
        last_sent.data[MAD_METHOD] = MAD_METHOD_GET_RESP;
        give(last_sent);
        opa_subnet_poll(&subnet);
        break;
    case REQUEST:
        give(take_request());
        break;
    case AGAIN:
        give(last_given);
        break;
    case RAW:
        packet.tag = take(&input, 1);
        packet.len = 1 + choose(&input, sizeof(raw));
        take_bytes(&input, raw, packet.len);
        give_packet(packet);
        break;
    case FLAP:
        opa_subnet_port_down(&subnet);
        opa_subnet_port_up(&subnet);
        break;
    case HEAR:
        peer = &nodes[2 + choose(&input, NODES - 1)];
        peer->present = choose(&input, 2);
        peer->address = take(&input, choose(&input, 9));
        if (choose(&input, 2)) {
            memcpy(peer->announcement, nodes[1].announcement,
                   WIRE_ANNOUNCEMENT_SIZE);
        }
        spoil(&input, peer->announcement, WIRE_ANNOUNCEMENT_SIZE);
        break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    WireNode nodes[NODES + 1] = { };
    WireDirectory directory = { 1, NODES, nodes };

    for (int n = 1; n <= NODES; n++) {
        nodes[n] = (WireNode) { .present = true, .guid = n, .address = n };
    }
    input = (Input) { data, size };
    subnet = (OpaSubnet) {
        .ops = &ops, .directory = &directory, .managed = true,
    };
    last_sent = last_given = (OpaMad) { };
    clock_now = 0;
    opa_subnet_port_up(&subnet);
    for (int i = 0; i < MAX_ACTIONS && input.left; i++) {
        act(nodes);
    }
    return 0;
}
