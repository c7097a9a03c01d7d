/*
 * A small hns driver, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns-driver.h"

#define AEQ     2
#define TOKEN   0x1234

void write32(Hns *d, uint32_t offset, uint32_t value)
{
    qpci_io_writel(d->f->pci, d->f->bar, offset, value);
}

uint32_t read32(Hns *d, uint32_t offset)
{
    return qpci_io_readl(d->f->pci, d->f->bar, offset);
}

void ring_doorbell(Hns *d, unsigned kind, uint32_t queue, uint32_t index)
{
    qpci_io_writeq(d->f->pci, d->f->bar, DOORBELL,
                   (uint64_t)index << 32 | kind << 24 | queue);
    /* It is posted, and any read makes it land. */
    qpci_io_readl(d->f->pci, d->f->bar, DOORBELL);
}

void hns_open_rings(Hns *d)
{
    for (int i = 0; i < 2; i++) {
        d->rings[i] = function_alloc(d->f, 4096);
        write32(d, i ? ROCEE_RING : NIC_RING, d->rings[i]);
        write32(d, (i ? ROCEE_RING : NIC_RING) + 4, 0);
        write32(d, (i ? ROCEE_RING : NIC_RING) + 8, RING_ENTRIES / 8);
    }
}

Hns *hns_open(const char *options)
{
    g_autofree char *arguments = g_strconcat("hns-sim", options, NULL);
    Hns *d = g_new0(Hns, 1);

    d->f = function_start(arguments);
    d->f->bar = qpci_iomap(d->f->pci, 2, NULL);
    d->box = function_alloc(d->f, 4096);
    hns_open_rings(d);
    return d;
}

void hns_close(Hns *d)
{
    function_stop(d->f);
    g_free(d);
}

/* With no wait: it must complete within the register write. */
unsigned command(Hns *d, uint32_t ring, unsigned opcode, unsigned count)
{
    uint64_t base = d->rings[ring == ROCEE_RING];
    unsigned head = read32(d, ring + RING_HEAD);
    QTestState *qemu = d->f->qemu;

    for (int i = 0; i < count; i++) {
        uint64_t desc = base + (head + i) % RING_ENTRIES * CMD_SIZE;

        qtest_writeq(qemu, desc, opcode);
        qtest_memwrite(qemu, desc + 8, d->data[i], sizeof(d->data[i]));
    }
    write32(d, ring + RING_TAIL, (head + count) % RING_ENTRIES);
    g_assert_cmpuint(read32(d, ring + RING_HEAD), ==,
                     (head + count) % RING_ENTRIES);
    for (int i = 0; i < count; i++) {
        qtest_memread(qemu, base + (head + i) % RING_ENTRIES * CMD_SIZE + 8,
                      d->data[i], sizeof(d->data[i]));
    }
    return qtest_readw(qemu, base + head * CMD_SIZE + 4);
}

bool take_entry(Hns *d, Ring *ring, uint8_t *entry, HnsField owner)
{
    uint64_t address = ring->page + 64 * (ring->position % QUEUE_ENTRIES);

    qtest_memread(d->f->qemu, address, entry, 4);
    if (hns_get(entry, owner) == ring->position / QUEUE_ENTRIES % 2) {
        return false;
    }
    qtest_memread(d->f->qemu, address, entry, 64);
    ring->position++;
    if (ring == &d->cq) {
        qtest_writel(d->f->qemu, d->cq_record, ring->position);
    } else {
        qpci_io_writeq(d->f->pci, d->f->bar, EQ_DOORBELL,
                       (uint64_t)ring->position << 32 |
                       (ring == &d->ceq) << 17);
    }
    return true;
}

