/*
 * The completer: takes responses, and goes back when some are missing
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "engine.h"
#include "trace.h"

/* From code 2 they run 20, 30, 40, 60, 80, 120 us and so on; 0 is code 32. */
static int64_t rnr_delay(unsigned code)
{
    int64_t unit = 10 * SCALE_US;

    code = code ?: 32;
    return code == 1 ? unit : unit * (2 + code % 2) << (code / 2 - 1);
}

void roce_complete_finished(RoceQp *qp)
{
    RoceEngine *engine = qp->engine;
    RoceRequester *requester = &qp->requester;
    RoceSend *send;

    while ((send = QSIMPLEQ_FIRST(&requester->sends)) && send->started &&
           send->end_psn <= requester->unacknowledged) {
        if (requester->current == send) {
            requester->current = QSIMPLEQ_NEXT(send, next);
        }
        QSIMPLEQ_REMOVE_HEAD(&requester->sends, next);
        requester->count--;
        engine->fetched--;
        requester->reads -= roce_awaits_data(send);
        engine->front->sent(engine->opaque, qp, send);
        g_free(engine->spare);
        engine->spare = send;
    }
    if (requester->draining && !(send && send->started)) {
        requester->draining = false;
        engine->front->drained(engine->opaque, qp);
    }
}

static void progress_to(RoceQp *qp, int64_t psn)
{
    RoceRequester *requester = &qp->requester;

    if (psn == requester->unacknowledged) {
        return;
    }
    requester->unacknowledged = psn;
    requester->next_psn = MAX(requester->next_psn, psn);
    requester->rewound = requester->not_ready = false;
    requester->retries = requester->rnr_retries = 0;
    if (psn < requester->next_psn) {
        roce_timeout_start(qp);
    } else {
        roce_set_timer(qp, 0);
    }
    roce_complete_finished(qp);
    roce_schedule(qp);
}

/*
 * The peer has executed all before @psn. Return false if that passes a read
 * or an atomic whose response has not come.
 */
static bool acknowledge(RoceQp *qp, int64_t psn)
{
    RoceRequester *requester = &qp->requester;
    int64_t limit = psn;
    RoceSend *send;

    QSIMPLEQ_FOREACH(send, &requester->sends, next) {
        if (!requester->reads || !send->started || send->first_psn >= psn) {
            break;
        }
        if (roce_awaits_data(send)) {
            limit = MAX(send->first_psn, requester->unacknowledged);
            break;
        }
    }
    progress_to(qp, limit);
    return limit == psn;
}

static void rewind_sends(RoceQp *qp)
{
    RoceRequester *requester = &qp->requester;

    trace_roce_rewind(qp->number, requester->unacknowledged & ROCE_PSN_MASK);
    requester->rewound = true;
    requester->next_psn = requester->unacknowledged;
    requester->current = QSIMPLEQ_FIRST(&requester->sends);
    roce_set_timer(qp, 0);
    roce_schedule(qp);
}

static void retry(RoceQp *qp)
{
    if (qp->requester.retries++ >= qp->retry_limit) {
        roce_fail(qp, ROCE_ERROR_RETRIES, ROCE_SIDE_SEND);
    } else {
        rewind_sends(qp);
    }
}

/* Every packet after a gap reports it, and one retry answers them all. */
static void retry_after_gap(RoceQp *qp, RoceCounter evidence)
{
    RoceRequester *requester = &qp->requester;

    if (!requester->rewound && requester->unacknowledged < requester->unsent) {
        qp->engine->counters[evidence]++;
        retry(qp);
    }
}

void roce_timer_expired(RoceQp *qp, int64_t deadline, int64_t now)
{
    if (qp->requester.not_ready) {
        qp->requester.not_ready = false;
        roce_schedule(qp);
    } else if (roce_timeout_step(qp, deadline, now)) {
        qp->engine->counters[ROCE_TIMEOUTS]++;
        retry(qp);
    }
}

