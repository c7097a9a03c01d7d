/*
 * The completion and asynchronous event queues of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"
#include "trace.h"

const char *hns_create_eq(Hns *s, HnsMailbox *mailbox)
{
    unsigned shift = hns_get(mailbox->data, EQC_SHIFT);

    if (mailbox->id > HNS_AEQ || shift > HNS_EQE_BITS) {
        return "its number or size is out of range";
    }
    s->rocee.eqs[mailbox->id] = (HnsRing) {
        hns_page_list(mailbox->data, EQC_ROOT, EQC_PAGE_SIZE), BIT(shift),
        EQE_SIZE,
    };
    s->lost_rocee = false;
    return NULL;
}

const char *hns_destroy_eq(Hns *s, HnsMailbox *mailbox)
{
    if (mailbox->id > HNS_AEQ || !s->rocee.eqs[mailbox->id].size) {
        return "no such queue";
    }
    s->rocee.eqs[mailbox->id] = (HnsRing) { };
    return NULL;
}

static void interrupt_if_due(Hns *s, unsigned eq)
{
    const HnsRing *ring = &s->rocee.eqs[eq];

    if (s->rocee.eq_enabled[eq] && ring->produced != ring->consumed) {
        rdma_sim_interrupt(hns_dev(s), eq == HNS_AEQ ? HNS_VECTOR_AEQ :
                                                       HNS_VECTOR_CEQ + eq);
    }
}

void hns_post_eqe(Hns *s, unsigned eq, uint8_t *entry)
{
    HnsRing *ring = &s->rocee.eqs[eq];

    if (ring->produced - ring->consumed == ring->size ||
        !hns_ring_push(s, ring, entry, EQE_OWNER)) {
        if (!s->lost_rocee) {
            hns_guest_error(s, "EQ %u is absent, full, or not in RAM", eq);
        }
        s->counters[HNS_DROP_EVENT]++;
        return;
    }
    interrupt_if_due(s, eq);
}

void hns_post_event(Hns *s, unsigned type, uint32_t queue)
{
    uint8_t entry[EQE_SIZE] = { };

    trace_hns_async_event(type, queue);
    s->counters[HNS_ASYNC_EVENTS]++;
    hns_set(entry, AEQE_TYPE, type);
    hns_set(entry, AEQE_QUEUE, queue);
    hns_post_eqe(s, HNS_AEQ, entry);
}

void hns_enable_eq(Hns *s, unsigned eq, bool enable)
{
    s->rocee.eq_enabled[eq] = enable;
    interrupt_if_due(s, eq);
}

/* The driver stops after a budget of entries, and counts on an interrupt. */
void hns_ring_eq(Hns *s, const uint8_t *doorbell)
{
    bool is_ceq = hns_get(doorbell, EQ_DB_IS_CEQ);
    unsigned eq = is_ceq ? hns_get(doorbell, EQ_DB_TAG) : HNS_AEQ;

    if (s->lost_rocee) {
        return;
    }
    if ((is_ceq && eq >= HNS_CEQS) ||
        !hns_set_consumed(&s->rocee.eqs[eq], hns_get(doorbell, DB_CI))) {
        hns_guest_error(s, "the doorbell of EQ %u: there is no such queue, or "
                        "no such entry", eq);
        return;
    }
    interrupt_if_due(s, eq);
}
