/*
 * The fabric's membership: greetings, incarnations, and checks on each
 * datagram
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "fabric.h"
#include "trace.h"

const char *const wire_counter_names[WIRE_COUNTER_COUNT] = {
    [WIRE_TX_PACKETS] = "wire-tx-packets",
    [WIRE_TX_DATAGRAMS] = "wire-tx-datagrams",
    [WIRE_TX_CREDIT_WAITS] = "wire-tx-credit-waits",
    [WIRE_RX_PACKETS] = "wire-rx-packets",
    [WIRE_RX_DATAGRAMS] = "wire-rx-datagrams",
    [WIRE_PEER_RESTARTS] = "wire-peer-restarts",
    [WIRE_PEER_STALLS] = "wire-peer-stalls",
    [WIRE_DROP_PEER_ABSENT] = "drop-peer-absent",
    [WIRE_DROP_PEER_STALLED] = "drop-peer-stalled",
    [WIRE_DROP_SEND_ERROR] = "drop-send-error",
    [WIRE_DROP_STRAY] = "drop-datagram-stray",
    [WIRE_DROP_MALFORMED] = "drop-datagram-malformed",
    [WIRE_DROP_INCOMPATIBLE] = "drop-datagram-incompatible",
    [WIRE_DROP_STALE] = "drop-datagram-stale",
    [WIRE_DROP_LATE] = "drop-datagram-late",
    [WIRE_DROP_GAP] = "drop-datagram-gap",
    [WIRE_DROP_INCOMPLETE] = "drop-packet-incomplete",
    [WIRE_DROP_OVERRUN] = "drop-datagram-overrun",
};

static WireNode *own_node(const WireFabric *fabric)
{
    return &fabric->directory.nodes[fabric->directory.self];
}

/* Fills in the header, for which the caller leaves room. */
int wire_transmit(WireFabric *fabric, WirePeer *peer, WireType type,
                  WireLane lane, uint8_t *datagram, size_t len)
{
    WireHeader header = {
        .magic = cpu_to_le32(WIRE_MAGIC),
        .version = WIRE_VERSION,
        .family = fabric->family,
        .type = type,
        .lane = lane,
        .length = cpu_to_le32(len),
        .sender = cpu_to_le32(fabric->incarnation),
        .receiver = cpu_to_le32(peer->incarnation),
    };
    int status;

    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        peer->in[i].reported = wire_inbound_consumed(&peer->in[i]);
        header.lanes[i].sent = cpu_to_le64(peer->out[i].sent);
        header.lanes[i].consumed = cpu_to_le64(peer->in[i].reported);
    }
    memcpy(datagram, &header, sizeof(header));
    status = wire_socket_send(&fabric->sock, peer->number, datagram, len);
    trace_wire_transmit(peer->number, type, len, status);
    return status;
}

void wire_signal(WireFabric *fabric, WirePeer *peer, WireType type)
{
    uint8_t datagram[sizeof(WireHeader)];

    wire_transmit(fabric, peer, type, 0, datagram, sizeof(datagram));
}

void wire_greet(WireFabric *fabric, WirePeer *peer)
{
    const WireNode *self = own_node(fabric);
    struct QEMU_PACKED {
        WireHeader header;
        WireGreeting greeting;
        uint8_t announcement[WIRE_ANNOUNCEMENT_SIZE];
    } datagram = {
        .greeting = {
            .serial = cpu_to_le32(fabric->serial),
            .guid = cpu_to_le64(self->guid),
            .address = cpu_to_le64(self->address),
            .node = fabric->directory.self,
            .direct = fabric->direct,
        },
    };
    size_t used = WIRE_ANNOUNCEMENT_SIZE;

    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        datagram.greeting.windows[i] = cpu_to_le32(fabric->windows[i]);
    }
    while (used && !self->announcement[used - 1]) {
        used--;
    }
    memcpy(datagram.announcement, self->announcement, used);
    wire_transmit(fabric, peer, WIRE_TYPE_GREETING, 0, (uint8_t *)&datagram,
                  sizeof(WireHeader) + sizeof(WireGreeting) + used);
}

void wire_fabric_announce(WireFabric *fabric)
{
    fabric->serial++;
    for (int i = 0; i < fabric->peer_count; i++) {
        wire_greet(fabric, &fabric->peers[i]);
    }
}

/* Greetings repeat, so a peer gets one warning until it restarts. */
static void G_GNUC_PRINTF(3, 4)
warn_about(WireFabric *fabric, WirePeer *peer, const char *format, ...)
{
    g_autoptr(GString) message = NULL;
    va_list args;

    if (peer->warned) {
        return;
    }
    peer->warned = true;
    message = g_string_new(NULL);
    g_string_printf(message, "node %d of the fabric ", peer->number);
    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);
    fabric->ops->warn(fabric->opaque, message->str);
}

