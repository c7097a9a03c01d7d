/*
 * Fault rules: their grammar, the packets that they choose, and their effects
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "hw/rdma/port.h"

/* A packet here is its opcode, its QP, its PSN and one byte of payload. */
enum { OPCODE, QP, PSN, PAYLOAD, PACKET_SIZE };

static WirePort *port;
static int64_t clock_now;
static bool is_up;
/* What happened, in order: a packet's PSN, or a device fault in brackets. */
static GString *events;

static bool transport(const WirePacket *packet, WireTransport *fields)
{
    *fields = (WireTransport) {
        packet->data[QP], packet->data[PSN], packet->data[OPCODE],
    };
    return true;
}

static void corrupt(uint8_t *data, size_t len, uint8_t *tag, int offset,
                    bool valid_icrc)
{
    data[offset < 0 ? PAYLOAD : offset] ^= 1;
    *tag = !valid_icrc;
}

static bool deliver(void *opaque, const WirePacket *packet)
{
    g_string_append_printf(events, "%d%s%s ", packet->data[PSN],
                           packet->data[PAYLOAD] ? "*" : "",
                           packet->tag ? "!" : "");
    return true;
}

static void to_manager(void *opaque, const WirePacket *packet)
{
    g_string_append(events, "sm ");
}

static bool is_active(void *opaque)
{
    return is_up;
}

static void fault(void *opaque, int index, const int64_t *args)
{
    g_string_append_printf(events, "[%d %" PRId64 "] ", index, args[0]);
}

static int64_t now(void *opaque)
{
    return clock_now;
}

static void wake(void *opaque)
{
}

static void warn(void *opaque, const char *message)
{
    g_error("%s", message);
}

static const WireFamily family = { .transport = transport, .corrupt = corrupt };
static const WireDeviceFault faults[] = {
    { "crash", .args = { { "unit", 3 } } },
    { "sulk", .lasting = true },
    { }
};
static const WirePortOps ops = {
    .family = &family,
    .faults = faults,
    .deliver = deliver,
    .to_manager = to_manager,
    .is_active = is_active,
    .fault = fault,
};
static const WirePortHost host = { now, now, wake, warn };

/* A fabric of one, whose packets come back to it. */
static void open_port(const char *rules)
{
    WireConfig config = { .node = 1, .socket_buffer = MiB };

    g_clear_pointer(&port, wire_port_free);
    port = wire_port_new(&config, NULL, 0, &ops, &host, NULL, &error_abort);
    wire_port_set_rules(port, rules, false, &error_abort);
    g_string_truncate(events, 0);
    is_up = true;
    clock_now = 1;
}

static bool send_to(int peer, int psn)
{
    uint8_t data[PACKET_SIZE] = { 0x20 + psn % 2, psn % 3, psn };
    WirePacket packet = { data, sizeof(data), .peer = peer };
    bool sent = wire_port_send(port, &packet);

    wire_port_resume(port);
    return sent;
}

static const char *send_up_to(int last)
{
    for (int psn = 1; psn <= last; psn++) {
        g_assert_true(send_to(1, psn));
    }
    return events->str;
}

static const char *after(int ms)
{
    clock_now += (int64_t)ms * SCALE_MS;
    wire_port_resume(port);
    return events->str;
}

static void store_counter(void *table, const char *name, uint64_t value)
{
    g_hash_table_insert(table, g_strdup(name), GSIZE_TO_POINTER(value));
}

static uint64_t counter(const char *name)
{
    g_autoptr(GHashTable) table = g_hash_table_new_full(g_str_hash, g_str_equal,
                                                        g_free, NULL);

    wire_port_counters(port, store_counter, table);
    g_assert_true(g_hash_table_contains(table, name));
    return GPOINTER_TO_SIZE(g_hash_table_lookup(table, name));
}

