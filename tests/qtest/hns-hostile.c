/*
 * qtests of hns-sim under a broken driver. hns-lan.c has the Ethernet rings'.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hns-objects.h"

#define RING_BASE_H     4
#define RING_DEPTH      8
#define QP_BAR          4
#define QP_PAGE_SIZE    (64 * KiB)
#define AEQ             2
#define MAX_WQES        32768
#define LONG_MESSAGE    2048
#define OPC_POST_MB     0x8504
#define OPC_QUERY_MB_ST 0x8505
#define OPC_FUNC_CLEAR  0x8508

/* The call is one mistake of the guest's, and the monitor answers after it. */
#define assert_mistake(d, call) do {                                    \
        uint64_t errors_ = function_counter((d)->f, "guest-errors");    \
                                                                        \
        call;                                                           \
        assert_counter(d, "guest-errors", errors_ + 1);                 \
    } while (0)

static void ring_eq(Hns *d, bool is_ceq, unsigned number, uint64_t index)
{
    qpci_io_writeq(d->f->pci, d->f->bar, EQ_DOORBELL,
                   index << 32 | is_ceq << 17 | number);
}

/* After a reset they are no mistakes, since software may not know of it. */
static void assert_no_queues(Hns *d, QPCIBar qp_pages, bool after_reset)
{
    static const uint32_t ids[] = { QP, QP, SRQ, CQ_ID, CQ_ID };
    uint64_t completions = function_counter(d->f, "completions");
    uint64_t errors = function_counter(d->f, "guest-errors");

    for (int kind = DB_SQ; kind <= DB_CQ_ARM; kind++) {
        ring_doorbell(d, kind, ids[kind], 1);
        ring_doorbell(d, kind, 0xffffff, 1);
    }
    qpci_io_writeq(d->f->pci, qp_pages, QP * QP_PAGE_SIZE, BIT_ULL(32) | QP);
    ring_eq(d, false, 0, 0);
    ring_eq(d, true, 0, 0);
    ring_eq(d, true, 255, 0);
    assert_counter(d, "guest-errors", errors + (after_reset ? 0 : 14));
    assert_counter(d, "completions", completions);
}

/* Each kind of reset in turn, with a QP that still has something to flush. */
static void test_doorbells_with_no_queue(void)
{
    g_autoptr(Hns) d = hns_open("");
    QPCIBar qp_pages = qpci_iomap(d->f->pci, QP_BAR, NULL);

    assert_no_queues(d, qp_pages, false);
    for (int kind = 0; kind < 3; kind++) {
        hns_set_up(d);
        assert_works(d);
        make_srq(d, NULL);
        make_qp(d, QP, NULL);
        assert_done(modify_qp(d, QP, QP_ST_ERR, NULL));
        qpci_io_writeq(d->f->pci, qp_pages, QP * QP_PAGE_SIZE,
                       4 * BIT_ULL(32) | QP);
        expect_send(d, 0, CQE_WR_FLUSH_ERR);
        ring_doorbell(d, DB_SQ, QP, 8);
        d->data[0][0] = 0x80;
        if (kind == 0) {
            function_reset(d->f);
            assert_mistake(d, write32(d, ROCEE_RING + RING_TAIL, 1));
            assert_mistake(d, write32(d, NIC_RING + RING_TAIL, 1));
            hns_open_rings(d);
        } else if (kind == 1) {
            g_assert_cmpuint(command(d, NIC_RING, 0x0020, 1), ==, CMD_SUCCESS);
        } else {
            command(d, ROCEE_RING, OPC_FUNC_CLEAR, 1);
            g_assert_cmpuint(d->data[0][4], ==, 1);
        }
        assert_no_queues(d, qp_pages, kind < 2);
    }
    hns_set_up(d);
    assert_works(d);
}

static void test_doorbells_out_of_range(void)
{
    g_autoptr(Hns) d = hns_start();

    make_srq(d, NULL);
    make_qp(d, QP, NULL);
    assert_mistake(d, ring_doorbell(d, DB_SQ, QP, QUEUE_ENTRIES + 1));
    assert_mistake(d, ring_doorbell(d, DB_RQ, QP, QUEUE_ENTRIES + 1));
    assert_mistake(d, ring_doorbell(d, DB_SRQ, SRQ, 0xffff));
    assert_mistake(d, ring_doorbell(d, DB_CQ_ARM, CQ_ID, 1));
    assert_mistake(d, ring_eq(d, true, 0, 1));
    assert_counter(d, "completion-events", 0);
    assert_counter(d, "tx-sends", 0);
    assert_works(d);
}

