/*
 * Fabrics in one process, with a relay between two of them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <poll.h>
#include "qapi/error.h"
#include "qemu/bswap.h"
#include "qemu/sockets.h"
#include "hw/rdma/wire/fabric.h"
#include "loopback.h"
#include "wire-rig.h"

#define STAND_IN_PORT(node) (LOOPBACK_FIRST_PORT + 100 + (node))
#define NODE_PORT(node)     (LOOPBACK_FIRST_PORT - 1 + (node))

Rig rig;

/* The relay's sockets, each of which stands for a node in its peer's list. */
static int stand_ins[3];
static GByteArray *overtaken[3];
static GRand *relay_random;

static size_t make_packet(uint32_t number, uint8_t *data)
{
    size_t len = number % 50 ? 4 + number * 2654435761u % 5000 :
                               WIRE_MAX_PACKET;

    for (size_t i = 0; i < len; i++) {
        data[i] = number + i * 7 + i / 256;
    }
    stl_le_p(data, number);
    return len;
}

/* On any path that forges nothing, what arrives is whole, in order, and new. */
static bool deliver(void *opaque, const WirePacket *packet)
{
    RigNode *node = opaque;
    uint8_t expected[WIRE_MAX_PACKET];
    uint32_t number;
    size_t len;

    if (node->refuses_data && packet->lane == WIRE_LANE_DATA) {
        return false;
    }
    g_assert_true(packet->len && packet->len <= WIRE_MAX_PACKET);
    g_assert_cmpuint(packet->lane, <, WIRE_LANE_COUNT);
    if (rig.relay.tamper) {
        /* For a sanitizer, which then checks every byte. */
        g_free(g_memdup2(packet->data, packet->len));
        return true;
    }
    number = ldl_le_p(packet->data);
    len = make_packet(number, expected);
    g_assert_cmpmem(packet->data, packet->len, expected, len);
    g_assert_cmpuint(packet->tag, ==, number & 0xff);
    g_assert_cmpuint(number, >, node->last_from[packet->peer][packet->lane]);
    node->last_from[packet->peer][packet->lane] = number;
    node->received_from[packet->peer]++;
    node->received++;
    return true;
}

static int64_t now(void *opaque)
{
    return rig.now;
}

static void warn(void *opaque, const char *message)
{
    g_string_append_printf(((RigNode *)opaque)->warnings, "%s\n", message);
}

static const WireFabricOps ops = { deliver, now, warn };

static struct sockaddr_in address_of(int port)
{
    return (struct sockaddr_in) {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = inet_addr(loopback_host()),
    };
}

static int bind_port(int port)
{
    struct sockaddr_in address = address_of(port);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    int size = 8 << 20;

    g_assert_no_errno(bind(fd, (struct sockaddr *)&address, sizeof(address)));
    g_assert_no_errno(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size,
                                 sizeof(size)));
    return fd;
}

static void send_to_node(int fd, int node, const void *data, size_t len)
{
    struct sockaddr_in address = address_of(NODE_PORT(node));

    g_assert_no_errno(sendto(fd, data, len, 0, (struct sockaddr *)&address,
                             sizeof(address)));
}

void rig_inject(const void *data, size_t len, bool stray)
{
    int fd = stray ? bind_port(0) : stand_ins[1];

    send_to_node(fd, 2, data, len);
    if (stray) {
        close(fd);
    }
}

static void relay_from(int node)
{
    static uint8_t data[WIRE_MAX_DATAGRAM];
    const WireHeader *header = (WireHeader *)data;
    RigRelay *relay = &rig.relay;
    GByteArray *held = overtaken[node];
    ssize_t len;

    while ((len = recv(stand_ins[3 - node], data, sizeof(data), 0)) > 0) {
        relay->longest = MAX(relay->longest, len);
        if (node == 1 && header->type == WIRE_TYPE_PACKETS) {
            g_byte_array_append(g_byte_array_set_size(relay->last_packets, 0),
                                data, len);
        }
        len = relay->tamper ? relay->tamper(data, len) : len;
        if (g_rand_double(relay_random) < relay->loss[node - 1]) {
            relay->lost_packets += header->type == WIRE_TYPE_PACKETS;
            relay->lost_credits += header->type == WIRE_TYPE_CREDIT;
        } else if (!held->len &&
                   g_rand_double(relay_random) < relay->reordering) {
            g_byte_array_append(held, data, len);
        } else {
            send_to_node(stand_ins[node], 3 - node, data, len);
            if (held->len) {
                send_to_node(stand_ins[node], 3 - node, held->data, held->len);
                g_byte_array_set_size(held, 0);
                relay->reordered++;
            }
        }
    }
}

