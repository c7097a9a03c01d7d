/*
 * qtests of irdma-gen3-sim: its mailbox, Ethernet queues and error sequence
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "irdma-driver.h"

#define ARQ             0x08400000
#define ATQ             0x08400014
#define TX_TAIL         0x05000000
#define BUFFER_TAIL     0x03000000
#define PFGEN_CTRL      0x0840700c
#define MAILBOX_ENTRIES 4
#define LAN_ENTRIES     4
#define MOST_ENTRIES    16384
#define MAC             "\2hfi\0\1"
#define OP_EVENT        522

enum { BAL, BAH = 4, LEN = 8, HEAD = 12, TAIL = 16 };
enum { TX, RX, COMPLETIONS, BUFFERS, QUEUE_TYPES };

static struct {
    uint64_t atq, arq, request, reply;
    unsigned sent, received;
    uint8_t data[512];      /* of the last reply */
    size_t len;
} box;

static void open_mailbox(Function *f)
{
    box = (typeof(box)) {
        function_alloc(f, 4096), function_alloc(f, 4096),
        function_alloc(f, 4096), function_alloc(f, 4096),
    };
    for (int reg = LEN; reg <= TAIL; reg += 4) {
        write32(f, ATQ + reg, 0);
        write32(f, ARQ + reg, 0);
    }
    write32(f, ATQ + BAL, box.atq);
    write32(f, ATQ + LEN, BIT(31) | MAILBOX_ENTRIES);
    write32(f, ARQ + BAL, box.arq);
    write32(f, ARQ + LEN, BIT(31) | MAILBOX_ENTRIES);
}

static uint64_t put_descriptor(Function *f, uint64_t ring, unsigned position,
                               uint64_t buffer, size_t len, uint32_t opcode)
{
    uint64_t address = ring + 32 * (position % MAILBOX_ENTRIES);
    uint8_t desc[32] = { };

    stw_le_p(desc + 4, len);
    stl_le_p(desc + 8, opcode);
    stw_le_p(desc + 20, position + 100);
    stq_le_p(desc + 24, ror64(buffer, 32));
    qtest_memwrite(f->qemu, address, desc, sizeof(desc));
    return address;
}

static void send_message(Function *f, uint32_t opcode, const void *data,
                         size_t len)
{
    qtest_memwrite(f->qemu, box.request, data, len);
    put_descriptor(f, box.atq, box.sent++, box.request, len, opcode);
    write32(f, ATQ + TAIL, box.sent % MAILBOX_ENTRIES);
}

/* The buffer is posted only now, so the device must have held the message. */
static uint32_t receive_message(Function *f, uint32_t opcode)
{
    uint64_t desc = put_descriptor(f, box.arq, box.received++, box.reply,
                                   sizeof(box.data), 0);

    write32(f, ARQ + TAIL, box.received % MAILBOX_ENTRIES);
    AWAIT(qtest_readw(f->qemu, desc) & 1);
    g_assert_cmpuint(qtest_readl(f->qemu, desc + 8), ==, opcode);
    g_assert_cmpuint(qtest_readw(f->qemu, desc + 20), ==,
                     opcode == OP_EVENT ? 0 : box.sent + 99);
    box.len = qtest_readw(f->qemu, desc + 4);
    qtest_memread(f->qemu, box.reply, box.data, sizeof(box.data));
    return qtest_readl(f->qemu, desc + 12);
}

static uint32_t call(Function *f, uint32_t opcode, const void *data, size_t len)
{
    send_message(f, opcode, data, len);
    return receive_message(f, opcode);
}

static void map_vector(Function *f)
{
    uint8_t request[32] = { 14, [16] = 1, [20] = RDMA_VECTOR };

    open_mailbox(f);
    g_assert_cmpuint(call(f, 529, request, sizeof(request)), ==, 0);
}

static const Generation gen3 = {
    .device = "irdma-gen3-sim",
    .cqptail = 0x0bc00000,
    .cqpdb = 0x0bc00004,
    .ccqpstatus = 0x0bc00008,
    .ccqphigh = 0x0bc0000c,
    .ccqplow = 0x0bc00010,
    .cqack = 0x0bc00018,
    .aeqalloc = 0x0bc0001c,
    .cqperrcodes = 0x0bc00020,
    .wqealloc = 0x0c000000,
    .cqarm = 0x0c000040,
    .dyn_ctl = 0x08900000 + 0x1000 * RDMA_VECTOR,
    .long_cqes = true,
    .event_code_shift = 50,
    .map_vector = map_vector,
};

