/*
 * qtests of every DMA that irdma does, at addresses that it must not reach
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "irdma-driver.h"

#define SIGNALLED   R_HDR_SIGCOMPL_MASK
#define AE_DMA      AE_LCE_QP_CATASTROPHIC
#define BAD_KEY     0x500
#define FIRST_SD    1   /* the segment in which the PBLEs start */
#define PER_SD      (512 * 512)
#define LOW_MEMORY  0x2000
#define CANARY      0x5a

/* Besides the usual, two at which even one word runs off an end. */
#define PLACES (BAD_ADDRESSES + 2)

static uint64_t place(Irdma *d, unsigned which)
{
    return which < BAD_ADDRESSES ? function_bad_address(d->f, which) :
           which == BAD_ADDRESSES ? UINT64_MAX - 7 : 256 * MiB - 4;
}

/* A sum that wrapped would land in low memory. */
static Irdma *open_guarded(const Generation *gen)
{
    Irdma *d = irdma_open(gen, "");

    qtest_memset(d->f->qemu, 0, CANARY, LOW_MEMORY);
    return d;
}

static void expect_unharmed(Irdma *d)
{
    uint8_t low[LOW_MEMORY], canary[LOW_MEMORY];

    memset(canary, CANARY, sizeof(canary));
    qtest_bufread(d->f->qemu, 0, low, sizeof(low));
    g_assert_cmpmem(low, sizeof(low), canary, sizeof(canary));
    expect_working(d);
}

static void test_commands(const void *gen)
{
    static const struct {
        unsigned opcode;
        uint64_t header;
        unsigned word;
    } cases[] = {
        { CQP_OP_QUERY_RDMA_FEATURES, 0, R_CQP_BUFFER },
        { CQP_OP_QUERY_FPM_VAL, 0, R_CQP_BUFFER },
        { CQP_OP_COMMIT_FPM_VAL, 0, R_CQP_BUFFER },
        { CQP_OP_GATHER_STATS, 0, R_CQP_BUFFER },
        { CQP_OP_CREATE_MCAST_GRP, 0, R_CQP_BUFFER },
        { CQP_OP_UPDATE_PE_SDS, 15, R_CQP_SDS_MORE },
        { CQP_OP_CREATE_QP, 5 | 3ULL << 48, R_CQP_QP_CONTEXT },
        { CQP_OP_MODIFY_QP, 4 | 6ULL << 60, R_CQP_QP_CONTEXT },
    };
    g_autoptr(Irdma) d = open_guarded(gen);

    for (int which = 0; which < PLACES; which++) {
        uint64_t bad = place(d, which), errors;

        connect_qp(d, 4, 4);
        for (int i = 0; i < ARRAY_SIZE(cases); i++) {
            uint64_t words[8] = { };

            words[cases[i].word] = bad;
            g_assert_cmphex(command(d, cases[i].opcode, cases[i].header, words),
                            ==, CQP_BAD_ARGUMENT);
        }
        write32(d->f, d->gen->ccqphigh, bad >> 32);
        write32(d->f, d->gen->ccqplow, bad);
        g_assert_true(read32(d->f, d->gen->ccqpstatus) &
                      R_CCQPSTATUS_ERROR_MASK);

        g_assert_cmphex(create_cqp(d, bad, 10), ==, R_CCQPSTATUS_DONE_MASK);
        errors = function_counter(d->f, "guest-errors");
        write32(d->f, d->gen->cqpdb, 2047);
        g_assert_cmpuint(read32(d->f, d->gen->cqptail), ==, 0);
        g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==,
                         errors + 1);
        irdma_start(d);
    }
    expect_unharmed(d);
}

