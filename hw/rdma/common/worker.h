/*
 * What the parts of the base device share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_COMMON_WORKER_H
#define HW_RDMA_COMMON_WORKER_H

#include "hw/rdma/device.h"

/* The name for messages: the device's id, or else its type. */
static inline const char *rdma_sim_name(RdmaSim *dev)
{
    return DEVICE(dev)->id ?: object_get_typename(OBJECT(dev));
}

/* device.c, under the BQL */
void rdma_sim_set_pci_link(RdmaSim *dev, bool active);

/* worker.c, under the BQL. Whether no adapter has work to do, or to report. */
bool rdma_sim_all_idle(void);

/* pacing.c. All but the first need the lock. */
void rdma_sim_shorten_slices(void *opaque);
void rdma_sim_gather_doorbells(RdmaSim *dev);
/* Whether the packets of this register access are left to the worker. */
bool rdma_sim_defers_flush(RdmaSim *dev);
/* Whether to leave the socket alone for a while, after this batch. */
bool rdma_sim_should_rest(RdmaSim *dev, WireBatch batch);

/* posted.c. Needs the lock. */
void rdma_sim_land_writes(RdmaSim *dev);

typedef enum RdmaSimFence {
    RDMA_SIM_FENCE_CONTROLLERS, /* what can reset or unplug an adapter */
    RDMA_SIM_FENCE_ALL,         /* and every adapter's registers */
} RdmaSimFence;

/* fence.c. These need the BQL, and a finished machine. */
void rdma_sim_fence_add(RdmaSim *dev);
void rdma_sim_fence_remove(RdmaSim *dev);
void rdma_sim_fence_raise(RdmaSimFence fence);
void rdma_sim_fence_lower(RdmaSimFence fence);

/* guest.c, without the lock. A change of the map closes the windows on RAM. */
void rdma_sim_watch_map(RdmaSim *dev);
void rdma_sim_unwatch_map(RdmaSim *dev);

#endif
