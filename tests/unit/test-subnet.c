/*
 * The embedded subnet manager and administrator, against a scripted port
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "hw/rdma/opa/mad.h"

#define NODES       3
#define GUID(node)  (0x1000 + (node))
#define SMP_DATA    176
#define SA_DATA     56

enum { PORT_INFO = 0x15, PORT_STATE = 0x87, BUFFER_CONTROL = 0x8a };
enum { PATH_RECORD = 0x35, MEMBER_RECORD = 0x38 };

/* The nodes share their entries, as if each announcement arrived at once. */
static WireNode nodes[NODES + 1];
static WireDirectory directories[NODES + 1];
static OpaSubnet subnets[NODES + 1];
static int64_t clock_now;
static OpaMad last;
static int sent, complaints;

static void take_packet(void *opaque, const WirePacket *packet)
{
    OpaHeader header;

    g_assert_true(opa_parse(packet, &header) && opa_length_matches(packet));
    g_assert_true(opa_mad_parse(packet, &header, &last));
    sent++;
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
    complaints++;
}

static const OpaSubnetOps ops = {
    take_packet, announce, now, complain, complain,
};

static void reset(void)
{
    for (int n = 1; n <= NODES; n++) {
        nodes[n] = (WireNode) { true, GUID(n), 10 * n };
        directories[n] = (WireDirectory) { n, NODES, nodes };
        subnets[n] = (OpaSubnet) {
            .ops = &ops, .directory = &directories[n], .managed = true,
        };
    }
    sent = complaints = 0;
}

static int route(int node, const OpaMad *mad)
{
    uint8_t buffer[OPA_MAD_PACKET_SIZE];
    WirePacket packet = opa_mad_build(mad, buffer);
    OpaHeader header;

    g_assert_true(opa_parse(&packet, &header));
    return opa_subnet_route(&subnets[node], &packet, &header);
}

static bool give(int node, const OpaMad *mad)
{
    uint8_t buffer[OPA_MAD_PACKET_SIZE];
    WirePacket packet = opa_mad_build(mad, buffer);

    g_assert_cmpint(route(node, mad), ==, WIRE_PEER_MANAGER);
    return opa_subnet_receive(&subnets[node], &packet);
}

/* Run node 2's manager to its next request, and return the payload. */
static uint8_t *expect_request(int method, int attribute)
{
    int before = sent;
    int64_t deadline = opa_subnet_poll(&subnets[2]);

    if (sent == before) {
        clock_now = deadline;
        opa_subnet_poll(&subnets[2]);
    }
    g_assert_cmpint(sent, ==, before + 1);
    g_assert_cmpint(last.sc, ==, OPA_SC_MANAGEMENT);
    g_assert_cmphex(last.data[MAD_METHOD], ==, method);
    g_assert_cmphex(lduw_be_p(last.data + MAD_ATTRIBUTE), ==, attribute);
    return last.data + SMP_DATA;
}

static void reply(OpaMad mad, int status)
{
    mad.data[MAD_METHOD] = MAD_METHOD_GET_RESP;
    stw_be_p(mad.data + MAD_STATUS, 0x8000 | status);
    g_assert_true(give(2, &mad));
}

static void test_bring_up(void)
{
    uint8_t *data;

    reset();
    opa_subnet_port_up(&subnets[2]);
    data = expect_request(MAD_METHOD_GET, PORT_INFO);
    /* An MTU on VLs 0 and 3, and a field that the manager must keep. */
    data[128] = 0x70;
    data[129] = 0x07;
    data[200] = 0x5a;
    reply(last, 0);

    data = expect_request(MAD_METHOD_SET, PORT_INFO);
    g_assert_cmpint(ldl_be_p(data), ==, 20);
    g_assert_cmphex(ldl_be_p(data + 108), ==, OPA_LID_MANAGER);
    g_assert_cmphex(data[200], ==, 0x5a);
    reply(last, 0);

    data = expect_request(MAD_METHOD_SET, BUFFER_CONTROL);
    for (int vl = 0; vl < 32; vl++) {
        g_assert_cmpint(lduw_be_p(data + 4 + 4 * vl) > 0, ==,
                        vl == 0 || vl == 3 || vl == 15);
    }
    reply(last, 0);

    g_assert_cmpint(expect_request(MAD_METHOD_SET, PORT_STATE)[3], ==,
                    OPA_PORT_ARMED);
    reply(last, 0);
    /* It waits for the neighbour. */
    for (int i = 0; i < 3; i++) {
        expect_request(MAD_METHOD_GET, PORT_STATE)[1] = i == 2 ? 0x10 : 0;
        reply(last, 0);
    }
    g_assert_cmpint(expect_request(MAD_METHOD_SET, PORT_STATE)[3], ==,
                    OPA_PORT_ACTIVE);
    reply(last, 0);
    g_assert_cmpint(opa_subnet_poll(&subnets[2]), ==, WIRE_NEVER);
    g_assert_cmpint(complaints, ==, 0);
}

