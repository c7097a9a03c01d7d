/*
 * A small irdma driver, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "irdma-driver.h"

#define CQP_COOKIE  0xc0ffee
#define SPARE_QP    999

uint32_t read32(Function *f, uint32_t offset)
{
    return qpci_io_readl(f->pci, f->bar, offset);
}

void write32(Function *f, uint32_t offset, uint32_t value)
{
    qpci_io_writel(f->pci, f->bar, offset, value);
}

Ring ring_new(Function *f, unsigned size, unsigned words)
{
    return (Ring) {
        .address = function_alloc(f, 8 * size * words),
        .size = size,
        .words = words,
        .shadow = function_alloc(f, 64),
    };
}

static uint64_t current_entry(const Ring *ring)
{
    return ring->address + 8 * ring->words * (ring->position % ring->size);
}

static uint64_t valid_bit(const Ring *ring)
{
    return ring->position / ring->size % 2 ? 0 : IRDMA_VALID;
}

static void write_words(Function *f, uint64_t address, const uint64_t *words,
                        unsigned count)
{
    for (int i = 0; i < count; i++) {
        qtest_writeq(f->qemu, address + 8 * i, words[i]);
    }
}

void ring_put(Function *f, Ring *ring, const uint64_t *entry, unsigned valid)
{
    for (int i = 0; i < ring->words; i++) {
        if (i != valid) {
            qtest_writeq(f->qemu, current_entry(ring) + 8 * i, entry[i]);
        }
    }
    qtest_writeq(f->qemu, current_entry(ring) + 8 * valid,
                 entry[valid] | valid_bit(ring));
    ring->position++;
}

bool ring_take(Function *f, Ring *ring, uint64_t *entry, unsigned valid)
{
    if ((qtest_readq(f->qemu, current_entry(ring) + 8 * valid) & IRDMA_VALID) !=
        valid_bit(ring)) {
        return false;
    }
    for (int i = 0; i < ring->words; i++) {
        entry[i] = qtest_readq(f->qemu, current_entry(ring) + 8 * i);
    }
    entry[valid] &= ~IRDMA_VALID;
    qtest_writeq(f->qemu, ring->shadow, ++ring->position % ring->size);
    return true;
}

void submit(Irdma *d, unsigned opcode, uint64_t header, const uint64_t *words)
{
    uint64_t entry[8] = { };

    if (words) {
        memcpy(entry, words, sizeof(entry));
    }
    entry[R_HDR] = FIELD_DP64(header, HDR, OPCODE, opcode);
    ring_put(d->f, &d->cqp, entry, R_HDR);
    write32(d->f, d->gen->cqpdb, d->cqp.position % CQP_ENTRIES);
}

uint32_t command(Irdma *d, unsigned opcode, uint64_t header,
                 const uint64_t *words)
{
    unsigned index = d->cqp.position % CQP_ENTRIES;
    uint64_t cqe[CQE_WORDS];
    uint32_t status;

    submit(d, opcode, header, words);
    /* With no wait: it must complete within the register write. */
    g_assert_true(ring_take(d->f, &d->ccq, cqe, R_CQE));
    g_assert_cmphex(cqe[R_CQE_COOKIE], ==, CQP_COOKIE);
    g_assert_cmpuint(ARRAY_FIELD_EX64(cqe, CQE, WQEIDX), ==, index);
    status = cqe[R_CQE];
    g_assert_cmpint(ARRAY_FIELD_EX64(cqe, CQE, ERROR), ==, status >> 16 != 0);
    g_assert_cmphex(read32(d->f, d->gen->cqptail), ==,
                    deposit32(d->cqp.position % CQP_ENTRIES, 31, 1,
                              status >> 16 != 0));
    return status;
}

uint32_t add_cq(Irdma *d, unsigned id, const Ring *ring)
{
    return command(d, CQP_OP_CREATE_CQ, id | R_HDR_CQ_CHKOVERFLOW_MASK |
                   (ring->words == 8 ? R_HDR_CQ_AVOIDMEMCNFLCT_MASK : 0),
                   (uint64_t[8]) { ring->size, id, 0, 0, ring->address,
                                   ring->shadow });
}

uint32_t add_eq(Irdma *d, unsigned opcode, const Ring *ring)
{
    return command(d, opcode, 0,
                   (uint64_t[8]) { 0, 0, ring->size, 0, ring->address });
}

