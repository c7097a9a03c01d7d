/*
 * The base of every RoCE device: an Ethernet port, and the engine on it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_QDEV_PROPERTIES_H
#include COMPAT_QDEV_PROPERTIES_SYSTEM_H
#include "net/eth.h"
#include "qapi/error.h"
#include "qemu/module.h"
#include "qemu/units.h"
#include "hw/rdma/roce-adapter.h"
#include "hw/net/net_tx_pkt.h"

/* Locally administered. The last octet is the node's number. */
static const MACAddr default_mac = { { 0x02, 0x68, 0x66, 0x69, 0x00, 0x00 } };

/* A netdev has no credits, and its far end may have a small socket buffer. */
#define FABRIC_WINDOW   512
#define NETDEV_WINDOW   32

static const char *const lan_counter_names[LAN_COUNTER_COUNT] = {
    [LAN_TX_UNICAST] = "tx-lan-unicast",
    [LAN_TX_MULTICAST] = "tx-lan-multicast",
    [LAN_TX_BROADCAST] = "tx-lan-broadcast",
    [LAN_TX_BYTES] = "tx-lan-bytes",
    [LAN_RX_UNICAST] = "rx-lan-unicast",
    [LAN_RX_MULTICAST] = "rx-lan-multicast",
    [LAN_RX_BROADCAST] = "rx-lan-broadcast",
    [LAN_RX_BYTES] = "rx-lan-bytes",
    [LAN_LINK_DOWNS] = "link-downs",
    [LAN_DROP_TX_MALFORMED] = "drop-tx-lan-malformed",
    [LAN_DROP_NO_ROUTE] = "drop-no-route",
    [LAN_DROP_RX_RUNT] = "drop-rx-runt",
    [LAN_DROP_RX_MAC] = "drop-rx-mac",
    [LAN_DROP_RX_DISABLED] = "drop-rx-lan-disabled",
    [LAN_DROP_RX_TOO_LONG] = "drop-rx-lan-too-long",
    [LAN_DROP_RX_NO_BUFFER] = "drop-rx-lan-no-buffer",
};

static WireFabric *fabric_of(RoceAdapter *adapter)
{
    return wire_port_fabric(adapter->dev.port);
}

static WireDirectory *directory_of(RoceAdapter *adapter)
{
    return wire_fabric_directory(fabric_of(adapter));
}

static bool is_other_node(RoceAdapter *adapter, int peer)
{
    return peer > 0 && peer != directory_of(adapter)->self;
}

static bool is_ours(const RoceAdapter *adapter, const uint8_t *mac)
{
    return !memcmp(mac, adapter->mac, ETH_ALEN);
}

static int route(RoceAdapter *adapter, const uint8_t *mac)
{
    const WireDirectory *directory = directory_of(adapter);

    if (is_ours(adapter, mac)) {
        return directory->self;
    }
    if (adapter->dev.netdev) {
        return WIRE_PEER_NETDEV;
    }
    if (adapter->dev.wire.direct) {
        return wire_far_end(directory);
    }
    return wire_bridge_route(&adapter->bridge, directory, mac);
}

static bool has_peers(RoceAdapter *adapter)
{
    const WireDirectory *directory = directory_of(adapter);

    for (int node = 1; node <= directory->count; node++) {
        if (node != directory->self && directory->nodes[node].present) {
            return true;
        }
    }
    return false;
}

static void drop_frame(RoceAdapter *adapter, LanCounter reason,
                       const WirePacket *packet)
{
    adapter->counters[reason]++;
    wire_port_note_dropped_packet(adapter->dev.port, lan_counter_names[reason],
                                  packet);
}

void lan_drop_malformed(RoceAdapter *adapter)
{
    adapter->counters[LAN_DROP_TX_MALFORMED]++;
    wire_port_note_drop(adapter->dev.port,
                        lan_counter_names[LAN_DROP_TX_MALFORMED], NULL);
}

static bool put_on_wire(RoceAdapter *adapter, const uint8_t *frame, size_t len)
{
    WirePacket packet = { frame, len, .peer = route(adapter, frame) };

    if (!wire_port_send(adapter->dev.port, &packet)) {
        return false;
    }
    if (packet.peer == WIRE_PEER_ALL && !is_multicast_ether_addr(frame) &&
        !has_peers(adapter)) {
        drop_frame(adapter, LAN_DROP_NO_ROUTE, &packet);
    }
    return true;
}

