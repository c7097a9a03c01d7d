/*
 * The completions of hns, and the data that arrives inside them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"
#include "trace.h"

#define PORT 1
enum { PORT_TYPE_IPV4 = 1, PORT_TYPE_IPV6 };

static void post(Hns *s, HnsQp *qp, uint8_t *cqe, unsigned index,
                 unsigned status, bool solicited)
{
    HnsCq *cq = hns_get(cqe, CQE_S_R) ? qp->receive_cq : qp->send_cq;

    trace_hns_completion(cq->id, qp->roce.number, hns_get(cqe, CQE_OPCODE),
                         index, status);
    hns_set(cqe, CQE_WQE_IDX, index);
    hns_set(cqe, CQE_STATUS, status);
    hns_set(cqe, CQE_LCL_QPN, qp->roce.number);
    hns_set(cqe, CQE_PORTN, PORT);
    s->counters[HNS_COMPLETIONS]++;
    s->counters[HNS_FLUSHED] += status == CQE_WR_FLUSH_ERR;
    hns_post_cqe(s, cq, cqe, solicited || status);
}

void hns_fail_send(Hns *s, HnsQp *qp, unsigned status)
{
    uint8_t cqe[CQE_SIZE] = { };

    post(s, qp, cqe, qp->sq.done % qp->sq.size, status, false);
    qp->sq.done++;
}

void hns_sent(void *opaque, RoceQp *roce, const RoceSend *send)
{
    HnsQp *qp = hns_qp_of(roce);
    unsigned index = qp->sq.done++ % qp->sq.size;
    uint8_t cqe[CQE_SIZE] = { };

    if (send->signalled) {
        hns_set(cqe, CQE_OPCODE, send->cookie);
        hns_set(cqe, CQE_BYTE_CNT, send->length);
        post(opaque, qp, cqe, index, CQE_SUCCESS, false);
    }
}

void hns_fail_receive(Hns *s, HnsQp *qp, unsigned status)
{
    RoceResponder *responder = &qp->roce.responder;
    uint8_t cqe[CQE_SIZE] = { };

    hns_set(cqe, CQE_S_R, 1);
    hns_set(cqe, CQE_OPCODE, CQE_OP_SEND);
    post(s, qp, cqe, qp->uses_srq ? responder->receive.cookie :
                                    qp->rq.done % qp->rq.size, status, false);
    responder->has_receive = false;
    qp->rq.done += !qp->uses_srq;
}

bool hns_fits_cqe(const HnsQp *qp, uint32_t len)
{
    return hns_get(qp->context, QPC_CQEIE) &&
           CQE_PAYLOAD + len <= qp->receive_cq->ring.entry_size;
}

/* Return a status. The provider copies the data when it polls. */
static unsigned place_inline(Hns *s, HnsQp *qp, uint8_t *cqe, unsigned slot,
                             const RocePacket *packet)
{
    uint32_t len = packet->header.length;

    if (hns_fits_cqe(qp, len)) {
        memcpy(cqe + CQE_PAYLOAD, packet->payload, len);
        hns_set(cqe, CQE_CQE_INLINE, 1);
        s->counters[HNS_CQE_INLINE]++;
    } else if (roce_pages_access(&s->adapter.engine, &qp->pages, qp->rq.offset +
                                 slot * qp->rq.entry_size,
                                 (void *)packet->payload, len, true)) {
        hns_set(cqe, CQE_RQ_INLINE, 1);
        s->counters[HNS_RQ_INLINE]++;
    } else {
        return CQE_LOCAL_PROT_ERR;
    }
    return CQE_SUCCESS;
}

static void describe_datagram(uint8_t *cqe, const RocePacket *packet)
{
    const RocePath *path = &packet->path;

    hns_set(cqe, CQE_PORT_TYPE, path->ipv4 ? PORT_TYPE_IPV4 : PORT_TYPE_IPV6);
    hns_set(cqe, CQE_VID, path->vlan);
    hns_set(cqe, CQE_VID_VLD, path->has_vlan);
    hns_set(cqe, CQE_RMT_QPN, packet->header.source_qp);
    hns_set(cqe, CQE_GRH, 1);
}

void hns_received(void *opaque, RoceQp *roce, const RoceReceive *receive,
                  const RoceArrival *arrival)
{
    Hns *s = opaque;
    HnsQp *qp = hns_qp_of(roce);
    const RoceHeader *header = &arrival->packet->header;
    unsigned traits = roce_opcode_traits[header->opcode];
    unsigned status = CQE_SUCCESS;
    uint8_t cqe[CQE_SIZE] = { };

    /*
     * The kernel never posts a failed receive of QP1 again, so any host could
     * starve it. It keeps the receive, as on Soft-RoCE: a guess.
     */
    if (arrival->too_short && roce->number == ROCE_GSI_QP && !qp->uses_srq) {
        roce_drop(roce->engine, arrival->packet, ROCE_DROP_LONG_DATAGRAM);
        qp->rq.fetched--;
        return;
    }
    hns_set(cqe, CQE_S_R, 1);
    hns_set(cqe, CQE_OPCODE, traits & ROCE_IS_WRITE ? CQE_OP_WRITE_IMM :
                             traits & ROCE_HAS_IMMEDIATE ? CQE_OP_SEND_IMM :
                             traits & ROCE_HAS_IETH ? CQE_OP_SEND_INV :
                                                      CQE_OP_SEND);
    hns_set(cqe, CQE_IMMEDIATE, header->immediate);
    hns_set(cqe, CQE_BYTE_CNT, arrival->length);
    if (roce->is_datagram) {
        describe_datagram(cqe, arrival->packet);
    }
    if (arrival->too_short) {
        status = CQE_LOCAL_LENGTH_ERR;
    } else if (arrival->is_inline) {
        status = place_inline(s, qp, cqe, receive->cookie, arrival->packet);
    }
    qp->rq.done += !qp->uses_srq;
    post(s, qp, cqe, receive->cookie, status, header->solicited);
}
