/*
 * A device's port: the fabric, with fault rules and capture in its path
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/port.h"
#include "capture.h"
#include "drops.h"
#include "rule.h"
#include "trace.h"

/* Packets to ourselves wait here, and the sender waits at this many. */
#define LOOPBACK_DEPTH 64

#define DROP_BY_RULE    "drop-by-rule"
#define DROP_LINK_DOWN  "drop-link-down"
#define DROP_HELD_LIMIT "drop-held-limit"

/* A copy of a packet that a rule holds back, or that waits for the device. */
typedef struct HeldPacket {
    WirePacket packet;
    WireDirection direction;
    int64_t due;
    uint64_t behind;    /* how many more may overtake it; 0 for a delay */
    uint8_t data[];
} HeldPacket;

/* What the rules that hit a packet do to it, together. */
typedef struct Verdict {
    bool drop;
    int copies;
    int64_t delay;
    uint64_t behind;
    const WireRule *corrupt;
} Verdict;

struct WirePort {
    const WirePortOps *ops;
    const WirePortHost *host;
    void *opaque;
    WireFabric *fabric;
    WireCapture *capture;
    uint32_t seed;
    GPtrArray *rules;
    bool link;
    bool carrier_lost;
    GQueue delayed;                     /* by due time */
    GQueue looped;                      /* not yet seen by the receive rules */
    GQueue waiting[WIRE_LANE_COUNT];    /* refused by the device */
    uint64_t dropped_by_rule;
    uint64_t dropped_link_down;
    uint64_t dropped_held_limit;
    WireDrops last_drops;
};

void wire_port_note_drop(WirePort *port, const char *counter,
                         const WireTransport *transport)
{
    wire_drops_add(&port->last_drops, port->host->guest_now(port->opaque),
                   counter, transport);
}

void wire_port_note_dropped_packet(WirePort *port, const char *counter,
                                   const WirePacket *packet)
{
    WireTransport transport;
    bool known = port->ops->family->transport(packet, &transport);

    wire_port_note_drop(port, counter, known ? &transport : NULL);
}

char *wire_port_last_drops(const WirePort *port)
{
    return wire_drops_text(&port->last_drops,
                           port->host->guest_now(port->opaque));
}

static WireRule *rule_at(const WirePort *port, int index)
{
    return g_ptr_array_index(port->rules, index);
}

static bool action_holds(const WirePort *port, WireAction action, int fault)
{
    for (int i = 0; i < port->rules->len; i++) {
        const WireRule *rule = rule_at(port, i);

        if (rule->until && rule->action == action &&
            rule->device_fault == fault) {
            return true;
        }
    }
    return false;
}

static bool event_is_due(const WirePort *port)
{
    for (int i = 0; i < port->rules->len; i++) {
        if (rule_at(port, i)->due) {
            return true;
        }
    }
    return false;
}

bool wire_port_fault_holds(const WirePort *port, int index)
{
    return action_holds(port, WIRE_ACTION_DEVICE, index);
}

void wire_port_set_link(WirePort *port, bool on)
{
    port->link = on;
    port->carrier_lost |= !on;
    port->host->wake(port->opaque);
}

bool wire_port_link(const WirePort *port)
{
    return port->link;
}

bool wire_port_carrier(const WirePort *port)
{
    return port->link && !action_holds(port, WIRE_ACTION_FLAP, 0);
}

bool wire_port_carrier_lost(WirePort *port)
{
    bool lost = port->carrier_lost;

    port->carrier_lost = false;
    return lost;
}

/* A device event waits for wire_port_resume(): the device may be sending. */
static void act_on_port(WirePort *port, WireRule *rule)
{
    if (rule->lasting) {
        rule->until = !rule->duration ? WIRE_NEVER :
                      port->host->guest_now(port->opaque) + rule->duration;
        port->carrier_lost |= rule->action == WIRE_ACTION_FLAP;
    } else if (rule->action == WIRE_ACTION_LINK_DOWN) {
        wire_port_set_link(port, false);
    } else {
        rule->due = true;
    }
    port->host->wake(port->opaque);
}

const int64_t *wire_port_operation(WirePort *port, int index,
                                   const WireTransport *fields)
{
    const int64_t *args = NULL;

    for (int i = 0; i < port->rules->len; i++) {
        WireRule *rule = rule_at(port, i);

        if (rule->on_operation && rule->device_fault == index &&
            wire_rule_hits(rule, WIRE_TX, WIRE_PEER_ALL, fields)) {
            trace_wire_rule_act(rule->text);
            args = args ?: rule->args;
            if (rule->lasting) {
                act_on_port(port, rule);
            }
        }
    }
    return args;
}

