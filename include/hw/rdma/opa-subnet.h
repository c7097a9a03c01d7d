/*
 * An Omni-Path subnet as one node sees it: the switch's routing, and the
 * embedded subnet manager and administrator
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_OPA_SUBNET_H
#define HW_RDMA_OPA_SUBNET_H

#include "hw/rdma/opa.h"

#define OPA_MAX_GROUPS      46
#define OPA_PORT_INFO_SIZE  242
#define OPA_NO_ROUTE        (-3)    /* unlike any WIRE_PEER_ value */

/* One end of a direct cable. Each try at link-up has a new epoch. */
typedef struct QEMU_PACKED OpaCableEnd {
    uint32_t epoch;         /* 0 while this end is down */
    uint32_t partner;       /* the other end's epoch that it trained with */
    uint8_t idle_message;   /* the latest that its host sent */
    uint8_t planned_down;   /* its host took it down, for the reason below */
    uint8_t down_reason;
} OpaCableEnd;

/* A multicast group that the node is in. Fields are as in its record. */
typedef struct QEMU_PACKED OpaGroup {
    uint8_t join_state;     /* 0 if the slot is free */
    uint8_t mgid_hash[8];
    uint8_t qkey[4];
    uint8_t mtu;
    uint8_t traffic_class;
    uint8_t pkey[2];
    uint8_t rate;
    uint8_t lifetime;
    uint8_t sl_flow_hops[4];
} OpaGroup;

typedef struct QEMU_PACKED OpaAnnouncement {
    OpaCableEnd cable;
    OpaGroup groups[OPA_MAX_GROUPS];
} OpaAnnouncement;

QEMU_BUILD_BUG_ON(sizeof(OpaAnnouncement) > WIRE_ANNOUNCEMENT_SIZE);

static inline OpaAnnouncement *opa_announcement(const WireDirectory *directory,
                                                int node)
{
    return (OpaAnnouncement *)directory->nodes[node].announcement;
}

typedef struct OpaSubnetOps {
    /* Queue a packet for the node's own port. It must not be delivered yet. */
    void (*send)(void *opaque, const WirePacket *packet);
    /* Our own node's announcement has changed. */
    void (*announce)(void *opaque);
    int64_t (*now)(void *opaque);
    /* Explain a step that failed. */
    void (*complain)(void *opaque, const char *message);
    /* Name a request that a real manager would serve. */
    void (*not_modelled)(void *opaque, const char *message);
} OpaSubnetOps;

typedef enum OpaSmStep {
    OPA_SM_IDLE,
    OPA_SM_GET_PORT_INFO,
    OPA_SM_SET_PORT_INFO,
    OPA_SM_SET_BUFFERS,
    OPA_SM_ARM,
    OPA_SM_AWAIT_NEIGHBOR,
    OPA_SM_ACTIVATE,
    OPA_SM_DONE,
} OpaSmStep;

typedef struct OpaSubnet {
    const OpaSubnetOps *ops;
    void *opaque;
    const WireDirectory *directory;
    bool direct;
    bool managed;

    OpaSmStep step;
    uint32_t transaction;
    int64_t deadline;
    int64_t poll_interval;
    uint8_t port_info[OPA_PORT_INFO_SIZE];
    uint32_t assigned_mgids;
} OpaSubnet;

/* The peer for a packet that the node sends, or OPA_NO_ROUTE. */
int opa_subnet_route(const OpaSubnet *subnet, const WirePacket *packet,
                     const OpaHeader *header);

/* Take a packet for WIRE_PEER_MANAGER. Return false if it was of no use. */
bool opa_subnet_receive(OpaSubnet *subnet, const WirePacket *packet);

/* The port has reached Init, or has gone down. */
void opa_subnet_port_up(OpaSubnet *subnet);
void opa_subnet_port_down(OpaSubnet *subnet);

/* Send the request that is due, if any. Return when to call it next. */
int64_t opa_subnet_poll(OpaSubnet *subnet);

#endif
