/*
 * qtests of the ice function: its admin queue and Ethernet queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "ice.h"

#define ATQ             0x080000
#define ARQ             0x080080
#define PFGEN_CTRL      0x091000
#define QRX_CTRL        0x120000
#define PFINT_FW_CTL    0x16c800
#define PFINT_OICR      0x16ca00
#define PFINT_OICR_CTL  0x16ca80
#define QRX_CONTEXT(n)  (0x280000 + 0x2000 * (n))
#define QRX_TAIL        0x290000
#define QTX_DBELL       0x2c0000
#define ADMIN_ENTRIES   4
#define LAN_ENTRIES     8
#define MOST_ADMIN_ENTRIES  1023
#define MOST_LAN_ENTRIES    8191
#define MISC_VECTOR     1
#define FIN_PUSH_ACK    0x19
#define ACK             0x10

enum { BAL, BAH = 0x100, LEN = 0x200, HEAD = 0x300, TAIL = 0x400 };
enum {
    OK, NO_ENTRY = 2, NO_MEMORY = 9, FAULT = 11, INVALID = 14, NO_SPACE = 16,
    UNKNOWN,
};

/* A request is made in the last two, and its reply left there. */
typedef struct Admin {
    Function *f;
    uint64_t ring;
    uint64_t buffer;
    unsigned sent;
    uint8_t parameters[8];
    uint8_t data[4096];
} Admin;

static Admin open_admin(Function *f)
{
    Admin admin = { f, function_alloc(f, 4096), function_alloc(f, 4096) };

    write32(f, ATQ + BAL, admin.ring);
    write32(f, ATQ + LEN, BIT(31) | ADMIN_ENTRIES);
    return admin;
}

static void clear(Admin *a)
{
    memset(a->parameters, 0, sizeof(a->parameters));
    memset(a->data, 0, sizeof(a->data));
}

/* With no wait: it must complete within the register write. */
static unsigned call(Admin *a, unsigned opcode, size_t len)
{
    uint64_t address = a->ring + 32 * (a->sent++ % ADMIN_ENTRIES);
    size_t copied = MIN(len, sizeof(a->data));
    uint8_t desc[32] = { };

    stw_le_p(desc, len ? 0x1000 : 0);
    stw_le_p(desc + 2, opcode);
    stw_le_p(desc + 4, len);
    memcpy(desc + 16, a->parameters, sizeof(a->parameters));
    stl_le_p(desc + 28, a->buffer);
    qtest_memwrite(a->f->qemu, address, desc, sizeof(desc));
    qtest_memwrite(a->f->qemu, a->buffer, a->data, copied);
    write32(a->f, ATQ + TAIL, a->sent % ADMIN_ENTRIES);

    g_assert_cmpuint(read32(a->f, ATQ + HEAD), ==, a->sent % ADMIN_ENTRIES);
    qtest_memread(a->f->qemu, address, desc, sizeof(desc));
    qtest_memread(a->f->qemu, a->buffer, a->data, copied);
    memcpy(a->parameters, desc + 16, sizeof(a->parameters));
    g_assert_cmphex(desc[0] & 7, ==, lduw_le_p(desc + 6) ? 7 : 3);
    return lduw_le_p(desc + 6);
}

#define EXPECT(status, ...) g_assert_cmpuint(call(__VA_ARGS__), ==, status)

