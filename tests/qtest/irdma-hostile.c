/*
 * qtests of an irdma whose driver rings, sizes and destroys as it should not
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "standard-headers/linux/pci_regs.h"
#include "irdma-driver.h"

#define SIGNALLED       R_HDR_SIGCOMPL_MASK
#define BOTH_QUEUES     (R_HDR_FLUSH_SQ_MASK | R_HDR_FLUSH_RQ_MASK)
#define MTU             1024
#define LARGEST_QUEUE   13      /* as a context has it */
#define MOST_QUANTA     32768
#define MOST_COMMANDS   2048

static void ring_everything(Irdma *d, uint32_t value, bool after_reset)
{
    const Generation *gen = d->gen;
    const uint32_t doorbells[] = {
        gen->cqpdb, gen->wqealloc, gen->cqarm, gen->cqack, gen->aeqalloc,
    };
    uint64_t errors = function_counter(d->f, "guest-errors");
    uint64_t commands = function_counter(d->f, "cqp-commands");

    for (int i = 0; i < ARRAY_SIZE(doorbells); i++) {
        write32(d->f, doorbells[i], value);
    }
    /* The first three name something that does not exist, or no longer does. */
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==,
                     errors + (after_reset ? 0 : 3));
    g_assert_cmpuint(function_counter(d->f, "cqp-commands"), ==, commands);
    g_assert_cmpuint(function_counter(d->f, "tx-ipv4-packets"), ==, 0);
    g_assert_cmphex(read32(d->f, gen->cqptail), ==, 0);
}

static void test_doorbells(const void *generation)
{
    const Generation *gen = generation;
    g_autoptr(Function) f = function_start(gen->device);
    Irdma driver = { f, gen }, *d = &driver;

    ring_everything(d, 1, false);
    ring_everything(d, UINT32_MAX, false);
    /* Work is waiting in the old rings when the CQP goes, in either way. */
    for (int by_reset = 0; by_reset < 2; by_reset++) {
        Qp qp;

        irdma_start(d);
        qp = connect_qp(d, CQ_ID, CQ_ID);
        g_assert_cmphex(modify_qp(d, &qp, QP_STATE_SQD), ==, CQP_OK);
        post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
        ring_put(f, &d->cqp, (uint64_t[8]) { }, R_HDR);
        if (by_reset) {
            function_reset(f);
        } else {
            write32(f, gen->ccqplow, 0);
        }
        ring_everything(d, CQ_ID, by_reset);
    }
    irdma_start(d);
    expect_working(d);
}

static void set_sizes(Irdma *d, const Qp *qp, unsigned sq, unsigned rq)
{
    set_context(d, qp, R_QPC_SIZES, sq << R_QPC_SIZES_SQSIZE_SHIFT |
                                    rq << R_QPC_SIZES_RQSIZE_SHIFT);
}

/* Leave a ring of the largest size in place of the one that there was. */
static void try_ring_sizes(Irdma *d, Ring *ring, unsigned create,
                           unsigned destroy, unsigned most)
{
    const unsigned sizes[] = { 0, most + 1, UINT32_MAX, most };
    bool is_cq = create == CQP_OP_CREATE_CQ;

    SUCCEED(d, destroy, is_cq ? CQ_ID : 0, NULL);
    *ring = ring_new(d->f, most, ring->words);
    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        ring->size = sizes[i];
        g_assert_cmphex(is_cq ? add_cq(d, CQ_ID, ring) :
                                add_eq(d, create, ring),
                        ==, sizes[i] == most ? CQP_OK : CQP_BAD_ARGUMENT);
    }
}

