/*
 * qtests of the base device among the machine's other parts: IOMMUs, root
 * ports, other network cards, and stop. hns-sim stands for every adapter.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "qobject/qdict.h"
#include "standard-headers/linux/pci_regs.h"
#include "standard-headers/linux/virtio_pci.h"
#include "standard-headers/linux/virtio_ring.h"
#include "hns-driver.h"

#define QP              8
#define ADAPTER         "-device hns-sim,addr=1 "
#define IOMMU           "-device intel-iommu,id=iommu,intremap=on "
#define PORT            "-device pcie-root-port,id=rp,addr=2 " \
    "-global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off "
#define PORT_ADAPTER    "-device hns-sim,bus=rp "
#define PORT_DEVFN      QPCI_DEVFN(2, 0)
#define PORT_BUS        1

/* q35's window on configuration space, and its ACPI eject port. */
#define PCIEXBAR        0x60
#define ECAM            0xb0000000
#define ACPI_EJECT      0x0cc8

/* Intel's VT-d specification, chapter 11. */
#define VTD_GCMD        0xfed90018
#define VTD_RTADDR      0xfed90020
#define VTD_FSTS        0xfed90034
#define VTD_FECTL       0xfed90038
#define VTD_FEADDR      0xfed90040
#define VTD_IRTA        0xfed900b8
#define GCMD_TE         BIT(31)
#define GCMD_SRTP       BIT(30)
#define GCMD_IRE        BIT(25)
#define GCMD_SIRTP      BIT(24)
#define FSTS_PPF        BIT(1)
#define ENTRY_PRESENT   BIT(0)
#define CONTEXT_TT_PASS (2 << 2)
#define CONTEXT_AW_39   1
#define APIC_MSI        0xfee00000
#define MSI_REMAPPABLE  BIT(4)

typedef struct Layout {
    const char *options;
    bool has_port;
    bool is_hot_plugged;
} Layout;

static const Layout behind_iommu = { IOMMU ADAPTER };
static const Layout behind_port = { PORT PORT_ADAPTER, .has_port = true };

static void open_port(Function *f)
{
    g_autofree QPCIDevice *host = qpci_device_find(f->bus, 0);
    g_autofree QPCIDevice *port = qpci_device_find(f->bus, PORT_DEVFN);
    int express = qpci_find_capability(port, PCI_CAP_ID_EXP, 0);

    qpci_config_writel(host, PCIEXBAR, ECAM | 1);
    qpci_config_writeb(port, PCI_SECONDARY_BUS, PORT_BUS);
    qpci_config_writeb(port, PCI_SUBORDINATE_BUS, PORT_BUS);
    qpci_config_writew(port, PCI_MEMORY_BASE, 0xe000);
    qpci_config_writew(port, PCI_MEMORY_LIMIT, 0xfeb0);
    qpci_config_writew(port, express + PCI_EXP_SLTCTL,
                       PCI_EXP_SLTCTL_PWR_IND_ON);
    qpci_device_enable(port);
}

static Hns *start(const Layout *layout)
{
    Hns *d = g_new0(Hns, 1);

    d->f = function_launch(layout->options);
    if (layout->is_hot_plugged) {
        qtest_qmp_assert_success(d->f->qemu,
            "{'execute': 'device_add', 'arguments': "
            "{'driver': 'hns-sim', 'bus': 'rp'}}");
    }
    if (layout->has_port) {
        open_port(d->f);
        function_attach(d->f, PORT_BUS, 0);
    } else {
        function_attach(d->f, 0, 1);
    }
    d->f->bar = qpci_iomap(d->f->pci, 2, NULL);
    d->box = function_alloc(d->f, 4096);
    hns_open_rings(d);
    hns_set_up(d);
    return d;
}

/* After the next cont, the worker receives a message, and interrupts. */
static void stop_with_work_left(Hns *d)
{
    Qp qp = connect_qp(d, QP, false, false);

    post_receive(d, &qp, KEY, 8);
    ring_doorbell(d, DB_CQ_ARM, CQ_ID, 0);
    function_set_running(d->f, false);
    post_send(d, &qp, WQE_OP_SEND, 0, 8);
}