static Verdict judge(WirePort *port, const WirePacket *packet,
                     WireDirection direction)
{
    Verdict verdict = { .copies = 1 };
    WireTransport fields = { };
    bool known = port->ops->family->transport(packet, &fields);

    for (int i = 0; i < port->rules->len; i++) {
        WireRule *rule = rule_at(port, i);

        if (rule->on_operation ||
            !wire_rule_hits(rule, direction, packet->peer,
                            known ? &fields : NULL)) {
            continue;
        }
        trace_wire_rule_hit(rule->text, packet->peer, fields.qp, fields.opcode,
                            fields.psn);
        switch (rule->action) {
        case WIRE_ACTION_DROP:
            verdict.drop = true;
            break;
        case WIRE_ACTION_DUPLICATE:
            verdict.copies++;
            break;
        case WIRE_ACTION_REORDER:
            verdict.behind = rule->behind;
            /* fall through */
        case WIRE_ACTION_DELAY:
            verdict.delay = MAX(verdict.delay, rule->duration);
            break;
        case WIRE_ACTION_CORRUPT:
            verdict.corrupt = rule;
            break;
        case WIRE_ACTION_COUNT:
            break;
        default:
            act_on_port(port, rule);
        }
    }
    return verdict;
}

static HeldPacket *copy_packet(const WirePacket *packet)
{
    HeldPacket *held = g_malloc(sizeof(*held) + packet->len);

    *held = (HeldPacket) { .packet = *packet };
    held->packet.data = memcpy(held->data, packet->data, packet->len);
    return held;
}

/* Return NULL if the queue is full. */
static HeldPacket *hold(WirePort *port, GQueue *queue, const WirePacket *packet)
{
    if (queue->length >= WIRE_MAX_HELD_PACKETS) {
        port->dropped_held_limit++;
        wire_port_note_dropped_packet(port, DROP_HELD_LIMIT, packet);
        return NULL;
    }
    g_queue_push_tail(queue, copy_packet(packet));
    return g_queue_peek_tail(queue);
}

void wire_port_loop_back(WirePort *port, const WirePacket *packet)
{
    hold(port, &port->looped, packet);
    port->host->wake(port->opaque);
}

static bool is_self(WirePort *port, int peer)
{
    return peer == wire_fabric_directory(port->fabric)->self;
}

/* Pass on a packet that the rules are done with. */
static void forward(WirePort *port, const WirePacket *packet,
                    WireDirection direction)
{
    GQueue *waiting = &port->waiting[packet->lane];

    if (!wire_port_carrier(port)) {
        port->dropped_link_down++;
        wire_port_note_dropped_packet(port, DROP_LINK_DOWN, packet);
        return;
    }
    if (direction == WIRE_RX) {
        if (waiting->length || !port->ops->deliver(port->opaque, packet)) {
            hold(port, waiting, packet);
        }
        return;
    }

    if (port->capture) {
        wire_capture_packet(port->capture, packet, WIRE_TX);
    }
    if (packet->peer == WIRE_PEER_MANAGER) {
        port->ops->to_manager(port->opaque, packet);
    } else if (packet->peer == WIRE_PEER_NETDEV) {
        port->host->netdev_send(port->opaque, packet);
    } else if (is_self(port, packet->peer)) {
        wire_port_loop_back(port, packet);
    } else {
        const char *drop = wire_fabric_send(port->fabric, packet);

        if (drop) {
            wire_port_note_dropped_packet(port, drop, packet);
        }
    }
}

static void delay_packet(WirePort *port, const WirePacket *packet,
                         WireDirection direction, const Verdict *verdict)
{
    HeldPacket *held = hold(port, &port->delayed, packet);
    GList *before;

    if (!held) {
        return;
    }
    held->direction = direction;
    held->due = port->host->guest_now(port->opaque) + verdict->delay;
    held->behind = verdict->behind;

    /* From the tail, so that packets due together keep their order. */
    g_queue_pop_tail(&port->delayed);
    before = port->delayed.tail;
    while (before && ((HeldPacket *)before->data)->due > held->due) {
        before = before->prev;
    }
    g_queue_insert_after(&port->delayed, before, held);
    port->host->wake(port->opaque);
}

/* A packet has passed. Release those that were waiting to be overtaken. */
static void overtake(WirePort *port, const WirePacket *packet,
                     WireDirection direction)
{
    GQueue released = G_QUEUE_INIT;
    HeldPacket *held;

    for (GList *link = port->delayed.head, *next; link; link = next) {
        next = link->next;
        held = link->data;
        if (held->behind && held->direction == direction &&
            held->packet.peer == packet->peer && !--held->behind) {
            g_queue_unlink(&port->delayed, link);
            g_queue_push_tail_link(&released, link);
        }
    }
    /* Apart from the walk, as a delivery may send, and so change the list. */
    while ((held = g_queue_pop_head(&released))) {
        forward(port, &held->packet, direction);
        g_free(held);
    }
}

