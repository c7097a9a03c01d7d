/*
 * GEN3's flush: one completion for each request
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "idpf.h"

static uint32_t status_at(IrdmaFlush *flush, const IrdmaWorkQueue *queue)
{
    if (flush->has_error &&
        flush->error_index == queue->reported % queue->size) {
        flush->has_error = false;
        return flush->status;
    }
    return CQE_FLUSHED;
}

/*
 * Software retires its oldest request for each CQE, whatever the index, so
 * the walk starts after the last that it was told of. Return true at the end.
 */
static bool flush_sends(Irdma *s, IrdmaQp *qp)
{
    IrdmaWorkQueue *sq = &qp->sq;
    uint64_t header;

    for (int left = sq->size; left; left--) {
        unsigned opcode;

        if (irdma_peek(s, sq, sq->reported, &header) != IRDMA_PEEK_VALID) {
            return true;
        }
        opcode = FIELD_EX64(header, HDR, OPCODE);
        if (opcode != WQE_OP_NOP) {
            if (!irdma_cq_has_room(s, qp->send_cq)) {
                break;
            }
            s->counters[IRDMA_FLUSHED]++;
            irdma_complete_send(s, qp, sq->reported, opcode,
                                status_at(&qp->flush_sq, sq));
        }
        sq->reported += irdma_flushed_quanta(sq, header);
        sq->fetched = sq->done = sq->reported;
    }
    return false;
}

static bool flush_receives(Irdma *s, IrdmaQp *qp)
{
    IrdmaWorkQueue *rq = &qp->rq;
    uint64_t header;

    for (int left = rq->size; left; left--) {
        if (irdma_peek(s, rq, rq->reported, &header) != IRDMA_PEEK_VALID) {
            return true;
        }
        if (!irdma_cq_has_room(s, qp->receive_cq)) {
            break;
        }
        s->counters[IRDMA_FLUSHED]++;
        irdma_fail_receive(s, qp, rq->reported, status_at(&qp->flush_rq, rq));
        rq->fetched = rq->reported;
    }
    return false;
}

/* Of an SRQ, only the entry that the QP has claimed. */
static bool flush_claimed(Irdma *s, IrdmaQp *qp)
{
    RoceResponder *responder = &qp->roce.responder;

    if (responder->has_receive && irdma_cq_has_room(s, qp->receive_cq)) {
        responder->has_receive = false;
        s->counters[IRDMA_FLUSHED]++;
        irdma_fail_receive(s, qp, responder->receive.cookie,
                           CQE_SRQ_FLUSHED | qp->receive_event);
    }
    return !responder->has_receive;
}

/*
 * There is no second command, so a user's QP is watched for good. The kernel
 * completes its own late requests, in irdma_generate_flush_completions().
 */
void idpf_flush(Irdma *s, IrdmaQp *qp)
{
    bool watched = !qp->roce.privileged && qp->roce.state == ROCE_STATE_ERROR;

    if (qp->flush_sq.wanted && flush_sends(s, qp)) {
        qp->flush_sq.wanted = watched;
    }
    if (qp->flush_rq.wanted &&
        (qp->uses_srq ? flush_claimed(s, qp) : flush_receives(s, qp))) {
        qp->flush_rq.wanted = watched;
    }
}
