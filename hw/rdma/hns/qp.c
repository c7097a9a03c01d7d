/*
 * The queue pairs of hns. One appears with a move to INIT, and ends in RESET.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

#define MTU_UNIT        128
#define MTU_4096        5

HnsQp *hns_find_qp(Hns *s, uint32_t id)
{
    RoceQp *qp = roce_qp_find(&s->adapter.engine, id);

    return qp ? hns_qp_of(qp) : NULL;
}

void hns_free_qp(void *opaque, RoceQp *roce)
{
    Hns *s = opaque;
    HnsQp *qp = hns_qp_of(roce);

    if (QTAILQ_IN_USE(qp, flushing)) {
        QTAILQ_REMOVE(&s->rocee.flushing, qp, flushing);
    }
    qp->send_cq->users--;
    qp->receive_cq->users--;
    roce_qp_remove(roce);
    g_free(qp);
}

static const char *create(Hns *s, HnsMailbox *mailbox, const uint8_t *context)
{
    static const uint32_t none;
    uint32_t id = mailbox->id;
    unsigned type = hns_get(context, QPC_TST);
    HnsCq *send_cq = hns_find_cq(s, hns_get(context, QPC_TX_CQN));
    HnsCq *receive_cq = hns_find_cq(s, hns_get(context, QPC_RX_CQN));
    HnsQp *qp;

    if (type == TST_XRC) {
        mailbox->not_modelled = true;
        return "XRC";
    }
    if (id >= BIT(HNS_QP_BITS) || (type != TST_RC && type != TST_UD)) {
        return "its number is out of range, or it is neither RC nor UD";
    }
    if (!send_cq || !receive_cq) {
        return "one of its CQs does not exist";
    }
    qp = g_new0(HnsQp, 1);
    qp->send_cq = send_cq;
    qp->receive_cq = receive_cq;
    send_cq->users++;
    receive_cq->users++;
    qp->uses_srq = hns_get(context, QPC_SRQ_EN);
    qp->sq.size = BIT(hns_get(context, QPC_SQ_SHIFT));
    qp->sq.entry_size = WQE_SIZE;
    if (!qp->uses_srq) {
        qp->rq.size = BIT(hns_get(context, QPC_RQ_SHIFT));
        qp->rq.record = hns_get(context, QPC_RQ_RECORD);
    }
    /* The provider leaves the record of a QP that it has reset. */
    if (qp->rq.record & RECORD_IN_USE) {
        rdma_sim_dma_write(hns_dev(s), qp->rq.record - RECORD_IN_USE, &none,
                           sizeof(none));
    }
    roce_qp_add(&s->adapter.engine, &qp->roce, id, type == TST_UD);
    set_bit(id, s->rocee.had_qps);
    return NULL;
}

static uint64_t end_of(const HnsWorkQueue *queue)
{
    return queue->offset + ROUND_UP((uint64_t)queue->size * queue->entry_size,
                                    BIT(HNS_PAGE_SHIFT));
}

/* One list of pages holds the SQ, then any extra SGEs, and then any RQ. */
static const char *start_receiving(Hns *s, HnsQp *qp, const uint8_t *context)
{
    RocePath *path = &qp->roce.path;
    unsigned mtu = qp->roce.is_datagram ? MTU_4096 : hns_get(context, QPC_MTU);
    bool has_rq = hns_get(context, QPC_RQ_HOP_NUM);

    if (!mtu || mtu > MTU_4096 ||
        (has_rq && hns_get(context, QPC_RQWS) > HNS_SGE_BITS)) {
        return "its MTU, or its count of SGEs, is out of range";
    }
    *path = (RocePath) {
        .hop_limit = hns_get(context, QPC_HOPLIMIT),
        .traffic_class = hns_get(context, QPC_TC),
        .source_port = hns_get(context, QPC_UDPSPN),
        .flow_label = hns_get(context, QPC_FL),
    };
    if (!qp->roce.is_datagram &&
        !hns_resolve(s, path, hns_get(context, QPC_GMV_IDX),
                     context + QPC_DGID_OFFSET, context + QPC_DMAC_OFFSET)) {
        return "its GID does not exist";
    }
    qp->pages = hns_page_list(context, QPC_ROOT, QPC_PAGE_SIZE);
    qp->sges = (HnsWorkQueue) {
        .offset = end_of(&qp->sq),
        .size = hns_get(context, QPC_SGE_HOP_NUM) ?
                BIT(hns_get(context, QPC_SGE_SHIFT)) : 0,
        .entry_size = SGE_SIZE,
    };
    qp->rq.offset = end_of(&qp->sges);
    if (has_rq) {
        qp->rq.entry_size = SGE_SIZE << hns_get(context, QPC_RQWS);
    } else {
        qp->rq = (HnsWorkQueue) { };
    }
    qp->roce.remote_qp = hns_get(context, QPC_DQPN);
    roce_qp_start_receiving(&qp->roce, hns_get(context, QPC_RX_REQ_EPSN),
                            MTU_UNIT << mtu);
    return NULL;
}