static void place_ring(Hns *d, uint32_t ring, uint64_t base, uint32_t depth,
                       uint32_t head)
{
    write32(d, ring, base);
    write32(d, ring + RING_BASE_H, base >> 32);
    write32(d, ring + RING_DEPTH, depth);
    write32(d, ring + RING_HEAD, head);
}

static void assert_ring_stalls(Hns *d, uint32_t ring, uint32_t tail)
{
    uint32_t head = read32(d, ring + RING_HEAD);

    assert_mistake(d, write32(d, ring + RING_TAIL, tail));
    g_assert_cmpuint(read32(d, ring + RING_HEAD), ==, head);
}

static void test_command_rings(void)
{
    static const uint32_t rings[] = { NIC_RING, ROCEE_RING };
    const uint32_t last = 0xffff * 8 - 1;
    g_autoptr(Hns) d = hns_start();
    uint64_t base = function_alloc(d->f, 16 * MiB);

    for (int i = 0; i < ARRAY_SIZE(rings); i++) {
        uint32_t ring = rings[i];

        place_ring(d, ring, base, 0, 0);
        assert_ring_stalls(d, ring, 1);
        place_ring(d, ring, base, 1, UINT32_MAX);
        assert_ring_stalls(d, ring, 0);
        for (int which = 0; which < BAD_ADDRESSES; which++) {
            place_ring(d, ring, function_bad_address(d->f, which), 1, 0);
            assert_ring_stalls(d, ring, 1);
        }
        /* This descriptor would be at address 0. */
        place_ring(d, ring, WRAPPING_ADDRESS, 0xffff, PAGE / CMD_SIZE);
        assert_ring_stalls(d, ring, PAGE / CMD_SIZE + 1);

        /* Across the end of the largest, 65 descriptors are too many. */
        place_ring(d, ring, base, UINT32_MAX, last);
        qtest_writeq(d->f->qemu, base + last * CMD_SIZE, 0x0001);
        assert_ring_stalls(d, ring, 64);
        write32(d, ring + RING_TAIL, 63);
        g_assert_cmpuint(read32(d, ring + RING_HEAD), ==, 63);
        g_assert_cmphex(qtest_readl(d->f->qemu, base + last * CMD_SIZE + 8), ==,
                        0x01000000);
        qtest_memset(d->f->qemu, base + last * CMD_SIZE, 0, CMD_SIZE);
    }
    hns_open_rings(d);
    assert_works(d);
}

/* A field can say no less than one entry, or that the ring is absent. */
static void test_smallest_queues(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t cq = function_alloc(d->f, PAGE), eq = function_alloc(d->f, PAGE);
    Qp qp = make_qp(d, QP, WITH({ QPC_SQ_SHIFT, 0 }, { QPC_RQ_SHIFT, 0 }));

    for (int i = 1; i < 4; i++) {
        assert_mistake(d, ring_doorbell(d, DB_SQ, QP, i + 1));
        ring_doorbell(d, DB_RQ, QP, i);
        ring_doorbell(d, DB_SQ, QP, i);
        expect_receive(d, 0, CQE_SUCCESS);
        expect_send(d, 0, CQE_SUCCESS);
    }

    qp = make_qp(d, QP + 1, WITH({ QPC_RQ_HOP_NUM, 0 }));
    assert_mistake(d, ring_doorbell(d, DB_RQ, qp.id, 1));
    post_receive(d, &qp, KEY, 8);
    post_send(d, &qp, WQE_OP_SEND, 0, 8);
    expect_send(d, 0, CQE_RNR_RETRY_EXC_ERR);
    assert_done(modify_qp(d, qp.id, QP_ST_ERR, NULL));
    assert_counter(d, "completions-flushed", 0);

    qp = make_qp(d, QP + 2, WITH({ QPC_SGE_HOP_NUM, 0 }));
    post_wqe(d, &qp, WITH({ WQE_SGE_NUM, 3 }));
    expect_send(d, 0, CQE_LOCAL_PROT_ERR);

    make_srq(d, WITH({ SRQC_SHIFT, 0 }));
    assert_done(run(d, MB_CREATE_CQC, OTHER_CQ,
                    WITH({ CQC_ROOT, root_of(d, cq) }, { CQC_CEQN, 1 })));
    qp = make_qp(d, QP + 3, WITH({ QPC_SRQ_EN, 1 }, { QPC_SRQN, SRQ },
                                 { QPC_RX_CQN, OTHER_CQ }));
    for (int i = 0; i < 3; i++) {
        ring_doorbell(d, DB_SRQ, SRQ, i + 1);
        ring_doorbell(d, DB_CQ_ARM, OTHER_CQ, i);
        post_send(d, &qp, WQE_OP_SEND, 0, 0);
        expect_send(d, i, CQE_SUCCESS);
        g_assert_cmpuint(qtest_readb(d->f->qemu, cq) >> 7, ==, i != 1);
        /* The CEQ is absent, then has room for one, and then is full. */
        assert_counter(d, "drop-event", 1 + (i == 2));
        if (!i) {
            assert_done(run(d, MB_CREATE_CEQC, 1,
                            WITH({ EQC_ROOT, root_of(d, eq) })));
        }
    }
    g_assert_cmphex(qtest_readl(d->f->qemu, eq), ==, BIT(31) | OTHER_CQ);
    assert_zero(d, cq + 32, 64);
    assert_zero(d, eq + EQE_SIZE, EQE_SIZE);
    assert_works(d);
}

