/*
 * Tests of the RoCEv2 engine
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "roce-rig.h"

#define SEEDS       25
#define OPERATIONS  200
#define SLOT        (8 * KiB)
/* After a slot for each operation of each end. */
#define COUNTER     (2 * OPERATIONS * SLOT)
#define WINDOW_KEY  0x5600
#define FAST_KEY    0x7700

typedef struct Operation {
    RoceVerb verb;
    uint32_t len;
    uint8_t data[SLOT];
} Operation;

static void plan(Rig *rig, int index, Operation *ops)
{
    End *end = &rig->ends[index], *peer = &rig->ends[!index];

    for (int i = 0; i < OPERATIONS; i++) {
        uint64_t slot = (index * OPERATIONS + i) * SLOT;
        Operation *op = &ops[i];
        RoceSend *send;

        op->verb = g_rand_int_range(rig->random, 0, ROCE_VERB_FETCH_ADD + 1);
        op->len = g_rand_boolean(rig->random) ?
                  g_rand_int_range(rig->random, 0, SLOT) :
                  g_rand_int_range(rig->random, 0, 4) * RIG_MTU;
        for (int at = 0; at < SLOT; at += 4) {
            stl_le_p(op->data + at, g_rand_int(rig->random));
        }
        if (op->verb > ROCE_VERB_READ) {
            op->verb = ROCE_VERB_FETCH_ADD;
            rig_post(end, op->verb, slot, 8, COUNTER)->operand = 1;
            continue;
        }
        rig_write(op->verb == ROCE_VERB_READ ? peer : end, slot, op->data,
                  op->len);
        send = rig_post(end, op->verb, slot, op->len, slot);
        send->has_immediate = op->verb != ROCE_VERB_READ &&
                              g_rand_boolean(rig->random);
        send->read_fence = !g_rand_int_range(rig->random, 0, 20);
        if (op->verb == ROCE_VERB_SEND || send->has_immediate) {
            rig_post_receive(peer, slot, SLOT);
        }
    }
}

/* Each atomic adds 1, so one that ran twice or out of turn shows. */
static void verify(Rig *rig, int index, const Operation *ops)
{
    End *end = &rig->ends[index], *peer = &rig->ends[!index];
    uint8_t data[SLOT], expected[SLOT];
    uint64_t atomics = 0;

    g_assert_cmpint(end->error, ==, ROCE_OK);
    g_assert_cmpuint(end->sent, ==, OPERATIONS);
    g_assert_cmpuint(end->received, ==, end->posted[1]);
    for (int i = 0; i < OPERATIONS; i++) {
        const Operation *op = &ops[i];

        memset(expected, 0, SLOT);
        if (op->verb == ROCE_VERB_FETCH_ADD) {
            stq_le_p(expected, atomics++);
        } else {
            memcpy(expected, op->data, op->len);
        }
        rig_read(op->verb >= ROCE_VERB_READ ? end : peer,
                 (index * OPERATIONS + i) * SLOT, data, SLOT);
        g_assert_cmpmem(data, SLOT, expected, SLOT);
    }
    rig_read(peer, COUNTER, data, 8);
    g_assert_cmpuint(ldq_le_p(data), ==, atomics);
}

static void test_delivery(const void *percent)
{
    g_autofree Operation *ops = g_new(Operation, 2 * OPERATIONS);
    uint64_t repeats = 0;

    for (int seed = 0; seed < SEEDS; seed++) {
        /* Every run passes the end of the PSNs, each at another place. */
        g_autoptr(Rig) rig = rig_new(seed, ROCE_PSN_MASK - 11 * seed, seed % 2);

        g_test_message("seed %d", seed);
        rig->misfortune = GPOINTER_TO_INT(percent) / 100.0;
        plan(rig, 0, ops);
        plan(rig, 1, ops + OPERATIONS);
        rig_run(rig);
        verify(rig, 0, ops);
        verify(rig, 1, ops + OPERATIONS);
        g_assert_cmpuint(rig->ends[0].qp.responder.expected, <, 0x10000);
        repeats += rig->ends[0].engine.counters[ROCE_TX_RETRANSMISSIONS];
    }
    g_assert_cmpint(repeats != 0, ==, percent != NULL);
}