static void test_work_queues(const void *gen)
{
    g_autoptr(Irdma) d = open_guarded(gen);

    for (int which = 0, id = 10; which < PLACES; which++, id += 4) {
        Qp bad = describe_qp(d, id, id), sender = connect_qp(d, id + 1, id + 2);

        set_context(d, &bad, R_QPC_SQADDR, place(d, which));
        start_qp(d, &bad, QP_TYPE_ROCE_RC);
        expect_event(d, id, AE_DMA);
        /* There is nothing that a flush can read. */
        SUCCEED(d, CQP_OP_FLUSH_WQES, id | R_HDR_FLUSH_SQ_MASK, NULL);

        bad = describe_qp(d, id + 2, id + 1);
        set_context(d, &bad, R_QPC_RQADDR, place(d, which));
        start_qp(d, &bad, QP_TYPE_ROCE_RC);
        post_send(d, &sender, WQE_OP_SEND, SIGNALLED, KEY, 8);
        expect_event(d, bad.id, AE_DMA);
        expect_event(d, sender.id, AE_REMOTE_OPERATION);

        /* Only GEN2 writes the SQ's position there. */
        bad = describe_qp(d, id + 3, id + 3);
        bad.sq.shadow = place(d, which);
        start_qp(d, &bad, QP_TYPE_ROCE_RC);
        post_send(d, &bad, WQE_OP_NOP, SIGNALLED, 0, 0);
        expect_cqe(d, bad.id, 0, 0);
        if (!d->gen->long_cqes) {
            expect_event(d, bad.id, AE_DMA);
        }
    }
    expect_unharmed(d);
}

static void replace_cq(Irdma *d, uint64_t address, uint64_t shadow)
{
    SUCCEED(d, CQP_OP_DESTROY_CQ, CQ_ID, NULL);
    d->cq = ring_new(d->f, CQ_ENTRIES, d->cq.words);
    d->cq.address = address ?: d->cq.address;
    d->cq.shadow = shadow ?: d->cq.shadow;
    g_assert_cmphex(add_cq(d, CQ_ID, &d->cq), ==, CQP_OK);
}

static void test_cqs(const void *gen)
{
    g_autoptr(Irdma) d = open_guarded(gen);

    for (int which = 0; which < PLACES; which++) {
        Qp qp = connect_qp(d, 10 + which, 10 + which);
        uint64_t errors;

        replace_cq(d, place(d, which), 0);
        post_send(d, &qp, WQE_OP_NOP, SIGNALLED, 0, 0);
        expect_event(d, CQ_ID, AE_CQ_OPERATION_ERROR);
        g_assert_cmpuint(function_counter(d->f, "drop-completion"), ==,
                         which + 1);

        /* A flush looks in the shadow area of a full CQ, again and again. */
        replace_cq(d, 0, place(d, which));
        for (int i = 1; i < CQ_ENTRIES; i++) {
            post_send(d, &qp, WQE_OP_NOP, SIGNALLED, 0, 0);
        }
        AWAIT_COUNTER(d->f, "completions", (which + 1) * CQ_ENTRIES);
        post_receive(d, &qp, 8);
        errors = function_counter(d->f, "guest-errors");
        SUCCEED(d, CQP_OP_FLUSH_WQES, qp.id | R_HDR_FLUSH_RQ_MASK, NULL);
        expect_event(d, CQ_ID, AE_CQ_OPERATION_ERROR);
        qtest_clock_step(d->f->qemu, 10 * SCALE_MS);
        write32(d->f, d->gen->cqarm, CQ_ID);
        g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==,
                         errors + 1);
        SUCCEED(d, CQP_OP_DESTROY_QP, qp.id, NULL);
    }
    replace_cq(d, 0, 0);
    expect_unharmed(d);
}

static void raise_both_events(Irdma *d)
{
    Qp qp = connect_qp(d, 4, 4);
    uint64_t errors = function_counter(d->f, "qp-errors");

    arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_MASK);
    post_send(d, &qp, WQE_OP_NOP, SIGNALLED, 0, 0);
    post_send(d, &qp, WQE_OP_WRITE, 0, BAD_KEY, 8);
    expect_cqe(d, 4, 0, 0);
    AWAIT_COUNTER(d->f, "qp-errors", errors + 1);
    SUCCEED(d, CQP_OP_DESTROY_QP, 4, NULL);
}

