/*
 * qtests that every generation of irdma passes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "irdma-driver.h"

#define SIGNALLED   R_HDR_SIGCOMPL_MASK
#define SD_BASE     1   /* the segment in which the PBLEs start */

static void test_bad_commands(const void *gen)
{
    static const struct {
        unsigned opcode;
        uint64_t header;
        uint64_t words[8];
        uint32_t status;
    } cases[] = {
        { CQP_OP_CREATE_CQ, CQ_ID, { 4 }, CQP_INVALID_STATE },
        { CQP_OP_CREATE_CQ, 9, { 0 }, CQP_BAD_ARGUMENT },
        { CQP_OP_CREATE_CQ, 9, { UINT64_MAX }, CQP_BAD_ARGUMENT },
        { CQP_OP_CREATE_CQ, 0x3fffff, { 4 }, CQP_BAD_ARGUMENT },
        { CQP_OP_CREATE_QP, 5 | 3ULL << 48, { [2] = UNMAPPED_ADDRESS },
          CQP_BAD_ARGUMENT },
        { CQP_OP_MODIFY_QP, 5, { }, CQP_BAD_ARGUMENT },
        { CQP_OP_FLUSH_WQES, 0xffffff, { }, CQP_BAD_ARGUMENT },
        { CQP_OP_REG_MR, 0, { 0, 1, KEY }, CQP_INVALID_STATE },
        { CQP_OP_DEALLOC_STAG, 0, { [2] = 0x100 }, CQP_BAD_ARGUMENT },
        { CQP_OP_MANAGE_ARP, 0xffffff, { }, CQP_BAD_ARGUMENT },
        { CQP_OP_CREATE_CEQ, 0x3ff, { [2] = 4 }, CQP_BAD_ARGUMENT },
        { CQP_OP_UPDATE_PE_SDS, 0, { 0x7fff }, CQP_BAD_ARGUMENT },
        { CQP_OP_QUERY_FPM_VAL, 0, { [4] = UNMAPPED_ADDRESS },
          CQP_BAD_ARGUMENT },
    };
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_assert_cmphex(command(d, cases[i].opcode, cases[i].header,
                                cases[i].words), ==, cases[i].status);
        g_assert_cmphex(read32(d->f, d->gen->cqperrcodes), ==, cases[i].status);
    }
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTR), ==, CQP_INVALID_STATE);
    write32(d->f, d->gen->cqpdb, CQP_ENTRIES);
    write32(d->f, d->gen->wqealloc, UINT32_MAX);
    write32(d->f, d->gen->cqarm, UINT32_MAX);
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==,
                     ARRAY_SIZE(cases) + 4);

    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
    expect_cqe(d, 4, 0, 0);
}

static void test_not_modelled(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);

    /* Push pages, an iWARP QP, and an event on request. */
    g_assert_cmphex(command(d, 0x11, 0, NULL), ==, CQP_BAD_OPCODE);
    g_assert_cmphex(command(d, CQP_OP_CREATE_QP,
                            FIELD_DP64(5, HDR, QP_TYPE, QP_TYPE_IWARP), NULL),
                    ==, CQP_BAD_OPCODE);
    g_assert_cmphex(command(d, CQP_OP_FLUSH_WQES,
                            4 | R_HDR_FLUSH_GENERATE_AE_MASK, NULL), ==,
                    CQP_BAD_OPCODE);
    g_assert_cmpuint(function_counter(d->f, "not-modelled"), ==, 3);
    function_expect_mistakes(d->f, 0);
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
    expect_cqe(d, 4, 0, 0);
}