static void test_retries(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig->misfortune = 1;
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0);
    rig_run(rig);
    g_assert_cmpint(a->error, ==, ROCE_ERROR_RETRIES);
    g_assert_cmpuint(a->engine.counters[ROCE_TX_IPV4_PACKETS], ==, 8);
    g_assert_cmpint(rig->now, ==, 8 * RIG_TIMEOUT);
    g_assert_cmpint(b->error, ==, ROCE_OK);
}

/* From deadline to deadline of the first end, with no doorbell. */
static void run_until(Rig *rig, int64_t time)
{
    RoceEngine *engine = &rig->ends[0].engine;

    for (int i = 0; engine->deadline <= time; i++) {
        g_assert_cmpint(i, <, 100000);
        rig->now = MAX(rig->now, engine->deadline);
        roce_work(engine);
    }
    rig->now = time;
}

/* It has no retry to spare, and its peer has not read the request. */
static End *write_to_stalled_peer(Rig *rig)
{
    End *a = &rig->ends[0];

    a->qp.retry_limit = 0;
    rig->ends[1].is_away = true;
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0);
    rig_settle(rig);
    return a;
}

/* The answer to the roll call comes before the acknowledgement. */
static void bring_back_peer(Rig *rig)
{
    rig->ends[1].is_away = false;
    roce_calls_ended(&rig->ends[0].engine);
    roce_work(&rig->ends[0].engine);
}

static void test_peer_stalls(void)
{
    for (int64_t stall = RIG_TIMEOUT; stall < WIRE_LONGEST_STALL; stall *= 2) {
        g_autoptr(Rig) rig = rig_new(1, 0, true);
        End *a = write_to_stalled_peer(rig);

        run_until(rig, stall);
        bring_back_peer(rig);
        rig_settle(rig);
        g_assert_cmpint(a->error, ==, ROCE_OK);
        g_assert_cmpuint(a->sent, ==, 1);
        g_assert_cmpuint(a->engine.counters[ROCE_STALL_WAITS], ==, 1);
    }
}

static void test_loss_counts_after_stall(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a;

    rig->misfortune = 1;
    a = write_to_stalled_peer(rig);
    run_until(rig, 30 * RIG_TIMEOUT);
    bring_back_peer(rig);
    rig_run(rig);
    g_assert_cmpint(a->error, ==, ROCE_ERROR_RETRIES);
    g_assert_cmpint(rig->now, ==, 31 * RIG_TIMEOUT);
}

/* The timer is long overdue, and the peer's reply is yet to be read. */
static void test_own_stall(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = write_to_stalled_peer(rig);

    rig->ends[1].is_away = false;
    run_until(rig, RIG_TIMEOUT - 1);
    rig->now += 500 * RIG_TIMEOUT;
    roce_work(&a->engine);
    rig_settle(rig);
    g_assert_cmpint(a->error, ==, ROCE_OK);
    g_assert_cmpuint(a->sent, ==, 1);
    g_assert_cmpuint(a->engine.counters[ROCE_STALL_WAITS], ==, 1);
}

static void test_dead_peer(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = write_to_stalled_peer(rig);

    rig->ends[1].is_dead = true;
    rig_run(rig);
    g_assert_cmpint(a->error, ==, ROCE_ERROR_RETRIES);
    g_assert_cmpint(rig->now, ==, RIG_TIMEOUT);
    g_assert_cmpuint(a->engine.counters[ROCE_STALL_WAITS], ==, 0);
}

/* One peer never answers, and another always answers late. */
static void test_stalls_are_bounded(void)
{
    for (int answers = 0; answers < 2; answers++) {
        g_autoptr(Rig) rig = rig_new(1, 0, true);
        End *a = write_to_stalled_peer(rig);

        while (!a->error) {
            g_assert_cmpint(rig->now, <=, WIRE_LONGEST_STALL);
            run_until(rig, rig->now + 10 * RIG_TIMEOUT);
            if (answers) {
                bring_back_peer(rig);
                rig->ends[1].is_away = true;
            }
        }
        g_assert_cmpint(a->error, ==, ROCE_ERROR_RETRIES);
        g_assert_cmpint(rig->now, >=, WIRE_LONGEST_STALL);
    }
}

