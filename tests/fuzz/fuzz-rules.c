/*
 * Fuzzes the fault grammar, and sends packets through the rules that it takes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "hw/rdma/opa.h"
#include "input.h"

#define PACKETS         24
#define EARLIER_RULE    "count"
#define MAX_UNIT        3

enum { CRASH, SULK, REFUSE };

static int64_t clock_now;

static bool deliver(void *opaque, const WirePacket *packet)
{
    return clock_now / SCALE_MS % 4;
}

static void to_manager(void *opaque, const WirePacket *packet)
{
}

static bool is_active(void *opaque)
{
    return true;
}

static void fault(void *opaque, int index, const int64_t *args)
{
    g_assert_cmpint(index, ==, CRASH);
    g_assert_true(args[0] >= WIRE_FAULT_ARG_UNSET && args[0] <= MAX_UNIT);
}

static int64_t now(void *opaque)
{
    return clock_now;
}

static void wake(void *opaque)
{
}

static const WireDeviceFault faults[] = {
    [CRASH] = { "crash", .args = { { "unit", MAX_UNIT } } },
    [SULK] = { "sulk", .lasting = true },
    [REFUSE] = { "refuse", .on_operation = true },
    { }
};
static const WirePortOps ops = {
    &opa_family, faults, deliver, to_manager, is_active, fault,
};
static const WirePortHost host = { now, now, wake };

static void send_packets(WirePort *port)
{
    for (int i = 0; i < PACKETS; i++) {
        /* An LRH and a BTH, in which the opcode, the QP and the PSN vary. */
        uint8_t data[32] = { [1] = 2, [8] = i % 5, [15] = i % 3, [19] = i };
        WirePacket packet = {
            data, sizeof(data), .peer = i % 8 ? 1 : WIRE_PEER_MANAGER,
        };

        wire_port_send(port, &packet);
        wire_port_operation(port, REFUSE, &(WireTransport) { i % 3 });
        clock_now += i * SCALE_MS;
        wire_port_resume(port);
        g_assert_cmpint(wire_port_deadline(port), >, clock_now);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    WireConfig config = { .node = 1, .socket_buffer = MiB };
    WirePort *port = wire_port_new(&config, NULL, 0, &ops, &host, NULL,
                                   &error_abort);
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *shown = NULL, *shown_again = NULL;
    g_autoptr(Error) error = NULL;
    bool taken;

    clock_now = 1;
    wire_port_set_rules(port, EARLIER_RULE, false, &error_abort);
    taken = wire_port_set_rules(port, text, size % 2, &error);
    g_assert_true(taken == !error);
    shown = wire_port_rules(port);
    if (taken) {
        /* What the property shows can be given back to it. */
        wire_port_set_rules(port, shown, false, &error_abort);
        shown_again = wire_port_rules(port);
        g_assert_cmpstr(shown, ==, shown_again);
        send_packets(port);
    } else {
        g_assert_cmpstr(shown, ==, EARLIER_RULE);
    }
    wire_port_free(port);
    return 0;
}
