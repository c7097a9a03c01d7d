/*
 * Posted register writes, which spare a vCPU the wait for the device's lock
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "worker.h"

/* The BQL makes the producers one, and the device's lock the consumers. */
static bool queue_write(RdmaSimPosted *posted, RdmaSimWrite write)
{
    unsigned produced = posted->produced;

    if (produced - qatomic_load_acquire(&posted->consumed) ==
        RDMA_SIM_MAX_POSTED) {
        return false;
    }
    posted->writes[produced % RDMA_SIM_MAX_POSTED] = write;
    qatomic_store_release(&posted->produced, produced + 1);
    return true;
}

void rdma_sim_land_writes(RdmaSim *dev)
{
    RdmaSimPosted *posted = &dev->posted;
    unsigned produced = qatomic_load_acquire(&posted->produced);

    for (unsigned i = posted->consumed; i != produced; i++) {
        const RdmaSimWrite *write = &posted->writes[i % RDMA_SIM_MAX_POSTED];

        write->func(dev, write->offset, write->value, write->size);
    }
    qatomic_store_release(&posted->consumed, produced);
}

void rdma_sim_write(RdmaSim *dev, RdmaSimWrite write, bool may_post)
{
    /* One that landed later would do DMA while the machine is stopped. */
    if (!may_post || !dev->running) {
        qemu_mutex_lock(&dev->lock);
    } else if (qemu_mutex_trylock(&dev->lock)) {
        if (queue_write(&dev->posted, write)) {
            rdma_sim_ring(dev);
            return;
        }
        qemu_mutex_lock(&dev->lock);
    }
    rdma_sim_land_writes(dev);
    write.func(dev, write.offset, write.value, write.size);
    rdma_sim_leave(dev);
}