static void test_slow_port(void)
{
    OpaMad first;

    reset();
    opa_subnet_port_up(&subnets[2]);
    expect_request(MAD_METHOD_GET, PORT_INFO);
    first = last;
    expect_request(MAD_METHOD_GET, PORT_INFO);
    reply(first, 0);
    expect_request(MAD_METHOD_SET, PORT_INFO);
    /* The answer to the repeat does not end the next step. */
    reply(first, 0);
    expect_request(MAD_METHOD_SET, PORT_INFO);

    opa_subnet_port_down(&subnets[2]);
    g_assert_cmpint(opa_subnet_poll(&subnets[2]), ==, WIRE_NEVER);
}

static void test_refusing_port(void)
{
    reset();
    opa_subnet_port_up(&subnets[2]);
    expect_request(MAD_METHOD_GET, PORT_INFO);
    last.len = SMP_DATA + 8;
    reply(last, 0);
    expect_request(MAD_METHOD_GET, PORT_INFO);
    reply(last, 0);
    expect_request(MAD_METHOD_SET, PORT_INFO);
    reply(last, 0x1c);
    expect_request(MAD_METHOD_GET, PORT_INFO);
    g_assert_cmpint(complaints, ==, 2);
}

static void test_manager_off(void)
{
    OpaMad mad = { .dlid = OPA_LID_MANAGER };

    reset();
    subnets[2].managed = false;
    subnets[2].direct = true;
    opa_subnet_port_up(&subnets[2]);
    g_assert_cmpint(opa_subnet_poll(&subnets[2]), ==, WIRE_NEVER);
    g_assert_cmpint(route(2, &mad), ==, 1);
}

static void test_routes(void)
{
    reset();
    nodes[3].address = 0x123456;
    g_assert_cmpint(route(1, &(OpaMad) { .dlid = 10 }), ==, 1);
    g_assert_cmpint(route(1, &(OpaMad) { .dlid = 20 }), ==, 2);
    g_assert_cmpint(route(1, &(OpaMad) { .dlid = 30 }), ==, OPA_NO_ROUTE);
    g_assert_cmpint(route(1, &(OpaMad) { .dlid = 0xc001 }), ==, WIRE_PEER_ALL);
    g_assert_cmpint(route(1, &(OpaMad) { true, .dlid = 0x123456 }), ==, 3);
    nodes[2].present = false;
    nodes[3].address = 20;
    g_assert_cmpint(route(1, &(OpaMad) { .dlid = 20 }), ==, 3);
}

/* Return the status. The record comes back in place. */
static int query(int node, int method, int attribute, uint64_t mask,
                 uint8_t record[64])
{
    OpaMad mad = {
        .dlid = OPA_LID_MANAGER, .slid = nodes[node].address, .dest_qp = 1,
        .source_qp = 1, .len = 256,
        .data = { 1, MAD_CLASS_SUBN_ADM, 2, method },
    };

    stw_be_p(mad.data + MAD_ATTRIBUTE, attribute);
    stq_be_p(mad.data + 48, mask);
    memcpy(mad.data + SA_DATA, record, 64);
    g_assert_true(give(node, &mad));
    g_assert_cmphex(last.dlid, ==, mad.slid);
    g_assert_true(last.data[MAD_METHOD] & MAD_METHOD_RESPONSE);
    memcpy(record, last.data + SA_DATA, 64);
    return lduw_be_p(last.data + MAD_STATUS);
}

