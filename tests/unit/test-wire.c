/*
 * The UDP fabric: flow control, a bad path, and peers that come and go
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/units.h"
#include "hw/rdma/wire/fabric.h"
#include "wire-rig.h"

#define SECOND NANOSECONDS_PER_SECOND

static const WireConfig roomy = { .socket_buffer = 8 * MiB };
static const WireConfig narrow = { .socket_buffer = 212992, .path_mtu = 1500 };

static void open_pair(const WireConfig *config)
{
    rig_open(2, true, config);
    rig_start_all();
}

/* More packets from node 1 to node 2, none of which may be lost. */
static void transfer(unsigned packets)
{
    uint32_t total = rig.nodes[1].sent + packets;
    unsigned before = rig.nodes[2].received;

    RIG_AWAIT(rig_send_up_to(1, 2, total));
    RIG_AWAIT(rig.nodes[2].last_from[1][WIRE_LANE_DATA] == total);
    g_assert_cmpuint(rig.nodes[2].received - before, ==, packets);
}

static void test_lossless(const void *opaque)
{
    const WireConfig *config = opaque;

    open_pair(config);
    RIG_AWAIT(rig_send_up_to(1, 2, 5000) & rig_send_up_to(2, 1, 5000));
    RIG_AWAIT(rig.nodes[1].received == 5000 && rig.nodes[2].received == 5000);
    g_assert_cmpuint(rig_drops(1) + rig_drops(2), ==, 0);
    if (config->path_mtu) {
        /* Less the IP and UDP headers. */
        g_assert_cmpuint(rig.relay.longest, ==, 1472);
    } else {
        g_assert_cmpuint(rig_counter(1, WIRE_TX_DATAGRAMS), <, 5000 / 4);
    }
    rig_close();
}

/* Only credit keeps the sender from overfilling the socket. */
static void test_receiver_is_away(const void *config)
{
    rig_open(2, false, config);
    rig_start_all();
    rig.nodes[2].is_away = true;
    RIG_AWAIT(rig_send_up_to(1, 2, 5000) ||
              rig_counter(1, WIRE_TX_CREDIT_WAITS));
    rig_run_for(SECOND);
    g_assert_false(rig_send_up_to(1, 2, 5000));

    rig.nodes[2].is_away = false;
    RIG_AWAIT(rig_send_up_to(1, 2, 5000) && rig.nodes[2].received == 5000);
    g_assert_cmpuint(rig_drops(1) + rig_drops(2), ==, 0);
    rig_close();
}

static void test_bad_path(const void *config)
{
    open_pair(config);
    rig.relay.loss[0] = rig.relay.loss[1] = 0.1;
    rig.relay.reordering = 0.1;
    RIG_AWAIT(rig_send_up_to(1, 2, 20000));
    rig.relay.loss[0] = rig.relay.loss[1] = rig.relay.reordering = 0;
    rig_run_for(2 * SECOND);

    g_assert_cmpuint(rig.relay.lost_packets, >, 0);
    g_assert_cmpuint(rig.relay.lost_credits, >, 0);
    g_assert_cmpuint(rig.nodes[2].received, >, 20000 / 3);
    g_assert_cmpuint(rig.nodes[2].received, <, 20000);
    g_assert_cmpuint(rig_counter(2, WIRE_DROP_GAP), >, 0);
    g_assert_cmpuint(rig_counter(2, WIRE_DROP_LATE), >, 0);
    g_assert_cmpuint(rig_drops(1), ==, 0);
    transfer(3000);
    rig_close();
}

/* A whole window of data, or every credit for it, is lost. */
static void lose_a_window(const WireConfig *config, int from)
{
    open_pair(config);
    rig.relay.loss[from - 1] = 1;
    RIG_AWAIT(rig_send_up_to(1, 2, 100000) ||
              rig_counter(1, WIRE_TX_CREDIT_WAITS));
    rig_run_for(SECOND);
    rig.relay.loss[from - 1] = 0;
    RIG_AWAIT(rig.nodes[2].last_from[1][WIRE_LANE_DATA] == rig.nodes[1].sent);
    g_assert_cmpint(rig.nodes[2].received == rig.nodes[1].sent, ==, from == 2);
    transfer(3000);
    rig_close();
}

static void test_all_data_lost(const void *config)
{
    lose_a_window(config, 1);
}

static void test_all_credit_lost(const void *config)
{
    lose_a_window(config, 2);
}

