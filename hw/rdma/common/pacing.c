/*
 * When a device's thread wakes. A wake-up costs more than a packet, so streams
 * are taken in batches, while a lone message waits for nothing.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <sys/syscall.h>
#include "qemu/units.h"
#include "worker.h"

#define SLICE_NS            (500 * SCALE_US)
/* A ping-pong sends an acknowledgement and a reply before it hears more. */
#define MAX_UNANSWERED      3
/* With less credit, a sender would stand still for most of a rest. */
#define MIN_RESTING_WINDOW  MiB
#define WORTH_A_REST        6       /* datagrams */
#define GOODWILL            8       /* rests */
#define RETRY_DELAY         1024    /* datagrams */

/*
 * Polling vCPUs keep every core busy. From Linux 6.12, a thread that asks for
 * short time slices gets a core sooner when it wakes. Older hosts ignore this.
 */
void rdma_sim_shorten_slices(void *opaque)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        uint32_t nice, priority;
        uint64_t runtime, deadline, period;
    } attributes;

    if (!syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0)) {
        attributes.runtime = SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

void rdma_sim_wake(RdmaSim *dev)
{
    /* Each further call would signal a sleeping worker again. */
    if (dev->work && !dev->closing && !qatomic_xchg(&dev->pacer.woken, true)) {
        qemu_bh_schedule(dev->work);
    }
}

void rdma_sim_ring(RdmaSim *dev)
{
    /* Pairs with the barrier in on_gather_timer(). */
    qatomic_set_mb(&dev->pacer.rung, true);
    if (!qatomic_read(&dev->pacer.gathering)) {
        rdma_sim_wake(dev);
    }
}

/* A first doorbell is answered at once, and those that follow share a pass. */
void rdma_sim_gather_doorbells(RdmaSim *dev)
{
    RdmaSimPacer *pacer = &dev->pacer;

    if (qatomic_xchg(&pacer->rung, false) && !pacer->gathering) {
        qatomic_set(&pacer->gathering, true);
        timer_mod(dev->gather_timer, qemu_clock_get_ns(QEMU_CLOCK_REALTIME) +
                                     dev->class->gather_ns);
    }
}

bool rdma_sim_defers_flush(RdmaSim *dev)
{
    if (!wire_fabric_is_unflushed(wire_port_fabric(dev->port))) {
        return false;
    }
    if (dev->pacer.unanswered < MAX_UNANSWERED) {
        dev->pacer.unanswered++;
        return false;
    }
    rdma_sim_ring(dev);
    return true;
}

bool rdma_sim_should_rest(RdmaSim *dev, WireBatch batch)
{
    RdmaSimPacer *pacer = &dev->pacer;
    bool is_stream = batch.bytes > batch.datagrams * dev->class->stream_bytes;

    if (!pacer->gathering) {
        pacer->unanswered = 0;
    }
    if (!pacer->resting) {
        pacer->delay -= is_stream ? MIN(pacer->delay, batch.datagrams) : 0;
    } else if (is_stream && batch.datagrams >= WORTH_A_REST) {
        pacer->goodwill = GOODWILL;
    } else if (pacer->goodwill) {
        pacer->goodwill--;
    } else {
        pacer->delay = RETRY_DELAY;
    }
    pacer->resting =
        !pacer->delay && (is_stream || pacer->goodwill) &&
        batch.datagrams < WIRE_RECEIVE_BATCH &&
        wire_fabric_window(wire_port_fabric(dev->port)) >= MIN_RESTING_WINDOW;
    return pacer->resting;
}