static void test_blameless(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);

    /* A QP can fail under a command, until the driver says that it knows. */
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY + 1, 8);
    AWAIT_COUNTER(d->f, "qp-errors", 1);
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTS), ==, CQP_INVALID_STATE);
    function_expect_mistakes(d->f, 0);
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_ERROR), ==, CQP_OK);
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTS), ==, CQP_INVALID_STATE);
    function_expect_mistakes(d->f, 1);

    /* A program rings on while the kernel destroys its queues. */
    g_assert_cmphex(command(d, CQP_OP_DESTROY_QP, 4, NULL), ==, CQP_OK);
    g_assert_cmphex(add_cq(d, 8, &d->cq), ==, CQP_OK);
    g_assert_cmphex(command(d, CQP_OP_DESTROY_CQ, 8, NULL), ==, CQP_OK);
    write32(d->f, d->gen->wqealloc, 4);
    write32(d->f, d->gen->cqarm, 8);
    function_expect_mistakes(d->f, 0);
    write32(d->f, d->gen->wqealloc, 8);
    write32(d->f, d->gen->cqarm, 9);
    function_expect_mistakes(d->f, 2);

    /* It can act on a creation that has failed, but not on a destruction. */
    function_set_faults(d->f, "cqp-fail,nth=1");
    g_assert_cmphex(add_cq(d, 9, &d->cq), ==, CQP_BAD_ARGUMENT);
    g_assert_cmphex(command(d, CQP_OP_DESTROY_CQ, 9, NULL), ==,
                    CQP_BAD_ARGUMENT);
    function_expect_mistakes(d->f, 1);
    function_set_faults(d->f, "cqp-fail,nth=1");
    g_assert_cmphex(command(d, CQP_OP_DESTROY_CQ, CQ_ID, NULL), ==,
                    CQP_BAD_ARGUMENT);
    g_assert_cmphex(add_cq(d, CQ_ID, &d->cq), ==, CQP_INVALID_STATE);
    function_expect_mistakes(d->f, 0);
}

/* The SQ, the RQ, the CQ and the CEQ all go round several times. */
static void test_ring_wrap(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp a = connect_qp(d, 4, 5), b = connect_qp(d, 5, 4);

    for (uint64_t i = 0; i < 3 * WQ_QUANTA; i++) {
        uint64_t event;

        arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_MASK);
        qtest_writeq(d->f->qemu, d->memory + 2040, i);
        post_receive(d, &b, 2048);
        post_send(d, &a, WQE_OP_SEND, SIGNALLED, KEY, 2048);
        g_assert_false(expect_cqe(d, 5, i % WQ_QUANTA, 0) & R_CQE_SQ_MASK);
        g_assert_true(expect_cqe(d, 4, i % WQ_QUANTA, 0) & R_CQE_SQ_MASK);
        g_assert_cmpuint(qtest_readq(d->f->qemu,
                                     d->memory + MEMORY_SIZE / 2 + 2040),
                         ==, i);
        AWAIT(function_interrupted(d->f, RDMA_VECTOR));
        g_assert_true(ring_take(d->f, &d->ceq, &event, 0));
        g_assert_cmpuint(event, ==, CQ_ID);
        g_assert_false(ring_take(d->f, &d->ceq, &event, 0));
        write32(d->f, d->gen->cqack, CQ_ID);
    }
}

static void test_solicited(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);

    arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_SE_MASK);
    for (int solicited = 0; solicited < 2; solicited++) {
        post_receive(d, &qp, 8);
        post_send(d, &qp, solicited ? WQE_OP_SEND_SOL : WQE_OP_SEND, 0, KEY, 8);
        expect_cqe(d, 4, solicited, 0);
        g_assert_cmpuint(function_counter(d->f, "completion-events"), ==,
                         solicited);
    }
}

/* More QPs fail than the AEQ holds, and each event waits for room. */
static void test_aeq_wrap(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    uint64_t event[2];

    for (int id = 10; id < 10 + 3 * EQ_ENTRIES; id++) {
        Qp qp = connect_qp(d, id, id);

        post_send(d, &qp, 0x3a, 0, KEY, 8);
    }
    AWAIT_COUNTER(d->f, "qp-errors", 3 * EQ_ENTRIES);
    for (int id = 10; id < 10 + 3 * EQ_ENTRIES;) {
        for (int i = 0; i < EQ_ENTRIES; i++, id++) {
            g_assert_true(ring_take(d->f, &d->aeq, event, 1));
            g_assert_cmpuint(extract64(event[1], 0, 18), ==, id);
        }
        g_assert_false(ring_take(d->f, &d->aeq, event, 1));
        write32(d->f, d->gen->aeqalloc, EQ_ENTRIES);
    }
}

