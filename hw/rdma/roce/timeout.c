/*
 * The acknowledgement timer, which counts only time in which both ends ran
 *
 * A real card never stands still, but a host may not run a QEMU for seconds.
 * So the timeout passes in two halves, each ended by a roll call of the peer.
 * The first shows that it has read our requests, and the second that we have
 * read its replies. A half that ends late, by either's fault, is taken again.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "engine.h"
#include "trace.h"

/* A thread's ordinary wake-up must not make a short timeout late. */
#define LEAST_PATIENCE  (20 * SCALE_MS)

static int64_t half_timeout(const RoceQp *qp)
{
    return DIV_ROUND_UP(qp->timeout, 2);
}

static int64_t patience(const RoceQp *qp)
{
    return MAX(half_timeout(qp), LEAST_PATIENCE);
}

void roce_timeout_start(RoceQp *qp)
{
    qp->timer = (RoceTimer) { };
    roce_set_timer(qp, half_timeout(qp));
}

/* Return true if the timeout has run out. */
static bool end_half(RoceQp *qp, int64_t now)
{
    RoceTimer *timer = &qp->timer;

    if (timer->is_late) {
        timer->excused += now - timer->due + half_timeout(qp);
    } else {
        timer->halves++;
    }
    timer->is_late = false;
    timer->call = (WireCall) { };
    if (timer->halves == 2 || timer->excused >= WIRE_LONGEST_STALL) {
        return true;
    }
    roce_set_timer(qp, half_timeout(qp));
    return false;
}

bool roce_timeout_has_answer(const RoceQp *qp)
{
    const RoceEngine *engine = qp->engine;

    return qp->timer.call.peer && !qp->requester.not_ready &&
           engine->host->call_has_ended(engine->opaque, qp->timer.call);
}

bool roce_timeout_step(RoceQp *qp, int64_t deadline, int64_t now)
{
    RoceEngine *engine = qp->engine;
    RoceTimer *timer = &qp->timer;
    int64_t limit;

    if (!timer->call.peer) {
        timer->due = deadline;
        timer->call = engine->host->call(engine->opaque,
                                         qp->path.destination_mac);
    }
    if (!timer->is_late && now - timer->due >= patience(qp)) {
        trace_roce_stall_wait(qp->number);
        engine->counters[ROCE_STALL_WAITS]++;
        timer->is_late = true;
    }
    limit = timer->due + (timer->is_late ? WIRE_LONGEST_STALL - timer->excused :
                                           patience(qp));
    if (!timer->call.peer || now >= limit || roce_timeout_has_answer(qp)) {
        return end_half(qp, now);
    }
    roce_set_timer(qp, limit - now);
    return false;
}
