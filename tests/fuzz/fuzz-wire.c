/*
 * Fuzzes the fabric's framing: two nodes talk, and their path rewrites,
 * shortens and repeats their datagrams
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hw/rdma/wire/fabric.h"
#include "tests/rdma-unit/wire-rig.h"
#include "input.h"

#define MAX_ACTIONS 200

enum { SEND, STEP, WAIT, REFUSE, REPEAT, ANNOUNCE, RESTART, ACTIONS };

static Input input;

static size_t tamper(uint8_t *data, size_t len)
{
    switch (choose(&input, 8)) {
    case 1:
        spoil(&input, data, MIN(len, sizeof(WireHeader) +
                                     sizeof(WireGreeting)));
        break;
    case 2:
        spoil(&input, data, len);
        break;
    case 3:
        len = choose(&input, len);
        stl_le_p(data + offsetof(WireHeader, length), len);
        break;
    }
    return len;
}

static void repeat(void)
{
    GByteArray *last = rig.relay.last_packets;

    if (last->len) {
        rig_inject(last->data, tamper(last->data, last->len),
                   choose(&input, 8) == 1);
    }
}

static void act(int node)
{
    WireFabric *fabric = rig.nodes[node].fabric;
    WireNode *own = &wire_fabric_directory(fabric)->nodes[node];
    int peer;

    switch (choose(&input, ACTIONS)) {
    case SEND:
        peer = choose(&input, 4) ? 3 - node : WIRE_PEER_ALL;
        for (int count = choose(&input, 16); count; count--) {
            rig_send(node, peer, choose(&input, WIRE_LANE_COUNT));
        }
        break;
    case WAIT:
        rig.now += (int64_t)SCALE_MS << choose(&input, 15);
        /* fall through */
    case STEP:
        rig_step();
        break;
    case REFUSE:
        rig.nodes[node].refuses_data ^= true;
        break;
    case REPEAT:
        repeat();
        break;
    case ANNOUNCE:
        spoil(&input, own->announcement, sizeof(own->announcement));
        wire_fabric_announce(fabric);
        break;
    case RESTART:
        if (choose(&input, 2)) {
            wire_fabric_leave(fabric);
        }
        rig_kill(node);
        rig_start(node);
        break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    WireConfig config = { };

    input = (Input) { data, size };
    config.socket_buffer = choose(&input, 2) ? 128 * KiB : MiB;
    config.path_mtu = choose(&input, 2) ? 1500 : 0;
    rig_open(2, true, &config);
    rig_start_all();
    rig.relay.tamper = tamper;
    for (int i = 0; i < MAX_ACTIONS && input.left; i++) {
        act(1 + choose(&input, 2));
    }
    rig_close();
    return 0;
}