static void test_ring_sizes(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = describe_qp(d, 4095, 4095);
    uint64_t event;

    try_ring_sizes(d, &d->cq, CQP_OP_CREATE_CQ, CQP_OP_DESTROY_CQ, 1 << 21);
    try_ring_sizes(d, &d->ceq, CQP_OP_CREATE_CEQ, CQP_OP_DESTROY_CEQ, 0x3fffff);
    try_ring_sizes(d, &d->aeq, CQP_OP_CREATE_AEQ, CQP_OP_DESTROY_AEQ, 0x7ffff);

    set_sizes(d, &qp, LARGEST_QUEUE + 1, 0);
    g_assert_cmphex(add_qp(d, &qp, QP_TYPE_ROCE_RC), ==, CQP_BAD_ARGUMENT);
    set_sizes(d, &qp, 0, LARGEST_QUEUE + 1);
    g_assert_cmphex(add_qp(d, &qp, QP_TYPE_ROCE_RC), ==, CQP_BAD_ARGUMENT);
    /* Entries of eight quanta, in an RQ of four. */
    set_sizes(d, &qp, 0, 0);
    set_context(d, &qp, R_QPC_FLAGS,
                R_QPC_FLAGS_IPV4_MASK | R_QPC_FLAGS_RQWQESIZE_MASK);
    g_assert_cmphex(add_qp(d, &qp, QP_TYPE_ROCE_RC), ==, CQP_BAD_ARGUMENT);

    set_sizes(d, &qp, LARGEST_QUEUE, LARGEST_QUEUE);
    start_qp(d, &qp, QP_TYPE_ROCE_RC);
    arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_MASK);
    post_receive(d, &qp, 8);
    post_send(d, &qp, WQE_OP_SEND, 0, KEY, 8);
    expect_cqe(d, qp.id, 0, 0);
    AWAIT(ring_take(d->f, &d->ceq, &event, 0));
    /* Nine quanta, which is one more than any entry has. */
    post_send(d, &qp, WQE_OP_SEND, R_HDR_ADDFRAGCNT_MASK, KEY, 8);
    expect_event(d, qp.id, AE_BAD_WQE);
    qp.id++;
    g_assert_cmphex(add_qp(d, &qp, QP_TYPE_ROCE_RC), ==, CQP_BAD_ARGUMENT);

    g_assert_true(create_cqp(d, d->memory, 11) & R_CCQPSTATUS_ERROR_MASK);
    irdma_start(d);
    expect_working(d);
}

static void test_refused_modify(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4), idle = describe_qp(d, 5, 5);

    /* The rights are not taken away by a command that fails. */
    set_context(d, &qp, R_QPC_RIGHTS, 0);
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTR), ==, CQP_INVALID_STATE);
    post_send(d, &qp, WQE_OP_WRITE, SIGNALLED, KEY, 8);
    expect_cqe(d, 4, 0, 0);

    g_assert_cmphex(add_qp(d, &qp, QP_TYPE_ROCE_RC), ==, CQP_INVALID_STATE);
    g_assert_cmphex(add_qp(d, &idle, QP_TYPE_ROCE_RC), ==, CQP_OK);
    for (unsigned mtu = 0; mtu <= 8192; mtu = mtu ? mtu * 64 : 128) {
        set_context(d, &idle, R_QPC_LINK, mtu << R_QPC_LINK_SNDMSS_SHIFT);
        g_assert_cmphex(modify_qp(d, &idle, QP_STATE_RTR), ==,
                        CQP_BAD_ARGUMENT);
    }
    g_assert_cmphex(modify_qp(d, &idle, QP_STATE_RTS), ==, CQP_INVALID_STATE);
}

static unsigned packets_landed(Irdma *d)
{
    uint64_t target = d->memory + MEMORY_SIZE / 2;
    unsigned count = 0;

    for (int i = 0; i < 4; i++) {
        count += qtest_readb(d->f->qemu, target + i * MTU);
    }
    return count;
}

/* Leave a write of four packets with two of them landed. */
static void begin_transfer(Irdma *d, Qp *qp, uint32_t key)
{
    qtest_memset(d->f->qemu, d->memory, 1, 4 * MTU);
    qtest_memset(d->f->qemu, d->memory + MEMORY_SIZE / 2, 0, 4 * MTU);
    stall_after(d, 1, BTH_WRITE_MIDDLE);
    post_send(d, qp, WQE_OP_WRITE, SIGNALLED, key, 4 * MTU);
    AWAIT(packets_landed(d) == 2);
}