void wire_lose_peer(WireFabric *fabric, WirePeer *peer)
{
    trace_wire_peer_present(peer->number, false);
    peer->node->present = false;
    wire_presence_end_calls(fabric, peer);
    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        wire_outbound_discard(fabric, &peer->out[i], WIRE_DROP_PEER_ABSENT);
    }
}

static void check_identity(WireFabric *fabric, WirePeer *peer)
{
    const WireDirectory *directory = &fabric->directory;

    for (int number = 1; number <= directory->count; number++) {
        const WireNode *other = &directory->nodes[number];

        if (other == peer->node || !other->present) {
            continue;
        }
        if (other->guid == peer->node->guid) {
            warn_about(fabric, peer, "has the GUID of node %d, 0x%016" PRIx64,
                       number, other->guid);
        } else if (other->address == peer->node->address) {
            warn_about(fabric, peer, "has the %s of node %d, 0x%" PRIx64,
                       fabric->family == WIRE_FAMILY_OMNI_PATH ? "LID" : "MAC",
                       number, other->address);
        }
    }
}

/* Our own totals never restart, so a greeting out of order does no harm. */
static void meet_incarnation(WireFabric *fabric, WirePeer *peer,
                             const WireHeader *header)
{
    if (peer->incarnation) {
        fabric->counters[WIRE_PEER_RESTARTS]++;
        wire_lose_peer(fabric, peer);
    }
    peer->incarnation = le32_to_cpu(header->sender);
    peer->serial = 0;
    peer->warned = false;
    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        wire_outbound_credit(fabric, &peer->out[i], peer->out[i].sent);
        wire_inbound_restart(fabric, &peer->in[i],
                             le64_to_cpu(header->lanes[i].sent));
    }
}

static bool take_greeting(WireFabric *fabric, WirePeer *peer,
                          const WireHeader *header, size_t len)
{
    const WireGreeting *greeting = (const WireGreeting *)(header + 1);
    size_t announced = len - sizeof(*header) - sizeof(*greeting);
    bool is_new = le32_to_cpu(header->sender) != peer->incarnation;
    WireNode *node = peer->node;

    if (greeting->node != peer->number) {
        warn_about(fabric, peer, "calls itself node %d: its 'fabric' list is "
                   "not ours", greeting->node);
        return false;
    }
    if (greeting->direct != fabric->direct) {
        warn_about(fabric, peer, "has another 'topology'");
        return false;
    }
    if (is_new) {
        meet_incarnation(fabric, peer, header);
    }
    if (le32_to_cpu(greeting->serial) > peer->serial) {
        peer->serial = le32_to_cpu(greeting->serial);
        node->guid = le64_to_cpu(greeting->guid);
        node->address = le64_to_cpu(greeting->address);
        memset(node->announcement, 0, sizeof(node->announcement));
        memcpy(node->announcement, greeting + 1, announced);
        check_identity(fabric, peer);
    }
    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        peer->out[i].window = MAX(le32_to_cpu(greeting->windows[i]),
                                  WIRE_MIN_WINDOW);
    }
    if (is_new || le32_to_cpu(header->receiver) != fabric->incarnation) {
        wire_greet(fabric, peer);
    }
    return true;
}

static bool is_well_formed(const WireHeader *header, size_t len)
{
    size_t body = len - sizeof(*header);

    if (le32_to_cpu(header->length) != len || !header->sender ||
        header->lane >= WIRE_LANE_COUNT) {
        return false;
    }
    switch (header->type) {
    case WIRE_TYPE_GREETING:
        return body >= sizeof(WireGreeting) &&
               body <= sizeof(WireGreeting) + WIRE_ANNOUNCEMENT_SIZE;
    case WIRE_TYPE_PACKETS:
        return wire_records_valid((const uint8_t *)(header + 1), body);
    case WIRE_TYPE_CALL:
    case WIRE_TYPE_ANSWER:
        return body == sizeof(uint64_t);
    default:
        return header->type < WIRE_TYPE_PACKETS && !body;
    }
}

static bool is_compatible(WireFabric *fabric, WirePeer *peer,
                          const WireHeader *header)
{
    if (header->version != WIRE_VERSION) {
        warn_about(fabric, peer, "speaks version %d of the wire, and we "
                   "speak %d", header->version, WIRE_VERSION);
        return false;
    }
    if (header->family != fabric->family) {
        warn_about(fabric, peer, "is %s device, unlike this one",
                   header->family == WIRE_FAMILY_OMNI_PATH ? "an Omni-Path" :
                   header->family == WIRE_FAMILY_ETHERNET ? "an Ethernet" :
                   "an unknown kind of");
        return false;
    }
    return true;
}

