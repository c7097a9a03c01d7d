/*
 * The shared receive queues of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

HnsSrq *hns_find_srq(Hns *s, uint32_t id)
{
    return id < ARRAY_SIZE(s->rocee.srqs) ? s->rocee.srqs[id] : NULL;
}

const char *hns_create_srq(Hns *s, HnsMailbox *mailbox)
{
    const uint8_t *context = mailbox->data;
    HnsSrq srq = {
        .pages = hns_page_list(context, SRQC_WQE_ROOT, SRQC_WQE_PAGE_SIZE),
        .index_pages = hns_page_list(context, SRQC_IDX_ROOT,
                                     SRQC_IDX_PAGE_SIZE),
        .queue = {
            .record = hns_get(context, SRQC_RECORD),
            .size = BIT(hns_get(context, SRQC_SHIFT)),
            .entry_size = SGE_SIZE << hns_get(context, SRQC_RQWS),
        },
    };

    if (mailbox->id >= ARRAY_SIZE(s->rocee.srqs) ||
        hns_get(context, SRQC_RQWS) > HNS_SGE_BITS) {
        return "its number, or its count of SGEs, is out of range";
    }
    if (s->rocee.srqs[mailbox->id]) {
        return "it exists";
    }
    memcpy(srq.context, context, CONTEXT_SIZE);
    s->rocee.srqs[mailbox->id] = g_memdup2(&srq, sizeof(srq));
    set_bit(mailbox->id, s->rocee.had_srqs);
    return NULL;
}

const char *hns_modify_srq(Hns *s, HnsMailbox *mailbox)
{
    HnsSrq *srq = hns_find_srq(s, mailbox->id);

    if (!srq) {
        return "no such SRQ";
    }
    hns_merge(srq->context, mailbox, CONTEXT_SIZE);
    return NULL;
}

const char *hns_query_srq(Hns *s, HnsMailbox *mailbox)
{
    HnsSrq *srq = hns_find_srq(s, mailbox->id);

    if (!srq) {
        return "no such SRQ";
    }
    memcpy(mailbox->data, srq->context, CONTEXT_SIZE);
    return NULL;
}

const char *hns_destroy_srq(Hns *s, HnsMailbox *mailbox)
{
    g_autofree HnsSrq *srq = hns_find_srq(s, mailbox->id);

    if (!srq) {
        return "no such SRQ";
    }
    s->rocee.srqs[mailbox->id] = NULL;
    return NULL;
}

void hns_check_srq_limit(Hns *s, HnsSrq *srq, uint32_t id)
{
    HnsWorkQueue *queue = &srq->queue;
    unsigned limit = hns_get(srq->context, SRQC_LIMIT_WL);

    if (limit) {
        hns_read_posted(s, queue);
    }
    if ((uint16_t)(queue->posted - queue->fetched) < limit) {
        hns_set(srq->context, SRQC_LIMIT_WL, 0);
        hns_post_event(s, AE_SRQ_LIMIT_REACH, id);
    }
}
