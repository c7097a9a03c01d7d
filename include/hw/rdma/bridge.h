/*
 * Which node of a fabric has a MAC address
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_BRIDGE_H
#define HW_RDMA_BRIDGE_H

#include "hw/rdma/wire.h"

#define WIRE_BRIDGE_SLOTS 256

/* A cache: an address that is not in it is flooded. */
typedef struct WireBridge {
    struct {
        uint64_t mac;
        int node;
    } slots[WIRE_BRIDGE_SLOTS];
} WireBridge;

/* The first octet is the highest, as in a greeting. */
uint64_t wire_mac_number(const uint8_t *mac);

void wire_bridge_learn(WireBridge *bridge, const uint8_t *mac, int node);
/* Return a peer's number, or WIRE_PEER_ALL. */
int wire_bridge_route(const WireBridge *bridge, const WireDirectory *directory,
                      const uint8_t *mac);

#endif