static void test_rnr(void)
{
    static const int microseconds[32] = {
        [0] = 655360, [1] = 10, [2] = 20, [3] = 30, [4] = 40, [5] = 60,
        [12] = 640, [13] = 960, [31] = 491520,
    };

    for (int code = 0; code < ARRAY_SIZE(microseconds); code++) {
        g_autoptr(Rig) rig = rig_new(1, 0, true);
        End *a = &rig->ends[0], *b = &rig->ends[1];

        a->qp.rnr_retry_limit = 2;
        b->qp.rnr_timer = code;
        rig_post(a, ROCE_VERB_SEND, 0, 3000, 0);
        rig_run(rig);
        g_assert_cmpint(a->error, ==, ROCE_ERROR_RNR_RETRIES);
        g_assert_cmpuint(b->engine.counters[ROCE_TX_RNR_NAKS], ==, 3);
        if (microseconds[code]) {
            g_assert_cmpint(rig->now, ==, 2LL * microseconds[code] * SCALE_US);
        }
    }
}

static void test_late_receive(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig_post(a, ROCE_VERB_WRITE, 0, 3000, 0)->has_immediate = true;
    rig_settle(rig);
    g_assert_cmpuint(a->sent, ==, 0);
    rig_post_receive(b, 0, 0);
    rig_run(rig);
    g_assert_cmpuint(a->sent, ==, 1);
    g_assert_cmpuint(b->arrival.length, ==, 3000);
}

/* Only @a runs, so nothing is ever answered. */
static unsigned packets_unanswered(End *a, End *b)
{
    roce_qp_doorbell(&a->qp);
    while (roce_work(&a->engine)) {
        g_assert_cmpuint(b->inbox.length, <, 1000);
    }
    return b->inbox.length;
}

static void test_window(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig_post(a, ROCE_VERB_WRITE, 0, 100 * RIG_MTU, 0);
    g_assert_cmpuint(packets_unanswered(a, b), ==, RIG_WINDOW);
    rig_settle(rig);
    g_assert_cmpuint(a->sent, ==, 1);
}

static void test_read_limit(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    for (int i = 0; i < 10; i++) {
        rig_post(a, ROCE_VERB_READ, 0, 8, 0);
    }
    g_assert_cmpuint(packets_unanswered(a, b), ==, a->qp.max_reads);
}

static void test_fence(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig_post(a, ROCE_VERB_READ, 0, 8, 0);
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0);
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0)->read_fence = true;
    g_assert_cmpuint(packets_unanswered(a, b), ==, 2);
    rig_settle(rig);
    g_assert_cmpuint(a->sent, ==, 3);
}

static void test_blocked_wire(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig->blocked = true;
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0);
    g_assert_cmpuint(packets_unanswered(a, b), ==, 0);
    g_assert_cmpint(a->qp.deadline, ==, 0);
    rig->blocked = false;
    roce_work(&a->engine);
    g_assert_cmpuint(b->inbox.length, ==, 1);
}

static void test_drain(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0);
    packets_unanswered(a, b);
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0);
    roce_qp_drain(&a->qp);
    g_assert_false(a->drained);
    rig_settle(rig);
    g_assert_true(a->drained);
    g_assert_cmpuint(a->sent, ==, 1);
    roce_qp_resume(&a->qp);
    rig_settle(rig);
    g_assert_cmpuint(a->sent, ==, 2);
}

static void test_error_waits_its_turn(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig_post(a, ROCE_VERB_READ, 0, 5000, 0);
    rig_post(a, ROCE_VERB_WRITE, RIG_MEMORY - 4999, 5000, 0);
    rig_settle(rig);
    g_assert_cmpuint(a->sent, ==, 1);
    g_assert_cmpint(a->error, ==, ROCE_ERROR_KEY_BOUNDS);
    g_assert_cmpuint(b->engine.counters[ROCE_RX_IPV4_PACKETS], ==, 1);
}