static void take_current(WireFabric *fabric, WirePeer *peer,
                         const WireHeader *header, size_t len)
{
    if (header->type == WIRE_TYPE_GOODBYE) {
        wire_lose_peer(fabric, peer);
        return;
    }
    wire_presence_heard(fabric, peer);
    if (!peer->node->present) {
        trace_wire_peer_present(peer->number, true);
        peer->node->present = true;
    }
    for (int i = 0; i < WIRE_LANE_COUNT; i++) {
        wire_outbound_credit(fabric, &peer->out[i],
                             le64_to_cpu(header->lanes[i].consumed));
        wire_inbound_total(fabric, &peer->in[i],
                           le64_to_cpu(header->lanes[i].sent));
    }
    if (header->type == WIRE_TYPE_PACKETS) {
        wire_inbound_packets(fabric, peer, header->lane,
                             le64_to_cpu(header->lanes[header->lane].sent),
                             (const uint8_t *)header, len);
    } else if (header->type == WIRE_TYPE_CALL ||
               header->type == WIRE_TYPE_ANSWER) {
        wire_presence_take(fabric, peer, header);
    }
    if (header->type == WIRE_TYPE_PROBE) {
        wire_signal(fabric, peer, WIRE_TYPE_CREDIT);
    } else {
        wire_inbound_return_credit(fabric, peer);
    }
}

static void drop_datagram(WireFabric *fabric, int from, WireCounter reason)
{
    trace_wire_err_datagram(from, wire_counter_names[reason]);
    fabric->counters[reason]++;
}

static void take_datagram(WireFabric *fabric, int from, const uint8_t *data,
                          size_t len)
{
    const WireHeader *header = (const WireHeader *)data;
    WirePeer *peer;

    if (!from || from == fabric->directory.self) {
        drop_datagram(fabric, from, WIRE_DROP_STRAY);
        return;
    }
    peer = wire_peer(fabric, from);

    if (len < sizeof(*header) || le32_to_cpu(header->magic) != WIRE_MAGIC) {
        drop_datagram(fabric, from, WIRE_DROP_MALFORMED);
    } else if (!is_compatible(fabric, peer, header)) {
        drop_datagram(fabric, from, WIRE_DROP_INCOMPATIBLE);
    } else if (!is_well_formed(header, len)) {
        drop_datagram(fabric, from, WIRE_DROP_MALFORMED);
    } else if (header->type == WIRE_TYPE_GREETING &&
               !take_greeting(fabric, peer, header, len)) {
        drop_datagram(fabric, from, WIRE_DROP_INCOMPATIBLE);
    } else if (le32_to_cpu(header->sender) == peer->incarnation &&
               le32_to_cpu(header->receiver) == fabric->incarnation) {
        take_current(fabric, peer, header, len);
    } else if (header->type == WIRE_TYPE_PACKETS) {
        drop_datagram(fabric, from, WIRE_DROP_STALE);
    }
}

WireBatch wire_fabric_receive(WireFabric *fabric)
{
    struct mmsghdr messages[WIRE_RECEIVE_BATCH];
    struct iovec buffers[WIRE_RECEIVE_BATCH];
    WireAddress sources[WIRE_RECEIVE_BATCH];
    WireBatch batch = { };
    int count;

    for (int i = 0; i < WIRE_RECEIVE_BATCH; i++) {
        buffers[i] = (struct iovec) { fabric->buffers[i], WIRE_MAX_DATAGRAM };
        messages[i].msg_hdr = (struct msghdr) {
            .msg_name = &sources[i],
            .msg_namelen = sizeof(sources[i]),
            .msg_iov = &buffers[i],
            .msg_iovlen = 1,
        };
    }
    count = recvmmsg(fabric->sock.fd, messages, WIRE_RECEIVE_BATCH, 0, NULL);
    if (count < 0) {
        wire_presence_take_refusals(fabric);
    }
    for (int i = 0; i < count; i++) {
        take_datagram(fabric, wire_socket_find(&fabric->sock, &sources[i]),
                      fabric->buffers[i], messages[i].msg_len);
        batch.datagrams++;
        batch.bytes += messages[i].msg_len;
    }
    return batch;
}

void wire_fabric_tick(WireFabric *fabric)
{
    int64_t now = fabric->ops->now(fabric->opaque);

    if (now >= fabric->next_greeting) {
        wire_presence_round(fabric);
        wire_outbound_round(fabric);
        fabric->next_greeting = now + WIRE_ROUND;
    }
    if (now >= fabric->next_retry) {
        wire_outbound_retry(fabric, now);
    }
}

