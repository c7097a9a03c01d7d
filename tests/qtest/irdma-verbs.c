/*
 * qtests of the requests and commands that every generation of irdma has
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "irdma-driver.h"

#define SIGNALLED   R_HDR_SIGCOMPL_MASK
#define GRH_SIZE    40
#define GROUP_IP    0xe0000105

static uint64_t target(Irdma *d)
{
    return d->memory + MEMORY_SIZE / 2;
}

static uint64_t header_of(unsigned opcode, uint64_t flags)
{
    return FIELD_DP64(flags | SIGNALLED, HDR, OPCODE, opcode);
}

static void expect_text(Irdma *d, uint64_t address, const char *text)
{
    g_autofree char *found = g_malloc0(strlen(text) + 1);

    qtest_memread(d->f->qemu, address, found, strlen(text));
    g_assert_cmpstr(found, ==, text);
}

static void test_gather_and_inline(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);
    uint64_t two = FIELD_DP64(KEY, FRAG, LEN, 2), wqe[12] = {
        d->memory + 4, two, target(d),
        header_of(WQE_OP_WRITE, FIELD_DP64(KEY, HDR, ADDFRAGCNT, 2)),
        d->memory, two, d->memory + 2, two,
    };
    const char *text = "8 bytes,then 31 in the next quantum, up to the end";

    qtest_memwrite(d->f->qemu, d->memory, "abcdef", 6);
    post_wqe(d, &qp, wqe, 2);
    expect_cqe(d, 4, 0, 0);
    expect_text(d, target(d), "efabcd");

    memcpy(&wqe[1], text, 8);
    memcpy(&wqe[4], text + 8, 31);
    memcpy(&wqe[8], text + 39, strlen(text) - 39);
    for (int i = 4; i < ARRAY_SIZE(wqe); i++) {
        le64_to_cpus(&wqe[i]);
    }
    le64_to_cpus(&wqe[1]);
    wqe[R_HDR] = header_of(WQE_OP_WRITE,
                           FIELD_DP64(KEY | R_HDR_INLINEDATAFLAG_MASK, HDR,
                                      INLINEDATALEN, strlen(text)));
    post_wqe(d, &qp, wqe, 3);
    expect_cqe(d, 4, 2, 0);
    post_send(d, &qp, WQE_OP_READ, SIGNALLED, KEY, strlen(text));
    expect_cqe(d, 4, 5, 0);
    expect_text(d, d->memory, text);
}

static void expect_datagram(Irdma *d, uint32_t qp, uint32_t source,
                            uint32_t status)
{
    uint64_t cqe[CQE_WORDS];

    AWAIT(ring_take(d->f, &d->cq, cqe, R_CQE));
    if (!d->gen->long_cqes) {
        AWAIT(ring_take(d->f, &d->cq, cqe + 4, R_CQE));
    }
    g_assert_cmphex(ARRAY_FIELD_EX64(cqe, CQE, STATUS), ==, status);
    g_assert_cmphex(cqe[R_CQE_QP], ==, (uint64_t)qp << 32 | source);
    g_assert_cmpuint((uint32_t)cqe[R_CQE_LENGTH], ==, GRH_SIZE + 8);
    g_assert_true(ARRAY_FIELD_EX64(cqe, CQE, STAG_OR_IPV4));
    g_assert_true(ARRAY_FIELD_EX64(cqe, CQE_EXT, UDSMACVALID));
    g_assert_cmphex(cqe[R_CQE_UD], ==, OWN_MAC);
}

static void test_datagrams(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp a = describe_qp(d, 4, 0), b = describe_qp(d, 5, 0);
    uint64_t members = function_alloc(d->f, 64);
    const uint64_t group[8] = {
        [R_CQP_BUFFER] = members, [R_CQP_MG_ADDRESS] = GROUP_IP,
    };

    start_qp(d, &a, QP_TYPE_ROCE_UD);
    start_qp(d, &b, QP_TYPE_ROCE_UD);
    add_handle(d, 16383, OWN_IP);
    qtest_memwrite(d->f->qemu, d->memory, "datagram", 8);
    post_receive(d, &b, GRH_SIZE + 8);
    post_datagram(d, &a, 16383, 5);
    expect_datagram(d, 5, 4, 0);
    expect_text(d, target(d) + GRH_SIZE, "datagram");

    /* The handle's MAC is our own, so one copy also comes off the wire. */
    add_handle(d, 1, GROUP_IP);
    qtest_writeq(d->f->qemu, members + 56, R_MGCTX_VALIDENT_MASK | 5);
    SUCCEED(d, CQP_OP_CREATE_MCAST_GRP, 7 | R_HDR_MG_IPV4VALID_MASK, group);
    post_receive(d, &b, GRH_SIZE + 8);
    post_datagram(d, &a, 1, 0xffffff);
    expect_datagram(d, 5, 4, 0);
    AWAIT_COUNTER(d->f, "drop-rx-no-receive", 1);
    SUCCEED(d, CQP_OP_DESTROY_MCAST_GRP, 7, NULL);
    post_datagram(d, &a, 1, 0xffffff);
    AWAIT_COUNTER(d->f, "drop-rx-no-group", 1);

    g_assert_cmphex(command(d, CQP_OP_DESTROY_MCAST_GRP, 7, NULL), ==,
                    CQP_BAD_ARGUMENT);
    g_assert_cmphex(command(d, CQP_OP_DESTROY_ADDR_HANDLE, 2, NULL), ==,
                    CQP_BAD_ARGUMENT);
    /* One past the last handle, and then one whose ARP entry is not valid. */
    g_assert_cmphex(command(d, CQP_OP_CREATE_ADDR_HANDLE, 16384, (uint64_t[8]) {
        [R_CQP_AH_2] = FIELD_DP64(0, CQP_AH_2, ARPINDEX, OWN_ARP),
    }), ==, CQP_BAD_ARGUMENT);
    g_assert_cmphex(command(d, CQP_OP_CREATE_ADDR_HANDLE, 2, (uint64_t[8]) {
        [R_CQP_AH_2] = R_CQP_AH_2_ARPINDEX_MASK,
    }), ==, CQP_BAD_ARGUMENT);
}