static void test_destroy_qp(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp sender = connect_qp(d, 4, 5);
    uint64_t strays;

    connect_qp(d, 5, 4);
    begin_transfer(d, &sender, KEY);
    SUCCEED(d, CQP_OP_DESTROY_QP, 4, NULL);
    function_set_faults(d->f, "");
    expect_working(d);
    g_assert_cmpuint(qtest_readb(d->f->qemu,
                                 d->memory + MEMORY_SIZE / 2 + 2 * MTU), ==, 0);

    sender = connect_qp(d, 6, 7);
    connect_qp(d, 7, 6);
    begin_transfer(d, &sender, KEY);
    strays = function_counter(d->f, "drop-rx-no-qp");
    SUCCEED(d, CQP_OP_DESTROY_QP, 7, NULL);
    function_set_faults(d->f, "");
    AWAIT_COUNTER(d->f, "drop-rx-no-qp", strays + 2);
    AWAIT(function_counter_later(d->f, "qp-errors"));
    expect_event(d, 6, AE_TOO_MANY_RETRIES);
    g_assert_cmpuint(packets_landed(d), ==, 2);

    /* With a flush that waits for its CQ. */
    SUCCEED(d, CQP_OP_DESTROY_CQ, CQ_ID, NULL);
    SUCCEED(d, CQP_OP_FLUSH_WQES, 6 | BOTH_QUEUES, NULL);
    SUCCEED(d, CQP_OP_DESTROY_QP, 6, NULL);
    d->cq = ring_new(d->f, CQ_ENTRIES, d->cq.words);
    g_assert_cmphex(add_cq(d, CQ_ID, &d->cq), ==, CQP_OK);
    qtest_clock_step(d->f->qemu, 10 * SCALE_MS);
    expect_working(d);
    g_assert_cmpuint(function_counter(d->f, "completions-flushed"), ==, 0);
}

static void test_destroy_region(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp sender = connect_qp(d, 4, 5);

    connect_qp(d, 5, 4);
    add_region(d, 0x500, d->memory, d->memory, MEMORY_SIZE);
    begin_transfer(d, &sender, 0x500);
    remove_key(d, 0x500);
    function_set_faults(d->f, "");
    expect_event(d, 4, AE_UNALLOCATED_STAG);
    g_assert_cmpuint(packets_landed(d), ==, 2);

    /* And now the target's. */
    sender = connect_qp(d, 6, 7);
    connect_qp(d, 7, 6);
    add_region(d, 0x500, d->memory, d->memory, MEMORY_SIZE);
    begin_transfer(d, &sender, 0x500);
    remove_key(d, KEY);
    function_set_faults(d->f, "");
    expect_event(d, 7, AE_UNALLOCATED_STAG);
    expect_event(d, 6, AE_REMOTE_ACCESS);
    g_assert_cmpuint(packets_landed(d), ==, 2);
    add_region(d, KEY, d->memory, d->memory, MEMORY_SIZE);
    expect_working(d);
}

static void test_destroy_cq(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);
    uint64_t entry[CQE_WORDS];

    begin_transfer(d, &qp, KEY);
    SUCCEED(d, CQP_OP_DESTROY_CQ, CQ_ID, NULL);
    function_set_faults(d->f, "");
    AWAIT_COUNTER(d->f, "drop-completion", 1);
    g_assert_false(ring_take(d->f, &d->cq, entry, R_CQE));
    g_assert_cmphex(add_cq(d, CQ_ID, &d->cq), ==, CQP_OK);

    /* The CEQ goes while an event is unacknowledged, and the next gets one. */
    for (int i = 0; i < 2; i++) {
        arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_MASK);
        expect_working(d);
        g_assert_true(ring_take(d->f, &d->ceq, entry, 0));
        SUCCEED(d, CQP_OP_DESTROY_CEQ, 0, NULL);
        arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_MASK);
        expect_working(d);
        g_assert_false(ring_take(d->f, &d->ceq, entry, 0));
        d->ceq = ring_new(d->f, EQ_ENTRIES, 1);
        g_assert_cmphex(add_eq(d, CQP_OP_CREATE_CEQ, &d->ceq), ==, CQP_OK);
    }
}

