/*
 * The registers and doorbells of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hns.h"
#include "trace.h"

enum { REGISTER_BAR = 2, QP_BAR = 4 };
#define QP_PAGE_SIZE    (64 * KiB)

#define DOORBELL        0x00230
#define EQ_DOORBELL     0x00238
#define ROCEE_RING      0x07000
#define EQ_ENABLE       0x1300c
#define LAN_VECTOR      0x20000
#define GLOBAL_RESET    0x20a00
#define NIC_RING        0x27000
#define LAN_QUEUE       0x80000
#define RING_SPAN       0x18
#define LAN_QUEUE_SPAN  0x200

static void ring_receives(Hns *s, HnsWorkQueue *queue, uint32_t id,
                          uint16_t posted)
{
    if (!hns_set_posted(queue, posted)) {
        hns_guest_error(s, "receive queue %u: its doorbell's index %u is "
                        "outside it", id, posted);
    }
}

static bool had_queue(const HnsRocee *rocee, unsigned kind, unsigned id)
{
    switch (kind) {
    case DB_SQ:
    case DB_RQ:
        return id < BIT(HNS_QP_BITS) && test_bit(id, rocee->had_qps);
    case DB_SRQ:
        return id < BIT(HNS_SRQ_BITS) && test_bit(id, rocee->had_srqs);
    case DB_CQ:
    case DB_CQ_ARM:
        return id < BIT(HNS_CQ_BITS) && test_bit(id, rocee->had_cqs);
    default:
        return false;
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
    } else if (!s->lost_rocee && !had_queue(&s->rocee, kind, id)) {
        hns_guest_error(s, "a doorbell of kind %u: there is no queue %u", kind,
                        id);
    }
}

static uint32_t read_register(Hns *s, hwaddr offset)
{
    uint32_t value;

    if (offset - ROCEE_RING < RING_SPAN) {
        return hns_read_ring(&s->rocee_ring, offset - ROCEE_RING);
    }
    if (offset - NIC_RING < RING_SPAN) {
        return hns_read_ring(&s->nic_ring, offset - NIC_RING);
    }
    if (offset - LAN_QUEUE < LAN_QUEUE_SPAN &&
        hns_read_lan(s, offset - LAN_QUEUE, &value)) {
        return value;
    }
    /* No reset is ever under way, though the model cannot start that one. */
    if (offset != GLOBAL_RESET && !hns_is_inert_register(offset)) {
        hns_not_modelled(s, "read of register 0x%" HWADDR_PRIx, offset);
    }
    return 0;
}

static uint64_t bar_read(void *opaque, hwaddr offset, unsigned size)
{
    Hns *s = opaque;
    uint32_t value;

    rdma_sim_enter(hns_dev(s));
    value = read_register(s, offset);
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
    } else if (offset - LAN_QUEUE < LAN_QUEUE_SPAN &&
               hns_write_lan(s, offset - LAN_QUEUE, value)) {
        return;
    } else if (offset - EQ_ENABLE <= 4 * HNS_AEQ) {
        hns_enable_eq(s, (offset - EQ_ENABLE) / 4, value & 1);
    } else if (offset == LAN_VECTOR) {
        roce_adapter_enable_vector(&s->adapter, HNS_VECTOR_LAN, value & 1);
    } else if (!hns_is_inert_register(offset)) {
        hns_not_modelled(s, "write to register 0x%" HWADDR_PRIx, offset);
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
    rdma_sim_enter(opaque);
    rdma_sim_not_modelled(opaque, "read of a QP's page");
    rdma_sim_leave(opaque);
    return 0;
}

/* A kernel QP rings at the start of its own page. */
static void qp_page_write(void *opaque, hwaddr offset, uint64_t value,
                          unsigned size)
{
    if (offset % QP_PAGE_SIZE == 0) {
        bar_write(opaque, DOORBELL, value, size);
        return;
    }
    rdma_sim_enter(opaque);
    rdma_sim_not_modelled(opaque, "direct WQEs");
    rdma_sim_leave(opaque);
}

static const MemoryRegionOps qp_page_ops = {
    .read = qp_page_read,
    .write = qp_page_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 8 },
};

void hns_add_bars(Hns *s)
{
    const int type = PCI_BASE_ADDRESS_MEM_TYPE_64 |
                     PCI_BASE_ADDRESS_MEM_PREFETCH;
    PCIDevice *pci = PCI_DEVICE(s);

    memory_region_init_io(&s->registers, OBJECT(s), &register_ops, s, "hns",
                          1 * MiB);
    memory_region_init_io(&s->qp_pages, OBJECT(s), &qp_page_ops, s, "hns-qps",
                          QP_PAGE_SIZE << HNS_QP_BITS);
    pci_register_bar(pci, REGISTER_BAR, type, &s->registers);
    pci_register_bar(pci, QP_BAR, type, &s->qp_pages);
}
