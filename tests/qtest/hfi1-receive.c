/*
 * hfi1 at its registers: where arriving packets go, and queues that fill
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

static void enable_receive(Driver *d, uint64_t features)
{
    write_csr(d, A_RCV_CTRL, R_RCV_CTRL_RCV_PORT_ENABLE_MASK | features);
}

/* Only context 0 is enabled, so a packet for any other is dropped. */
static void test_steering(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t rule = 3 * 8, psn = 2 * 64 + 32;

    /* QP 2 has the table's second entry. */
    enable_receive(d, R_RCV_CTRL_RCV_QP_MAP_ENABLE_MASK |
                      R_RCV_CTRL_RCV_RSM_ENABLE_MASK);
    write_csr(d, A_RCV_QP_MAP_TABLE, 0xff00);
    send_by_pio(d, 0x15, 64);
    AWAIT_COUNTER(d->f, "drop-rx-context", 1);

    /* If the PSN has bit 4, its low bits choose the entry, and 255 + 5 is 4. */
    write_csr(d, A_RCV_RSM_MAP_TABLE, 0x0505050005050505);
    write_csr(d, A_RCV_RSM_CFG + rule, BIT(3) | R_RCV_RSM_CFG_OFFSET_MASK |
              FIELD_DP64(0, RCV_RSM_CFG, PACKET_TYPE, RHF_RCV_TYPE_IB));
    write_csr(d, A_RCV_RSM_SELECT + rule,
              FIELD_DP64(psn | psn << 32 | R_RCV_RSM_SELECT_INDEX2_OFFSET_MASK,
                         RCV_RSM_SELECT, INDEX1_WIDTH, 4));
    write_csr(d, A_RCV_RSM_MATCH + rule, 0x1010);
    send_by_pio(d, 0x05, 8);
    send_by_pio(d, 0x14, 8);
    send_by_pio(d, 0x15, 8);
    expect_packet(d, 0x15, 8);
    g_assert_cmpuint(function_counter(d->f, "drop-rx-context"), ==, 3);
    g_assert_cmpuint(function_counter(d->f, "rx-rsm-packets"), ==, 1);

    d->dlid = 0xc001;
    send_by_pio(d, 0x05, 8);
    expect_packet(d, 0x05, 8);
    g_assert_cmpuint(function_counter(d->f, "rx-multicast-packets"), ==, 1);
}

static void test_keys(void)
{
    static const struct {
        uint16_t key;
        bool admitted;
    } cases[] = {
        { 0x8000, false }, { 0x8003, false }, { 0x0002, false },
        { 0x8002, true }, { 0x0001, true },
    };
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint8_t frame[FRAME_SIZE];
    size_t len = build_frame(d, frame, 1, 0);
    int drops = 0;

    write_csr(d, RCV_CTXT(A_RCV_KEY_CTRL),
              R_RCV_KEY_CTRL_JOB_KEY_ENABLE_MASK | 7);
    send_kdeth(d, 0, 1, FIELD_DP64(0, KDETH, JKEY, 6), 0xaa, 8);
    send_kdeth(d, 0, 2, FIELD_DP64(0, KDETH, JKEY, 7), 0xaa, 8);
    g_assert_cmpint(FIELD_EX64(take_header(d), RHF, RCV_TYPE), ==,
                    RHF_RCV_TYPE_EAGER);
    g_assert_cmpuint(function_counter(d->f, "drop-rx-job-key"), ==, 1);

    /* A full member of partition 1, and a limited one of partition 2. */
    enable_receive(d, R_RCV_CTRL_RCV_PARTITION_KEY_ENABLE_MASK);
    write_csr(d, A_RCV_PARTITION_KEY + 3 * 8, 0x8001000200000000);
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        stw_be_p(frame + FRAME_PKEY, cases[i].key);
        send_frame_by_pio(d, frame, len);
        if (cases[i].admitted) {
            take_header(d);
        } else {
            drops++;
        }
        AWAIT_COUNTER(d->f, "drop-rx-pkey", drops);
    }
}