void rig_open(int count, bool relayed, const WireConfig *config)
{
    const char *host = loopback_host();

    rig = (Rig) { .count = count, .now = NANOSECONDS_PER_SECOND };
    for (int n = 1; n <= count; n++) {
        WireConfig *own = &rig.nodes[n].config;

        *own = *config;
        own->node = own->guid = own->address = n;
        own->family = WIRE_FAMILY_OMNI_PATH;
        own->fabric = !relayed ? loopback_fabric(count) :
            g_strdup_printf("%s:%d+%s:%d",
                            host, n == 1 ? NODE_PORT(1) : STAND_IN_PORT(1),
                            host, n == 2 ? NODE_PORT(2) : STAND_IN_PORT(2));
        rig.nodes[n].warnings = g_string_new(NULL);
        if (relayed) {
            stand_ins[n] = bind_port(STAND_IN_PORT(n));
            overtaken[n] = g_byte_array_new();
        }
    }
    if (relayed) {
        relay_random = g_rand_new_with_seed(1);
        rig.relay.last_packets = g_byte_array_new();
    }
}

void rig_start(int n)
{
    RigNode *node = &rig.nodes[n];

    node->fabric = wire_fabric_new(&node->config, &ops, node, &error_abort);
}

void rig_start_all(void)
{
    for (int n = 1; n <= rig.count; n++) {
        rig_start(n);
    }
    for (int i = 0; i < rig.count * rig.count; i++) {
        RIG_AWAIT(rig_sees(i / rig.count + 1, i % rig.count + 1));
    }
}

void rig_kill(int node)
{
    g_clear_pointer(&rig.nodes[node].fabric, wire_fabric_free);
}

void rig_close(void)
{
    for (int n = 1; n <= rig.count; n++) {
        rig_kill(n);
        g_free(rig.nodes[n].config.fabric);
        g_string_free(rig.nodes[n].warnings, true);
        if (relay_random) {
            close(stand_ins[n]);
            g_byte_array_unref(overtaken[n]);
        }
    }
    g_clear_pointer(&relay_random, g_rand_free);
    g_clear_pointer(&rig.relay.last_packets, g_byte_array_unref);
}

void rig_step(void)
{
    bool moved = false;

    for (int n = 1; n <= rig.count; n++) {
        WireFabric *fabric = rig.nodes[n].fabric;

        if (fabric && !rig.nodes[n].is_away) {
            struct pollfd input = { wire_fabric_fd(fabric), POLLIN };

            moved |= poll(&input, 1, 0) > 0;
            wire_fabric_receive(fabric);
            wire_fabric_resume(fabric);
            if (rig.now >= wire_fabric_deadline(fabric)) {
                wire_fabric_tick(fabric);
            }
            wire_fabric_flush(fabric);
        }
        if (relay_random) {
            relay_from(n);
        }
    }
    rig.now += moved ? 0 : SCALE_MS;
}

void rig_run_for(int64_t time)
{
    int64_t end = rig.now + time;

    RIG_AWAIT(rig.now >= end);
}

bool rig_sees(int node, int peer)
{
    return wire_fabric_directory(rig.nodes[node].fabric)->nodes[peer].present;
}

uint64_t rig_counter(int node, WireCounter counter)
{
    return wire_fabric_counters(rig.nodes[node].fabric)[counter];
}

uint64_t rig_drops(int node)
{
    uint64_t drops = 0;

    for (int i = 0; i < WIRE_COUNTER_COUNT; i++) {
        if (g_str_has_prefix(wire_counter_names[i], "drop-")) {
            drops += rig_counter(node, i);
        }
    }
    return drops;
}

void rig_send(int node, int peer, WireLane lane)
{
    uint32_t number = ++rig.nodes[node].sent;
    uint8_t data[WIRE_MAX_PACKET];
    WirePacket packet = { data, make_packet(number, data), number, lane, peer };

    wire_fabric_send(rig.nodes[node].fabric, &packet);
}

bool rig_send_up_to(int node, int peer, uint32_t total)
{
    while (rig.nodes[node].sent < total &&
           wire_fabric_has_room(rig.nodes[node].fabric, peer, WIRE_LANE_DATA)) {
        rig_send(node, peer, WIRE_LANE_DATA);
    }
    return rig.nodes[node].sent == total;
}