static void test_firmware(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE ",node=1");
    Admin a = open_admin(f);

    for (int i = 0; i < 3 * ADMIN_ENTRIES; i++) {
        EXPECT(OK, &a, 0x0107, 16);
        g_assert_cmpmem(a.data, 8, "\0\0\2hfi\0\1", 8);
    }
    EXPECT(NO_MEMORY, &a, 0x000a, 32);
    EXPECT(OK, &a, 0x000a, 4096);
    g_assert_cmphex(lduw_le_p(a.data + 32 * (a.parameters[4] - 1)), ==, 0x51);

    /* Three bytes from an odd offset, and then the flash's last and beyond. */
    stq_le_p(a.parameters, 3ULL << 48 | (2 * 0x42 + 1));
    EXPECT(OK, &a, 0x0701, 3);
    g_assert_cmpmem(a.data, 3, "\x80\1\0", 3);
    stq_le_p(a.parameters, 1ULL << 48 | 0xffff);
    EXPECT(OK, &a, 0x0701, 1);
    stq_le_p(a.parameters, 1ULL << 48 | 0x10000);
    EXPECT(INVALID, &a, 0x0701, 1);

    for (int id = 0; id < 3; id++) {
        stl_le_p(a.data, 1 << 16 | 0x60);
        EXPECT(OK, &a, 0x0208, 6);
        g_assert_cmpuint(a.data[4], ==, id);
    }
    a.data[4] = 1;
    EXPECT(OK, &a, 0x0209, 6);
    EXPECT(OK, &a, 0x0208, 6);
    g_assert_cmpuint(a.data[4], ==, 1);
    g_assert_cmpuint(function_counter(f, "guest-errors"), ==, 0);
}

static void test_not_modelled(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    Admin a = open_admin(f);

    /* A rate limit for interrupts is dropped, and a throttle and pause kept. */
    write32(f, 0x15a000, 1);
    write32(f, 0x156004, 25);
    g_assert_cmpuint(read32(f, 0x156004), ==, 25);
    a.data[16] = 0x0b;
    EXPECT(OK, &a, 0x0601, 24);
    a.parameters[2] = 0x04;
    EXPECT(OK, &a, 0x0600, 24);
    g_assert_cmphex(a.data[16], ==, 0x0b);
    clear(&a);
    EXPECT(OK, &a, 0xff31, 0);
    g_assert_cmpuint(function_counter(f, "not-modelled"), ==, 0);

    /* The LED, the firmware's log, error correction, and the PTP clock. */
    EXPECT(UNKNOWN, &a, 0x06e9, 0);
    a.parameters[0] = 1;
    EXPECT(UNKNOWN, &a, 0xff31, 0);
    a.data[22] = 0x40;
    EXPECT(UNKNOWN, &a, 0x0601, 24);
    write32(f, 0x088808, 1);
    g_assert_cmphex(read32(f, 0x088808), ==, 0);
    g_assert_cmpuint(function_counter(f, "not-modelled"), ==, 5);
    function_expect_mistakes(f, 0);
}

static unsigned count_packages(Function *f)
{
    Admin a = open_admin(f);

    EXPECT(OK, &a, 0x0c43, 44);
    g_assert_cmpstr((char *)a.data + 8, ==, a.data[0] ? "test" : "");
    g_assert_cmpuint(a.data[41], ==, a.data[0]);
    return a.data[0];
}

/* It outlasts a function's reset, but not the chip's. */
static void test_package(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    Admin a = open_admin(f);

    memcpy(a.data, "\1\0\0\0" "\1\0\0\0\x10\0\x24\0" "\0\0\0\0" "\1\3\0\0test",
           24);
    EXPECT(OK, &a, 0x0c40, 4096);
    write32(f, PFGEN_CTRL, 1);
    g_assert_cmphex(read32(f, ATQ + LEN), ==, 0);
    g_assert_cmpuint(count_packages(f), ==, 1);

    function_use_vector(f, MISC_VECTOR);
    write32(f, PFINT_OICR_CTL, BIT(30) | MISC_VECTOR);
    write32(f, 0x0b8190, 1);
    AWAIT(function_interrupted(f, MISC_VECTOR));
    g_assert_cmphex(read32(f, PFINT_OICR), ==, BIT(20));
    g_assert_cmphex(read32(f, PFINT_OICR), ==, 0);
    g_assert_cmpuint(count_packages(f), ==, 0);
}

static uint32_t entry_point(Admin *a)
{
    EXPECT(OK, a, 0x0400, 4096);
    g_assert_cmpuint(a->data[8 + 2 * 24 + 8], ==, 4);
    return ldl_le_p(a->data + 8 + 2 * 24 + 4);
}