/* @first is the unicast counter of a direction. */
static void count_frame(RoceAdapter *adapter, LanCounter first,
                        const uint8_t *frame, size_t len)
{
    adapter->counters[first + is_multicast_ether_addr(frame) +
                      is_broadcast_ether_addr(frame)]++;
    adapter->counters[first + LAN_TX_BYTES] += len;
}

bool roce_adapter_send_frame(RoceAdapter *adapter, const uint8_t *frame,
                             size_t len)
{
    if (len < ETH_HLEN || len > WIRE_MAX_PACKET) {
        lan_drop_malformed(adapter);
        return true;
    }
    if (!put_on_wire(adapter, frame, len)) {
        return false;
    }
    count_frame(adapter, LAN_TX_UNICAST, frame, len);
    return true;
}

static LanCounter take_frame(RoceAdapter *adapter, const WirePacket *packet)
{
    const uint8_t *frame = packet->data;
    LanCounter outcome;
    bool for_us;

    if (packet->len < ETH_HLEN) {
        return LAN_DROP_RX_RUNT;
    }
    if (is_other_node(adapter, packet->peer)) {
        wire_bridge_learn(&adapter->bridge, frame + ETH_ALEN, packet->peer);
    }
    for_us = is_ours(adapter, frame) || is_multicast_ether_addr(frame);
    if (!for_us && !adapter->promiscuous) {
        return LAN_DROP_RX_MAC;
    }
    if (for_us && adapter->rdma_enabled &&
        roce_receive(&adapter->engine, frame, packet->len)) {
        return LAN_RX_BYTES;
    }
    outcome = adapter->class->receive_frame(adapter, frame, packet->len);
    if (outcome == LAN_RX_BYTES) {
        count_frame(adapter, LAN_RX_UNICAST, frame, packet->len);
    }
    return outcome;
}

bool roce_adapter_deliver(void *opaque, const WirePacket *packet)
{
    RoceAdapter *adapter = opaque;
    LanCounter outcome;

    if (!adapter->dev.running) {
        return false;
    }
    outcome = take_frame(adapter, packet);
    if (outcome != LAN_RX_BYTES) {
        drop_frame(adapter, outcome, packet);
    }
    return true;
}

static void set_carrier(RoceAdapter *adapter, bool carrier)
{
    if (carrier != adapter->carrier) {
        adapter->carrier = carrier;
        adapter->counters[LAN_LINK_DOWNS] += !carrier;
        if (adapter->class->carrier_changed) {
            adapter->class->carrier_changed(adapter);
        }
    }
}

/* Along one cable, each end announces whether it is plugged in. */
static bool far_end_is_up(RoceAdapter *adapter, bool near_end)
{
    WireDirectory *directory = directory_of(adapter);
    WireNode *self = &directory->nodes[directory->self];
    const WireNode *far = &directory->nodes[wire_far_end(directory)];

    if (self->announcement[0] != near_end) {
        self->announcement[0] = near_end;
        wire_fabric_announce(fabric_of(adapter));
    }
    return far->present && far->announcement[0];
}

static void follow_carrier(RoceAdapter *adapter)
{
    RdmaSim *dev = &adapter->dev;
    bool carrier = wire_port_carrier(dev->port) && rdma_sim_netdev_is_up(dev);

    if (wire_port_carrier_lost(dev->port)) {
        set_carrier(adapter, false);
    }
    if (dev->wire.direct) {
        carrier &= far_end_is_up(adapter, carrier);
    }
    set_carrier(adapter, carrier);
}

int64_t roce_adapter_work(RoceAdapter *adapter)
{
    uint64_t calls_ended = wire_fabric_calls_ended(fabric_of(adapter));

    if (calls_ended != adapter->calls_ended) {
        adapter->calls_ended = calls_ended;
        roce_calls_ended(&adapter->engine);
    }
    follow_carrier(adapter);
    if (roce_work(&adapter->engine)) {
        rdma_sim_wake(&adapter->dev);
    }
    return adapter->engine.deadline;
}

void roce_adapter_counters(RoceAdapter *adapter, WireCounterFunc *func,
                           void *opaque)
{
    wire_list_counters(func, opaque, lan_counter_names, adapter->counters,
                       LAN_COUNTER_COUNT);
    wire_list_counters(func, opaque, roce_counter_names,
                       adapter->engine.counters, ROCE_COUNTER_COUNT);
}

