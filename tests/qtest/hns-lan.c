/*
 * qtests of hns-sim: its network card, under a good driver and a broken one
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hns-objects.h"

#define RX_RING         0x80000
#define TX_RING         0x80040
#define BD_NUM          0x08
#define RX_BD_LEN       0x8000c
#define RX_REFILL       0x8001c
#define TX_DOORBELL     0x80058
#define RING_EN         0x80090
#define LAN_ENABLE      0x20000
#define LAN_VECTOR      1
#define QUERY_LINK      0x0307

#define BD_SIZE         32
#define BD_FLAGS        28
#define ENTRIES         8
#define LARGEST         32768
#define BUFFER_SIZE     512
#define STRANGER        "\2hfi\0\7"

enum {
    BD_ADDRESS = BYTES(0, 8),
    TXD_VLAN_TAG = BYTES(8, 2),
    TXD_SIZE = BYTES(10, 2),
    TXD_L4T = BITS(99, 98),
    TXD_L3CS = BITS(100, 100),
    TXD_L4CS = BITS(101, 101),
    TXD_VLAN = BITS(102, 102),
    TXD_TSO = BITS(103, 103),
    TXD_L2LEN = BYTES(13, 1),
    TXD_L3LEN = BYTES(14, 1),
    TXD_OUTER_VLAN_TAG = BYTES(16, 2),
    TXD_OVLAN = BITS(162, 162),
    TXD_TUNTYPE = BITS(167, 164),
    TXD_FE = BITS(228, 228),
    TXD_VLD = BITS(232, 232),
    TXD_MSS = BITS(253, 240),
    RXD_PKT_LEN = BYTES(12, 2),
    RXD_SIZE = BYTES(14, 2),
    RXD_VLD = BITS(228, 228),
    RXD_FE = BITS(232, 232),
};
enum { L4T_TCP = 1, L4T_UDP };
enum { TCP = 6, UDP = 17, DESTINATION_OPTIONS = 60 };

/* Frames to its own address come back to it. */
typedef struct Lan {
    Hns *d;
    uint64_t tx, rx, buffers, packet;
    unsigned sent, received;
    uint8_t frame[UINT16_MAX];
} Lan;

static void place_ring(Lan *lan, uint32_t ring, uint64_t base)
{
    write32(lan->d, ring, base);
    write32(lan->d, ring + 4, base >> 32);
}

static void give_buffer(Lan *lan, unsigned index)
{
    uint64_t desc = lan->rx + index * BD_SIZE;

    qtest_memset(lan->d->f->qemu, desc, 0, BD_SIZE);
    qtest_writeq(lan->d->f->qemu, desc, lan->buffers + index * BUFFER_SIZE);
}

static void open_rings(Lan *lan)
{
    lan->sent = lan->received = 0;
    for (int i = 0; i < ENTRIES; i++) {
        give_buffer(lan, i);
    }
    place_ring(lan, TX_RING, lan->tx);
    place_ring(lan, RX_RING, lan->rx);
    write32(lan->d, TX_RING + BD_NUM, 0);
    write32(lan->d, RX_RING + BD_NUM, 0);
    write32(lan->d, RX_BD_LEN, 0);
    write32(lan->d, RING_EN, 1);
}

static Lan *lan_start_with(const char *options)
{
    Lan *lan = g_new0(Lan, 1);

    lan->d = hns_open(options);
    lan->tx = function_alloc(lan->d->f, LARGEST * BD_SIZE);
    lan->rx = function_alloc(lan->d->f, LARGEST * BD_SIZE);
    lan->buffers = function_alloc(lan->d->f, ENTRIES * BUFFER_SIZE);
    lan->packet = function_alloc(lan->d->f, sizeof(lan->frame));
    open_rings(lan);
    return lan;
}

static Lan *lan_start(void)
{
    return lan_start_with("");
}

static void lan_stop(Lan *lan)
{
    hns_close(lan->d);
    g_free(lan);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lan, lan_stop)

static void describe(Lan *lan, uint8_t *desc, size_t len,
                     const Setting *settings)
{
    memset(desc, 0, BD_SIZE);
    apply(desc, WITH({ BD_ADDRESS, lan->packet }, { TXD_SIZE, len },
                     { TXD_FE, 1 }, { TXD_VLD, 1 }));
    apply(desc, settings);
}