static void expect_work_done(Hns *d)
{
    uint8_t cqe[CQE_SIZE];

    expect_cqe(d, cqe, true, 0, CQE_SUCCESS);
    expect_cqe(d, cqe, false, 0, CQE_SUCCESS);
}

static void write_vector(Hns *d, unsigned vector, int field, uint32_t value)
{
    QPCIDevice *pci = d->f->pci;

    qpci_io_writel(pci, pci->msix_table_bar, pci->msix_table_off +
                   PCI_MSIX_ENTRY_SIZE * vector + field, value);
}

static void aim_vector(Hns *d, unsigned vector, uint32_t address, uint32_t data)
{
    write_vector(d, vector, PCI_MSIX_ENTRY_LOWER_ADDR, address);
    write_vector(d, vector, PCI_MSIX_ENTRY_DATA, data);
}

static void translate_by(Hns *d, uint64_t root_table, uint32_t fault_address)
{
    qtest_writel(d->f->qemu, VTD_FEADDR, fault_address);
    qtest_writel(d->f->qemu, VTD_FECTL, 0);
    qtest_writeq(d->f->qemu, VTD_RTADDR, root_table);
    qtest_writel(d->f->qemu, VTD_GCMD, GCMD_SRTP);
    qtest_writel(d->f->qemu, VTD_GCMD, GCMD_TE);
}

static void expect_worker_to_fault(Hns *d)
{
    function_set_running(d->f, true);
    AWAIT_COUNTER(d->f, "qp-errors", 1);
    g_assert_true(qtest_readl(d->f->qemu, VTD_FSTS) & FSTS_PPF);
}

/* VT-d interrupts from the thread that faults, which must hold the BQL. */
static void test_iommu_fault(const void *opaque)
{
    const Layout *layout = opaque;
    /* Only TCG checks that. The blank BIOS is a harmless loop. */
    g_autofree char *options = g_strconcat("-accel tcg ", layout->options,
                                           NULL);
    g_autoptr(Hns) d = start(&(Layout) {
        options, layout->has_port, layout->is_hot_plugged
    });

    stop_with_work_left(d);
    translate_by(d, function_alloc(d->f, 4096), APIC_MSI);
    expect_worker_to_fault(d);
}

/* On first meeting such an entry, VT-d changes the memory map in mid-DMA. */
static void test_pass_through(void)
{
    g_autoptr(Hns) d = start(&behind_iommu);
    uint64_t root = function_alloc(d->f, 4096);
    uint64_t contexts = function_alloc(d->f, 4096);
    uint64_t entry = contexts + 16 * d->f->pci->devfn;

    stop_with_work_left(d);
    translate_by(d, root, APIC_MSI);
    qtest_writeq(d->f->qemu, root, contexts | ENTRY_PRESENT);
    qtest_writeq(d->f->qemu, entry, CONTEXT_TT_PASS | ENTRY_PRESENT);
    qtest_writeq(d->f->qemu, entry + 8, CONTEXT_AW_39);
    function_set_running(d->f, true);
    expect_work_done(d);
}

static void test_table_on_own_bar(void)
{
    g_autoptr(Hns) d = start(&behind_iommu);

    stop_with_work_left(d);
    translate_by(d, d->f->bar.addr, APIC_MSI);
    expect_worker_to_fault(d);
}

/*
 * The second adapter has an interrupt to send. If the first one's walk read
 * its registers, it would send it then, through an IOMMU that is locked.
 */
static void test_table_on_other_bar(void)
{
    g_autoptr(Hns) d = start(&(Layout) {
        IOMMU "-device hns-sim,id=other,addr=3 " ADAPTER
    });
    Function other_function = *d->f;
    Hns other = { .f = &other_function };
    uint64_t root = function_alloc(d->f, 4096);

    other.f->free_memory = 128 * MiB;
    function_attach(other.f, 0, 3);
    other.f->bar = qpci_iomap(other.f->pci, 2, NULL);
    other.box = function_alloc(other.f, 4096);
    hns_open_rings(&other);
    hns_set_up(&other);

    stop_with_work_left(d);
    connect_qp(&other, QP, false, false);
    translate_by(d, root, APIC_MSI);
    qtest_writeq(d->f->qemu, root, other.f->bar.addr | ENTRY_PRESENT);
    expect_worker_to_fault(d);
    g_free(other.f->pci);
}