void add_region(Irdma *d, uint32_t key, uint64_t start, uint64_t bus,
                uint64_t len)
{
    SUCCEED(d, CQP_OP_REG_MR, ALL_RIGHTS | R_HDR_STAG_VABASEDTO_MASK |
            R_HDR_STAG_REMOTE_ATOMIC_EN_MASK,
            ((uint64_t[8]) { start, FIELD_DP64(len, CQP_STAG_SIZE, PDID, PD),
                             key, 0, bus }));
}

void remove_key(Irdma *d, uint32_t key)
{
    SUCCEED(d, CQP_OP_DEALLOC_STAG, 0, ((uint64_t[8]) { [R_CQP_STAG] = key }));
}

void add_handle(Irdma *d, uint32_t id, uint32_t destination_ip)
{
    SUCCEED(d, CQP_OP_CREATE_ADDR_HANDLE, id | R_HDR_AH_IPV4VALID_MASK,
            ((uint64_t[8]) {
                OWN_MAC << 16, FIELD_DP64(0, CQP_AH_1, PDINDEXLO, PD),
                FIELD_DP64(0, CQP_AH_2, ARPINDEX, OWN_ARP),
                [R_CQP_AH_DESTINATION] = destination_ip,
                [R_CQP_AH_SOURCE] = OWN_IP,
            }));
}

uint64_t add_pbles(Irdma *d)
{
    uint64_t pbles = function_alloc(d->f, 4096);

    SUCCEED(d, CQP_OP_COMMIT_FPM_VAL, 0,
            ((uint64_t[8]) { [R_CQP_BUFFER] = function_alloc(d->f, 4096) }));
    SUCCEED(d, CQP_OP_UPDATE_PE_SDS, 0, ((uint64_t[8]) { 1, pbles | 3 }));
    return pbles;
}

void arm_cq(Irdma *d, uint64_t how)
{
    qtest_writeq(d->f->qemu, d->cq.shadow + A_CQ_SHADOW_ARM, how);
    write32(d->f, d->gen->cqarm, CQ_ID);
    write32(d->f, d->gen->dyn_ctl, R_DYN_CTL_INTENA_MASK);
}

uint32_t create_cqp(Irdma *d, uint64_t ring, unsigned size)
{
    uint64_t context = function_alloc(d->f, 64);

    write_words(d->f, context, (uint64_t[]) {
        FIELD_DP64(0, CQPHC, SQSIZE, size), ring, 0, CQP_COOKIE,
    }, 4);
    write32(d->f, d->gen->ccqphigh, 0);
    write32(d->f, d->gen->ccqplow, context);
    return read32(d->f, d->gen->ccqpstatus);
}

void irdma_start(Irdma *d)
{
    Function *f = d->f;

    d->cqp = ring_new(f, CQP_ENTRIES, 8);
    d->ccq = ring_new(f, CQ_ENTRIES, 4);
    d->ceq = ring_new(f, EQ_ENTRIES, 1);
    d->aeq = ring_new(f, EQ_ENTRIES, 2);
    d->cq = ring_new(f, CQ_ENTRIES, d->gen->long_cqes ? 8 : 4);
    g_assert_cmphex(create_cqp(d, d->cqp.address, 1), ==,
                    R_CCQPSTATUS_DONE_MASK);
    g_assert_cmphex(add_cq(d, 0, &d->ccq), ==, CQP_OK);
    g_assert_cmphex(add_eq(d, CQP_OP_CREATE_CEQ, &d->ceq), ==, CQP_OK);
    g_assert_cmphex(add_eq(d, CQP_OP_CREATE_AEQ, &d->aeq), ==, CQP_OK);
    g_assert_cmphex(add_cq(d, CQ_ID, &d->cq), ==, CQP_OK);
    d->gen->map_vector(f);
    function_use_vector(f, RDMA_VECTOR);

    d->memory = function_alloc(f, MEMORY_SIZE);
    add_region(d, KEY, d->memory, d->memory, MEMORY_SIZE);
    SUCCEED(d, CQP_OP_MANAGE_ARP, OWN_ARP | R_HDR_ARP_ENTRYVALID_MASK,
            ((uint64_t[8]) { [R_CQP_ARP_MAC] = OWN_MAC }));
}

