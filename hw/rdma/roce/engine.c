/*
 * The RoCEv2 engine's QPs: their states, turns and timers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "engine.h"
#include "trace.h"

#define STEPS_PER_PASS  128
#define STEPS_PER_TURN  16
/* A message of up to two packets, and the look for another. */
#define STEPS_AT_ONCE   3
#define PKEY_BASE       0x7fff

void roce_init(RoceEngine *engine, const RoceHost *host,
               const RoceFrontEnd *front, void *opaque, unsigned window)
{
    *engine = (RoceEngine) {
        .host = host,
        .front = front,
        .opaque = opaque,
        .window = window,
        .qps = g_hash_table_new(NULL, NULL),
        .keys = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .deadline = WIRE_NEVER,
    };
    QTAILQ_INIT(&engine->ready);
    QTAILQ_INIT(&engine->timed);
}

void roce_destroy(RoceEngine *engine)
{
    g_hash_table_unref(engine->qps);
    g_hash_table_unref(engine->keys);
    g_free(engine->spare);
}

void roce_schedule(RoceQp *qp)
{
    if (!QTAILQ_IN_USE(qp, ready)) {
        QTAILQ_INSERT_TAIL(&qp->engine->ready, qp, ready);
    }
}

static void unschedule(RoceQp *qp)
{
    if (QTAILQ_IN_USE(qp, ready)) {
        QTAILQ_REMOVE(&qp->engine->ready, qp, ready);
    }
}

void roce_set_timer(RoceQp *qp, int64_t delay)
{
    RoceEngine *engine = qp->engine;

    if (delay) {
        if (!qp->deadline) {
            QTAILQ_INSERT_TAIL(&engine->timed, qp, timed);
        }
        qp->deadline = engine->host->now(engine->opaque) + delay;
        engine->deadline = MIN(engine->deadline, qp->deadline);
    } else if (qp->deadline) {
        QTAILQ_REMOVE(&engine->timed, qp, timed);
        qp->deadline = 0;
    }
}

static void run_timers(RoceEngine *engine)
{
    int64_t now = engine->host->now(engine->opaque);
    RoceQp *qp, *next;

    if (now < engine->deadline) {
        return;
    }
    engine->deadline = WIRE_NEVER;
    QTAILQ_FOREACH_SAFE(qp, &engine->timed, timed, next) {
        int64_t deadline = qp->deadline;

        if (deadline <= now || roce_timeout_has_answer(qp)) {
            roce_set_timer(qp, 0);
            roce_timer_expired(qp, deadline, now);
        } else {
            engine->deadline = MIN(engine->deadline, qp->deadline);
        }
    }
}

void roce_calls_ended(RoceEngine *engine)
{
    engine->deadline = 0;
}

/* The two directions alternate, so that neither starves the other. */
static RoceStep take_turn(RoceQp *qp, int steps, int *budget)
{
    while (steps--) {
        RoceStep response = roce_response_step(qp);
        RoceStep request = roce_request_step(qp);

        if (response != ROCE_STEP_DONE && request != ROCE_STEP_DONE) {
            return MAX(response, request);
        }
        --*budget;
    }
    return ROCE_STEP_DONE;
}

bool roce_work(RoceEngine *engine)
{
    int budget = STEPS_PER_PASS;
    RoceQp *qp;

    run_timers(engine);
    qp = QTAILQ_FIRST(&engine->ready);
    while (qp && budget > 0) {
        int before = budget;
        RoceStep step = take_turn(qp, STEPS_PER_TURN, &budget);
        RoceQp *next = QTAILQ_NEXT(qp, ready);

        /* One that the wire gave no turn keeps its place. */
        if (step != ROCE_STEP_BLOCKED || budget != before) {
            unschedule(qp);
        }
        if (step != ROCE_STEP_IDLE) {
            roce_schedule(qp);
        }
        qp = next ?: step == ROCE_STEP_DONE ? qp : NULL;
    }
    return qp;
}

bool roce_qp_doorbell(RoceQp *qp)
{
    int budget = STEPS_AT_ONCE;
    int64_t deadline = qp->engine->deadline;

    /* A busy one is left to the worker, which sends in batches. */
    if (!qp->requester.count && !QTAILQ_IN_USE(qp, ready) &&
        take_turn(qp, STEPS_AT_ONCE, &budget) == ROCE_STEP_IDLE) {
        return qp->engine->deadline < deadline;
    }
    roce_schedule(qp);
    return true;
}