static void test_mailbox(void)
{
    g_autoptr(Function) f = function_start(gen3.device);
    uint8_t request[80] = { };

    open_mailbox(f);
    for (int i = 0; i < 3 * MAILBOX_ENTRIES; i++) {
        g_assert_cmpuint(call(f, 1, request, 8), ==, 0);
        g_assert_cmpmem(box.data, box.len, "\2\0\0\0\0\0\0", 8);
    }
    g_assert_cmpuint(call(f, 500, request, 79), ==, EINVAL);
    /* A list that claims more entries than the message holds. */
    stw_le_p(request + 4, UINT16_MAX);
    g_assert_cmpuint(call(f, 505, request, 80), ==, EINVAL);
    g_assert_cmpuint(call(f, 529, request, 15), ==, EINVAL);
    g_assert_cmpuint(call(f, 500, request, 80), ==, 0);
    g_assert_cmphex(box.data[24] & 1, ==, 1);

    write32(f, ATQ + TAIL, MAILBOX_ENTRIES);
    g_assert_cmphex(read32(f, ATQ + LEN), ==, MAILBOX_ENTRIES);
    g_assert_cmpuint(function_counter(f, "guest-errors"), ==, 4);
    write32(f, PFGEN_CTRL, 1);
    g_assert_cmphex(read32(f, ARQ + LEN), ==, 0);
}

static void test_not_modelled(void)
{
    g_autoptr(Function) f = function_start(gen3.device);
    uint8_t request[160] = { 99 };

    open_mailbox(f);
    /* Loopback, an RDMA operation, and a vport with single queues. */
    g_assert_cmpuint(call(f, 534, request, 8), ==, ESRCH);
    g_assert_cmpuint(call(f, 529, request, 16), ==, ESRCH);
    g_assert_cmpuint(call(f, 501, request, sizeof(request)), ==, EINVAL);
    write32(f, 0x0840600c, 1);
    g_assert_cmphex(read32(f, 0x08406010), ==, 0);
    g_assert_cmpuint(function_counter(f, "not-modelled"), ==, 5);
    function_expect_mistakes(f, 0);
}

static void expect_link(Function *f, bool up)
{
    g_assert_cmpuint(receive_message(f, OP_EVENT), ==, 0);
    g_assert_cmpuint(box.data[12], ==, up);
}

static uint32_t configure_queue(Function *f, unsigned type, uint64_t ring,
                                unsigned entries)
{
    uint8_t config[112] = { [4] = 1 };
    bool receives = type % 2;
    uint8_t *entry = config + (receives ? 32 : 16);

    stq_le_p(entry, ring);
    entry[8] = type;
    if (receives) {
        stl_le_p(entry + 20, 64);   /* the buffers' size */
        stl_le_p(entry + 24, 1500);
    }
    stw_le_p(entry + (receives ? 28 : 24), entries);
    return call(f, 505 + receives, config, sizeof(config));
}

static void create_vport(Function *f)
{
    uint8_t request[160] = { [2] = 1, [4] = 1 };

    open_mailbox(f);
    g_assert_cmpuint(call(f, 501, request, sizeof(request)), ==, 0);
    g_assert_cmpmem(box.data + 24, 6, MAC, 6);
}

static Function *start_with_link(void)
{
    Function *f = function_start(gen3.device);

    create_vport(f);
    expect_link(f, true);
    return f;
}

/* Reset the function, and start a vport on new rings. */
static void open_vport(Function *f, uint64_t *rings)
{
    uint8_t request[8] = { };

    write32(f, PFGEN_CTRL, 1);
    /* As a driver does that has yet to learn of the reset. */
    write32(f, TX_TAIL, 3);
    create_vport(f);
    for (int type = 0; type < QUEUE_TYPES; type++) {
        uint8_t enable[32] = { [8] = 1, [16] = type };

        rings[type] = function_alloc(f, 4096);
        g_assert_cmpuint(configure_queue(f, type, rings[type], LAN_ENTRIES), ==,
                         0);
        g_assert_cmpuint(call(f, 507, enable, sizeof(enable)), ==, 0);
    }
    g_assert_cmpuint(call(f, 503, request, 8), ==, 0);
    expect_link(f, true);
}