static void test_unreadable_receive(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];

    rig_post_receive(b, 0, 0);
    ((RoceReceive *)g_queue_peek_head(&b->receives))->error = ROCE_ERROR_DMA;
    rig_post(a, ROCE_VERB_WRITE, 0, 8, 0)->has_immediate = true;
    rig_settle(rig);
    g_assert_cmpuint(b->received, ==, 0);
    g_assert_cmpint(b->error, ==, ROCE_ERROR_DMA);
    g_assert_cmpint(b->side, ==, ROCE_SIDE_RECEIVE);
    g_assert_cmpint(a->error, ==, ROCE_ERROR_REMOTE_OPERATION);
}

/* Software stops a QP that owes a read, with or without a failure after it. */
static void test_stop_ends_reads(void)
{
    for (int failed = 0; failed < 2; failed++) {
        g_autoptr(Rig) rig = rig_new(1, 0, true);
        End *a = &rig->ends[0], *b = &rig->ends[1];

        rig_post(a, ROCE_VERB_READ, 0, 5000, 0);
        rig_post(a, ROCE_VERB_WRITE, 0, 8, 0)->key += failed;
        packets_unanswered(a, b);
        rig->blocked = true;
        rig_settle(rig);
        roce_qp_stop(&b->qp);
        rig->blocked = false;
        rig_run(rig);
        g_assert_cmpuint(a->sent, ==, failed);
        g_assert_cmpint(a->error, ==, failed ? ROCE_ERROR_REMOTE_ACCESS :
                                               ROCE_ERROR_RETRIES);
    }
}

/* Behind a write that nobody answers, each QP holds as much as it may. */
static void test_sends_held(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];
    g_autofree RoceQp *qps = g_new0(RoceQp, 66);

    rig_settle(rig);
    for (int i = 0; i < 66; i++) {
        if (i == 65) {
            roce_qp_stop(&qps[0]);
            roce_qp_stop(&qps[1]);
        }
        qps[i].pd = RIG_PD;
        roce_qp_add(&a->engine, &qps[i], 100 + i, false);
        roce_qp_start_receiving(&qps[i], 0, RIG_MTU);
        roce_qp_start_sending(&qps[i], 0);
        for (int j = 0; j < 600; j++) {
            rig_post(a, j ? ROCE_VERB_NOTHING : ROCE_VERB_WRITE, 0, 8, 0);
        }
        while (roce_work(&a->engine)) {
            g_assert_cmpuint(b->inbox.length, <=, i + 1);
        }
        g_assert_cmpuint(600 - a->sends.length, ==, i == 64 ? 8 : 512);
        g_queue_clear_full(&a->sends, g_free);
    }
    for (int i = 0; i < 66; i++) {
        roce_qp_remove(&qps[i]);
    }
}

static void test_fast_region(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];
    RoceSend *send = rig_post(b, ROCE_VERB_REGISTER, 0, 0, 0);

    roce_key_add(&b->engine, FAST_KEY, RIG_PD, ROCE_KEY_FAST_REGION);
    b->qp.privileged = true;
    send->key = FAST_KEY + 1;
    send->region = (RoceRegion) {
        5000, 100, ROCE_ACCESS_REMOTE_WRITE, .pages.root = 64,
    };
    rig_settle(rig);
    rig_write(a, 0, "abc", 4);
    rig_post(a, ROCE_VERB_WRITE, 0, 4, 5010)->key = FAST_KEY + 1;
    rig_settle(rig);
    g_assert_cmpstr((char *)b->memory + 74, ==, "abc");

    rig_post(b, ROCE_VERB_INVALIDATE, 0, 0, 0)->key = FAST_KEY + 1;
    rig_settle(rig);
    rig_post(a, ROCE_VERB_WRITE, 0, 4, 5010)->key = FAST_KEY + 1;
    rig_settle(rig);
    g_assert_cmpuint(b->sent, ==, 2);
    g_assert_cmpint(b->error, ==, ROCE_ERROR_KEY_INVALID);
}

