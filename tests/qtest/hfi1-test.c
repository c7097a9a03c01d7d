/*
 * hfi1 at its registers: interrupts, reset, and the run-time properties
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "hfi1-driver.h"

static void test_interrupts(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    unsigned vector = use_source(d, IS_RCVAVAIL_START);
    uint64_t word = IS_RCVAVAIL_START / 64 * 8;

    send_by_pio(d, 1, 0);
    AWAIT(function_interrupted(d->f, vector));
    g_assert_cmphex(read_csr(d, A_CCE_INT_STATUS + word), ==, 1);

    /* No second message until the source is cleared. */
    send_by_pio(d, 2, 0);
    AWAIT_COUNTER(d->f, "rx-packets", 2);
    settle();
    g_assert_false(function_interrupted(d->f, vector));
    clear_source(d, IS_RCVAVAIL_START);
    g_assert_cmphex(read_csr(d, A_CCE_INT_STATUS + word), ==, 0);

    /* A masked source waits. */
    write_csr(d, A_CCE_INT_MASK + word, 0);
    write_csr(d, A_CCE_INT_FORCE + word, 1);
    g_assert_false(function_interrupted(d->f, vector));
    write_csr(d, A_CCE_INT_MASK + word, 1);
    AWAIT(function_interrupted(d->f, vector));
}

static void test_function_reset(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    function_set_faults(d->f, "stall");
    start_engine(d, 0);
    send_by_sdma(d, 0, 1, 64);
    send_by_pio(d, 2, 64);
    function_reset(d->f);
    function_set_faults(d->f, "");

    g_assert_cmphex(read_csr(d, A_SEND_CONTEXTS), ==, HFI1_CONTEXTS);
    g_assert_cmphex(read_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL)), ==, 0);
    g_assert_cmphex(read_csr(d, RCV_CTXT(A_RCV_CTXT_CTRL)), ==, 0);
    g_assert_cmphex(physical_state(d), ==, PLS_LINKUP);

    /* What was queued is gone. */
    activate(d, 1);
    send_by_pio(d, 3, 64);
    expect_packet(d, 3, 64);
    g_assert_cmpuint(function_counter(d->f, "rx-packets"), ==, 1);
}

static void test_system_reset(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    qtest_system_reset(d->f->qemu);
    g_assert_cmpuint(function_counter(d->f, "link-downs"), ==, 1);
}

static void test_bad_accesses(void)
{
    g_autoptr(Driver) d = driver_open("");

    g_assert_cmphex(read_csr(d, SEND_DMA(HFI1_SDMA_ENGINES, 0)), ==, 0);
    write_csr(d, SEND_DMA(HFI1_SDMA_ENGINES, 0), 1);
    g_assert_cmphex(read_csr(d, TXE_PIO_SEND), ==, 0);
    qtest_writel(d->f->qemu, d->f->bar.addr + A_SEND_CTRL, 1);
    write_csr(d, TXE_PIO_SEND + HFI1_CONTEXTS * PIO_CONTEXT_SIZE, 1);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CTRL), UINT64_MAX);
    g_assert_cmphex(read_csr(d, A_SEND_CTRL), ==, 0);
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 6);
}

static void test_faults_property(void)
{
    g_autoptr(Driver) d = driver_open_active(",faults=drop,,nth=2", 1);
    g_autoptr(QDict) error = qtest_qmp_assert_failure_ref(d->f->qemu,
        "{'execute': 'qom-set', 'arguments': {'path': %s, "
        "'property': 'faults', 'value': 'drop,nht=1'}}", DEVICE_PATH);

    g_assert_nonnull(strstr(qdict_get_str(error, "desc"), "'nht'"));
    for (int psn = 1; psn <= 3; psn++) {
        send_by_pio(d, psn, 8);
    }
    expect_packet(d, 1, 8);
    expect_packet(d, 3, 8);
    g_assert_cmpuint(function_counter(d->f, "rule-1-hits"), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_chip_tests();
    add_hostile_tests();
    add_link_tests();
    add_send_tests();
    add_receive_tests();
    qtest_add_func("/hfi1/interrupts", test_interrupts);
    qtest_add_func("/hfi1/reset/function", test_function_reset);
    qtest_add_func("/hfi1/reset/system", test_system_reset);
    qtest_add_func("/hfi1/bad-accesses", test_bad_accesses);
    qtest_add_func("/hfi1/faults-property", test_faults_property);
    return g_test_run();
}