/* QP1 is the last thing that a driver sets up. */
bool roce_adapter_is_active(void *opaque)
{
    RoceQp *qp = roce_qp_find(&((RoceAdapter *)opaque)->engine, ROCE_GSI_QP);

    return qp && qp->state >= ROCE_STATE_RTS;
}

static void fire_if_ready(RoceAdapter *adapter, unsigned vector)
{
    if (adapter->enabled_vectors & adapter->pending_vectors & BIT_ULL(vector)) {
        adapter->enabled_vectors &= ~BIT_ULL(vector);
        adapter->pending_vectors &= ~BIT_ULL(vector);
        rdma_sim_interrupt(&adapter->dev, vector);
    }
}

void roce_adapter_raise(RoceAdapter *adapter, unsigned vector)
{
    adapter->pending_vectors |= BIT_ULL(vector);
    fire_if_ready(adapter, vector);
}

void roce_adapter_enable_vector(RoceAdapter *adapter, unsigned vector,
                                bool enable)
{
    adapter->enabled_vectors = deposit64(adapter->enabled_vectors, vector, 1,
                                         enable);
    fire_if_ready(adapter, vector);
}

void roce_adapter_clear_engine(RoceAdapter *adapter,
                               void (*free_qp)(void *opaque, RoceQp *qp))
{
    g_autoptr(GList) qps = g_hash_table_get_values(adapter->engine.qps);

    for (GList *each = qps; each; each = each->next) {
        RoceQp *qp = each->data;

        qp->responder.syndrome = 0;
        free_qp(adapter, qp);
    }
    roce_keys_clear(&adapter->engine);
    adapter->rdma_enabled = false;
}

void roce_adapter_reset(RoceAdapter *adapter)
{
    adapter->enabled_vectors = adapter->pending_vectors = 0;
    rdma_sim_cancel_interrupts(&adapter->dev);
    g_queue_clear_full(&adapter->outbox, (GDestroyNotify)g_bytes_unref);
    memcpy(adapter->mac, adapter->conf.macaddr.a, sizeof(adapter->mac));
    adapter->promiscuous = false;
}

static int64_t host_now(void *opaque)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static bool host_dma(void *opaque, uint64_t address, void *data, size_t len,
                     bool write)
{
    return write ? rdma_sim_dma_write(opaque, address, data, len) :
                   rdma_sim_dma_read(opaque, address, data, len);
}

static bool host_has_room(void *opaque, const uint8_t *mac, bool is_connected)
{
    RoceAdapter *adapter = opaque;
    int peer = route(adapter, mac);

    if (is_connected && adapter->carrier && is_other_node(adapter, peer) &&
        wire_fabric_is_held_up(fabric_of(adapter), peer)) {
        return false;
    }
    return wire_port_has_room(adapter->dev.port, peer, WIRE_LANE_DATA);
}

static void host_send(void *opaque, const uint8_t *frame, size_t len)
{
    put_on_wire(opaque, frame, len);
}

static uint8_t *host_place(void *opaque, const uint8_t *mac, size_t len)
{
    RoceAdapter *adapter = opaque;

    return wire_port_place(adapter->dev.port, route(adapter, mac), len);
}

static WireCall host_call(void *opaque, const uint8_t *mac)
{
    RoceAdapter *adapter = opaque;
    int peer = route(adapter, mac);

    /* With no cable, it does not matter whether the peer runs. */
    if (!adapter->carrier || !is_other_node(adapter, peer)) {
        return (WireCall) { };
    }
    return wire_fabric_call(fabric_of(adapter), peer);
}

static bool host_call_has_ended(void *opaque, WireCall call)
{
    return wire_fabric_call_has_ended(fabric_of(opaque), call);
}

static void host_dropped(void *opaque, const char *counter,
                         const RoceHeader *header)
{
    RoceAdapter *adapter = opaque;
    WireTransport transport;

    if (header) {
        transport.qp = header->qp;
        transport.psn = header->psn;
        transport.opcode = header->opcode;
    }
    wire_port_note_drop(adapter->dev.port, counter, header ? &transport : NULL);
}

static const RoceHost engine_host = {
    .now = host_now,
    .dma = host_dma,
    .has_room = host_has_room,
    .send = host_send,
    .place = host_place,
    .call = host_call,
    .call_has_ended = host_call_has_ended,
    .dropped = host_dropped,
};

