/*
 * qtests of which silences of a peer count against an RC QP's timeout, with
 * two QEMUs. hns-sim stands for every RoCE adapter.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <sys/wait.h>
#include "qemu/timer.h"
#include "tests/rdma-unit/loopback.h"
#include "hns-objects.h"

#define DMAC_NODE       BYTES(QPC_DMAC_OFFSET + 5, 1)
/* 67 ms, as perftest has it. */
#define TIMEOUT_CODE    14

/* The peer has no driver, so it acknowledges nothing. */
static struct {
    Hns *d;
    Function *peer;
} pair;

static bool reaches_peer(Hns *d)
{
    Qp qp = make_qp(d, QP, WITH({ DMAC_NODE, 2 }));

    post_wqe(d, &qp, NULL);
    assert_done(modify_qp(d, QP, QP_ST_RESET, NULL));
    return function_counter(d->f, "wire-tx-packets");
}

static void open_pair(void)
{
    g_autofree char *fabric = loopback_fabric(2);
    g_autofree char *own = g_strdup_printf(",fabric=%s", fabric);
    g_autofree char *other = g_strconcat("hns-sim,node=2", own, NULL);

    pair.peer = function_start(other);
    pair.d = hns_open(own);
    hns_set_up(pair.d);
    AWAIT(reaches_peer(pair.d));
}

static void close_pair(void)
{
    hns_close(pair.d);
    function_stop(pair.peer);
}

static void freeze(Function *f)
{
    int status;

    g_assert_no_errno(kill(qtest_pid(f->qemu), SIGSTOP));
    g_assert_no_errno(waitpid(qtest_pid(f->qemu), &status, WUNTRACED));
}

static void thaw(Function *f)
{
    g_assert_no_errno(kill(qtest_pid(f->qemu), SIGCONT));
}

/* With no retry, so that its first timeout is its last. */
static void send_request(Hns *d)
{
    Qp qp = make_qp(d, QP, WITH({ DMAC_NODE, 2 }, { QPC_AT, TIMEOUT_CODE }));

    post_wqe(d, &qp, NULL);
}

/* AWAIT gives up after 30 s of the guest's time, short of the longest stall. */
static void expect_timeout(Hns *d)
{
    AWAIT(function_counter_later(d->f, "timeouts"));
    expect_send(d, 0, CQE_RETRY_EXC_ERR);
}

static void expect_wait(Hns *d)
{
    AWAIT(function_counter_later(d->f, "stall-waits"));
    for (int i = 0; i < 1000; i++) {
        g_assert_cmpuint(function_counter_later(d->f, "timeouts"), ==, 0);
    }
}

static void test_frozen_peer(void)
{
    open_pair();
    freeze(pair.peer);
    send_request(pair.d);
    expect_wait(pair.d);
    thaw(pair.peer);
    expect_timeout(pair.d);
    close_pair();
}

static void test_stopped_peer(void)
{
    open_pair();
    function_set_running(pair.peer, false);
    send_request(pair.d);
    expect_timeout(pair.d);
    close_pair();
}

static void test_pulled_cable(void)
{
    open_pair();
    freeze(pair.peer);
    function_set_link(pair.d->f, false);
    send_request(pair.d);
    expect_timeout(pair.d);
    thaw(pair.peer);
    close_pair();
}

static void test_killed_peer(void)
{
    open_pair();
    freeze(pair.peer);
    send_request(pair.d);
    expect_wait(pair.d);
    g_assert_no_errno(kill(qtest_pid(pair.peer->qemu), SIGKILL));
    AWAIT(!qtest_probe_child(pair.peer->qemu));
    expect_timeout(pair.d);
    /* Not the peer: libqtest would fail the test for its death. */
    hns_close(pair.d);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    qtest_add_func("/stall/frozen-peer", test_frozen_peer);
    qtest_add_func("/stall/stopped-peer", test_stopped_peer);
    qtest_add_func("/stall/pulled-cable", test_pulled_cable);
    qtest_add_func("/stall/killed-peer", test_killed_peer);
    return g_test_run();
}
