/*
 * The last packets that a port or its device dropped, for a failure's report
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "drops.h"

void wire_drops_add(WireDrops *drops, int64_t time, const char *counter,
                    const WireTransport *transport)
{
    WireDrop *drop = &drops->ring[drops->count++ % WIRE_DROPS_KEPT];

    *drop = (WireDrop) { .time = time, .counter = counter };
    if (transport) {
        drop->has_transport = true;
        drop->transport = *transport;
    }
}

char *wire_drops_text(const WireDrops *drops, int64_t now)
{
    GString *text = g_string_new(NULL);
    uint64_t first = drops->count - MIN(drops->count, WIRE_DROPS_KEPT);

    for (uint64_t i = first; i < drops->count; i++) {
        const WireDrop *drop = &drops->ring[i % WIRE_DROPS_KEPT];

        g_string_append_printf(text, "%.3f s ago: %s", (now - drop->time) / 1e9,
                               drop->counter);
        if (drop->has_transport) {
            g_string_append_printf(text, ", qp %u, opcode 0x%02x, psn %u",
                                   drop->transport.qp, drop->transport.opcode,
                                   drop->transport.psn);
        }
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}
