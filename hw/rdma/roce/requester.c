/*
 * The requester: turns a send queue's entries into packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "engine.h"

/* Bounds what a QP holds of entries that take no PSN. */
#define MAX_FETCHED     512
/* Past this many in all, each QP gets only enough to keep moving. */
#define SHARED_FETCHED  32768
#define MIN_FETCHED     8
#define QKEY_USE_OWN    BIT(31)

static RoceError check_send(RoceQp *qp, RoceSend *send)
{
    bool is_atomic = roce_awaits_data(send) && send->verb != ROCE_VERB_READ;
    uint64_t length;

    if (qp->is_datagram && send->verb != ROCE_VERB_NOTHING &&
        (send->verb != ROCE_VERB_SEND || send->invalidates)) {
        return ROCE_ERROR_OPCODE;
    }
    if (send->verb > ROCE_VERB_FETCH_ADD) {
        return ROCE_OK;
    }
    length = send->is_inline ? send->length : roce_buffer_length(&send->buffer);
    if (length > (qp->is_datagram ? qp->mtu : ROCE_MAX_MESSAGE)) {
        return ROCE_ERROR_TOO_LONG;
    }
    send->length = length;
    if ((send->is_inline && roce_awaits_data(send)) ||
        (is_atomic && length != sizeof(uint64_t))) {
        return ROCE_ERROR_WQE;
    }
    return ROCE_OK;
}

static RoceSend *fetch(RoceQp *qp)
{
    RoceEngine *engine = qp->engine;
    RoceRequester *requester = &qp->requester;
    unsigned limit = engine->fetched < SHARED_FETCHED ? MAX_FETCHED :
                                                        MIN_FETCHED;
    RoceSend *send;

    if (qp->state != ROCE_STATE_RTS || requester->count >= limit) {
        return NULL;
    }
    send = engine->spare = engine->spare ?: g_new(RoceSend, 1);
    memset(send, 0, offsetof(RoceSend, buffer.sges));
    if (!engine->front->fetch_send(engine->opaque, qp, send)) {
        return NULL;
    }
    engine->spare = NULL;
    send->error = send->error ?: check_send(qp, send);
    QSIMPLEQ_INSERT_TAIL(&requester->sends, send, next);
    requester->count++;
    engine->fetched++;
    return requester->current = send;
}

static bool may_start(const RoceQp *qp, const RoceSend *send)
{
    const RoceRequester *requester = &qp->requester;
    /* An earlier entry may yet be sent again, and need the key. */
    bool alone = send->local_fence || send->verb == ROCE_VERB_INVALIDATE;

    return qp->state == ROCE_STATE_RTS &&
           !(alone && send != QSIMPLEQ_FIRST(&requester->sends)) &&
           !(send->read_fence && requester->reads) &&
           !(roce_awaits_data(send) &&
             requester->reads >= MIN(MAX(qp->max_reads, 1), ROCE_MAX_READS));
}

/* All of the buffer, so that a bad key does not cut a message short. */
static RoceError check_buffer(RoceQp *qp, const RoceSend *send)
{
    unsigned access = roce_awaits_data(send) ? ROCE_ACCESS_LOCAL_WRITE : 0;
    RoceError error = ROCE_OK;

    for (int i = 0; !send->is_inline && i < send->buffer.count && !error; i++) {
        error = roce_memory_check(qp, qp->pd, &send->buffer.sges[i], access);
    }
    return error;
}

static RoceError start(RoceQp *qp, RoceSend *send)
{
    static const RoceCounter counters[] = {
        [ROCE_VERB_SEND] = ROCE_TX_SENDS,
        [ROCE_VERB_WRITE] = ROCE_TX_WRITES,
        [ROCE_VERB_READ] = ROCE_TX_READS,
        [ROCE_VERB_COMPARE_SWAP] = ROCE_TX_ATOMICS,
        [ROCE_VERB_FETCH_ADD] = ROCE_TX_ATOMICS,
    };
    RoceRequester *requester = &qp->requester;
    bool is_local = send->verb > ROCE_VERB_FETCH_ADD;
    RoceError error =
        !is_local ? check_buffer(qp, send) :
        send->verb == ROCE_VERB_BIND ? roce_key_bind(qp, send) :
        send->verb == ROCE_VERB_REGISTER ? roce_key_register(qp, send) :
        send->verb == ROCE_VERB_INVALIDATE ?
            roce_key_invalidate(qp, send->key) : ROCE_OK;

    if (error) {
        return error;
    }
    send->started = true;
    send->first_psn = requester->unassigned;
    if (!is_local) {
        requester->unassigned += roce_packet_count(qp, send->length);
        requester->reads += roce_awaits_data(send);
        qp->engine->counters[counters[send->verb]]++;
    }
    send->end_psn = requester->unassigned;
    return ROCE_OK;
}

