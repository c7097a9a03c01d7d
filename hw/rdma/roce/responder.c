/*
 * The responder: checks and executes the peer's requests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "engine.h"

#define IPV4_HEADER_SIZE 20

typedef struct Outcome {
    RoceError error;
    RoceSide side;
    bool not_ready;
} Outcome;

static const Outcome invalid_request = {
    ROCE_ERROR_REQUEST, ROCE_SIDE_INBOUND,
};

static Outcome inbound(RoceError error)
{
    return (Outcome) { error, ROCE_SIDE_INBOUND };
}

static void owe(RoceQp *qp, uint8_t syndrome)
{
    qp->responder.syndrome = syndrome;
    roce_schedule(qp);
}

/* A NAK acknowledges as much, so one that is owed stays. */
static void owe_ack(RoceQp *qp)
{
    owe(qp, qp->responder.syndrome ?: ROCE_ACK);
}

static bool claim_receive(RoceQp *qp)
{
    RoceEngine *engine = qp->engine;
    RoceResponder *responder = &qp->responder;

    responder->receive.error = ROCE_OK;
    responder->receive.pd = qp->pd;
    responder->receive.inline_limit = 0;
    responder->receive.buffer.count = 0;
    responder->has_receive =
        engine->front->fetch_receive(engine->opaque, qp, &responder->receive);
    return responder->has_receive;
}

static void complete_receive(RoceQp *qp, const RoceArrival *arrival)
{
    qp->responder.has_receive = false;
    qp->engine->front->received(qp->engine->opaque, qp, &qp->responder.receive,
                                arrival);
}

/* With no @data, it only checks. */
static RoceError fill_receive(RoceQp *qp, uint32_t offset, const void *data,
                              uint32_t len)
{
    const RoceReceive *receive = &qp->responder.receive;

    if (receive->error) {
        return receive->error;
    }
    if ((uint64_t)offset + len > MIN(roce_buffer_length(&receive->buffer),
                                     ROCE_MAX_MESSAGE)) {
        return ROCE_ERROR_RECEIVE_TOO_SHORT;
    }
    return roce_buffer_access(qp, receive->pd, &receive->buffer, offset,
                              (void *)data, len, true);
}

static bool is_inline(const RoceQp *qp, const RoceHeader *header)
{
    const unsigned only_send = ROCE_IS_SEND | ROCE_IS_FIRST | ROCE_IS_LAST;

    return (roce_opcode_traits[header->opcode] & only_send) == only_send &&
           header->length &&
           header->length <= qp->responder.receive.inline_limit;
}

static Outcome execute_send(RoceQp *qp, const RocePacket *packet,
                            unsigned traits)
{
    RoceResponder *responder = &qp->responder;
    const RoceHeader *header = &packet->header;
    RoceError error;

    if (traits & ROCE_IS_FIRST && !claim_receive(qp)) {
        return (Outcome) { .not_ready = true };
    }
    error = fill_receive(qp, responder->received,
                         is_inline(qp, header) ? NULL : packet->payload,
                         header->length);
    if (error) {
        return (Outcome) { error, ROCE_SIDE_RECEIVE };
    }
    if (traits & ROCE_HAS_IETH) {
        return inbound(roce_key_invalidate(qp, header->immediate));
    }
    return inbound(ROCE_OK);
}

static RoceError write_memory(RoceQp *qp, const RocePacket *packet,
                              uint32_t from, uint32_t to)
{
    RoceSge piece = qp->responder.target;

    piece.address += qp->responder.received + from;
    piece.length = to - from;
    return roce_memory_access(qp, qp->pd, &piece, ROCE_ACCESS_REMOTE_WRITE,
                              (void *)packet->payload + from, true);
}

