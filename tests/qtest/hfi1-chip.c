/*
 * hfi1 at its registers: the chip as a whole, from its properties to unplug
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "standard-headers/linux/pci_regs.h"
#include "tests/rdma-unit/loopback.h"
#include "hfi1-driver.h"

#define WITH_A_SLOT " -device pcie-root-port,id=bay,chassis=1"

/* A device that is not freed keeps its socket, and is never reported gone. */
static void test_unplug(void)
{
    g_autoptr(Driver) d = driver_open(WITH_A_SLOT);
    g_autofree char *fabric = loopback_fabric(2);

    for (int i = 0; i < 3; i++) {
        qtest_qmp_device_add(d->f->qemu, "hfi-sim", "card",
                             "{'bus': 'bay', 'fabric': %s}", fabric);
        qtest_qmp_device_del_send(d->f->qemu, "card");
        /* With no guest to agree, a reset completes the request. */
        qtest_system_reset_nowait(d->f->qemu);
        qtest_qmp_eventwait(d->f->qemu, "DEVICE_DELETED");
    }
}

static void test_bad_properties(void)
{
    static const char *const cases[][2] = {
        { "sm=off", "'sm'" },
        { "lid=0xbfff", "'lid'" },
        { "lid=0xf00000", "'lid'" },
        { "guid=0x40000000", "'guid'" },
        { "topology=direct", "'topology'" },
    };
    g_autoptr(Driver) d = driver_open(WITH_A_SLOT);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *reply =
            qtest_hmp(d->f->qemu, "device_add hfi-sim,bus=bay,%s",
                      cases[i][0]);

        g_assert_nonnull(strstr(reply, cases[i][1]));
    }
    qtest_qmp_device_add(d->f->qemu, "hfi-sim", "card", "{'bus': 'bay'}");
}

static uint64_t field_address(unsigned field, unsigned lane)
{
    return (uint64_t)field << 40 | (uint64_t)lane << 32;
}

static uint32_t read_8051_ram(Driver *d, unsigned addr)
{
    write_csr(d, A_DC_DC8051_CFG_RAM_ACCESS_CTRL, addr);
    g_assert_true(FIELD_EX64(read_csr(d, A_DC_DC8051_CFG_RAM_ACCESS_STATUS),
                             DC_DC8051_CFG_RAM_ACCESS_STATUS,
                             ACCESS_COMPLETED));
    return read_csr(d, A_DC_DC8051_CFG_RAM_ACCESS_RD_DATA) >> addr % 8 * 8;
}

static void test_firmware(void)
{
    g_autoptr(Driver) d = driver_open(",guid=0x1234");
    const uint64_t outside[] = {
        field_address(NUM_GENERAL_FIELDS, GENERAL_CONFIG),
        field_address(NUM_LANE_FIELDS, 3),
        field_address(0, GENERAL_CONFIG + 1),
    };

    g_assert_cmphex(read_csr(d, A_DC_DC8051_CFG_LOCAL_GUID), ==, 0x1234);
    /* run_rsa() wants idle after its first command, and done after its last. */
    write_csr(d, A_MISC_CFG_RSA_CMD, 2);
    g_assert_cmphex(read_csr(d, A_MISC_CFG_FW_CTRL), ==, 2 << 2);
    write_csr(d, A_MISC_CFG_RSA_CMD, 1);
    g_assert_cmphex(read_csr(d, A_MISC_CFG_FW_CTRL), ==, 0);
    for (int execute = 1; execute >= 0; execute--) {
        write_csr(d, A_ASIC_CFG_SBUS_EXECUTE, execute);
        write_csr(d, A_ASIC_STS_SBUS_RESULT, 0);
        g_assert_cmphex(read_csr(d, A_ASIC_STS_SBUS_RESULT), ==,
                        execute ? 0x13 : 0x10);
    }

    /* Fields are written by command, and read from the 8051's memory. */
    host_command(d, HCMD_LOAD_CONFIG_DATA,
                 field_address(TX_SETTINGS, GENERAL_CONFIG) | 0xabcd);
    host_command(d, HCMD_LOAD_CONFIG_DATA, field_address(7, 3) | 0x5678);
    g_assert_cmphex(read_8051_ram(d, 4 * TX_SETTINGS), ==, 0xabcd);
    g_assert_cmphex(read_8051_ram(d, 0x5c + 3 * 32 + 7 * 4), ==, 0x5678);
    g_assert_cmphex(read_8051_ram(d, 0x7ffc), ==, 0);
    for (int i = 0; i < ARRAY_SIZE(outside); i++) {
        g_assert_cmpint(host_command(d, HCMD_LOAD_CONFIG_DATA, outside[i]), ==,
                        HCMD_FAILED);
        g_assert_cmpint(host_command(d, HCMD_READ_CONFIG_DATA, outside[i]), ==,
                        HCMD_FAILED);
    }
    g_assert_cmpint(host_command(d, HCMD_CHANGE_PHY_STATE, 0x77), ==,
                    HCMD_FAILED);
}

