/*
 * -device hfi-sim: an Omni-Path host fabric interface for Linux's hfi1
 * driver. docs/hfi-sim.md is its manual.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_bridge.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_QDEV_PROPERTIES_H
#include "qapi/error.h"
#include "qemu/module.h"
#include "hfi1.h"

#define PCI_CLASS_FABRIC    0x0208
/* save_pci_variables() expects it here. */
#define MSIX_CAPABILITY     0xb0
/* A bit for each lane that has seen an error, which none does. */
#define PCIE_CFG_SPCIE2     0x150

#define GUID_BASE           0x0011750100000000ULL
/* The driver puts its own GUID index in these. */
#define GUID_RESERVED_BITS  0xc0000000

static bool deliver(void *opaque, const WirePacket *packet)
{
    return hfi1_ingress(opaque, packet);
}

static void to_manager(void *opaque, const WirePacket *packet)
{
    Hfi1 *s = opaque;

    if (!opa_subnet_receive(&s->subnet, packet)) {
        hfi1_drop_packet(s, packet, HFI1_DROP_MANAGER);
    }
    rdma_sim_wake(&s->dev);
}

static bool is_active(void *opaque)
{
    Hfi1 *s = opaque;

    return s->link.logical == OPA_PORT_ACTIVE;
}

static const WireDeviceFault faults[HFI1_FAULT_COUNT + 1] = {
    [HFI1_FAULT_SDMA_ERROR] = {
        "sdma-error", .args = { { "engine", HFI1_SDMA_ENGINES - 1 } },
    },
    [HFI1_FAULT_SEND_HALT] = {
        "send-halt", .args = { { "context", HFI1_CONTEXTS - 1 } },
    },
    [HFI1_FAULT_FREEZE] = { "freeze" },
    [HFI1_FAULT_WITHHOLD_CREDITS] = { "withhold-credits", .lasting = true },
};

/* With no number given, a fault hits the engine or context that sent last. */
static void inject_fault(void *opaque, int fault, const int64_t *args)
{
    Hfi1 *s = opaque;

    switch (fault) {
    case HFI1_FAULT_SDMA_ERROR:
        hfi1_sdma_fail(s, wire_fault_arg(args[0], s->fn.last_engine),
                       R_SEND_DMA_ENG_ERR_STATUS_SDMA_MEM_READ_ERR_MASK);
        break;
    case HFI1_FAULT_SEND_HALT:
        hfi1_pio_halt(s, wire_fault_arg(args[0], s->fn.last_send_context),
                      R_SEND_CTXT_ERR_STATUS_PIO_INCONSISTENT_SOP_ERR_MASK);
        break;
    case HFI1_FAULT_FREEZE:
        hfi1_freeze_on_error(s);
        break;
    }
}

static const WirePortOps port_ops = {
    .family = &opa_family,
    .faults = faults,
    .deliver = deliver,
    .to_manager = to_manager,
    .is_active = is_active,
    .fault = inject_fault,
};

static void manager_send(void *opaque, const WirePacket *packet)
{
    wire_port_loop_back(RDMA_SIM(opaque)->port, packet);
}

static void manager_announce(void *opaque)
{
    wire_fabric_announce(wire_port_fabric(RDMA_SIM(opaque)->port));
}

static int64_t manager_now(void *opaque)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

/* A port that freezes or loses its link refuses too, and is not to blame. */
static void manager_complain(void *opaque, const char *message)
{
    rdma_sim_explain(opaque, "%s", message);
}

static void manager_lacks(void *opaque, const char *message)
{
    rdma_sim_not_modelled(opaque, "%s", message);
}

static const OpaSubnetOps subnet_ops = {
    .send = manager_send,
    .announce = manager_announce,
    .now = manager_now,
    .complain = manager_complain,
    .not_modelled = manager_lacks,
};

static int64_t hfi1_work(RdmaSim *dev)
{
    Hfi1 *s = HFI_SIM(dev);
    int64_t deadline = hfi1_link_work(s);

    hfi1_pio_work(s);
    hfi1_sdma_work(s);
    return deadline;
}

static void hfi1_counters(RdmaSim *dev, WireCounterFunc *func, void *opaque)
{
    wire_list_counters(func, opaque, hfi1_counter_names, HFI_SIM(dev)->counters,
                       HFI1_COUNTER_COUNT);
}

