/*
 * qtests of hns-sim: each kind of request, region and shared queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns-objects.h"

#define GRH_SIZE    40
#define IPV4_OFFSET 20

static void test_read_and_atomics(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t remote = d->memory + RECEIVE_OFFSET;
    Qp qp = make_qp(d, QP, NULL);
    uint8_t cqe[CQE_SIZE];

    assert_done(make_region(d, NULL));
    fill(d, remote, 1000);
    post_wqe(d, &qp, WITH({ WQE_OPCODE, WQE_OP_READ }, { RC_RKEY, OTHER_KEY },
                          { WQE_LENGTH, 1000 }));
    expect_cqe(d, cqe, false, 0, CQE_SUCCESS);
    g_assert_cmpuint(hns_get(cqe, CQE_OPCODE), ==, WQE_OP_READ);
    g_assert_cmpuint(hns_get(cqe, CQE_BYTE_CNT), ==, 1000);
    assert_same(d, d->memory, remote, 1000);

    /* An addition, a swap that does not match, and one that does. */
    qtest_writeq(d->f->qemu, remote, 40);
    for (int i = 0; i < 3; i++) {
        post_wqe(d, &qp, WITH({ WQE_OPCODE, WQE_OP_FETCH_ADD - !!i },
                              { RC_RKEY, OTHER_KEY }, { RC_OPERAND, 2 },
                              { RC_COMPARE, 40 + i }));
        expect_send(d, 1 + i, CQE_SUCCESS);
        g_assert_cmpuint(qtest_readq(d->f->qemu, d->memory), ==, i ? 42 : 40);
        g_assert_cmpuint(qtest_readq(d->f->qemu, remote), ==, i < 2 ? 42 : 2);
    }
}

/* Both start near the end of the ring of extra SGEs, which wraps. */
static void test_gather(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t remote = d->memory + RECEIVE_OFFSET;
    Qp qp = make_qp(d, QP, NULL);
    uint64_t extra = qp.sq + PAGE;

    fill(d, d->memory, 64);
    write_sge(d, extra + 255 * SGE_SIZE, d->memory + 40, KEY, 3);
    write_sge(d, extra, d->memory + 20, KEY, 5);
    post_wqe(d, &qp, WITH({ WQE_SGE_NUM, 4 }, { WQE_START_SGE_IDX, 255 }));
    expect_send(d, 0, CQE_SUCCESS);
    assert_same(d, remote, d->memory, 8);
    assert_same(d, remote + 8, d->memory + 40, 3);
    assert_same(d, remote + 11, d->memory + 20, 5);

    fill(d, extra, PAGE);
    post_wqe(d, &qp, WITH({ WQE_INLINE, 1 }, { WQE_INL_TYPE, 1 },
                          { WQE_MSG_LEN, 512 }, { WQE_START_SGE_IDX, 255 }));
    expect_send(d, 1, CQE_SUCCESS);
    assert_same(d, remote, extra + 255 * SGE_SIZE, SGE_SIZE);
    assert_same(d, remote + SGE_SIZE, extra, 512 - SGE_SIZE);

    post_wqe(d, &qp, WITH({ WQE_INLINE, 1 }, { WQE_MSG_LEN, 32 }));
    expect_send(d, 2, CQE_SUCCESS);
    assert_same(d, remote, qp.sq + 2 * WQE_SIZE + WQE_DATA_OFFSET, 32);
}