/* One descriptor, for the start of lan->frame. */
static void transmit(Lan *lan, size_t len, const Setting *settings)
{
    uint8_t desc[BD_SIZE];

    describe(lan, desc, len, settings);
    qtest_bufwrite(lan->d->f->qemu, lan->packet, lan->frame, MAX(len, 1));
    qtest_memwrite(lan->d->f->qemu, lan->tx + lan->sent++ % ENTRIES * BD_SIZE,
                   desc, BD_SIZE);
    write32(lan->d, TX_DOORBELL, 1);
}

static size_t receive(Lan *lan, uint8_t *frame)
{
    QTestState *qemu = lan->d->f->qemu;
    uint8_t desc[BD_SIZE];
    size_t len = 0;

    do {
        unsigned index = lan->received++ % ENTRIES;

        AWAIT(qtest_readl(qemu, lan->rx + index * BD_SIZE + BD_FLAGS));
        qtest_memread(qemu, lan->rx + index * BD_SIZE, desc, BD_SIZE);
        g_assert_true(hns_get(desc, RXD_VLD));
        qtest_memread(qemu, lan->buffers + index * BUFFER_SIZE, frame + len,
                      hns_get(desc, RXD_SIZE));
        len += hns_get(desc, RXD_SIZE);
        give_buffer(lan, index);
        write32(lan->d, RX_REFILL, 1);
    } while (!hns_get(desc, RXD_FE));
    g_assert_cmpuint(hns_get(desc, RXD_PKT_LEN), ==, len);
    return len;
}

/* As the driver leaves it for segmentation. Return the offset of layer 4. */
static size_t build(Lan *lan, bool ipv6, uint8_t protocol, size_t len)
{
    uint8_t *frame = lan->frame;
    size_t l4 = ipv6 ? 54 : 34;

    for (size_t i = 0; i < len; i++) {
        frame[i] = i % 251;
    }
    memcpy(frame, HNS_MAC, 6);
    stw_be_p(frame + 12, ipv6 ? 0x86dd : 0x0800);
    frame[14] = ipv6 ? 0x60 : 0x45;
    frame[15] = 0;
    stw_be_p(frame + (ipv6 ? 18 : 16), len - (ipv6 ? l4 : 14));
    stw_be_p(frame + 20, 0);
    frame[ipv6 ? 20 : 23] = protocol;
    if (protocol == TCP) {
        /* Five words of header, and ACK, PSH and FIN. */
        stw_be_p(frame + l4 + 12, 0x5019);
    }
    return l4;
}

static void assert_lan_works(Lan *lan)
{
    uint8_t frame[PAGE];

    build(lan, false, UDP, 1200);
    transmit(lan, 1200, NULL);
    g_assert_cmpuint(receive(lan, frame), ==, 1200);
    g_assert_cmpmem(frame, 1200, lan->frame, 1200);
}

static void test_frames(void)
{
    g_autoptr(Lan) lan = lan_start();
    Hns *d = lan->d;
    uint8_t frame[PAGE];

    /* The vector waits until it is enabled, and a message disables it. */
    function_use_vector(d->f, LAN_VECTOR);
    for (int i = 0; i < ENTRIES + 1; i++) {
        assert_lan_works(lan);
        g_assert_false(function_interrupted(d->f, LAN_VECTOR));
        write32(d, LAN_ENABLE, 1);
        AWAIT(function_interrupted(d->f, LAN_VECTOR));
    }
    g_assert_cmpuint(qtest_readw(d->f->qemu, lan->tx + BD_FLAGS), ==, 0);

    /* A packet waits for its last descriptor. */
    transmit(lan, 100, WITH({ TXD_FE, 0 }));
    assert_counter(d, "tx-lan-unicast", ENTRIES + 1);
    transmit(lan, 50, WITH({ BD_ADDRESS, lan->packet + 100 }));
    g_assert_cmpuint(receive(lan, frame), ==, 150);
    g_assert_cmpmem(frame, 150, lan->frame, 150);

    for (int outer = 0; outer < 2; outer++) {
        transmit(lan, 100, WITH({ outer ? TXD_OVLAN : TXD_VLAN, 1 },
                                { TXD_VLAN_TAG, 7 },
                                { TXD_OUTER_VLAN_TAG, 8 }));
        g_assert_cmpuint(receive(lan, frame), ==, 104);
        g_assert_cmphex((uint32_t)ldl_be_p(frame + 12), ==, 0x81000007 + outer);
        g_assert_cmpmem(frame + 16, 88, lan->frame + 12, 88);
    }

    transmit(lan, ENTRIES * BUFFER_SIZE + 1, NULL);
    AWAIT_COUNTER(d->f, "drop-rx-lan-no-buffer", 1);
    transmit(lan, 9728, WITH({ TXD_VLAN, 1 }));
    AWAIT_COUNTER(d->f, "drop-rx-lan-too-long", 1);

    /* The driver resets the rings whenever it opens the port. */
    d->data[0][2] = 2;
    g_assert_cmpuint(command(d, NIC_RING, 0x0020, 1), ==, CMD_SUCCESS);
    g_assert_cmpuint(d->data[0][8], ==, 1);
    lan->sent = lan->received = 0;
    assert_lan_works(lan);
}

