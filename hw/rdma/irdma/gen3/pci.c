/*
 * irdma-gen3-sim: an Intel IPU's PCI function, and its registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_QDEV_PROPERTIES_H
#include "qemu/module.h"
#include "idpf.h"

#define PFGEN_CTRL_PFSWR    0x1
#define PFGEN_RSTAT_DONE    0x1
#define ITR_REGISTERS       3

/* Return the ring that the register belongs to, or NULL. */
static ControlQueue *mailbox_ring(Idpf *s, hwaddr offset, ControlRegister *reg)
{
    hwaddr index = (offset - PF_FW_ARQ) / 4;

    *reg = index % CONTROL_REGISTERS;
    return index < CONTROL_REGISTERS ? &s->fn.arq :
           index < 2 * CONTROL_REGISTERS ? &s->fn.atq : NULL;
}

static bool is_interrupt_register(hwaddr offset)
{
    return (offset - GLINT_DYN_CTL) / IDPF_STRIDE < IDPF_VECTORS &&
           offset % IDPF_STRIDE <= 4 * ITR_REGISTERS;
}

static uint32_t read_register(Irdma *irdma, hwaddr offset)
{
    Idpf *s = container_of(irdma, Idpf, irdma);
    ControlRegister reg;
    ControlQueue *ring = mailbox_ring(s, offset, &reg);

    if (ring) {
        return ring->registers[reg];
    }
    if (offset == PFGEN_RSTAT) {
        return PFGEN_RSTAT_DONE;
    }
    if (offset != PFGEN_CTRL && offset != PF_INT_DIR_OICR_ENA &&
        !is_interrupt_register(offset)) {
        idpf_not_modelled(s, "read of register 0x%" HWADDR_PRIx, offset);
    }
    return 0;
}

static void write_register(Irdma *irdma, hwaddr offset, uint32_t value)
{
    Idpf *s = container_of(irdma, Idpf, irdma);
    ControlRegister reg;
    ControlQueue *ring = mailbox_ring(s, offset, &reg);

    if (is_interrupt_register(offset)) {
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
        idpf_not_modelled(s, "write to register 0x%" HWADDR_PRIx, offset);
    }
}

static void carrier_changed(RoceAdapter *adapter)
{
    Idpf *s = IRDMA_GEN3(adapter);

    s->fn.link_event_owed = true;
    s->fn.link_was_lost |= !adapter->carrier;
    idpf_run_mailbox(s);
}

static void idpf_work(Irdma *irdma)
{
    Idpf *s = container_of(irdma, Idpf, irdma);

    if (s->fn.mailbox_rung) {
        idpf_run_mailbox(s);
    }
    idpf_transmit(s);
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
    irdma_realize(IRDMA(pci), IDPF_BAR_SIZE, IDPF_VECTORS, IDPF_MSIX_BAR, errp);
}

static const Property idpf_properties[] = {
    DEFINE_PROP_BOOL("deferred-cqp", Irdma, deferred_cqp, false),
};

static void idpf_class_init(ObjectClass *class, ClassData *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RoceAdapterClass *adapter = ROCE_ADAPTER_CLASS(class);
    IrdmaClass *irdma = IRDMA_CLASS(class);

    DEVICE_CLASS(class)->desc = "Intel IPU with RDMA (idpf, irdma GEN3)";
    pci->realize = idpf_realize;
    pci->device_id = IDPF_DEVICE_ID;
    adapter->receive_frame = idpf_receive;
    adapter->carrier_changed = carrier_changed;
    irdma->read = read_register;
    irdma->write = write_register;
    irdma->reset_unasked = irdma_reset;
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
