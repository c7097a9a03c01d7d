/*
 * The base of every RoCE device: an Ethernet port, and the engine on it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_ROCE_ADAPTER_H
#define HW_RDMA_ROCE_ADAPTER_H

#include "net/net.h"
#include "hw/rdma/bridge.h"
#include "hw/rdma/device.h"
#include "hw/rdma/roce.h"

#define TYPE_ROCE_ADAPTER "roce-adapter"
OBJECT_DECLARE_TYPE(RoceAdapter, RoceAdapterClass, ROCE_ADAPTER)

typedef enum LanCounter {
    LAN_TX_UNICAST,
    LAN_TX_MULTICAST,
    LAN_TX_BROADCAST,
    LAN_TX_BYTES,
    LAN_RX_UNICAST,
    LAN_RX_MULTICAST,
    LAN_RX_BROADCAST,
    LAN_RX_BYTES,
    LAN_LINK_DOWNS,
    LAN_DROP_TX_MALFORMED,
    LAN_DROP_NO_ROUTE,
    LAN_DROP_RX_RUNT,
    LAN_DROP_RX_MAC,
    LAN_DROP_RX_DISABLED,
    LAN_DROP_RX_TOO_LONG,
    LAN_DROP_RX_NO_BUFFER,
    LAN_COUNTER_COUNT,
} LanCounter;

struct RoceAdapter {
    RdmaSim dev;

    NICConf conf;
    uint32_t ack_timeout_ms;

    const RoceAdapterClass *class;
    RoceEngine engine;
    WireBridge bridge;
    bool carrier;
    uint64_t counters[LAN_COUNTER_COUNT];

    /* The subclass keeps these as its guest sets them. */
    uint8_t mac[ROCE_MAC_SIZE];
    bool promiscuous;
    bool rdma_enabled;  /* if not, RoCE frames are like any other */
};

struct RoceAdapterClass {
    RdmaSimClass parent_class;

    const RoceFrontEnd *front_end;
    /* Return LAN_RX_BYTES if the guest got the frame, and else why not. */
    LanCounter (*receive_frame)(RoceAdapter *adapter, const uint8_t *frame,
                                size_t len);
    void (*carrier_changed)(RoceAdapter *adapter);
};

/* Add the capabilities, with MSI-X in a BAR of its own, and start. */
void roce_adapter_realize(RoceAdapter *adapter, unsigned vectors,
                          unsigned msix_bar, Error **errp);

/* For a subclass's WirePortOps and RdmaSimClass. */
bool roce_adapter_deliver(void *opaque, const WirePacket *packet);
int64_t roce_adapter_work(RoceAdapter *adapter);
void roce_adapter_counters(RoceAdapter *adapter, WireCounterFunc *func,
                           void *opaque);

/* Return false, with nothing done, if the sender must try again later. */
bool roce_adapter_send_frame(RoceAdapter *adapter, const uint8_t *frame,
                             size_t len);

#endif