bool roce_has_room(RoceQp *qp, const RocePath *path)
{
    return qp->engine->host->has_room(qp->engine->opaque,
                                      path->destination_mac, !qp->is_datagram);
}

uint8_t *roce_begin(RoceEngine *engine, const RocePath *path,
                    const RoceHeader *header, RocePacket *built)
{
    size_t longest = sizeof(engine->own_frame) - ROCE_MAX_MTU + header->length;

    engine->frame = engine->host->place(engine->opaque, path->destination_mac,
                                        longest) ?: engine->own_frame;
    return roce_build(engine->frame, path, header, built);
}

size_t roce_transmit(RoceEngine *engine, const RocePath *path,
                     const RoceHeader *header, const RocePacket *built)
{
    size_t len = roce_seal(engine->frame, built);
    RoceCounter packets = path->ipv4 ? ROCE_TX_IPV4_PACKETS :
                                       ROCE_TX_IPV6_PACKETS;

    trace_roce_send(header->qp, header->opcode, header->psn & ROCE_PSN_MASK,
                    header->length);
    engine->counters[packets]++;
    engine->counters[packets + 1] += engine->frame + len - built->ip;
    engine->host->send(engine->opaque, engine->frame, len);
    return len;
}

void roce_drop(RoceEngine *engine, const RocePacket *packet, RoceCounter why)
{
    trace_roce_err_drop(packet->header.qp, packet->header.opcode,
                        packet->header.psn, roce_counter_names[why]);
    engine->counters[why]++;
    if (engine->host->dropped) {
        engine->host->dropped(engine->opaque, roce_counter_names[why],
                              why == ROCE_DROP_MALFORMED ? NULL :
                                                           &packet->header);
    }
}

static bool is_from_peer(const RoceQp *qp, const RocePath *path)
{
    return path->ipv4 == qp->path.ipv4 &&
           !memcmp(path->source_ip, qp->path.destination_ip, ROCE_IP_SIZE) &&
           !memcmp(path->destination_ip, qp->path.source_ip, ROCE_IP_SIZE);
}

static void deliver(RoceEngine *engine, const RocePacket *packet,
                    uint32_t number)
{
    unsigned traits = roce_opcode_traits[packet->header.opcode];
    RoceQp *qp = roce_qp_find(engine, number);

    if (!qp) {
        roce_drop(engine, packet, ROCE_DROP_NO_QP);
    } else if (qp->state == ROCE_STATE_IDLE || qp->state == ROCE_STATE_ERROR) {
        roce_drop(engine, packet, ROCE_DROP_QP_STATE);
    } else if (qp->is_datagram ? !(traits & ROCE_HAS_DETH) :
               packet->header.opcode > ROCE_LAST_RC_OPCODE ||
               packet->header.qp != number) {
        roce_drop(engine, packet, ROCE_DROP_TRANSPORT);
    } else if (qp->is_datagram) {
        roce_take_datagram(qp, packet);
    } else if (!is_from_peer(qp, &packet->path)) {
        roce_drop(engine, packet, ROCE_DROP_ADDRESS);
    } else if (traits & ROCE_IS_RESPONSE) {
        roce_take_response(qp, packet);
    } else {
        roce_take_request(qp, packet);
    }
}

static void deliver_to_group(RoceEngine *engine, const RocePacket *packet)
{
    uint32_t qps[ROCE_MAX_GROUP];
    unsigned count = engine->front->find_group(engine->opaque, &packet->path,
                                               qps);

    if (!count) {
        roce_drop(engine, packet, ROCE_DROP_NO_GROUP);
        return;
    }
    engine->counters[ROCE_RX_MULTICAST_PACKETS]++;
    for (int i = 0; i < count; i++) {
        deliver(engine, packet, qps[i]);
    }
}