static const char *change_state(Hns *s, HnsQp *qp, const uint8_t *context)
{
    unsigned next = hns_get(context, QPC_QP_ST);
    RoceState state = qp->roce.state;

    if (next == QP_ST_ERR) {
        roce_qp_stop(&qp->roce);
        hns_set_posted(&qp->sq, hns_get(context, QPC_SQ_PRODUCER_IDX));
        hns_set_posted(&qp->rq, hns_get(context, QPC_RQ_PRODUCER_IDX));
        hns_flush(s, qp);
    } else if (next == QP_ST_RTR && state == ROCE_STATE_IDLE) {
        return start_receiving(s, qp, context);
    } else if (next == QP_ST_RTS && state == ROCE_STATE_RTR) {
        roce_qp_start_sending(&qp->roce, hns_get(context, QPC_SQ_CUR_PSN));
    } else if (next == QP_ST_INIT ? state != ROCE_STATE_IDLE :
               next != QP_ST_RTS || state == ROCE_STATE_IDLE ||
               QTAILQ_IN_USE(qp, flushing)) {
        return "that state cannot follow the QP's present one";
    }
    rdma_sim_wake(hns_dev(s));
    return NULL;
}

static void load_attributes(RoceQp *qp, const uint8_t *context)
{
    unsigned timeout = hns_get(context, QPC_AT);

    qp->pd = hns_get(context, QPC_PD);
    qp->access = hns_get(context, QPC_RRE) * ROCE_ACCESS_REMOTE_READ |
                 hns_get(context, QPC_RWE) * ROCE_ACCESS_REMOTE_WRITE |
                 hns_get(context, QPC_ATE) * ROCE_ACCESS_REMOTE_ATOMIC;
    qp->qkey = hns_get(context, QPC_QKEY);
    qp->max_reads = BIT(hns_get(context, QPC_SR_MAX));
    qp->retry_limit = hns_get(context, QPC_RETRY_NUM_INIT);
    qp->rnr_retry_limit = hns_get(context, QPC_RNR_NUM_INIT);
    qp->rnr_timer = hns_get(context, QPC_MIN_RNR_TIME);
    qp->timeout = timeout ? ROCE_TIMEOUT_UNIT << timeout : 0;
}

const char *hns_modify_qp(Hns *s, HnsMailbox *mailbox)
{
    HnsQp *qp = hns_find_qp(s, mailbox->id);
    uint8_t context[QPC_SIZE] = { };
    const char *refusal;
    unsigned next;

    if (qp) {
        memcpy(context, qp->context, QPC_SIZE);
    }
    hns_merge(context, mailbox, QPC_SIZE);
    next = hns_get(context, QPC_QP_ST);
    if (next == QP_ST_RESET) {
        if (qp) {
            hns_free_qp(s, &qp->roce);
        }
        return NULL;
    }
    refusal = qp ? change_state(s, qp, context) :
              next == QP_ST_INIT ? create(s, mailbox, context) :
                                   "it is in RESET";
    if (!refusal) {
        qp = hns_find_qp(s, mailbox->id);
        memcpy(qp->context, context, QPC_SIZE);
        load_attributes(&qp->roce, context);
    }
    return refusal;
}

const char *hns_query_qp(Hns *s, HnsMailbox *mailbox)
{
    HnsQp *qp = hns_find_qp(s, mailbox->id);
    uint8_t *context = mailbox->data;

    if (!qp) {
        return NULL;
    }
    memcpy(context, qp->context, QPC_SIZE);
    if (qp->roce.state == ROCE_STATE_ERROR) {
        hns_set(context, QPC_QP_ST, QP_ST_ERR);
    }
    if (qp->roce.state >= ROCE_STATE_RTR) {
        hns_set(context, QPC_RX_REQ_EPSN, qp->roce.responder.expected);
    }
    if (qp->roce.state >= ROCE_STATE_RTS) {
        hns_set(context, QPC_SQ_CUR_PSN, qp->roce.requester.next_psn);
    }
    return NULL;
}

void hns_ring_sq(Hns *s, HnsQp *qp, uint16_t posted)
{
    if (!hns_set_posted(&qp->sq, posted)) {
        hns_guest_error(s, "QP %u: its doorbell's index %u is outside its SQ",
                        qp->roce.number, posted);
    } else if (QTAILQ_IN_USE(qp, flushing)) {
        hns_flush(s, qp);
    } else if (roce_qp_doorbell(&qp->roce)) {
        rdma_sim_ring(hns_dev(s));
    }
}