static void test_16b(void)
{
    g_autoptr(Driver) d = driver_open_active(",lid=0x123456", 0);
    uint8_t frame[FRAME_SIZE] = { }, body[48];
    uint8_t *lrh = frame + PBC_SIZE;
    uint64_t flags;

    stq_le_p(frame, R_PBC_PACKET_BYPASS_MASK | (PBC_SIZE + 64) / 4);
    stl_le_p(lrh, 64 / 8 << 20);
    stl_le_p(lrh + 4, 2 << 29 | 0x23456);
    stl_le_p(lrh + 8, 1 << 12 | 0x09);
    memset(lrh + 16, 0x04, sizeof(body));
    send_frame_by_pio(d, frame, PBC_SIZE + 64);
    AWAIT_COUNTER(d->f, "drop-rx-port-state", 1);

    /* All that follows the LRH goes to the eager buffer. */
    enable_receive(d, R_RCV_CTRL_RCV_BYPASS_ENABLE_MASK);
    write_csr(d, A_RCV_BYPASS, FIELD_DP64(0, RCV_BYPASS, HDR_SIZE, 4));
    send_frame_by_pio(d, frame, PBC_SIZE + 64);
    flags = take_header(d);
    g_assert_cmpint(FIELD_EX64(flags, RHF, RCV_TYPE), ==, RHF_RCV_TYPE_BYPASS);
    g_assert_cmpint(FIELD_EX64(flags, RHF, PKT_LEN), ==, 64 / 4);
    qtest_bufread(d->f->qemu, d->eager, body, sizeof(body));
    g_assert_cmpmem(body, sizeof(body), lrh + 16, sizeof(body));

    write_csr(d, A_RCV_BYPASS, R_RCV_BYPASS_HDR_SIZE_MASK);
    send_frame_by_pio(d, frame, PBC_SIZE + 64);
    AWAIT_COUNTER(d->f, "drop-rx-malformed", 1);
}

static uint64_t tid(unsigned pair, unsigned control, unsigned offset)
{
    return pair << R_KDETH_TID_SHIFT | control << R_KDETH_TIDCTRL_SHIFT |
           offset / 4;
}

static void test_expected_buffers(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t second = function_alloc(d->f, 8192);
    uint64_t first = function_alloc(d->f, 8192);
    unsigned urgent = use_source(d, IS_RCVURGENT_START);

    start_expecting(d);
    set_rcv_array(d, EAGER_BUFFERS + 6, first, 1);
    set_rcv_array(d, EAGER_BUFFERS + 7, second, 1);
    set_rcv_array(d, EAGER_BUFFERS + 8, first, 1);

    /* Across a joined pair, and then in large units from the second alone. */
    send_kdeth(d, 0, 1, tid(3, 3, 4096 - 16), 0xaa, 64);
    send_kdeth(d, 0, 2, tid(3, 2, 4 * 63) | R_KDETH_OM_MASK | R_KDETH_INTR_MASK,
               0xbb, 64);
    for (int i = 0; i < 2; i++) {
        uint64_t flags = take_header(d);

        g_assert_cmpint(FIELD_EX64(flags, RHF, RCV_TYPE), ==,
                        RHF_RCV_TYPE_EXPECTED);
        g_assert_cmphex(flags >> 53, ==, 0);
    }
    AWAIT(function_interrupted(d->f, urgent));

    /* Past a buffer's end, past the context's TIDs, and damaged. */
    send_kdeth(d, 0, 3, tid(3, 1, 4096 - 60), 0xcc, 64);
    g_assert_true(FIELD_EX64(take_header(d), RHF, TID_ERR));
    send_kdeth(d, 0, 4, tid(4, 1, 0), 0xcc, 64);
    g_assert_true(FIELD_EX64(take_header(d), RHF, TID_ERR));
    function_set_faults(d->f, "corrupt");
    send_kdeth(d, 0, 5, tid(3, 1, 0), 0xcc, 64);
    g_assert_true(FIELD_EX64(take_header(d), RHF, ICRC_ERR));

    g_assert_true(memory_is_all(d, first, 0, 4096 - 16));
    g_assert_true(memory_is_all(d, first + 4096 - 16, 0xaa, 16));
    g_assert_true(memory_is_all(d, first + 4096, 0, 4096));
    g_assert_true(memory_is_all(d, second, 0xaa, 48));
    g_assert_true(memory_is_all(d, second + 48, 0, 4096 - 48 - 64));
    g_assert_true(memory_is_all(d, second + 4096 - 64, 0xbb, 64));
}

