/*
 * hns-sim: the PCI function, its registers and its doorbells
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "qemu/module.h"
#include "qemu/units.h"
#include "hns.h"
#include "trace.h"

#define VENDOR_ID       0x19e5
#define DEVICE_ID       0xa226
#define REVISION_HIP09  0x30
enum { MSIX_BAR, REGISTER_BAR = 2, QP_BAR = 4 };
#define QP_PAGE_SIZE    (64 * KiB)

#define DOORBELL        0x00230
#define EQ_DOORBELL     0x00238
#define ROCEE_RING      0x07000
#define EQ_ENABLE       0x1300c
#define LAN_VECTOR      0x20000
#define NIC_RING        0x27000
#define LAN_QUEUE       0x80000
#define RING_SPAN       0x18
#define LAN_QUEUE_SPAN  0x200

static const char *const counter_names[HNS_COUNTER_COUNT] = {
    [HNS_MAILBOX_COMMANDS] = "mailbox-commands",
    [HNS_MAILBOX_ERRORS] = "mailbox-errors",
    [HNS_COMPLETIONS] = "completions",
    [HNS_FLUSHED] = "completions-flushed",
    [HNS_COMPLETION_EVENTS] = "completion-events",
    [HNS_ASYNC_EVENTS] = "async-events",
    [HNS_CQE_INLINE] = "rx-cqe-inline",
    [HNS_RQ_INLINE] = "rx-rq-inline",
    [HNS_RESETS] = "resets",
    [HNS_DROP_COMPLETION] = "drop-completion",
    [HNS_DROP_EVENT] = "drop-event",
};

static void ring_receives(Hns *s, HnsWorkQueue *queue, uint32_t id,
                          uint16_t posted)
{
    if (!hns_set_posted(queue, posted)) {
        hns_guest_error(s, "receive queue %u: its doorbell's index %u is "
                        "outside it", id, posted);
    }
}

static void ring_doorbell(Hns *s, const uint8_t *doorbell)
{
    unsigned kind = hns_get(doorbell, DB_CMD), id = hns_get(doorbell, DB_TAG);
    uint16_t posted = hns_get(doorbell, DB_PI);
    HnsQp *qp = kind <= DB_RQ ? hns_find_qp(s, id) : NULL;

    trace_hns_doorbell(kind, id, posted);
    if (kind == DB_SQ && qp) {
        hns_ring_sq(s, qp, posted);
    } else if (qp) {
        ring_receives(s, &qp->rq, id, posted);
    } else if (kind == DB_SRQ && hns_find_srq(s, id)) {
        ring_receives(s, &hns_find_srq(s, id)->queue, id, posted);
    } else if ((kind == DB_CQ || kind == DB_CQ_ARM) && hns_find_cq(s, id)) {
        hns_ring_cq(s, hns_find_cq(s, id), doorbell);
    } else {
        hns_guest_error(s, "a doorbell of kind %u: there is no queue %u", kind,
                        id);
    }
}

/* Errors and resets are never reported, as the other registers read 0. */
static uint64_t bar_read(void *opaque, hwaddr offset, unsigned size)
{
    Hns *s = opaque;
    uint32_t value;

    rdma_sim_enter(hns_dev(s));
    value = offset - ROCEE_RING < RING_SPAN ?
                hns_read_ring(&s->rocee_ring, offset - ROCEE_RING) :
            offset - NIC_RING < RING_SPAN ?
                hns_read_ring(&s->nic_ring, offset - NIC_RING) :
            offset - LAN_QUEUE < LAN_QUEUE_SPAN ?
                hns_read_lan(s, offset - LAN_QUEUE) : 0;
    rdma_sim_leave(hns_dev(s));
    return value;
}

