/*
 * qtests of irdma-gen2-sim: the layouts and the flush that are its own
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "ice.h"

#define BOTH_QUEUES (R_HDR_FLUSH_SQ_MASK | R_HDR_FLUSH_RQ_MASK)

static void map_vector(Function *f)
{
    write32(f, 0x15c000, BIT(30) | RDMA_VECTOR);
    write32(f, 0x16cb00, BIT(30) | RDMA_VECTOR);
}

static const Generation gen2 = {
    .device = ICE_DEVICE,
    .cqptail = 0x500880,
    .cqpdb = 0x500800,
    .ccqpstatus = 0x50a000,
    .ccqphigh = 0x50a100,
    .ccqplow = 0x50a080,
    .cqack = 0x502c80,
    .aeqalloc = 0x502d00,
    .cqperrcodes = 0x50a200,
    .wqealloc = 0x7f0000,
    .cqarm = 0x7f0040,
    .dyn_ctl = GLINT_DYN_CTL + 4 * RDMA_VECTOR,
    .repeats_flushes = true,
    .event_code_shift = 34,
    .map_vector = map_vector,
};

/* Immediate data takes a second slot, which also comes first in a lap. */
static void test_extended_cqes(void)
{
    g_autoptr(Irdma) d = irdma_open(&gen2, "");
    Qp qp = connect_qp(d, 4, 4);

    post_send(d, &qp, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
    expect_cqe(d, 4, 0, 0);
    for (int i = 0; i < CQ_ENTRIES; i++) {
        uint64_t header, second[4];

        post_receive(d, &qp, 8);
        post_send(d, &qp, WQE_OP_WRITE, R_HDR_IMMDATAFLAG_MASK, KEY, 0);
        header = expect_cqe(d, 4, i, 0);
        /* The BTH's opcode: RDMA WRITE Only with Immediate. */
        g_assert_cmphex(FIELD_EX64(header, CQE, OP), ==, 0x0b);
        g_assert_true(FIELD_EX64(header, CQE, EXTCQE));
        AWAIT(ring_take(d->f, &d->cq, second, 3));
        g_assert_cmphex(second[0], ==, d->memory);
        g_assert_cmphex(second[3], ==, R_CQE_EXT_IMMVALID_MASK);
    }
    expect_no_cqe(d);
}

static void test_sq_position(void)
{
    g_autoptr(Irdma) d = irdma_open(&gen2, "");
    Qp qp = connect_qp(d, 4, 4);

    for (int i = 1; i < 2 * WQ_QUANTA; i++) {
        post_send(d, &qp, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
        expect_cqe(d, 4, (i - 1) % WQ_QUANTA, 0);
        AWAIT(qtest_readq(d->f->qemu, qp.sq.shadow) == i % WQ_QUANTA);
    }
}

static uint32_t flush(Irdma *d, uint64_t queues)
{
    return command(d, CQP_OP_FLUSH_WQES, 4 | queues,
                   (uint64_t[8]) { [2] = 0x0001000200010001 });
}

/* An event, then the command, and then one CQE for each queue that has work. */
static void test_error_sequence(void)
{
    g_autoptr(Irdma) d = irdma_open(&gen2, "");
    Qp qp = connect_qp(d, 4, 4), other = connect_qp(d, 5, 5);
    uint64_t event[2];

    post_send(d, &qp, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
    post_send(d, &qp, WQE_OP_WRITE, 0, KEY + 1, 8);
    post_send(d, &qp, WQE_OP_WRITE, 0, KEY, 8);
    AWAIT(ring_take(d->f, &d->aeq, event, 1));
    g_assert_cmphex(event[0], ==, QP_COOKIE);
    g_assert_cmphex(event[1], ==, 6ULL << 54 | (uint64_t)AE_SOURCE_SQ << 50 |
                                  0x106ULL << 34 | 1 << 18 | 4);
    expect_cqe(d, 4, 0, 0);
    expect_no_cqe(d);

    g_assert_cmphex(flush(d, BOTH_QUEUES), ==, CQP_SQ_FLUSHED);
    g_assert_true(expect_cqe(d, 4, 1, 0x00010002) & R_CQE_SQ_MASK);

    /* A late request waits for another command. */
    post_receive(d, &qp, 8);
    post_send(d, &qp, WQE_OP_WRITE, 0, KEY, 8);
    expect_no_cqe(d);
    g_assert_cmphex(flush(d, R_HDR_FLUSH_RQ_MASK), ==, CQP_RQ_FLUSHED);
    g_assert_false(expect_cqe(d, 4, 0, CQE_FLUSHED) & R_CQE_SQ_MASK);
    post_send(d, &other, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
    expect_cqe(d, 5, 0, 0);
    expect_no_cqe(d);
}

static void test_what_it_lacks(void)
{
    g_autoptr(Irdma) d = irdma_open(&gen2, "");
    Qp qp = connect_qp(d, 4, 4);
    uint64_t context = function_alloc(d->f, 64), event[2];

    g_assert_cmphex(command(d, CQP_OP_CREATE_SRQ, 0, NULL), ==, CQP_BAD_OPCODE);
    post_send(d, &qp, WQE_OP_FETCH_ADD, 0, KEY, 8);
    AWAIT(ring_take(d->f, &d->aeq, event, 1));
    g_assert_cmphex(extract64(event[1], 34, 12), ==, 0x20a);

    qtest_writeq(d->f->qemu, context,
                 FIELD_DP64(0, CQPHC, PROTOCOL_USED, PROTOCOL_IWARP_ONLY));
    write32(d->f, gen2.ccqplow, context);
    g_assert_true(read32(d->f, gen2.ccqpstatus) & R_CCQPSTATUS_ERROR_MASK);
    /* No E810 has SRQs, but each has iWARP. */
    function_expect_mistakes(d->f, 1);
    g_assert_cmpuint(function_counter(d->f, "not-modelled"), ==, 1);
}

/* Software takes the whole queue back for such a code, so the QP must end. */
static void test_injected_flush_code(void)
{
    g_autoptr(Irdma) d = irdma_open(&gen2, "");
    Qp sender = connect_qp(d, 4, 5), receiver = connect_qp(d, 5, 4);
    Qp reader = connect_qp(d, 6, 6);
    uint64_t target = d->memory + MEMORY_SIZE / 2;

    function_set_faults(d->f, "cqe-error,nth=1,code=0x10006");
    post_receive(d, &receiver, 8);
    post_receive(d, &receiver, 8);
    post_send(d, &sender, WQE_OP_SEND, 0, KEY, 8);
    expect_cqe(d, 5, 1, CQE_LOC_LEN_ERR);
    qtest_writeq(d->f->qemu, d->memory, 111);
    post_send(d, &sender, WQE_OP_SEND, 0, KEY, 8);
    AWAIT_COUNTER(d->f, "drop-rx-qp-state", 1);
    g_assert_cmpuint(qtest_readq(d->f->qemu, target), ==, 0);

    function_set_faults(d->f, "cqe-error,nth=1,code=0x10002");
    post_send(d, &reader, WQE_OP_NOP, R_HDR_SIGCOMPL_MASK, 0, 0);
    expect_cqe(d, 6, 0, 0x10002);
    post_send(d, &reader, WQE_OP_READ, R_HDR_SIGCOMPL_MASK, KEY, 8);
    expect_no_cqe(d);
    g_assert_cmpuint(qtest_readq(d->f->qemu, d->memory), ==, 111);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_ice_tests();
    add_irdma_tests("irdma-gen2", &gen2);
    qtest_add_func("/irdma-gen2/extended-cqes", test_extended_cqes);
    qtest_add_func("/irdma-gen2/sq-position", test_sq_position);
    qtest_add_func("/irdma-gen2/error-sequence", test_error_sequence);
    qtest_add_func("/irdma-gen2/injected-flush-code", test_injected_flush_code);
    qtest_add_func("/irdma-gen2/what-it-lacks", test_what_it_lacks);
    return g_test_run();
}