static bool open_port(RoceAdapter *adapter, Error **errp)
{
    RdmaSim *dev = &adapter->dev;
    MACAddr *mac = &adapter->conf.macaddr;
    bool has_netdev = adapter->conf.peers.ncs[0];

    if (has_netdev && (dev->wire.fabric || dev->wire.direct)) {
        error_setg(errp, "property 'netdev': it is the cable, so 'fabric' and "
                   "'topology' cannot be given too");
        return false;
    }
    if (is_multicast_ether_addr(mac->a)) {
        error_setg(errp, "property 'mac': it is a multicast address");
        return false;
    }
    if (!wire_mac_number(mac->a)) {
        *mac = default_mac;
        mac->a[ETH_ALEN - 1] = dev->wire.node;
    }
    dev->wire.guid = dev->wire.address = wire_mac_number(mac->a);
    if (!rdma_sim_open(dev, has_netdev ? &adapter->conf : NULL, errp)) {
        return false;
    }
    adapter->class = ROCE_ADAPTER_GET_CLASS(adapter);
    net_tx_pkt_init(&adapter->helper, 1);
    roce_init(&adapter->engine, &engine_host, adapter->class->front_end,
              adapter, has_netdev ? NETDEV_WINDOW : FABRIC_WINDOW);
    return true;
}

void roce_adapter_realize(RoceAdapter *adapter, unsigned vectors,
                          unsigned msix_bar, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(adapter);

    if (!rdma_sim_add_capabilities(&adapter->dev, QEMU_PCI_EXP_LNK_16GT,
                                   errp) ||
        msix_init_exclusive_bar(pci, vectors, msix_bar, errp)) {
        return;
    }
    if (!open_port(adapter, errp)) {
        msix_uninit_exclusive_bar(pci);
        return;
    }
    for (int i = 0; i < vectors; i++) {
        msix_vector_use(pci, i);
    }
    rdma_sim_start(&adapter->dev);
}

/* The reset frees all that the guest has made. */
static void roce_adapter_exit(PCIDevice *pci)
{
    rdma_sim_close(RDMA_SIM(pci));
    device_cold_reset(DEVICE(pci));
    msix_uninit_exclusive_bar(pci);
    pcie_cap_exit(pci);
}

static void roce_adapter_write_config(PCIDevice *pci, uint32_t addr,
                                      uint32_t value, int len)
{
    rdma_sim_write_config(RDMA_SIM(pci), addr, value, len);
    pcie_cap_flr_write_config(pci, addr, value, len);
}

static void roce_adapter_finalize(Object *obj)
{
    RoceAdapter *adapter = ROCE_ADAPTER(obj);

    if (adapter->class) {
        net_tx_pkt_uninit(adapter->helper);
        roce_destroy(&adapter->engine);
    }
}

static const Property roce_adapter_properties[] = {
    DEFINE_NIC_PROPERTIES(RoceAdapter, conf),
    DEFINE_PROP_UINT32("ack-timeout", RoceAdapter, ack_timeout_ms, 500),
};

static void roce_adapter_class_init(ObjectClass *class, ClassData *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RdmaSimClass *base = RDMA_SIM_CLASS(class);

    /* Small messages cost so little that a rest would only hold them up. */
    base->stream_bytes = 32 * KiB;
    base->rest_ns = 250 * SCALE_US;
    base->gather_ns = 50 * SCALE_US;
    pci->exit = roce_adapter_exit;
    pci->config_write = roce_adapter_write_config;
    pci->class_id = PCI_CLASS_NETWORK_ETHERNET;
    device_class_set_props(DEVICE_CLASS(class), roce_adapter_properties);
    object_class_property_set_description(class, "mac",
        "The port's address; by default it is derived from 'node'");
    object_class_property_set_description(class, "netdev",
        "A QEMU netdev to use as the cable, in place of 'fabric'");
    object_class_property_set_description(class, "ack-timeout",
        "Milliseconds before RC sends again, where the driver gives no "
        "timeout; 0 waits for ever");
}

static const TypeInfo roce_adapter_types[] = {
    {
        .name = TYPE_ROCE_ADAPTER,
        .parent = TYPE_RDMA_SIM,
        .abstract = true,
        .instance_size = sizeof(RoceAdapter),
        .instance_finalize = roce_adapter_finalize,
        .class_size = sizeof(RoceAdapterClass),
        .class_init = roce_adapter_class_init,
    },
};

DEFINE_TYPES(roce_adapter_types)
