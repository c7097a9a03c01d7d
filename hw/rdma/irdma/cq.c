/*
 * irdma's completion queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "irdma.h"

#define MIN_ENTRIES 2
#define MAX_ENTRIES (1 << 21)

IrdmaCq *irdma_find_cq(Irdma *s, uint32_t id)
{
    return id < IRDMA_MAX_CQS ? s->rdma.cqs[id] : NULL;
}

static bool is_sized(const IrdmaCommand *command)
{
    return command->q[R_CQP_CQ_SIZE] >= MIN_ENTRIES &&
           command->q[R_CQP_CQ_SIZE] <= MAX_ENTRIES;
}

static void take_ring(IrdmaCq *cq, const IrdmaCommand *command)
{
    cq->ring = (IrdmaRing) {
        irdma_command_pages(command), command->q[R_CQP_CQ_SIZE],
    };
    cq->consumed = 0;
}

uint32_t irdma_create_cq(Irdma *s, IrdmaCommand *command)
{
    const uint64_t *q = command->q;
    IrdmaCq cq = {
        .id = ARRAY_FIELD_EX64(q, HDR, CQ_CQID),
        .entry_size = ARRAY_FIELD_EX64(q, HDR, CQ_AVOIDMEMCNFLCT) ? 64 : 32,
        .ceq = ARRAY_FIELD_EX64(q, HDR, CQ_CEQID),
        .cookie = q[R_CQP_CQ_COOKIE],
        .shadow = q[R_CQP_SHADOW],
        .checks_overflow = ARRAY_FIELD_EX64(q, HDR, CQ_CHKOVERFLOW),
    };

    if (cq.id >= IRDMA_MAX_CQS || cq.ceq >= IRDMA_MAX_CEQS ||
        !is_sized(command)) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its id, CEQ or size is out of range");
    }
    if (s->rdma.cqs[cq.id]) {
        return irdma_refuse(s, command, CQP_INVALID_STATE, "it exists");
    }
    take_ring(&cq, command);
    s->rdma.cqs[cq.id] = g_memdup2(&cq, sizeof(cq));
    set_bit(cq.id, s->rdma.had_cqs);
    return CQP_OK;
}

static IrdmaCq *command_cq(Irdma *s, const IrdmaCommand *command)
{
    return irdma_find_cq(s, ARRAY_FIELD_EX64(command->q, HDR, CQ_CQID));
}

/* Nothing is copied: software drains the old ring before it turns to this. */
uint32_t irdma_modify_cq(Irdma *s, IrdmaCommand *command)
{
    IrdmaCq *cq = command_cq(s, command);
    bool resize = ARRAY_FIELD_EX64(command->q, HDR, CQ_CQRESIZE);

    if (!cq || (resize && !is_sized(command))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "no such CQ, or its size is out of range");
    }
    if (resize) {
        take_ring(cq, command);
        cq->resizes = (cq->resizes + 1) & R_CQ_SHADOW_ARM_SW_CQ_SELECT_MASK;
    }
    return CQP_OK;
}

uint32_t irdma_destroy_cq(Irdma *s, IrdmaCommand *command)
{
    g_autofree IrdmaCq *cq = command_cq(s, command);

    if (!cq) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such CQ");
    }
    irdma_withdraw_events(s, cq);
    s->rdma.cqs[cq->id] = NULL;
    return CQP_OK;
}

/* Until software has caught up with a resize, its index is of an old ring. */
static uint64_t read_shadow(Irdma *s, IrdmaCq *cq)
{
    uint64_t arm, index;

    if (!irdma_read_words_at(s, cq->shadow + A_CQ_SHADOW_ARM, &arm, 1) ||
        !irdma_read_words_at(s, cq->shadow + A_CQ_SHADOW_INDEX, &index, 1)) {
        /* Once, or a flush that waits for room would fill the log. */
        if (!cq->overflowed) {
            irdma_guest_error(s, "CQ %u: its shadow area is not in RAM",
                              cq->id);
            irdma_fail_cq(s, cq);
        }
        return 0;
    }
    if (FIELD_EX64(arm, CQ_SHADOW_ARM, SW_CQ_SELECT) == cq->resizes) {
        cq->consumed = index % cq->ring.size;
    }
    return arm;
}

static bool looks_full(const IrdmaCq *cq, unsigned slots)
{
    uint32_t size = cq->ring.size;

    return cq->checks_overflow &&
           (cq->consumed + size - cq->ring.head - 1) % size < slots;
}