static void hfi1_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                              int len)
{
    Hfi1 *s = HFI_SIM(pci);

    rdma_sim_write_config(&s->dev, addr, value, len);
    s->in_function_reset = true;
    pcie_cap_flr_write_config(pci, addr, value, len);
    s->in_function_reset = false;
}

/* The link comes back at the speed that Link Control 2 asks for. */
static void train_pci_link(PCIDevice *pci)
{
    uint8_t *cap = pci->config + pci->exp.exp_cap;
    unsigned speed = pci_get_word(cap + PCI_EXP_LNKCTL2) & PCI_EXP_LNKCTL2_TLS;

    /* Hardware may take 0 for 2.5 GT/s. */
    speed = MIN(MAX(speed, PCI_EXP_LNKCTL2_TLS_2_5GT),
                PCI_EXP_LNKCTL2_TLS_8_0GT);
    pci_set_word_by_mask(cap + PCI_EXP_LNKSTA, PCI_EXP_LNKSTA_CLS, speed);
}

/* In a reset of the machine, the bridge is reset along with its bus. */
static bool in_secondary_bus_reset(PCIDevice *pci)
{
    PCIDevice *bridge = pci_bridge_get_device(pci_get_bus(pci));

    return bridge && bus_is_in_reset(DEVICE(pci)->parent_bus) &&
           !device_is_in_reset(DEVICE(bridge));
}

static void power_on(Hfi1 *s)
{
    PCIDevice *pci = PCI_DEVICE(s);

    pci_set_word_by_mask(pci->config + pci->exp.exp_cap + PCI_EXP_LNKCTL2,
                         PCI_EXP_LNKCTL2_TLS, PCI_EXP_LNKCTL2_TLS_8_0GT);
    train_pci_link(pci);
    hfi1_chip_power_on(s);
}

static void hfi1_reset_hold(Object *obj, ResetType type)
{
    Hfi1 *s = HFI_SIM(obj);

    rdma_sim_enter(&s->dev);
    if (s->in_function_reset) {
        hfi1_chip_reset(s);
    } else if (in_secondary_bus_reset(PCI_DEVICE(s))) {
        train_pci_link(PCI_DEVICE(s));
        hfi1_chip_bus_reset(s);
    } else {
        power_on(s);
    }
    rdma_sim_leave(&s->dev);
}

static bool choose_identity(Hfi1 *s, Error **errp)
{
    WireConfig *wire = &s->dev.wire;

    if (!s->subnet.managed && !wire->direct) {
        error_setg(errp, "property 'sm': 'off' needs topology=direct, as no "
                   "other manager can configure the switch");
        return false;
    }
    if (s->lid == OPA_LID_MANAGER || s->lid >= OPA_LID_MULTICAST) {
        error_setg(errp, "property 'lid': 0x%x is the manager's (0x%x) or "
                   "past the last unicast LID (0x%x)", s->lid, OPA_LID_MANAGER,
                   OPA_LID_MULTICAST - 1);
        return false;
    }
    if (wire->guid & GUID_RESERVED_BITS) {
        error_setg(errp, "property 'guid': bits 31 and 30 must be clear");
        return false;
    }
    wire->guid = wire->guid ?: GUID_BASE + wire->node;
    wire->address = s->lid ?: wire->node;
    return true;
}

static bool add_bar(Hfi1 *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);

    memory_region_init(&s->bar, OBJECT(s), "hfi1", HFI1_BAR_SIZE);
    memory_region_init_io(&s->csr_region, OBJECT(s), &hfi1_csr_ops, s,
                          "hfi1-csr", HFI1_CSR_SPACE);
    memory_region_init_io(&s->pio_region, OBJECT(s), &hfi1_pio_ops, s,
                          "hfi1-pio", HFI1_BAR_SIZE - TXE_PIO_SEND);
    pci_register_bar(pci, 0, PCI_BASE_ADDRESS_SPACE_MEMORY |
                     PCI_BASE_ADDRESS_MEM_TYPE_64, &s->bar);

    if (msix_init(pci, HFI1_MSIX_VECTORS, &s->bar, 0, HFI1_MSIX_TABLE, &s->bar,
                  0, HFI1_MSIX_PBA, MSIX_CAPABILITY, errp)) {
        return false;
    }
    for (int i = 0; i < HFI1_MSIX_VECTORS; i++) {
        msix_vector_use(pci, i);
    }
    /* Beneath the MSI-X table, which lies among the registers. */
    memory_region_add_subregion_overlap(&s->bar, 0, &s->csr_region, -1);
    memory_region_add_subregion(&s->bar, TXE_PIO_SEND, &s->pio_region);
    return true;
}