static void test_paths(void)
{
    uint8_t path[64] = { };

    reset();
    stq_be_p(path + 16, GUID(3));
    g_assert_cmphex(query(1, MAD_METHOD_GET, PATH_RECORD, BIT(2), path), ==, 0);
    g_assert_cmpint(lduw_be_p(path + 40), ==, 30);
    g_assert_cmpint(lduw_be_p(path + 42), ==, 10);
    g_assert_cmphex(ldq_be_p(path + 32), ==, GUID(1));

    stq_be_p(path + 16, GUID(9));
    g_assert_cmphex(query(1, MAD_METHOD_GET, PATH_RECORD, BIT(2), path), ==,
                    0x300);
    g_assert_cmphex(query(1, MAD_METHOD_GET, PATH_RECORD, 0, path), ==, 0x600);
    g_assert_cmphex(query(1, MAD_METHOD_GET, 0x7777, 0, path), ==, 0xc);
}

static uint8_t member[64];

static int membership(int node, int method, int group, uint32_t qkey)
{
    memset(member, 0, sizeof(member));
    member[0] = 0xff;
    member[15] = group;
    stl_be_p(member + 32, qkey);
    member[48] = 1;
    return query(node, method, MEMBER_RECORD,
                 BIT(0) | BIT(16) | (qkey ? BIT(2) | BIT(7) : 0), member);
}

static void test_groups(void)
{
    int mlid = 0;

    for (int first = 1; first <= 2; first++) {
        reset();
        g_assert_cmphex(membership(first, MAD_METHOD_SET, 7, 0), ==, 0x600);
        g_assert_cmphex(membership(first, MAD_METHOD_SET, 7, 0x77), ==, 0);
        mlid = mlid ?: lduw_be_p(member + 36);
        g_assert_cmphex(mlid, >=, OPA_LID_9B_MULTICAST);

        /* The group outlives its creator's membership. */
        g_assert_cmphex(membership(3 - first, MAD_METHOD_SET, 7, 0), ==, 0);
        g_assert_cmphex(membership(first, MAD_METHOD_DELETE, 7, 0), ==, 0);
        g_assert_cmphex(membership(3, MAD_METHOD_GET, 7, 0), ==, 0);
        g_assert_cmphex(ldl_be_p(member + 32), ==, 0x77);
        g_assert_cmphex(lduw_be_p(member + 36), ==, mlid);

        opa_subnet_port_down(&subnets[3 - first]);
        g_assert_cmphex(membership(3, MAD_METHOD_GET, 7, 0), ==, 0x300);
    }
    for (int group = 0; group <= OPA_MAX_GROUPS; group++) {
        g_assert_cmphex(membership(1, MAD_METHOD_SET, group, 1), ==,
                        group < OPA_MAX_GROUPS ? 0 : 0x100);
    }
}

static void test_short_packets(void)
{
    OpaMad mad = { .dest_qp = 1, .len = 256, .data = { 1, 3, 2, 1 } };
    uint8_t buffer[OPA_MAD_PACKET_SIZE];
    WirePacket packet = opa_mad_build(&mad, buffer);
    size_t headers = packet.len - mad.len;

    reset();
    for (packet.len = 0; packet.len < headers + MAD_HEADER_SIZE; packet.len++) {
        g_assert_false(opa_subnet_receive(&subnets[1], &packet));
    }
    g_assert_false(opa_length_matches(&(WirePacket) { }));
    g_assert_cmpint(sent, ==, 0);
    g_assert_true(opa_subnet_receive(&subnets[1], &packet));
}