Irdma *irdma_open(const Generation *gen, const char *options)
{
    g_autofree char *arguments = g_strconcat(gen->device, options, NULL);
    Irdma *d = g_new0(Irdma, 1);

    *d = (Irdma) { function_start(arguments), gen };
    irdma_start(d);
    return d;
}

void irdma_close(Irdma *d)
{
    function_stop(d->f);
    g_free(d);
}

uint32_t modify_qp(Irdma *d, const Qp *qp, IrdmaQpState state)
{
    return command(d, CQP_OP_MODIFY_QP,
                   FIELD_DP64(qp->id, HDR, QP_NEXTIWSTATE, state),
                   (uint64_t[8]) { [R_CQP_QP_CONTEXT] = qp->context });
}

Qp describe_qp(Irdma *d, uint32_t id, uint32_t peer)
{
    Qp qp = {
        id, function_alloc(d->f, 8 * QPC_WORDS), ring_new(d->f, WQ_QUANTA, 4),
        ring_new(d->f, WQ_QUANTA, 4),
    };
    uint64_t context[QPC_WORDS] = {
        [R_QPC_FLAGS] = R_QPC_FLAGS_IPV4_MASK,
        [R_QPC_SQADDR] = qp.sq.address,
        [R_QPC_RQADDR] = qp.rq.address,
        [R_QPC_SIZES] = 1 << R_QPC_SIZES_RQSIZE_SHIFT |
                        1 << R_QPC_SIZES_SQSIZE_SHIFT,
        [R_QPC_DESTIPADDR] = OWN_IP,
        [R_QPC_LINK] = FIELD_DP64(1024 << R_QPC_LINK_SNDMSS_SHIFT, QPC_LINK,
                                  ARPIDX, OWN_ARP),
        /* GEN2 has the PD here, and GEN3 below. */
        [R_QPC_FLOW] = (uint64_t)PD << 48,
        [R_QPC_PEER] = peer,
        [R_QPC_CQS] = FIELD_DP64(CQ_ID, QPC_CQS, RXCQNUM, CQ_ID),
        [R_QPC_MAC] = OWN_MAC << 16,
        [R_QPC_RIGHTS] = R_QPC_RIGHTS_WRRDRSPOK_MASK | R_QPC_RIGHTS_RDOK_MASK,
        [R_QPC_COOKIE] = QP_COOKIE,
        [R_QPC_LOCAL_IPADDR] = OWN_IP,
        [R_QPC_PD] = PD,
    };

    write_words(d->f, qp.context, context, QPC_WORDS);
    return qp;
}

void set_context(Irdma *d, const Qp *qp, unsigned word, uint64_t value)
{
    qtest_writeq(d->f->qemu, qp->context + 8 * word, value);
}

uint32_t add_qp(Irdma *d, const Qp *qp, unsigned type)
{
    return command(d, CQP_OP_CREATE_QP, FIELD_DP64(qp->id, HDR, QP_TYPE, type),
                   (uint64_t[8]) { [R_CQP_QP_CONTEXT] = qp->context,
                                   [R_CQP_SHADOW] = qp->sq.shadow });
}

void start_qp(Irdma *d, const Qp *qp, unsigned type)
{
    g_assert_cmphex(add_qp(d, qp, type), ==, CQP_OK);
    g_assert_cmphex(modify_qp(d, qp, QP_STATE_RTR), ==, CQP_OK);
    g_assert_cmphex(modify_qp(d, qp, QP_STATE_RTS), ==, CQP_OK);
}

Qp connect_qp(Irdma *d, uint32_t id, uint32_t peer)
{
    Qp qp = describe_qp(d, id, peer);

    start_qp(d, &qp, QP_TYPE_ROCE_RC);
    return qp;
}

void post_wqe(Irdma *d, Qp *qp, const uint64_t *words, unsigned quanta)
{
    Ring rest = qp->sq;

    /* The first quantum makes them all valid, so it goes last. */
    rest.position++;
    for (int i = 1; i < quanta; i++) {
        ring_put(d->f, &rest, words + 4 * i, R_HDR);
    }
    ring_put(d->f, &qp->sq, words, R_HDR);
    qp->sq = rest;
    write32(d->f, d->gen->wqealloc, qp->id);
    /* The doorbell is posted, and reading a register makes it land. */
    read32(d->f, d->gen->cqptail);
}