static void test_send_errors(void)
{
    const struct {
        const Setting *wqe;
        unsigned status, event;
    } cases[] = {
        { WITH({ WQE_OPCODE, 31 }), CQE_LOCAL_QP_OP_ERR },
        { WITH({ WQE_SGE_NUM, 33 }), CQE_LOCAL_QP_OP_ERR },
        { WITH({ WQE_OPCODE, WQE_OP_FETCH_ADD }, { WQE_LENGTH, 16 }),
          CQE_LOCAL_QP_OP_ERR },
        { WITH({ WQE_INLINE, 1 }, { WQE_MSG_LEN, 33 }), CQE_LOCAL_LENGTH_ERR },
        { WITH({ WQE_INLINE, 1 }, { WQE_INL_TYPE, 1 }, { WQE_MSG_LEN, 513 }),
          CQE_LOCAL_LENGTH_ERR },
        { WITH({ WQE_LENGTH, UINT32_MAX }), CQE_LOCAL_LENGTH_ERR },
        { WITH({ WQE_KEY, 0 }), CQE_LOCAL_PROT_ERR },
        { WITH({ WQE_ADDRESS, -4 }), CQE_LOCAL_PROT_ERR },
        { WITH({ WQE_OPCODE, WQE_OP_SEND }), CQE_RNR_RETRY_EXC_ERR },
        { WITH({ WQE_OPCODE, WQE_OP_READ }), CQE_REMOTE_ACCESS_ERR,
          AE_ACCESS_ERROR },
        { WITH({ WQE_OPCODE, WQE_OP_FETCH_ADD }, { RC_VA, 1 }),
          CQE_REMOTE_INVAL_REQ_ERR, AE_INV_REQ_ERROR },
    };
    g_autoptr(Hns) d = hns_start();

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        uint32_t id = QP + 2 * i;
        Qp qp = make_qp(d, id, WITH({ QPC_DQPN, id + 1 }));

        make_qp(d, id + 1, WITH({ QPC_DQPN, id }));
        post_wqe(d, &qp, cases[i].wqe);
        expect_send(d, 0, cases[i].status);
        if (cases[i].event) {
            expect_event(d, cases[i].event, id + 1);
        }
        g_assert_cmpuint(query(d, MB_QUERY_QPC, id, QPC_QP_ST), ==, QP_ST_ERR);
    }
}

static void post_datagram(Hns *d, Qp *qp, const Setting *settings)
{
    uint8_t wqe[WQE_SIZE] = { WQE_OP_SEND };

    apply(wqe, WITH({ WQE_SGE_NUM, 1 }, { UD_PD, HNS_PD }, { UD_QKEY, QKEY },
                    { UD_DQPN, qp->id }, { UD_HOPLIMIT, 77 },
                    { UD_TCLASS, 5 }));
    memcpy(wqe + UD_DMAC_OFFSET, HNS_MAC, 6);
    memcpy(wqe + UD_DGID_OFFSET, HNS_GID, 16);
    apply(wqe, settings);
    write_sge(d, qp->sq + PAGE, d->memory, KEY, 100);
    qtest_memwrite(d->f->qemu, qp->sq + qp->sent++ % QUEUE_ENTRIES * WQE_SIZE,
                   wqe, sizeof(wqe));
    ring_doorbell(d, DB_SQ, qp->id, qp->sent);
}

static void test_datagrams(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t grh = d->memory + RECEIVE_OFFSET;
    Qp qp = make_qp(d, QP, WITH({ QPC_TST, TST_UD }));
    uint8_t cqe[CQE_SIZE];

    fill(d, d->memory, 100);
    post_receive(d, &qp, KEY, GRH_SIZE + 100);
    post_datagram(d, &qp, WITH({ WQE_OPCODE, WQE_OP_SEND_WITH_IMM },
                               { WQE_IMMEDIATE, 0xabcd }));
    expect_send(d, 0, CQE_SUCCESS);
    expect_cqe(d, cqe, true, 0, CQE_SUCCESS);
    g_assert_cmpuint(hns_get(cqe, CQE_OPCODE), ==, CQE_OP_SEND_IMM);
    g_assert_cmphex(hns_get(cqe, CQE_IMMEDIATE), ==, 0xabcd);
    g_assert_cmpuint(hns_get(cqe, CQE_BYTE_CNT), ==, GRH_SIZE + 100);
    g_assert_cmpuint(hns_get(cqe, CQE_RMT_QPN), ==, QP);
    g_assert_cmpuint(hns_get(cqe, CQE_PORT_TYPE), ==, 1);
    g_assert_true(hns_get(cqe, CQE_GRH));
    g_assert_cmpuint(qtest_readb(d->f->qemu, grh + IPV4_OFFSET + 1), ==, 20);
    g_assert_cmpuint(qtest_readb(d->f->qemu, grh + IPV4_OFFSET + 8), ==, 77);
    assert_same(d, d->memory, grh + GRH_SIZE, 100);

    /* Eight bytes that lie scattered in the WQE, from an IPv6 GID's VLAN. */
    memset(d->data, 0, sizeof(d->data));
    apply(d->data[0], WITH({ BYTES(0, 2), 0x80fe }, { BITS(130, 128), 6 },
                           { BITS(155, 144), 42 }));
    d->data[1][8] = 1;
    g_assert_cmpuint(command(d, ROCEE_RING, 0x850f, 2), ==, CMD_SUCCESS);
    post_receive(d, &qp, KEY, GRH_SIZE + 8);
    post_datagram(d, &qp, WITH({ WQE_INLINE, 1 }, { UD_SHORT_LEN, 8 },
                               { BYTES(6, 2), 0x0201 },
                               { BYTES(15, 4), 0x06050403 },
                               { BYTES(20, 2), 0x0807 }, { UD_SGID_INDEX, 1 }));
    expect_send(d, 1, CQE_SUCCESS);
    expect_cqe(d, cqe, true, 1, CQE_SUCCESS);
    g_assert_cmpuint(hns_get(cqe, CQE_PORT_TYPE), ==, 2);
    g_assert_true(hns_get(cqe, CQE_VID_VLD));
    g_assert_cmpuint(hns_get(cqe, CQE_VID), ==, 42);
    g_assert_cmphex(qtest_readq(d->f->qemu, grh + GRH_SIZE), ==,
                    0x0807060504030201);

    /* Packets received and sent, and CQEs. */
    g_assert_cmpuint(command(d, ROCEE_RING, 0x8206, 7), ==, CMD_SUCCESS);
    g_assert_cmpuint(ldq_le_p(d->data[1] + 8), ==, 2);
    g_assert_cmpuint(ldq_le_p(d->data[3] + 16), ==, 2);
    g_assert_cmpuint(ldq_le_p(d->data[6] + 8), ==, 4);
}