static void allocate_key(Irdma *d, uint32_t key, uint64_t kind)
{
    SUCCEED(d, CQP_OP_ALLOC_STAG, kind,
            ((uint64_t[8]) { 0, FIELD_DP64(0, CQP_STAG_SIZE, PDID, PD), key }));
}

static void test_fast_registration(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = describe_qp(d, 4, 4);
    uint64_t pbles = add_pbles(d), cqe[CQE_WORDS];
    const uint64_t registration[] = {
        0x7008, 0, FIELD_DP64(8, WQE_REMOTE, FIRSTPMPBLIDXLO, 3),
        header_of(WQE_OP_FAST_REGISTER,
                  FIELD_DP64(0x501 | ALL_RIGHTS | R_HDR_VABASEDTO_MASK, HDR,
                             LPBLSIZE, 1)),
    };

    set_context(d, &qp, R_QPC_RIGHTS,
                R_QPC_RIGHTS_WRRDRSPOK_MASK | R_QPC_RIGHTS_PRIVEN_MASK);
    start_qp(d, &qp, QP_TYPE_ROCE_RC);
    allocate_key(d, 0x500, R_HDR_STAG_MR_MASK);
    qtest_writeq(d->f->qemu, pbles + 8 * 3, target(d));
    qtest_memwrite(d->f->qemu, d->memory, "by a key", 8);
    post_wqe(d, &qp, registration, 1);
    expect_cqe(d, 4, 0, 0);
    post_transfer(d, &qp, WQE_OP_WRITE, d->memory, KEY, 0x7008, 0x501, 8);
    expect_cqe(d, 4, 1, 0);
    expect_text(d, target(d) + 8, "by a key");

    /* A send invalidates it, or it could not be registered again. */
    post_receive(d, &qp, 8);
    post_transfer(d, &qp, WQE_OP_SEND_INV, d->memory, KEY, 0, 0x501, 8);
    AWAIT(ring_take(d->f, &d->cq, cqe, R_CQE));
    g_assert_true(ARRAY_FIELD_EX64(cqe, CQE, STAG_OR_IPV4));
    g_assert_cmphex(ARRAY_FIELD_EX64(cqe, CQE_QP, SOURCE_OR_STAG), ==, 0x501);
    expect_cqe(d, 4, 2, 0);
    post_wqe(d, &qp, registration, 1);
    expect_cqe(d, 4, 3, 0);

    post_send(d, &qp, WQE_OP_LOCAL_INVALIDATE, SIGNALLED, 0x501, 0);
    expect_cqe(d, 4, 4, 0);
    post_transfer(d, &qp, WQE_OP_WRITE, 0x7008, 0x501, d->memory, KEY, 8);
    expect_event(d, 4, AE_INVALID_STAG);
}