static void test_remapping_table_on_bar(void)
{
    g_autoptr(Hns) d = start(&behind_iommu);

    stop_with_work_left(d);
    aim_vector(d, CEQ_VECTOR, APIC_MSI | MSI_REMAPPABLE, 0);
    qtest_writeq(d->f->qemu, VTD_IRTA, d->f->bar.addr);
    qtest_writel(d->f->qemu, VTD_GCMD, GCMD_SIRTP);
    qtest_writel(d->f->qemu, VTD_GCMD, GCMD_IRE);
    function_set_running(d->f, true);
    expect_work_done(d);
    g_assert_true(qtest_readl(d->f->qemu, VTD_FSTS) & FSTS_PPF);
}

static void test_fault_event_at_bar(void)
{
    g_autoptr(Hns) d = start(&behind_iommu);

    stop_with_work_left(d);
    translate_by(d, function_alloc(d->f, 4096), d->f->bar.addr + DOORBELL);
    expect_worker_to_fault(d);
}

/* On a hub, another card receives our frame while we are still sending it. */
static void test_other_card_writes_bar(void)
{
    g_autoptr(Hns) d = start(&(Layout) {
        "-netdev hubport,id=a,hubid=0 -netdev hubport,id=b,hubid=0 "
        "-device hns-sim,addr=1,netdev=a,mac=02:00:00:00:00:09 "
        "-device virtio-net-pci,id=card,addr=3,netdev=b,romfile="
    });
    g_autofree QPCIDevice *card = qpci_device_find(d->f->bus, QPCI_DEVFN(3, 0));
    QPCIBar ports = qpci_iomap(card, 0, NULL);
    QTestState *qemu = d->f->qemu;
    uint64_t ring = function_alloc(d->f, 64 * KiB);
    Qp qp = connect_qp(d, QP, false, false);
    uint64_t available;

    qpci_device_enable(card);
    available = ring + sizeof(struct vring_desc) *
                       qpci_io_readw(card, ports, VIRTIO_PCI_QUEUE_NUM);
    qtest_writeq(qemu, ring, d->f->bar.addr + 0x80000);
    qtest_writel(qemu, ring + offsetof(struct vring_desc, len), 1024);
    qtest_writew(qemu, ring + offsetof(struct vring_desc, flags),
                 VRING_DESC_F_WRITE);
    qtest_writew(qemu, available + offsetof(struct vring_avail, idx), 1);
    qpci_io_writel(card, ports, VIRTIO_PCI_QUEUE_PFN, ring / 4096);
    qpci_io_writeb(card, ports, VIRTIO_PCI_STATUS, 7);

    /* The rule leaves the sending to the worker. */
    function_set_faults(d->f, "delay,ms=1");
    post_send(d, &qp, WQE_OP_WRITE, KEY, 8);
    qtest_clock_step(qemu, SCALE_MS);
    AWAIT(qpci_io_readb(card, ports, VIRTIO_PCI_ISR));
    g_assert_cmpuint(function_counter(d->f, "tx-ipv4-packets"), ==, 1);
}

typedef enum Target {
    SLOT_CONTROL,
    BUS_RESET,
    FUNCTION_RESET,
    EJECT_PORT,
} Target;