static void write_register(void *opaque, hwaddr offset, uint64_t value,
                           unsigned size)
{
    Hns *s = opaque;
    uint8_t doorbell[8];

    stq_le_p(doorbell, value);
    if (offset - DOORBELL < 2 * sizeof(doorbell) && size != sizeof(doorbell)) {
        hns_guest_error(s, "a doorbell must be one write of 8 bytes");
    } else if (offset == DOORBELL) {
        ring_doorbell(s, doorbell);
    } else if (offset == EQ_DOORBELL) {
        hns_ring_eq(s, doorbell);
    } else if (offset - ROCEE_RING < RING_SPAN) {
        hns_write_ring(s, &s->rocee_ring, offset - ROCEE_RING, value);
    } else if (offset - NIC_RING < RING_SPAN) {
        hns_write_ring(s, &s->nic_ring, offset - NIC_RING, value);
    } else if (offset - LAN_QUEUE < LAN_QUEUE_SPAN) {
        hns_write_lan(s, offset - LAN_QUEUE, value);
    } else if (offset - EQ_ENABLE <= 4 * HNS_AEQ) {
        hns_enable_eq(s, (offset - EQ_ENABLE) / 4, value & 1);
    } else if (offset == LAN_VECTOR) {
        roce_adapter_enable_vector(&s->adapter, HNS_VECTOR_LAN, value & 1);
    }
}

static void bar_write(void *opaque, hwaddr offset, uint64_t value,
                      unsigned size)
{
    uint8_t doorbell[8];

    stq_le_p(doorbell, value);
    rdma_sim_write(opaque,
                   (RdmaSimWrite) { write_register, offset, value, size },
                   offset == DOORBELL && hns_get(doorbell, DB_CMD) == DB_SQ);
}

static const MemoryRegionOps register_ops = {
    .read = bar_read,
    .write = bar_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 8 },
};

static uint64_t qp_page_read(void *opaque, hwaddr offset, unsigned size)
{
    return 0;
}

/* A kernel QP rings at the start of its own page. */
static void qp_page_write(void *opaque, hwaddr offset, uint64_t value,
                          unsigned size)
{
    if (offset % QP_PAGE_SIZE == 0) {
        bar_write(opaque, DOORBELL, value, size);
    }
}

static const MemoryRegionOps qp_page_ops = {
    .read = qp_page_read,
    .write = qp_page_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 8 },
};

void hns_reset_function(Hns *s)
{
    trace_hns_reset();
    s->counters[HNS_RESETS]++;
    hns_clear_rocee(s);
    s->lan = (HnsLan) { };
    roce_adapter_reset(&s->adapter);
}

static void hns_reset_hold(Object *obj, ResetType type)
{
    Hns *s = HNS(obj);

    rdma_sim_enter(hns_dev(s));
    hns_reset_function(s);
    s->nic_ring = s->rocee_ring = (HnsCommandRing) { };
    rdma_sim_leave(hns_dev(s));
}

static const WireDeviceFault faults[HNS_FAULT_COUNT + 1] = {
    [HNS_FAULT_MAILBOX_FAIL] = { "mailbox-fail", .on_operation = true },
    [HNS_FAULT_ASYNC_EVENT] = {
        "async-event",
        .args = { { "code", UINT8_MAX }, { "id", BIT(HNS_CQ_BITS) - 1 } },
    },
};

static void raise_chosen_event(void *opaque, int fault, const int64_t *args)
{
    Hns *s = opaque;
    int64_t type = args[0] == WIRE_FAULT_ARG_UNSET ? AE_WQ_CATAS_ERROR :
                                                     args[0];
    int64_t id = args[1] == WIRE_FAULT_ARG_UNSET ? s->rocee.last_sender :
                                                   args[1];
    HnsQp *qp = hns_find_qp(s, id);

    if (qp && type >= AE_WQ_CATAS_ERROR && type <= AE_ACCESS_ERROR) {
        roce_qp_stop(&qp->roce);
    }
    hns_post_event(s, type, id);
}

static const WirePortOps port_ops = {
    .family = &roce_family,
    .faults = faults,
    .deliver = roce_adapter_deliver,
    .is_active = roce_adapter_is_active,
    .fault = raise_chosen_event,
};

