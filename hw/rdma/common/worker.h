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

#endif
