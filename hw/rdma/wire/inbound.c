/*
 * The fabric's receiving side: order, reassembly, and the return of credit
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "fabric.h"
#include "trace.h"

bool wire_records_valid(const uint8_t *records, size_t len)
{
    do {
        size_t piece;

        if (len < sizeof(WireRecord)) {
            return false;
        }
        piece = le16_to_cpu(((const WireRecord *)records)->length);
        if (!piece || piece > MIN(WIRE_MAX_PACKET, len - sizeof(WireRecord))) {
            return false;
        }
        records += sizeof(WireRecord) + piece;
        len -= sizeof(WireRecord) + piece;
    } while (len);
    return true;
}

uint64_t wire_inbound_consumed(const WireInbound *in)
{
    return QTAILQ_EMPTY(&in->held) ? in->expected :
                                     QTAILQ_FIRST(&in->held)->start;
}

/* The peer has sent more than arrived. Skipping ahead returns its credit. */
void wire_inbound_total(WireFabric *fabric, WireInbound *in, uint64_t sent)
{
    if (sent > in->expected) {
        trace_wire_err_gap(in->expected, sent);
        fabric->counters[WIRE_DROP_GAP]++;
        in->expected = sent;
        in->gap = true;
    }
}

void wire_inbound_return_credit(WireFabric *fabric, WirePeer *peer)
{
    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        if (wire_inbound_consumed(&peer->in[i]) - peer->in[i].reported >=
            fabric->windows[i] / 4) {
            wire_signal(fabric, peer, WIRE_TYPE_CREDIT);
        }
    }
}

static void abandon_partial(WireFabric *fabric, WireInbound *in)
{
    fabric->counters[WIRE_DROP_INCOMPLETE] += in->partial_len != 0;
    in->partial_len = 0;
}

/* A refusal changes nothing, so the same record can be offered again. */
static bool deliver_record(WireFabric *fabric, WirePeer *peer, WireLane lane,
                           const WireRecord *record)
{
    WireInbound *in = &peer->in[lane];
    WirePacket packet = {
        .data = (const uint8_t *)(record + 1),
        .len = le16_to_cpu(record->length),
        .tag = record->tag,
        .lane = lane,
        .peer = peer->number,
    };

    if (record->flags & WIRE_RECORD_FIRST) {
        abandon_partial(fabric, in);
    } else if (!in->partial_len ||
               in->partial_len + packet.len > WIRE_MAX_PACKET) {
        abandon_partial(fabric, in);
        return true;
    }

    if (in->partial_len || !(record->flags & WIRE_RECORD_LAST)) {
        in->partial = in->partial ?: g_malloc(WIRE_MAX_PACKET);
        memcpy(in->partial + in->partial_len, packet.data, packet.len);
        packet.data = in->partial;
        packet.len += in->partial_len;
    }
    if (!(record->flags & WIRE_RECORD_LAST)) {
        in->partial_len = packet.len;
        return true;
    }
    if (!fabric->ops->deliver(fabric->opaque, &packet)) {
        return false;
    }
    fabric->counters[WIRE_RX_PACKETS]++;
    in->partial_len = 0;
    return true;
}

/* Return the position of the first record that was not taken. */
static size_t deliver_records(WireFabric *fabric, WirePeer *peer, WireLane lane,
                              const uint8_t *datagram, size_t position,
                              size_t len)
{
    while (position < len) {
        const WireRecord *record = (const WireRecord *)(datagram + position);

        if (!deliver_record(fabric, peer, lane, record)) {
            break;
        }
        position += sizeof(*record) + le16_to_cpu(record->length);
    }
    return position;
}

void wire_inbound_packets(WireFabric *fabric, WirePeer *peer, WireLane lane,
                          uint64_t start, const uint8_t *datagram, size_t len)
{
    WireInbound *in = &peer->in[lane];
    size_t position = sizeof(WireHeader);
    bool after_gap = in->gap;
    WireDatagram *held;

    if (start != in->expected) {
        fabric->counters[WIRE_DROP_LATE]++;
        return;
    }
    in->gap = in->held_cost + wire_cost(len) > fabric->windows[lane];
    if (in->gap) {
        fabric->counters[WIRE_DROP_OVERRUN]++;
        in->expected += wire_cost(len);
        return;
    }
    fabric->counters[WIRE_RX_DATAGRAMS]++;

    if (QTAILQ_EMPTY(&in->held)) {
        if (after_gap) {
            abandon_partial(fabric, in);
            after_gap = false;
        }
        position = deliver_records(fabric, peer, lane, datagram, position, len);
    }
    /* Only now: a reply sent during delivery must not return this credit. */
    in->expected += wire_cost(len);
    if (position == len) {
        return;
    }

    held = g_malloc(sizeof(*held) + len);
    *held = (WireDatagram) {
        .len = len,
        .position = position,
        .start = start,
        .after_gap = after_gap,
    };
    memcpy(held->data, datagram, len);
    QTAILQ_INSERT_TAIL(&in->held, held, next);
    in->held_cost += wire_cost(len);
    fabric->held_datagrams++;
}

static void release_first(WireFabric *fabric, WireInbound *in)
{
    WireDatagram *held = QTAILQ_FIRST(&in->held);

    QTAILQ_REMOVE(&in->held, held, next);
    in->held_cost -= wire_cost(held->len);
    fabric->held_datagrams--;
    g_free(held);
}

/* Offer the oldest held datagram again. Return true if any of it was taken. */
static bool resume_lane(WireFabric *fabric, WirePeer *peer, WireLane lane)
{
    WireInbound *in = &peer->in[lane];
    WireDatagram *held = QTAILQ_FIRST(&in->held);
    size_t before;

    if (!held) {
        return false;
    }
    if (held->after_gap) {
        abandon_partial(fabric, in);
        held->after_gap = false;
    }
    before = held->position;
    held->position = deliver_records(fabric, peer, lane, held->data, before,
                                     held->len);
    if (held->position < held->len) {
        return held->position > before;
    }
    release_first(fabric, in);
    wire_inbound_return_credit(fabric, peer);
    return true;
}

/* Peers take turns, so that they share a slow receiver. */
void wire_fabric_resume(WireFabric *fabric)
{
    int turn = fabric->resume_turn;

    for (int idle = 0; fabric->held_datagrams && idle < fabric->peer_count;) {
        WirePeer *peer = &fabric->peers[turn];
        bool moved = resume_lane(fabric, peer, WIRE_LANE_MANAGEMENT);

        moved |= resume_lane(fabric, peer, WIRE_LANE_DATA);
        turn = (turn + 1) % fabric->peer_count;
        if (moved) {
            fabric->resume_turn = turn;
        }
        idle = moved ? 0 : idle + 1;
    }
}

void wire_inbound_restart(WireFabric *fabric, WireInbound *in, uint64_t sent)
{
    while (!QTAILQ_EMPTY(&in->held)) {
        fabric->counters[WIRE_DROP_STALE]++;
        release_first(fabric, in);
    }
    abandon_partial(fabric, in);
    in->expected = sent;
    in->reported = sent;
    in->gap = false;
}