/* Each is in one huge page. Zeros make a send, or a receive, of no bytes. */
static uint64_t make_largest_cq(Hns *d)
{
    uint64_t page = function_alloc(d->f, 64 * MiB);

    assert_done(run(d, MB_CREATE_CQC, OTHER_CQ,
                    WITH({ CQC_ROOT, root_of(d, page) }, { CQC_SHIFT, 20 },
                         { CQC_PAGE_SIZE, 14 }, { CQC_CQE_SIZE, 1 },
                         { CQC_CEQN, 1 })));
    return page;
}

static Qp make_largest_qp(Hns *d, uint32_t id, bool shares)
{
    uint64_t root = root_of(d, function_alloc(d->f, 32 * MiB));

    return make_qp(d, id, WITH({ QPC_SQ_SHIFT, 15 }, { QPC_RQ_SHIFT, 15 },
                               { QPC_RQWS, 5 }, { QPC_PAGE_SIZE, 13 },
                               { QPC_ROOT, root }, { QPC_SRQ_EN, shares },
                               { QPC_SRQN, SRQ }, { QPC_TX_CQN, OTHER_CQ },
                               { QPC_RX_CQN, OTHER_CQ }));
}

static void test_largest_queues(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t zeros = root_of(d, function_alloc(d->f, 16 * MiB));
    uint64_t eq = function_alloc(d->f, 512 * KiB), cq;

    assert_refused(run(d, MB_CREATE_CQC, OTHER_CQ, WITH({ CQC_SHIFT, 21 })));
    assert_refused(run(d, MB_CREATE_CQC, 8192, NULL));
    assert_refused(run(d, MB_CREATE_CEQC, 1, WITH({ EQC_SHIFT, 14 })));
    assert_refused(run(d, MB_CREATE_CEQC, 3, NULL));
    assert_refused(run(d, MB_CREATE_SRQ, 1024, NULL));
    assert_done(run(d, MB_CREATE_CEQC, 1,
                    WITH({ EQC_ROOT, root_of(d, eq) }, { EQC_SHIFT, 13 },
                         { EQC_PAGE_SIZE, 7 })));
    cq = make_largest_cq(d);
    make_srq(d, WITH({ SRQC_SHIFT, 15 }, { SRQC_RQWS, 5 },
                     { SRQC_WQE_ROOT, zeros }, { SRQC_WQE_PAGE_SIZE, 12 },
                     { SRQC_IDX_ROOT, zeros }, { SRQC_IDX_PAGE_SIZE, 12 }));
    for (int shares = 0; shares < 2; shares++) {
        make_largest_qp(d, QP + shares, shares);
        ring_doorbell(d, DB_RQ + shares, shares ? SRQ : QP, MAX_WQES);
        function_set_running(d->f, false);
        ring_doorbell(d, DB_SQ, QP + shares, MAX_WQES);
        g_assert_cmpuint(function_counter(d->f, "tx-sends"), <=,
                         shares * MAX_WQES + 3);
        function_set_running(d->f, true);
        AWAIT_COUNTER(d->f, "completions", (1 + shares) * 2 * MAX_WQES);
    }
    assert_counter(d, "qp-errors", 0);
    g_assert_cmphex(qtest_readl(d->f->qemu, cq + (4 * MAX_WQES - 1) * CQE_SIZE),
                    ==, (MAX_WQES - 1) << 16 | 0x80);
    ring_doorbell(d, DB_CQ_ARM, OTHER_CQ, 0);
    g_assert_cmphex(qtest_readl(d->f->qemu, eq), ==, BIT(31) | OTHER_CQ);
    assert_works(d);
}