/* A frame to our own address comes back, spread over two buffers. */
static void test_ethernet(void)
{
    g_autoptr(Function) f = start_with_link();
    uint8_t frame[100] = MAC, back[100];
    uint64_t out = function_alloc(f, 4096), in = function_alloc(f, 4096);
    uint64_t rings[QUEUE_TYPES];
    QTestState *qemu = f->qemu;

    open_vport(f, rings);
    /* This wakes the device, which must find nothing to send. */
    function_set_link(f, true);
    settle();
    g_assert_cmpuint(function_counter(f, "guest-errors"), ==, 0);
    for (uint64_t i = 0; i < 3 * LAN_ENTRIES; i++) {
        uint64_t last = rings[RX] + 32 * ((2 * i + 1) % LAN_ENTRIES);

        for (int half = 0; half < 2; half++) {
            uint64_t desc = rings[BUFFERS] +
                            32 * ((2 * i + half) % LAN_ENTRIES);

            qtest_writeq(qemu, desc, 2 * i + half);
            qtest_writeq(qemu, desc + 8, in + 64 * half);
        }
        write32(f, BUFFER_TAIL, (2 * i + 2) % LAN_ENTRIES);
        frame[99] = i;
        qtest_memwrite(qemu, out, frame, sizeof(frame));
        qtest_writeq(qemu, rings[TX] + 16 * (i % LAN_ENTRIES), out);
        qtest_writeq(qemu, rings[TX] + 16 * (i % LAN_ENTRIES) + 8,
                     sizeof(frame) << 48 | i << 32 | 0x2c);
        write32(f, TX_TAIL, (i + 1) % LAN_ENTRIES);

        AWAIT_COUNTER(f, "rx-lan-unicast", i + 1);
        g_assert_cmphex(qtest_readl(qemu, rings[COMPLETIONS] +
                                          8 * (i % LAN_ENTRIES)),
                        ==, i << 16 | !(i / LAN_ENTRIES % 2) << 15 | 2 << 11);
        g_assert_cmphex(qtest_readw(qemu, last + 4), ==,
                        !(2 * i / LAN_ENTRIES % 2) << 14 | 36);
        g_assert_cmphex(qtest_readq(qemu, last + 8), ==, (2 * i + 1) << 32 | 3);
        qtest_memread(qemu, in, back, sizeof(back));
        g_assert_cmpmem(back, sizeof(back), frame, sizeof(frame));
    }

    /* Both changes are told, though neither could be at the time. */
    function_set_link(f, false);
    AWAIT_COUNTER(f, "link-downs", 1);
    function_set_link(f, true);
    expect_link(f, false);
    expect_link(f, true);
}

static void test_hostile_mailbox(void)
{
    g_autoptr(Function) f = function_start(gen3.device);
    uint8_t request[8] = { };

    write32(f, ATQ + TAIL, 1);
    write32(f, ARQ + TAIL, 1);
    function_expect_mistakes(f, 0);
    write32(f, ATQ + LEN, BIT(31));
    write32(f, ATQ + TAIL, 1);
    g_assert_cmphex(read32(f, ATQ + LEN), ==, 0);
    function_expect_mistakes(f, 1);

    for (int i = 0; i < BAD_ADDRESSES; i++) {
        uint64_t bad = function_bad_address(f, i);

        /* A request's buffer, and then a reply's. */
        write32(f, PFGEN_CTRL, 1);
        open_mailbox(f);
        put_descriptor(f, box.atq, box.sent++, bad, 8, 1);
        write32(f, ATQ + TAIL, box.sent);
        g_assert_cmpuint(receive_message(f, 1), ==, EINVAL);
        send_message(f, 1, request, 8);
        put_descriptor(f, box.arq, box.received, bad, 8, 0);
        write32(f, ARQ + TAIL, ++box.received);
        g_assert_cmpuint(qtest_readl(f->qemu, box.arq + 32 + 12), ==, EIO);
        g_assert_cmpuint(call(f, 1, request, 8), ==, 0);

        write32(f, ATQ + BAL, bad);
        write32(f, ATQ + BAH, bad >> 32);
        send_message(f, 1, request, 8);
        g_assert_cmphex(read32(f, ATQ + LEN), ==, MAILBOX_ENTRIES);
        function_expect_mistakes(f, 3);
    }
}

static void send_to_self(Function *f, const uint64_t *rings, uint64_t out,
                         uint64_t in)
{
    qtest_writeq(f->qemu, rings[BUFFERS] + 8, in);
    write32(f, BUFFER_TAIL, 1);
    qtest_writeq(f->qemu, rings[TX], out);
    qtest_writeq(f->qemu, rings[TX] + 8, 60ULL << 48 | 0x2c);
    write32(f, TX_TAIL, 1);
}

