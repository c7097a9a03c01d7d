/*
 * A small irdma driver, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "irdma-driver.h"

#define MAC         0x026866690001ULL
#define IP          0x0a000001
#define ARP_INDEX   1
#define CQP_COOKIE  0xc0ffee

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

#define SUCCEED(...) g_assert_cmphex(command(__VA_ARGS__), ==, CQP_OK)

static void create_cq(Irdma *d, Ring *ring, unsigned id, bool long_cqes)
{
    *ring = ring_new(d->f, CQ_ENTRIES, long_cqes ? 8 : 4);
    SUCCEED(d, CQP_OP_CREATE_CQ, id | R_HDR_CQ_CHKOVERFLOW_MASK |
            (long_cqes ? R_HDR_CQ_AVOIDMEMCNFLCT_MASK : 0),
            ((uint64_t[8]) { CQ_ENTRIES, id, 0, 0, ring->address,
                             ring->shadow }));
}

static void create_eq(Irdma *d, Ring *ring, unsigned opcode, unsigned words)
{
    *ring = ring_new(d->f, EQ_ENTRIES, words);
    SUCCEED(d, opcode, 0,
            ((uint64_t[8]) { 0, 0, EQ_ENTRIES, 0, ring->address }));
}

Irdma *irdma_open(const Generation *gen, const char *options)
{
    g_autofree char *arguments = g_strconcat(gen->device, options, NULL);
    Irdma *d = g_new0(Irdma, 1);
    Function *f = function_start(arguments);
    uint64_t context = function_alloc(f, 64);
    /* Local write, remote read and remote write. */
    uint64_t rights = FIELD_DP64(0, HDR, RIGHTS, 0xf);

    *d = (Irdma) { f, gen, ring_new(f, CQP_ENTRIES, 8) };
    write_words(f, context, (uint64_t[]) { FIELD_DP64(0, CQPHC, SQSIZE, 1),
                                           d->cqp.address, 0, CQP_COOKIE }, 4);
    write32(f, gen->ccqphigh, 0);
    write32(f, gen->ccqplow, context);
    g_assert_cmphex(read32(f, gen->ccqpstatus), ==, R_CCQPSTATUS_DONE_MASK);

    create_cq(d, &d->ccq, 0, false);
    create_eq(d, &d->ceq, CQP_OP_CREATE_CEQ, 1);
    create_eq(d, &d->aeq, CQP_OP_CREATE_AEQ, 2);
    create_cq(d, &d->cq, CQ_ID, gen->long_cqes);
    gen->map_vector(f);
    function_use_vector(f, RDMA_VECTOR);

    d->memory = function_alloc(f, MEMORY_SIZE);
    SUCCEED(d, CQP_OP_REG_MR, rights | R_HDR_STAG_VABASEDTO_MASK,
            ((uint64_t[8]) { d->memory,
                             FIELD_DP64(MEMORY_SIZE, CQP_STAG_SIZE, PDID, PD),
                             KEY, 0, d->memory }));
    SUCCEED(d, CQP_OP_MANAGE_ARP, ARP_INDEX | R_HDR_ARP_ENTRYVALID_MASK,
            ((uint64_t[8]) { [R_CQP_ARP_MAC] = MAC }));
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

Qp connect_qp(Irdma *d, uint32_t id, uint32_t peer)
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
        [R_QPC_DESTIPADDR] = IP,
        [R_QPC_LINK] = FIELD_DP64(1024 << R_QPC_LINK_SNDMSS_SHIFT, QPC_LINK,
                                  ARPIDX, ARP_INDEX),
        /* GEN2 has the PD here, and GEN3 below. */
        [R_QPC_FLOW] = (uint64_t)PD << 48,
        [R_QPC_PEER] = peer,
        [R_QPC_CQS] = FIELD_DP64(CQ_ID, QPC_CQS, RXCQNUM, CQ_ID),
        [R_QPC_MAC] = MAC << 16,
        [R_QPC_RIGHTS] = R_QPC_RIGHTS_WRRDRSPOK_MASK | R_QPC_RIGHTS_RDOK_MASK,
        [R_QPC_COOKIE] = QP_COOKIE,
        [R_QPC_LOCAL_IPADDR] = IP,
        [R_QPC_PD] = PD,
    };

    write_words(d->f, qp.context, context, QPC_WORDS);
    SUCCEED(d, CQP_OP_CREATE_QP, FIELD_DP64(id, HDR, QP_TYPE, QP_TYPE_ROCE_RC),
            ((uint64_t[8]) { [R_CQP_QP_CONTEXT] = qp.context,
                             [R_CQP_SHADOW] = qp.sq.shadow }));
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTR), ==, CQP_OK);
    g_assert_cmphex(modify_qp(d, &qp, QP_STATE_RTS), ==, CQP_OK);
    return qp;
}

/* From the start of memory to its middle. */
void post_send(Irdma *d, Qp *qp, unsigned opcode, uint64_t flags, uint32_t key,
               uint32_t len)
{
    ring_put(d->f, &qp->sq, (uint64_t[]) {
        d->memory, FIELD_DP64(key, FRAG, LEN, len), d->memory + MEMORY_SIZE / 2,
        FIELD_DP64(flags | KEY, HDR, OPCODE, opcode),
    }, R_HDR);
    write32(d->f, d->gen->wqealloc, qp->id);
    /* The doorbell is posted, and reading a counter makes it land. */
    function_counter(d->f, "interrupts");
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
