/*
 * hfi1 at its registers: PIO and SDMA
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "standard-headers/linux/pci_regs.h"
#include "hfi1-driver.h"

#define SDMA_ERROR(name) R_SEND_DMA_ENG_ERR_STATUS_SDMA_##name##_ERR_MASK
#define FIRST   R_SDMA_DESC0_FIRST_DESC_MASK
#define LAST    R_SDMA_DESC0_LAST_DESC_MASK

static uint64_t credits(Driver *d)
{
    /* PIO stores are posted, and any read makes them land. */
    read_csr(d, A_CCE_REVISION);
    return qtest_readq(d->f->qemu, d->credits);
}

static void test_pio(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    /* The ring wraps inside packets, and the credit counter wraps too. */
    for (int psn = 0; d->blocks_written <= R_CR_COUNTER_MASK + 1; psn++) {
        size_t payload = psn * 52 % 1000;

        send_by_pio(d, psn, payload);
        g_assert_cmpuint(credits(d), ==, d->blocks_written & R_CR_COUNTER_MASK);
        expect_packet(d, psn, payload);
    }
    g_assert_cmpuint(function_counter(d->f, "tx-pio-packets"), ==, d->received);
    g_assert_cmpuint(read_csr(d, A_SEND_DATA_PKT_CNT), ==, d->received);
}

static void test_pio_overflow(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    unsigned vector = use_source(d, IS_SENDCTXT_ERR_START);

    function_set_faults(d->f, "stall");
    for (int psn = 0; psn < PIO_DEPTH; psn++) {
        send_by_pio(d, psn, 0);
    }
    g_assert_cmphex(credits(d), ==, 0);
    send_by_pio(d, PIO_DEPTH, 0);
    g_assert_cmphex(credits(d), ==, R_CR_STATUS_MASK);
    g_assert_cmphex(read_csr(d, SEND_CTXT(A_SEND_CTXT_ERR_STATUS)), ==,
                    R_SEND_CTXT_ERR_STATUS_PIO_WRITE_OVERFLOW_ERR_MASK);
    AWAIT(function_interrupted(d->f, vector));

    function_set_faults(d->f, "");
    start_send_context(d);
    send_by_pio(d, 99, 8);
    expect_packet(d, 99, 8);
}

static void test_withheld_credits(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    function_set_faults(d->f, "withhold-credits");
    send_by_pio(d, 1, 100);
    expect_packet(d, 1, 100);
    g_assert_cmpuint(credits(d), ==, 0);
    function_set_faults(d->f, "");
    AWAIT(credits(d) == 2);
}

static void test_sdma_wrap(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    unsigned vector = use_source(d, IS_SDMA_IDLE_START);
    const Engine *engine = &d->engines[0];

    start_engine(d, 0);
    /* Through every generation, and back to the first. */
    for (int psn = 0; engine->queued < 5 * SDMA_ENTRIES; psn++) {
        send_by_sdma(d, 0, psn, psn * 148 % 4096);
        expect_packet(d, psn, psn * 148 % 4096);
        AWAIT(function_interrupted(d->f, vector));
        clear_source(d, IS_SDMA_IDLE_START);
        g_assert_cmpuint(qtest_readq(d->f->qemu, engine->head_in_memory), ==,
                         engine->queued % SDMA_ENTRIES);
    }
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 0);
}

static void test_every_engine(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    for (int n = 0; n < HFI1_SDMA_ENGINES; n++) {
        start_engine(d, n);
        send_by_sdma(d, n, n, 2048);
        expect_packet(d, n, 2048);
        g_assert_cmpuint(read_csr(d, SEND_DMA(n, A_SEND_DMA_HEAD)), ==, 3);
    }
}