/* The window is zero-based, and 16 bytes into its region. */
static void test_windows(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);
    const uint64_t parent[8] = { [R_CQP_STAG] = 0x600 };

    add_region(d, 0x600, 0x7000, target(d), 64);
    allocate_key(d, 0x500, R_HDR_STAG_MWTYPE_MASK);
    post_wqe(d, &qp, (uint64_t[]) {
        16, FIELD_DP64(0x501, WQE_KEYS, PARENTMRSTAG, 0x600), 8,
        header_of(WQE_OP_BIND_MW, ALL_RIGHTS | R_HDR_MEMWINDOWTYPE_MASK),
    }, 1);
    expect_cqe(d, 4, 0, 0);
    g_assert_cmphex(command(d, CQP_OP_DEALLOC_STAG, 0, parent), ==,
                    CQP_INVALID_STATE);
    qtest_memwrite(d->f->qemu, d->memory, "a window", 8);
    post_transfer(d, &qp, WQE_OP_WRITE, d->memory, KEY, 0, 0x501, 8);
    expect_cqe(d, 4, 1, 0);
    expect_text(d, target(d) + 16, "a window");
    remove_key(d, 0x501);
    remove_key(d, 0x600);
}

static void test_long_datagram(const void *generation)
{
    const Generation *gen = generation;
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp sender = describe_qp(d, 4, 0);
    unsigned dropped = 0;

    start_qp(d, &sender, QP_TYPE_ROCE_UD);
    add_handle(d, 1, OWN_IP);
    for (int id = 1; id <= 2; id++) {
        Qp qp = describe_qp(d, id, 0);

        start_qp(d, &qp, QP_TYPE_ROCE_UD);
        post_receive(d, &qp, GRH_SIZE + 7);
        post_receive(d, &qp, GRH_SIZE + 8);
        for (int i = 0; i < 2; i++) {
            post_datagram(d, &sender, 1, id);
        }
        if (gen->repeats_flushes || id == 1) {
            /* Both have met the first receive. */
            dropped += 2;
            AWAIT_COUNTER(d->f, "drop-rx-long-datagram", dropped);
        } else {
            expect_datagram(d, id, 4, CQE_LOC_LEN_ERR);
            expect_datagram(d, id, 4, 0);
        }
        expect_no_cqe(d);
    }
}

static void test_drain(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);

    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_SQD), ==, CQP_OK);
    expect_event(d, 4, AE_QP_SUSPEND_COMPLETE);
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
    g_assert_cmphex(command(d, CQP_OP_FLUSH_WQES, 4 | R_HDR_FLUSH_SQ_MASK,
                            NULL), ==, CQP_SQ_FLUSHED);
    expect_cqe(d, 4, 0, CQE_FLUSHED);
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
    g_assert_cmpuint(function_counter(d->f, "tx-writes"), ==, 0);
    if (d->gen->repeats_flushes) {
        /* Software may have taken the second request back too. */
        g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTS), ==, CQP_INVALID_STATE);
        expect_no_cqe(d);
    } else {
        g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTS), ==, CQP_OK);
        expect_cqe(d, 4, 1, 0);
    }
    function_expect_mistakes(d->f, 0);
}

