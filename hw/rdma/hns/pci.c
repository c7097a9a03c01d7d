/*
 * hns-sim: the PCI function, with its faults and counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_QDEV_PROPERTIES_H
#include "qemu/module.h"
#include "hns.h"
#include "trace.h"

#define VENDOR_ID       0x19e5
#define DEVICE_ID       0xa226
#define REVISION_HIP09  0x30
#define MSIX_BAR        0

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

void hns_reset_function(Hns *s)
{
    trace_hns_reset();
    s->counters[HNS_RESETS]++;
    s->lost_rocee |= s->rocee.eqs[HNS_AEQ].size != 0;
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
    int64_t type = wire_fault_arg(args[0], AE_WQ_CATAS_ERROR);
    int64_t id = wire_fault_arg(args[1], s->rocee.last_sender);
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
    wire_list_counters(func, opaque, counter_names, s->counters,
                       HNS_COUNTER_COUNT);
}

static void hns_realize(PCIDevice *pci, Error **errp)
{
    Hns *s = HNS(pci);

    hns_add_bars(s);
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

static void hns_class_init(ObjectClass *class, ClassData *data)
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
