/*
 * What a responder owes: read data, atomic results and acknowledgements
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "engine.h"

typedef struct Response {
    uint32_t psn;       /* of its next packet */
    uint32_t msn;
    bool is_atomic;
    bool begun;
    bool repeated;
    RoceSge source;     /* what is left to read */
    uint64_t original;
} Response;

/* An atomic that is asked for again gets its old answer. */
typedef struct RoceAtomicLog {
    uint64_t count;
    struct {
        uint32_t psn;
        uint64_t original;
    } results[ROCE_MAX_READS];
} RoceAtomicLog;

static Response *add_response(RoceQp *qp, uint32_t psn, bool repeated)
{
    Response *response = g_new(Response, 1);

    *response = (Response) {
        .psn = psn,
        .msn = qp->responder.msn + !repeated,
        .repeated = repeated,
    };
    g_queue_push_tail(&qp->responder.responses, response);
    roce_schedule(qp);
    return response;
}

static void add_read(RoceQp *qp, const RoceHeader *request, bool repeated)
{
    add_response(qp, request->psn, repeated)->source =
        (RoceSge) { request->address, request->dma_length, request->key };
}

static void add_atomic(RoceQp *qp, uint32_t psn, uint64_t original,
                       bool repeated)
{
    Response *response = add_response(qp, psn, repeated);

    response->is_atomic = true;
    response->original = original;
}

void roce_queue_read(RoceQp *qp, const RoceHeader *request)
{
    add_read(qp, request, false);
}

void roce_queue_atomic(RoceQp *qp, uint32_t psn, uint64_t original)
{
    RoceAtomicLog *log = qp->responder.atomics ?: g_new0(RoceAtomicLog, 1);
    unsigned slot = log->count++ % ROCE_MAX_READS;

    qp->responder.atomics = log;
    log->results[slot].psn = psn;
    log->results[slot].original = original;
    add_atomic(qp, psn, original, false);
}

/* The requester has gone back to @psn, and will ask for all after it again. */
static bool make_way(RoceQp *qp, uint32_t psn)
{
    GQueue *responses = &qp->responder.responses;
    Response *last;

    while ((last = g_queue_peek_tail(responses)) &&
           roce_psn_distance(last->psn +
                             roce_packet_count(qp, last->source.length),
                             psn) > 0) {
        g_free(g_queue_pop_tail(responses));
    }
    return responses->length < ROCE_MAX_READS;
}

static bool repeat_atomic(RoceQp *qp, uint32_t psn)
{
    const RoceAtomicLog *log = qp->responder.atomics;

    for (int age = 1; log && age <= MIN(log->count, ROCE_MAX_READS); age++) {
        unsigned slot = (log->count - age) % ROCE_MAX_READS;

        if (log->results[slot].psn == psn && make_way(qp, psn)) {
            add_atomic(qp, psn, log->results[slot].original, true);
            return true;
        }
    }
    return false;
}

static bool repeat_read(RoceQp *qp, const RoceHeader *request)
{
    uint32_t executed = (qp->responder.expected - request->psn) & ROCE_PSN_MASK;

    if (!(qp->access & ROCE_ACCESS_REMOTE_READ) ||
        roce_packet_count(qp, request->dma_length) > executed ||
        !make_way(qp, request->psn)) {
        return false;
    }
    add_read(qp, request, true);
    return true;
}

void roce_repeat_response(RoceQp *qp, const RocePacket *packet)
{
    const RoceHeader *request = &packet->header;

    if (request->opcode == ROCE_READ_REQUEST ?
        !repeat_read(qp, request) : !repeat_atomic(qp, request->psn)) {
        roce_drop(qp->engine, packet, ROCE_DROP_STALE);
    }
}

/* The key was good when the request came, but is not now. */
static void abandon(RoceQp *qp, Response *response, RoceError error)
{
    RoceResponder *responder = &qp->responder;

    /* A late copy of a request may well outlive the memory that it read. */
    if (response->repeated) {
        RocePacket request = { .header = {
            .opcode = ROCE_READ_REQUEST, .qp = qp->number, .psn = response->psn,
        } };

        roce_drop(qp->engine, &request, ROCE_DROP_STALE);
        g_free(g_queue_pop_head(&responder->responses));
        return;
    }
    responder->expected = response->psn & ROCE_PSN_MASK;
    responder->syndrome = error == ROCE_ERROR_DMA ? ROCE_NAK_OPERATION :
                                                    ROCE_NAK_ACCESS;
    g_queue_clear_full(&responder->responses, g_free);
    if (qp->state != ROCE_STATE_ERROR) {
        roce_fail(qp, error, ROCE_SIDE_INBOUND);
    }
}

static void send_data(RoceQp *qp, Response *response)
{
    static const uint8_t opcodes[2][2] = {
        { ROCE_READ_RESPONSE_FIRST, ROCE_READ_RESPONSE_ONLY },
        { ROCE_READ_RESPONSE_MIDDLE, ROCE_READ_RESPONSE_LAST },
    };
    RoceSge piece = response->source;
    bool last = piece.length <= qp->mtu;
    RoceHeader header = {
        .opcode = response->is_atomic ? ROCE_ATOMIC_ACKNOWLEDGE :
                                        opcodes[response->begun][last],
        .qp = qp->remote_qp,
        .psn = response->psn,
        .syndrome = ROCE_ACK,
        .msn = response->msn,
        .operand = response->original,
        .length = MIN(piece.length, qp->mtu),
    };
    RocePacket built;
    uint8_t *payload = roce_begin(qp->engine, &qp->path, &header, &built);
    RoceError error;

    piece.length = header.length;
    error = roce_memory_access(qp, qp->pd, &piece, ROCE_ACCESS_REMOTE_READ,
                               payload, false);
    if (error) {
        abandon(qp, response, error);
        return;
    }
    roce_transmit(qp->engine, &qp->path, &header, &built);
    response->psn++;
    response->begun = true;
    response->source.address += piece.length;
    response->source.length -= piece.length;
    if (last) {
        g_free(g_queue_pop_head(&qp->responder.responses));
    }
}

/* One packet covers all the requests that came since the last. */
static void send_acknowledgement(RoceQp *qp)
{
    RoceResponder *responder = &qp->responder;
    uint8_t syndrome = responder->syndrome;
    RoceHeader header = {
        .opcode = ROCE_ACKNOWLEDGE,
        .qp = qp->remote_qp,
        .psn = responder->expected - (syndrome == ROCE_ACK),
        .syndrome = syndrome,
        .msn = responder->msn,
    };
    RocePacket built;

    qp->engine->counters[ROCE_TX_SEQUENCE_NAKS] +=
        syndrome == ROCE_NAK_SEQUENCE;
    qp->engine->counters[ROCE_TX_RNR_NAKS] +=
        (syndrome & ROCE_SYNDROME_KIND) == ROCE_RNR_NAK;
    responder->nak_sent |= syndrome != ROCE_ACK;
    responder->syndrome = 0;
    roce_begin(qp->engine, &qp->path, &header, &built);
    roce_transmit(qp->engine, &qp->path, &header, &built);
}

/* This goes on in the error state, so that the peer learns what went wrong. */
RoceStep roce_response_step(RoceQp *qp)
{
    Response *response = g_queue_peek_head(&qp->responder.responses);

    if (!response && !qp->responder.syndrome) {
        return ROCE_STEP_IDLE;
    }
    if (!roce_has_room(qp, &qp->path)) {
        return ROCE_STEP_BLOCKED;
    }
    if (response) {
        send_data(qp, response);
    } else {
        send_acknowledgement(qp);
    }
    return ROCE_STEP_DONE;
}
