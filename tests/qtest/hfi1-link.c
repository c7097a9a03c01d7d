/*
 * hfi1 at its registers: the link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "tests/rdma-unit/loopback.h"
#include "hfi1-driver.h"

enum { DOWN = 1, INIT, ARMED, ACTIVE };

static void expect_to_stay(Driver *d, int physical)
{
    settle();
    qtest_clock_step(d->f->qemu, NANOSECONDS_PER_SECOND);
    settle();
    g_assert_cmphex(physical_state(d), ==, physical);
}

static void test_bring_up(void)
{
    g_autoptr(Driver) d = driver_open("");
    unsigned vector = use_source(d, IS_DC8051);

    g_assert_cmphex(physical_state(d), ==, PLS_OFFLINE);
    g_assert_cmpint(logical_state(d), ==, DOWN);
    g_assert_cmpint(host_command(d, 0x7f, 0), ==, HCMD_FAILED);
    g_assert_cmpint(host_command(d, HCMD_CHANGE_PHY_STATE, PLS_POLLING), ==,
                    HCMD_SUCCESS);
    /* The driver is not ready for it until it can receive. */
    expect_to_stay(d, PLS_POLLING);
    g_assert_false(function_interrupted(d->f, vector));

    start_receiving(d, 0);
    await_8051_message(d, VERIFY_CAP_FRAME);
    AWAIT(function_interrupted(d->f, vector));
    host_command(d, HCMD_CHANGE_PHY_STATE, PLS_LINKUP);
    await_8051_message(d, LINKUP_ACHIEVED);
    g_assert_cmphex(physical_state(d), ==, PLS_LINKUP);
    g_assert_cmpint(logical_state(d), ==, INIT);

    /* The manager speaks once VL15 has credits. */
    g_assert_cmpuint(function_counter(d->f, "rx-packets"), ==, 0);
    write_csr(d, A_SEND_CM_CREDIT_VL15, 0x44);
    AWAIT_COUNTER(d->f, "rx-packets", 1);
}

static void test_unplugged(void)
{
    g_autoptr(Driver) d = driver_open(",link=off");

    start_receiving(d, 0);
    host_command(d, HCMD_CHANGE_PHY_STATE, PLS_POLLING);
    expect_to_stay(d, PLS_POLLING);
    function_set_link(d->f, true);
    await_8051_message(d, VERIFY_CAP_FRAME);
}

static void halt_an_engine_and_unplug(Driver *d)
{
    write_csr(d, A_SEND_CM_CREDIT_VL15, 0x44);
    start_engine(d, 3);
    write_csr(d, SEND_DMA(3, A_SEND_DMA_CTRL), R_SEND_DMA_CTRL_SDMA_HALT_MASK);
    function_set_link(d->f, false);
}

static void test_loss_waits_for_engines(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    halt_an_engine_and_unplug(d);
    expect_to_stay(d, PLS_LINKUP);
    start_engine(d, 3);
    AWAIT(physical_state(d) == PLS_OFFLINE);
    await_8051_message(d, LINK_GOING_DOWN);
    g_assert_cmpint(logical_state(d), ==, DOWN);
}

static void test_polling_waits_for_unfreeze(void)
{
    g_autoptr(Driver) d = driver_open("");

    start_receiving(d, 0);
    write_csr(d, A_CCE_CTRL, R_CCE_CTRL_SPC_FREEZE_MASK);
    host_command(d, HCMD_CHANGE_PHY_STATE, PLS_POLLING);
    expect_to_stay(d, PLS_POLLING);
    write_csr(d, A_CCE_CTRL, R_CCE_CTRL_SPC_UNFREEZE_MASK);
    await_8051_message(d, VERIFY_CAP_FRAME);
}

/* Neither wait below moves the guest's clock. */
static void test_unsafe_timing(void)
{
    g_autoptr(Driver) d = driver_open(",safe-link-timing=off");

    host_command(d, HCMD_CHANGE_PHY_STATE, PLS_POLLING);
    AWAIT(physical_state(d) == PLS_CONFIGPHY_VERIFYCAP);
    activate(d, 1);
    halt_an_engine_and_unplug(d);
    AWAIT(physical_state(d) == PLS_OFFLINE);
}

static Driver *open_node(int node)
{
    g_autofree char *fabric = loopback_fabric(2);
    g_autofree char *properties = g_strdup_printf(",node=%d,fabric=%s", node,
                                                  fabric);

    return driver_open_active(properties, node);
}

static bool has_reached_the_wire(Driver *d, uint64_t sent)
{
    uint64_t drops = function_counter(d->f, "drop-no-route") +
                     function_counter(d->f, "drop-peer-absent");

    send_by_pio(d, 1, 100);
    return function_counter(d->f, "wire-tx-packets") == sent &&
           function_counter(d->f, "drop-no-route") +
           function_counter(d->f, "drop-peer-absent") == drops;
}