static void test_scheduler(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    Admin a = open_admin(f);
    uint32_t parent = entry_point(&a), teid;

    clear(&a);
    a.parameters[0] = 1;
    stq_le_p(a.data, 2ULL << 32 | parent);
    a.data[8 + 24 + 12] = 77;
    EXPECT(OK, &a, 0x0401, 8 + 2 * 24);
    g_assert_cmpuint(a.parameters[2], ==, 1);
    teid = ldl_le_p(a.data + 8 + 24 + 4);
    g_assert_cmpuint(teid, !=, ldl_le_p(a.data + 8 + 4));

    stq_le_p(a.data, (uint64_t)teid << 32);
    EXPECT(OK, &a, 0x0404, 24);
    g_assert_cmpuint(ldl_le_p(a.data), ==, parent);
    g_assert_cmpuint(a.data[12], ==, 77);

    stl_le_p(a.data + 4, 1);
    stl_le_p(a.data + 8, teid);
    EXPECT(OK, &a, 0x040f, 12);
    EXPECT(NO_ENTRY, &a, 0x040f, 12);
}

/* Every count, id and length is as large as it can be. */
static void test_bad_commands(void)
{
    static const uint16_t cases[][3] = {
        { 0x0001, 4097, FAULT },
        { 0x0107, 7, INVALID }, { 0x0208, 4096, NO_SPACE },
        { 0x0209, 8, NO_ENTRY },
        { 0x0213, 0, NO_ENTRY }, { 0x0401, 4096, INVALID },
        { 0x0404, 4096, INVALID }, { 0x0408, 4096, INVALID },
        { 0x040f, 4096, INVALID }, { 0x0c30, 56, INVALID },
        { 0x0c31, 8, INVALID }, { 0x0c33, 4096, INVALID },
    };
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    Admin a = open_admin(f);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        memset(a.parameters, 0xff, sizeof(a.parameters));
        memset(a.data, 0xff, sizeof(a.data));
        EXPECT(cases[i][2], &a, cases[i][0], cases[i][1]);
    }
    stw_le_p(a.data, 0);
    EXPECT(INVALID, &a, 0x02a0, 4096);
    EXPECT(OK, &a, 0x0001, 0);
    write32(f, ATQ + TAIL, ADMIN_ENTRIES);
    g_assert_cmphex(read32(f, ATQ + LEN), ==, ADMIN_ENTRIES);
    g_assert_cmpuint(function_counter(f, "guest-errors"), ==,
                     ARRAY_SIZE(cases) + 2);
}

static void test_link_events(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    uint64_t ring = function_alloc(f, 4096), status = function_alloc(f, 4096);
    Admin a = open_admin(f);

    AWAIT(call(&a, 0x0607, 32) == OK && a.data[2] & 1);
    function_use_vector(f, MISC_VECTOR);
    write32(f, ARQ + BAL, ring);
    write32(f, ARQ + LEN, BIT(31) | ADMIN_ENTRIES);
    write32(f, PFINT_FW_CTL, BIT(30) | MISC_VECTOR);
    for (int i = 0; i < 2 * ADMIN_ENTRIES; i++) {
        uint64_t desc = ring + 32 * (i % ADMIN_ENTRIES);

        /* The event waits for its buffer. */
        function_set_link(f, i % 2);
        AWAIT(call(&a, 0x0607, 32) == OK && (a.data[2] & 1) == i % 2);
        qtest_writeq(f->qemu, desc, 4096ULL << 32);
        qtest_writel(f->qemu, desc + 28, status);
        write32(f, GLINT_DYN_CTL + 4 * MISC_VECTOR, 1);
        write32(f, ARQ + TAIL, (i + 1) % ADMIN_ENTRIES);
        AWAIT(function_interrupted(f, MISC_VECTOR));
        g_assert_cmphex(qtest_readq(f->qemu, desc), ==, 0x2006070003);
        g_assert_cmpuint(qtest_readb(f->qemu, status + 2) & 1, ==, i % 2);
    }
}

