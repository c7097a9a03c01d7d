/*
 * irdma-gen3-sim: an Intel IPU's PCI function, and its registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "qemu/module.h"
#include "idpf.h"

#define PFGEN_CTRL_PFSWR    0x1
#define PFGEN_RSTAT_DONE    0x1
#define ITR_REGISTERS       3

/* Return the ring that the register belongs to, or NULL. */
static uint32_t *mailbox_ring(Idpf *s, hwaddr offset, IdpfMailboxRegister *reg)
{
    hwaddr index = (offset - PF_FW_ARQ) / 4;

    *reg = index % MAILBOX_REGISTERS;
    return index < MAILBOX_REGISTERS ? s->fn.arq :
           index < 2 * MAILBOX_REGISTERS ? s->fn.atq : NULL;
}

static int rdma_register(hwaddr offset)
{
    for (int reg = IRDMA_REGISTER_COUNT - 1; reg >= 0; reg--) {
        if (idpf_rdma_registers[reg] == offset) {
            return reg;
        }
    }
    return -1;
}

static bool is_interrupt_register(hwaddr offset)
{
    return (offset - GLINT_DYN_CTL) / IDPF_STRIDE < IDPF_VECTORS &&
           offset % IDPF_STRIDE <= 4 * ITR_REGISTERS;
}

static uint32_t read_register(Idpf *s, hwaddr offset)
{
    IdpfMailboxRegister reg;
    uint32_t *ring = mailbox_ring(s, offset, &reg);

    if (ring) {
        return ring[reg];
    }
    if (rdma_register(offset) >= 0) {
        return irdma_read_register(&s->irdma, rdma_register(offset));
    }
    if (offset == PFGEN_RSTAT) {
        return PFGEN_RSTAT_DONE;
    }
    if (offset != PFGEN_CTRL && offset != PF_INT_DIR_OICR_ENA &&
        !is_interrupt_register(offset)) {
        idpf_guest_error(s, "read of 0x%" HWADDR_PRIx ", which is no register",
                         offset);
    }
    return 0;
}

static void write_register(Idpf *s, hwaddr offset, uint32_t value)
{
    IdpfMailboxRegister reg;
    uint32_t *ring = mailbox_ring(s, offset, &reg);

    if (rdma_register(offset) >= 0) {
        irdma_write_register(&s->irdma, rdma_register(offset), value);
    } else if (is_interrupt_register(offset)) {
        /* Throttling is ignored. */
        if (offset % IDPF_STRIDE == 0) {
            irdma_write_dyn_ctl(&s->irdma,
                                (offset - GLINT_DYN_CTL) / IDPF_STRIDE, value);
        }
    } else if (offset == QTX_COMM_DBELL) {
        s->fn.queues[IDPF_QUEUE_TX].tail = value;
        idpf_transmit(s);
    } else if (offset == QRX_BUFFQ_TAIL) {
        s->fn.queues[IDPF_QUEUE_RX_BUFFER].tail = value;
    } else if (ring) {
        idpf_write_mailbox(s, ring, reg, value);
    } else if (offset == PFGEN_CTRL) {
        if (value & PFGEN_CTRL_PFSWR) {
            irdma_reset(&s->irdma);
        }
    } else if (offset != QRX_BUFFQ_TAIL + IDPF_STRIDE &&
               offset != PF_INT_DIR_OICR_ENA) {
        idpf_guest_error(s, "write to 0x%" HWADDR_PRIx ", which is no register",
                         offset);
    }
}

static uint64_t bar_read(void *opaque, hwaddr offset, unsigned size)
{
    Idpf *s = opaque;
    uint32_t value;

    rdma_sim_enter(idpf_dev(s));
    value = read_register(s, offset);
    rdma_sim_leave(idpf_dev(s));
    return value;
}

static void bar_write(void *opaque, hwaddr offset, uint64_t value,
                      unsigned size)
{
    Idpf *s = opaque;

    rdma_sim_enter(idpf_dev(s));
    write_register(s, offset, value);
    rdma_sim_leave(idpf_dev(s));
}

static const MemoryRegionOps bar_ops = {
    .read = bar_read,
    .write = bar_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 4 },
};

static void carrier_changed(RoceAdapter *adapter)
{
    Idpf *s = IRDMA_GEN3(adapter);

    s->fn.link_event_owed = true;
    s->fn.link_was_lost |= !adapter->carrier;
    idpf_run_mailbox(s);
}

static void idpf_work(Irdma *irdma)
{
    idpf_transmit(container_of(irdma, Idpf, irdma));
}

/* The driver takes an empty PF_FW_ARQ length as the sign of a reset. */
static void idpf_reset(Irdma *irdma)
{
    Idpf *s = IRDMA_GEN3(irdma);

    memset(&s->fn, 0, sizeof(s->fn));
    memcpy(s->fn.statistics_base, irdma->adapter.counters,
           sizeof(s->fn.statistics_base));
}

static void idpf_realize(PCIDevice *pci, Error **errp)
{
    Idpf *s = IRDMA_GEN3(pci);

    memory_region_init_io(&s->bar, OBJECT(s), &bar_ops, s, "idpf",
                          IDPF_BAR_SIZE);
    pci_register_bar(pci, 0, PCI_BASE_ADDRESS_SPACE_MEMORY |
                     PCI_BASE_ADDRESS_MEM_TYPE_64 |
                     PCI_BASE_ADDRESS_MEM_PREFETCH, &s->bar);
    roce_adapter_realize(&s->irdma.adapter, IDPF_VECTORS, IDPF_MSIX_BAR, errp);
}

static const Property idpf_properties[] = {
    DEFINE_PROP_BOOL("deferred-cqp", Irdma, deferred_cqp, false),
};

static void idpf_class_init(ObjectClass *class, void *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RoceAdapterClass *adapter = ROCE_ADAPTER_CLASS(class);
    IrdmaClass *irdma = IRDMA_CLASS(class);

    DEVICE_CLASS(class)->desc = "Intel IPU with RDMA (idpf, irdma GEN3)";
    pci->realize = idpf_realize;
    pci->device_id = IDPF_DEVICE_ID;
    adapter->receive_frame = idpf_receive;
    adapter->carrier_changed = carrier_changed;
    irdma->work = idpf_work;
    irdma->reset = idpf_reset;
    idpf_describe_generation(irdma);

    device_class_set_props(DEVICE_CLASS(class), idpf_properties);
    object_class_property_set_description(class, "deferred-cqp",
        "Complete the commands for QPs and keys late, as firmware may");
}

static const TypeInfo idpf_types[] = {
    {
        .name = TYPE_IRDMA_GEN3,
        .parent = TYPE_IRDMA,
        .instance_size = sizeof(Idpf),
        .class_init = idpf_class_init,
    },
};

DEFINE_TYPES(idpf_types)