static void test_flush_is_bounded(void)
{
    g_autoptr(Hns) d = hns_start();
    uint8_t context[QPC_SIZE] = { };

    make_largest_cq(d);
    qtest_writel(d->f->qemu, make_largest_qp(d, QP, false).record, MAX_WQES);
    make_largest_qp(d, QP + 1, false);
    function_set_running(d->f, false);
    apply(context, WITH({ QPC_SQ_PRODUCER_IDX, MAX_WQES },
                        { QPC_RQ_PRODUCER_IDX, MAX_WQES }));
    assert_done(modify_qp(d, QP, QP_ST_ERR, context));
    assert_counter(d, "completions-flushed", 256);
    assert_done(modify_qp(d, QP + 1, QP_ST_ERR, NULL));
    ring_doorbell(d, DB_SQ, QP + 1, MAX_WQES);
    assert_counter(d, "completions-flushed", 512);
    /* The guest's clock stands still, so the rest waits for no timer. */
    function_set_running(d->f, true);
    AWAIT_COUNTER(d->f, "completions-flushed", 3 * MAX_WQES);
    assert_works(d);
}

static unsigned mailbox_at(Hns *d, unsigned opcode, uint32_t id, uint64_t box)
{
    apply(memset(d->data[0], 0, sizeof(d->data[0])),
          WITH({ MB_INPUT, box }, { MB_OUTPUT, box }, { MB_COMMAND, opcode },
               { MB_TAG, id }));
    g_assert_cmpuint(command(d, ROCEE_RING, OPC_POST_MB, 1), ==, CMD_SUCCESS);
    g_assert_cmpuint(command(d, ROCEE_RING, OPC_QUERY_MB_ST, 1), ==,
                     CMD_SUCCESS);
    return d->data[0][0];
}

/* A CQ and its CEQ, with @root as the list of their pages. */
static void check_bad_rings(Hns *d, uint64_t root)
{
    uint64_t lost = function_counter(d->f, "drop-event");
    Qp qp;

    assert_done(run(d, MB_CREATE_CQC, OTHER_CQ, WITH({ CQC_ROOT, root })));
    qp = make_qp(d, QP, WITH({ QPC_TX_CQN, OTHER_CQ }));
    post_wqe(d, &qp, NULL);
    expect_event(d, AE_CQ_ACCESS_ERROR, OTHER_CQ);
    assert_done(run(d, MB_DESTROY_CQC, OTHER_CQ, NULL));

    assert_done(run(d, MB_CREATE_CEQC, 0, WITH({ EQC_ROOT, root })));
    qp = make_qp(d, QP, NULL);
    ring_doorbell(d, DB_CQ_ARM, CQ_ID, d->cq.position);
    post_wqe(d, &qp, NULL);
    expect_send(d, 0, CQE_SUCCESS);
    assert_counter(d, "drop-event", lost + 1);
    assert_done(modify_qp(d, QP, QP_ST_RESET, NULL));
}

static void test_bad_control_addresses(void)
{
    g_autoptr(Hns) d = hns_start();

    for (int which = 0; which < BAD_ADDRESSES; which++) {
        uint64_t bad = function_bad_address(d->f, which);
        uint64_t cq = root_of(d, function_alloc(d->f, PAGE));
        Qp qp;

        assert_refused(mailbox_at(d, MB_CREATE_CQC, OTHER_CQ, bad + PAGE - 8));
        assert_refused(mailbox_at(d, MB_QUERY_CQC, CQ_ID, bad + PAGE - 8));
        check_bad_rings(d, bad / ROOT_UNIT);
        check_bad_rings(d, root_of(d, bad));

        /* With no record to read, a CQ is never emptied. */
        assert_done(run(d, MB_CREATE_CQC, OTHER_CQ,
                        WITH({ CQC_ROOT, cq }, { CQC_RECORD, bad | 1 })));
        qp = make_qp(d, QP, WITH({ QPC_TX_CQN, OTHER_CQ }));
        post_wqe(d, &qp, NULL);
        post_wqe(d, &qp, NULL);
        expect_event(d, AE_CQ_OVERFLOW, OTHER_CQ);
        assert_done(run(d, MB_DESTROY_CQC, OTHER_CQ, NULL));
        assert_works(d);
    }
    g_assert_false(function_interrupted(d->f, CEQ_VECTOR));

    for (int which = 0; which < BAD_ADDRESSES; which++) {
        uint64_t bad = root_of(d, function_bad_address(d->f, which));
        uint64_t lost = function_counter(d->f, "drop-event");

        /* The driver now has to poll. */
        d->memory = 0;
        assert_done(run(d, MB_CREATE_AEQC, AEQ, WITH({ EQC_ROOT, bad })));
        apply(d->data[0], WITH({ MB_COMMAND, 0 }, { MB_EVENT, 1 }));
        command(d, ROCEE_RING, OPC_POST_MB, 1);
        assert_counter(d, "drop-event", lost + 1);
    }
    reset_and_assert_works(d);
}