/* Each subregion holds a reference to the device, which would never go. */
static void empty_bar(Hfi1 *s)
{
    memory_region_del_subregion(&s->bar, &s->pio_region);
    memory_region_del_subregion(&s->bar, &s->csr_region);
    msix_uninit(PCI_DEVICE(s), &s->bar, &s->bar);
}

static void hfi1_realize(PCIDevice *pci, Error **errp)
{
    Hfi1 *s = HFI_SIM(pci);

    if (!choose_identity(s, errp) ||
        !rdma_sim_add_capabilities(&s->dev, QEMU_PCI_EXP_LNK_8GT, errp) ||
        !add_bar(s, errp)) {
        return;
    }
    if (!rdma_sim_open(&s->dev, NULL, errp)) {
        empty_bar(s);
        return;
    }
    s->csr = g_malloc0(HFI1_CSR_SPACE);
    s->subnet.ops = &subnet_ops;
    s->subnet.opaque = s;
    s->subnet.directory = wire_fabric_directory(wire_port_fabric(s->dev.port));
    s->subnet.direct = s->dev.wire.direct;
    /* A restarted node must not repeat the epoch that its partner knows. */
    s->link.epoch = g_get_real_time();
    pci_word_test_and_set_mask(pci->wmask + pci->exp.exp_cap + PCI_EXP_LNKCTL2,
                               PCI_EXP_LNKCTL2_TLS);
    pci_set_long(pci->wmask + PCIE_CFG_SPCIE2, 0);
    power_on(s);
    rdma_sim_start(&s->dev);
}

static void hfi1_exit(PCIDevice *pci)
{
    Hfi1 *s = HFI_SIM(pci);

    rdma_sim_close(&s->dev);
    empty_bar(s);
    pcie_cap_exit(pci);
}

static void hfi1_finalize(Object *obj)
{
    Hfi1 *s = HFI_SIM(obj);

    hfi1_pio_free_rings(s);
    g_free(s->csr);
}

static const Property hfi1_properties[] = {
    DEFINE_PROP_UINT64("guid", Hfi1, dev.wire.guid, 0),
    DEFINE_PROP_UINT32("lid", Hfi1, lid, 0),
    DEFINE_PROP_BOOL("sm", Hfi1, subnet.managed, true),
    DEFINE_PROP_BOOL("safe-link-timing", Hfi1, safe_link_timing, true),
};

static void hfi1_class_init(ObjectClass *class, ClassData *data)
{
    DeviceClass *device = DEVICE_CLASS(class);
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RdmaSimClass *rdma = RDMA_SIM_CLASS(class);

    device->desc = "Omni-Path host fabric interface (hfi1)";
    pci->realize = hfi1_realize;
    pci->exit = hfi1_exit;
    pci->config_write = hfi1_write_config;
    pci->vendor_id = PCI_VENDOR_ID_INTEL;
    pci->device_id = HFI1_DEVICE_ID;
    pci->revision = HFI1_REVISION;
    pci->class_id = PCI_CLASS_FABRIC;
    RESETTABLE_CLASS(class)->phases.hold = hfi1_reset_hold;
    rdma->port_ops = &port_ops;
    rdma->work = hfi1_work;
    /* Each batch costs the guest an interrupt, so they are long. */
    rdma->gather_ns = 200 * SCALE_US;
    rdma->rest_ns = 600 * SCALE_US;
    rdma->counters = hfi1_counters;

    device_class_set_props(device, hfi1_properties);
    object_class_property_set_description(class, "guid",
        "The port's GUID; 0 derives it from 'node'");
    object_class_property_set_description(class, "lid",
        "The LID that the embedded manager assigns; 0 uses 'node', and one "
        "from 0xc000 up needs 16B packets");
    object_class_property_set_description(class, "sm",
        "The embedded subnet manager; 'off' needs topology=direct and a "
        "manager in a guest");
    object_class_property_set_description(class, "safe-link-timing",
        "Delay link events past the driver's own races; 'off' exposes them");
}

static const TypeInfo hfi1_types[] = {
    {
        .name = TYPE_HFI_SIM,
        .parent = TYPE_RDMA_SIM,
        .instance_size = sizeof(Hfi1),
        .instance_finalize = hfi1_finalize,
        .class_init = hfi1_class_init,
    },
};

DEFINE_TYPES(hfi1_types)