static void test_two_qemus(void)
{
    g_autoptr(Driver) one = open_node(1);

    one->dlid = 2;
    send_by_pio(one, 1, 100);
    g_assert_cmpuint(function_counter(one->f, "drop-no-route"), ==, 1);

    for (int boot = 1; boot <= 2; boot++) {
        g_autoptr(Driver) two = open_node(2);

        AWAIT_COUNTER(one->f, "wire-peer-restarts", boot - 1);
        AWAIT(has_reached_the_wire(one, boot));
        expect_packet(two, 1, 100);

        start_engine(two, 0);
        one->dlid = two->dlid = 1;
        send_by_sdma(two, 0, 2, 4096);
        expect_packet(one, 2, 4096);
        one->dlid = 2;
    }
}

static Driver *open_cable_end(int node)
{
    g_autofree char *fabric = loopback_fabric(2);
    g_autofree char *properties = g_strdup_printf(
        ",node=%d,guid=%d,fabric=%s,topology=direct,sm=off,"
        "safe-link-timing=off", node, 100 + node, fabric);

    return driver_open(properties);
}

static uint64_t ask_8051(Driver *d, int type, uint64_t data)
{
    uint64_t reply;

    write_csr(d, A_DC_DC8051_CFG_HOST_CMD_0, data << 16 | type << 8 | 1);
    reply = read_csr(d, A_DC_DC8051_CFG_HOST_CMD_1);
    write_csr(d, A_DC_DC8051_CFG_HOST_CMD_0, 0);
    return FIELD_EX64(reply, DC_DC8051_CFG_HOST_CMD_1, RSP_DATA);
}

static uint32_t general_field(Driver *d, uint64_t field)
{
    return ask_8051(d, HCMD_READ_CONFIG_DATA,
                    field << 40 | (uint64_t)GENERAL_CONFIG << 32);
}

static void test_direct_cable(void)
{
    g_autoptr(Driver) one = open_cable_end(1);
    g_autoptr(Driver) two = open_cable_end(2);
    Driver *ends[] = { one, two };

    host_command(one, HCMD_CHANGE_PHY_STATE, PLS_POLLING);
    expect_to_stay(one, PLS_POLLING);
    host_command(two, HCMD_CHANGE_PHY_STATE, PLS_POLLING);
    for (int i = 0; i < 2; i++) {
        await_8051_message(ends[i], VERIFY_CAP_FRAME);
        host_command(ends[i], HCMD_CHANGE_PHY_STATE, PLS_LINKUP);
        await_8051_message(ends[i], LINKUP_ACHIEVED);
        write_csr(ends[i], A_SEND_CM_CREDIT_VL15, 0x44);
        g_assert_cmpuint(read_csr(ends[i], A_DC_DC8051_STS_REMOTE_GUID), ==,
                         102 - i);
    }

    /* The far driver hears of each state, however fast they pass. */
    host_command(one, HCMD_SEND_LCB_IDLE_MSG, SMA_IDLE_ACTIVE << 8 | IDLE_SMA);
    for (int message = SMA_IDLE_ARM; message <= SMA_IDLE_ACTIVE; message++) {
        await_8051_message(two, BC_SMA_MSG);
        g_assert_cmphex(ask_8051(two, HCMD_READ_LCB_IDLE_MSG, IDLE_SMA), ==,
                        message << 8 | IDLE_SMA);
    }

    host_command(one, HCMD_CHANGE_PHY_STATE, 0x21 << 8 | PLS_OFFLINE);
    await_8051_message(two, LINK_GOING_DOWN);
    g_assert_cmphex(general_field(two, LINK_DOWN_REASON), ==,
                    LDR_RECEIVED_LINKDOWN_IDLE_MSG);
    g_assert_cmphex(general_field(two, LINK_QUALITY_INFO), ==, 0x21 << 16);
}

void add_link_tests(void)
{
    qtest_add_func("/hfi1/link/direct-cable", test_direct_cable);
    qtest_add_func("/hfi1/link/bring-up", test_bring_up);
    qtest_add_func("/hfi1/link/unplugged", test_unplugged);
    qtest_add_func("/hfi1/link/loss-waits-for-engines",
                   test_loss_waits_for_engines);
    qtest_add_func("/hfi1/link/polling-waits-for-unfreeze",
                   test_polling_waits_for_unfreeze);
    qtest_add_func("/hfi1/link/unsafe-timing", test_unsafe_timing);
    qtest_add_func("/hfi1/link/two-qemus", test_two_qemus);
}