/* One of the QP's three pages is bad. */
static Qp make_holed_qp(Hns *d, uint32_t id, unsigned page, uint64_t bad)
{
    uint64_t first, root = hns_new_pages(d, &first, 3);
    Qp qp = make_qp(d, id, WITH({ QPC_ROOT, root }));

    qtest_writeq(d->f->qemu, root * ROOT_UNIT + 8 * page, bad);
    qp.sq = first;
    qp.rq = first + 2 * PAGE;
    return qp;
}

static void test_bad_queue_addresses(void)
{
    static const HnsField srq_fields[] = { SRQC_WQE_ROOT, SRQC_IDX_ROOT };
    g_autoptr(Hns) d = hns_start();
    uint32_t id = QP;

    for (int which = 0; which < BAD_ADDRESSES; which++) {
        uint64_t bad = function_bad_address(d->f, which);
        Qp qp = make_qp(d, id++, WITH({ QPC_ROOT, bad / ROOT_UNIT }));
        Srq srq;

        fill(d, d->memory, 8);
        post_wqe(d, &qp, NULL);
        expect_send(d, 0, CQE_LOCAL_PROT_ERR);
        for (int i = 0; i < 3; i++) {
            qp = make_holed_qp(d, id++, !!i, bad);
            post_wqe(d, &qp, WITH({ WQE_SGE_NUM, 3 }, { WQE_INLINE, i == 2 },
                                  { WQE_INL_TYPE, 1 }, { WQE_MSG_LEN, 8 }));
            expect_send(d, 0, CQE_LOCAL_PROT_ERR);
        }

        /* Both kinds of request that take a receive. */
        for (int i = 0; i < 2; i++) {
            unsigned opcode = i ? WQE_OP_WRITE_WITH_IMM : WQE_OP_SEND;

            qp = make_holed_qp(d, id++, 2, bad);
            post_receive(d, &qp, KEY, 8);
            post_send(d, &qp, opcode, KEY, 8);
            expect_receive(d, 0, CQE_LOCAL_PROT_ERR);
            for (int j = 0; j < ARRAY_SIZE(srq_fields); j++) {
                srq = make_srq(d, WITH({ srq_fields[j], root_of(d, bad) }));
                qp = make_qp(d, id++, WITH({ QPC_SRQ_EN, 1 },
                                           { QPC_SRQN, SRQ }));
                post_shared(d, &srq, 0, 8);
                post_send(d, &qp, opcode, KEY, 8);
                expect_receive(d, 0, CQE_LOCAL_PROT_ERR);
                assert_done(run(d, MB_DESTROY_SRQ, SRQ, NULL));
            }
        }

        /* With no record to read, there is never a receive. */
        make_srq(d, WITH({ SRQC_RECORD, bad | 1 }));
        for (int shares = 0; shares < 2; shares++) {
            qp = make_qp(d, id++, WITH({ QPC_RQ_RECORD, bad | 1 },
                                       { QPC_SRQ_EN, shares },
                                       { QPC_SRQN, SRQ }));
            post_send(d, &qp, WQE_OP_SEND, 0, 8);
            expect_send(d, 0, CQE_RNR_RETRY_EXC_ERR);
        }
        assert_done(run(d, MB_DESTROY_SRQ, SRQ, NULL));
    }
    assert_zero(d, d->memory + RECEIVE_OFFSET, 8);
    assert_works(d);
}

