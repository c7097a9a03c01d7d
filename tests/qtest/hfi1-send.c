/*
 * hfi1 at its registers: PIO and SDMA
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "standard-headers/linux/pci_regs.h"
#include "hfi1-driver.h"

#define FIRST   R_SDMA_DESC0_FIRST_DESC_MASK
#define LAST    R_SDMA_DESC0_LAST_DESC_MASK

static void test_pio(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    /* The ring wraps inside packets, and the credit counter wraps too. */
    for (int psn = 0; d->blocks_written <= R_CR_COUNTER_MASK + 1; psn++) {
        size_t payload = psn * 52 % 1000;

        send_by_pio(d, psn, payload);
        g_assert_cmpuint(returned_credits(d), ==,
                         d->blocks_written & R_CR_COUNTER_MASK);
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
    g_assert_cmphex(returned_credits(d), ==, 0);
    send_by_pio(d, PIO_DEPTH, 0);
    g_assert_cmphex(returned_credits(d), ==, R_CR_STATUS_MASK);
    AWAIT(function_interrupted(d->f, vector));

    function_set_faults(d->f, "");
    expect_context_error(d, PIO_ERROR(WRITE_OVERFLOW));
}

static void test_withheld_credits(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    function_set_faults(d->f, "withhold-credits");
    send_by_pio(d, 1, 100);
    expect_packet(d, 1, 100);
    g_assert_cmpuint(returned_credits(d), ==, 0);
    function_set_faults(d->f, "");
    AWAIT(returned_credits(d) == 2);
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

/* Engine 1 has halted alone. */
static void expect_lone_error(Driver *d, uint64_t error)
{
    AWAIT(read_csr(d, SEND_DMA(1, A_SEND_DMA_ENG_ERR_STATUS)));
    send_by_sdma(d, 0, 1, 64);
    expect_packet(d, 1, 64);
    expect_engine_error(d, 1, error);
}

static void test_sdma_errors(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t zeros = function_alloc(d->f, 16384);

    start_engine(d, 0);
    start_engine(d, 1);
    queue_descriptor(d, 1, UNMAPPED_ADDRESS, 64, FIRST | LAST);
    expect_lone_error(d, SDMA_ERROR(MEM_READ));
    queue_descriptor(d, 1, d->f->bar.addr, 64, FIRST | LAST);
    expect_lone_error(d, SDMA_ERROR(MEM_READ));
    queue_descriptor(d, 1, zeros, 64, LAST);
    expect_lone_error(d, SDMA_ERROR(FIRST_DESC));
    queue_descriptor(d, 1, zeros, 64, FIRST | LAST);
    expect_lone_error(d, SDMA_ERROR(LENGTH_MISMATCH));
    queue_descriptor(d, 1, zeros, 16000, FIRST);
    queue_descriptor(d, 1, zeros, 16000, LAST);
    expect_lone_error(d, SDMA_ERROR(TOO_LONG));
    write_csr(d, SEND_DMA(1, A_SEND_DMA_TAIL), SDMA_ENTRIES);
    expect_lone_error(d, SDMA_ERROR(TAIL_OUT_OF_BOUNDS));
    d->engines[1].queued += SDMA_ENTRIES;
    queue_descriptor(d, 1, zeros, 64, FIRST | LAST);
    expect_lone_error(d, SDMA_ERROR(GEN_MISMATCH));
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 7);

    function_set_faults(d->f, "sdma-error,engine=1");
    expect_lone_error(d, SDMA_ERROR(MEM_READ));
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
    returned = returned_credits(d);
    qtest_writeq(d->f->qemu, d->credits, 0);

    qpci_config_writew(d->f->pci, PCI_COMMAND, command & ~PCI_COMMAND_MASTER);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_FORCE), 1);
    g_assert_cmpuint(returned_credits(d), ==, 0);
    g_assert_cmpuint(function_counter(d->f, "guest-errors"), ==, 1);

    qpci_config_writew(d->f->pci, PCI_COMMAND, command);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_FORCE), 1);
    g_assert_cmpuint(returned_credits(d), ==, returned);
    g_assert_cmpuint(returned, >, 0);
}