static bool has_room(Irdma *s, IrdmaCq *cq, unsigned slots)
{
    if (looks_full(cq, slots)) {
        read_shadow(s, cq);
    }
    return !looks_full(cq, slots);
}

bool irdma_cq_has_room(Irdma *s, uint32_t id)
{
    IrdmaCq *cq = irdma_find_cq(s, id);

    return cq && !cq->overflowed && has_room(s, cq, 1);
}

/* One event at a time for each CQ, so that a CEQ cannot overflow. */
static void notify(Irdma *s, IrdmaCq *cq)
{
    /* The CCQ names its CEQ before that exists. */
    if (!s->rdma.ceqs[cq->ceq].size) {
        return;
    }
    cq->event_held = cq->unacknowledged;
    if (!cq->unacknowledged) {
        cq->unacknowledged = irdma_post_ceqe(s, cq);
    }
}

static void fire(Irdma *s, IrdmaCq *cq)
{
    cq->armed = cq->armed_solicited = false;
    notify(s, cq);
}

void irdma_fail_cq(Irdma *s, IrdmaCq *cq)
{
    cq->overflowed = true;
    irdma_post_event(s, &(IrdmaEvent) {
        .code = AE_CQ_OPERATION_ERROR,
        .source = AE_SOURCE_CQ,
        .id = cq->id,
        .cookie = cq->cookie,
        .owner = cq,
    });
}

/* In a ring of short entries, the second half takes a slot of its own. */
static unsigned slots_for(const IrdmaCq *cq, const uint64_t *cqe)
{
    return 1 + (cq->entry_size < CQE_WORDS * 8 &&
                ARRAY_FIELD_EX64(cqe, CQE, EXTCQE));
}

static bool write_entry(Irdma *s, IrdmaCq *cq, uint64_t *cqe)
{
    unsigned words = cq->entry_size / 8;

    if (slots_for(cq, cqe) > 1) {
        return irdma_ring_push(s, &cq->ring, cqe, words, R_CQE) &&
               irdma_ring_push(s, &cq->ring, cqe + words, words, R_CQE);
    }
    /* The second half has a valid bit of its own. */
    cqe[R_CQE_EXT] |= cq->ring.odd_lap ? 0 : IRDMA_VALID;
    return irdma_ring_push(s, &cq->ring, cqe, words, R_CQE);
}

void irdma_post_cqe(Irdma *s, uint32_t id, uint64_t *cqe)
{
    IrdmaCq *cq = irdma_find_cq(s, id);
    bool room = cq && !cq->overflowed && has_room(s, cq, slots_for(cq, cqe));

    if (room && write_entry(s, cq, cqe)) {
        if (cq->armed || (cq->armed_solicited &&
                          cqe[R_CQE] & (R_CQE_SOEVENT_MASK |
                                        R_CQE_ERROR_MASK))) {
            fire(s, cq);
        }
        return;
    }
    s->counters[IRDMA_DROP_COMPLETION]++;
    if (!cq || cq->overflowed) {
        return;
    }
    if (room) {
        irdma_guest_error(s, "CQ %u: its ring is not in RAM", id);
    } else if (id == IRDMA_CCQ) {
        irdma_guest_error(s, "the CCQ has overflowed");
    } else {
        /* The verbs allow for it, and tell the CQ's owner by an event. */
        rdma_sim_explain(irdma_dev(s), "CQ %u has overflowed", id);
    }
    irdma_fail_cq(s, cq);
}

void irdma_arm_cq(Irdma *s, uint32_t id)
{
    IrdmaCq *cq = irdma_find_cq(s, id);
    uint64_t arm;

    if (!cq) {
        if (id >= IRDMA_MAX_CQS || !test_bit(id, s->rdma.had_cqs)) {
            irdma_stray_doorbell(s, "CQARM", "CQ", id);
        }
        return;
    }
    arm = read_shadow(s, cq);
    cq->armed = FIELD_EX64(arm, CQ_SHADOW_ARM, ARM_NEXT);
    cq->armed_solicited = FIELD_EX64(arm, CQ_SHADOW_ARM, ARM_NEXT_SE);
    /* irdma_cqp_ce_handler() does not look again after it has armed. */
    if (id == IRDMA_CCQ && cq->armed && cq->consumed != cq->ring.head) {
        fire(s, cq);
    }
}

void irdma_acknowledge_cq(Irdma *s, uint32_t id)
{
    IrdmaCq *cq = irdma_find_cq(s, id);

    if (cq) {
        cq->unacknowledged = false;
        if (cq->event_held) {
            notify(s, cq);
        }
    }
}