/* A region of two levels, through a direct segment and through a paged one. */
static void test_page_lists(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    QTestState *qemu = d->f->qemu;
    Qp qp = connect_qp(d, 4, 4);
    uint64_t buffer = function_alloc(d->f, 4096);
    uint64_t direct = function_alloc(d->f, 4096);
    uint64_t table = function_alloc(d->f, 4096);
    uint64_t leaf = function_alloc(d->f, 4096);
    uint64_t header = FIELD_DP64(R_HDR_STAG_VABASEDTO_MASK, HDR, LPBLSIZE, 3);
    const uint64_t per_segment = 512 * 512;

    g_assert_cmphex(command(d, CQP_OP_COMMIT_FPM_VAL, 0,
                            (uint64_t[8]) { [4] = buffer }), ==, CQP_OK);
    g_assert_cmphex(qtest_readq(qemu, buffer + 112) >> 32, ==,
                    (SD_BASE << 21) / 512);
    g_assert_cmphex(command(d, CQP_OP_UPDATE_PE_SDS, 0, (uint64_t[8]) {
        SD_BASE, direct | 3, [4] = IRDMA_VALID | (SD_BASE + 1), table | 1,
    }), ==, CQP_OK);
    qtest_writeq(qemu, direct + 8 * 2, per_segment + 512);
    qtest_writeq(qemu, table + 8, leaf | 1);
    qtest_writeq(qemu, leaf, d->memory + 0x3000);
    qtest_writeq(qemu, leaf + 8, d->memory + 0x1000);
    g_assert_cmphex(command(d, CQP_OP_REG_MR, header, (uint64_t[8]) {
        d->memory, FIELD_DP64(0x2000, CQP_STAG_SIZE, PDID, PD), 0x500, [6] = 2,
    }), ==, CQP_OK);

    qtest_writeq(qemu, d->memory + 0x3000, 111);
    qtest_writeq(qemu, d->memory + 0x1000, 222);
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, 0x500, 0x2000);
    expect_cqe(d, 4, 0, 0);
    g_assert_cmpuint(qtest_readq(qemu, d->memory + 0x4000), ==, 111);
    g_assert_cmpuint(qtest_readq(qemu, d->memory + 0x5000), ==, 222);

    /* A page that is not RAM ends this QP, and does nothing worse. */
    qtest_writeq(qemu, leaf + 8, d->f->bar.addr);
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, 0x500, 0x2000);
    AWAIT_COUNTER(d->f, "qp-errors", 1);
}

static void test_command_faults(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    uint64_t cqe[CQE_WORDS];

    function_set_faults(d->f, "cqp-fail,opcode=0x24,nth=2,code=0xffff1234");
    g_assert_cmphex(command(d, CQP_OP_NOP, 0, NULL), ==, CQP_OK);
    g_assert_cmphex(command(d, CQP_OP_NOP, 0, NULL), ==, 0xffff1234);
    g_assert_cmphex(command(d, CQP_OP_NOP, 0, NULL), ==, CQP_OK);

    function_set_faults(d->f, "cqp-stall,nth=1,ms=50");
    submit(d, CQP_OP_NOP, 0, NULL);
    settle();
    qtest_clock_step(d->f->qemu, 49 * SCALE_MS);
    settle();
    g_assert_false(ring_take(d->f, &d->ccq, cqe, R_CQE));
    qtest_clock_step(d->f->qemu, SCALE_MS);
    AWAIT(ring_take(d->f, &d->ccq, cqe, R_CQE));
}

static void test_reset(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    /* Rules that wait for no packet act once QP1 is up. */
    Qp qp = connect_qp(d, 1, 1);

    function_set_faults(d->f, "stall");
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
    function_reset(d->f);
    function_set_faults(d->f, "");
    g_assert_cmphex(read32(d->f, d->gen->ccqpstatus), ==, 0);
    expect_no_cqe(d);
    g_assert_cmpuint(function_counter(d->f, "tx-ipv4-packets"), ==, 0);
}

void add_irdma_tests(const char *name, const Generation *gen)
{
    static const struct {
        const char *name;
        GTestDataFunc run;
    } tests[] = {
        { "bad-commands", test_bad_commands },
        { "not-modelled", test_not_modelled },
        { "blameless", test_blameless },
        { "ring-wrap", test_ring_wrap },
        { "solicited", test_solicited },
        { "aeq-wrap", test_aeq_wrap },
        { "page-lists", test_page_lists },
        { "command-faults", test_command_faults },
        { "reset", test_reset },
    };

    for (int i = 0; i < ARRAY_SIZE(tests); i++) {
        add_irdma_test(name, tests[i].name, gen, tests[i].run);
    }
    add_irdma_verbs_tests(name, gen);
    add_irdma_hostile_tests(name, gen);
    add_irdma_address_tests(name, gen);
}