static void test_effects(void)
{
    static const char *const cases[][2] = {
        { "", "1 2 3 4 5 6 " },
        { "drop", "" },
        { "drop,opcode=0x21,nth=3", "1 2 3 4 6 " },
        { " DROP , Opcode = 0X21 , NTH=3\r\n\r\n;", "1 2 3 4 6 " },
        { "drop,nth=2-4", "1 5 6 " },
        { "drop,every=3", "1 2 4 5 " },
        { "drop,every=2,limit=2", "1 3 5 6 " },
        { "drop,qp=0", "1 2 4 5 " },
        { "drop,psn=05-010", "1 2 3 4 " },
        { "drop,peer=2", "1 2 3 4 5 6 " },
        { "drop,peer=1,direction=rx,nth=1", "2 3 4 5 6 " },
        { "drop,nth=1;drop,nth=1,direction=rx", "3 4 5 6 " },
        { "drop,nth=1;drop,nth=2", "3 4 5 6 " },
        { "drop,probability=0", "1 2 3 4 5 6 " },
        { "drop,probability=1", "" },
        { "count", "1 2 3 4 5 6 " },
        { "duplicate,psn=2", "1 2 2 3 4 5 6 " },
        { "reorder,psn=2", "1 3 2 4 5 6 " },
        { "reorder,psn=2,behind=3,direction=rx", "1 3 4 5 2 6 " },
        { "corrupt,psn=2", "1 2*! 3 4 5 6 " },
        { "corrupt,psn=2,icrc=valid", "1 2* 3 4 5 6 " },
        { "corrupt,psn=2,offset=2", "1 3! 3 4 5 6 " },
        { "link-down,psn=4", "1 2 3 " },
        { "crash,unit=2,psn=3", "1 2 [0 2] 3 4 5 6 " },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_test_message("%s", cases[i][0]);
        open_port(cases[i][0]);
        g_assert_cmpstr(send_up_to(6), ==, cases[i][1]);
    }
}

static void test_counters(void)
{
    open_port("drop,opcode=0x21,nth=2;link-down,psn=6");
    send_up_to(8);
    g_assert_cmpuint(counter("rule-1-matches"), ==, 3);
    g_assert_cmpuint(counter("rule-1-hits"), ==, 1);
    g_assert_cmpuint(counter("drop-by-rule"), ==, 1);
    g_assert_cmpuint(counter("drop-link-down"), ==, 3);
    g_assert_false(wire_port_link(port));

    wire_port_set_rules(port, "count", true, &error_abort);
    g_assert_cmpuint(counter("rule-1-hits"), ==, 1);
    wire_port_set_rules(port, "count", false, &error_abort);
    g_assert_cmpuint(counter("rule-1-hits"), ==, 0);
}

static void test_last_drops(void)
{
    g_autofree char *none = NULL, *text = NULL;
    g_auto(GStrv) lines = NULL;

    open_port("drop,psn=2-19;link-down,psn=21");
    none = wire_port_last_drops(port);
    g_assert_cmpstr(none, ==, "");

    send_up_to(21);
    after(1500);
    wire_port_note_drop(port, "drop-other", NULL);
    text = wire_port_last_drops(port);
    lines = g_strsplit(text, "\n", 0);
    g_assert_cmpuint(g_strv_length(lines), ==, WIRE_DROPS_KEPT + 1);
    g_assert_cmpstr(lines[0], ==,
                    "1.500 s ago: drop-by-rule, qp 0, opcode 0x20, psn 6");
    g_assert_cmpstr(lines[WIRE_DROPS_KEPT - 2], ==,
                    "1.500 s ago: drop-link-down, qp 0, opcode 0x21, psn 21");
    g_assert_cmpstr(lines[WIRE_DROPS_KEPT - 1], ==, "0.000 s ago: drop-other");
}

static void test_seeds(void)
{
    g_autofree char *first = NULL;

    open_port("drop,probability=0.01,seed=7");
    first = g_strdup(send_up_to(20000));
    g_assert_cmpuint(counter("rule-1-hits"), >, 150);
    g_assert_cmpuint(counter("rule-1-hits"), <, 250);
    open_port("count,probability=0.5;drop,probability=0.01,seed=7");
    g_assert_true(g_str_equal(send_up_to(20000), first));
    open_port("drop,probability=0.01,seed=8");
    g_assert_false(g_str_equal(send_up_to(20000), first));
}

