/*
 * qtests of hns-sim: its command rings, mailbox, inline data and flush
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hns-objects.h"

static void test_command_rings(void)
{
    g_autoptr(Hns) d = hns_open("");

    /* Three descriptors at a time go round, and across the ring's end. */
    for (int i = 0; i < RING_ENTRIES; i++) {
        g_assert_cmpuint(command(d, NIC_RING, 0x0025, 3), ==, 0);
        g_assert_cmpmem(d->data[0] + 16, 6, "\2hfi\0\1", 6);
        g_assert_cmphex(d->data[1][12], ==, 0x10);
        g_assert_cmpuint(command(d, ROCEE_RING, 0x8000, 3), ==, 0);
        g_assert_cmphex(lduw_le_p(d->data[0] + 2), ==, 0x130);
        memset(d->data, 0, sizeof(d->data));
    }
    g_assert_cmpuint(command(d, NIC_RING, 0x0025, 1), ==, CMD_NEXT_ERR);
    d->data[1][8] = 200;
    g_assert_cmpuint(command(d, ROCEE_RING, 0x850f, 2), ==, CMD_PARA_ERR);
    write32(d, ROCEE_RING + RING_TAIL, RING_ENTRIES);
    write32(d, DOORBELL, 0);
    ring_doorbell(d, 15, 0xffffff, 0);
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 5);
    g_assert_cmpuint(command(d, ROCEE_RING, 0x8000, 1), ==, 0);
}

static void test_not_modelled(void)
{
    g_autoptr(Hns) d = hns_start();
    uint8_t context[QPC_SIZE] = { };
    unsigned last;

    /* Buffers, the throttle, and the loopback when it is turned off. */
    memset(d->data, 0, sizeof(d->data));
    g_assert_cmpuint(command(d, NIC_RING, 0x0901, 1), ==, CMD_SUCCESS);
    g_assert_cmpuint(command(d, NIC_RING, 0x0315, 1), ==, CMD_SUCCESS);
    write32(d, 0x20100, 1);
    g_assert_cmpuint(function_counter(d->f, "not-modelled"), ==, 0);

    d->data[0][1] = 0x80;
    g_assert_cmpuint(command(d, NIC_RING, 0x0315, 1), ==, CMD_NOT_EXIST);
    g_assert_cmpuint(command(d, NIC_RING, 0x0301, 1), ==, CMD_NOT_EXIST);
    /* hclge takes the result of this one from its last descriptor. */
    last = (read32(d, NIC_RING + RING_HEAD) + 1) % RING_ENTRIES;
    g_assert_cmpuint(command(d, NIC_RING, 0x7100, 2), ==, CMD_NOT_EXIST);
    g_assert_cmpuint(qtest_readw(d->f->qemu, d->rings[0] + last * CMD_SIZE + 4),
                     ==, CMD_NOT_EXIST);
    g_assert_cmpuint(command(d, ROCEE_RING, 0x8513, 1), ==, CMD_NOT_EXIST);
    g_assert_cmpuint(mailbox(d, 0xa2, 0, NULL, 0), ==, MB_FAILURE);
    hns_set(context, QPC_TST, TST_XRC);
    g_assert_cmpuint(modify_qp(d, QP, QP_ST_INIT, context), ==, MB_FAILURE);
    write32(d, 0x20a00, 1);
    g_assert_cmphex(read32(d, 0x80020), ==, 0);
    g_assert_cmpuint(function_counter(d->f, "not-modelled"), ==, 8);
    function_expect_mistakes(d->f, 0);
}

static void test_blameless(void)
{
    g_autoptr(Hns) d = hns_start();
    uint8_t context[CONTEXT_SIZE] = { };

    /* Software has yet to learn of the reset. */
    function_reset(d->f);
    ring_doorbell(d, DB_SQ, QP, 1);
    function_expect_mistakes(d->f, 0);
    hns_open_rings(d);
    hns_set_up(d);
    ring_doorbell(d, DB_SQ, QP, 1);
    function_expect_mistakes(d->f, 1);

    /* A program rings on while the kernel destroys its queues. */
    connect_qp(d, QP, false, false);
    g_assert_cmpuint(modify_qp(d, QP, QP_ST_RESET, NULL), ==, MB_SUCCESS);
    ring_doorbell(d, DB_SQ, QP, 1);
    function_expect_mistakes(d->f, 0);
    ring_doorbell(d, DB_SRQ, QP, 1);
    function_expect_mistakes(d->f, 1);

    /* The driver gives out the number of a CQ that it failed to destroy. */
    function_set_faults(d->f, "mailbox-fail,nth=1");
    g_assert_cmpuint(mailbox(d, MB_DESTROY_CQC, CQ_ID, NULL, 0), ==,
                     MB_FAILURE);
    g_assert_cmpuint(mailbox(d, MB_CREATE_CQC, CQ_ID, context, CONTEXT_SIZE),
                     ==, MB_FAILURE);
    function_expect_mistakes(d->f, 0);
}