/* The driver cannot attach a QP to a group. */
static unsigned find_group(void *opaque, const RocePath *path, uint32_t *qps)
{
    return 0;
}

/* It has no SQD state, so no QP is ever drained. */
static const RoceFrontEnd front_end = {
    .fetch_send = hns_fetch_send,
    .fetch_receive = hns_fetch_receive,
    .sent = hns_sent,
    .received = hns_received,
    .failed = hns_qp_failed,
    .find_page = hns_find_page,
    .find_group = find_group,
};

static int64_t hns_work(RdmaSim *dev)
{
    Hns *s = container_of(dev, Hns, adapter.dev);
    int64_t flushes = hns_flush_work(s);

    hns_transmit(s);
    return MIN(flushes, roce_adapter_work(&s->adapter));
}

static void hns_counters(RdmaSim *dev, WireCounterFunc *func, void *opaque)
{
    Hns *s = HNS(dev);

    roce_adapter_counters(&s->adapter, func, opaque);
    for (int i = 0; i < HNS_COUNTER_COUNT; i++) {
        func(opaque, counter_names[i], s->counters[i]);
    }
}

static void hns_realize(PCIDevice *pci, Error **errp)
{
    const int type = PCI_BASE_ADDRESS_MEM_TYPE_64 |
                     PCI_BASE_ADDRESS_MEM_PREFETCH;
    Hns *s = HNS(pci);

    memory_region_init_io(&s->registers, OBJECT(s), &register_ops, s, "hns",
                          1 * MiB);
    memory_region_init_io(&s->qp_pages, OBJECT(s), &qp_page_ops, s, "hns-qps",
                          QP_PAGE_SIZE << HNS_QP_BITS);
    pci_register_bar(pci, REGISTER_BAR, type, &s->registers);
    pci_register_bar(pci, QP_BAR, type, &s->qp_pages);
    roce_adapter_realize(&s->adapter, HNS_VECTORS, MSIX_BAR, errp);
}

static void hns_init(Object *obj)
{
    HNS(obj)->mpts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void hns_finalize(Object *obj)
{
    g_hash_table_unref(HNS(obj)->mpts);
}

static const Property hns_properties[] = {
    DEFINE_PROP_BOOL("cqe-inline", Hns, cqe_inline, true),
    DEFINE_PROP_BOOL("rq-inline", Hns, rq_inline, true),
};

static void hns_class_init(ObjectClass *class, void *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RdmaSimClass *rdma = RDMA_SIM_CLASS(class);

    DEVICE_CLASS(class)->desc = "HiSilicon HIP09 with RDMA (hns3, hns-roce)";
    RESETTABLE_CLASS(class)->phases.hold = hns_reset_hold;
    pci->realize = hns_realize;
    pci->vendor_id = VENDOR_ID;
    pci->device_id = DEVICE_ID;
    pci->revision = REVISION_HIP09;
    rdma->port_ops = &port_ops;
    rdma->work = hns_work;
    rdma->counters = hns_counters;
    ROCE_ADAPTER_CLASS(class)->front_end = &front_end;
    ROCE_ADAPTER_CLASS(class)->receive_frame = hns_receive;

    device_class_set_props(DEVICE_CLASS(class), hns_properties);
    object_class_property_set_description(class, "cqe-inline",
        "Offer to put a received message of up to 32 bytes inside its CQE");
    object_class_property_set_description(class, "rq-inline",
        "Offer to put a received message that fits inside its own WQE");
}

static const TypeInfo hns_types[] = {
    {
        .name = TYPE_HNS,
        .parent = TYPE_ROCE_ADAPTER,
        .instance_size = sizeof(Hns),
        .instance_init = hns_init,
        .instance_finalize = hns_finalize,
        .class_init = hns_class_init,
    },
};

DEFINE_TYPES(hns_types)
