/*
 * irdma's interrupts, and its completion and asynchronous event queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "irdma.h"
#include "trace.h"

#define MAX_CEQ_ENTRIES     0x3fffff
#define MAX_AEQ_ENTRIES     0x7ffff
/* One for every object, which is more than they can raise unanswered. */
#define MAX_WAITING_EVENTS  (2 * IRDMA_MAX_QPS + IRDMA_MAX_CQS + IRDMA_MAX_SRQS)

/* CLEARPBA is ignored: drivers set it after their last look at a queue. */
void irdma_write_dyn_ctl(Irdma *s, unsigned vector, uint32_t value)
{
    if (!FIELD_EX32(value, DYN_CTL, INTENA_MSK)) {
        roce_adapter_enable_vector(&s->adapter, vector,
                                   FIELD_EX32(value, DYN_CTL, INTENA));
    }
    if (FIELD_EX32(value, DYN_CTL, SWINT_TRIG)) {
        roce_adapter_raise(&s->adapter, vector);
    }
}

void irdma_raise_cause(Irdma *s, const IrdmaCause *cause)
{
    if (cause->mapped) {
        roce_adapter_raise(&s->adapter, cause->vector);
    }
}

static uint32_t create_ring(Irdma *s, const IrdmaCommand *command,
                            IrdmaRing *ring, uint32_t most)
{
    uint64_t size = command->q[R_CQP_EQ_SIZE];

    if (!ring || !size || size > most) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its id or size is out of range");
    }
    if (ring->size) {
        return irdma_refuse(s, command, CQP_INVALID_STATE, "it exists");
    }
    *ring = (IrdmaRing) { irdma_command_pages(command), size };
    return CQP_OK;
}

static uint32_t destroy_ring(Irdma *s, const IrdmaCommand *command,
                             IrdmaRing *ring)
{
    if (!ring || !ring->size) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "it does not exist");
    }
    ring->size = 0;
    return CQP_OK;
}

static IrdmaRing *command_ceq(Irdma *s, const IrdmaCommand *command)
{
    unsigned id = ARRAY_FIELD_EX64(command->q, HDR, CEQ_CEQID);

    return id < IRDMA_MAX_CEQS ? &s->rdma.ceqs[id] : NULL;
}

uint32_t irdma_create_ceq(Irdma *s, IrdmaCommand *command)
{
    return create_ring(s, command, command_ceq(s, command), MAX_CEQ_ENTRIES);
}

uint32_t irdma_destroy_ceq(Irdma *s, IrdmaCommand *command)
{
    IrdmaRing *ceq = command_ceq(s, command);
    uint32_t status = destroy_ring(s, command, ceq);

    /* Its entries will never be acknowledged. */
    for (int id = 0; !status && id < IRDMA_MAX_CQS; id++) {
        IrdmaCq *cq = s->rdma.cqs[id];

        if (cq && &s->rdma.ceqs[cq->ceq] == ceq) {
            cq->unacknowledged = cq->event_held = false;
        }
    }
    return status;
}

uint32_t irdma_create_aeq(Irdma *s, IrdmaCommand *command)
{
    uint32_t status = create_ring(s, command, &s->rdma.aeq, MAX_AEQ_ENTRIES);

    if (!status) {
        s->rdma.aeq_free = s->rdma.aeq.size;
    }
    return status;
}

uint32_t irdma_destroy_aeq(Irdma *s, IrdmaCommand *command)
{
    g_queue_clear_full(&s->rdma.events, g_free);
    return destroy_ring(s, command, &s->rdma.aeq);
}

bool irdma_post_ceqe(Irdma *s, const IrdmaCq *cq)
{
    uint64_t entry = cq->cookie & ~IRDMA_VALID;

    trace_irdma_completion_event(cq->id, cq->ceq);
    if (!irdma_ring_push(s, &s->rdma.ceqs[cq->ceq], &entry, 1, 0)) {
        irdma_guest_error(s, "CEQ %u: its ring is not in RAM", cq->ceq);
        s->counters[IRDMA_DROP_EVENT]++;
        return false;
    }
    s->counters[IRDMA_COMPLETION_EVENTS]++;
    irdma_raise_cause(s, &s->ceq_causes[cq->ceq]);
    return true;
}

/* Events wait here for room, as an overflow would reset the function. */
static void write_events(Irdma *s)
{
    while (s->rdma.aeq_free && s->rdma.events.length) {
        g_autofree IrdmaEvent *event = g_queue_pop_head(&s->rdma.events);
        uint64_t entry[2];

        s->class->encode_event(event, entry);
        if (!irdma_ring_push(s, &s->rdma.aeq, entry, ARRAY_SIZE(entry), 1)) {
            irdma_guest_error(s, "the AEQ's ring is not in RAM");
            s->counters[IRDMA_DROP_EVENT]++;
            continue;
        }
        s->rdma.aeq_free--;
        s->counters[IRDMA_ASYNC_EVENTS]++;
        irdma_raise_cause(s, &s->aeq_cause);
    }
}

void irdma_post_event(Irdma *s, const IrdmaEvent *event)
{
    trace_irdma_async_event(event->code, event->source, event->id,
                            event->index);
    if (!s->rdma.aeq.size || s->rdma.events.length == MAX_WAITING_EVENTS) {
        s->counters[IRDMA_DROP_EVENT]++;
        return;
    }
    g_queue_push_tail(&s->rdma.events, g_memdup2(event, sizeof(*event)));
    write_events(s);
}

void irdma_withdraw_events(Irdma *s, const void *owner)
{
    for (GList *link = s->rdma.events.head, *next; link; link = next) {
        next = link->next;
        if (((IrdmaEvent *)link->data)->owner == owner) {
            g_free(link->data);
            g_queue_delete_link(&s->rdma.events, link);
        }
    }
}

void irdma_return_aeqes(Irdma *s, uint32_t count)
{
    s->rdma.aeq_free = MIN((uint64_t)s->rdma.aeq_free + count,
                           s->rdma.aeq.size);
    write_events(s);
}