static bool link_is_up(Hns *d)
{
    g_assert_cmpuint(command(d, NIC_RING, QUERY_LINK, 1), ==, CMD_SUCCESS);
    return d->data[0][0];
}

static void set_netdev_link(Hns *d, bool up)
{
    qtest_qmp_assert_success(d->f->qemu, "{'execute': 'set_link', "
                             "'arguments': {'name': 'cable', 'up': %i}}", up);
    AWAIT(link_is_up(d) == up);
}

static void test_netdev(void)
{
    g_autofree char *options = NULL;
    g_autoptr(Lan) lan = NULL;
    uint8_t frame[PAGE];
    int ends[2], least = 0;

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    g_assert_no_errno(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &least,
                                 sizeof(least)));
    options = g_strdup_printf(",netdev=cable -netdev dgram,id=cable,"
                              "local.type=fd,local.str=%d", ends[1]);
    lan = lan_start_with(options);
    close(ends[1]);
    AWAIT(link_is_up(lan->d));

    build(lan, false, UDP, 1200);
    g_assert_cmpint(send(ends[0], lan->frame, 1200, 0), ==, 1200);
    g_assert_cmpuint(receive(lan, frame), ==, 1200);
    g_assert_cmpmem(frame, 1200, lan->frame, 1200);

    /* More than the socket holds. They wait, and keep their order. */
    build(lan, false, UDP, PAGE);
    memcpy(lan->frame, STRANGER, 6);
    for (int i = 0; i < ENTRIES; i++) {
        transmit(lan, PAGE - i, NULL);
    }
    settle();
    g_assert_cmpuint(function_counter(lan->d->f, "tx-lan-unicast"), <, ENTRIES);
    for (int i = 0; i < ENTRIES; i++) {
        ssize_t len;

        AWAIT((len = recv(ends[0], frame, PAGE, MSG_DONTWAIT)) >= 0);
        g_assert_cmpmem(frame, len, lan->frame, PAGE - i);
    }

    set_netdev_link(lan->d, false);
    set_netdev_link(lan->d, true);
    assert_counter(lan->d, "link-downs", 1);
    close(ends[0]);
}

static uint32_t sum(uint32_t total, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        total += data[i] << (i % 2 ? 0 : 8);
    }
    return total % 0xffff;
}

static void check_segments(Lan *lan, bool ipv6, uint8_t protocol, size_t mss)
{
    size_t payload = 2 * mss + 3, l4 = ipv6 ? 54 : 34;
    size_t headers = l4 + (protocol == TCP ? 20 : 8);
    uint8_t frame[PAGE];

    build(lan, ipv6, protocol, headers + payload);
    transmit(lan, headers + payload,
             WITH({ TXD_TSO, 1 }, { TXD_MSS, mss }, { TXD_L3CS, !ipv6 },
                  { TXD_L4CS, 1 }, { TXD_L2LEN, 7 },
                  { TXD_L4T, protocol == TCP ? L4T_TCP : L4T_UDP },
                  { TXD_L3LEN, (l4 - 14) / 4 }));
    for (size_t at = 0; at < payload; at += mss) {
        size_t size = MIN(mss, payload - at), len = receive(lan, frame);
        uint32_t pseudo = sum(protocol + len - l4, frame + (ipv6 ? 22 : 26),
                              ipv6 ? 32 : 8);

        g_assert_cmpmem(frame + headers, len - headers,
                        lan->frame + headers + at, size);
        g_assert_cmpuint(sum(pseudo, frame + l4, len - l4), ==, 0);
        if (ipv6) {
            g_assert_cmpuint(lduw_be_p(frame + 18), ==, len - l4);
        } else {
            g_assert_cmpuint(lduw_be_p(frame + 16), ==, len - 14);
            g_assert_cmpuint(sum(0, frame + 14, 20), ==, 0);
        }
        if (protocol == TCP) {
            g_assert_cmpuint(ldl_be_p(frame + l4 + 4), ==,
                             ldl_be_p(lan->frame + l4 + 4) + at);
            g_assert_cmphex(frame[l4 + 13], ==, size < mss ? 0x19 : 0x10);
        } else {
            g_assert_cmpuint(lduw_be_p(frame + l4 + 4), ==, len - l4);
        }
    }
}

