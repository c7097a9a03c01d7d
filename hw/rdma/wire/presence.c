/*
 * Whether a peer's process runs, is held up, or is gone
 *
 * A process that the host does not run is as silent as a dead one, but it
 * keeps its socket, so its host refuses no datagram. Time is counted in rounds
 * of greetings. A process that is held up holds no round, and so never blames
 * its peers for its own absence.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "fabric.h"
#include "trace.h"

#define STALL_ROUNDS    WIRE_ROUNDS(NANOSECONDS_PER_SECOND)
#define LIMIT_ROUNDS    WIRE_ROUNDS(WIRE_LONGEST_STALL)

static void send_serial(WireFabric *fabric, WirePeer *peer, WireType type,
                        uint64_t serial)
{
    uint8_t datagram[sizeof(WireHeader) + sizeof(serial)];

    stq_le_p(datagram + sizeof(WireHeader), serial);
    wire_transmit(fabric, peer, type, 0, datagram, sizeof(datagram));
}

/* No answer will come, so no caller is left to wait for one. */
void wire_presence_end_calls(WireFabric *fabric, WirePeer *peer)
{
    if (peer->answered != peer->wanted) {
        peer->answered = peer->called = peer->wanted;
        fabric->calls_ended++;
    }
}

/* One call is under way at a time, and later callers share the next. */
WireCall wire_fabric_call(WireFabric *fabric, int number)
{
    WirePeer *peer = wire_peer(fabric, number);

    if (!peer->node->present || peer->is_dead) {
        return (WireCall) { };
    }
    peer->wanted = peer->called + 1;
    if (peer->answered == peer->called) {
        send_serial(fabric, peer, WIRE_TYPE_CALL, ++peer->called);
    }
    return (WireCall) { number, peer->wanted };
}

bool wire_fabric_call_has_ended(const WireFabric *fabric, WireCall call)
{
    return wire_peer(fabric, call.peer)->answered >= call.serial;
}

uint64_t wire_fabric_calls_ended(const WireFabric *fabric)
{
    return fabric->calls_ended;
}

void wire_presence_take(WireFabric *fabric, WirePeer *peer,
                        const WireHeader *header)
{
    uint64_t serial = ldq_le_p(header + 1);

    if (header->type == WIRE_TYPE_CALL) {
        send_serial(fabric, peer, WIRE_TYPE_ANSWER, serial);
    } else if (serial == peer->called && serial != peer->answered) {
        peer->answered = serial;
        fabric->calls_ended++;
        if (peer->wanted != serial) {
            send_serial(fabric, peer, WIRE_TYPE_CALL, ++peer->called);
        }
    }
}

void wire_presence_heard(WireFabric *fabric, WirePeer *peer)
{
    if (peer->silence > STALL_ROUNDS && peer->node->present && !peer->is_dead) {
        trace_wire_peer_stalled(peer->number, peer->silence);
        fabric->counters[WIRE_PEER_STALLS]++;
    }
    peer->silence = 0;
    peer->next_greeting = 0;
    peer->is_dead = false;
}

bool wire_fabric_is_held_up(const WireFabric *fabric, int peer)
{
    return wire_peer_is_held_up(wire_peer(fabric, peer));
}

void wire_presence_take_refusals(WireFabric *fabric)
{
    /* Bounded, as anyone can forge one. */
    for (int i = 0; i < 2 * WIRE_MAX_NODES; i++) {
        int number = wire_socket_refusal(&fabric->sock);
        WirePeer *peer;

        if (number < 0) {
            return;
        }
        if (number && number != fabric->directory.self) {
            peer = wire_peer(fabric, number);
            peer->is_dead = true;
            wire_presence_end_calls(fabric, peer);
        }
    }
}

/* A stalled peer is greeted ever less often, or its socket would fill. */
static bool is_time_to_greet(WirePeer *peer)
{
    if (peer->is_dead || peer->silence >= peer->next_greeting) {
        peer->next_greeting = peer->silence + 1 + peer->silence / 4;
        return true;
    }
    return false;
}

static void visit(WireFabric *fabric, WirePeer *peer)
{
    if (!peer->node->present) {
        wire_greet(fabric, peer);
        return;
    }
    /* The call, or its answer, may have been lost. */
    if (peer->answered != peer->called && !wire_peer_is_silent(peer)) {
        send_serial(fabric, peer, WIRE_TYPE_CALL, peer->called);
    }
    peer->silence++;
    if (is_time_to_greet(peer)) {
        wire_greet(fabric, peer);
    }
    if (peer->silence > (peer->is_dead ? WIRE_ABSENT_ROUNDS : LIMIT_ROUNDS)) {
        wire_lose_peer(fabric, peer);
    }
}

void wire_presence_round(WireFabric *fabric)
{
    wire_presence_take_refusals(fabric);
    for (int i = 0; i < fabric->peer_count; i++) {
        visit(fabric, &fabric->peers[i]);
    }
}