typedef struct Lan {
    Function *f;
    uint64_t tx, rx, out, in;
    unsigned sent, received;
} Lan;

static unsigned add_tx_queue(Function *f, uint64_t ring, unsigned entries)
{
    Admin a = open_admin(f);
    uint32_t parent = entry_point(&a);

    clear(&a);
    stq_le_p(a.data, 1ULL << 32 | parent);
    stq_le_p(a.data + 16, ring / 128);
    stl_le_p(a.data + 32, entries << 7);
    return call(&a, 0x0c30, 56);
}

/* With buffers of 128 bytes. Return QRX_CTRL. */
static uint32_t add_rx_queue(Function *f, uint64_t ring, unsigned entries)
{
    write32(f, QRX_CTRL, 0);
    write32(f, QRX_CONTEXT(1), ring / 128);
    write32(f, QRX_CONTEXT(2), entries << 25 | ring / 128 >> 32);
    write32(f, QRX_CONTEXT(3), 1 << 6 | entries >> 7);
    write32(f, QRX_CTRL, 1);
    return read32(f, QRX_CTRL);
}

static Lan open_lan(Function *f)
{
    Lan lan = {
        f, function_alloc(f, 4096), function_alloc(f, 4096),
        function_alloc(f, 4096), function_alloc(f, 4096),
    };

    g_assert_cmpuint(add_tx_queue(f, lan.tx, LAN_ENTRIES), ==, OK);
    g_assert_cmphex(add_rx_queue(f, lan.rx, LAN_ENTRIES), ==, 5);
    return lan;
}

static uint64_t put_tx(Lan *lan, uint64_t address, uint64_t flags)
{
    uint64_t desc = lan->tx + 16 * (lan->sent++ % LAN_ENTRIES);

    qtest_writeq(lan->f->qemu, desc, address);
    qtest_writeq(lan->f->qemu, desc + 8, flags);
    return desc;
}

static uint16_t sum_of(uint32_t sum, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i += 2) {
        sum += lduw_be_p(data + i);
    }
    return sum % 0xffff;
}

/* 200 bytes of TCP come back tagged, in segments that take two buffers each. */
static void exchange_segments(Lan *lan, uint8_t fill)
{
    uint8_t packet[254] = "\2hfi\0\1" "\2hfi\0\1" "\x08\0"
                          "\x45\0\0\0\0\1\0\0\x40\6\0\0" "\12\0\0\1\12\0\0\2";
    QTestState *qemu = lan->f->qemu;
    uint64_t last;

    packet[46] = 5 << 4;
    packet[47] = FIN_PUSH_ACK;
    memset(packet + 54, fill, 200);
    qtest_memwrite(qemu, lan->out, packet, sizeof(packet));
    for (int i = 0; i < 4; i++) {
        uint64_t desc = lan->rx + 32 * ((lan->received + i) % LAN_ENTRIES);

        qtest_writeq(qemu, desc, lan->in + 128 * i);
        qtest_writeq(qemu, desc + 8, 0);
    }
    write32(lan->f, QRX_TAIL, (lan->received + 4) % LAN_ENTRIES);
    put_tx(lan, 0, 100ULL << 50 | 200ULL << 30 | 0x11);
    put_tx(lan, lan->out, 54ULL << 34);
    last = put_tx(lan, lan->out + 54, 5ULL << 48 | 200ULL << 34 | 5 << 23 |
                                      7 << 16 | 0x16b0);
    write32(lan->f, QTX_DBELL, lan->sent % LAN_ENTRIES);
    g_assert_cmphex(qtest_readq(qemu, last + 8), ==, 0xf);

    for (int i = 0; i < 2; i++, lan->received += 2) {
        uint64_t desc = lan->rx + 32 * ((lan->received + 1) % LAN_ENTRIES);
        uint8_t frame[158];

        AWAIT(qtest_readq(qemu, desc + 8) == 3);
        g_assert_cmphex(qtest_readq(qemu, desc), ==, 30ULL << 32 | 2);
        qtest_memread(qemu, lan->in + 256 * i, frame, sizeof(frame));
        g_assert_cmpmem(frame + 12, 4, "\x81\0\0\5", 4);
        g_assert_cmpuint(lduw_be_p(frame + 20), ==, 140);
        g_assert_cmpuint(ldl_be_p(frame + 42), ==, 100 * i);
        g_assert_cmphex(frame[51], ==, i ? FIN_PUSH_ACK : ACK);
        g_assert_cmpuint(frame[157], ==, fill);
        g_assert_cmphex(sum_of(0, frame + 18, 20), ==, 0);
        g_assert_cmphex(sum_of(6 + 120, frame + 30, 128), ==, 0);
    }
}

