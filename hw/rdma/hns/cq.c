/*
 * The completion queues of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

HnsCq *hns_find_cq(Hns *s, uint32_t id)
{
    return id < ARRAY_SIZE(s->rocee.cqs) ? s->rocee.cqs[id] : NULL;
}

const char *hns_create_cq(Hns *s, HnsMailbox *mailbox)
{
    const uint8_t *context = mailbox->data;
    HnsCq cq = {
        .id = mailbox->id,
        .ring = {
            hns_page_list(context, CQC_ROOT, CQC_PAGE_SIZE),
            BIT(hns_get(context, CQC_SHIFT)),
            hns_get(context, CQC_CQE_SIZE) ? CQE_SIZE : CQE_PAYLOAD,
        },
        .ceq = hns_get(context, CQC_CEQN),
    };

    if (cq.id >= ARRAY_SIZE(s->rocee.cqs) || cq.ceq >= HNS_CEQS ||
        cq.ring.size > BIT(HNS_CQE_BITS)) {
        return "its number, CEQ or size is out of range";
    }
    if (s->rocee.cqs[cq.id]) {
        return "it exists";
    }
    memcpy(cq.context, context, CONTEXT_SIZE);
    s->rocee.cqs[cq.id] = g_memdup2(&cq, sizeof(cq));
    set_bit(cq.id, s->rocee.had_cqs);
    return NULL;
}

/* The driver changes only the moderation, which the model ignores. */
const char *hns_modify_cq(Hns *s, HnsMailbox *mailbox)
{
    HnsCq *cq = hns_find_cq(s, mailbox->id);

    if (!cq) {
        return "no such CQ";
    }
    hns_merge(cq->context, mailbox, CONTEXT_SIZE);
    return NULL;
}

const char *hns_query_cq(Hns *s, HnsMailbox *mailbox)
{
    HnsCq *cq = hns_find_cq(s, mailbox->id);

    if (!cq) {
        return "no such CQ";
    }
    memcpy(mailbox->data, cq->context, CONTEXT_SIZE);
    return NULL;
}

/* The driver frees QP1 with no word to the device, so a QP goes with its CQ. */
const char *hns_destroy_cq(Hns *s, HnsMailbox *mailbox)
{
    g_autofree HnsCq *cq = hns_find_cq(s, mailbox->id);

    if (!cq) {
        return "no such CQ";
    }
    for (int id = 0; cq->users && id < BIT(HNS_QP_BITS); id++) {
        HnsQp *qp = hns_find_qp(s, id);

        if (qp && (qp->send_cq == cq || qp->receive_cq == cq)) {
            hns_free_qp(s, &qp->roce);
        }
    }
    s->rocee.cqs[cq->id] = NULL;
    return NULL;
}

bool hns_cq_has_room(Hns *s, HnsCq *cq)
{
    HnsRing *ring = &cq->ring;
    uint32_t index;

    if (ring->produced - ring->consumed == ring->size &&
        hns_read_record(s, hns_get(cq->context, CQC_RECORD), &index)) {
        hns_set_consumed(ring, index);
    }
    return !cq->failed && ring->produced - ring->consumed < ring->size;
}

static void fire(Hns *s, HnsCq *cq)
{
    uint8_t entry[EQE_SIZE] = { };

    cq->arming = HNS_DISARMED;
    s->counters[HNS_COMPLETION_EVENTS]++;
    hns_set(entry, CEQE_CQN, cq->id);
    hns_post_eqe(s, cq->ceq, entry);
}

void hns_post_cqe(Hns *s, HnsCq *cq, uint8_t *cqe, bool solicited)
{
    bool room = hns_cq_has_room(s, cq);

    if (room && hns_ring_push(s, &cq->ring, cqe, CQE_OWNER)) {
        if (solicited) {
            cq->after_solicited = cq->ring.produced;
        }
        if (cq->arming == HNS_ARMED || (cq->arming && solicited)) {
            fire(s, cq);
        }
        return;
    }
    s->counters[HNS_DROP_COMPLETION]++;
    if (cq->failed) {
        return;
    }
    if (room) {
        hns_guest_error(s, "CQ %u: its ring is not in RAM", cq->id);
    } else {
        /* The verbs allow for it, and tell the CQ's owner by an event. */
        rdma_sim_explain(hns_dev(s), "CQ %u has overflowed", cq->id);
    }
    cq->failed = true;
    hns_post_event(s, room ? AE_CQ_ACCESS_ERROR : AE_CQ_OVERFLOW, cq->id);
}

/* The kernel never reports a missed event, so arming looks back. */
void hns_ring_cq(Hns *s, HnsCq *cq, const uint8_t *doorbell)
{
    HnsRing *ring = &cq->ring;
    bool solicited = hns_get(doorbell, DB_CQ_SOLICITED);

    if (!hns_set_consumed(ring, hns_get(doorbell, DB_CI))) {
        hns_guest_error(s, "CQ %u: its doorbell names no entry", cq->id);
    } else if (hns_get(doorbell, DB_CMD) == DB_CQ_ARM) {
        cq->arming = solicited ? HNS_ARMED_SOLICITED : HNS_ARMED;
        if (ring->produced - ring->consumed >
            (solicited ? ring->produced - cq->after_solicited : 0)) {
            fire(s, cq);
        }
    }
}