static void test_many_senders(const void *config)
{
    bool done = false;

    rig_open(8, false, config);
    rig_start_all();
    for (int step = 0; !done; step++) {
        g_assert_cmpint(step, <, 200000);
        rig.nodes[1].is_away = step % 20;
        done = true;
        for (int node = 2; node <= 8; node++) {
            done &= rig_send_up_to(node, 1, 500);
        }
        rig_step();
    }
    rig.nodes[1].is_away = false;
    RIG_AWAIT(rig.nodes[1].received == 7 * 500);
    g_assert_cmpuint(rig_drops(1), ==, 0);
    rig_close();
}

static void test_stalled_peer(const void *config)
{
    unsigned stuck;

    rig_open(3, false, config);
    rig_start_all();
    rig.nodes[2].refuses_data = true;
    RIG_AWAIT(rig_send_up_to(1, 2, 100000) ||
              rig_counter(1, WIRE_TX_CREDIT_WAITS));
    stuck = rig.nodes[1].sent;

    rig_send(1, 2, WIRE_LANE_MANAGEMENT);
    rig_send(1, 3, WIRE_LANE_DATA);
    rig_run_for(9 * SECOND);
    g_assert_cmpuint(rig.nodes[2].received, ==, 1);
    g_assert_cmpuint(rig.nodes[3].received, ==, 1);
    g_assert_cmpuint(rig_drops(1), ==, 0);

    RIG_AWAIT(rig_counter(1, WIRE_DROP_PEER_STALLED));
    g_assert_true(wire_fabric_has_room(rig.nodes[1].fabric, 2, WIRE_LANE_DATA));
    rig.nodes[2].refuses_data = false;
    rig_run_for(SECOND);
    g_assert_cmpuint(rig.nodes[2].received - 1 +
                     rig_counter(1, WIRE_DROP_PEER_STALLED), ==, stuck);
    transfer(100);
    rig_close();
}

static void use_up_credit(void)
{
    RIG_AWAIT(rig_send_up_to(1, 2, 100000) ||
              rig_counter(1, WIRE_TX_CREDIT_WAITS));
}

static void expect_nothing_lost(void)
{
    RIG_AWAIT(rig.nodes[2].received_from[1] == rig.nodes[1].sent);
    g_assert_cmpuint(rig_drops(1) + rig_drops(2), ==, 0);
    rig_close();
}

static void test_long_stall(const void *config)
{
    WireFabric *fabric;
    WireCall call;

    rig_open(3, false, config);
    rig_start_all();
    fabric = rig.nodes[1].fabric;
    rig.nodes[2].is_away = true;
    use_up_credit();
    call = wire_fabric_call(fabric, 2);
    rig_run_for(4 * SECOND);
    g_assert_false(wire_fabric_has_room(fabric, WIRE_PEER_ALL, WIRE_LANE_DATA));

    /* Now it no longer holds up the senders that it shares with others. */
    rig_run_for(2 * SECOND);
    g_assert_true(wire_fabric_has_room(fabric, WIRE_PEER_ALL, WIRE_LANE_DATA));
    g_assert_true(wire_fabric_is_held_up(fabric, 2));
    g_assert_false(wire_fabric_is_held_up(fabric, 3));
    rig_run_for(WIRE_LONGEST_STALL - 7 * SECOND);
    g_assert_true(rig_sees(1, 2));
    g_assert_false(wire_fabric_call_has_ended(fabric, call));

    rig.nodes[2].is_away = false;
    RIG_AWAIT(wire_fabric_call_has_ended(fabric, call));
    g_assert_cmpuint(rig_counter(1, WIRE_PEER_STALLS), ==, 1);
    g_assert_cmpuint(rig_counter(2, WIRE_PEER_STALLS), ==, 0);
    expect_nothing_lost();
}

static void test_all_stall(const void *config)
{
    rig_open(2, false, config);
    rig_start_all();
    rig.nodes[2].refuses_data = true;
    use_up_credit();
    rig_run_for(SECOND);
    rig.now += 10 * WIRE_LONGEST_STALL;
    for (int i = 0; i < 1000; i++) {
        rig_step();
        g_assert_true(rig_sees(1, 2) && rig_sees(2, 1));
    }
    rig.nodes[2].refuses_data = false;
    expect_nothing_lost();
}

/* Both machines are stopped, so the receiver takes nothing. */
static void test_pause(const void *config)
{
    rig_open(2, false, config);
    rig_start_all();
    rig.nodes[2].refuses_data = true;
    use_up_credit();
    wire_fabric_set_paused(rig.nodes[1].fabric, true);
    rig_run_for(30 * SECOND);
    wire_fabric_set_paused(rig.nodes[1].fabric, false);
    rig_run_for(SECOND);
    rig.nodes[2].refuses_data = false;
    expect_nothing_lost();
}

