/*
 * hfi1 at its registers: receive queues that fill
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1-driver.h"

/* One entry stays empty, to tell a full queue from an empty one. */
#define HEADER_ROOM (HEADER_ENTRIES - 1)

static void send_many(Driver *d, int count, size_t payload)
{
    start_engine(d, 0);
    for (int psn = 0; psn < count; psn++) {
        if (payload) {
            send_by_sdma(d, 0, psn, payload);
        } else {
            send_by_pio(d, psn, 0);
        }
    }
}

static void hold_and_drain(int count, size_t payload, int room)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    send_many(d, count, payload);
    AWAIT(function_counter(d->f, "rx-holds"));
    g_assert_cmpuint(function_counter(d->f, "rx-packets"), ==, room);
    for (int psn = 0; psn < count; psn++) {
        g_assert_cmphex(expect_packet(d, psn, payload) >> 53, ==, 0);
    }
}

static void test_header_queue_holds(void)
{
    hold_and_drain(2 * HEADER_ENTRIES, 0, HEADER_ROOM);
}

static void test_eager_buffers_hold(void)
{
    hold_and_drain(20, 4096, EAGER_BUFFERS);
}

static void test_header_queue_drops(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_receiving(d, 0);
    send_many(d, HEADER_ROOM + 5, 0);
    AWAIT_COUNTER(d->f, "drop-rx-header-queue-full", 5);
    g_assert_cmpuint(read_csr(d, RCV_CTXT(A_RCV_HDR_OVFL_CNT)), ==, 5);
    for (int psn = 0; psn < HEADER_ROOM; psn++) {
        expect_packet(d, psn, 0);
    }
    send_by_pio(d, 99, 0);
    expect_packet(d, 99, 0);
}

static void test_eager_buffers_drop(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_receiving(d, 0);
    send_many(d, EAGER_BUFFERS + 2, 4096);
    AWAIT_COUNTER(d->f, "drop-rx-eager-full", 2);
    for (int psn = 0; psn < EAGER_BUFFERS + 2; psn++) {
        g_assert_cmpint(FIELD_EX64(expect_packet(d, psn, 4096), RHF, TID_ERR),
                        ==, psn >= EAGER_BUFFERS);
    }
}

static void test_bad_queues(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), UNMAPPED_ADDRESS);
    send_by_pio(d, 1, 0);
    AWAIT_COUNTER(d->f, "drop-rx-dma", 1);
    write_csr(d, RCV_CTXT(A_RCV_HDR_CNT), 0);
    send_by_pio(d, 2, 0);
    AWAIT_COUNTER(d->f, "drop-rx-context", 1);
    write_csr(d, A_DCC_CFG_PORT_CONFIG1, 0xffff0009);
    send_by_pio(d, 3, 0);
    AWAIT_COUNTER(d->f, "drop-rx-lid", 1);
}

void add_receive_tests(void)
{
    qtest_add_func("/hfi1/receive/header-queue-holds", test_header_queue_holds);
    qtest_add_func("/hfi1/receive/header-queue-drops", test_header_queue_drops);
    qtest_add_func("/hfi1/receive/eager-buffers-hold", test_eager_buffers_hold);
    qtest_add_func("/hfi1/receive/eager-buffers-drop", test_eager_buffers_drop);
    qtest_add_func("/hfi1/receive/bad-queues", test_bad_queues);
}