static void test_datagram_errors(void)
{
    const Setting *refused[] = {
        WITH({ UD_PD, HNS_PD + 1 }), WITH({ UD_SGID_INDEX, 1 }),
        WITH({ UD_SGID_INDEX, 128 }), WITH({ WQE_OPCODE, WQE_OP_WRITE }),
    };
    g_autoptr(Hns) d = hns_start();
    Qp qp;

    for (int i = 0; i < ARRAY_SIZE(refused); i++) {
        qp = make_qp(d, QP + i, WITH({ QPC_TST, TST_UD }));
        post_datagram(d, &qp, refused[i]);
        expect_send(d, 0, CQE_LOCAL_QP_OP_ERR);
    }
    /* QP1 outlives an empty RQ, a wrong Q_Key and a datagram too long. */
    qp = make_qp(d, 1, WITH({ QPC_TST, TST_UD }));
    post_datagram(d, &qp, NULL);
    expect_send(d, 0, CQE_SUCCESS);
    AWAIT_COUNTER(d->f, "drop-rx-no-receive", 1);
    post_receive(d, &qp, KEY, GRH_SIZE + 99);
    post_datagram(d, &qp, WITH({ UD_QKEY, QKEY + 1 }));
    expect_send(d, 1, CQE_SUCCESS);
    AWAIT_COUNTER(d->f, "drop-rx-qkey", 1);
    post_datagram(d, &qp, NULL);
    expect_send(d, 2, CQE_SUCCESS);
    AWAIT_COUNTER(d->f, "drop-rx-long-datagram", 1);
    function_assert_last_drop(d->f, "drop-rx-long-datagram");
    post_datagram(d, &qp, WITH({ UD_DQPN, 0xffffff }));
    expect_send(d, 3, CQE_SUCCESS);
    AWAIT_COUNTER(d->f, "drop-rx-no-group", 1);
    /* It still has its receive. */
    post_datagram(d, &qp, NULL);
    expect_send(d, 0, CQE_SUCCESS);
    AWAIT_COUNTER(d->f, "drop-rx-long-datagram", 2);
    g_assert_cmpuint(query(d, MB_QUERY_QPC, 1, QPC_QP_ST), ==, QP_ST_RTS);
}