/* By an event once there is an AEQ, and before that by the status register. */
unsigned mailbox(Hns *d, unsigned opcode, uint32_t id, const uint8_t *context,
                 size_t len)
{
    uint8_t *request = d->data[0], event[EQE_SIZE];

    qtest_memwrite(d->f->qemu, d->box, context, len);
    stq_le_p(request, d->box);
    stq_le_p(request + 8, d->box);
    stl_le_p(request + 16, id << 8 | opcode);
    stl_le_p(request + 20, !!d->memory << 16 | TOKEN);
    g_assert_cmpuint(command(d, ROCEE_RING, 0x8504, 1), ==, CMD_SUCCESS);
    if (!d->memory) {
        g_assert_cmpuint(command(d, ROCEE_RING, 0x8505, 1), ==, CMD_SUCCESS);
        return ldl_le_p(d->data[0]);
    }
    g_assert_true(take_entry(d, &d->aeq, event, EQE_OWNER));
    g_assert_cmphex(event[0], ==, 0x13);
    g_assert_cmphex(lduw_le_p(event + 12), ==, TOKEN);
    return event[14];
}

#define SUCCEED(call) g_assert_cmpuint(call, ==, MB_SUCCESS)

uint64_t hns_new_pages(Hns *d, uint64_t *first, unsigned count)
{
    uint64_t list = function_alloc(d->f, 4096);

    *first = function_alloc(d->f, 4096 * count);
    for (int i = 0; i < count; i++) {
        qtest_writeq(d->f->qemu, list + 8 * i, *first + 4096 * i);
    }
    return list / ROOT_UNIT;
}

static void create_eq(Hns *d, unsigned opcode, unsigned number, Ring *ring)
{
    uint8_t context[CONTEXT_SIZE] = { };

    hns_set(context, EQC_ROOT, hns_new_pages(d, &ring->page, 1));
    hns_set(context, EQC_SHIFT, QUEUE_BITS);
    SUCCEED(mailbox(d, opcode, number, context, sizeof(context)));
    write32(d, 0x1300c + 4 * number, 1);
}

void hns_set_up(Hns *d)
{
    uint8_t cqc[CONTEXT_SIZE] = { }, mpt[CONTEXT_SIZE] = { };

    d->aeq = d->ceq = d->cq = (Ring) { };
    d->memory = 0;
    function_use_vector(d->f, AEQ_VECTOR);
    function_use_vector(d->f, CEQ_VECTOR);
    create_eq(d, MB_CREATE_CEQC, 0, &d->ceq);
    create_eq(d, MB_CREATE_AEQC, AEQ, &d->aeq);
    d->memory = function_alloc(d->f, MEMORY_SIZE);

    d->cq_record = function_alloc(d->f, 4);
    hns_set(cqc, CQC_ROOT, hns_new_pages(d, &d->cq.page, 1));
    hns_set(cqc, CQC_SHIFT, QUEUE_BITS);
    hns_set(cqc, CQC_CQE_SIZE, 1);
    hns_set(cqc, CQC_RECORD, d->cq_record | 1);
    SUCCEED(mailbox(d, MB_CREATE_CQC, CQ_ID, cqc, sizeof(cqc)));

    hns_set(mpt, MPT_ST, MPT_ST_VALID);
    hns_set(mpt, MPT_PD, HNS_PD);
    hns_set(mpt, MPT_LW_EN, 1);
    hns_set(mpt, MPT_RW_EN, 1);
    hns_set(mpt, MPT_LKEY, KEY);
    hns_set(mpt, MPT_VA, d->memory);
    hns_set(mpt, MPT_LEN, MEMORY_SIZE);
    hns_set(mpt, MPT_PBL_SIZE, 1);
    hns_set(mpt, MPT_ROOT, d->memory / ROOT_UNIT);
    SUCCEED(mailbox(d, MB_CREATE_MPT, KEY >> 8, mpt, sizeof(mpt)));

    memset(d->data, 0, sizeof(d->data));
    memcpy(d->data[0], HNS_GID "\1", 17);
    memcpy(d->data[1], HNS_MAC, 6);
    g_assert_cmpuint(command(d, ROCEE_RING, 0x850f, 2), ==, CMD_SUCCESS);
}

Hns *hns_start(void)
{
    Hns *d = hns_open("");

    hns_set_up(d);
    return d;
}

/* Only the bits that are set in @context, and the state, are unmasked. */
unsigned modify_qp(Hns *d, uint32_t id, unsigned state, uint8_t *context)
{
    uint8_t both[2 * QPC_SIZE] = { };

    for (int i = 0; i < QPC_SIZE; i++) {
        both[i] = context ? context[i] : 0;
        both[QPC_SIZE + i] = ~both[i];
    }
    hns_set(both, QPC_QP_ST, state);
    hns_set(both + QPC_SIZE, QPC_QP_ST, 0);
    return mailbox(d, MB_MODIFY_QPC, id, both, sizeof(both));
}