static void fail_qps(Irdma *d, uint32_t first, unsigned count)
{
    for (uint32_t id = first; id < first + count; id++) {
        uint64_t errors = function_counter(d->f, "qp-errors");
        Qp qp = connect_qp(d, id, id);

        post_send(d, &qp, WQE_OP_WRITE, 0, 0x500, 8);
        AWAIT_COUNTER(d->f, "qp-errors", errors + 1);
    }
}

/* An event that still waits for room goes with its QP, or with the AEQ. */
static void test_destroy_with_events(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");

    fail_qps(d, 10, EQ_ENTRIES + 2);
    SUCCEED(d, CQP_OP_DESTROY_QP, 10 + EQ_ENTRIES, NULL);
    for (int i = 0; i < EQ_ENTRIES; i++) {
        expect_event(d, 10 + i, AE_UNALLOCATED_STAG);
    }
    expect_event(d, 10 + EQ_ENTRIES + 1, AE_UNALLOCATED_STAG);

    fail_qps(d, 20, EQ_ENTRIES + 1);
    SUCCEED(d, CQP_OP_DESTROY_AEQ, 0, NULL);
    write32(d->f, d->gen->aeqalloc, UINT32_MAX);
    fail_qps(d, 30, 1);
    g_assert_cmpuint(function_counter(d->f, "drop-event"), ==, 1);
    d->aeq = ring_new(d->f, EQ_ENTRIES, 2);
    g_assert_cmphex(add_eq(d, CQP_OP_CREATE_AEQ, &d->aeq), ==, CQP_OK);
    fail_qps(d, 40, 1);
    expect_event(d, 40, AE_UNALLOCATED_STAG);
    expect_working(d);
}

static void test_destroy_handle(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = describe_qp(d, 4, 0);

    start_qp(d, &qp, QP_TYPE_ROCE_UD);
    add_handle(d, 9, OWN_IP);
    stall_after(d, 1, BTH_UD_SEND);
    post_datagram(d, &qp, 9, 77);
    AWAIT_COUNTER(d->f, "drop-rx-no-qp", 1);
    /* The request has been read, so it has its own copy of the address. */
    post_datagram(d, &qp, 9, 77);
    AWAIT_COUNTER(d->f, "tx-sends", 2);
    SUCCEED(d, CQP_OP_DESTROY_ADDR_HANDLE, 9, NULL);
    function_set_faults(d->f, "");
    AWAIT_COUNTER(d->f, "drop-rx-no-qp", 2);
    post_datagram(d, &qp, 9, 77);
    expect_event(d, 4, AE_BAD_HANDLE);
    expect_working(d);
}

static void test_bus_master(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);
    uint32_t tail = read32(d->f, d->gen->cqptail);
    uint64_t cqe[CQE_WORDS];

    begin_transfer(d, &qp, KEY);
    function_set_bus_master(d->f, false);
    function_set_faults(d->f, "");
    AWAIT_COUNTER(d->f, "drop-event", 1);
    g_assert_cmpuint(function_counter(d->f, "qp-errors"), ==, 1);
    g_assert_cmpuint(packets_landed(d), ==, 2);
    submit(d, CQP_OP_NOP, 0, NULL);
    g_assert_cmphex(read32(d->f, d->gen->cqptail), ==, tail);

    function_set_bus_master(d->f, true);
    write32(d->f, d->gen->cqpdb, d->cqp.position % CQP_ENTRIES);
    g_assert_true(ring_take(d->f, &d->ccq, cqe, R_CQE));
    /* The lost event has left no gap in the AEQ, and taken none of its room. */
    fail_qps(d, 10, EQ_ENTRIES);
    g_assert_cmpuint(function_counter(d->f, "async-events"), ==, EQ_ENTRIES);
    expect_event(d, 10, AE_UNALLOCATED_STAG);
    expect_working(d);
}