static Outcome execute_write(RoceQp *qp, const RocePacket *packet,
                             unsigned traits)
{
    RoceResponder *responder = &qp->responder;
    const RoceHeader *header = &packet->header;
    bool last = traits & ROCE_IS_LAST;
    /* Programs watch a message's last byte, so it must land last. */
    uint32_t split = header->length - (last && header->length);
    RoceError error = ROCE_OK;
    uint32_t left;

    if (traits & ROCE_IS_FIRST) {
        responder->target = (RoceSge) {
            header->address, header->dma_length, header->key,
        };
        error = roce_memory_check(qp, qp->pd, &responder->target,
                                  ROCE_ACCESS_REMOTE_WRITE);
    }
    left = responder->target.length - responder->received;
    if (!(qp->access & ROCE_ACCESS_REMOTE_WRITE) || left > ROCE_MAX_MESSAGE ||
        (last ? header->length != left : header->length >= left)) {
        return invalid_request;
    }
    if (!error && traits & ROCE_HAS_IMMEDIATE) {
        if (!claim_receive(qp)) {
            return (Outcome) { .not_ready = true };
        }
        if (responder->receive.error) {
            return (Outcome) { responder->receive.error, ROCE_SIDE_RECEIVE };
        }
    }
    return inbound(error ?: write_memory(qp, packet, 0, split) ?:
                   write_memory(qp, packet, split, header->length));
}

static Outcome execute_read(RoceQp *qp, const RoceHeader *header)
{
    RoceSge source = { header->address, header->dma_length, header->key };
    RoceError error;

    if (!(qp->access & ROCE_ACCESS_REMOTE_READ) ||
        header->dma_length > ROCE_MAX_MESSAGE) {
        return invalid_request;
    }
    error = roce_memory_check(qp, qp->pd, &source, ROCE_ACCESS_REMOTE_READ);
    if (!error) {
        roce_queue_read(qp, header);
    }
    return inbound(error);
}

/* Atomic among this device's QPs, which is what IBV_ATOMIC_HCA promises. */
static Outcome execute_atomic(RoceQp *qp, const RoceHeader *header)
{
    RoceSge word = { header->address, sizeof(uint64_t), header->key };
    uint64_t stored, original;
    RoceError error;

    if (!(qp->access & ROCE_ACCESS_REMOTE_ATOMIC) ||
        header->address % sizeof(uint64_t)) {
        return invalid_request;
    }
    error = roce_memory_access(qp, qp->pd, &word, ROCE_ACCESS_REMOTE_ATOMIC,
                               &stored, false);
    if (error) {
        return inbound(error);
    }
    original = le64_to_cpu(stored);
    if (header->opcode == ROCE_FETCH_ADD || original == header->compare) {
        stored = cpu_to_le64(header->operand +
                             (header->opcode == ROCE_FETCH_ADD ? original : 0));
        error = roce_memory_access(qp, qp->pd, &word, ROCE_ACCESS_REMOTE_ATOMIC,
                                   &stored, true);
    }
    if (!error) {
        roce_queue_atomic(qp, header->psn, original);
    }
    return inbound(error);
}

static bool is_in_place(const RoceQp *qp, const RoceHeader *header,
                        unsigned traits)
{
    unsigned message = qp->responder.message;

    if (traits & ROCE_IS_FIRST ? message : !(traits & message)) {
        return false;
    }
    if (traits & (ROCE_IS_READ | ROCE_IS_ATOMIC)) {
        return !header->length &&
               qp->responder.responses.length < ROCE_MAX_READS;
    }
    if (!(traits & ROCE_IS_LAST)) {
        return header->length == qp->mtu;
    }
    return header->length <= qp->mtu &&
           (header->length || traits & ROCE_IS_FIRST);
}

static Outcome execute(RoceQp *qp, const RocePacket *packet, unsigned traits)
{
    if (!is_in_place(qp, &packet->header, traits)) {
        return invalid_request;
    }
    return traits & ROCE_IS_SEND ? execute_send(qp, packet, traits) :
           traits & ROCE_IS_WRITE ? execute_write(qp, packet, traits) :
           traits & ROCE_IS_READ ? execute_read(qp, &packet->header) :
                                   execute_atomic(qp, &packet->header);
}

static uint8_t nak_for(Outcome outcome)
{
    if (outcome.error == ROCE_ERROR_REQUEST ||
        outcome.error == ROCE_ERROR_RECEIVE_TOO_SHORT) {
        return ROCE_NAK_INVALID_REQUEST;
    }
    return outcome.side == ROCE_SIDE_RECEIVE ||
           outcome.error == ROCE_ERROR_DMA ? ROCE_NAK_OPERATION :
                                             ROCE_NAK_ACCESS;
}

