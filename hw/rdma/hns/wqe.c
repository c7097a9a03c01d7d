/*
 * Reading the send and receive queue entries of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

#define SGES_IN_WQE     2
#define UD_SHORT_INLINE 8

QEMU_BUILD_BUG_ON(BIT(HNS_SGE_BITS) > ROCE_MAX_SGES);

static bool read_entry(Hns *s, const RocePages *pages,
                       const HnsWorkQueue *queue, uint32_t index, void *entry)
{
    return queue->size &&
           roce_pages_access(&s->adapter.engine, pages, queue->offset +
                             (uint64_t)(index % queue->size) *
                             queue->entry_size, entry, queue->entry_size,
                             false);
}

static RoceSge read_sge(const uint8_t *sge)
{
    return (RoceSge) {
        hns_get(sge, SGE_ADDRESS), hns_get(sge, SGE_LENGTH),
        hns_get(sge, SGE_KEY),
    };
}

/* The ring of extra SGEs wraps. */
static bool read_extra(Hns *s, const HnsQp *qp, const uint8_t *wqe,
                       unsigned index, uint8_t *entry)
{
    return read_entry(s, &qp->pages, &qp->sges,
                      hns_get(wqe, WQE_START_SGE_IDX) + index, entry);
}

static RoceError read_sges(Hns *s, const HnsQp *qp, const uint8_t *wqe,
                           RoceBuffer *buffer)
{
    unsigned own = qp->roce.is_datagram ? 0 : SGES_IN_WQE;
    uint8_t extra[SGE_SIZE];

    if (hns_get(wqe, WQE_SGE_NUM) > BIT(HNS_SGE_BITS)) {
        return ROCE_ERROR_WQE;
    }
    for (int i = 0; i < hns_get(wqe, WQE_SGE_NUM); i++) {
        if (i >= own && !read_extra(s, qp, wqe, i - own, extra)) {
            return ROCE_ERROR_DMA;
        }
        buffer->sges[buffer->count++] =
            read_sge(i < own ? wqe + WQE_DATA_OFFSET + i * SGE_SIZE : extra);
    }
    return ROCE_OK;
}

static RoceError read_inline(Hns *s, const HnsQp *qp, const uint8_t *wqe,
                             RoceSend *send)
{
    /* A short datagram lies in fields that it leaves unused. */
    static const uint8_t scattered[UD_SHORT_INLINE] = {
        6, 7, 15, 16, 17, 18, 20, 21,
    };
    bool in_wqe = !hns_get(wqe, WQE_INL_TYPE);
    bool is_scattered = in_wqe && qp->roce.is_datagram;

    send->is_inline = true;
    send->length = hns_get(wqe, is_scattered ? UD_SHORT_LEN : WQE_MSG_LEN);
    if (send->length > (is_scattered ? UD_SHORT_INLINE :
                        in_wqe ? WQE_SIZE - WQE_DATA_OFFSET :
                                 ROCE_MAX_INLINE)) {
        return ROCE_ERROR_TOO_LONG;
    }
    for (int i = 0; in_wqe && i < send->length; i++) {
        send->data[i] = wqe[is_scattered ? scattered[i] : WQE_DATA_OFFSET + i];
    }
    for (int at = 0; !in_wqe && at < send->length; at += SGE_SIZE) {
        if (!read_extra(s, qp, wqe, at / SGE_SIZE, send->data + at)) {
            return ROCE_ERROR_DMA;
        }
    }
    return ROCE_OK;
}

static RoceError read_destination(Hns *s, const RoceQp *qp, const uint8_t *wqe,
                                  RoceSend *send)
{
    send->remote_qp = hns_get(wqe, UD_DQPN);
    send->qkey = hns_get(wqe, UD_QKEY);
    send->path = (RocePath) {
        .hop_limit = hns_get(wqe, UD_HOPLIMIT),
        .traffic_class = hns_get(wqe, UD_TCLASS),
        .source_port = hns_get(wqe, UD_UDPSPN),
        .flow_label = hns_get(wqe, UD_FLOW_LABEL),
    };
    return hns_get(wqe, UD_PD) != qp->pd ? ROCE_ERROR_ADDRESS_HANDLE_PD :
           hns_resolve(s, &send->path, hns_get(wqe, UD_SGID_INDEX),
                       wqe + UD_DGID_OFFSET, wqe + UD_DMAC_OFFSET) ?
           ROCE_OK : ROCE_ERROR_ADDRESS_HANDLE;
}