static void test_remote_keys(void)
{
    static const struct {
        uint32_t key;
        uint64_t address;
        RoceError error;
    } cases[] = {
        { 0, 0, ROCE_ERROR_KEY_UNALLOCATED },
        { RIG_KEY + 1, 0, ROCE_ERROR_KEY_TAG },
        { RIG_KEY, RIG_MEMORY - 7, ROCE_ERROR_KEY_BOUNDS },
        { RIG_KEY, UINT64_MAX - 3, ROCE_ERROR_KEY_WRAP },
        { FAST_KEY, 0, ROCE_ERROR_KEY_INVALID },
        { WINDOW_KEY, 0, ROCE_ERROR_KEY_PD },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autoptr(Rig) rig = rig_new(1, 0, true);
        End *a = &rig->ends[0], *b = &rig->ends[1];

        roce_key_add(&b->engine, FAST_KEY, RIG_PD, ROCE_KEY_FAST_REGION);
        roce_key_add(&b->engine, WINDOW_KEY, RIG_PD + 1, ROCE_KEY_REGION);
        rig_post(a, ROCE_VERB_WRITE, 0, 8, cases[i].address)->key =
            cases[i].key;
        rig_settle(rig);
        g_assert_cmpint(b->error, ==, cases[i].error);
        g_assert_cmpint(a->error, ==, ROCE_ERROR_REMOTE_ACCESS);
    }
}

static void test_bound_window(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];
    RoceKey *parent = roce_key_find(&b->engine, RIG_KEY);
    RoceSend *send = rig_post(b, ROCE_VERB_BIND, 0, 0, 0);
    char text[4];

    roce_key_add(&b->engine, WINDOW_KEY, RIG_PD, ROCE_KEY_WINDOW_2);
    send->key = WINDOW_KEY + 1;
    send->parent_key = RIG_KEY;
    send->window = ROCE_KEY_WINDOW_2;
    send->zero_based = true;
    send->region = (RoceRegion) { 5000, 100, ROCE_ACCESS_REMOTE_WRITE };
    rig_settle(rig);
    g_assert_false(roce_key_remove(&b->engine, parent));

    rig_write(a, 0, "abc", 4);
    rig_post(a, ROCE_VERB_WRITE, 0, 4, 96)->key = WINDOW_KEY + 1;
    send = rig_post(a, ROCE_VERB_SEND, 0, 0, 0);
    send->invalidates = true;
    send->immediate = WINDOW_KEY + 1;
    rig_post_receive(b, 0, 0);
    rig_settle(rig);
    rig_read(b, 5096, text, 4);
    g_assert_cmpstr(text, ==, "abc");
    g_assert_true(roce_key_remove(&b->engine, parent));
}

static size_t forge(End *from, const RoceHeader *header, uint8_t *frame)
{
    RocePacket built;

    memset(frame, 0, ROCE_MAX_FRAME);
    roce_build(frame, &from->qp.path, header, &built);
    return roce_seal(frame, &built);
}

static void test_invalid_requests(void)
{
    static const RoceHeader requests[] = {
        { .opcode = 0x1c },     /* FLUSH */
        { .opcode = ROCE_SEND_MIDDLE, .length = RIG_MTU },
        { .opcode = ROCE_WRITE_LAST, .length = 4 },
        { .opcode = ROCE_SEND_FIRST, .length = RIG_MTU - 4 },
        { .opcode = ROCE_SEND_ONLY, .length = RIG_MTU + 4 },
        { .opcode = ROCE_WRITE_ONLY, .dma_length = 4, .length = 8 },
        { .opcode = ROCE_WRITE_FIRST, .dma_length = 4, .length = RIG_MTU },
        { .opcode = ROCE_WRITE_FIRST, .dma_length = ROCE_MAX_MESSAGE + 1,
          .length = RIG_MTU },
        { .opcode = ROCE_READ_REQUEST, .dma_length = UINT32_MAX },
        { .opcode = ROCE_FETCH_ADD, .address = 4 },
    };

    for (int i = 0; i < ARRAY_SIZE(requests); i++) {
        g_autoptr(Rig) rig = rig_new(1, 0, true);
        End *a = &rig->ends[0], *b = &rig->ends[1];
        RoceHeader header = requests[i];
        uint8_t frame[ROCE_MAX_FRAME];
        RocePacket reply;
        GBytes *bytes;

        header.qp = RIG_QP;
        header.key = RIG_KEY;
        roce_receive(&b->engine, frame, forge(a, &header, frame));
        roce_work(&b->engine);
        g_assert_cmpint(b->error, ==, ROCE_ERROR_REQUEST);
        bytes = g_queue_peek_head(&a->inbox);
        roce_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                   &reply);
        g_assert_cmphex(reply.header.syndrome, ==, ROCE_NAK_INVALID_REQUEST);
    }
}