static uint8_t choose_opcode(const RoceQp *qp, const RoceSend *send, bool first,
                             bool last)
{
    uint8_t base = send->verb == ROCE_VERB_SEND ? ROCE_SEND_FIRST :
                                                  ROCE_WRITE_FIRST;

    switch (send->verb) {
    case ROCE_VERB_READ:
        return ROCE_READ_REQUEST;
    case ROCE_VERB_COMPARE_SWAP:
        return ROCE_COMPARE_SWAP;
    case ROCE_VERB_FETCH_ADD:
        return ROCE_FETCH_ADD;
    default:
        break;
    }
    if (qp->is_datagram) {
        return ROCE_UD_SEND + send->has_immediate;
    }
    if (!last) {
        return base + (first ? ROCE_SEND_FIRST : ROCE_SEND_MIDDLE);
    }
    if (send->invalidates) {
        return first ? ROCE_SEND_ONLY_INVALIDATE : ROCE_SEND_LAST_INVALIDATE;
    }
    /* Writes are numbered as sends are. */
    return base + (first ? ROCE_SEND_ONLY : ROCE_SEND_LAST) +
           send->has_immediate;
}

static RoceHeader next_header(const RoceQp *qp, const RoceSend *send,
                              uint32_t offset)
{
    int64_t psn = qp->requester.next_psn;
    bool pulls = roce_awaits_data(send);
    bool last = pulls || psn + 1 == send->end_psn;

    return (RoceHeader) {
        .opcode = choose_opcode(qp, send, !offset, last),
        .solicited = send->solicited && last && !pulls,
        /* Soft-RoCE acknowledges nothing unasked, so keep the window open. */
        .ack_request = !qp->is_datagram &&
                       (last || !(psn % MAX(qp->engine->window / 4, 1))),
        .qp = qp->is_datagram ? send->remote_qp : qp->remote_qp,
        .psn = psn,
        .qkey = send->qkey & QKEY_USE_OWN ? qp->qkey : send->qkey,
        .source_qp = qp->number,
        /* A read that is asked for again starts where its data stopped. */
        .address = send->address + offset,
        .key = send->key,
        .dma_length = send->length - offset,
        .operand = send->operand,
        .compare = send->compare,
        .immediate = send->immediate,
        .length = pulls ? 0 : MIN(send->length - offset, qp->mtu),
    };
}

static void advance(RoceQp *qp, RoceSend *send)
{
    RoceRequester *requester = &qp->requester;

    qp->engine->counters[ROCE_TX_RETRANSMISSIONS] +=
        requester->next_psn < requester->unsent;
    requester->next_psn = roce_awaits_data(send) ? send->end_psn :
                                                   requester->next_psn + 1;
    requester->unsent = MAX(requester->unsent, requester->next_psn);
    if (requester->next_psn == send->end_psn) {
        requester->current = QSIMPLEQ_NEXT(send, next);
    }
    if (qp->is_datagram) {
        requester->unacknowledged = requester->next_psn;
        roce_complete_finished(qp);
    } else if (!qp->deadline) {
        roce_timeout_start(qp);
    }
}

static RoceStep send_packet(RoceQp *qp, RoceSend *send)
{
    RoceEngine *engine = qp->engine;
    const RocePath *path = qp->is_datagram ? &send->path : &qp->path;
    uint32_t offset = (qp->requester.next_psn - send->first_psn) * qp->mtu;
    RoceHeader header;
    RocePacket built;
    uint8_t *payload;
    size_t len;

    if (!roce_has_room(qp, path)) {
        return ROCE_STEP_BLOCKED;
    }
    header = next_header(qp, send, offset);
    payload = roce_begin(engine, path, &header, &built);
    if (send->is_inline) {
        memcpy(payload, send->data + offset, header.length);
    } else {
        send->error = roce_buffer_access(qp, qp->pd, &send->buffer, offset,
                                         payload, header.length, false);
    }
    if (send->error) {
        return ROCE_STEP_DONE;
    }
    len = roce_transmit(engine, path, &header, &built);
    advance(qp, send);
    /* No switch returns a frame to its sender, so we serve our own members. */
    if (qp->is_datagram && header.qp == ROCE_MULTICAST_QP) {
        uint32_t members[ROCE_MAX_GROUP];
        RocePacket packet;

        roce_parse(engine->frame, len, &packet);
        if (engine->front->find_group(engine->opaque, &packet.path, members)) {
            roce_receive(engine, engine->frame, len);
        }
    }
    return ROCE_STEP_DONE;
}

RoceStep roce_request_step(RoceQp *qp)
{
    RoceRequester *requester = &qp->requester;
    RoceSend *send;

    if (requester->not_ready ||
        requester->next_psn - requester->unacknowledged >= qp->engine->window) {
        return ROCE_STEP_IDLE;
    }
    send = requester->current ?: fetch(qp);
    if (!send) {
        return ROCE_STEP_IDLE;
    }
    if (!send->started && !send->error) {
        if (!may_start(qp, send)) {
            return ROCE_STEP_IDLE;
        }
        send->error = start(qp, send);
    }
    if (send->error) {
        if (send == QSIMPLEQ_FIRST(&requester->sends)) {
            roce_fail(qp, send->error, ROCE_SIDE_SEND);
        }
        return ROCE_STEP_IDLE;
    }
    if (send->first_psn == send->end_psn) {
        requester->current = QSIMPLEQ_NEXT(send, next);
        roce_complete_finished(qp);
        return ROCE_STEP_DONE;
    }
    return send_packet(qp, send);
}