/* Linux does this under traffic, before it resets the function. */
static void test_disabled(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = connect_qp(d, 4, 4);

    begin_transfer(d, &qp, KEY);
    qpci_config_writew(d->f->pci, PCI_COMMAND, PCI_COMMAND_INTX_DISABLE);
    function_set_faults(d->f, "");
    AWAIT_COUNTER(d->f, "drop-event", 1);
    function_expect_mistakes(d->f, 0);

    qpci_config_writew(d->f->pci, PCI_COMMAND, PCI_COMMAND_MEMORY);
    submit(d, CQP_OP_NOP, 0, NULL);
    function_expect_mistakes(d->f, 1);
}

static uint64_t filled_ring(Irdma *d, unsigned entries, unsigned words,
                            unsigned opcode)
{
    g_autofree uint64_t *ring = g_new0(uint64_t, entries * words);
    uint64_t address = function_alloc(d->f, 8 * entries * words);

    for (int i = 0; i < entries; i++) {
        stq_le_p(&ring[i * words + R_HDR],
                 FIELD_DP64(IRDMA_VALID, HDR, OPCODE, opcode));
    }
    qtest_bufwrite(d->f->qemu, address, ring, 8 * entries * words);
    return address;
}

static void test_many_commands(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    uint64_t ring = filled_ring(d, MOST_COMMANDS, 8, CQP_OP_NOP);

    g_assert_cmphex(create_cqp(d, ring, 10), ==, R_CCQPSTATUS_DONE_MASK);
    function_set_running(d->f, false);
    write32(d->f, d->gen->cqpdb, MOST_COMMANDS - 1);
    g_assert_cmpuint(read32(d->f, d->gen->cqptail), ==, COMMANDS_AT_ONCE);
    function_set_running(d->f, true);
    AWAIT(read32(d->f, d->gen->cqptail) == MOST_COMMANDS - 1);
    irdma_start(d);
    expect_working(d);
}

/* Every QP has the same full ring, and a CQ that takes any number of CQEs. */
static void test_long_flushes(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    uint64_t ring = filled_ring(d, MOST_QUANTA, 4, WQE_OP_WRITE);
    /* GEN2 writes one CQE a queue. */
    uint64_t each = d->gen->long_cqes ? MOST_QUANTA : 1;
    const unsigned qps = CQP_ENTRIES - 1;
    uint64_t cqe[CQE_WORDS];

    SUCCEED(d, CQP_OP_CREATE_CQ, 9,
            ((uint64_t[8]) { 2, [R_CQP_BUFFER] = function_alloc(d->f, 64) }));
    for (int id = 10; id < 10 + qps; id++) {
        Qp qp = describe_qp(d, id, id);

        set_sizes(d, &qp, LARGEST_QUEUE, 0);
        set_context(d, &qp, R_QPC_SQADDR, ring);
        set_context(d, &qp, R_QPC_CQS, FIELD_DP64(9, QPC_CQS, RXCQNUM, 9));
        g_assert_cmphex(add_qp(d, &qp, QP_TYPE_ROCE_RC), ==, CQP_OK);
    }
    function_set_running(d->f, false);
    for (int id = 10; id < 10 + qps; id++) {
        ring_put(d->f, &d->cqp, (uint64_t[8]) {
            [R_HDR] = FIELD_DP64(id | BOTH_QUEUES, HDR, OPCODE,
                                 CQP_OP_FLUSH_WQES),
        }, R_HDR);
    }
    write32(d->f, d->gen->cqpdb, d->cqp.position % CQP_ENTRIES);
    g_assert_cmpuint(function_counter(d->f, "completions-flushed"), ==, each);
    function_set_running(d->f, true);
    for (int i = 0; i < qps; i++) {
        AWAIT(ring_take(d->f, &d->ccq, cqe, R_CQE));
        g_assert_cmphex(ARRAY_FIELD_EX64(cqe, CQE, STATUS), ==, CQP_SQ_FLUSHED);
    }
    g_assert_cmpuint(function_counter(d->f, "completions-flushed"), ==,
                     qps * each);
    expect_working(d);
}