/* At a write that would unplug or reset the adapter if a CPU made it. */
static void aim_at(Hns *d, unsigned vector, Target target)
{
    g_autofree QPCIDevice *port = qpci_device_find(d->f->bus, PORT_DEVFN);
    uint32_t port_config = ECAM + (PORT_DEVFN << 12);
    uint32_t own_config = ECAM + (d->f->pci->devfn << 12);

    switch (target) {
    case SLOT_CONTROL:
        aim_vector(d, vector, port_config + PCI_EXP_SLTCTL +
                   qpci_find_capability(port, PCI_CAP_ID_EXP, 0),
                   PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF);
        break;
    case BUS_RESET:
        aim_vector(d, vector, port_config + PCI_INTERRUPT_LINE,
                   PCI_BRIDGE_CTL_BUS_RESET << 16);
        break;
    case FUNCTION_RESET:
        aim_vector(d, vector, own_config + PCI_EXP_DEVCTL +
                   qpci_find_capability(d->f->pci, PCI_CAP_ID_EXP, 0),
                   PCI_EXP_DEVCTL_BCR_FLR);
        break;
    case EJECT_PORT:
        aim_vector(d, vector, ACPI_EJECT, UINT32_MAX);
        break;
    }
}

static void expect_unharmed(Hns *d, uint64_t resets)
{
    g_assert_true(qpci_config_readw(d->f->pci, PCI_COMMAND) ==
                  (PCI_COMMAND_IO | PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER));
    g_assert_cmpuint(function_counter(d->f, "resets"), ==, resets);
}

static void test_message_from_thread(const void *target)
{
    g_autoptr(Hns) d = start(&behind_port);
    uint64_t resets = function_counter(d->f, "resets");
    uint64_t interrupts;

    stop_with_work_left(d);
    aim_at(d, CEQ_VECTOR, GPOINTER_TO_INT(target));
    interrupts = function_counter(d->f, "interrupts");
    function_set_running(d->f, true);
    /* No register is touched, or its handler could send the message. */
    AWAIT(qtest_readl(d->f->qemu, d->cq.page + CQE_SIZE));
    AWAIT_COUNTER(d->f, "interrupts", interrupts + 1);
    expect_unharmed(d, resets);
    expect_work_done(d);
}

static void test_message_from_handler(const void *target)
{
    g_autoptr(Hns) d = start(&behind_port);
    uint64_t resets = function_counter(d->f, "resets");
    uint64_t interrupts = function_counter(d->f, "interrupts");

    aim_at(d, AEQ_VECTOR, GPOINTER_TO_INT(target));
    connect_qp(d, QP, false, false);
    g_assert_cmpuint(function_counter(d->f, "interrupts"), >, interrupts);
    expect_unharmed(d, resets);
}