static void test_freeze(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    unsigned vector = use_source(d, IS_RCV_ERR);

    start_engine(d, 0);
    send_by_sdma(d, 0, 1, 64);
    expect_packet(d, 1, 64);
    write_csr(d, A_RCV_ERR_STATUS + 8, UINT64_MAX);
    function_set_faults(d->f, "freeze");
    AWAIT(function_interrupted(d->f, vector));
    g_assert_cmphex(read_csr(d, A_CCE_STATUS), ==, R_CCE_STATUS_FROZE_MASK);
    g_assert_cmphex(read_csr(d, A_RCV_ERR_STATUS), !=, 0);
    write_csr(d, A_RCV_ERR_CLEAR, UINT64_MAX);
    g_assert_cmphex(read_csr(d, A_RCV_ERR_STATUS), ==, 0);

    /* The engine keeps its head, and stays halted until it is restarted. */
    send_by_sdma(d, 0, 2, 64);
    write_csr(d, A_CCE_CTRL, R_CCE_CTRL_SPC_UNFREEZE_MASK);
    g_assert_cmphex(read_csr(d, A_CCE_STATUS), ==, 0);
    settle();
    g_assert_cmpuint(read_csr(d, SEND_DMA(0, A_SEND_DMA_HEAD)), ==, 3);
    start_engine(d, 0);
    send_by_sdma(d, 0, 3, 64);
    expect_packet(d, 3, 64);

    function_set_faults(d->f, "send-halt");
    expect_context_error(d, PIO_ERROR(INCONSISTENT_SOP));
}

/* Out of the way of the first card's. */
#define SECOND_BAR 0xf0000000

static void map_second_card(QPCIDevice *card)
{
    qpci_config_writel(card, PCI_BASE_ADDRESS_0, SECOND_BAR);
    qpci_config_writew(card, PCI_COMMAND, PCI_COMMAND_MEMORY);
}

static void open_bay(QPCIDevice *port)
{
    qpci_config_writeb(port, PCI_SECONDARY_BUS, 1);
    qpci_config_writeb(port, PCI_SUBORDINATE_BUS, 1);
    qpci_config_writew(port, PCI_MEMORY_BASE, SECOND_BAR >> 16);
    qpci_config_writew(port, PCI_MEMORY_LIMIT,
                       (SECOND_BAR + HFI1_BAR_SIZE - 1) >> 16);
    qpci_config_writew(port, PCI_COMMAND, PCI_COMMAND_MEMORY);
}

static int express_register(QPCIDevice *pci, int offset)
{
    return qpci_find_capability(pci, PCI_CAP_ID_EXP, 0) + offset;
}

static uint16_t link_status(QPCIDevice *pci)
{
    return qpci_config_readw(pci, express_register(pci, PCI_EXP_LNKSTA));
}

