/*
 * Which node of a fabric has a MAC address
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma/bridge.h"

static bool is_group(const uint8_t *mac)
{
    return mac[0] & 1;
}

static unsigned slot_of(const uint8_t *mac)
{
    return (mac[3] ^ mac[4] ^ mac[5]) % WIRE_BRIDGE_SLOTS;
}

uint64_t wire_mac_number(const uint8_t *mac)
{
    return (uint64_t)lduw_be_p(mac) << 32 | (uint32_t)ldl_be_p(mac + 2);
}

void wire_bridge_learn(WireBridge *bridge, const uint8_t *mac, int node)
{
    if (!is_group(mac)) {
        bridge->slots[slot_of(mac)].mac = wire_mac_number(mac);
        bridge->slots[slot_of(mac)].node = node;
    }
}

int wire_bridge_route(const WireBridge *bridge, const WireDirectory *directory,
                      const uint8_t *mac)
{
    uint64_t number = wire_mac_number(mac);

    if (is_group(mac)) {
        return WIRE_PEER_ALL;
    }
    if (bridge->slots[slot_of(mac)].node &&
        bridge->slots[slot_of(mac)].mac == number) {
        return bridge->slots[slot_of(mac)].node;
    }
    for (int node = 1; node <= directory->count; node++) {
        if (node != directory->self && directory->nodes[node].guid &&
            directory->nodes[node].address == number) {
            return node;
        }
    }
    return WIRE_PEER_ALL;
}
