/*
 * irdma's shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "irdma.h"

#define MIN_QUANTA 8

IrdmaSrq *irdma_find_srq(Irdma *s, uint32_t id)
{
    return id < IRDMA_MAX_SRQS ? s->rdma.srqs[id] : NULL;
}

static void take_limit(IrdmaSrq *srq, const IrdmaCommand *command)
{
    if (ARRAY_FIELD_EX64(command->q, HDR, SRQ_ARM_LIMIT_EVENT)) {
        srq->limit = ARRAY_FIELD_EX64(command->q, CQP_SRQ, LIMIT);
    }
}

uint32_t irdma_create_srq(Irdma *s, IrdmaCommand *command)
{
    const uint64_t *q = command->q;
    IrdmaSrq srq = {
        .queue = {
            .pages = irdma_command_pages(command),
            .size = MIN_QUANTA << ARRAY_FIELD_EX64(q, CQP_SRQ, RQSIZE),
            .stride = 1 << ARRAY_FIELD_EX64(q, CQP_SRQ, RQ_WQE_SIZE),
        },
        .pd = ARRAY_FIELD_EX64(q, CQP_SRQ_PD, ID),
        .cookie = q[R_CQP_SRQ_COOKIE],
        .shadow = q[R_CQP_SHADOW],
    };

    if (command->id >= IRDMA_MAX_SRQS) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such SRQ");
    }
    if (s->rdma.srqs[command->id]) {
        return irdma_refuse(s, command, CQP_INVALID_STATE, "it exists");
    }
    take_limit(&srq, command);
    s->rdma.srqs[command->id] = g_memdup2(&srq, sizeof(srq));
    return CQP_OK;
}

uint32_t irdma_modify_srq(Irdma *s, IrdmaCommand *command)
{
    IrdmaSrq *srq = irdma_find_srq(s, command->id);

    if (!srq) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such SRQ");
    }
    take_limit(srq, command);
    return CQP_OK;
}

uint32_t irdma_destroy_srq(Irdma *s, IrdmaCommand *command)
{
    g_autofree IrdmaSrq *srq = irdma_find_srq(s, command->id);

    if (!srq) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such SRQ");
    }
    irdma_withdraw_events(s, srq);
    s->rdma.srqs[command->id] = NULL;
    return CQP_OK;
}

void irdma_srq_event(Irdma *s, uint32_t id)
{
    IrdmaSrq *srq = s->rdma.srqs[id];

    srq->limit = 0;
    irdma_post_event(s, &(IrdmaEvent) {
        .code = AE_SRQ_LIMIT,
        .id = id,
        .cookie = srq->cookie,
        .owner = srq,
    });
}

void irdma_check_srq_limit(Irdma *s, uint32_t id)
{
    const IrdmaSrq *srq = s->rdma.srqs[id];
    const IrdmaWorkQueue *queue = &srq->queue;
    uint64_t posted;

    if (!srq->limit) {
        return;
    }
    if (!irdma_read_words_at(s, srq->shadow, &posted, 1)) {
        irdma_guest_error(s, "SRQ %u: its shadow area is not in RAM", id);
    } else if ((posted * queue->stride - queue->fetched) % queue->size <
               srq->limit * queue->stride) {
        irdma_srq_event(s, id);
    }
}