/* The steps of do_pcie_gen3_transition(). */
static void test_bus_reset(void)
{
    g_autoptr(Driver) d = driver_open(WITH_A_SLOT " -device hfi-sim,bus=bay");
    g_autofree QPCIDevice *port = qpci_device_find(d->f->bus, QPCI_DEVFN(2, 0));
    g_autofree QPCIDevice *card = NULL;
    QTestState *qemu = d->f->qemu;

    open_bay(port);
    card = qpci_device_find(d->f->bus, 1 << 8);
    map_second_card(card);
    qtest_writeq(qemu, SECOND_BAR + A_ASIC_CFG_SCRATCH, 0x1234);
    qtest_writeq(qemu, SECOND_BAR + A_SEND_CTRL, 1);
    qtest_writeq(qemu, SECOND_BAR + A_ASIC_PCIE_SD_HOST_CMD,
                 R_ASIC_PCIE_SD_HOST_CMD_SBR_MODE_MASK | 1);
    qpci_config_writew(card, express_register(card, PCI_EXP_LNKCTL2),
                       PCI_EXP_LNKCTL2_TLS_5_0GT);
    g_assert_cmphex(qtest_readq(qemu, SECOND_BAR + A_ASIC_PCIE_SD_HOST_STATUS),
                    ==, 0);

    qpci_config_writew(port, PCI_BRIDGE_CONTROL, PCI_BRIDGE_CTL_BUS_RESET);
    qpci_config_writew(port, PCI_BRIDGE_CONTROL, 0);
    g_assert_true(link_status(port) & PCI_EXP_LNKSTA_DLLLA);
    g_assert_cmphex(link_status(card) & PCI_EXP_LNKSTA_CLS, ==,
                    PCI_EXP_LNKSTA_CLS_5_0GB);
    map_second_card(card);
    g_assert_cmphex(qtest_readq(qemu, SECOND_BAR + A_ASIC_PCIE_SD_HOST_STATUS),
                    ==, 1);
    g_assert_cmphex(qtest_readq(qemu, SECOND_BAR + A_ASIC_CFG_SCRATCH), ==,
                    0x1234);
    g_assert_cmphex(qtest_readq(qemu, SECOND_BAR + A_SEND_CTRL), ==, 0);

    /* A reset of the machine spares nothing. */
    qtest_system_reset(qemu);
    open_bay(port);
    map_second_card(card);
    g_assert_true(link_status(port) & PCI_EXP_LNKSTA_DLLLA);
    g_assert_cmphex(link_status(card) & PCI_EXP_LNKSTA_CLS, ==,
                    PCI_EXP_LNKSTA_CLS_8_0GB);
    g_assert_cmphex(qtest_readq(qemu, SECOND_BAR + A_ASIC_PCIE_SD_HOST_STATUS),
                    ==, 0);
    g_assert_cmphex(qtest_readq(qemu, SECOND_BAR + A_SEND_CONTEXTS), ==,
                    HFI1_CONTEXTS);
}

static void test_lcb_through_8051(void)
{
    g_autoptr(Driver) d = driver_open("");

    write_csr(d, A_DC_DC8051_CFG_EXT_DEV_0, 0x112233 << 8);
    g_assert_cmpint(host_command(d, HCMD_WRITE_LCB_CSR, 0x445566778809), ==,
                    HCMD_SUCCESS);
    g_assert_cmphex(read_csr(d, DC_LCB_BASE + 8 * 9), ==, 0x1122334455667788);
    write_csr(d, A_DC_DC8051_CFG_HOST_CMD_0,
              9 << 16 | HCMD_READ_LCB_CSR << 8 | 1);
    g_assert_cmphex(read_csr(d, A_DC_DC8051_CFG_HOST_CMD_1) >> 16, ==,
                    0x334455667788);
    g_assert_cmphex(read_csr(d, A_DC_DC8051_CFG_EXT_DEV_1) >> 16, ==, 0x1122);
}

static void test_not_modelled(void)
{
    const uint64_t commands[][2] = {
        { 0xff, 0 },
        { HCMD_CHANGE_PHY_STATE, 0xe2 },    /* a quick link-up */
        { HCMD_LOAD_CONFIG_DATA,            /* the SerDes' loopback */
          field_address(VERIFY_CAP_LOCAL_LINK_MODE, GENERAL_CONFIG) | BIT(24) },
        { HCMD_SEND_LCB_IDLE_MSG, IDLE_SMA + 1 },
        { HCMD_MISC, 3ULL << 40 },
        { HCMD_READ_LCB_CSR, DC_LCB_REGISTERS },
    };
    g_autoptr(Driver) d = driver_open("");

    for (int i = 0; i < ARRAY_SIZE(commands); i++) {
        g_assert_cmpint(host_command(d, commands[i][0], commands[i][1]), ==,
                        HCMD_FAILED);
        g_assert_cmpuint(function_counter(d->f, "not-modelled"), ==, i + 1);
    }
    write_csr(d, 0x700000, 1);
    g_assert_cmphex(read_csr(d, 0x700000), ==, 0);
    g_assert_cmphex(read_csr(d, A_ASIC_STS_THERM), ==, 0);
    write_csr(d, A_ASIC_EEP_ADDR_CMD, 1);
    g_assert_cmpuint(function_counter(d->f, "not-modelled"), ==,
                     ARRAY_SIZE(commands) + 4);
    function_expect_mistakes(d->f, 0);
}

void add_chip_tests(void)
{
    qtest_add_func("/hfi1/chip/unplug", test_unplug);
    qtest_add_func("/hfi1/chip/bad-properties", test_bad_properties);
    qtest_add_func("/hfi1/chip/firmware", test_firmware);
    qtest_add_func("/hfi1/chip/bus-reset", test_bus_reset);
    qtest_add_func("/hfi1/chip/lcb-through-8051", test_lcb_through_8051);
    qtest_add_func("/hfi1/chip/not-modelled", test_not_modelled);
    qtest_add_func("/hfi1/chip/freeze", test_freeze);
}