static void test_capabilities(void)
{
    for (int on = 0; on < 2; on++) {
        g_autoptr(Hns) d = hns_open(on ? ",rq-inline=off" : ",cqe-inline=off");
        uint32_t flags;

        g_assert_cmpuint(command(d, ROCEE_RING, 0x8408, 6), ==, 0);
        flags = (uint32_t)ldl_le_p(d->data[2]) >> 20 |
                lduw_le_p(d->data[3] + 6) << 12;
        g_assert_cmphex(flags, ==, 0x40043b | (on ? BIT(19) : BIT(2)));
    }
}

static void test_mailbox(void)
{
    static const uint32_t refused[][2] = {
        { 0xff, 0 }, { MB_CREATE_MPT, 0xffffff }, { MB_QUERY_MPT, 99 },
        { MB_CREATE_CQC, 6 }, { MB_DESTROY_CQC, 0xffffff },
        { MB_CREATE_SRQ, 0 }, { MB_QUERY_SRQC, 0 }, { MB_CREATE_CEQC, 1 },
    };
    g_autoptr(Hns) d = hns_start();
    Qp qp = connect_qp(d, QP, false, false);
    uint8_t context[QPC_SIZE], cqe[CQE_SIZE];

    memset(context, 0xff, sizeof(context));
    for (int i = 0; i < ARRAY_SIZE(refused); i++) {
        g_assert_cmpuint(mailbox(d, refused[i][0], refused[i][1], context,
                                 CONTEXT_SIZE), ==, MB_FAILURE);
    }
    g_assert_cmpuint(modify_qp(d, QP, QP_ST_RTR, NULL), ==, MB_FAILURE);
    g_assert_cmpuint(modify_qp(d, QP + 1, QP_ST_RTS, NULL), ==, MB_FAILURE);
    AWAIT(function_interrupted(d->f, AEQ_VECTOR));

    /* The context has what three commands gave it, and a live PSN. */
    post_send(d, &qp, WQE_OP_WRITE, KEY, 1500);
    expect_cqe(d, cqe, false, 0, 0);
    g_assert_cmpuint(mailbox(d, MB_QUERY_QPC, QP, NULL, 0), ==, MB_SUCCESS);
    qtest_memread(d->f->qemu, d->box, context, sizeof(context));
    g_assert_cmpuint(hns_get(context, QPC_QP_ST), ==, QP_ST_RTS);
    g_assert_cmpuint(hns_get(context, QPC_TX_CQN), ==, CQ_ID);
    g_assert_cmpuint(hns_get(context, QPC_DQPN), ==, QP);
    g_assert_cmpuint(hns_get(context, QPC_SQ_CUR_PSN), ==, 2);

    function_set_faults(d->f, "mailbox-fail,opcode=0x42,nth=1");
    g_assert_cmpuint(mailbox(d, MB_QUERY_QPC, QP, NULL, 0), ==, MB_FAILURE);
    g_assert_cmpuint(mailbox(d, MB_DESTROY_CQC, CQ_ID, NULL, 0), ==,
                     MB_SUCCESS);
    g_assert_cmpuint(modify_qp(d, QP, QP_ST_RTS, NULL), ==, MB_FAILURE);
}

static bool holds(Hns *d, uint64_t address, const uint8_t *data, size_t len)
{
    uint8_t found[128];

    qtest_memread(d->f->qemu, address, found, len);
    return !memcmp(found, data, len);
}

static void check_inline(Hns *d, Qp *qp, unsigned opcode, size_t len,
                         bool in_cqe, bool in_wqe)
{
    static uint8_t fill;
    unsigned index = qp->received % QUEUE_ENTRIES;
    uint8_t data[128], cqe[CQE_SIZE];

    memset(data, ++fill, len);
    qtest_memwrite(d->f->qemu, d->memory, data, len);
    post_receive(d, qp, KEY, sizeof(data));
    post_send(d, qp, opcode, KEY, len);
    expect_cqe(d, cqe, true, index, 0);
    g_assert_cmpuint(ldl_le_p(cqe + 16), ==, len);
    g_assert_cmpuint(cqe[11], ==, in_cqe);
    g_assert_cmpuint(cqe[0] >> 5 & 1, ==, in_wqe);
    g_assert_cmpint(!memcmp(cqe + 32, data, MIN(len, 32)), ==, in_cqe);
    g_assert_cmpint(holds(d, qp->rq + 64 * index, data, len), ==, in_wqe);
    g_assert_cmpint(holds(d, d->memory + RECEIVE_OFFSET, data, len), ==,
                    !in_cqe && !in_wqe);
    expect_cqe(d, cqe, false, index, 0);
}

static void test_inline(void)
{
    static const size_t lengths[] = { 1, 16, 17, 32, 33, 64, 65 };
    g_autoptr(Hns) d = hns_start();

    for (int features = 0; features < 4; features++) {
        Qp qp = connect_qp(d, QP + features, features & 1, features & 2);

        for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
            bool in_cqe = features & 1 && lengths[i] <= 32;

            check_inline(d, &qp, i % 2 ? WQE_OP_SEND : WQE_OP_SEND_WITH_IMM,
                         lengths[i], in_cqe,
                         !in_cqe && features & 2 && lengths[i] <= 64);
        }
        check_inline(d, &qp, WQE_OP_WRITE_WITH_IMM, 8, false, false);
    }
}