static void apply_rules(WirePort *port, const WirePacket *packet,
                        WireDirection direction)
{
    g_autofree HeldPacket *changed = NULL;
    Verdict verdict = { .copies = 1 };

    if (port->rules->len && wire_port_carrier(port)) {
        verdict = judge(port, packet, direction);
    }
    if (verdict.drop) {
        port->dropped_by_rule++;
        wire_port_note_dropped_packet(port, DROP_BY_RULE, packet);
        return;
    }
    if (verdict.corrupt) {
        changed = copy_packet(packet);
        port->ops->family->corrupt(changed->data, packet->len,
                                   &changed->packet.tag,
                                   verdict.corrupt->offset,
                                   verdict.corrupt->valid_icrc);
        packet = &changed->packet;
    }
    for (int i = 0; i < verdict.copies; i++) {
        if (verdict.delay) {
            delay_packet(port, packet, direction, &verdict);
        } else {
            forward(port, packet, direction);
        }
    }
    if (!verdict.delay && port->delayed.length) {
        overtake(port, packet, direction);
    }
}

bool wire_port_has_room(WirePort *port, int peer, WireLane lane)
{
    if (peer == WIRE_PEER_MANAGER) {
        return true;
    }
    /* An event must fall right after the packet that its rule chose. */
    if (event_is_due(port) || (lane == WIRE_LANE_DATA &&
                               action_holds(port, WIRE_ACTION_STALL, 0))) {
        return false;
    }
    if (peer == WIRE_PEER_NETDEV) {
        return port->host->netdev_has_room(port->opaque);
    }
    if (is_self(port, peer)) {
        return port->looped.length < LOOPBACK_DEPTH;
    }
    return wire_fabric_has_room(port->fabric, peer, lane);
}

/* A rule may send a packet twice, or another one first. */
uint8_t *wire_port_place(WirePort *port, int peer, size_t len)
{
    return peer > 0 && !is_self(port, peer) && !port->rules->len &&
           !port->delayed.length ? wire_fabric_place(port->fabric, peer, len) :
                                   NULL;
}

bool wire_port_send(WirePort *port, const WirePacket *packet)
{
    if (!wire_port_has_room(port, packet->peer, packet->lane)) {
        return false;
    }
    apply_rules(port, packet, WIRE_TX);
    return true;
}

/* A packet is refused before the rules and the capture have seen it. */
bool wire_port_receive(WirePort *port, const WirePacket *packet)
{
    if (port->waiting[packet->lane].length || event_is_due(port)) {
        return false;
    }
    if (port->capture && wire_port_carrier(port)) {
        wire_capture_packet(port->capture, packet, WIRE_RX);
    }
    apply_rules(port, packet, WIRE_RX);
    return true;
}

static void run_rules(WirePort *port, int64_t now)
{
    for (int i = 0; i < port->rules->len; i++) {
        WireRule *rule = rule_at(port, i);

        if (!rule->needs_packet && !rule->hits &&
            port->ops->is_active(port->opaque)) {
            trace_wire_rule_act(rule->text);
            rule->hits++;
            act_on_port(port, rule);
        }
        if (rule->due) {
            rule->due = false;
            port->ops->fault(port->opaque, rule->device_fault, rule->args);
        }
        if (rule->until <= now) {
            rule->until = 0;
        }
    }
}

static void resume_waiting(WirePort *port, GQueue *waiting)
{
    while (waiting->length) {
        HeldPacket *held = g_queue_peek_head(waiting);

        if (!port->ops->deliver(port->opaque, &held->packet)) {
            break;
        }
        g_free(g_queue_pop_head(waiting));
    }
}

static void resume_looped(WirePort *port)
{
    GList *link = port->looped.head;

    /* Bounded, as each delivery may loop another packet back. */
    for (int left = port->looped.length; left; left--) {
        HeldPacket *held = link->data;
        bool taken = wire_port_receive(port, &held->packet);
        GList *next = link->next;

        if (taken) {
            g_queue_delete_link(&port->looped, link);
            g_free(held);
        }
        link = next;
    }
}

void wire_port_resume(WirePort *port)
{
    if (port->rules->len || port->delayed.length) {
        int64_t now = port->host->guest_now(port->opaque);
        HeldPacket *held;

        run_rules(port, now);
        while ((held = g_queue_peek_head(&port->delayed)) && held->due <= now) {
            g_queue_pop_head(&port->delayed);
            forward(port, &held->packet, held->direction);
            g_free(held);
        }
    }
    for (int lane = 0; lane < WIRE_LANE_COUNT; lane++) {
        resume_waiting(port, &port->waiting[lane]);
    }
    resume_looped(port);
    wire_fabric_resume(port->fabric);
}