static RoceError read_send(Hns *s, const HnsQp *qp, const uint8_t *wqe,
                           RoceSend *send)
{
    unsigned opcode = send->cookie = hns_get(wqe, WQE_OPCODE);

    if (opcode > WQE_OP_FETCH_ADD) {
        return ROCE_ERROR_OPCODE;
    }
    send->verb = opcode < WQE_OP_WRITE ? ROCE_VERB_SEND :
                 opcode < WQE_OP_READ ? ROCE_VERB_WRITE :
                                        ROCE_VERB_READ + opcode - WQE_OP_READ;
    send->has_immediate = opcode == WQE_OP_SEND_WITH_IMM ||
                          opcode == WQE_OP_WRITE_WITH_IMM;
    send->invalidates = opcode == WQE_OP_SEND_WITH_INV;
    /* Software sets no bit for a QP that signals all. */
    send->signalled = hns_get(wqe, WQE_CQE) ||
                      !hns_get(qp->context, QPC_SIG_TYPE);
    send->solicited = hns_get(wqe, WQE_SE);
    send->read_fence = hns_get(wqe, WQE_FENCES);
    send->immediate = hns_get(wqe, WQE_IMMEDIATE);
    send->key = hns_get(wqe, RC_RKEY);
    send->address = hns_get(wqe, RC_VA);
    send->operand = hns_get(wqe, RC_OPERAND);
    send->compare = hns_get(wqe, RC_COMPARE);
    return (qp->roce.is_datagram ? read_destination(s, &qp->roce, wqe, send) :
                                   ROCE_OK) ?:
           hns_get(wqe, WQE_INLINE) && send->verb < ROCE_VERB_READ ?
           read_inline(s, qp, wqe, send) : read_sges(s, qp, wqe, &send->buffer);
}

/* By the doorbell: ibv_wr_*() sets the owner bit before it fills a WQE. */
bool hns_fetch_send(void *opaque, RoceQp *roce, RoceSend *send)
{
    Hns *s = opaque;
    HnsQp *qp = hns_qp_of(roce);
    uint8_t wqe[WQE_SIZE];

    if (!hns_has_posted(s, &qp->sq)) {
        return false;
    }
    send->error = read_entry(s, &qp->pages, &qp->sq, qp->sq.fetched++, wqe) ?
                  read_send(s, qp, wqe, send) : ROCE_ERROR_DMA;
    s->rocee.last_sender = roce->number;
    return true;
}

/* A bare list of SGEs, which ends at one of no length. */
static void read_receive(Hns *s, const RocePages *pages,
                         const HnsWorkQueue *queue, RoceReceive *receive)
{
    uint8_t wqe[SGE_SIZE << HNS_SGE_BITS];
    RoceBuffer *buffer = &receive->buffer;

    if (!read_entry(s, pages, queue, receive->cookie, wqe)) {
        receive->error = ROCE_ERROR_DMA;
        return;
    }
    for (const uint8_t *sge = wqe; sge < wqe + queue->entry_size &&
         hns_get(sge, SGE_LENGTH); sge += SGE_SIZE) {
        buffer->sges[buffer->count++] = read_sge(sge);
    }
}

/* A second ring names the slots, in the order in which they were posted. */
static bool fetch_shared(Hns *s, uint32_t id, RoceReceive *receive)
{
    HnsSrq *srq = hns_find_srq(s, id);
    HnsWorkQueue *queue;
    uint32_t slot = 0;

    if (!srq || !hns_has_posted(s, &srq->queue)) {
        return false;
    }
    queue = &srq->queue;
    if (!roce_pages_access(&s->adapter.engine, &srq->index_pages,
                           queue->fetched % queue->size * sizeof(slot), &slot,
                           sizeof(slot), false)) {
        receive->error = ROCE_ERROR_DMA;
    }
    queue->done = ++queue->fetched;
    receive->cookie = le32_to_cpu(slot) % queue->size;
    receive->pd = hns_get(srq->context, SRQC_PD);
    read_receive(s, &srq->pages, queue, receive);
    hns_check_srq_limit(s, srq, id);
    return true;
}

bool hns_fetch_receive(void *opaque, RoceQp *roce, RoceReceive *receive)
{
    Hns *s = opaque;
    HnsQp *qp = hns_qp_of(roce);

    receive->inline_limit = hns_fits_cqe(qp, CQE_PAYLOAD) ? CQE_PAYLOAD : 0;
    /* The provider would lose RQ inline data on an SRQ, though it asks. */
    if (qp->uses_srq) {
        return fetch_shared(s, hns_get(qp->context, QPC_SRQN), receive);
    }
    if (!hns_has_posted(s, &qp->rq)) {
        return false;
    }
    if (hns_get(qp->context, QPC_RQIE)) {
        receive->inline_limit = MAX(receive->inline_limit, qp->rq.entry_size);
    }
    receive->cookie = qp->rq.fetched++ % qp->rq.size;
    read_receive(s, &qp->pages, &qp->rq, receive);
    return true;
}
