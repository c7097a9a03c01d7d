/*
 * How a QP of hns fails: an error CQE or an event, and then a flush
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hns.h"

#define FLUSHES_PER_PASS    256

/* The rest are protection errors. */
static const uint8_t statuses[ROCE_ERROR_COUNT] = {
    [ROCE_ERROR_OPCODE] = CQE_LOCAL_QP_OP_ERR,
    [ROCE_ERROR_WQE] = CQE_LOCAL_QP_OP_ERR,
    [ROCE_ERROR_ADDRESS_HANDLE] = CQE_LOCAL_QP_OP_ERR,
    [ROCE_ERROR_ADDRESS_HANDLE_PD] = CQE_LOCAL_QP_OP_ERR,
    [ROCE_ERROR_TOO_LONG] = CQE_LOCAL_LENGTH_ERR,
    [ROCE_ERROR_RECEIVE_TOO_SHORT] = CQE_LOCAL_LENGTH_ERR,
    [ROCE_ERROR_REMOTE_REQUEST] = CQE_REMOTE_INVAL_REQ_ERR,
    [ROCE_ERROR_REMOTE_ACCESS] = CQE_REMOTE_ACCESS_ERR,
    [ROCE_ERROR_REMOTE_OPERATION] = CQE_REMOTE_OP_ERR,
    [ROCE_ERROR_RESPONSE] = CQE_BAD_RESP_ERR,
    [ROCE_ERROR_RETRIES] = CQE_RETRY_EXC_ERR,
    [ROCE_ERROR_RNR_RETRIES] = CQE_RNR_RETRY_EXC_ERR,
};

void hns_qp_failed(void *opaque, RoceQp *roce, RoceError error, RoceSide side)
{
    unsigned status = statuses[error] ?: CQE_LOCAL_PROT_ERR;
    Hns *s = opaque;

    rdma_sim_explain(hns_dev(s), "QP %u failed at %s: %s", roce->number,
                     roce_side_texts[side], roce_error_texts[error]);
    if (side == ROCE_SIDE_SEND) {
        hns_fail_send(s, hns_qp_of(roce), status);
    } else if (side == ROCE_SIDE_RECEIVE) {
        hns_fail_receive(s, hns_qp_of(roce), status);
    } else {
        hns_post_event(s, error == ROCE_ERROR_REQUEST ? AE_INV_REQ_ERROR :
                          error == ROCE_ERROR_DMA ? AE_WQ_CATAS_ERROR :
                                                    AE_ACCESS_ERROR,
                       roce->number);
    }
}

/* Of an SRQ, only the entry that the QP has claimed. */
static void flush_claimed(Hns *s, HnsQp *qp)
{
    if (qp->roce.responder.has_receive && hns_cq_has_room(s, qp->receive_cq)) {
        hns_fail_receive(s, qp, CQE_WR_FLUSH_ERR);
    }
    if (!qp->roce.responder.has_receive && !qp->told_last_wqe) {
        qp->told_last_wqe = true;
        hns_post_event(s, AE_SRQ_LAST_WQE_REACH, qp->roce.number);
    }
}

/*
 * Return false if @budget ran out. No WQE is read, as a QP that never left
 * INIT has no pages.
 */
static bool flush_some(Hns *s, HnsQp *qp, unsigned *budget)
{
    for (; *budget && qp->sq.done != qp->sq.posted &&
         hns_cq_has_room(s, qp->send_cq); --*budget) {
        hns_fail_send(s, qp, CQE_WR_FLUSH_ERR);
    }
    if (qp->uses_srq) {
        flush_claimed(s, qp);
    }
    hns_read_posted(s, &qp->rq);
    for (; *budget && qp->rq.done != qp->rq.posted &&
         hns_cq_has_room(s, qp->receive_cq); --*budget) {
        hns_fail_receive(s, qp, CQE_WR_FLUSH_ERR);
    }
    return *budget;
}

/* The worker goes on at once, with the other QPs first. */
static void defer(Hns *s, HnsQp *qp)
{
    QTAILQ_REMOVE(&s->rocee.flushing, qp, flushing);
    QTAILQ_INSERT_TAIL(&s->rocee.flushing, qp, flushing);
    s->rocee.next_flush = 0;
    rdma_sim_wake(hns_dev(s));
}

void hns_flush(Hns *s, HnsQp *qp)
{
    unsigned budget = FLUSHES_PER_PASS;

    if (!QTAILQ_IN_USE(qp, flushing)) {
        QTAILQ_INSERT_TAIL(&s->rocee.flushing, qp, flushing);
    }
    if (!flush_some(s, qp, &budget)) {
        defer(s, qp);
    }
}

int64_t hns_flush_work(Hns *s)
{
    unsigned budget = FLUSHES_PER_PASS;
    int64_t now;
    HnsQp *qp;

    if (QTAILQ_EMPTY(&s->rocee.flushing)) {
        return WIRE_NEVER;
    }
    now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    if (now < s->rocee.next_flush) {
        return s->rocee.next_flush;
    }
    QTAILQ_FOREACH(qp, &s->rocee.flushing, flushing) {
        if (!flush_some(s, qp, &budget)) {
            defer(s, qp);
            return WIRE_NEVER;
        }
    }
    s->rocee.next_flush = now + ROCE_FLUSH_INTERVAL;
    return s->rocee.next_flush;
}