/* Each way of reaching @address through OTHER_KEY fails, and then it goes. */
static void check_bad_region(Hns *d, uint64_t address)
{
    static const unsigned opcodes[] = {
        WQE_OP_WRITE, WQE_OP_READ, WQE_OP_FETCH_ADD,
    };
    static uint32_t id = QP;
    Qp qp;

    for (int i = 0; i < ARRAY_SIZE(opcodes); i++, id += 2) {
        qp = make_qp(d, id, WITH({ QPC_DQPN, id + 1 }));
        make_qp(d, id + 1, WITH({ QPC_DQPN, id }));
        post_wqe(d, &qp, WITH({ WQE_OPCODE, opcodes[i] }, { RC_VA, address },
                              { RC_RKEY, OTHER_KEY }));
        expect_send(d, 0, CQE_REMOTE_OP_ERR);
        expect_event(d, AE_WQ_CATAS_ERROR, id + 1);

        assert_done(modify_qp(d, id, QP_ST_RESET, NULL));
        qp = make_qp(d, id, NULL);
        post_wqe(d, &qp, WITH({ WQE_OPCODE, opcodes[i] },
                              { WQE_KEY, OTHER_KEY }, { WQE_ADDRESS, address },
                              { RC_RKEY, KEY }));
        expect_send(d, 0, CQE_LOCAL_PROT_ERR);
    }
    qp = make_qp(d, id++, NULL);
    write_sge(d, qp.rq, address, OTHER_KEY, 8);
    ring_doorbell(d, DB_RQ, qp.id, 1);
    post_send(d, &qp, WQE_OP_SEND, 0, 8);
    expect_receive(d, 0, CQE_LOCAL_PROT_ERR);
    assert_done(run(d, MB_DESTROY_MPT, OTHER_KEY >> 8, NULL));
}

/* The usual region gets the rights to be read, and for atomics. */
static Hns *start_with_all_rights(void)
{
    Hns *d = hns_start();
    uint8_t mpt[CONTEXT_SIZE];

    assert_done(run(d, MB_QUERY_MPT, KEY >> 8, NULL));
    qtest_memread(d->f->qemu, d->box, mpt, sizeof(mpt));
    apply(mpt, WITH({ MPT_RR_EN, 1 }, { MPT_ATOMIC_EN, 1 }));
    assert_done(run(d, MB_DESTROY_MPT, KEY >> 8, NULL));
    assert_done(mailbox(d, MB_CREATE_MPT, KEY >> 8, mpt, sizeof(mpt)));
    fill(d, d->memory, MEMORY_SIZE);
    return d;
}

static void test_bad_region_addresses(void)
{
    g_autoptr(Hns) d = start_with_all_rights();

    for (int which = 0; which < BAD_ADDRESSES; which++) {
        uint64_t bad = function_bad_address(d->f, which);

        /* As a bus address, as a table, and as a table's entry. */
        assert_done(make_region(d, WITH({ MPT_PA, 1 })));
        check_bad_region(d, bad);
        for (int i = 0; i < 2; i++) {
            assert_done(make_region(d, WITH({ MPT_PBL_SIZE, 2 },
                                            { MPT_ROOT, i ? root_of(d, bad) :
                                                        bad / ROOT_UNIT })));
            check_bad_region(d, d->memory);
        }
    }
    assert_works(d);
}

/* In each, a sum of a base and an offset would come round to address 0. */
static void test_wrapping_regions(void)
{
    g_autoptr(Hns) d = start_with_all_rights();

    assert_done(make_region(d, WITH({ MPT_VA, 0 }, { MPT_LEN, 2 * PAGE },
                                    { MPT_PAGE_SIZE, 1 },
                                    { MPT_ROOT, WRAPPING_ADDRESS / 8 })));
    check_bad_region(d, PAGE);
    assert_done(make_region(d, WITH({ MPT_VA, 0 }, { MPT_LEN, 2 * PAGE },
                                    { MPT_PAGE_SIZE, 1 }, { MPT_PBL_SIZE, 2 },
                                    { MPT_ROOT,
                                      root_of(d, WRAPPING_ADDRESS) })));
    check_bad_region(d, PAGE);
    assert_done(make_region(d, WITH({ MPT_VA, 0 }, { MPT_LEN, 513 * PAGE },
                                    { MPT_PBL_SIZE, 513 },
                                    { MPT_ROOT, WRAPPING_ADDRESS / 8 })));
    check_bad_region(d, 512 * PAGE);
    assert_zero(d, 0, 8);
    assert_works(d);
}