static void test_ethernet(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    Lan lan = open_lan(f);

    for (int i = 0; i < LAN_ENTRIES; i++) {
        exchange_segments(&lan, i);
    }

    /* An MSS of 0 loses that packet alone. A bad address stops the queue. */
    put_tx(&lan, 0, 0x11);
    put_tx(&lan, lan.out, 254ULL << 34 | 0x1630);
    write32(f, QTX_DBELL, lan.sent % LAN_ENTRIES);
    g_assert_cmpuint(function_counter(f, "drop-tx-lan-malformed"), ==, 1);
    function_assert_last_drop(f, "drop-tx-lan-malformed");
    exchange_segments(&lan, 99);
    put_tx(&lan, UNMAPPED_ADDRESS, 60ULL << 34 | 0x30);
    write32(f, QTX_DBELL, lan.sent % LAN_ENTRIES);
    g_assert_cmpuint(function_counter(f, "guest-errors"), ==, 2);
}

/* Expect so many more mistakes, and then a device that recovers. */
static void expect_mistakes(Function *f, unsigned count)
{
    Lan lan;

    function_expect_mistakes(f, count);
    write32(f, PFGEN_CTRL, 1);
    lan = open_lan(f);
    exchange_segments(&lan, count);
    write32(f, PFGEN_CTRL, 1);
}

static void test_hostile_admin(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    uint64_t ring = function_alloc(f, 32 * MOST_ADMIN_ENTRIES);

    write32(f, ATQ + TAIL, 1);
    g_assert_cmpuint(read32(f, ATQ + HEAD), ==, 0);
    expect_mistakes(f, 0);

    write32(f, ATQ + LEN, BIT(31));
    write32(f, ATQ + TAIL, 1);
    g_assert_cmphex(read32(f, ATQ + LEN), ==, 0);
    expect_mistakes(f, 1);

    for (int i = 0; i < BAD_ADDRESSES; i++) {
        uint64_t bad = function_bad_address(f, i);
        Admin a = open_admin(f);

        qtest_writeq(f->qemu, a.ring, 16ULL << 32 | 0x0107 << 16 | 0x1000);
        qtest_writeq(f->qemu, a.ring + 24, ror64(bad, 32));
        write32(f, ATQ + TAIL, 1);
        g_assert_cmpuint(qtest_readw(f->qemu, a.ring + 6), ==, FAULT);
        write32(f, ATQ + BAL, bad);
        write32(f, ATQ + BAH, bad >> 32);
        write32(f, ATQ + TAIL, 2);
        g_assert_cmphex(read32(f, ATQ + LEN), ==, ADMIN_ENTRIES);
        expect_mistakes(f, 2);
    }

    for (int i = 0; i < MOST_ADMIN_ENTRIES; i++) {
        qtest_writew(f->qemu, ring + 32 * i + 2, 0x0001);
    }
    write32(f, ATQ + BAL, ring);
    write32(f, ATQ + LEN, UINT32_MAX >> 19 | BIT(31));
    function_set_running(f, false);
    write32(f, ATQ + TAIL, MOST_ADMIN_ENTRIES - 1);
    g_assert_cmpuint(read32(f, ATQ + HEAD), ==, COMMANDS_AT_ONCE);
    function_set_running(f, true);
    AWAIT(read32(f, ATQ + HEAD) == MOST_ADMIN_ENTRIES - 1);
    expect_mistakes(f, 0);
}