int64_t wire_fabric_deadline(const WireFabric *fabric)
{
    return MIN(fabric->next_greeting, fabric->next_retry);
}

int wire_fabric_fd(const WireFabric *fabric)
{
    return fabric->sock.fd;
}

WireDirectory *wire_fabric_directory(WireFabric *fabric)
{
    return &fabric->directory;
}

const uint64_t *wire_fabric_counters(const WireFabric *fabric)
{
    return fabric->counters;
}

uint32_t wire_fabric_window(const WireFabric *fabric)
{
    return fabric->windows[WIRE_LANE_DATA];
}

static void add_peers(WireFabric *fabric, const WireConfig *config)
{
    fabric->peer_count = fabric->sock.count - 1;
    fabric->peers = g_new0(WirePeer, fabric->peer_count);

    for (int number = 1; number <= fabric->sock.count; number++) {
        WirePeer *peer;

        if (number == config->node) {
            continue;
        }
        peer = wire_peer(fabric, number);
        peer->number = number;
        peer->node = &fabric->directory.nodes[number];
        peer->datagram_limit = wire_socket_datagram_limit(&fabric->sock, number,
                                                          config->path_mtu);
        for (int i = 0; i < WIRE_LANE_COUNT; i++) {
            QTAILQ_INIT(&peer->out[i].queue);
            QTAILQ_INIT(&peer->in[i].held);
            peer->out[i].waiting_since = WIRE_NEVER;
        }
    }
}

/*
 * The peers' data share half of the buffer. Linux returns up to a quarter of
 * it late, and the rest is for greetings, credits and management.
 */
static void share_buffer(WireFabric *fabric)
{
    uint32_t share = fabric->sock.buffer / 2 / MAX(fabric->peer_count, 1);

    if (fabric->peer_count && share < WIRE_MIN_WINDOW) {
        fabric->ops->warn(fabric->opaque, "the socket buffer is too small for "
                          "this many nodes, so packets can be lost: raise "
                          "net.core.rmem_max or 'socket-buffer'");
    }
    fabric->windows[WIRE_LANE_DATA] = MAX(share, WIRE_MIN_WINDOW);
    fabric->windows[WIRE_LANE_MANAGEMENT] = WIRE_MIN_WINDOW;
}

WireFabric *wire_fabric_new(const WireConfig *config, const WireFabricOps *ops,
                            void *opaque, Error **errp)
{
    WireFabric *fabric = g_new0(WireFabric, 1);

    if (!wire_socket_open(&fabric->sock, config, errp)) {
        wire_fabric_free(fabric);
        return NULL;
    }
    fabric->ops = ops;
    fabric->opaque = opaque;
    fabric->family = config->family;
    fabric->direct = config->direct;
    /* The time is mixed in because a user may have seeded the generator. */
    fabric->incarnation = (g_random_int() ^ g_get_real_time()) | 1;
    fabric->serial = 1;
    fabric->directory = (WireDirectory) {
        .self = config->node,
        .count = fabric->sock.count,
        .nodes = g_new0(WireNode, fabric->sock.count + 1),
    };
    *own_node(fabric) = (WireNode) {
        .present = true,
        .guid = config->guid,
        .address = config->address,
    };
    add_peers(fabric, config);
    share_buffer(fabric);
    fabric->buffers = g_malloc_n(WIRE_RECEIVE_BATCH, WIRE_MAX_DATAGRAM);
    fabric->next_greeting = fabric->peer_count ? ops->now(opaque) : WIRE_NEVER;
    fabric->next_retry = WIRE_NEVER;
    return fabric;
}

void wire_fabric_leave(WireFabric *fabric)
{
    for (int i = 0; i < fabric->peer_count; i++) {
        wire_signal(fabric, &fabric->peers[i], WIRE_TYPE_GOODBYE);
        wire_lose_peer(fabric, &fabric->peers[i]);
    }
}

void wire_fabric_free(WireFabric *fabric)
{
    for (int i = 0; i < fabric->peer_count; i++) {
        WirePeer *peer = &fabric->peers[i];

        wire_lose_peer(fabric, peer);
        for (int lane = 0; lane < WIRE_LANE_COUNT; lane++) {
            wire_inbound_restart(fabric, &peer->in[lane], 0);
            g_free(peer->in[lane].partial);
            g_free(peer->out[lane].spare);
        }
    }
    if (fabric->sock.fd >= 0) {
        close(fabric->sock.fd);
    }
    g_free(fabric->peers);
    g_free(fabric->directory.nodes);
    g_free(fabric->buffers);
    g_free(fabric);
}