static void test_trap(void)
{
    for (int is_16b = 0; is_16b <= 1; is_16b++) {
        OpaMad trap = {
            is_16b, OPA_SC_MANAGEMENT, .dlid = OPA_LID_MANAGER,
            .slid = is_16b ? 0x123456 : 10, .len = 64,
            .data = { 0x80, MAD_CLASS_SUBN_LID_ROUTED, 0x80, MAD_METHOD_TRAP },
        };

        reset();
        g_assert_true(give(1, &trap));
        g_assert_cmphex(last.data[MAD_METHOD], ==, MAD_METHOD_TRAP_REPRESS);
        g_assert_cmpint(last.is_16b, ==, is_16b);
        g_assert_cmphex(last.dlid, ==, trap.slid);

        /* The manager serves no requests, and no other class. */
        trap.data[MAD_METHOD] = MAD_METHOD_GET;
        g_assert_false(give(1, &trap));
        trap.data[MAD_CLASS] = 0x04;
        g_assert_false(give(1, &trap));
        g_assert_cmpint(sent, ==, 1);
    }
}

static void test_paths_by_lid(void)
{
    uint8_t path[64] = { };

    reset();
    stw_be_p(path + 40, 30);
    stw_be_p(path + 42, 20);
    g_assert_cmphex(query(1, MAD_METHOD_GET, PATH_RECORD, BIT(4) | BIT(5),
                          path), ==, 0);
    g_assert_cmphex(ldq_be_p(path + 16), ==, GUID(3));
    g_assert_cmphex(ldq_be_p(path + 32), ==, GUID(2));

    /* A peer can announce any address. */
    nodes[2].address = BIT_ULL(32) + 20;
    g_assert_cmphex(query(1, MAD_METHOD_GET, PATH_RECORD, BIT(2) | BIT(3),
                          path), ==, 0x300);
    g_assert_cmpint(complaints, ==, 1);

    /* ClassPortInfo offers no paths in Omni-Path's own format. */
    memset(path, 0xff, sizeof(path));
    g_assert_cmphex(query(1, MAD_METHOD_GET, 0x01, 0, path), ==, 0);
    g_assert_cmphex(ldq_be_p(path) >> 5 & MAKE_64BIT_MASK(0, 43), ==, 0);
}

static int join(uint64_t mask, uint64_t high, uint64_t low, int join_state)
{
    memset(member, 0, sizeof(member));
    stq_be_p(member, high);
    stq_be_p(member + 8, low);
    member[38] = 4;
    member[48] = join_state;
    return query(1, MAD_METHOD_SET, MEMBER_RECORD, mask, member);
}

static void test_joins(void)
{
    uint64_t plain = BIT(0) | BIT(16), creating = plain | BIT(2) | BIT(7);
    uint64_t first;

    reset();
    /* IPoIB's broadcast group is there from the start. */
    g_assert_cmphex(join(plain, 0xff12401b80010000, UINT32_MAX, 1), ==, 0);
    g_assert_cmphex(lduw_be_p(member + 40), ==, 0x8001);

    /* With no GID given, each join makes a group of its own. */
    g_assert_cmphex(join(creating | BIT(5), 0, 0, 1), ==, 0);
    g_assert_cmphex(member[0], ==, 0xff);
    g_assert_cmphex(member[38], ==, 0x84);
    first = ldq_be_p(member + 8);
    g_assert_cmphex(join(creating, 0, 0, 1), ==, 0);
    g_assert_cmphex(ldq_be_p(member + 8), !=, first);

    /* No state, a state that cannot create, and a unicast GID. */
    g_assert_cmphex(join(creating, 0xffULL << 56, 1, 0), ==, 0x600);
    g_assert_cmphex(join(creating, 0xffULL << 56, 1, 2), ==, 0x200);
    g_assert_cmphex(join(creating, OPA_SUBNET_PREFIX, 1, 1), ==, 0x500);
    g_assert_cmphex(membership(1, MAD_METHOD_DELETE, 7, 0), ==, 0x200);
}

/* A 16B RC send with one byte of payload, and six of padding. */
static WirePacket send_16b(uint8_t data[40], uint32_t dlid)
{
    memset(data, 0, 40);
    stl_le_p(data, 40 / 8 << 20 | 7);
    stl_le_p(data + 4, 2 << 29 | extract32(dlid, 0, 20));
    stl_le_p(data + 8, 0x8001u << 16 | dlid >> 20 << 12 | 0x09);
    data[16] = 0x04;
    data[17] = 6 << 4;
    stl_be_p(data + 20, 0x123);
    data[28] = 0x5a;
    return (WirePacket) { .data = data, .len = 40, .tag = OPA_TAG_16B };
}