static void test_segmentation(void)
{
    g_autoptr(Lan) lan = lan_start();

    for (int ipv6 = 0; ipv6 < 2; ipv6++) {
        check_segments(lan, ipv6, TCP, 501);
        check_segments(lan, ipv6, TCP, 8);
        check_segments(lan, ipv6, UDP, 501);
    }
}

static void change_address(Hns *d, const char *mac, bool add)
{
    memset(d->data, 0, sizeof(d->data));
    memcpy(d->data[0] + 4, mac, 6);
    g_assert_cmpuint(command(d, NIC_RING, 0x1001 - add, 1), ==, CMD_SUCCESS);
}

static void test_address_filter(void)
{
    g_autoptr(Lan) lan = lan_start();
    Hns *d = lan->d;

    /* The first address becomes its own, so the old one no longer loops. */
    change_address(d, "\1hfi\0\7", true);
    change_address(d, STRANGER, true);
    build(lan, false, UDP, 100);
    transmit(lan, 100, NULL);
    assert_counter(d, "drop-no-route", 1);
    change_address(d, "\2hfi\0\6", true);
    memcpy(lan->frame, STRANGER, 6);
    transmit(lan, 100, NULL);
    AWAIT_COUNTER(d->f, "rx-lan-unicast", 1);
    receive(lan, lan->frame);

    /* A rule turns the address into a stranger's, on its way back. */
    function_set_faults(d->f, "corrupt,offset=4");
    transmit(lan, 100, NULL);
    AWAIT_COUNTER(d->f, "rx-lan-unicast", 2);
    change_address(d, "\2hfi\0\6", false);
    transmit(lan, 100, NULL);
    AWAIT_COUNTER(d->f, "drop-rx-mac", 1);
    d->data[0][0] = 2;
    g_assert_cmpuint(command(d, NIC_RING, 0x0e01, 1), ==, CMD_SUCCESS);
    transmit(lan, 100, NULL);
    AWAIT_COUNTER(d->f, "rx-lan-unicast", 3);

    function_set_faults(d->f, "");
    change_address(d, STRANGER, false);
    open_rings(lan);
    assert_lan_works(lan);
}

/* What each probe must read to go on. */
static void test_probe(void)
{
    static const struct {
        uint32_t ring, opcode;
        HnsField field;
        uint64_t value;
    } replies[] = {
        { NIC_RING, 0x0022, BYTES(16, 1), 3 },
        { NIC_RING, 0x0023, BYTES(6, 4), 4 << 16 | 2 },
        { NIC_RING, 0x0027, BYTES(0, 1), 1 },
        { NIC_RING, 0x0033, BYTES(0, 4), 87 },
        { NIC_RING, 0x0315, BYTES(2, 1), 3 },
        { NIC_RING, 0x7104, BYTES(0, 8), 0 },
        { ROCEE_RING, 0x8407, BYTES(0, 4), 1 },
        { ROCEE_RING, 0x8400, BITS(59, 48), 8 },
        { ROCEE_RING, 0x8401, BYTES(0, 8), 0 },
    };
    g_autoptr(Hns) d = hns_open("");

    for (int i = 0; i < ARRAY_SIZE(replies); i++) {
        memset(d->data, 0, sizeof(d->data));
        g_assert_cmpuint(command(d, replies[i].ring, replies[i].opcode, 2), ==,
                         CMD_SUCCESS);
        g_assert_cmphex(hns_get(d->data[0], replies[i].field), ==,
                        replies[i].value);
    }
    for (int on = 0; on < 2; on++) {
        function_set_link(d->f, on);
        AWAIT(link_is_up(d) == on);
    }
}