static void test_hostile_ethernet(void)
{
    g_autoptr(Function) f = start_with_link();
    uint64_t rings[QUEUE_TYPES], frame = function_alloc(f, 4096), received;

    qtest_memwrite(f->qemu, frame, MAC, 6);
    write32(f, TX_TAIL, UINT32_MAX);
    write32(f, BUFFER_TAIL, UINT32_MAX);
    open_vport(f, rings);
    g_assert_cmpuint(configure_queue(f, TX, frame, 0), ==, EINVAL);
    g_assert_cmpuint(configure_queue(f, RX, frame, MOST_ENTRIES + 1), ==,
                     EINVAL);
    g_assert_cmpuint(configure_queue(f, TX, rings[TX], MOST_ENTRIES), ==, 0);
    write32(f, TX_TAIL, MOST_ENTRIES);
    function_expect_mistakes(f, 3);

    for (int i = 0; i < BAD_ADDRESSES; i++) {
        uint64_t bad = function_bad_address(f, i);

        /* Each ring in turn, and then each buffer. */
        for (int type = 0; type < QUEUE_TYPES + 2; type++) {
            open_vport(f, rings);
            if (type < QUEUE_TYPES) {
                g_assert_cmpuint(configure_queue(f, type, bad, LAN_ENTRIES), ==,
                                 0);
            }
            send_to_self(f, rings, type == QUEUE_TYPES ? bad : frame,
                         type > QUEUE_TYPES ? bad : frame);
            function_expect_mistakes(f, 1);
        }
    }

    open_vport(f, rings);
    function_set_bus_master(f, false);
    send_to_self(f, rings, frame, frame);
    function_expect_mistakes(f, 1);
    function_set_bus_master(f, true);
    open_vport(f, rings);
    received = function_counter(f, "rx-lan-unicast");
    send_to_self(f, rings, frame, frame);
    AWAIT_COUNTER(f, "rx-lan-unicast", received + 1);
}

/* An event, then the command, and then a CQE for each WQE not yet reported. */
static void test_error_sequence(void)
{
    g_autoptr(Irdma) d = irdma_open(&gen3, "");
    Qp qp = connect_qp(d, 4, 4), other = connect_qp(d, 5, 5);
    const uint64_t both = R_HDR_FLUSH_SQ_MASK | R_HDR_FLUSH_RQ_MASK;
    uint64_t event[2];

    post_send(d, &qp, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
    post_send(d, &qp, WQE_OP_WRITE, 0, KEY, 8);
    post_send(d, &qp, WQE_OP_NOP, 0, 0, 0);
    post_send(d, &qp, WQE_OP_WRITE, 0, KEY + 1, 8);
    for (int i = 4; i < WQ_QUANTA; i++) {
        post_send(d, &qp, WQE_OP_WRITE, 0, KEY, 8);
    }
    post_receive(d, &qp, 8);
    AWAIT(ring_take(d->f, &d->aeq, event, 1));
    g_assert_cmphex(event[0], ==, QP_COOKIE);
    g_assert_cmphex(event[1], ==, 0x106ULL << 50 | 3ULL << 32 | 6ULL << 29 |
                                  AE_SOURCE_SQ << 25 | 4);
    expect_cqe(d, 4, 0, 0);
    expect_no_cqe(d);

    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_ERROR), ==, CQP_OK);
    g_assert_cmphex(command(d, CQP_OP_FLUSH_WQES,
                            4 | both | R_HDR_FLUSH_ERR_SQ_IDX_VALID_MASK,
                            (uint64_t[8]) { [2] = 0x0001000200010001,
                                            [5] = 3ULL << 32 }),
                    ==, CQP_SQ_FLUSHED);
    expect_cqe(d, 4, 1, CQE_FLUSHED);
    expect_cqe(d, 4, 3, 0x00010002);
    for (int i = 4; i < 7; i++) {
        expect_cqe(d, 4, i, CQE_FLUSHED);
    }
    /* The CQ was full, so the rest has waited. */
    expect_no_cqe(d);
    qtest_clock_step(d->f->qemu, 10 * SCALE_MS);
    expect_cqe(d, 4, 7, CQE_FLUSHED);
    g_assert_false(expect_cqe(d, 4, 0, CQE_FLUSHED) & R_CQE_SQ_MASK);

    post_send(d, &qp, WQE_OP_WRITE, 0, KEY, 8);
    g_assert_true(expect_cqe(d, 4, 0, CQE_FLUSHED) & R_CQE_SQ_MASK);
    post_send(d, &other, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
    expect_cqe(d, 5, 0, 0);
    expect_no_cqe(d);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    qtest_add_func("/irdma-gen3/idpf-not-modelled", test_not_modelled);
    add_irdma_tests("irdma-gen3", &gen3);
    qtest_add_func("/irdma-gen3/mailbox", test_mailbox);
    qtest_add_func("/irdma-gen3/ethernet", test_ethernet);
    qtest_add_func("/irdma-gen3/hostile/mailbox", test_hostile_mailbox);
    qtest_add_func("/irdma-gen3/hostile/ethernet", test_hostile_ethernet);
    qtest_add_func("/irdma-gen3/error-sequence", test_error_sequence);
    return g_test_run();
}
