/*
 * The fabric's sending side: batching, and waiting for credit
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/units.h"
#include "fabric.h"
#include "trace.h"

/* A sender waits at the first mark. One that cannot wait drops at the other. */
#define QUEUE_FULL          (128 * KiB)
#define QUEUE_LIMIT         (4 * MiB)

#define PROBE_INTERVAL      (10 * SCALE_MS)
#define SOCKET_RETRY        SCALE_MS
#define PACKET_LIFETIME     (10 * NANOSECONDS_PER_SECOND)

static void retry_after(WireFabric *fabric, int64_t delay)
{
    fabric->next_retry = MIN(fabric->next_retry,
                             fabric->ops->now(fabric->opaque) + delay);
}

static void release_first(WireOutbound *out)
{
    WireDatagram *datagram = QTAILQ_FIRST(&out->queue);

    QTAILQ_REMOVE(&out->queue, datagram, next);
    out->queued -= datagram->len;
    g_free(out->spare);
    out->spare = datagram;
}

void wire_outbound_discard(WireFabric *fabric, WireOutbound *out,
                           WireCounter reason)
{
    while (!QTAILQ_EMPTY(&out->queue)) {
        fabric->counters[reason] += QTAILQ_FIRST(&out->queue)->packets;
        release_first(out);
    }
    out->waiting_since = WIRE_NEVER;
}

void wire_outbound_credit(WireFabric *fabric, WireOutbound *out,
                          uint64_t consumed)
{
    if (consumed > out->consumed && consumed <= out->sent) {
        out->consumed = consumed;
        out->waiting_since = WIRE_NEVER;
        out->stalled = false;
        fabric->unflushed |= !QTAILQ_EMPTY(&out->queue);
    }
}

static bool transmit_first(WireFabric *fabric, WirePeer *peer, WireLane lane)
{
    WireOutbound *out = &peer->out[lane];
    WireDatagram *datagram = QTAILQ_FIRST(&out->queue);
    uint32_t cost = wire_cost(datagram->len);
    int status;

    if (out->sent - out->consumed + cost > out->window) {
        if (out->waiting_since == WIRE_NEVER) {
            trace_wire_credit_wait(peer->number, lane);
            fabric->counters[WIRE_TX_CREDIT_WAITS]++;
            out->waiting_since = fabric->ops->now(fabric->opaque);
            out->age = 0;
            retry_after(fabric, PROBE_INTERVAL);
        }
        return false;
    }

    status = wire_transmit(fabric, peer, WIRE_TYPE_PACKETS, lane,
                           datagram->data, datagram->len);
    if (status == -EAGAIN || status == -ENOBUFS || status == -EINTR) {
        retry_after(fabric, SOCKET_RETRY);
        return false;
    }
    /* A failed datagram counts as sent, so that the peer sees the gap. */
    out->sent += cost;
    if (status) {
        fabric->counters[WIRE_DROP_SEND_ERROR] += datagram->packets;
    } else {
        fabric->counters[WIRE_TX_DATAGRAMS]++;
        fabric->counters[WIRE_TX_PACKETS] += datagram->packets;
    }
    release_first(out);
    return true;
}

static void transmit_queue(WireFabric *fabric, WirePeer *peer, WireLane lane)
{
    bool moving = true;

    while (moving && !QTAILQ_EMPTY(&peer->out[lane].queue)) {
        moving = transmit_first(fabric, peer, lane);
    }
}

void wire_fabric_flush(WireFabric *fabric)
{
    if (!fabric->unflushed) {
        return;
    }
    fabric->unflushed = false;
    for (int i = 0; i < fabric->peer_count; i++) {
        transmit_queue(fabric, &fabric->peers[i], WIRE_LANE_MANAGEMENT);
        transmit_queue(fabric, &fabric->peers[i], WIRE_LANE_DATA);
    }
}

bool wire_fabric_is_unflushed(const WireFabric *fabric)
{
    return fabric->unflushed;
}

void wire_fabric_set_paused(WireFabric *fabric, bool paused)
{
    fabric->paused = paused;
}

/* Packets age only while both processes run, and our own machine does. */
void wire_outbound_round(WireFabric *fabric)
{
    for (int i = 0; i < fabric->peer_count && !fabric->paused; i++) {
        WirePeer *peer = &fabric->peers[i];

        for (int lane = 0; lane < WIRE_LANE_COUNT; lane++) {
            WireOutbound *out = &peer->out[lane];

            if (out->waiting_since == WIRE_NEVER || wire_peer_is_silent(peer)) {
                continue;
            }
            if (++out->age > WIRE_ROUNDS(PACKET_LIFETIME)) {
                trace_wire_err_stalled(peer->number, lane);
                wire_outbound_discard(fabric, out, WIRE_DROP_PEER_STALLED);
                out->stalled = true;
            }
        }
    }
}