/* The engine has halted, alone, and works again after a restart. */
static void expect_engine_error(Driver *d, uint64_t error)
{
    AWAIT(read_csr(d, SEND_DMA(1, A_SEND_DMA_ENG_ERR_STATUS)));
    g_assert_cmphex(read_csr(d, SEND_DMA(1, A_SEND_DMA_ENG_ERR_STATUS)), ==,
                    error);
    g_assert_cmphex(read_csr(d, SEND_DMA(1, A_SEND_DMA_STATUS)), ==,
                    R_SEND_DMA_STATUS_ENG_HALTED_MASK);
    send_by_sdma(d, 0, 1, 64);
    expect_packet(d, 1, 64);
    start_engine(d, 1);
    send_by_sdma(d, 1, 2, 64);
    expect_packet(d, 2, 64);
}

static void test_sdma_errors(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t zeros = function_alloc(d->f, 16384);

    start_engine(d, 0);
    start_engine(d, 1);
    queue_descriptor(d, 1, UNMAPPED_ADDRESS, 64, FIRST | LAST);
    expect_engine_error(d, SDMA_ERROR(MEM_READ));
    queue_descriptor(d, 1, d->f->bar.addr, 64, FIRST | LAST);
    expect_engine_error(d, SDMA_ERROR(MEM_READ));
    queue_descriptor(d, 1, zeros, 64, LAST);
    expect_engine_error(d, SDMA_ERROR(FIRST_DESC));
    queue_descriptor(d, 1, zeros, 64, FIRST | LAST);
    expect_engine_error(d, SDMA_ERROR(LENGTH_MISMATCH));
    queue_descriptor(d, 1, zeros, 16000, FIRST);
    queue_descriptor(d, 1, zeros, 16000, LAST);
    expect_engine_error(d, SDMA_ERROR(TOO_LONG));
    write_csr(d, SEND_DMA(1, A_SEND_DMA_TAIL), SDMA_ENTRIES);
    expect_engine_error(d, SDMA_ERROR(TAIL_OUT_OF_BOUNDS));
    d->engines[1].queued += SDMA_ENTRIES;
    queue_descriptor(d, 1, zeros, 64, FIRST | LAST);
    expect_engine_error(d, SDMA_ERROR(GEN_MISMATCH));
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 7);

    function_set_faults(d->f, "sdma-error,engine=1");
    expect_engine_error(d, SDMA_ERROR(MEM_READ));
}

static void test_stopped_machine(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_engine(d, 0);
    qtest_qmp_assert_success(d->f->qemu, "{'execute': 'stop'}");
    send_by_sdma(d, 0, 1, 64);
    settle();
    g_assert_cmpuint(read_csr(d, SEND_DMA(0, A_SEND_DMA_HEAD)), ==, 0);
    qtest_qmp_assert_success(d->f->qemu, "{'execute': 'cont'}");
    expect_packet(d, 1, 64);
}

/* The device keeps a window on RAM, which must not outlive its permission. */
static void test_bus_mastering_off(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint16_t command = qpci_config_readw(d->f->pci, PCI_COMMAND);
    uint64_t returned;

    send_by_pio(d, 0, 64);
    expect_packet(d, 0, 64);
    returned = credits(d);
    qtest_writeq(d->f->qemu, d->credits, 0);

    qpci_config_writew(d->f->pci, PCI_COMMAND, command & ~PCI_COMMAND_MASTER);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_FORCE), 1);
    g_assert_cmpuint(credits(d), ==, 0);
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 1);

    qpci_config_writew(d->f->pci, PCI_COMMAND, command);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_FORCE), 1);
    g_assert_cmpuint(credits(d), ==, returned);
    g_assert_cmpuint(returned, >, 0);
}

void add_send_tests(void)
{
    qtest_add_func("/hfi1/pio/wrap", test_pio);
    qtest_add_func("/hfi1/pio/overflow", test_pio_overflow);
    qtest_add_func("/hfi1/pio/withheld-credits", test_withheld_credits);
    qtest_add_func("/hfi1/pio/bus-mastering-off", test_bus_mastering_off);
    qtest_add_func("/hfi1/sdma/wrap", test_sdma_wrap);
    qtest_add_func("/hfi1/sdma/every-engine", test_every_engine);
    qtest_add_func("/hfi1/sdma/errors", test_sdma_errors);
    qtest_add_func("/hfi1/sdma/stopped-machine", test_stopped_machine);
}
