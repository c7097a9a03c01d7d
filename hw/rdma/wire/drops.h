/*
 * The last packets that a port or its device dropped, for a failure's report
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_WIRE_DROPS_H
#define HW_RDMA_WIRE_DROPS_H

#include "hw/rdma/port.h"

typedef struct WireDrop {
    int64_t time;
    const char *counter;
    bool has_transport;
    WireTransport transport;
} WireDrop;

typedef struct WireDrops {
    uint64_t count;
    WireDrop ring[WIRE_DROPS_KEPT];
} WireDrops;

void wire_drops_add(WireDrops *drops, int64_t time, const char *counter,
                    const WireTransport *transport);
/* One line each, the oldest first, with its age at @now. */
char *wire_drops_text(const WireDrops *drops, int64_t now);

#endif