void wire_outbound_retry(WireFabric *fabric, int64_t now)
{
    fabric->next_retry = WIRE_NEVER;
    fabric->unflushed = true;
    wire_fabric_flush(fabric);

    for (int i = 0; i < fabric->peer_count; i++) {
        WirePeer *peer = &fabric->peers[i];

        for (int lane = 0; lane < WIRE_LANE_COUNT; lane++) {
            WireOutbound *out = &peer->out[lane];

            if (out->waiting_since == WIRE_NEVER) {
                continue;
            }
            if (now - out->waiting_since >= PROBE_INTERVAL &&
                !wire_peer_is_silent(peer)) {
                wire_signal(fabric, peer, WIRE_TYPE_PROBE);
            }
            /* Back off, so that probes do not fill a busy peer's socket. */
            retry_after(fabric, MAX(PROBE_INTERVAL,
                                    MIN(now - out->waiting_since,
                                        NANOSECONDS_PER_SECOND)));
        }
    }
}

/*
 * Half a window at most. The receiver reports every quarter, so a sender
 * whose datagrams have all been taken can always send another.
 */
static size_t datagram_capacity(const WirePeer *peer, const WireOutbound *out)
{
    return MIN(peer->datagram_limit,
               (out->window / 2 - WIRE_COST_OVERHEAD) / 2);
}

static WireDatagram *open_datagram(WirePeer *peer, WireOutbound *out)
{
    WireDatagram *datagram = g_steal_pointer(&out->spare) ?:
                             g_malloc(sizeof(*datagram) + peer->datagram_limit);

    *datagram = (WireDatagram) {
        .len = sizeof(WireHeader),
        .capacity = datagram_capacity(peer, out),
    };
    out->queued += datagram->len;
    QTAILQ_INSERT_TAIL(&out->queue, datagram, next);
    return datagram;
}

static uint8_t *next_piece(WireDatagram *datagram)
{
    return datagram->data + datagram->len + sizeof(WireRecord);
}

static bool fits(const WireDatagram *datagram, size_t len)
{
    return datagram &&
           datagram->len + sizeof(WireRecord) + len <= datagram->capacity;
}

uint8_t *wire_fabric_place(WireFabric *fabric, int peer, size_t len)
{
    WireDatagram *datagram =
        QTAILQ_LAST(&wire_peer(fabric, peer)->out[WIRE_LANE_DATA].queue);

    return fits(datagram, len) ? next_piece(datagram) : NULL;
}

static void enqueue(WireFabric *fabric, WirePeer *peer,
                    const WirePacket *packet)
{
    WireOutbound *out = &peer->out[packet->lane];
    size_t done = 0;

    while (done < packet->len) {
        WireDatagram *datagram = QTAILQ_LAST(&out->queue);
        size_t piece = packet->len - done;
        WireRecord record = { .tag = packet->tag };

        /* A packet that can stay whole does: the receiver need not copy it. */
        if (!fits(datagram, piece)) {
            transmit_queue(fabric, peer, packet->lane);
            datagram = open_datagram(peer, out);
        }
        piece = MIN(piece, datagram->capacity - datagram->len - sizeof(record));
        record.length = cpu_to_le16(piece);
        if (!done) {
            record.flags |= WIRE_RECORD_FIRST;
        }
        if (done + piece == packet->len) {
            record.flags |= WIRE_RECORD_LAST;
            datagram->packets++;
        }
        memcpy(datagram->data + datagram->len, &record, sizeof(record));
        if (next_piece(datagram) != packet->data) {
            memcpy(next_piece(datagram), packet->data + done, piece);
        }
        datagram->len += sizeof(record) + piece;
        out->queued += sizeof(record) + piece;
        done += piece;
    }
    fabric->unflushed = true;
}

static const char *send_to(WireFabric *fabric, WirePeer *peer,
                           const WirePacket *packet)
{
    WireOutbound *out = &peer->out[packet->lane];
    WireCounter drop;

    if (!peer->node->present) {
        drop = WIRE_DROP_PEER_ABSENT;
    } else if (out->stalled || out->queued >= QUEUE_LIMIT) {
        drop = WIRE_DROP_PEER_STALLED;
    } else {
        enqueue(fabric, peer, packet);
        return NULL;
    }
    fabric->counters[drop]++;
    return wire_counter_names[drop];
}

const char *wire_fabric_send(WireFabric *fabric, const WirePacket *packet)
{
    const char *drop = NULL;

    if (packet->peer != WIRE_PEER_ALL) {
        return send_to(fabric, wire_peer(fabric, packet->peer), packet);
    }
    for (int i = 0; i < fabric->peer_count; i++) {
        /* An absent node is in no multicast group, so it misses nothing. */
        if (fabric->peers[i].node->present) {
            drop = send_to(fabric, &fabric->peers[i], packet) ?: drop;
        }
    }
    return drop;
}

static bool has_room(const WirePeer *peer, WireLane lane)
{
    return peer->out[lane].queued < QUEUE_FULL || wire_peer_is_held_up(peer);
}

bool wire_fabric_has_room(WireFabric *fabric, int peer, WireLane lane)
{
    if (peer != WIRE_PEER_ALL) {
        return has_room(wire_peer(fabric, peer), lane);
    }
    for (int i = 0; i < fabric->peer_count; i++) {
        if (!has_room(&fabric->peers[i], lane)) {
            return false;
        }
    }
    return true;
}