static void test_shared_queue(void)
{
    static const unsigned slots[] = { 2, 0, 3, UINT32_MAX - 2 };
    g_autoptr(Hns) d = hns_start();
    Srq srq = make_srq(d, NULL);
    Qp qp = make_qp(d, QP, WITH({ QPC_SRQ_EN, 1 }, { QPC_SRQN, SRQ }));
    uint8_t change[2 * CONTEXT_SIZE];

    memset(change, 0xff, sizeof(change));
    hns_set(change, SRQC_LIMIT_WL, 3);
    hns_set(change + CONTEXT_SIZE, SRQC_LIMIT_WL, 0);
    assert_done(mailbox(d, MB_MODIFY_SRQC, SRQ, change, sizeof(change)));
    g_assert_cmpuint(query(d, MB_QUERY_SRQC, SRQ, SRQC_LIMIT_WL), ==, 3);
    assert_refused(run(d, MB_CREATE_SRQ, SRQ, NULL));

    for (int i = 0; i < ARRAY_SIZE(slots); i++) {
        post_shared(d, &srq, slots[i], 300);
    }
    for (int i = 0; i < ARRAY_SIZE(slots); i++) {
        fill(d, d->memory, 300);
        post_send(d, &qp, WQE_OP_SEND, 0, 300);
        expect_receive(d, slots[i] % QUEUE_ENTRIES, CQE_SUCCESS);
        expect_send(d, i, CQE_SUCCESS);
        assert_same(d, d->memory, d->memory + RECEIVE_OFFSET, 300);
        assert_counter(d, "async-events", i >= 1);
    }
    expect_event(d, AE_SRQ_LIMIT_REACH, SRQ);
    g_assert_cmpuint(query(d, MB_QUERY_SRQC, SRQ, SRQC_LIMIT_WL), ==, 0);
}

/* Write to the region's last page, which the two tables lead to. */
static void check_last_page(Hns *d, Qp *qp, uint64_t count, unsigned hops,
                            unsigned table_size, unsigned top_index,
                            int leaf_index)
{
    uint64_t top = function_alloc(d->f, 4 * PAGE);
    uint64_t leaf = function_alloc(d->f, 4 * PAGE);
    uint64_t page = function_alloc(d->f, PAGE);

    qtest_writeq(d->f->qemu, top + 8 * top_index, leaf_index < 0 ? page : leaf);
    qtest_writeq(d->f->qemu, leaf + 8 * MAX(leaf_index, 0), page);
    assert_done(make_region(d, WITH({ MPT_VA, 0x100 }, { MPT_PBL_SIZE, count },
                                    { MPT_LEN, count * PAGE - 0x100 },
                                    { MPT_ROOT, top / ROOT_UNIT },
                                    { MPT_PBL_HOP_NUM, hops },
                                    { MPT_TABLE_SIZE, table_size })));
    fill(d, d->memory, 8);
    post_wqe(d, qp, WITH({ RC_RKEY, OTHER_KEY }, { RC_VA, count * PAGE - 8 }));
    expect_send(d, (qp->sent - 1) % QUEUE_ENTRIES, CQE_SUCCESS);
    assert_same(d, d->memory, page + PAGE - 8, 8);
    g_assert_cmpuint(query(d, MB_QUERY_MPT, OTHER_KEY >> 8, MPT_PBL_SIZE), ==,
                     count);
    assert_done(run(d, MB_DESTROY_MPT, OTHER_KEY >> 8, NULL));
}

static void test_regions(void)
{
    g_autoptr(Hns) d = hns_start();
    uint64_t page = function_alloc(d->f, PAGE);
    Qp qp = make_qp(d, QP, NULL);

    check_last_page(d, &qp, 2048, 1, 2, 2047, -1);
    check_last_page(d, &qp, 2050, 2, 2, 1, 1);
    check_last_page(d, &qp, 1026, 2, 0, 2, 1);
    /* Re-registered, from one page and from a list. */
    check_last_page(d, &qp, 600, 0, 0, 599, -1);
    check_last_page(d, &qp, 2050, 0, 9, 1, 1);
    check_last_page(d, &qp, 2050, 1, 2, 1, 1);

    assert_refused(run(d, MB_DESTROY_MPT, OTHER_KEY >> 8, NULL));
    assert_refused(make_region(d, WITH({ MPT_LEN, PAGE + 1 })));
    assert_refused(make_region(d, WITH({ MPT_PBL_SIZE, 0 })));
    assert_done(make_region(d, WITH({ MPT_PA, 1 })));
    assert_refused(make_region(d, NULL));
    post_wqe(d, &qp, WITH({ RC_RKEY, OTHER_KEY }, { RC_VA, page }));
    expect_send(d, 2, CQE_SUCCESS);
    assert_same(d, d->memory, page, 8);
}