/* An entry of eight quanta in a ring of four seems to be there on every lap. */
static void test_endless_flush(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    Qp qp = describe_qp(d, 4, 4);

    set_sizes(d, &qp, 0, 0);
    start_qp(d, &qp, QP_TYPE_ROCE_RC);
    post_send(d, &qp, WQE_OP_WRITE, FIELD_DP64(0, HDR, ADDFRAGCNT, 14), KEY, 8);
    expect_event(d, 4, AE_BAD_WQE);
    g_assert_cmphex(command(d, CQP_OP_FLUSH_WQES, 4 | BOTH_QUEUES, NULL), ==,
                    CQP_SQ_FLUSHED);
    expect_cqe(d, 4, 0, CQE_FLUSHED);
    qtest_clock_step(d->f->qemu, 10 * SCALE_MS);
    expect_working(d);
    g_assert_cmpuint(function_counter(d->f, "completions-flushed"), ==, 1);
}

static void test_longest_message(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    uint64_t memory = function_alloc(d->f, 2 * MiB);
    Qp qp = connect_qp(d, 4, 4);

    /* The whole length is checked first, but RAM ends long before it. */
    add_region(d, 0x500, 0, memory, 2 * GiB);
    function_set_running(d->f, false);
    post_transfer(d, &qp, WQE_OP_WRITE, 0, 0x500, 0, 0x500, INT32_MAX);
    g_assert_cmpuint(function_counter(d->f, "tx-ipv4-packets"), <=, 3);
    stall_after(d, 1000, BTH_WRITE_MIDDLE);
    function_set_running(d->f, true);
    AWAIT(function_counter(d->f, "rx-ipv4-packets") >= 1000);
    SUCCEED(d, CQP_OP_DESTROY_QP, 4, NULL);
    function_set_faults(d->f, "");
    expect_working(d);
}

/* The vector's message is a write that would raise the vector again. */
static void test_interrupt_loop(const void *gen)
{
    g_autoptr(Irdma) d = irdma_open(gen, "");
    const uint32_t again = R_DYN_CTL_INTENA_MASK | R_DYN_CTL_SWINT_TRIG_MASK;
    QPCIDevice *pci = d->f->pci;
    uint64_t entry = pci->msix_table_off + 16 * RDMA_VECTOR;

    qpci_io_writel(pci, pci->msix_table_bar, entry,
                   d->f->bar.addr + d->gen->dyn_ctl);
    qpci_io_writel(pci, pci->msix_table_bar, entry + 8, again);
    write32(d->f, d->gen->dyn_ctl, again);
    g_assert_cmpuint(function_counter(d->f, "interrupts"), ==, 1);
    function_use_vector(d->f, RDMA_VECTOR);
    arm_cq(d, R_CQ_SHADOW_ARM_ARM_NEXT_MASK);
    expect_working(d);
    AWAIT(function_interrupted(d->f, RDMA_VECTOR));
}

void add_irdma_hostile_tests(const char *name, const Generation *gen)
{
    g_autofree char *prefix = g_strconcat(name, "/hostile", NULL);

    add_irdma_test(prefix, "doorbells", gen, test_doorbells);
    add_irdma_test(prefix, "ring-sizes", gen, test_ring_sizes);
    add_irdma_test(prefix, "refused-modify", gen, test_refused_modify);
    add_irdma_test(prefix, "destroy-qp", gen, test_destroy_qp);
    add_irdma_test(prefix, "destroy-region", gen, test_destroy_region);
    add_irdma_test(prefix, "destroy-cq", gen, test_destroy_cq);
    add_irdma_test(prefix, "destroy-with-events", gen,
                   test_destroy_with_events);
    add_irdma_test(prefix, "destroy-handle", gen, test_destroy_handle);
    add_irdma_test(prefix, "bus-master", gen, test_bus_master);
    add_irdma_test(prefix, "disabled", gen, test_disabled);
    add_irdma_test(prefix, "many-commands", gen, test_many_commands);
    add_irdma_test(prefix, "long-flushes", gen, test_long_flushes);
    add_irdma_test(prefix, "endless-flush", gen, test_endless_flush);
    add_irdma_test(prefix, "longest-message", gen, test_longest_message);
    add_irdma_test(prefix, "interrupt-loop", gen, test_interrupt_loop);
}