static void replace_eqs(Irdma *d, uint64_t header, const uint64_t *ceq,
                        const uint64_t *aeq)
{
    SUCCEED(d, CQP_OP_DESTROY_CEQ, 0, NULL);
    SUCCEED(d, CQP_OP_DESTROY_AEQ, 0, NULL);
    SUCCEED(d, CQP_OP_CREATE_CEQ, header, ceq);
    SUCCEED(d, CQP_OP_CREATE_AEQ, header, aeq);
}

static void test_event_queues(const void *gen)
{
    g_autoptr(Irdma) d = open_guarded(gen);
    uint64_t pbles = add_pbles(d), entry;

    for (int which = 0; which < PLACES; which++) {
        const uint64_t words[8] = { 0, 0, EQ_ENTRIES, 0, place(d, which) };

        replace_eqs(d, 0, words, words);
        raise_both_events(d);
        raise_both_events(d);
        g_assert_cmpuint(function_counter(d->f, "drop-event"), ==,
                         4 * (which + 1));
    }

    /* Rings whose pages are mended go on from their first entries. */
    replace_eqs(d, R_HDR_VIRTMAP_MASK, (uint64_t[8]) { 0, 0, EQ_ENTRIES },
                (uint64_t[8]) { 0, 0, EQ_ENTRIES, [R_CQP_FIRST_PBLE] = 1 });
    qtest_writeq(d->f->qemu, pbles, UNMAPPED_ADDRESS);
    qtest_writeq(d->f->qemu, pbles + 8, UNMAPPED_ADDRESS);
    raise_both_events(d);
    g_assert_cmpuint(function_counter(d->f, "interrupts"), ==, 0);
    qtest_writeq(d->f->qemu, pbles, d->ceq.address);
    qtest_writeq(d->f->qemu, pbles + 8, d->aeq.address);
    raise_both_events(d);
    g_assert_true(ring_take(d->f, &d->ceq, &entry, 0));
    expect_event(d, 4, AE_UNALLOCATED_STAG);
    expect_unharmed(d);
}

/* Use 16 bytes at @address of BAD_KEY in each of the five possible ways. */
static void expect_no_data(Irdma *d, uint64_t address)
{
    enum { SOURCE, READ_TARGET, WRITE_TARGET, READ_SOURCE, RECEIVE, USES };

    for (int use = 0; use < USES; use++) {
        Qp a = connect_qp(d, 4, 5), b = connect_qp(d, 5, 4);
        unsigned opcode = use == READ_TARGET || use == READ_SOURCE ?
                          WQE_OP_READ : use == RECEIVE ? WQE_OP_SEND :
                                                         WQE_OP_WRITE;

        if (use < WRITE_TARGET) {
            post_transfer(d, &a, opcode, address, BAD_KEY, d->memory, KEY, 16);
            expect_event(d, 4, AE_DMA);
        } else {
            ring_put(d->f, &b.rq, (uint64_t[4]) {
                address, FIELD_DP64(BAD_KEY, FRAG, LEN, 16),
            }, R_HDR);
            post_transfer(d, &a, opcode, d->memory, KEY, address, BAD_KEY, 16);
            expect_event(d, 5, AE_DMA);
            expect_event(d, 4, AE_REMOTE_OPERATION);
        }
        SUCCEED(d, CQP_OP_DESTROY_QP, 4, NULL);
        SUCCEED(d, CQP_OP_DESTROY_QP, 5, NULL);
    }
}

static void test_data(const void *gen)
{
    g_autoptr(Irdma) d = open_guarded(gen);

    for (int which = 0; which < PLACES; which++) {
        uint64_t bad = place(d, which);

        add_region(d, BAD_KEY, 0, bad, LOW_MEMORY);
        expect_no_data(d, bad == WRAPPING_ADDRESS ? 0x1800 : 0);
        remove_key(d, BAD_KEY);
    }
    expect_unharmed(d);
}

static void set_segment(Irdma *d, uint64_t data)
{
    SUCCEED(d, CQP_OP_UPDATE_PE_SDS, 0, ((uint64_t[8]) { FIRST_SD, data }));
}