static void test_resize_and_overflow(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);
    Ring small = ring_new(d->f, 3, d->cq.words);
    uint64_t resize[8] = { 1, [R_CQP_BUFFER] = small.address };

    post_send(d, &qp, WQE_OP_NOP, SIGNALLED, 0, 0);
    expect_cqe(d, 4, 0, 0);
    g_assert_cmphex(command(d, CQP_OP_MODIFY_CQ, CQ_ID | R_HDR_CQ_CQRESIZE_MASK,
                            resize), ==, CQP_BAD_ARGUMENT);
    resize[R_CQP_CQ_SIZE] = small.size;
    SUCCEED(d, CQP_OP_MODIFY_CQ, CQ_ID | R_HDR_CQ_CQRESIZE_MASK, resize);

    /* The shadow's index is still the old ring's, and so makes no room. */
    for (int i = 0; i < small.size; i++) {
        post_send(d, &qp, WQE_OP_NOP, SIGNALLED, 0, 0);
    }
    expect_event(d, CQ_ID, AE_CQ_OPERATION_ERROR);
    g_assert_cmpuint(function_counter(d->f, "drop-completion"), ==, 1);
    d->cq = small;
    expect_cqe(d, 4, 1, 0);
    expect_cqe(d, 4, 2, 0);
}

static uint64_t query(Irdma *d, unsigned opcode, unsigned offset)
{
    SUCCEED(d, opcode, 0, ((uint64_t[8]) { [R_CQP_BUFFER] = target(d) }));
    return qtest_readq(d->f->qemu, target(d) + offset);
}

static void test_queries(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");

    g_assert_cmpuint(query(d, CQP_OP_QUERY_RDMA_FEATURES, 0) >> 32, ==, 2);
    g_assert_cmpuint((uint32_t)query(d, CQP_OP_QUERY_FPM_VAL, 8), ==, 4096);
    g_assert_cmpuint((uint32_t)query(d, CQP_OP_QUERY_FPM_VAL, 16), ==, 8192);
    /* A write and its acknowledgement. The count starts again with the CQP. */
    for (int i = 0; i < 2; i++) {
        expect_working(d);
        g_assert_cmpuint(query(d, CQP_OP_GATHER_STATS, 16), ==, 2);
        function_reset(d->f);
        irdma_start(d);
    }
}

static void test_injected_faults(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    /* Rules that wait for no packet act once QP1 is up. */
    Qp first = connect_qp(d, 1, 1), qp = connect_qp(d, 4, 4);

    function_set_faults(d->f, "cqe-error,qp=4,nth=1,code=0xe0000001");
    post_send(d, &first, WQE_OP_NOP, SIGNALLED, 0, 0);
    expect_cqe(d, 1, 0, 0);
    post_send(d, &qp, WQE_OP_NOP, SIGNALLED, 0, 0);
    expect_cqe(d, 4, 0, 0xe0000001);

    function_set_faults(d->f, "async-event");
    expect_event(d, 4, AE_LCE_QP_CATASTROPHIC);
    function_set_faults(d->f, "async-event,code=0x203,id=3");
    expect_event(d, CQ_ID, AE_CQ_OPERATION_ERROR);
    function_set_faults(d->f, "async-event,id=8191");
    AWAIT_COUNTER(d->f, "drop-event", 1);
    function_set_faults(d->f, "reset");
    AWAIT(read32(d->f, d->gen->ccqpstatus) == 0);
    irdma_start(d);
    expect_working(d);
}

void add_irdma_verbs_tests(const char *name, const Generation *gen)
{
    add_irdma_test(name, "gather-and-inline", gen, test_gather_and_inline);
    add_irdma_test(name, "datagrams", gen, test_datagrams);
    add_irdma_test(name, "fast-registration", gen, test_fast_registration);
    add_irdma_test(name, "windows", gen, test_windows);
    add_irdma_test(name, "long-datagram", gen, test_long_datagram);
    add_irdma_test(name, "drain", gen, test_drain);
    add_irdma_test(name, "resize-and-overflow", gen, test_resize_and_overflow);
    add_irdma_test(name, "queries", gen, test_queries);
    add_irdma_test(name, "injected-faults", gen, test_injected_faults);
}
