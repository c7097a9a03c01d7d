/*
 * What the parts of the RoCEv2 engine share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_ROCE_ENGINE_H
#define HW_RDMA_ROCE_ENGINE_H

#include "qemu/bitops.h"
#include "hw/rdma/roce.h"

typedef enum RoceStep {
    ROCE_STEP_IDLE,
    ROCE_STEP_DONE,
    ROCE_STEP_BLOCKED,  /* by the wire */
} RoceStep;

/* How far @psn is ahead of @base, or behind it. */
static inline int32_t roce_psn_distance(uint32_t psn, uint32_t base)
{
    return sextract32(psn - base, 0, 24);
}

static inline uint32_t roce_packet_count(const RoceQp *qp, uint32_t length)
{
    return length ? DIV_ROUND_UP((uint64_t)length, qp->mtu) : 1;
}

static inline bool roce_awaits_data(const RoceSend *send)
{
    return send->verb >= ROCE_VERB_READ && send->verb <= ROCE_VERB_FETCH_ADD;
}

/* engine.c */
void roce_schedule(RoceQp *qp);
/* 0 stops the timer. */
void roce_set_timer(RoceQp *qp, int64_t delay);
void roce_fail(RoceQp *qp, RoceError error, RoceSide side);
bool roce_has_room(RoceQp *qp, const RocePath *path);
/* Build the headers in engine->frame. Return where the payload goes. */
uint8_t *roce_begin(RoceEngine *engine, const RocePath *path,
                    const RoceHeader *header, RocePacket *built);
/* Send that frame. Return its length. */
size_t roce_transmit(RoceEngine *engine, const RocePath *path,
                     const RoceHeader *header, const RocePacket *built);

/* keys.c. @access is the one right that is needed, or 0 for a local read. */
RoceError roce_memory_check(RoceQp *qp, uint32_t pd, const RoceSge *sge,
                            unsigned access);
RoceError roce_memory_access(RoceQp *qp, uint32_t pd, const RoceSge *sge,
                             unsigned access, void *data, bool write);
uint64_t roce_buffer_length(const RoceBuffer *buffer);
/* The caller has checked that the buffer is long enough. */
RoceError roce_buffer_access(RoceQp *qp, uint32_t pd, const RoceBuffer *buffer,
                             uint32_t offset, void *data, uint32_t len,
                             bool write);
RoceError roce_key_bind(RoceQp *qp, const RoceSend *send);
RoceError roce_key_register(RoceQp *qp, const RoceSend *send);
RoceError roce_key_invalidate(RoceQp *qp, uint32_t key);
void roce_unbind_windows(RoceQp *qp);

/* requester.c */
RoceStep roce_request_step(RoceQp *qp);

/* completer.c */
void roce_complete_finished(RoceQp *qp);
void roce_take_response(RoceQp *qp, const RocePacket *packet);
void roce_timer_expired(RoceQp *qp, int64_t deadline, int64_t now);

/* timeout.c */
void roce_timeout_start(RoceQp *qp);
/* At the QP's deadline, or after an answer. Return true if it has run out. */
bool roce_timeout_step(RoceQp *qp, int64_t deadline, int64_t now);
bool roce_timeout_has_answer(const RoceQp *qp);

/* responder.c */
void roce_take_request(RoceQp *qp, const RocePacket *packet);
void roce_take_datagram(RoceQp *qp, const RocePacket *packet);

/* responses.c */
void roce_queue_read(RoceQp *qp, const RoceHeader *request);
void roce_queue_atomic(RoceQp *qp, uint32_t psn, uint64_t original);
void roce_repeat_response(RoceQp *qp, const RocePacket *packet);
RoceStep roce_response_step(RoceQp *qp);

#endif