/* A walk ends after three hops, wherever that leaves it. */
static void test_table_loop(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t table = function_alloc(d->f, PAGE);
    Qp qp = make_qp(d, QP, NULL);

    qtest_writeq(d->f->qemu, table, table);
    for (int excess = 1; excess >= 0; excess--) {
        g_assert_cmpuint(make_region(d, WITH({ MPT_VA, 0 },
                                             { MPT_ROOT, table / ROOT_UNIT },
                                             { MPT_PBL_HOP_NUM, 3 },
                                             { MPT_PBL_SIZE,
                                               BIT(27) + excess })), ==,
                         excess ? MB_FAILURE : MB_SUCCESS);
    }
    fill(d, d->memory, 8);
    post_wqe(d, &qp, WITH({ RC_RKEY, OTHER_KEY }, { RC_VA, 8 }));
    expect_send(d, 0, CQE_SUCCESS);
    assert_same(d, d->memory, table + 8, 8);

    /* A write's first piece ruins the table that its last byte needs. */
    qtest_writeq(d->f->qemu, d->memory, UNMAPPED_ADDRESS);
    post_wqe(d, &qp, WITH({ RC_RKEY, OTHER_KEY }, { RC_VA, 0 }));
    expect_event(d, AE_WQ_CATAS_ERROR, QP);
    assert_works(d);
}

/* Leave the machine stopped, with three of a write's eight packets sent. */
static Qp begin_transfer(Hns *d, uint32_t local_key, uint32_t remote_key)
{
    Qp qp = make_qp(d, QP, NULL);
    uint64_t packets;

    /* Only an idle QP sends at once. */
    post_wqe(d, &qp, WITH({ WQE_SGE_NUM, 0 }));
    expect_send(d, 0, CQE_SUCCESS);
    function_set_running(d->f, false);
    packets = function_counter(d->f, "tx-ipv4-packets");
    fill(d, d->memory, LONG_MESSAGE);
    qtest_memset(d->f->qemu, d->memory + RECEIVE_OFFSET, 0, LONG_MESSAGE);
    post_wqe(d, &qp, WITH({ WQE_LENGTH, LONG_MESSAGE }, { WQE_KEY, local_key },
                          { RC_RKEY, remote_key }));
    assert_counter(d, "tx-ipv4-packets", packets + 3);
    return qp;
}

static void test_region_destroyed_in_use(void)
{
    g_autoptr(Hns) d = hns_start();

    for (int local = 0; local < 2; local++) {
        int landed = local ? 3 * 256 : 0;

        assert_done(make_region(d, NULL));
        begin_transfer(d, local ? OTHER_KEY : KEY, local ? KEY : OTHER_KEY);
        assert_done(run(d, MB_DESTROY_MPT, OTHER_KEY >> 8, NULL));
        function_set_running(d->f, true);
        if (local) {
            expect_send(d, 1, CQE_LOCAL_PROT_ERR);
        } else {
            expect_event(d, AE_ACCESS_ERROR, QP);
        }
        assert_zero(d, d->memory + RECEIVE_OFFSET + landed,
                    LONG_MESSAGE - landed);
        assert_done(modify_qp(d, QP, QP_ST_RESET, NULL));
        assert_works(d);
    }
}

/* The QP, its CQ, and then the whole engine. */
static void test_qp_destroyed_in_use(void)
{
    g_autoptr(Hns) d = hns_start();

    for (int i = 0; i < 3; i++) {
        uint64_t completions;

        begin_transfer(d, KEY, KEY);
        completions = function_counter(d->f, "completions");
        if (i == 0) {
            assert_done(modify_qp(d, QP, QP_ST_RESET, NULL));
        } else if (i == 1) {
            assert_done(run(d, MB_DESTROY_CQC, CQ_ID, NULL));
        } else {
            command(d, ROCEE_RING, OPC_FUNC_CLEAR, 1);
        }
        function_set_running(d->f, true);
        AWAIT_COUNTER(d->f, i < 2 ? "drop-rx-no-qp" : "drop-rx-lan-disabled",
                      i == 1 ? 6 : 3);
        assert_zero(d, d->memory + RECEIVE_OFFSET, LONG_MESSAGE);
        assert_counter(d, "completions", completions);
        ring_doorbell(d, DB_SQ, QP, 2);
        reset_and_assert_works(d);
    }
}