/* From the start of memory to its middle. */
void post_send(Irdma *d, Qp *qp, unsigned opcode, uint64_t flags, uint32_t key,
               uint32_t len)
{
    post_wqe(d, qp, (uint64_t[]) {
        d->memory, FIELD_DP64(key, FRAG, LEN, len), d->memory + MEMORY_SIZE / 2,
        FIELD_DP64(flags | KEY, HDR, OPCODE, opcode),
    }, 1);
}

void post_transfer(Irdma *d, Qp *qp, unsigned opcode, uint64_t local,
                   uint32_t local_key, uint64_t remote, uint32_t remote_key,
                   uint32_t len)
{
    post_wqe(d, qp, (uint64_t[]) {
        local, FIELD_DP64(local_key, FRAG, LEN, len), remote,
        FIELD_DP64(R_HDR_SIGCOMPL_MASK | remote_key, HDR, OPCODE, opcode),
    }, 1);
}

void post_datagram(Irdma *d, Qp *qp, uint32_t handle, uint32_t peer)
{
    post_wqe(d, qp, (uint64_t[]) {
        d->memory, FIELD_DP64(KEY, FRAG, LEN, 8),
        FIELD_DP64(0, WQE_REMOTE, DESTQPN, peer),
        FIELD_DP64(handle, HDR, OPCODE, WQE_OP_SEND),
    }, 1);
}

void post_receive(Irdma *d, Qp *qp, uint32_t len)
{
    ring_put(d->f, &qp->rq, (uint64_t[]) {
        d->memory + MEMORY_SIZE / 2, FIELD_DP64(KEY, FRAG, LEN, len), 0, 0,
    }, R_HDR);
}

uint64_t expect_cqe(Irdma *d, uint32_t qp, unsigned index, uint32_t status)
{
    uint64_t cqe[CQE_WORDS];

    AWAIT(ring_take(d->f, &d->cq, cqe, R_CQE));
    g_assert_cmphex(cqe[R_CQE_COOKIE], ==, QP_COOKIE);
    g_assert_cmpuint(ARRAY_FIELD_EX64(cqe, CQE_QP, QPID), ==, qp);
    g_assert_cmpuint(ARRAY_FIELD_EX64(cqe, CQE, WQEIDX), ==, index);
    g_assert_cmphex(ARRAY_FIELD_EX64(cqe, CQE, STATUS), ==, status);
    g_assert_cmpint(ARRAY_FIELD_EX64(cqe, CQE, ERROR), ==, status != 0);
    return cqe[R_CQE];
}

void expect_no_cqe(Irdma *d)
{
    uint64_t cqe[CQE_WORDS];

    settle();
    g_assert_false(ring_take(d->f, &d->cq, cqe, R_CQE));
}

void expect_event(Irdma *d, uint32_t id, unsigned code)
{
    uint64_t event[2];

    AWAIT(ring_take(d->f, &d->aeq, event, 1));
    g_assert_cmphex(extract64(event[1], d->gen->event_code_shift, 12), ==,
                    code);
    g_assert_cmpuint(extract64(event[1], 0, 18), ==, id);
    write32(d->f, d->gen->aeqalloc, 1);
}

void expect_working(Irdma *d)
{
    Qp qp = connect_qp(d, SPARE_QP, SPARE_QP);

    /* No two calls have the same context. */
    qtest_writeq(d->f->qemu, d->memory, qp.context);
    post_send(d, &qp, WQE_OP_WRITE, R_HDR_SIGCOMPL_MASK, KEY, 8);
    expect_cqe(d, qp.id, 0, 0);
    g_assert_cmphex(qtest_readq(d->f->qemu, d->memory + MEMORY_SIZE / 2), ==,
                    qp.context);
    SUCCEED(d, CQP_OP_DESTROY_QP, qp.id, NULL);
    qtest_qmp_assert_success(d->f->qemu, "{'execute': 'query-status'}");
}

void stall_after(Irdma *d, unsigned count, unsigned opcode)
{
    g_autofree char *rule = g_strdup_printf("stall,opcode=%u,nth=%u", opcode,
                                            count);

    function_set_faults(d->f, rule);
}