/* The provider checks neither key nor length before its copy. */
static void test_inline_is_checked(void)
{
    g_autoptr(Hns) d = hns_start();
    uint8_t cqe[CQE_SIZE];

    for (int bad_key = 0; bad_key < 2; bad_key++) {
        Qp qp = connect_qp(d, QP + bad_key, true, true);

        post_receive(d, &qp, KEY + bad_key, 7 + bad_key);
        post_send(d, &qp, WQE_OP_SEND, KEY, 8);
        expect_cqe(d, cqe, true, 0, bad_key ? 0x04 : 0x01);
        g_assert_cmpuint(cqe[11] | (cqe[0] & 0x20), ==, 0);
    }
}

static void test_arming(void)
{
    g_autoptr(Hns) d = hns_start();
    Qp qp = connect_qp(d, QP, false, false);
    uint8_t entry[CQE_SIZE];

    for (int i = 0; i < 3 * QUEUE_ENTRIES; i++) {
        /* In turn, the CQE comes after the arming and before it. */
        if (i % 2) {
            ring_doorbell(d, DB_CQ_ARM, CQ_ID, i % (2 * QUEUE_ENTRIES));
        }
        post_send(d, &qp, WQE_OP_WRITE, KEY, 8);
        AWAIT_COUNTER(d->f, "completions", i + 1);
        if (i % 2 == 0) {
            ring_doorbell(d, DB_CQ_ARM, CQ_ID, BIT(24) | i);
            g_assert_false(take_entry(d, &d->ceq, entry, EQE_OWNER));
            ring_doorbell(d, DB_CQ_ARM, CQ_ID, i);
        }
        AWAIT(function_interrupted(d->f, CEQ_VECTOR));
        g_assert_true(take_entry(d, &d->ceq, entry, EQE_OWNER));
        g_assert_cmpuint(hns_get(entry, CEQE_CQN), ==, CQ_ID);
        expect_cqe(d, entry, false, i % QUEUE_ENTRIES, 0);
    }
}

/* An event, then the move to ERR, and then a CQE for each request, once. */
static void test_flush(void)
{
    g_autoptr(Hns) d = hns_start();
    Qp qp = connect_qp(d, QP, false, false);
    uint8_t context[QPC_SIZE] = { }, cqe[CQE_SIZE];

    for (int i = 0; i < 3; i++) {
        post_receive(d, &qp, KEY, 8);
        post_send(d, &qp, WQE_OP_WRITE, KEY + 1, 8);
    }
    expect_event(d, AE_ACCESS_ERROR, QP);
    settle();
    g_assert_false(take_entry(d, &d->cq, cqe, CQE_OWNER));

    hns_set(context, QPC_SQ_PRODUCER_IDX, 3);
    hns_set(context, QPC_RQ_PRODUCER_IDX, 3);
    for (int twice = 0; twice < 2; twice++) {
        g_assert_cmpuint(modify_qp(d, QP, QP_ST_ERR, context), ==, MB_SUCCESS);
    }
    for (int i = 0; i < QUEUE_ENTRIES; i++) {
        expect_cqe(d, cqe, i / 3, i % 3, CQE_WR_FLUSH_ERR);
    }
    /* The CQ was full, so the rest has waited. A late receive joins it. */
    post_receive(d, &qp, KEY, 8);
    settle();
    qtest_clock_step(d->f->qemu, 10 * SCALE_MS);
    for (int i = 1; i < 4; i++) {
        expect_cqe(d, cqe, true, i, CQE_WR_FLUSH_ERR);
    }
    post_send(d, &qp, WQE_OP_WRITE, KEY, 8);
    expect_cqe(d, cqe, false, 3, CQE_WR_FLUSH_ERR);
    ring_doorbell(d, DB_SQ, QP, 1000);
    g_assert_cmpuint(modify_qp(d, QP, QP_ST_RTS, NULL), ==, MB_FAILURE);
    g_assert_cmpuint(function_counter(d->f, "completions"), ==, 8);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    qtest_add_func("/hns/command-rings", test_command_rings);
    qtest_add_func("/hns/not-modelled", test_not_modelled);
    qtest_add_func("/hns/blameless", test_blameless);
    qtest_add_func("/hns/capabilities", test_capabilities);
    qtest_add_func("/hns/mailbox", test_mailbox);
    qtest_add_func("/hns/inline/paths", test_inline);
    qtest_add_func("/hns/inline/is-checked", test_inline_is_checked);
    qtest_add_func("/hns/arming", test_arming);
    qtest_add_func("/hns/flush", test_flush);
    add_verbs_tests();
    add_lan_tests();
    add_hostile_tests();
    return g_test_run();
}