/* What a reader of the capture makes of a packet. */
static GByteArray *capture(const WirePacket *packet, OpaHeader *header)
{
    GByteArray *record = g_byte_array_new();
    WirePacket shown = { };

    opa_family.pcap_record(record, packet, WIRE_TX, 0);
    g_assert_cmpuint(lduw_be_p(record->data + 10), ==, record->len);
    g_byte_array_remove_range(record, 0, 16);
    shown.data = record->data;
    shown.len = record->len - OPA_ICRC_SIZE;
    g_assert_true(opa_parse(&shown, header) && opa_length_matches(&shown));
    return record;
}

static void test_capture(void)
{
    const uint32_t lids[] = { 9, OPA_LID_MULTICAST + 5, OPA_LID_PERMISSIVE };
    uint8_t buffer[OPA_MAD_PACKET_SIZE];
    OpaHeader header;

    for (int i = 0; i < ARRAY_SIZE(lids); i++) {
        WirePacket packet = send_16b(buffer, lids[i]);
        g_autoptr(GByteArray) record = capture(&packet, &header);

        g_assert_cmphex(header.dlid, ==, lids[i]);
        g_assert_cmphex(header.pkey, ==, 0x8001);
        g_assert_cmphex(header.transport.qp, ==, 0x123);
        g_assert_cmphex(record->data[header.size], ==, 0x5a);
        g_assert_cmpuint(header.trailer, ==, 3);

        packet = opa_mad_build(&(OpaMad) { true, .dlid = lids[i], .dest_qp = 1,
                                           .len = 256 }, buffer);
        g_byte_array_unref(capture(&packet, &header));
        g_assert_cmphex(header.dlid, ==, lids[i]);
        g_assert_cmphex(header.transport.qp, ==, 1);
    }
}

/* One too long to be rebuilt as 9B is kept as it came. */
static void test_capture_of_long_mad(void)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    uint8_t buffer[2 * OPA_MAD_PACKET_SIZE] = { };
    WirePacket packet = opa_mad_build(&(OpaMad) { true }, buffer);

    packet.len = sizeof(buffer);
    opa_family.pcap_record(record, &packet, WIRE_RX, 0);
    g_assert_cmpmem(record->data + 16, record->len - 16 - OPA_ICRC_SIZE, buffer,
                    sizeof(buffer));
}

static void test_corruption(void)
{
    uint8_t data[40];
    WirePacket packet = send_16b(data, 9);

    opa_family.corrupt(data, packet.len, &packet.tag, -1, true);
    g_assert_cmphex(data[28], ==, 0x5b);
    g_assert_cmphex(packet.tag, ==, OPA_TAG_16B);
    opa_family.corrupt(data, packet.len, &packet.tag, packet.len, false);
    g_assert_cmphex(data[28], ==, 0x5a);
    g_assert_cmphex(packet.tag, ==, OPA_TAG_16B | OPA_TAG_BAD_ICRC);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/subnet/manager/bring-up", test_bring_up);
    g_test_add_func("/subnet/manager/slow-port", test_slow_port);
    g_test_add_func("/subnet/manager/refusing-port", test_refusing_port);
    g_test_add_func("/subnet/manager/off", test_manager_off);
    g_test_add_func("/subnet/routes", test_routes);
    g_test_add_func("/subnet/administrator/paths", test_paths);
    g_test_add_func("/subnet/administrator/groups", test_groups);
    g_test_add_func("/subnet/short-packets", test_short_packets);
    g_test_add_func("/subnet/manager/trap", test_trap);
    g_test_add_func("/subnet/administrator/paths-by-lid", test_paths_by_lid);
    g_test_add_func("/subnet/administrator/joins", test_joins);
    g_test_add_func("/subnet/capture/as-9b", test_capture);
    g_test_add_func("/subnet/capture/long-mad", test_capture_of_long_mad);
    g_test_add_func("/subnet/corruption", test_corruption);
    return g_test_run();
}