static void send_to_self(Lan *lan)
{
    qtest_memwrite(lan->f->qemu, lan->out, "\2hfi\0\1", 6);
    put_tx(lan, lan->out, 60ULL << 34 | 0x30);
    write32(lan->f, QTX_DBELL, lan->sent % LAN_ENTRIES);
}

static void test_hostile_sends(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    uint64_t zeros = function_alloc(f, 16 * MOST_LAN_ENTRIES);
    Lan lan;

    write32(f, QTX_DBELL, UINT32_MAX);
    expect_mistakes(f, 0);
    g_assert_cmpuint(add_tx_queue(f, zeros, 0), ==, INVALID);
    expect_mistakes(f, 1);

    /* A packet that never ends, and a tail outside the ring. */
    for (int beyond = 0; beyond < 2; beyond++) {
        g_assert_cmpuint(add_tx_queue(f, zeros, MOST_LAN_ENTRIES), ==, OK);
        write32(f, QTX_DBELL, MOST_LAN_ENTRIES - 1 + beyond);
        expect_mistakes(f, 1);
    }
    for (int i = 0; i < BAD_ADDRESSES; i++) {
        g_assert_cmpuint(add_tx_queue(f, function_bad_address(f, i), 8), ==,
                         OK);
        write32(f, QTX_DBELL, 1);
        expect_mistakes(f, 1);
        lan = open_lan(f);
        put_tx(&lan, function_bad_address(f, i), 60ULL << 34 | 0x30);
        write32(f, QTX_DBELL, 1);
        expect_mistakes(f, 1);
    }

    lan = open_lan(f);
    function_set_bus_master(f, false);
    send_to_self(&lan);
    function_set_bus_master(f, true);
    g_assert_cmphex(qtest_readq(f->qemu, lan.tx + 8) & 0xf, ==, 0);
    expect_mistakes(f, 1);
}

static void test_hostile_receives(void)
{
    g_autoptr(Function) f = function_start(ICE_DEVICE);
    Lan lan = open_lan(f);

    g_assert_cmphex(add_rx_queue(f, lan.rx, 0), ==, 0);
    send_to_self(&lan);
    AWAIT_COUNTER(f, "drop-rx-lan-disabled", 1);
    add_rx_queue(f, lan.rx, MOST_LAN_ENTRIES);
    write32(f, QRX_TAIL, MOST_LAN_ENTRIES);
    send_to_self(&lan);
    AWAIT_COUNTER(f, "drop-rx-lan-no-buffer", 1);
    expect_mistakes(f, 0);

    for (int i = 0; i < 2 * BAD_ADDRESSES; i++) {
        uint64_t bad = function_bad_address(f, i / 2);

        lan = open_lan(f);
        qtest_writeq(f->qemu, lan.rx, bad);
        add_rx_queue(f, i % 2 ? bad : lan.rx, LAN_ENTRIES);
        write32(f, QRX_TAIL, 1);
        send_to_self(&lan);
        AWAIT(read32(f, QRX_CTRL) == 0);
        expect_mistakes(f, 1);
    }
}

void add_ice_tests(void)
{
    qtest_add_func("/irdma-gen2/ice/not-modelled", test_not_modelled);
    qtest_add_func("/ice/firmware", test_firmware);
    qtest_add_func("/ice/package", test_package);
    qtest_add_func("/ice/scheduler", test_scheduler);
    qtest_add_func("/ice/bad-commands", test_bad_commands);
    qtest_add_func("/ice/link-events", test_link_events);
    qtest_add_func("/ice/ethernet", test_ethernet);
    qtest_add_func("/ice/hostile/admin", test_hostile_admin);
    qtest_add_func("/ice/hostile/sends", test_hostile_sends);
    qtest_add_func("/ice/hostile/receives", test_hostile_receives);
}