#define FLOW(name)      R_RCV_TID_FLOW_TABLE_##name##_MASK
#define GENERATION(n)   ((n) << R_RCV_TID_FLOW_TABLE_GEN_VAL_SHIFT)
#define NO_HEADER       (-1)

static void test_flows(void)
{
    static const struct {
        uint64_t options;   /* if any, the flow starts again with them */
        uint32_t psn;
        int error;
        bool placed;
    } steps[] = {
        { FLOW(FLOW_VALID), GENERATION(5) + 2047, 0, true },
        { 0, GENERATION(5), 0, true },
        { 0, GENERATION(6) + 1, NO_HEADER, false },
        { 0, GENERATION(5) + 2, RHF_RTE_EXPECTED_FLOW_SEQ_ERR, true },
        { 0, GENERATION(5) + 1, NO_HEADER, false },
        { FLOW(FLOW_VALID) | FLOW(HDR_SUPP_EN) | FLOW(KEEP_AFTER_SEQ_ERR) |
          FLOW(KEEP_ON_GEN_ERR), GENERATION(5) + 2047, NO_HEADER, true },
        { 0, GENERATION(6), RHF_RTE_EXPECTED_FLOW_GEN_ERR, false },
        { 0, GENERATION(5) + 1, RHF_RTE_EXPECTED_FLOW_SEQ_ERR, true },
        { 0, GENERATION(5), RHF_RTE_EXPECTED_FLOW_SEQ_ERR, true },
        { FLOW(KEEP_ON_GEN_ERR) | FLOW(KEEP_PAYLOAD_ON_GEN_ERR),
          GENERATION(5) + 2047, RHF_RTE_EXPECTED_FLOW_GEN_ERR, true },
    };
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t buffer = function_alloc(d->f, 4096);
    unsigned flow = HFI1_TID_FLOWS - 1;

    start_receiving(d, R_RCV_CTXT_CTRL_TID_FLOW_ENABLE_MASK);
    start_expecting(d);
    set_rcv_array(d, EAGER_BUFFERS, buffer, 1);
    for (int i = 0; i < ARRAY_SIZE(steps); i++) {
        if (steps[i].options) {
            write_csr(d, RCV_USER(A_RCV_TID_FLOW_TABLE + 8 * flow),
                      steps[i].options | FLOW(SEQ_MISMATCH) |
                      FLOW(GEN_MISMATCH) | (GENERATION(5) + 2047));
        }
        send_kdeth(d, flow, steps[i].psn, tid(0, 1, 64 * i) | R_KDETH_SH_MASK,
                   0xaa, 64);
        AWAIT_COUNTER(d->f, "rx-expected-packets", i + 1);
        if (steps[i].error != NO_HEADER) {
            g_assert_cmpint(FIELD_EX64(take_header(d), RHF, RCV_TYPE_ERR), ==,
                            steps[i].error);
        }
        g_assert_cmpuint(read_csr(d, RCV_USER(A_RCV_HDR_TAIL)), ==,
                         read_csr(d, RCV_USER(A_RCV_HDR_HEAD)));
        g_assert_true(memory_is_all(d, buffer + 64 * i,
                                    steps[i].placed ? 0xaa : 0, 64));
    }
}

void add_receive_tests(void)
{
    qtest_add_func("/hfi1/receive/steering", test_steering);
    qtest_add_func("/hfi1/receive/keys", test_keys);
    qtest_add_func("/hfi1/receive/16b", test_16b);
    qtest_add_func("/hfi1/receive/expected-buffers", test_expected_buffers);
    qtest_add_func("/hfi1/receive/flows", test_flows);
    qtest_add_func("/hfi1/receive/header-queue-holds", test_header_queue_holds);
    qtest_add_func("/hfi1/receive/header-queue-drops", test_header_queue_drops);
    qtest_add_func("/hfi1/receive/eager-buffers-hold", test_eager_buffers_hold);
    qtest_add_func("/hfi1/receive/eager-buffers-drop", test_eager_buffers_drop);
    qtest_add_func("/hfi1/receive/bad-queues", test_bad_queues);
}
