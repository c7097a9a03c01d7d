/*
 * The base device's QOM type and properties
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_bridge.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_QDEV_PROPERTIES_H
#include "migration/blocker.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/module.h"
#include "qemu/units.h"
#include "worker.h"

#define PM_CAPABILITY       0x40
#define EXPRESS_CAPABILITY  0x70

bool rdma_sim_add_capabilities(RdmaSim *dev, PCIExpLinkSpeed speed,
                               Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(dev);

    /* An endpoint even on the root bus: drivers read the link's speed. */
    if (pci_pm_init(pci, PM_CAPABILITY, errp) < 0 ||
        pcie_cap_init(pci, EXPRESS_CAPABILITY, PCI_EXP_TYPE_ENDPOINT, 0,
                      errp) < 0) {
        return false;
    }
    pci_set_word(pci->config + PM_CAPABILITY + PCI_PM_PMC, PCI_PM_CAP_VER_1_2);
    pci_set_word(pci->config + PM_CAPABILITY + PCI_PM_CTRL,
                 PCI_PM_CTRL_NO_SOFT_RESET);
    pci_set_word(pci->wmask + PM_CAPABILITY + PCI_PM_CTRL,
                 PCI_PM_CTRL_STATE_MASK);
    pcie_cap_flr_init(pci);
    compat_fill_link(pci, QEMU_PCI_EXP_LNK_X16, speed);
    return true;
}

/* The device's thread learns of it before any DMA can fail for it. */
void rdma_sim_write_config(RdmaSim *dev, uint32_t addr, uint32_t value, int len)
{
    if (addr == PCI_COMMAND) {
        rdma_sim_enter(dev);
        dev->disabled = !(value & (PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER));
        rdma_sim_leave(dev);
    }
    pci_default_write_config(&dev->parent_obj, addr, value, len);
}

/*
 * A port that leaves hot-plug to ACPI never reports its link as active, and
 * Linux waits for that after a secondary bus reset.
 */
void rdma_sim_set_pci_link(RdmaSim *dev, bool active)
{
    PCIDevice *port = pci_bridge_get_device(pci_get_bus(&dev->parent_obj));

    if (port && pci_is_express_downstream_port(port)) {
        uint8_t *cap = port->config + port->exp.exp_cap;

        if (pci_get_long(cap + PCI_EXP_LNKCAP) & PCI_EXP_LNKCAP_DLLLARC) {
            pci_set_word_by_mask(cap + PCI_EXP_LNKSTA, PCI_EXP_LNKSTA_DLLLA,
                                 active);
        }
    }
}

static bool get_link(Object *obj, Error **errp)
{
    RdmaSim *dev = RDMA_SIM(obj);

    QEMU_LOCK_GUARD(&dev->lock);
    return dev->port ? wire_port_link(dev->port) : dev->initial_link;
}

static void set_link(Object *obj, bool on, Error **errp)
{
    RdmaSim *dev = RDMA_SIM(obj);

    QEMU_LOCK_GUARD(&dev->lock);
    if (dev->port) {
        wire_port_set_link(dev->port, on);
    } else {
        dev->initial_link = on;
    }
}

static char *get_faults(Object *obj, Error **errp)
{
    RdmaSim *dev = RDMA_SIM(obj);

    QEMU_LOCK_GUARD(&dev->lock);
    return dev->port ? wire_port_rules(dev->port) :
                       g_strdup(dev->initial_faults ?: "");
}

static void change_faults(RdmaSim *dev, const char *rules, bool append,
                          Error **errp)
{
    if (!dev->port) {
        g_autofree char *old = dev->initial_faults;

        dev->initial_faults = g_strjoin(";", append && old ? old : "", rules,
                                        NULL);
        return;
    }
    rdma_sim_enter(dev);
    /* A rule that needs no packet has acted by the time the caller goes on. */
    if (wire_port_set_rules(dev->port, rules, append, errp) && dev->running) {
        wire_port_resume(dev->port);
    }
    rdma_sim_leave(dev);
}

static void set_faults(Object *obj, const char *rules, Error **errp)
{
    change_faults(RDMA_SIM(obj), rules, false, errp);
}

static void add_fault(Object *obj, const char *rules, Error **errp)
{
    change_faults(RDMA_SIM(obj), rules, true, errp);
}

static char *get_last_drops(Object *obj, Error **errp)
{
    RdmaSim *dev = RDMA_SIM(obj);

    QEMU_LOCK_GUARD(&dev->lock);
    return dev->port ? wire_port_last_drops(dev->port) : g_strdup("");
}

static char *get_topology(Object *obj, Error **errp)
{
    return g_strdup(RDMA_SIM(obj)->wire.direct ? "direct" : "switch");
}