static void queue_words(Driver *d, uint64_t first, uint64_t second)
{
    Engine *engine = &d->engines[0];

    qtest_writeq(d->f->qemu, engine->ring + 16 * engine->queued, first);
    qtest_writeq(d->f->qemu, engine->ring + 16 * engine->queued + 8, second);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), ++engine->queued);
}

/* The whole frame for the copy mode, and only its payload for the others. */
static void queue_with_ahg(Driver *d, uint32_t psn, unsigned mode,
                           uint64_t update)
{
    uint8_t frame[FRAME_SIZE];
    size_t len = build_frame(d, frame, psn, 64);
    size_t skip = mode == SDMA_AHG_COPY ? 0 : PBC_SIZE + HEADER_SIZE;
    uint64_t addr = function_alloc(d->f, len);

    qtest_bufwrite(d->f->qemu, addr, frame + skip, len - skip);
    queue_words(d, FIELD_DP64(addr | FIRST | LAST, SDMA_DESC0, BYTE_COUNT,
                              len - skip),
                update << 32 | mode << R_SDMA_DESC1_HEADER_MODE_SHIFT |
                R_SDMA_DESC1_HEADER_INDEX_MASK |
                skip / 4 << R_SDMA_DESC1_HEADER_DWS_SHIFT);
}

/* @byte counts from the PSN's most significant. */
static uint64_t psn_update(unsigned byte, uint8_t value)
{
    return R_SDMA_AHG_UPDATE_ENABLE_MASK | 6 << R_SDMA_AHG_INDEX_SHIFT |
           8 << R_SDMA_AHG_FIELD_LEN_SHIFT |
           8 * byte << R_SDMA_AHG_FIELD_START_SHIFT | value;
}

static void test_generated_headers(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_engine(d, 0);
    queue_with_ahg(d, 0x0101, SDMA_AHG_COPY, 0);
    expect_packet(d, 0x0101, 64);
    queue_with_ahg(d, 0x0201, SDMA_AHG_APPLY_UPDATE1, psn_update(2, 2));
    expect_packet(d, 0x0201, 64);

    /* The saved header is as it was, and a field may not leave its dword. */
    queue_with_ahg(d, 0x030104, SDMA_AHG_APPLY_UPDATE3, 0);
    queue_words(d, psn_update(1, 3) << 32, 0);
    queue_words(d, 0, (psn_update(3, 4) | R_SDMA_AHG_FIELD_LEN_MASK) << 32);
    expect_packet(d, 0x030104, 64);
    g_assert_cmpuint(function_counter(d->f, "tx-ahg-packets"), ==, 2);

    queue_with_ahg(d, 1, SDMA_AHG_APPLY_UPDATE3 + 1, 0);
    expect_engine_error(d, 0, SDMA_ERROR(HEADER_SELECT));
}

#define CHECK(name) R_SEND_CTXT_CHECK_ENABLE_##name##_MASK

/* Send the frame with only @check enabled. */
static void try_check(Driver *d, const uint8_t *frame, size_t len,
                      uint64_t check, bool allowed)
{
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CHECK_ENABLE),
              CHECK(CHECK_ENABLE) | check);
    send_frame_by_pio(d, frame, len);
    g_assert_cmphex(read_csr(d, A_SEND_EGRESS_ERR_INFO), ==,
                    allowed ? 0 : check);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CHECK_ENABLE), 0);
    write_csr(d, A_SEND_EGRESS_ERR_INFO, UINT64_MAX);
    if (allowed) {
        take_header(d);
    } else {
        expect_context_error(d, PIO_ERROR(DISALLOWED_PACKET));
    }
}