static void test_delay(void)
{
    open_port("delay,ms=20,psn=1;delay,psn=2-3");
    g_assert_cmpstr(send_up_to(4), ==, "4 ");
    g_assert_cmpint(wire_port_deadline(port), ==, clock_now + 10 * SCALE_MS);
    g_assert_cmpstr(after(9), ==, "4 ");
    g_assert_cmpstr(after(1), ==, "4 2 3 ");
    g_assert_cmpstr(after(10), ==, "4 2 3 1 ");

    /* A packet that nothing overtakes is not held for good. */
    open_port("reorder");
    g_assert_cmpstr(send_up_to(1), ==, "");
    g_assert_cmpstr(after(100), ==, "1 ");

    open_port("delay");
    send_up_to(WIRE_MAX_HELD_PACKETS + 5);
    g_assert_cmpuint(counter("drop-held-limit"), ==, 5);
}

static void test_lasting_faults(void)
{
    open_port("flap,ms=30,psn=2");
    send_up_to(3);
    g_assert_true(wire_port_carrier_lost(port));
    after(29);
    g_assert_false(wire_port_carrier(port));
    after(1);
    g_assert_true(send_to(1, 4));
    g_assert_cmpstr(events->str, ==, "1 4 ");

    open_port("stall;sulk,ms=5");
    is_up = false;
    after(100);
    g_assert_false(wire_port_fault_holds(port, 1));
    is_up = true;
    after(0);
    g_assert_true(wire_port_fault_holds(port, 1));
    after(1000);
    g_assert_false(wire_port_fault_holds(port, 1));
    g_assert_false(send_to(1, 1));
    wire_port_set_rules(port, "", false, &error_abort);
    g_assert_cmpstr(send_up_to(1), ==, "1 ");
}

static void test_manager_is_spared(void)
{
    open_port("drop;drop,peer=sm,nth=2");
    for (int psn = 1; psn <= 3; psn++) {
        send_to(WIRE_PEER_MANAGER, psn);
    }
    g_assert_cmpstr(events->str, ==, "sm sm ");
}

static void expect_refusal(const char *rules, const char *word)
{
    for (int append = 0; append < 2; append++) {
        g_autofree char *kept = NULL;
        Error *error = NULL;
        const char *message;

        g_assert_false(wire_port_set_rules(port, rules, append, &error));
        /* Past the echo of the rule, which holds every word. */
        message = error_get_pretty(error);
        g_assert_nonnull(strstr(strstr(message, "': ") ?: message, word));
        error_free(error);
        kept = wire_port_rules(port);
        g_assert_cmpstr(kept, ==, "drop,nth=1");
    }
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        { "dorp", "'dorp'" },
        { "count;dorp", "'dorp'" },
        { ",nth=1", "''" },
        { "drop,opcod=1", "'opcod'" },
        { "drop,nth", "'nth'" },
        { "drop,nth=", "'nth'" },
        { "drop,nth=0", "'0'" },
        { "drop,nth=-1", "'-1'" },
        { "drop,nth=5-3", "'5-3'" },
        { "drop,every=0", "'0'" },
        { "drop,opcode=256", "'256'" },
        { "drop,psn=99999999999999999999", "'99999999999999999999'" },
        { "drop,probability=1.5", "'1.5'" },
        { "drop,probability=nan", "'nan'" },
        { "drop,direction=up", "'up'" },
        { "drop,ms=1", "'ms'" },
        { "drop,qp=1,qp=2", "'qp'" },
        { "drop,nth=1,every=2", "'every'" },
        { "drop,seed=1", "'seed'" },
        { "crash,unit=4", "'4'" },
    };
    g_autofree char *too_long = g_strnfill(MiB, 'x');
    g_autoptr(GString) too_many = g_string_new(NULL);

    open_port("drop,nth=1");
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        expect_refusal(cases[i][0], cases[i][1]);
    }
    for (int i = 0; i <= WIRE_MAX_RULES; i++) {
        g_string_append(too_many, "count;");
    }
    expect_refusal(too_long, "longer than 256");
    expect_refusal(too_many->str, "more than 64");
    g_assert_cmpstr(send_up_to(2), ==, "2 ");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    events = g_string_new(NULL);
    g_test_add_func("/faults/effects", test_effects);
    g_test_add_func("/faults/counters", test_counters);
    g_test_add_func("/faults/last-drops", test_last_drops);
    g_test_add_func("/faults/seeds", test_seeds);
    g_test_add_func("/faults/delay", test_delay);
    g_test_add_func("/faults/lasting", test_lasting_faults);
    g_test_add_func("/faults/manager-is-spared", test_manager_is_spared);
    g_test_add_func("/faults/refusals", test_refusals);
    return g_test_run();
}