static void test_qp_refusals(void)
{
    const Setting *at_init[] = {
        WITH({ QPC_TST, 5 }), WITH({ QPC_TX_CQN, 0xffffff }),
        WITH({ QPC_RX_CQN, OTHER_CQ }),
    };
    const Setting *at_rtr[] = {
        NULL, WITH({ QPC_MTU, 6 }), WITH({ QPC_MTU, 1 }, { QPC_GMV_IDX, 128 }),
        WITH({ QPC_MTU, 1 }, { QPC_RQ_HOP_NUM, 1 }, { QPC_RQWS, 6 }),
    };
    g_autoptr(Hns) d = hns_start();
    uint8_t init[QPC_SIZE] = { }, context[QPC_SIZE];

    apply(init, WITH({ QPC_TX_CQN, CQ_ID }, { QPC_RX_CQN, CQ_ID }));
    for (int i = 0; i < ARRAY_SIZE(at_init); i++) {
        apply(memcpy(context, init, QPC_SIZE), at_init[i]);
        assert_refused(modify_qp(d, QP, QP_ST_INIT, context));
    }
    assert_refused(modify_qp(d, 4096, QP_ST_INIT, init));
    g_assert_cmpuint(query(d, MB_QUERY_QPC, QP, QPC_QP_ST), ==, QP_ST_RESET);
    assert_done(modify_qp(d, QP, QP_ST_INIT, init));
    for (int i = 0; i < ARRAY_SIZE(at_rtr); i++) {
        apply(memset(context, 0, QPC_SIZE), at_rtr[i]);
        assert_refused(modify_qp(d, QP, QP_ST_RTR, context));
    }
    g_assert_cmpuint(query(d, MB_QUERY_QPC, QP, QPC_QP_ST), ==, QP_ST_INIT);
}

static void test_cq_overflow(void)
{
    g_autoptr(Hns) d = hns_start();
    Qp qp = make_qp(d, QP, NULL);
    uint8_t change[2 * CONTEXT_SIZE];

    /* Word 12 has the moderation. */
    memset(change, 0xff, sizeof(change));
    hns_set(change + CONTEXT_SIZE, BYTES(48, 2), 0);
    assert_done(mailbox(d, MB_MODIFY_CQC, CQ_ID, change, sizeof(change)));
    g_assert_cmphex(query(d, MB_QUERY_CQC, CQ_ID, BYTES(48, 4)), ==, 0xffff);
    assert_refused(run(d, MB_CREATE_CQC, CQ_ID, NULL));

    for (int i = 0; i < QUEUE_ENTRIES + 2; i++) {
        post_wqe(d, &qp, NULL);
        AWAIT_COUNTER(d->f, "completions", i + 1);
    }
    expect_event(d, AE_CQ_OVERFLOW, CQ_ID);
    assert_counter(d, "async-events", 1);
    assert_counter(d, "drop-completion", 2);
    for (int i = 0; i < QUEUE_ENTRIES; i++) {
        expect_send(d, i, CQE_SUCCESS);
    }
}

static void test_event_fault(void)
{
    g_autoptr(Hns) d = hns_start();
    Qp qp = make_qp(d, QP, NULL);

    /* The port counts as up once QP1 is. */
    make_qp(d, 1, WITH({ QPC_TST, TST_UD }));
    post_wqe(d, &qp, NULL);
    expect_send(d, 0, CQE_SUCCESS);
    function_set_faults(d->f, "async-event,code=8,id=77");
    expect_event(d, AE_SRQ_LIMIT_REACH, 77);
    function_set_faults(d->f, "async-event");
    expect_event(d, AE_WQ_CATAS_ERROR, QP);
    g_assert_cmpuint(query(d, MB_QUERY_QPC, QP, QPC_QP_ST), ==, QP_ST_ERR);
}

void add_verbs_tests(void)
{
    qtest_add_func("/hns/verbs/read-and-atomics", test_read_and_atomics);
    qtest_add_func("/hns/verbs/gather", test_gather);
    qtest_add_func("/hns/verbs/send-errors", test_send_errors);
    qtest_add_func("/hns/verbs/datagrams", test_datagrams);
    qtest_add_func("/hns/verbs/datagram-errors", test_datagram_errors);
    qtest_add_func("/hns/verbs/shared-queue", test_shared_queue);
    qtest_add_func("/hns/verbs/regions", test_regions);
    qtest_add_func("/hns/verbs/qp-refusals", test_qp_refusals);
    qtest_add_func("/hns/verbs/cq-overflow", test_cq_overflow);
    qtest_add_func("/hns/verbs/event-fault", test_event_fault);
}