static void test_integrity_checks(void)
{
    static const struct {
        uint64_t check, offset, good, bad;
    } cases[] = {
        { CHECK(CHECK_VL), A_SEND_CTXT_CHECK_VL, 0xfffe, 0x0001 },
        { CHECK(CHECK_JOB_KEY), A_SEND_CTXT_CHECK_JOB_KEY, 0x1ffff0007,
          0xffff0007 },
        { CHECK(CHECK_PARTITION_KEY), A_SEND_CTXT_CHECK_PARTITION_KEY, 0x8001,
          0x8002 },
        { CHECK(CHECK_SLID), A_SEND_CTXT_CHECK_SLID, 0xfffe0004, 0xffff0004 },
        { CHECK(CHECK_OPCODE), A_SEND_CTXT_CHECK_OPCODE, 0xc000, 0xc0c0 },
    };
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint8_t frame[FRAME_SIZE];
    size_t len = build_frame(d, frame, 1, 64);

    write_csr(d, A_SEND_BTH_QP, FIELD_DP64(0, SEND_BTH_QP, KDETH_QP, 0x80));
    try_check(d, frame, len, CHECK(DISALLOW_KDETH_PACKETS), true);
    try_check(d, frame, len, CHECK(DISALLOW_NON_KDETH_PACKETS), false);

    stw_be_p(frame + FRAME_SLID, 5);
    stw_be_p(frame + FRAME_PKEY, 0x8001);
    stl_be_p(frame + FRAME_QP, 0x800000);
    stq_le_p(frame + PBC_SIZE + HEADER_SIZE, R_KDETH_JKEY_MASK);
    try_check(d, frame, len, CHECK(DISALLOW_KDETH_PACKETS), false);
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        write_csr(d, SEND_CTXT(cases[i].offset), cases[i].good);
        try_check(d, frame, len, cases[i].check, true);
        write_csr(d, SEND_CTXT(cases[i].offset), cases[i].bad);
        try_check(d, frame, len, cases[i].check, false);
    }
    g_assert_cmpuint(function_counter(d->f, "drop-tx-disallowed"), ==,
                     2 + ARRAY_SIZE(cases));
    function_assert_last_drop(d->f, "drop-tx-disallowed");
}

static void test_egress_drops(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint8_t frame[FRAME_SIZE];
    size_t len = build_frame(d, frame, 1, 64);

    /* On a VL with no length, and on one that does not exist. */
    for (int vl = 1; vl <= HFI1_DATA_VLS; vl += HFI1_DATA_VLS - 1) {
        stq_le_p(frame, FIELD_DP64(len / 4, PBC, VL, vl));
        send_frame_by_pio(d, frame, len);
    }
    g_assert_cmpuint(function_counter(d->f, "drop-tx-vl"), ==, 2);

    /* Shorter than its LRH says, and no more than a PBC. */
    stq_le_p(frame, len / 4 - 1);
    send_frame_by_pio(d, frame, len - 4);
    stq_le_p(frame, PBC_SIZE / 4);
    send_frame_by_pio(d, frame, PBC_SIZE);
    g_assert_cmpuint(function_counter(d->f, "drop-tx-malformed"), ==, 2);

    d->dlid = 0xbfff;
    send_by_pio(d, 1, 64);
    g_assert_cmpuint(function_counter(d->f, "drop-by-manager"), ==, 1);
    function_assert_last_drop(d->f, "drop-by-manager");
    g_assert_cmpuint(returned_credits(d), ==, d->blocks_written);
    d->dlid = 1;
    send_by_pio(d, 2, 64);
    expect_packet(d, 2, 64);
}

void add_send_tests(void)
{
    qtest_add_func("/hfi1/egress/drops", test_egress_drops);
    qtest_add_func("/hfi1/pio/integrity-checks", test_integrity_checks);
    qtest_add_func("/hfi1/sdma/generated-headers", test_generated_headers);
    qtest_add_func("/hfi1/pio/wrap", test_pio);
    qtest_add_func("/hfi1/pio/overflow", test_pio_overflow);
    qtest_add_func("/hfi1/pio/withheld-credits", test_withheld_credits);
    qtest_add_func("/hfi1/pio/bus-mastering-off", test_bus_mastering_off);
    qtest_add_func("/hfi1/sdma/wrap", test_sdma_wrap);
    qtest_add_func("/hfi1/sdma/every-engine", test_every_engine);
    qtest_add_func("/hfi1/sdma/errors", test_sdma_errors);
    qtest_add_func("/hfi1/sdma/stopped-machine", test_stopped_machine);
}
