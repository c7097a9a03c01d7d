/*
 * What every irdma device shares: its BAR, faults, counters and life cycle
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/module.h"
#include "irdma.h"
#include "trace.h"

static const char *const counter_names[IRDMA_COUNTER_COUNT] = {
    [IRDMA_COMMANDS] = "cqp-commands",
    [IRDMA_COMMAND_ERRORS] = "cqp-errors",
    [IRDMA_DEFERRED_COMMANDS] = "cqp-deferred",
    [IRDMA_COMPLETIONS] = "completions",
    [IRDMA_FLUSHED] = "completions-flushed",
    [IRDMA_COMPLETION_EVENTS] = "completion-events",
    [IRDMA_ASYNC_EVENTS] = "async-events",
    [IRDMA_RESETS] = "resets",
    [IRDMA_DROP_COMPLETION] = "drop-completion",
    [IRDMA_DROP_EVENT] = "drop-event",
};

void irdma_reset(Irdma *s)
{
    trace_irdma_reset();
    s->counters[IRDMA_RESETS]++;
    s->lost_cqp |= s->rdma.cqp.size != 0;
    irdma_destroy_cqp(s);
    memset(s->ceq_causes, 0, sizeof(s->ceq_causes));
    s->aeq_cause.mapped = false;
    roce_adapter_reset(&s->adapter);
    s->class->reset(s);
}

static void raise_chosen_event(Irdma *s, int64_t code, int64_t id)
{
    IrdmaQp *qp = irdma_find_qp(s, id);

    if (code == AE_CQ_OPERATION_ERROR && irdma_find_cq(s, id)) {
        irdma_fail_cq(s, irdma_find_cq(s, id));
    } else if (code == AE_SRQ_LIMIT && irdma_find_srq(s, id)) {
        irdma_srq_event(s, id);
    } else if (code != AE_CQ_OPERATION_ERROR && code != AE_SRQ_LIMIT && qp) {
        if (code != AE_QP_SUSPEND_COMPLETE) {
            roce_qp_stop(&qp->roce);
        }
        irdma_qp_event(s, qp, code, AE_SOURCE_SQ);
    } else {
        s->counters[IRDMA_DROP_EVENT]++;
        rdma_sim_explain(irdma_dev(s), "async-event: there is no queue %" PRId64
                         " for event 0x%" PRIx64, id, code);
    }
}

static const WireDeviceFault faults[IRDMA_FAULT_COUNT + 1] = {
    [IRDMA_FAULT_CQP_FAIL] = {
        "cqp-fail", .on_operation = true, .args = { { "code", UINT32_MAX } },
    },
    [IRDMA_FAULT_CQP_STALL] = {
        "cqp-stall", .on_operation = true, .lasting = true,
    },
    [IRDMA_FAULT_CQE_ERROR] = {
        "cqe-error", .on_operation = true, .args = { { "code", UINT32_MAX } },
    },
    [IRDMA_FAULT_ASYNC_EVENT] = {
        "async-event",
        .args = { { "code", 0xfff }, { "id", IRDMA_MAX_CQS - 1 } },
    },
    [IRDMA_FAULT_RESET] = { "reset" },
};

static void inject_fault(void *opaque, int fault, const int64_t *args)
{
    Irdma *s = opaque;

    if (fault == IRDMA_FAULT_RESET) {
        s->class->reset_unasked(s);
    } else {
        raise_chosen_event(s, wire_fault_arg(args[0], AE_LCE_QP_CATASTROPHIC),
                           wire_fault_arg(args[1], s->rdma.last_sender));
    }
}

static const WirePortOps port_ops = {
    .family = &roce_family,
    .faults = faults,
    .deliver = roce_adapter_deliver,
    .is_active = roce_adapter_is_active,
    .fault = inject_fault,
};

static const RoceFrontEnd front_end = {
    .fetch_send = irdma_fetch_send,
    .fetch_receive = irdma_fetch_receive,
    .sent = irdma_sent,
    .received = irdma_received,
    .failed = irdma_qp_failed,
    .drained = irdma_qp_drained,
    .find_page = irdma_find_page,
    .find_group = irdma_find_group,
};

static int64_t irdma_work(RdmaSim *dev)
{
    Irdma *s = container_of(dev, Irdma, adapter.dev);
    int64_t commands = irdma_cqp_work(s);
    int64_t flushes = irdma_flush_work(s);

    s->class->work(s);
    return MIN(MIN(commands, flushes), roce_adapter_work(&s->adapter));
}

static void irdma_counters(RdmaSim *dev, WireCounterFunc *func, void *opaque)
{
    Irdma *s = IRDMA(dev);

    roce_adapter_counters(&s->adapter, func, opaque);
    wire_list_counters(func, opaque, counter_names, s->counters,
                       IRDMA_COUNTER_COUNT);
}

static int register_at(Irdma *s, hwaddr offset)
{
    if (offset == s->class->user_wqealloc) {
        return IRDMA_WQEALLOC;
    }
    for (int reg = IRDMA_REGISTER_COUNT - 1; reg >= 0; reg--) {
        if (s->class->registers[reg] == offset) {
            return reg;
        }
    }
    return -1;
}

static uint64_t bar_read(void *opaque, hwaddr offset, unsigned size)
{
    Irdma *s = opaque;
    int reg = register_at(s, offset);
    uint32_t value;

    rdma_sim_enter(irdma_dev(s));
    value = reg < 0 ? s->class->read(s, offset) : s->rdma.registers[reg];
    rdma_sim_leave(irdma_dev(s));
    return value;
}

static void write_register(void *opaque, hwaddr offset, uint64_t value,
                           unsigned size)
{
    Irdma *s = opaque;
    int reg = register_at(s, offset);

    if (reg < 0) {
        s->class->write(s, offset, value);
    } else {
        irdma_write_register(s, reg, value);
    }
}

static void bar_write(void *opaque, hwaddr offset, uint64_t value,
                      unsigned size)
{
    rdma_sim_write(opaque,
                   (RdmaSimWrite) { write_register, offset, value, size },
                   register_at(opaque, offset) == IRDMA_WQEALLOC);
}

static const MemoryRegionOps bar_ops = {
    .read = bar_read,
    .write = bar_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 4 },
};

void irdma_realize(Irdma *s, uint64_t bar_size, unsigned vectors,
                   unsigned msix_bar, Error **errp)
{
    memory_region_init_io(&s->bar, OBJECT(s), &bar_ops, s, "irdma", bar_size);
    pci_register_bar(PCI_DEVICE(s), 0, PCI_BASE_ADDRESS_SPACE_MEMORY |
                     PCI_BASE_ADDRESS_MEM_TYPE_64 |
                     PCI_BASE_ADDRESS_MEM_PREFETCH, &s->bar);
    roce_adapter_realize(&s->adapter, vectors, msix_bar, errp);
}

static void irdma_reset_hold(Object *obj, ResetType type)
{
    Irdma *s = IRDMA(obj);

    rdma_sim_enter(irdma_dev(s));
    irdma_reset(s);
    if (s->class->power_on && bus_is_in_reset(DEVICE(s)->parent_bus)) {
        s->class->power_on(s);
    }
    rdma_sim_leave(irdma_dev(s));
}

static void irdma_init(Object *obj)
{
    Irdma *s = IRDMA(obj);

    s->class = IRDMA_GET_CLASS(s);
    s->address_handles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    s->groups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void irdma_finalize(Object *obj)
{
    g_hash_table_unref(IRDMA(obj)->address_handles);
    g_hash_table_unref(IRDMA(obj)->groups);
}

static void irdma_class_init(ObjectClass *class, ClassData *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RdmaSimClass *rdma = RDMA_SIM_CLASS(class);

    pci->vendor_id = PCI_VENDOR_ID_INTEL;
    RESETTABLE_CLASS(class)->phases.hold = irdma_reset_hold;
    rdma->port_ops = &port_ops;
    rdma->work = irdma_work;
    rdma->counters = irdma_counters;
    ROCE_ADAPTER_CLASS(class)->front_end = &front_end;
}

static const TypeInfo irdma_types[] = {
    {
        .name = TYPE_IRDMA,
        .parent = TYPE_ROCE_ADAPTER,
        .abstract = true,
        .instance_size = sizeof(Irdma),
        .instance_init = irdma_init,
        .instance_finalize = irdma_finalize,
        .class_size = sizeof(IrdmaClass),
        .class_init = irdma_class_init,
    },
};

DEFINE_TYPES(irdma_types)
