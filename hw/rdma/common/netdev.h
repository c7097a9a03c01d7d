/*
 * A QEMU netdev as a device's cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_COMMON_NETDEV_H
#define HW_RDMA_COMMON_NETDEV_H

#include "net/net.h"
#include "hw/rdma/device.h"

RdmaNetdev *rdma_netdev_new(RdmaSim *dev, NICConf *conf);
void rdma_netdev_free(RdmaNetdev *netdev);
bool rdma_netdev_is_up(const RdmaNetdev *netdev);
bool rdma_netdev_has_room(const RdmaNetdev *netdev);
void rdma_netdev_send(RdmaNetdev *netdev, const WirePacket *packet);
/* Offer the port what has arrived. */
void rdma_netdev_deliver(RdmaNetdev *netdev);

#endif