/* The ring stops, with nothing sent, until the driver sets it up again. */
static void assert_halted(Lan *lan, uint64_t *errors)
{
    assert_counter(lan->d, "guest-errors", ++*errors);
    write32(lan->d, TX_DOORBELL, 1);
    assert_counter(lan->d, "guest-errors", ++*errors);
    open_rings(lan);
}

static void test_hostile_rings(void)
{
    g_autoptr(Lan) lan = lan_start();
    Hns *d = lan->d;
    uint64_t errors = 2;

    /* After a reset, both have no descriptors. */
    function_reset(d->f);
    g_assert_cmpuint(read32(d, RING_EN), ==, 0);
    write32(d, RING_EN, 1);
    write32(d, TX_DOORBELL, 1);
    write32(d, RX_REFILL, 1);
    assert_counter(d, "guest-errors", errors);
    place_ring(lan, TX_RING, lan->tx);
    write32(d, TX_RING + BD_NUM, 0);
    build(lan, false, UDP, 100);
    transmit(lan, 100, NULL);
    AWAIT_COUNTER(d->f, "drop-rx-lan-no-buffer", 1);

    open_rings(lan);
    write32(d, TX_DOORBELL, UINT32_MAX);
    assert_halted(lan, &errors);
    /* No descriptor of these says that it is the last. */
    qtest_memset(d->f->qemu, lan->tx, 0, PAGE);
    write32(d, TX_RING + BD_NUM, UINT32_MAX);
    write32(d, TX_DOORBELL, LARGEST);
    assert_halted(lan, &errors);

    for (int which = 0; which < BAD_ADDRESSES; which++) {
        uint64_t bad = function_bad_address(d->f, which);

        transmit(lan, 100, WITH({ BD_ADDRESS, bad + PAGE - 8 }));
        assert_halted(lan, &errors);
        place_ring(lan, TX_RING, bad);
        transmit(lan, 100, NULL);
        assert_halted(lan, &errors);
        for (int in_ring = 0; in_ring < 2; in_ring++) {
            place_ring(lan, RX_RING, in_ring ? bad : lan->rx);
            qtest_writeq(d->f->qemu, lan->rx, bad + PAGE - 8);
            transmit(lan, 100, NULL);
            AWAIT_COUNTER(d->f, "drop-rx-lan-disabled",
                          2 * which + in_ring + 1);
            assert_counter(d, "guest-errors", ++errors);
            open_rings(lan);
        }
    }

    /* The second descriptor would be at address 0. */
    assert_lan_works(lan);
    place_ring(lan, TX_RING, -BD_SIZE);
    transmit(lan, 100, NULL);
    assert_halted(lan, &errors);

    function_set_bus_master(d->f, false);
    transmit(lan, 100, NULL);
    function_set_bus_master(d->f, true);
    assert_halted(lan, &errors);
    assert_counter(d, "tx-lan-unicast", 8);
    assert_lan_works(lan);
}

/* Return how many of @count like packets one doorbell takes. */
static unsigned ring_once(Lan *lan, unsigned count, size_t len,
                          const Setting *settings)
{
    g_autofree uint8_t *ring = g_malloc(count * BD_SIZE);
    QTestState *qemu = lan->d->f->qemu;
    unsigned taken = 0;

    for (int i = 0; i < count; i++) {
        describe(lan, ring + i * BD_SIZE, len, settings);
    }
    qtest_bufwrite(qemu, lan->tx, ring, count * BD_SIZE);
    qtest_bufwrite(qemu, lan->packet, lan->frame, len);
    write32(lan->d, TX_RING + BD_NUM, UINT32_MAX);
    function_set_running(lan->d->f, false);
    write32(lan->d, TX_DOORBELL, count);
    while (taken < count &&
           !qtest_readw(qemu, lan->tx + taken * BD_SIZE + BD_FLAGS)) {
        taken++;
    }
    function_set_running(lan->d->f, true);
    return taken;
}