static uint64_t drops(const End *end)
{
    uint64_t total = 0;

    for (int i = ROCE_DROP_MALFORMED; i < ROCE_COUNTER_COUNT; i++) {
        total += end->engine.counters[i];
    }
    return total;
}

/* Each is either not RoCE at all, or dropped under a counter. */
static void expect_harmless(End *end, const uint8_t *frame, size_t len)
{
    g_autofree uint8_t *exact = g_memdup2(frame, len);
    uint64_t before = drops(end);
    bool taken = roce_receive(&end->engine, exact, len);

    g_assert_cmpuint(drops(end) - before, ==, taken);
}

static void test_damaged_frames(void)
{
    g_autoptr(Rig) rig = rig_new(1, 0, true);
    End *a = &rig->ends[0], *b = &rig->ends[1];
    RoceHeader header = {
        ROCE_WRITE_ONLY, .qp = RIG_QP, .key = RIG_KEY, .dma_length = 9,
        .length = 9,
    };
    uint8_t frame[ROCE_MAX_FRAME];
    size_t len = forge(a, &header, frame);

    for (size_t cut = 1; cut < len; cut++) {
        expect_harmless(b, frame, cut);
    }
    /* The ICRC leaves out the MACs, the UDP checksum and byte 4 of the BTH. */
    for (size_t at = 12; at < len; at++) {
        if (at != 40 && at != 41 && at != 46) {
            frame[at] ^= 0x10;
            expect_harmless(b, frame, len);
            frame[at] ^= 0x10;
        }
    }
    header.qp++;
    expect_harmless(b, frame, forge(a, &header, frame));
    header.qp--;
    expect_harmless(b, frame, forge(b, &header, frame));
    header.opcode = ROCE_ACKNOWLEDGE;
    expect_harmless(b, frame, forge(a, &header, frame));
    header.opcode = ROCE_UD_SEND;
    expect_harmless(b, frame, forge(a, &header, frame));

    g_assert_cmpuint(b->engine.counters[ROCE_RX_WRITES], ==, 0);
    rig_post(a, ROCE_VERB_WRITE, 0, 9, 0);
    rig_settle(rig);
    g_assert_cmpuint(a->sent, ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/roce/delivery/clean", NULL, test_delivery);
    g_test_add_data_func("/roce/delivery/1-percent", GINT_TO_POINTER(1),
                         test_delivery);
    g_test_add_data_func("/roce/delivery/5-percent", GINT_TO_POINTER(5),
                         test_delivery);
    g_test_add_func("/roce/retries", test_retries);
    g_test_add_func("/roce/stalls/peer", test_peer_stalls);
    g_test_add_func("/roce/stalls/then-loss", test_loss_counts_after_stall);
    g_test_add_func("/roce/stalls/own", test_own_stall);
    g_test_add_func("/roce/stalls/dead-peer", test_dead_peer);
    g_test_add_func("/roce/stalls/bounded", test_stalls_are_bounded);
    g_test_add_func("/roce/rnr", test_rnr);
    g_test_add_func("/roce/late-receive", test_late_receive);
    g_test_add_func("/roce/window", test_window);
    g_test_add_func("/roce/read-limit", test_read_limit);
    g_test_add_func("/roce/fence", test_fence);
    g_test_add_func("/roce/blocked-wire", test_blocked_wire);
    g_test_add_func("/roce/drain", test_drain);
    g_test_add_func("/roce/error-waits-its-turn", test_error_waits_its_turn);
    g_test_add_func("/roce/unreadable-receive", test_unreadable_receive);
    g_test_add_func("/roce/stop-ends-reads", test_stop_ends_reads);
    g_test_add_func("/roce/sends-held", test_sends_held);
    g_test_add_func("/roce/fast-region", test_fast_region);
    g_test_add_func("/roce/remote-keys", test_remote_keys);
    g_test_add_func("/roce/bound-window", test_bound_window);
    g_test_add_func("/roce/invalid-requests", test_invalid_requests);
    g_test_add_func("/roce/damaged-frames", test_damaged_frames);
    return g_test_run();
}