static void test_stall_is_bounded(void)
{
    WireCall call;

    rig_open(2, false, &roomy);
    rig_start_all();
    rig.nodes[2].is_away = true;
    call = wire_fabric_call(rig.nodes[1].fabric, 2);
    rig_run_for(WIRE_LONGEST_STALL + SECOND);
    g_assert_false(rig_sees(1, 2));
    g_assert_true(wire_fabric_call_has_ended(rig.nodes[1].fabric, call));
    rig.nodes[2].is_away = false;
    RIG_AWAIT(rig_sees(1, 2));
    rig_close();
}

static void test_call_to_dead_peer(void)
{
    WireFabric *fabric;
    WireCall calls[2];

    rig_open(4, false, &roomy);
    rig_start_all();
    fabric = rig.nodes[1].fabric;
    rig_kill(2);
    rig_kill(3);
    rig.nodes[4].is_away = true;
    calls[0] = wire_fabric_call(fabric, 3);
    calls[1] = wire_fabric_call(fabric, 4);
    rig_run_for(SECOND);
    g_assert_true(wire_fabric_call_has_ended(fabric, calls[0]));
    g_assert_cmpint(wire_fabric_call(fabric, 3).peer, ==, 0);
    g_assert_false(wire_fabric_call_has_ended(fabric, calls[1]));

    /* One that is killed in its stall is found out too. */
    rig_run_for(20 * SECOND);
    rig_kill(4);
    rig_run_for(7 * SECOND);
    g_assert_true(wire_fabric_call_has_ended(fabric, calls[1]));
    g_assert_false(rig_sees(1, 4));
    rig_close();
}

static void test_calls(void)
{
    WireFabric *fabric;
    WireCall first, second;

    open_pair(&roomy);
    fabric = rig.nodes[1].fabric;
    /* A peer whose machine is stopped answers, and a lost call is repeated. */
    rig.nodes[2].refuses_data = true;
    use_up_credit();
    rig.relay.loss[0] = 1;
    first = wire_fabric_call(fabric, 2);
    second = wire_fabric_call(fabric, 2);
    rig_run_for(100 * SCALE_MS);
    g_assert_false(wire_fabric_call_has_ended(fabric, first));
    rig.relay.loss[0] = 0;
    RIG_AWAIT(wire_fabric_call_has_ended(fabric, first));

    /* The answer to an earlier call says nothing of a later one. */
    g_assert_false(wire_fabric_call_has_ended(fabric, second));
    RIG_AWAIT(wire_fabric_call_has_ended(fabric, second));
    g_assert_cmpuint(wire_fabric_calls_ended(fabric), ==, 2);
    rig_close();
}

static void test_late_peer(const void *config)
{
    rig_open(2, true, config);
    rig_start(1);
    rig_run_for(SECOND);
    rig_send(1, 2, WIRE_LANE_DATA);
    g_assert_cmpuint(rig_counter(1, WIRE_DROP_PEER_ABSENT), ==, 1);
    rig_start(2);
    RIG_AWAIT(rig_sees(1, 2));
    transfer(1000);
    rig_close();
}

static void test_restart(const void *config)
{
    open_pair(config);
    for (int turn = 1; turn <= 4; turn++) {
        int node = 1 + turn % 2;

        /* With a window of data in flight, and no credit left. */
        rig.nodes[2].refuses_data = true;
        for (int i = 0; i < 100; i++) {
            rig_send_up_to(1, 2, UINT32_MAX);
            rig_step();
        }
        rig_kill(node);
        rig_start(node);
        rig.nodes[2].refuses_data = false;
        rig_run_for(SECOND);
        g_assert_cmpuint(rig_counter(3 - node, WIRE_PEER_RESTARTS), ==, 1);
        transfer(2000);
    }
    rig_close();
}

static void test_departure(void)
{
    rig_open(3, false, &roomy);
    rig_start_all();
    wire_fabric_leave(rig.nodes[2].fabric);
    rig_kill(2);
    rig_kill(3);
    rig_run_for(SECOND);
    g_assert_false(rig_sees(1, 2));
    g_assert_true(rig_sees(1, 3));
    rig_run_for(5 * SECOND);
    g_assert_false(rig_sees(1, 3));
    rig_close();
}

static void test_multicast(void)
{
    rig_open(4, false, &roomy);
    rig_start_all();
    RIG_AWAIT(rig_send_up_to(2, WIRE_PEER_ALL, 300));
    rig_run_for(SECOND);
    for (int node = 1; node <= 4; node++) {
        g_assert_cmpuint(rig.nodes[node].received, ==, node == 2 ? 0 : 300);
    }
    rig_close();
}