static void test_hostile_load(void)
{
    g_autoptr(Lan) lan = lan_start();

    /* With nobody there, the wire never holds a frame back. */
    build(lan, false, TCP, 54 + 64000);
    memcpy(lan->frame, STRANGER, 6);
    g_assert_cmpuint(ring_once(lan, LARGEST, 60, NULL), ==, 256);
    AWAIT_COUNTER(lan->d->f, "tx-lan-unicast", LARGEST);
    g_assert_cmpuint(ring_once(lan, 3, 54 + 64000,
                               WITH({ TXD_TSO, 1 }, { TXD_MSS, 8 },
                                    { TXD_L2LEN, 7 }, { TXD_L3LEN, 5 })), ==,
                     1);
    AWAIT_COUNTER(lan->d->f, "tx-lan-unicast", LARGEST + 3 * 8000);

    open_rings(lan);
    write32(lan->d, RX_RING + BD_NUM, UINT32_MAX);
    assert_lan_works(lan);
}

static void assert_dropped(Lan *lan, size_t len, const Setting *settings)
{
    uint64_t dropped = function_counter(lan->d->f, "drop-tx-lan-malformed");

    transmit(lan, len, settings);
    assert_counter(lan->d, "drop-tx-lan-malformed", dropped + 1);
    assert_counter(lan->d, "tx-lan-unicast", 0);
}

#define SEGMENTED(...) \
    WITH({ TXD_TSO, 1 }, { TXD_L4CS, 1 }, { TXD_L4T, L4T_TCP }, \
         { TXD_MSS, 100 }, { TXD_L2LEN, 7 }, { TXD_L3LEN, 5 }, __VA_ARGS__)

static void test_hostile_frames(void)
{
    g_autoptr(Lan) lan = lan_start();
    size_t l4 = build(lan, false, TCP, 20000);

    /* Cut at every byte of its headers. */
    for (size_t len = 0; len <= l4 + 20; len++) {
        assert_dropped(lan, len, SEGMENTED({ TXD_L3CS, 1 }));
    }
    assert_dropped(lan, l4 + 19, WITH({ TXD_L4CS, 1 }, { TXD_L4T, L4T_TCP }));
    assert_dropped(lan, 9729, NULL);
    assert_dropped(lan, 1000, WITH({ TXD_TUNTYPE, 1 }));
    assert_dropped(lan, 1000, SEGMENTED({ TXD_MSS, 7 }));
    assert_dropped(lan, 20000, SEGMENTED({ TXD_MSS, 0x3fff }));
    assert_dropped(lan, 1000, SEGMENTED({ TXD_L3LEN, 255 }));
    assert_dropped(lan, 1000, SEGMENTED({ TXD_L4T, L4T_UDP }));
    lan->frame[l4 + 12] = 0;
    assert_dropped(lan, 1000, SEGMENTED({ TXD_L3CS, 1 }));

    build(lan, false, UDP, 1000);
    assert_dropped(lan, 1000, SEGMENTED({ TXD_L3CS, 1 }));
    lan->frame[14] = 0x40;
    assert_dropped(lan, 1000, SEGMENTED({ TXD_L4T, L4T_UDP },
                                        { TXD_L3LEN, 0 }));
    lan->frame[12] = 0x99;
    assert_dropped(lan, 1000, SEGMENTED({ TXD_L3CS, 1 }));

    /* 8 KiB of options, which each of 6000 segments would repeat. */
    l4 = build(lan, true, DESTINATION_OPTIONS, 60000);
    for (int i = 0; i < 4; i++, l4 += 2048) {
        stw_be_p(lan->frame + l4, (i < 3 ? DESTINATION_OPTIONS : TCP) << 8 |
                                  255);
    }
    lan->frame[l4 + 12] = 0x50;
    assert_dropped(lan, 60000, SEGMENTED({ TXD_MSS, 8 }, { TXD_L3LEN, 10 }));

    /* Longer than any IP packet. */
    transmit(lan, UINT16_MAX, SEGMENTED({ TXD_FE, 0 }));
    assert_dropped(lan, UINT16_MAX, NULL);
    assert_lan_works(lan);
}

void add_lan_tests(void)
{
    qtest_add_func("/hns/lan/probe", test_probe);
    qtest_add_func("/hns/lan/frames", test_frames);
    qtest_add_func("/hns/lan/netdev", test_netdev);
    qtest_add_func("/hns/lan/segmentation", test_segmentation);
    qtest_add_func("/hns/lan/address-filter", test_address_filter);
    qtest_add_func("/hns/hostile/lan/rings", test_hostile_rings);
    qtest_add_func("/hns/hostile/lan/load", test_hostile_load);
    qtest_add_func("/hns/hostile/lan/frames", test_hostile_frames);
}