Qp connect_qp(Hns *d, uint32_t id, bool cqe_inline, bool rq_inline)
{
    Qp qp = { id, .record = function_alloc(d->f, 4) };
    uint8_t init[QPC_SIZE] = { }, ready[QPC_SIZE] = { };

    hns_set(init, QPC_PD, HNS_PD);
    hns_set(init, QPC_RQWS, 2);
    hns_set(init, QPC_SQ_SHIFT, QUEUE_BITS);
    hns_set(init, QPC_RQ_SHIFT, QUEUE_BITS);
    hns_set(init, QPC_RQ_RECORD, qp.record | 1);
    hns_set(init, QPC_RX_CQN, CQ_ID);
    hns_set(init, QPC_TX_CQN, CQ_ID);
    hns_set(init, QPC_RWE, 1);
    SUCCEED(modify_qp(d, id, QP_ST_INIT, init));

    hns_set(ready, QPC_ROOT, hns_new_pages(d, &qp.sq, 2));
    qp.rq = qp.sq + 4096;
    hns_set(ready, QPC_RQ_HOP_NUM, 1);
    hns_set(ready, QPC_MTU, 3);
    hns_set(ready, QPC_DQPN, id);
    hns_set(ready, QPC_CQEIE, cqe_inline);
    hns_set(ready, QPC_RQIE, rq_inline);
    memcpy(ready + QPC_DGID_OFFSET, HNS_GID, 16);
    memcpy(ready + QPC_DMAC_OFFSET, HNS_MAC, 6);
    SUCCEED(modify_qp(d, id, QP_ST_RTR, ready));
    SUCCEED(modify_qp(d, id, QP_ST_RTS, NULL));
    return qp;
}

static void put_sge(uint8_t *sge, uint64_t address, uint32_t key, uint32_t len)
{
    stl_le_p(sge, len);
    stl_le_p(sge + 4, key);
    stq_le_p(sge + 8, address);
}

/* From the start of memory. A write goes where a receive does. */
void post_send(Hns *d, Qp *qp, unsigned opcode, uint32_t key, uint32_t len)
{
    uint8_t wqe[WQE_SIZE] = { opcode };

    hns_set(wqe, WQE_SGE_NUM, 1);
    hns_set(wqe, RC_RKEY, key);
    hns_set(wqe, RC_VA, d->memory + RECEIVE_OFFSET);
    put_sge(wqe + WQE_DATA_OFFSET, d->memory, KEY, len);
    qtest_memwrite(d->f->qemu, qp->sq + qp->sent++ % QUEUE_ENTRIES * WQE_SIZE,
                   wqe, sizeof(wqe));
    ring_doorbell(d, DB_SQ, qp->id, qp->sent);
}

void post_receive(Hns *d, Qp *qp, uint32_t key, uint32_t len)
{
    uint8_t wqe[4 * SGE_SIZE] = { };

    put_sge(wqe, d->memory + RECEIVE_OFFSET, key, len);
    qtest_memwrite(d->f->qemu, qp->rq + qp->received++ % QUEUE_ENTRIES *
                   sizeof(wqe), wqe, sizeof(wqe));
    qtest_writel(d->f->qemu, qp->record, qp->received);
}

void expect_cqe(Hns *d, uint8_t *cqe, bool receive, unsigned index,
                unsigned status)
{
    AWAIT(take_entry(d, &d->cq, cqe, CQE_OWNER));
    g_assert_cmpuint(cqe[0] >> 6 & 1, ==, receive);
    g_assert_cmphex(cqe[1], ==, status);
    g_assert_cmpuint(lduw_le_p(cqe + 2), ==, index);
}

void expect_event(Hns *d, unsigned type, uint32_t queue)
{
    uint8_t event[EQE_SIZE];

    AWAIT(take_entry(d, &d->aeq, event, EQE_OWNER));
    g_assert_cmphex(event[0], ==, type);
    g_assert_cmpuint(ldl_le_p(event + 4), ==, queue);
}
