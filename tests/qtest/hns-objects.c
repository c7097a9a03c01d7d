/*
 * Objects of hns that differ from the usual ones in a few fields, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns-objects.h"

#define LAST_QP 4095

void apply(uint8_t *data, const Setting *settings)
{
    for (; settings && settings->field; settings++) {
        hns_set(data, settings->field, settings->value);
    }
}

uint64_t root_of(Hns *d, uint64_t page)
{
    uint64_t list = function_alloc(d->f, PAGE);

    qtest_writeq(d->f->qemu, list, page);
    return list / ROOT_UNIT;
}

unsigned run(Hns *d, unsigned opcode, uint32_t id, const Setting *settings)
{
    uint8_t context[2 * QPC_SIZE] = { };

    apply(context, settings);
    return mailbox(d, opcode, id, context, sizeof(context));
}

uint64_t query(Hns *d, unsigned opcode, uint32_t id, HnsField field)
{
    uint8_t context[QPC_SIZE];

    assert_done(run(d, opcode, id, NULL));
    qtest_memread(d->f->qemu, d->box, context, sizeof(context));
    return hns_get(context, field);
}

unsigned make_region(Hns *d, const Setting *settings)
{
    uint8_t mpt[CONTEXT_SIZE] = { };

    apply(mpt, WITH({ MPT_ST, MPT_ST_VALID }, { MPT_PD, HNS_PD },
                    { MPT_LW_EN, 1 }, { MPT_RW_EN, 1 }, { MPT_RR_EN, 1 },
                    { MPT_ATOMIC_EN, 1 }, { MPT_LKEY, OTHER_KEY },
                    { MPT_VA, d->memory }, { MPT_LEN, MEMORY_SIZE },
                    { MPT_PBL_SIZE, 1 }, { MPT_ROOT, d->memory / ROOT_UNIT }));
    apply(mpt, settings);
    return mailbox(d, MB_CREATE_MPT, OTHER_KEY >> 8, mpt, sizeof(mpt));
}

Qp make_qp(Hns *d, uint32_t id, const Setting *settings)
{
    Qp qp = { id, .record = function_alloc(d->f, 4) };
    uint8_t context[QPC_SIZE] = { };

    apply(context, WITH({ QPC_PD, HNS_PD }, { QPC_RQWS, 2 },
                        { QPC_SQ_SHIFT, QUEUE_BITS },
                        { QPC_RQ_SHIFT, QUEUE_BITS }, { QPC_SGE_SHIFT, 8 },
                        { QPC_RQ_HOP_NUM, 1 }, { QPC_SGE_HOP_NUM, 1 },
                        { QPC_ROOT, hns_new_pages(d, &qp.sq, 3) },
                        { QPC_RQ_RECORD, qp.record | 1 },
                        { QPC_RX_CQN, CQ_ID }, { QPC_TX_CQN, CQ_ID },
                        { QPC_RWE, 1 }, { QPC_RRE, 1 }, { QPC_ATE, 1 },
                        { QPC_MTU, 1 }, { QPC_DQPN, id }, { QPC_QKEY, QKEY }));
    memcpy(context + QPC_DGID_OFFSET, HNS_GID, 16);
    memcpy(context + QPC_DMAC_OFFSET, HNS_MAC, 6);
    apply(context, settings);
    qp.rq = qp.sq + 2 * PAGE;
    assert_done(modify_qp(d, id, QP_ST_INIT, context));
    assert_done(modify_qp(d, id, QP_ST_RTR, NULL));
    assert_done(modify_qp(d, id, QP_ST_RTS, NULL));
    return qp;
}

Srq make_srq(Hns *d, const Setting *settings)
{
    Srq srq = { .record = function_alloc(d->f, 4) };
    uint8_t context[CONTEXT_SIZE] = { };

    apply(context, WITH({ SRQC_SHIFT, QUEUE_BITS }, { SRQC_PD, HNS_PD },
                        { SRQC_WQE_ROOT, hns_new_pages(d, &srq.wqes, 1) },
                        { SRQC_IDX_ROOT, hns_new_pages(d, &srq.indexes, 1) },
                        { SRQC_RECORD, srq.record | 1 }));
    apply(context, settings);
    assert_done(mailbox(d, MB_CREATE_SRQ, SRQ, context, sizeof(context)));
    return srq;
}

void write_sge(Hns *d, uint64_t at, uint64_t address, uint32_t key,
               uint32_t len)
{
    uint8_t sge[SGE_SIZE] = { };

    apply(sge, WITH({ SGE_LENGTH, len }, { SGE_KEY, key },
                    { SGE_ADDRESS, address }));
    qtest_memwrite(d->f->qemu, at, sge, sizeof(sge));
}

void post_wqe(Hns *d, Qp *qp, const Setting *settings)
{
    uint8_t wqe[WQE_SIZE] = { WQE_OP_WRITE };

    apply(wqe, WITH({ WQE_SGE_NUM, 1 }, { RC_RKEY, KEY },
                    { RC_VA, d->memory + RECEIVE_OFFSET }, { WQE_LENGTH, 8 },
                    { WQE_KEY, KEY }, { WQE_ADDRESS, d->memory }));
    apply(wqe, settings);
    qtest_memwrite(d->f->qemu, qp->sq + qp->sent++ % QUEUE_ENTRIES * WQE_SIZE,
                   wqe, sizeof(wqe));
    ring_doorbell(d, DB_SQ, qp->id, qp->sent);
}

void post_shared(Hns *d, Srq *srq, unsigned slot, uint32_t len)
{
    write_sge(d, srq->wqes + slot % QUEUE_ENTRIES * SGE_SIZE,
              d->memory + RECEIVE_OFFSET, KEY, len);
    qtest_writel(d->f->qemu, srq->indexes + srq->posted++ % QUEUE_ENTRIES * 4,
                 slot);
    qtest_writel(d->f->qemu, srq->record, srq->posted);
}

void expect_send(Hns *d, unsigned index, unsigned status)
{
    uint8_t cqe[CQE_SIZE];

    expect_cqe(d, cqe, false, index, status);
}

void expect_receive(Hns *d, unsigned index, unsigned status)
{
    uint8_t cqe[CQE_SIZE];

    expect_cqe(d, cqe, true, index, status);
}

void fill(Hns *d, uint64_t address, size_t len)
{
    static unsigned start;
    g_autofree uint8_t *data = g_malloc(len);

    start++;
    for (size_t i = 0; i < len; i++) {
        data[i] = 1 + (start + i) % 251;
    }
    qtest_bufwrite(d->f->qemu, address, data, len);
}

void assert_same(Hns *d, uint64_t first, uint64_t second, size_t len)
{
    g_autofree uint8_t *data = g_malloc(2 * len);

    qtest_bufread(d->f->qemu, first, data, len);
    qtest_bufread(d->f->qemu, second, data + len, len);
    g_assert_cmpmem(data, len, data + len, len);
}

void assert_zero(Hns *d, uint64_t address, size_t len)
{
    assert_same(d, address, function_alloc(d->f, len), len);
}

void assert_works(Hns *d)
{
    uint64_t writes = function_counter(d->f, "rx-writes");
    Qp qp = make_qp(d, LAST_QP, NULL);

    fill(d, d->memory, 8);
    post_wqe(d, &qp, NULL);
    expect_send(d, 0, CQE_SUCCESS);
    assert_same(d, d->memory, d->memory + RECEIVE_OFFSET, 8);
    assert_counter(d, "rx-writes", writes + 1);
    assert_done(modify_qp(d, LAST_QP, QP_ST_RESET, NULL));
}

void reset_and_assert_works(Hns *d)
{
    function_reset(d->f);
    hns_open_rings(d);
    hns_set_up(d);
    assert_works(d);
}
