/*
 * How an irdma QP fails: an asynchronous event, and then a flush
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "irdma.h"
#include "trace.h"

/* irdma_ae_to_qp_err_code() turns each into a completion's status. */
static const uint16_t event_codes[ROCE_ERROR_COUNT] = {
    [ROCE_ERROR_KEY_UNALLOCATED] = AE_AMP_UNALLOCATED_STAG,
    [ROCE_ERROR_KEY_INVALID] = AE_AMP_INVALID_STAG,
    [ROCE_ERROR_KEY_QP] = AE_AMP_BAD_QP,
    [ROCE_ERROR_KEY_PD] = AE_AMP_BAD_PD,
    [ROCE_ERROR_KEY_TAG] = AE_AMP_BAD_STAG_KEY,
    [ROCE_ERROR_KEY_BOUNDS] = AE_AMP_BOUNDS_VIOLATION,
    [ROCE_ERROR_KEY_RIGHTS] = AE_AMP_RIGHTS_VIOLATION,
    [ROCE_ERROR_KEY_WRAP] = AE_AMP_TO_WRAP,
    [ROCE_ERROR_REGISTER_IN_USE] = AE_AMP_FASTREG_VALID_STAG,
    [ROCE_ERROR_REGISTER_KIND] = AE_AMP_FASTREG_MW_STAG,
    [ROCE_ERROR_INVALIDATE_KIND] = AE_AMP_INVALIDATE_NO_REMOTE_ACCESS_RIGHTS,
    [ROCE_ERROR_INVALIDATE_PARENT] = AE_AMP_INVALIDATE_MR_WITH_BOUND_WINDOWS,
    [ROCE_ERROR_BIND_IN_USE] = AE_AMP_MWBIND_VALID_STAG,
    [ROCE_ERROR_BIND_RIGHTS] = AE_AMP_MWBIND_INVALID_RIGHTS,
    [ROCE_ERROR_BIND_BOUNDS] = AE_AMP_MWBIND_INVALID_BOUNDS,
    [ROCE_ERROR_BIND_DISABLED] = AE_AMP_MWBIND_BIND_DISABLED,
    [ROCE_ERROR_PRIVILEGE] = AE_PRIV_OPERATION_DENIED,
    [ROCE_ERROR_BIND_KIND] = AE_AMP_MWBIND_WRONG_TYPE,
    [ROCE_ERROR_TOO_LONG] = AE_UDA_XMIT_DGRAM_TOO_LONG,
    [ROCE_ERROR_ADDRESS_HANDLE_PD] = AE_UDA_XMIT_BAD_PD,
    [ROCE_ERROR_REQUEST] = AE_IB_INVALID_REQUEST,
    [ROCE_ERROR_REMOTE_REQUEST] = AE_IB_INVALID_REQUEST,
    [ROCE_ERROR_OPCODE] = AE_WQE_UNEXPECTED_OPCODE,
    [ROCE_ERROR_WQE] = AE_WQE_INVALID_PARAMETER,
    [ROCE_ERROR_REMOTE_ACCESS] = AE_IB_REMOTE_ACCESS_ERROR,
    [ROCE_ERROR_REMOTE_OPERATION] = AE_IB_REMOTE_OP_ERROR,
    [ROCE_ERROR_RECEIVE_TOO_SHORT] =
        AE_DDP_UBE_DDP_MESSAGE_TOO_LONG_FOR_AVAILABLE_BUFFER,
    [ROCE_ERROR_RESPONSE] = AE_ROCE_RSP_LENGTH_ERROR,
    [ROCE_ERROR_ADDRESS_HANDLE] = AE_INVALID_AH_ENTRY,
    [ROCE_ERROR_RETRIES] = AE_LLP_TOO_MANY_RETRIES,
    [ROCE_ERROR_RNR_RETRIES] = AE_LLP_TOO_MANY_RNRS,
    [ROCE_ERROR_DMA] = AE_LCE_QP_CATASTROPHIC,
};

void irdma_qp_event(Irdma *s, IrdmaQp *qp, uint16_t code,
                    IrdmaEventSource source)
{
    const IrdmaWorkQueue *queue = source == AE_SOURCE_SQ ? &qp->sq : &qp->rq;

    irdma_post_event(s, &(IrdmaEvent) {
        .code = code,
        .source = source,
        .id = qp->roce.number,
        .index = queue->done % queue->size,
        /* irdma_post_send() never rings again after a state above RTS. */
        .state = qp->roce.state == ROCE_STATE_ERROR ? QP_STATE_ERROR :
                                                      QP_STATE_RTS,
        .cookie = qp->cookie,
        .owner = qp,
    });
}

void irdma_qp_failed(void *opaque, RoceQp *roce, RoceError error, RoceSide side)
{
    static const IrdmaEventSource sources[] = {
        [ROCE_SIDE_SEND] = AE_SOURCE_SQ,
        [ROCE_SIDE_RECEIVE] = AE_SOURCE_RQ,
        [ROCE_SIDE_INBOUND] = AE_SOURCE_IN_RR_WR,
    };
    Irdma *s = opaque;
    IrdmaQp *qp = irdma_qp_of(roce);

    rdma_sim_explain(irdma_dev(s), "QP %u failed at %s, with event 0x%x: %s",
                     roce->number, roce_side_texts[side], event_codes[error],
                     roce_error_texts[error]);
    if (side == ROCE_SIDE_RECEIVE) {
        qp->receive_event = event_codes[error];
    }
    irdma_qp_event(s, qp, event_codes[error], sources[side]);
}