static void accept_packet(RoceQp *qp, const RocePacket *packet, unsigned traits)
{
    RoceResponder *responder = &qp->responder;
    const RoceHeader *header = &packet->header;

    responder->expected += traits & ROCE_IS_READ ?
                           roce_packet_count(qp, header->dma_length) : 1;
    responder->expected &= ROCE_PSN_MASK;
    responder->received += header->length;
    responder->message = traits & (ROCE_IS_SEND | ROCE_IS_WRITE);
    responder->nak_sent = false;
    /* A response acknowledges all before it, and an RNR NAK is now wrong. */
    if (responder->syndrome != ROCE_NAK_SEQUENCE &&
        (!responder->message || responder->syndrome != ROCE_ACK)) {
        responder->syndrome = 0;
    }
    if (responder->message && header->ack_request) {
        owe_ack(qp);
    }
    if (!(traits & ROCE_IS_LAST)) {
        return;
    }
    qp->engine->counters[traits & ROCE_IS_SEND ? ROCE_RX_SENDS :
                         traits & ROCE_IS_WRITE ? ROCE_RX_WRITES :
                         traits & ROCE_IS_READ ? ROCE_RX_READS :
                                                 ROCE_RX_ATOMICS]++;
    if (responder->has_receive) {
        complete_receive(qp, &(RoceArrival) {
            packet, responder->received, .is_inline = is_inline(qp, header),
        });
    }
    responder->msn++;
    responder->message = 0;
    responder->received = 0;
}

void roce_take_request(RoceQp *qp, const RocePacket *packet)
{
    RoceResponder *responder = &qp->responder;
    unsigned traits = roce_opcode_traits[packet->header.opcode];
    int32_t ahead = roce_psn_distance(packet->header.psn, responder->expected);
    Outcome outcome;

    if (ahead > 0) {
        roce_drop(qp->engine, packet, ROCE_DROP_OUT_OF_SEQUENCE);
        if (!responder->nak_sent) {
            responder->nak_sent = true;
            owe(qp, ROCE_NAK_SEQUENCE);
        }
        return;
    }
    if (ahead < 0) {
        qp->engine->counters[ROCE_RX_DUPLICATES]++;
        if (traits & (ROCE_IS_READ | ROCE_IS_ATOMIC)) {
            roce_repeat_response(qp, packet);
        } else if (packet->header.ack_request) {
            owe_ack(qp);
        }
        return;
    }

    outcome = execute(qp, packet, traits);
    if (outcome.not_ready) {
        roce_drop(qp->engine, packet, ROCE_DROP_NO_RECEIVE);
        responder->nak_sent = true;
        owe(qp, ROCE_RNR_NAK | (qp->rnr_timer & ROCE_SYNDROME_VALUE));
    } else if (outcome.error) {
        owe(qp, nak_for(outcome));
        roce_fail(qp, outcome.error, outcome.side);
    } else {
        accept_packet(qp, packet, traits);
    }
}

void roce_take_datagram(RoceQp *qp, const RocePacket *packet)
{
    const RoceHeader *header = &packet->header;
    size_t ip_size = packet->path.ipv4 ? IPV4_HEADER_SIZE : ROCE_GRH_SIZE;
    RoceArrival arrival = { packet, ROCE_GRH_SIZE + header->length };
    uint8_t grh[ROCE_GRH_SIZE] = { };
    RoceError error;

    if (header->qkey != qp->qkey) {
        roce_drop(qp->engine, packet, ROCE_DROP_QKEY);
        return;
    }
    if (!claim_receive(qp)) {
        roce_drop(qp->engine, packet, ROCE_DROP_NO_RECEIVE);
        return;
    }
    memcpy(grh + sizeof(grh) - ip_size, packet->ip, ip_size);
    error = fill_receive(qp, sizeof(grh), packet->payload, header->length) ?:
            fill_receive(qp, 0, grh, sizeof(grh));
    /* Any host could otherwise end a QP, QP1 included, with a long packet. */
    arrival.too_short = error == ROCE_ERROR_RECEIVE_TOO_SHORT;
    if (error && !arrival.too_short) {
        roce_fail(qp, error, ROCE_SIDE_RECEIVE);
        return;
    }
    qp->engine->counters[ROCE_RX_SENDS]++;
    complete_receive(qp, &arrival);
}
