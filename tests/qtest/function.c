/*
 * A QEMU with one of our PCI functions in it, and no guest
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "qobject/qdict.h"
#include "standard-headers/linux/pci_regs.h"
#include "function.h"

#define MAX_VECTORS 256

/* The fuzzers start from what the tests did. */
static char *recording_option(void)
{
    static unsigned started;
    const char *prefix = getenv("RDMA_QTEST_RECORDING");
    g_autofree char *quoted = g_shell_quote(prefix ?: "");

    return prefix ? g_strdup_printf("-qtest-log %s-%u", quoted, started++) :
                    g_strdup("");
}

Function *function_launch(const char *options)
{
    Function *f = g_new0(Function, 1);
    g_autofree char *recording = recording_option();
    g_autofree char *bios = NULL;
    int fd = g_file_open_tmp(NULL, &bios, NULL);

    /* No code runs, so a blank BIOS spares the tests a firmware folder. */
    g_assert_cmpint(ftruncate(fd, 64 * KiB), ==, 0);
    close(fd);
    f->qemu = qtest_initf("-machine q35 -nodefaults -m 256M -bios '%s' "
                          "-global apic.vapic=off %s %s", bios,
                          recording, options);
    unlink(bios);
    f->bus = qpci_new_pc(f->qemu, NULL);
    f->free_memory = 16 * MiB;
    f->messages = function_alloc(f, 4 * MAX_VECTORS);
    return f;
}

void function_attach(Function *f, int bus, int slot)
{
    f->pci = qpci_device_find(f->bus, bus << 8 | QPCI_DEVFN(slot, 0));
    g_assert_nonnull(f->pci);
    qpci_device_enable(f->pci);
    qpci_msix_enable(f->pci);
    /* The library has mapped the table's BAR, and each BAR is mapped once. */
    f->bar = qpci_config_readl(f->pci, PCI_MSIX_TABLE +
                               qpci_find_capability(f->pci, PCI_CAP_ID_MSIX, 0))
             & PCI_MSIX_TABLE_BIR ? qpci_iomap(f->pci, 0, NULL) :
                                    f->pci->msix_table_bar;
}

Function *function_start(const char *arguments)
{
    g_autofree char *options = g_strconcat("-device ", arguments, NULL);
    Function *f = function_launch(options);

    /* The first free slot. */
    function_attach(f, 0, 1);
    return f;
}

void function_stop(Function *f)
{
    g_free(f->pci);
    qpci_free_pc(f->bus);
    qtest_quit(f->qemu);
    g_free(f);
}

uint64_t function_alloc(Function *f, size_t size)
{
    uint64_t addr = f->free_memory;

    f->free_memory += ROUND_UP(size, 4 * KiB);
    g_assert_cmpuint(f->free_memory, <=, 256 * MiB);
    return addr;
}

/* As Linux does it, with the configuration saved and restored. */
void function_reset(Function *f)
{
    int control = qpci_find_capability(f->pci, PCI_CAP_ID_EXP, 0) +
                  PCI_EXP_DEVCTL;
    uint32_t saved[PCI_CFG_SPACE_SIZE / 4];

    for (int i = 0; i < ARRAY_SIZE(saved); i++) {
        saved[i] = qpci_config_readl(f->pci, 4 * i);
    }
    qpci_config_writew(f->pci, control, PCI_EXP_DEVCTL_BCR_FLR);
    for (int i = ARRAY_SIZE(saved) - 1; i > 0; i--) {
        qpci_config_writel(f->pci, 4 * i, saved[i]);
    }
}

void function_set_bus_master(Function *f, bool on)
{
    uint16_t others = qpci_config_readw(f->pci, PCI_COMMAND) &
                      ~PCI_COMMAND_MASTER;

    qpci_config_writew(f->pci, PCI_COMMAND,
                       others | (on ? PCI_COMMAND_MASTER : 0));
}

void function_set_running(Function *f, bool running)
{
    qtest_qmp_assert_success(f->qemu, "{'execute': %s}",
                             running ? "cont" : "stop");
}

uint64_t function_bad_address(Function *f, unsigned which)
{
    const uint64_t addresses[BAD_ADDRESSES] = {
        UNMAPPED_ADDRESS, WRAPPING_ADDRESS, f->bar.addr,
    };

    return addresses[which];
}

void function_use_vector(Function *f, unsigned vector)
{
    uint32_t entry[] = { f->messages + 4 * vector, 0, 1, 0 };

    for (int i = 0; i < ARRAY_SIZE(entry); i++) {
        qpci_io_writel(f->pci, f->pci->msix_table_bar, f->pci->msix_table_off +
                       PCI_MSIX_ENTRY_SIZE * vector + 4 * i, entry[i]);
    }
}

bool function_interrupted(Function *f, unsigned vector)
{
    if (!qtest_readl(f->qemu, f->messages + 4 * vector)) {
        return false;
    }
    qtest_writel(f->qemu, f->messages + 4 * vector, 0);
    return true;
}

uint64_t function_counter(Function *f, const char *name)
{
    g_autoptr(QDict) counters = qtest_qmp_assert_success_ref(f->qemu,
        "{'execute': 'qom-get', 'arguments': "
        "{'path': %s, 'property': 'counters'}}", DEVICE_PATH);

    g_assert_true(qdict_haskey(counters, name));
    return qdict_get_int(counters, name);
}

void function_assert_last_drop(Function *f, const char *counter)
{
    g_autoptr(QDict) reply = qtest_qmp(f->qemu,
        "{'execute': 'qom-get', 'arguments': "
        "{'path': %s, 'property': 'last-drops'}}", DEVICE_PATH);
    const char *last = strrchr(qdict_get_str(reply, "return"), ':');

    g_assert_nonnull(last);
    g_assert_nonnull(strstr(last, counter));
}

uint64_t function_counter_later(Function *f, const char *name)
{
    qtest_clock_step(f->qemu, SCALE_MS);
    return function_counter(f, name);
}

void function_expect_mistakes(Function *f, unsigned count)
{
    f->mistakes += count;
    AWAIT(function_counter(f, "guest-errors") >= f->mistakes);
    g_assert_cmpuint(function_counter(f, "guest-errors"), ==, f->mistakes);
}

void function_set_link(Function *f, bool on)
{
    qtest_qom_set_bool(f->qemu, DEVICE_PATH, "link", on);
}

void function_set_faults(Function *f, const char *rules)
{
    qtest_qmp_assert_success(f->qemu,
        "{'execute': 'qom-set', 'arguments': "
        "{'path': %s, 'property': 'faults', 'value': %s}}", DEVICE_PATH, rules);
}