void irdma_qp_drained(void *opaque, RoceQp *qp)
{
    irdma_qp_event(opaque, irdma_qp_of(qp), AE_QP_SUSPEND_COMPLETE,
                   AE_SOURCE_NONE);
}

/* Return how many quanta it has passed. */
static uint32_t continue_flush(Irdma *s, IrdmaQp *qp)
{
    uint32_t before = qp->sq.reported + qp->rq.reported;

    if (qp->doomed) {
        roce_qp_stop(&qp->roce);
    }
    s->class->flush(s, qp);
    QLIST_SAFE_REMOVE(qp, flushing);
    if (qp->flush_sq.wanted || qp->flush_rq.wanted) {
        QLIST_INSERT_HEAD(&s->rdma.flushes_waiting, qp, flushing);
    }
    return qp->sq.reported + qp->rq.reported - before;
}

static void make_due(Irdma *s, IrdmaQp *qp)
{
    QLIST_SAFE_REMOVE(qp, flushing);
    QLIST_INSERT_HEAD(&s->rdma.flushes_due, qp, flushing);
}

/* Left to the worker, since hundreds of posted doorbells may land at once. */
void irdma_hasten_flush(Irdma *s, IrdmaQp *qp)
{
    make_due(s, qp);
    rdma_sim_wake(irdma_dev(s));
}

static void ask_for_flush(IrdmaFlush *flush, bool has_index, uint32_t index,
                          uint32_t status)
{
    *flush = (IrdmaFlush) {
        true, flush->asked + 1, has_index, index, status ?: CQE_FLUSHED,
    };
}

/* The worker stops it, since the engine is in the middle of its packet. */
void irdma_doom_qp(Irdma *s, IrdmaQp *qp, IrdmaFlush *flush, uint32_t status)
{
    qp->doomed = true;
    ask_for_flush(flush, false, 0, status);
    irdma_hasten_flush(s, qp);
}

uint32_t irdma_flush_wqes(Irdma *s, IrdmaCommand *command)
{
    static const uint32_t results[2][2] = {
        { CQP_OK, CQP_RQ_FLUSHED }, { CQP_SQ_FLUSHED, CQP_BOTH_FLUSHED },
    };
    IrdmaQp *qp = irdma_command_qp(s, command);
    const uint64_t *q = command->q;
    uint32_t sq_before, rq_before;
    bool drained;

    if (!qp) {
        return CQP_BAD_ARGUMENT;
    }
    if (ARRAY_FIELD_EX64(q, HDR, FLUSH_GENERATE_AE)) {
        return irdma_lack(s, command, "an event that the driver asks for");
    }
    /* The driver also flushes on the way to SQD, and the QP may live on. */
    drained = qp->roce.state == ROCE_STATE_SQD && !qp->roce.requester.draining;
    if (drained) {
        roce_qp_forget_sends(&qp->roce);
    } else {
        roce_qp_stop(&qp->roce);
    }
    if (ARRAY_FIELD_EX64(q, HDR, FLUSH_SQ)) {
        ask_for_flush(&qp->flush_sq,
                      ARRAY_FIELD_EX64(q, HDR, FLUSH_ERR_SQ_IDX_VALID),
                      ARRAY_FIELD_EX64(q, CQP_FLUSH_SQ, ERR_IDX),
                      ARRAY_FIELD_EX64(q, CQP_FLUSH_CODES, SQ));
    }
    if (ARRAY_FIELD_EX64(q, HDR, FLUSH_RQ) &&
        !(drained && qp->roce.responder.has_receive)) {
        ask_for_flush(&qp->flush_rq,
                      ARRAY_FIELD_EX64(q, HDR, FLUSH_ERR_RQ_IDX_VALID),
                      ARRAY_FIELD_EX64(q, CQP_FLUSH_RQ, ERR_IDX),
                      ARRAY_FIELD_EX64(q, CQP_FLUSH_CODES, RQ));
    }
    trace_irdma_flush(qp->roce.number, qp->flush_sq.wanted,
                      qp->flush_rq.wanted);
    sq_before = qp->sq.reported;
    rq_before = qp->rq.reported;
    command->flushed = continue_flush(s, qp);
    rdma_sim_wake(irdma_dev(s));
    return results[qp->sq.reported != sq_before][qp->rq.reported != rq_before];
}

int64_t irdma_flush_work(Irdma *s)
{
    IrdmaEngine *rdma = &s->rdma;
    IrdmaQp *qp, *next;

    if (!QLIST_EMPTY(&rdma->flushes_waiting)) {
        int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);

        if (now >= rdma->next_flush) {
            rdma->next_flush = now + ROCE_FLUSH_INTERVAL;
            QLIST_FOREACH_SAFE(qp, &rdma->flushes_waiting, flushing, next) {
                make_due(s, qp);
            }
        }
    }
    for (uint32_t flushed = 0; !QLIST_EMPTY(&rdma->flushes_due);) {
        if (flushed >= IRDMA_QUANTA_PER_PASS) {
            rdma_sim_wake(irdma_dev(s));
            break;
        }
        flushed += continue_flush(s, QLIST_FIRST(&rdma->flushes_due));
    }
    return QLIST_EMPTY(&rdma->flushes_waiting) ? WIRE_NEVER : rdma->next_flush;
}