int64_t wire_port_deadline(const WirePort *port)
{
    int64_t deadline = WIRE_NEVER;

    if (port->delayed.head) {
        deadline = ((HeldPacket *)port->delayed.head->data)->due;
    }
    for (int i = 0; i < port->rules->len; i++) {
        deadline = MIN(deadline, rule_at(port, i)->until ?: WIRE_NEVER);
    }
    return deadline;
}

void wire_port_flush(WirePort *port)
{
    wire_fabric_flush(port->fabric);
    if (port->capture && !wire_capture_flush(port->capture)) {
        g_autofree char *message =
            g_strdup_printf("the capture has stopped: %s", strerror(errno));

        port->host->warn(port->opaque, message);
        g_clear_pointer(&port->capture, wire_capture_close);
    }
}

bool wire_port_set_rules(WirePort *port, const char *text, bool append,
                         Error **errp)
{
    int kept = append ? port->rules->len : 0;
    GPtrArray *rules = wire_rules_parse(text, port->ops->faults,
                                        port->seed + kept, errp);

    if (!rules) {
        return false;
    }
    if (kept + rules->len > WIRE_MAX_RULES) {
        error_setg(errp, "there are more than %d rules", WIRE_MAX_RULES);
        g_ptr_array_unref(rules);
        return false;
    }
    if (append) {
        g_ptr_array_extend_and_steal(port->rules, rules);
    } else {
        g_ptr_array_unref(port->rules);
        port->rules = rules;
    }
    port->host->wake(port->opaque);
    return true;
}

char *wire_port_rules(const WirePort *port)
{
    GString *text = g_string_new(NULL);

    for (int i = 0; i < port->rules->len; i++) {
        g_string_append_printf(text, "%s%s", i ? ";" : "",
                               rule_at(port, i)->text);
    }
    return g_string_free(text, false);
}

void wire_port_counters(const WirePort *port, WireCounterFunc *func,
                        void *opaque)
{
    const uint64_t *counters = wire_fabric_counters(port->fabric);

    wire_list_counters(func, opaque, wire_counter_names, counters,
                       WIRE_COUNTER_COUNT);
    func(opaque, DROP_BY_RULE, port->dropped_by_rule);
    func(opaque, DROP_LINK_DOWN, port->dropped_link_down);
    func(opaque, DROP_HELD_LIMIT, port->dropped_held_limit);
    for (int i = 0; i < port->rules->len; i++) {
        g_autofree char *matches = g_strdup_printf("rule-%d-matches", i + 1);
        g_autofree char *hits = g_strdup_printf("rule-%d-hits", i + 1);

        func(opaque, matches, rule_at(port, i)->matches);
        func(opaque, hits, rule_at(port, i)->hits);
    }
}

WireFabric *wire_port_fabric(WirePort *port)
{
    return port->fabric;
}

static bool receive(void *opaque, const WirePacket *packet)
{
    return wire_port_receive(opaque, packet);
}

static int64_t host_now(void *opaque)
{
    WirePort *port = opaque;

    return port->host->host_now(port->opaque);
}

static void warn(void *opaque, const char *message)
{
    WirePort *port = opaque;

    port->host->warn(port->opaque, message);
}

static const WireFabricOps fabric_ops = {
    .deliver = receive,
    .now = host_now,
    .warn = warn,
};

WirePort *wire_port_new(const WireConfig *config, const char *pcap,
                        uint32_t seed, const WirePortOps *ops,
                        const WirePortHost *host, void *opaque, Error **errp)
{
    WirePort *port = g_new(WirePort, 1);

    *port = (WirePort) {
        .ops = ops,
        .host = host,
        .opaque = opaque,
        .seed = seed,
        .rules = g_ptr_array_new_with_free_func(wire_rule_free),
        .link = true,
    };
    port->fabric = wire_fabric_new(config, &fabric_ops, port, errp);
    if (port->fabric && pcap) {
        port->capture = wire_capture_open(pcap, ops->family, errp);
    }
    if (!port->fabric || (pcap && !port->capture)) {
        wire_port_free(port);
        return NULL;
    }
    return port;
}

void wire_port_free(WirePort *port)
{
    g_clear_pointer(&port->fabric, wire_fabric_free);
    g_clear_pointer(&port->capture, wire_capture_close);
    g_ptr_array_unref(port->rules);
    g_queue_clear_full(&port->delayed, g_free);
    g_queue_clear_full(&port->looped, g_free);
    for (int lane = 0; lane < WIRE_LANE_COUNT; lane++) {
        g_queue_clear_full(&port->waiting[lane], g_free);
    }
    g_free(port);
}
