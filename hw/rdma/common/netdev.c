/*
 * A QEMU netdev as a device's cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "netdev.h"
#include "worker.h"

#define MAX_WAITING 256

/*
 * The BQL guards all of this: a device with a netdev runs on the main loop.
 * Frames wait in a queue, as a backend may deliver one while we send, and so
 * hold the device's lock.
 */
struct RdmaNetdev {
    RdmaSim *dev;
    NICState *nic;
    /* Not the device's own, which would make a vCPU lose its accesses. */
    MemReentrancyGuard guard;
    GQueue waiting;
    bool blocked;
};

static RdmaNetdev *netdev_of(NetClientState *client)
{
    return qemu_get_nic_opaque(client);
}

static bool can_receive(NetClientState *client)
{
    return netdev_of(client)->waiting.length < MAX_WAITING;
}

static ssize_t receive(NetClientState *client, const uint8_t *frame, size_t len)
{
    RdmaNetdev *netdev = netdev_of(client);

    if (!can_receive(client)) {
        return 0;
    }
    g_queue_push_tail(&netdev->waiting, g_bytes_new(frame, len));
    rdma_sim_wake(netdev->dev);
    return len;
}

static void link_changed(NetClientState *client)
{
    rdma_sim_wake(netdev_of(client)->dev);
}

static NetClientInfo client_info = {
    .type = NET_CLIENT_DRIVER_NIC,
    .size = sizeof(NICState),
    .can_receive = can_receive,
    .receive = receive,
    .link_status_changed = link_changed,
};

RdmaNetdev *rdma_netdev_new(RdmaSim *dev, NICConf *conf)
{
    RdmaNetdev *netdev = g_new0(RdmaNetdev, 1);

    netdev->dev = dev;
    netdev->nic = qemu_new_nic(&client_info, conf,
                               object_get_typename(OBJECT(dev)),
                               DEVICE(dev)->id, &netdev->guard, netdev);
    qemu_format_nic_info_str(qemu_get_queue(netdev->nic), conf->macaddr.a);
    return netdev;
}

void rdma_netdev_free(RdmaNetdev *netdev)
{
    qemu_del_nic(netdev->nic);
    g_queue_clear_full(&netdev->waiting, (GDestroyNotify)g_bytes_unref);
    g_free(netdev);
}

bool rdma_netdev_is_up(const RdmaNetdev *netdev)
{
    return !qemu_get_queue(netdev->nic)->link_down;
}

bool rdma_netdev_has_room(const RdmaNetdev *netdev)
{
    return !netdev->blocked;
}

static void sent_at_last(NetClientState *client, ssize_t len)
{
    netdev_of(client)->blocked = false;
    rdma_sim_wake(netdev_of(client)->dev);
}

void rdma_netdev_send(RdmaNetdev *netdev, const WirePacket *packet)
{
    /* Another card on a hub does its DMA within this call. */
    rdma_sim_fence_raise(RDMA_SIM_FENCE_ALL);
    if (!qemu_send_packet_async(qemu_get_queue(netdev->nic), packet->data,
                                packet->len, sent_at_last)) {
        netdev->blocked = true;
    }
    rdma_sim_fence_lower(RDMA_SIM_FENCE_ALL);
}

void rdma_netdev_deliver(RdmaNetdev *netdev)
{
    NetClientState *client = qemu_get_queue(netdev->nic);
    bool was_full = !can_receive(client);
    GBytes *frame;

    for (int left = netdev->waiting.length; left; left--) {
        WirePacket packet = { .peer = WIRE_PEER_NETDEV };

        frame = g_queue_peek_head(&netdev->waiting);
        packet.data = g_bytes_get_data(frame, &packet.len);
        if (packet.len && !wire_port_receive(netdev->dev->port, &packet)) {
            break;
        }
        g_bytes_unref(g_queue_pop_head(&netdev->waiting));
    }
    if (was_full) {
        qemu_flush_queued_packets(client);
    }
}