/* QEMU sends this one itself, outside our code, and so the slot obeys it. */
static void test_message_on_unmask(void)
{
    g_autoptr(Hns) d = start(&behind_port);

    write_vector(d, AEQ_VECTOR, PCI_MSIX_ENTRY_VECTOR_CTRL, 1);
    aim_at(d, AEQ_VECTOR, SLOT_CONTROL);
    connect_qp(d, QP, false, false);
    write_vector(d, AEQ_VECTOR, PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    qtest_qmp_eventwait(d->f->qemu, "DEVICE_DELETED");
    g_assert_cmphex(qpci_config_readw(d->f->pci, PCI_VENDOR_ID), ==, 0xffff);
}

static void fill_pipe(int fd)
{
    for (int i = 0; write(fd, "", 1) == 1; i++) {
        g_assert_cmpint(i, <, MiB);
    }
}

static void empty_pipe(int fd)
{
    char data[4096];

    for (int i = 0; read(fd, data, sizeof(data)) > 0; i++) {
        g_assert_cmpint(i, <, MiB);
    }
}

static unsigned packets_logged(const char *log)
{
    g_autofree char *text = NULL;
    g_auto(GStrv) parts = NULL;

    g_assert_true(g_file_get_contents(log, &text, NULL, NULL));
    parts = g_strsplit(text, "roce_", -1);
    return MAX(g_strv_length(parts), 1) - 1;
}

/*
 * A capture into a full pipe keeps the worker in its lock, so that a doorbell
 * is posted. QEMU's log shows whether its packet was read before the STOP.
 */
static void test_posted_before_stop(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *pcap = g_build_filename(folder, "pcap", NULL);
    g_autofree char *log = g_build_filename(folder, "log", NULL);
    g_autofree char *options = g_strdup_printf(
        "-device hns-sim,addr=1,pcap=%s -D %s -trace roce_send "
        "-trace roce_receive -trace monitor_protocol_event_queue", pcap, log);
    g_autofree char *text = NULL;
    uint8_t wqe[WQE_SIZE] = { WQE_OP_WRITE };
    const char *sent;
    unsigned packets;
    Hns *d;
    Qp qp;
    int fd;

    g_assert_no_errno(mkfifo(pcap, 0600));
    fd = open(pcap, O_RDWR | O_NONBLOCK);
    d = start(&(Layout) { options });
    qp = connect_qp(d, QP + 1, false, false);
    qtest_memwrite(d->f->qemu, qp.sq, wqe, sizeof(wqe));
    stop_with_work_left(d);
    fill_pipe(fd);
    packets = packets_logged(log);
    function_set_running(d->f, true);
    /* No completion comes in this pass if the send was left to the worker. */
    AWAIT(packets_logged(log) > packets);

    qpci_io_writeq(d->f->pci, d->f->bar, DOORBELL,
                   BIT_ULL(32) | DB_SQ << 24 | qp.id);
    qtest_qmp_send(d->f->qemu, "{'execute': 'stop'}");
    settle();
    empty_pipe(fd);
    qobject_unref(qtest_qmp_receive(d->f->qemu));
    g_assert_cmpuint(function_counter(d->f, "tx-writes"), ==, 1);
    g_assert_true(g_file_get_contents(log, &text, NULL, NULL));
    sent = strstr(text, "roce_send to qp 9 ");
    g_assert_nonnull(sent);
    g_assert_nonnull(strstr(sent, "monitor_protocol_event_queue"));

    /* Nothing is lost. */
    function_set_running(d->f, true);
    AWAIT_COUNTER(d->f, "completions", 3);
    hns_close(d);
    close(fd);
    unlink(pcap);
    unlink(log);
    rmdir(folder);
}

static void add_iommu_tests(void)
{
    static const struct {
        const char *path;
        Layout layout;
    } layouts[] = {
        { "/machine/iommu/first", { IOMMU ADAPTER } },
        { "/machine/iommu/last", { ADAPTER IOMMU } },
        { "/machine/iommu/first-with-port", { IOMMU PORT PORT_ADAPTER, true } },
        { "/machine/iommu/last-with-port", { PORT PORT_ADAPTER IOMMU, true } },
        { "/machine/iommu/hot-plug", { PORT IOMMU, true, true } },
    };

    for (int i = 0; i < ARRAY_SIZE(layouts); i++) {
        qtest_add_data_func(layouts[i].path, &layouts[i].layout,
                            test_iommu_fault);
    }
    qtest_add_func("/machine/iommu/pass-through", test_pass_through);
    qtest_add_func("/machine/iommu/table-on-own-bar", test_table_on_own_bar);
    qtest_add_func("/machine/iommu/table-on-other-bar",
                   test_table_on_other_bar);
    qtest_add_func("/machine/iommu/remapping-table-on-bar",
                   test_remapping_table_on_bar);
    qtest_add_func("/machine/iommu/fault-event-at-bar",
                   test_fault_event_at_bar);
}

static void add_message_tests(const char *name, Target target)
{
    g_autofree char *thread = g_strdup_printf("/machine/msi/thread/%s", name);
    g_autofree char *handler = g_strdup_printf("/machine/msi/handler/%s", name);

    qtest_add_data_func(thread, GINT_TO_POINTER(target),
                        test_message_from_thread);
    qtest_add_data_func(handler, GINT_TO_POINTER(target),
                        test_message_from_handler);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_iommu_tests();
    add_message_tests("slot-control", SLOT_CONTROL);
    add_message_tests("bus-reset", BUS_RESET);
    add_message_tests("function-reset", FUNCTION_RESET);
    add_message_tests("eject-port", EJECT_PORT);
    qtest_add_func("/machine/msi/on-unmask", test_message_on_unmask);
    qtest_add_func("/machine/other-card-writes-bar",
                   test_other_card_writes_bar);
#ifdef CONFIG_TRACE_LOG
    qtest_add_func("/machine/posted-before-stop", test_posted_before_stop);
#endif
    return g_test_run();
}