/* Return a word of the region's second page, or 0 if the QP fails. */
static uint64_t read_through(Irdma *d, unsigned depth, uint32_t first_pble)
{
    Qp qp = connect_qp(d, 4, 4);
    uint64_t errors = function_counter(d->f, "qp-errors"), cqe[CQE_WORDS];
    bool done;

    qtest_writeq(d->f->qemu, d->memory, 0);
    SUCCEED(d, CQP_OP_REG_MR, FIELD_DP64(0, HDR, LPBLSIZE, depth),
            ((uint64_t[8]) { 0, FIELD_DP64(0x2000, CQP_STAG_SIZE, PDID, PD),
                             BAD_KEY, [R_CQP_FIRST_PBLE] = first_pble }));
    post_transfer(d, &qp, WQE_OP_WRITE, 0x1000, BAD_KEY, d->memory, KEY, 8);
    AWAIT((done = ring_take(d->f, &d->cq, cqe, R_CQE)) ||
          function_counter(d->f, "qp-errors") > errors);
    if (!done) {
        expect_event(d, 4, AE_DMA);
    }
    SUCCEED(d, CQP_OP_DESTROY_QP, 4, NULL);
    remove_key(d, BAD_KEY);
    return qtest_readq(d->f->qemu, d->memory);
}

#define EXPECT_WORD(word, ...) \
    g_assert_cmphex(read_through(__VA_ARGS__), ==, word)

static void test_page_tables(const void *gen)
{
    g_autoptr(Irdma) d = open_guarded(gen);
    QTestState *qemu = d->f->qemu;
    uint64_t pbles = add_pbles(d), page = function_alloc(d->f, 4096);
    uint64_t table = function_alloc(d->f, 4096);

    qtest_writeq(qemu, page, 111);
    qtest_writeq(qemu, pbles, page);
    qtest_writeq(qemu, pbles + 8, page);
    EXPECT_WORD(111, d, 1, 0);
    /* A segment that is not valid, and PBLEs beyond the last. */
    EXPECT_WORD(0, d, 1, PER_SD);
    EXPECT_WORD(0, d, 1, 0x3fffff);
    EXPECT_WORD(0, d, 3, R_CQP_FIRST_PBLE_INDEX_MASK);
    /* A leaf whose second entry would be PBLE 0. */
    qtest_writeq(qemu, pbles + 8 * 5, UINT64_MAX);
    EXPECT_WORD(0, d, 3, 5);
    /* A root that is its own leaf is still read only twice. */
    qtest_writeq(qemu, pbles + 8 * 5, 5);
    qtest_writeq(qemu, pbles + 8 * 6, pbles + 8 * 5);
    EXPECT_WORD(5, d, 3, 5);

    for (int which = 0; which < BAD_ADDRESSES; which++) {
        uint64_t bad = function_bad_address(d->f, which);

        set_segment(d, bad | 3);
        EXPECT_WORD(0, d, 1, 512);
        set_segment(d, bad | 1);
        EXPECT_WORD(0, d, 1, 0);
        set_segment(d, table | 1);
        qtest_writeq(qemu, table, bad | 1);
        EXPECT_WORD(0, d, 1, 0);
    }
    /* A descriptor that is not valid, and then one that names its own table. */
    qtest_writeq(qemu, table, pbles);
    EXPECT_WORD(0, d, 1, 0);
    qtest_writeq(qemu, table, table | 1);
    qtest_writeq(qemu, table + 8, table);
    EXPECT_WORD(table | 1, d, 1, 0);
    expect_unharmed(d);
}

void add_irdma_address_tests(const char *name, const Generation *gen)
{
    g_autofree char *prefix = g_strconcat(name, "/addresses", NULL);

    add_irdma_test(prefix, "commands", gen, test_commands);
    add_irdma_test(prefix, "work-queues", gen, test_work_queues);
    add_irdma_test(prefix, "cqs", gen, test_cqs);
    add_irdma_test(prefix, "event-queues", gen, test_event_queues);
    add_irdma_test(prefix, "data", gen, test_data);
    add_irdma_test(prefix, "page-tables", gen, test_page_tables);
}