static void wait_for_receiver(RoceQp *qp, unsigned timer)
{
    RoceRequester *requester = &qp->requester;

    qp->engine->counters[ROCE_RX_RNR_NAKS]++;
    if (requester->not_ready) {
        return;
    }
    if (qp->rnr_retry_limit != ROCE_RNR_FOREVER &&
        requester->rnr_retries++ >= qp->rnr_retry_limit) {
        roce_fail(qp, ROCE_ERROR_RNR_RETRIES, ROCE_SIDE_SEND);
        return;
    }
    rewind_sends(qp);
    requester->retries = 0;
    requester->not_ready = true;
    roce_set_timer(qp, rnr_delay(timer));
}

static void take_nak(RoceQp *qp, uint8_t syndrome)
{
    if ((syndrome & ROCE_SYNDROME_KIND) == ROCE_RNR_NAK) {
        wait_for_receiver(qp, syndrome & ROCE_SYNDROME_VALUE);
    } else if (syndrome == ROCE_NAK_SEQUENCE) {
        retry_after_gap(qp, ROCE_RX_SEQUENCE_NAKS);
    } else {
        roce_fail(qp,
                  syndrome == ROCE_NAK_INVALID_REQUEST ?
                      ROCE_ERROR_REMOTE_REQUEST :
                  syndrome == ROCE_NAK_ACCESS ? ROCE_ERROR_REMOTE_ACCESS :
                  syndrome == ROCE_NAK_OPERATION ? ROCE_ERROR_REMOTE_OPERATION :
                                                   ROCE_ERROR_RESPONSE,
                  ROCE_SIDE_SEND);
    }
}

/* The packet has the oldest PSN that is outstanding. */
static RoceError place_data(RoceQp *qp, const RocePacket *packet, int64_t psn)
{
    RoceSend *send = QSIMPLEQ_FIRST(&qp->requester.sends);
    const RoceHeader *header = &packet->header;
    unsigned traits = roce_opcode_traits[header->opcode];
    uint32_t offset = (psn - send->first_psn) * qp->mtu;
    bool last = psn + 1 == send->end_psn;
    uint64_t original = cpu_to_le64(header->operand);
    RoceError error;

    if (!roce_awaits_data(send) || last != !!(traits & ROCE_IS_LAST) ||
        (send->verb == ROCE_VERB_READ) != !!(traits & ROCE_IS_READ)) {
        return ROCE_ERROR_RESPONSE;
    }
    if (traits & ROCE_IS_ATOMIC) {
        return roce_buffer_access(qp, qp->pd, &send->buffer, 0, &original,
                                  sizeof(original), true);
    }
    if (header->length != MIN(send->length - offset, qp->mtu)) {
        return ROCE_ERROR_RESPONSE;
    }
    error = roce_buffer_access(qp, qp->pd, &send->buffer, offset,
                               (void *)packet->payload, header->length, true);
    if (!error && last && send->invalidates && send->buffer.count) {
        return roce_key_invalidate(qp, send->buffer.sges[0].key);
    }
    return error;
}

void roce_take_response(RoceQp *qp, const RocePacket *packet)
{
    RoceRequester *requester = &qp->requester;
    const RoceHeader *header = &packet->header;
    bool has_data = header->opcode != ROCE_ACKNOWLEDGE;
    bool is_nak = !has_data && header->syndrome & ROCE_SYNDROME_KIND;
    int64_t psn = requester->unacknowledged +
                  roce_psn_distance(header->psn, requester->unacknowledged);
    RoceError error;

    /* A sequence NAK names the next PSN, which may be yet to come. */
    if (psn < requester->unacknowledged ||
        psn >= requester->unsent + (is_nak &&
                                    header->syndrome == ROCE_NAK_SEQUENCE)) {
        roce_drop(qp->engine, packet, ROCE_DROP_STALE);
    } else if (!acknowledge(qp, psn + (!has_data && !is_nak))) {
        roce_drop(qp->engine, packet, ROCE_DROP_OUT_OF_SEQUENCE);
        retry_after_gap(qp, ROCE_IMPLIED_NAKS);
    } else if (is_nak) {
        take_nak(qp, header->syndrome);
    } else if (has_data) {
        error = place_data(qp, packet, psn);
        if (error) {
            roce_fail(qp, error, ROCE_SIDE_SEND);
        } else {
            progress_to(qp, psn + 1);
        }
    }
}
