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

/* A QP's timeout is this many nanoseconds, times a power of two. */
#define ROCE_TIMEOUT_UNIT   4096LL
/* Nothing announces room in a CQ, or a receive posted after a QP's error. */
#define ROCE_FLUSH_INTERVAL (4 * SCALE_MS)

#define LAN_MAX_FRAME   9728
/* Before it is segmented: the longest IP datagram, and its link headers. */
#define LAN_MAX_PACKET  (65536 + 64)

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

/* What a frame's descriptors ask for. */
typedef struct LanOffloads {
    enum { LAN_L4_NONE, LAN_L4_TCP, LAN_L4_SCTP, LAN_L4_UDP } l4;
    bool ip_checksum;
    bool has_vlan;
    bool tunnelled;
    bool segmented;
    bool small_mss;     /* the card takes one of 8 bytes, and not only 64 */
    uint16_t vlan;
    uint16_t mss;
    uint16_t l4_offset;
} LanOffloads;

struct RoceAdapter {
    RdmaSim dev;

    NICConf conf;
    uint32_t ack_timeout_ms;

    const RoceAdapterClass *class;
    RoceEngine engine;
    WireBridge bridge;
    bool carrier;
    uint64_t calls_ended;   /* as the engine last heard */
    uint64_t counters[LAN_COUNTER_COUNT];
    uint64_t enabled_vectors;
    uint64_t pending_vectors;
    struct NetTxPkt *helper;
    GQueue outbox;      /* frames that wait for the wire, as GBytes */
    uint8_t packet[LAN_MAX_PACKET];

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
    /* NULL if the driver polls. */
    void (*carrier_changed)(RoceAdapter *adapter);
};

/* Add the capabilities, with MSI-X in a BAR of its own, and start. */
void roce_adapter_realize(RoceAdapter *adapter, unsigned vectors,
                          unsigned msix_bar, Error **errp);

/* A subclass's reset calls it, with the lock held. */
void roce_adapter_reset(RoceAdapter *adapter);
/* Stop every QP with no last word to its peer, and hand it to @free_qp. */
void roce_adapter_clear_engine(RoceAdapter *adapter,
                               void (*free_qp)(void *opaque, RoceQp *qp));

/* For vectors that a message disables, until the driver has done its work. */
void roce_adapter_raise(RoceAdapter *adapter, unsigned vector);
void roce_adapter_enable_vector(RoceAdapter *adapter, unsigned vector,
                                bool enable);

/* For a subclass's WirePortOps and RdmaSimClass. */
bool roce_adapter_is_active(void *opaque);
bool roce_adapter_deliver(void *opaque, const WirePacket *packet);
int64_t roce_adapter_work(RoceAdapter *adapter);
void roce_adapter_counters(RoceAdapter *adapter, WireCounterFunc *func,
                           void *opaque);

/* Return false, with nothing done, if the sender must try again later. */
bool roce_adapter_send_frame(RoceAdapter *adapter, const uint8_t *frame,
                             size_t len);
void lan_drop_malformed(RoceAdapter *adapter);

/*
 * Sending with offloads. Once the outbox is empty, gather a packet's pieces,
 * which adds to @len, and then make its frames. Gathering fails outside RAM.
 */
bool lan_empty_outbox(RoceAdapter *adapter);
bool lan_gather(RoceAdapter *adapter, size_t *len, uint64_t address,
                size_t size);
void lan_make_frames(RoceAdapter *adapter, size_t len,
                     const LanOffloads *offloads);

#endif