static void test_srq_destroyed_in_use(void)
{
    g_autoptr(Hns) d = hns_start();
    Srq srq = make_srq(d, NULL);
    Qp qp = make_qp(d, QP, WITH({ QPC_SRQ_EN, 1 }, { QPC_SRQN, SRQ }));
    Qp other = make_qp(d, QP + 1, WITH({ QPC_SRQ_EN, 1 }, { QPC_SRQN, SRQ }));
    uint8_t change[2 * QPC_SIZE];

    /* The first QP claims a receive, and its message never ends. */
    function_set_faults(d->f, "drop,opcode=2");
    post_shared(d, &srq, 2, 300);
    post_shared(d, &srq, 1, 300);
    post_send(d, &qp, WQE_OP_SEND, 0, 300);
    AWAIT_COUNTER(d->f, "rx-ipv4-packets", 2);
    assert_done(run(d, MB_DESTROY_SRQ, SRQ, NULL));
    assert_refused(run(d, MB_DESTROY_SRQ, SRQ, NULL));
    assert_refused(run(d, MB_MODIFY_SRQC, SRQ, NULL));

    post_send(d, &other, WQE_OP_SEND, 0, 8);
    expect_send(d, 0, CQE_RNR_RETRY_EXC_ERR);
    /* Polled, as the QP's event would come before the mailbox's. */
    memset(change, 0xff, sizeof(change));
    hns_set(change, QPC_QP_ST, QP_ST_ERR);
    hns_set(change + QPC_SIZE, QPC_QP_ST, 0);
    qtest_memwrite(d->f->qemu, d->box, change, sizeof(change));
    assert_done(mailbox_at(d, MB_MODIFY_QPC, QP, d->box));
    expect_send(d, 0, CQE_WR_FLUSH_ERR);
    expect_receive(d, 2, CQE_WR_FLUSH_ERR);
    expect_event(d, AE_SRQ_LAST_WQE_REACH, QP);
    assert_works(d);
}

static void test_eq_destroyed_in_use(void)
{
    g_autoptr(Hns) d = hns_start();

    begin_transfer(d, KEY, KEY);
    ring_doorbell(d, DB_CQ_ARM, CQ_ID, 1);
    assert_done(run(d, MB_DESTROY_CEQC, 0, NULL));
    assert_refused(run(d, MB_DESTROY_CEQC, 0, NULL));
    function_set_running(d->f, true);
    expect_send(d, 1, CQE_SUCCESS);
    assert_counter(d, "drop-event", 1);
    assert_zero(d, d->ceq.page, EQE_SIZE);
    assert_works(d);
}

static void test_bus_master_off(void)
{
    g_autoptr(Hns) d = hns_start();

    begin_transfer(d, KEY, KEY);
    function_set_bus_master(d->f, false);
    function_set_running(d->f, true);
    AWAIT_COUNTER(d->f, "qp-errors", 1);
    assert_counter(d, "drop-event", 1);
    assert_zero(d, d->memory + RECEIVE_OFFSET, LONG_MESSAGE);
    assert_ring_stalls(d, ROCEE_RING,
                       (read32(d, ROCEE_RING + RING_HEAD) + 1) % RING_ENTRIES);

    /* The lost event has left no hole before the mailbox's next. */
    function_set_bus_master(d->f, true);
    g_assert_cmpuint(query(d, MB_QUERY_QPC, QP, QPC_QP_ST), ==, QP_ST_ERR);
    assert_works(d);
}

void add_hostile_tests(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        { "doorbells/no-queue", test_doorbells_with_no_queue },
        { "doorbells/out-of-range", test_doorbells_out_of_range },
        { "command-rings", test_command_rings },
        { "sizes/smallest", test_smallest_queues },
        { "sizes/largest", test_largest_queues },
        { "flush-is-bounded", test_flush_is_bounded },
        { "addresses/control", test_bad_control_addresses },
        { "addresses/queues", test_bad_queue_addresses },
        { "addresses/regions", test_bad_region_addresses },
        { "addresses/wrapping", test_wrapping_regions },
        { "table-loop", test_table_loop },
        { "destroyed/region", test_region_destroyed_in_use },
        { "destroyed/qp", test_qp_destroyed_in_use },
        { "destroyed/srq", test_srq_destroyed_in_use },
        { "destroyed/eq", test_eq_destroyed_in_use },
        { "bus-master-off", test_bus_master_off },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *path = g_strconcat("/hns/hostile/", cases[i].name,
                                            NULL);

        qtest_add_func(path, cases[i].run);
    }
}