static void set_topology(Object *obj, const char *name, Error **errp)
{
    if (DEVICE(obj)->realized) {
        qdev_prop_set_after_realize(DEVICE(obj), "topology", errp);
    } else if (g_str_equal(name, "switch") || g_str_equal(name, "direct")) {
        RDMA_SIM(obj)->wire.direct = g_str_equal(name, "direct");
    } else {
        error_setg(errp, "property 'topology': '%s' is neither 'switch' nor "
                   "'direct'", name);
    }
}

/* Only output visitors come here, and they do not fail. */
static void visit_counter(void *visitor, const char *name, uint64_t value)
{
    visit_type_uint64(visitor, name, &value, &error_abort);
}

static void get_counters(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    RdmaSim *dev = RDMA_SIM(obj);

    if (!visit_start_struct(v, name, NULL, 0, errp)) {
        return;
    }
    if (dev->port) {
        rdma_sim_enter(dev);
        visit_counter(v, "interrupts", dev->interrupts);
        visit_counter(v, "guest-errors", dev->guest_errors);
        visit_counter(v, "not-modelled", dev->not_modelled);
        dev->class->counters(dev, visit_counter, v);
        wire_port_counters(dev->port, visit_counter, v);
        rdma_sim_leave(dev);
    }
    visit_end_struct(v, NULL);
}

static const Property rdma_sim_properties[] = {
    DEFINE_PROP_UINT32("node", RdmaSim, wire.node, 1),
    DEFINE_PROP_STRING("fabric", RdmaSim, wire.fabric),
    DEFINE_PROP_UINT32("socket-buffer", RdmaSim, wire.socket_buffer, 8 * MiB),
    DEFINE_PROP_UINT32("path-mtu", RdmaSim, wire.path_mtu, 0),
    DEFINE_PROP_STRING("pcap", RdmaSim, pcap),
    DEFINE_PROP_UINT32("seed", RdmaSim, seed, 0),
};

static const struct {
    const char *name;
    const char *description;
} descriptions[] = {
    { "node", "This node's place in 'fabric', from 1; gives its default "
              "identity" },
    { "fabric", "Every node's UDP address: HOST:PORT or HOST:FIRST-LAST, "
                "joined by '+'" },
    { "topology", "'switch' (the default), or 'direct' for one cable between "
                  "two nodes" },
    { "socket-buffer", "The most bytes of UDP receive buffer to ask for" },
    { "path-mtu", "The MTU of the path to the peers; 0 asks the host" },
    { "pcap", "A file in which to capture every packet" },
    { "seed", "The seed of fault rules that have none of their own" },
    { "link", "Whether the cable is plugged in; can be set at run time" },
    { "faults", "Fault rules, separated by ';'; setting it at run time "
                "replaces them all" },
    { "add-fault", "Set it to add rules, and keep the state of the others" },
    { "counters", "Packet, drop and rule counters, for qom-get" },
    { "last-drops", "The last packets that were dropped, for qom-get" },
};

static void rdma_sim_class_init(ObjectClass *class, ClassData *data)
{
    DeviceClass *device = DEVICE_CLASS(class);

    set_bit(DEVICE_CATEGORY_NETWORK, device->categories);
    device_class_set_props(device, rdma_sim_properties);
    object_class_property_add_str(class, "topology", get_topology,
                                  set_topology);
    object_class_property_add_bool(class, "link", get_link, set_link);
    object_class_property_add_str(class, "faults", get_faults, set_faults);
    object_class_property_add_str(class, "add-fault", NULL, add_fault);
    object_class_property_add(class, "counters", "dict", get_counters, NULL,
                              NULL, NULL);
    object_class_property_add_str(class, "last-drops", get_last_drops, NULL);
    for (int i = 0; i < ARRAY_SIZE(descriptions); i++) {
        object_class_property_set_description(class, descriptions[i].name,
                                              descriptions[i].description);
    }
}

static void rdma_sim_init(Object *obj)
{
    RdmaSim *dev = RDMA_SIM(obj);

    dev->initial_link = true;
    qemu_mutex_init(&dev->lock);
    qemu_cond_init(&dev->interrupts_sent);
}

static void rdma_sim_finalize(Object *obj)
{
    RdmaSim *dev = RDMA_SIM(obj);

    /* Not sooner: a vCPU may still be on its way into a register handler. */
    g_clear_pointer(&dev->port, wire_port_free);
    /* A device that failed to realize was never closed. */
    migrate_del_blocker(&dev->migration_blocker);
    g_free(dev->initial_faults);
    qemu_cond_destroy(&dev->interrupts_sent);
    qemu_mutex_destroy(&dev->lock);
}

static const TypeInfo rdma_sim_types[] = {
    {
        .name = TYPE_RDMA_SIM,
        .parent = TYPE_PCI_DEVICE,
        .abstract = true,
        .instance_size = sizeof(RdmaSim),
        .instance_init = rdma_sim_init,
        .instance_finalize = rdma_sim_finalize,
        .class_size = sizeof(RdmaSimClass),
        .class_init = rdma_sim_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { }
        },
    },
};

DEFINE_TYPES(rdma_sim_types)