static void inject_and_expect(const void *data, size_t len, WireCounter counter)
{
    uint64_t before = rig_counter(2, counter);

    rig_inject(data, len, counter == WIRE_DROP_STRAY);
    RIG_AWAIT(rig_counter(2, counter) == before + 1);
}

static void test_bad_datagrams(void)
{
    uint8_t good[WIRE_MAX_DATAGRAM], bad[WIRE_MAX_DATAGRAM];
    WireHeader *header = (WireHeader *)bad;
    size_t len;

    open_pair(&roomy);
    transfer(1);
    len = rig.relay.last_packets->len;
    memcpy(good, rig.relay.last_packets->data, len);

    inject_and_expect(good, len, WIRE_DROP_STRAY);
    inject_and_expect(good, len, WIRE_DROP_LATE);
    for (size_t cut = 0; cut < len; cut++) {
        inject_and_expect(good, cut, WIRE_DROP_MALFORMED);
    }
    /* Cut short, with a header that agrees. */
    memcpy(bad, good, len);
    header->length = cpu_to_le32(len - 1);
    inject_and_expect(bad, len - 1, WIRE_DROP_MALFORMED);
    memcpy(bad, good, len);
    header->lane = WIRE_LANE_COUNT;
    inject_and_expect(bad, len, WIRE_DROP_MALFORMED);
    memcpy(bad, good, len);
    header->sender ^= 2;
    inject_and_expect(bad, len, WIRE_DROP_STALE);
    header->version++;
    inject_and_expect(bad, len, WIRE_DROP_INCOMPATIBLE);

    g_assert_cmpuint(rig.nodes[2].received, ==, 1);
    transfer(100);
    rig_close();
}

static void expect_warning(const char *text)
{
    rig_start(1);
    rig_start(2);
    rig_run_for(2 * SECOND);
    g_assert_cmpstr(rig.nodes[1].warnings->str, ==, text);
    rig_close();
}

static void test_warnings(void)
{
    rig_open(2, false, &roomy);
    expect_warning("");

    rig_open(2, false, &roomy);
    rig.nodes[2].config.address = 1;
    expect_warning("node 2 of the fabric has the LID of node 1, 0x1\n");

    rig_open(2, false, &roomy);
    rig.nodes[2].config.guid = 1;
    expect_warning("node 2 of the fabric has the GUID of node 1, "
                   "0x0000000000000001\n");

    rig_open(2, false, &roomy);
    rig.nodes[2].config.family = WIRE_FAMILY_ETHERNET;
    expect_warning("node 2 of the fabric is an Ethernet device, unlike this "
                   "one\n");

    rig_open(2, false, &roomy);
    rig.nodes[2].config.direct = true;
    expect_warning("node 2 of the fabric has another 'topology'\n");
}

static void add_on_both_paths(const char *name, GTestDataFunc test)
{
    g_autofree char *on_roomy = g_strdup_printf("/wire/roomy/%s", name);
    g_autofree char *on_narrow = g_strdup_printf("/wire/narrow/%s", name);

    g_test_add_data_func(on_roomy, &roomy, test);
    g_test_add_data_func(on_narrow, &narrow, test);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_on_both_paths("lossless", test_lossless);
    add_on_both_paths("receiver-is-away", test_receiver_is_away);
    add_on_both_paths("bad-path", test_bad_path);
    add_on_both_paths("all-data-lost", test_all_data_lost);
    add_on_both_paths("all-credit-lost", test_all_credit_lost);
    add_on_both_paths("many-senders", test_many_senders);
    add_on_both_paths("stalled-peer", test_stalled_peer);
    add_on_both_paths("long-stall", test_long_stall);
    add_on_both_paths("all-stall", test_all_stall);
    add_on_both_paths("pause", test_pause);
    add_on_both_paths("late-peer", test_late_peer);
    add_on_both_paths("restart", test_restart);
    g_test_add_func("/wire/stall-is-bounded", test_stall_is_bounded);
    g_test_add_func("/wire/calls", test_calls);
    g_test_add_func("/wire/call-to-dead-peer", test_call_to_dead_peer);
    g_test_add_func("/wire/departure", test_departure);
    g_test_add_func("/wire/multicast", test_multicast);
    g_test_add_func("/wire/bad-datagrams", test_bad_datagrams);
    g_test_add_func("/wire/warnings", test_warnings);
    return g_test_run();
}