bool roce_receive(RoceEngine *engine, const uint8_t *frame, size_t len)
{
    RocePacket packet;
    RoceParseResult result = roce_parse(frame, len, &packet);
    RoceCounter packets = packet.path.ipv4 ? ROCE_RX_IPV4_PACKETS :
                                             ROCE_RX_IPV6_PACKETS;

    if (result == ROCE_OTHER_PROTOCOL) {
        return false;
    }
    if (result == ROCE_MALFORMED || packet.header.length > ROCE_MAX_MTU) {
        roce_drop(engine, &packet, ROCE_DROP_MALFORMED);
        return true;
    }
    trace_roce_receive(packet.header.qp, packet.header.opcode,
                       packet.header.psn, packet.header.length);
    engine->counters[packets]++;
    engine->counters[packets + 1] += packet.icrc + 4 - packet.ip;
    engine->counters[ROCE_RX_VLAN_PACKETS] += packet.path.has_vlan;

    if (roce_icrc(&packet) != (uint32_t)ldl_le_p(packet.icrc)) {
        roce_drop(engine, &packet, ROCE_DROP_ICRC);
    } else if ((packet.pkey & PKEY_BASE) != PKEY_BASE) {
        roce_drop(engine, &packet, ROCE_DROP_PKEY);
    } else if (packet.header.qp == ROCE_MULTICAST_QP) {
        deliver_to_group(engine, &packet);
    } else {
        deliver(engine, &packet, packet.header.qp);
    }
    return true;
}

RoceQp *roce_qp_find(RoceEngine *engine, uint32_t number)
{
    return g_hash_table_lookup(engine->qps, GUINT_TO_POINTER(number));
}

void roce_qp_add(RoceEngine *engine, RoceQp *qp, uint32_t number,
                 bool is_datagram)
{
    qp->engine = engine;
    qp->number = number;
    qp->is_datagram = is_datagram;
    QSIMPLEQ_INIT(&qp->requester.sends);
    g_hash_table_insert(engine->qps, GUINT_TO_POINTER(number), qp);
}

void roce_qp_remove(RoceQp *qp)
{
    roce_qp_stop(qp);
    g_queue_clear_full(&qp->responder.responses, g_free);
    /* The peer is still owed the acknowledgement of what has completed. */
    roce_response_step(qp);
    unschedule(qp);
    roce_unbind_windows(qp);
    g_free(qp->responder.atomics);
    g_hash_table_remove(qp->engine->qps, GUINT_TO_POINTER(qp->number));
}

static void enter(RoceQp *qp, RoceState state)
{
    trace_roce_state(qp->number, qp->state, state);
    qp->state = state;
}

void roce_qp_start_receiving(RoceQp *qp, uint32_t psn, uint32_t mtu)
{
    qp->mtu = mtu;
    qp->responder.expected = psn & ROCE_PSN_MASK;
    enter(qp, ROCE_STATE_RTR);
}

void roce_qp_start_sending(RoceQp *qp, uint32_t psn)
{
    RoceRequester *requester = &qp->requester;

    requester->unacknowledged = requester->next_psn = psn;
    requester->unsent = requester->unassigned = psn;
    roce_qp_resume(qp);
}

void roce_qp_drain(RoceQp *qp)
{
    enter(qp, ROCE_STATE_SQD);
    qp->requester.draining = true;
    roce_complete_finished(qp);
}

void roce_qp_resume(RoceQp *qp)
{
    enter(qp, ROCE_STATE_RTS);
    qp->requester.draining = false;
    roce_schedule(qp);
}

void roce_qp_forget_sends(RoceQp *qp)
{
    RoceRequester *requester = &qp->requester;
    RoceSend *send;

    while ((send = QSIMPLEQ_FIRST(&requester->sends))) {
        QSIMPLEQ_REMOVE_HEAD(&requester->sends, next);
        g_free(send);
    }
    qp->engine->fetched -= requester->count;
    requester->current = NULL;
    requester->count = requester->reads = 0;
    roce_set_timer(qp, 0);
}

static void enter_error(RoceQp *qp)
{
    enter(qp, ROCE_STATE_ERROR);
    roce_qp_forget_sends(qp);
}

/* After a failure, the replies that come before its NAK are still owed. */
void roce_qp_stop(RoceQp *qp)
{
    if (qp->state != ROCE_STATE_ERROR) {
        g_queue_clear_full(&qp->responder.responses, g_free);
    }
    enter_error(qp);
}

void roce_fail(RoceQp *qp, RoceError error, RoceSide side)
{
    RoceEngine *engine = qp->engine;

    trace_roce_err_qp(qp->number, roce_error_texts[error]);
    engine->counters[ROCE_QP_ERRORS]++;
    enter_error(qp);
    engine->front->failed(engine->opaque, qp, error, side);
}
