/*
 * The Ethernet queue pair of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

enum {
    RX_BASE_L,
    RX_BASE_H = 0x04,
    RX_BD_NUM = 0x08,
    RX_BD_LEN = 0x0c,
    RX_REFILL = 0x1c,
    TX_BASE_L = 0x40,
    TX_BASE_H = 0x44,
    TX_BD_NUM = 0x48,
    TX_DOORBELL = 0x58,
    RING_EN = 0x90,
};

#define BD_SIZE             32
#define BD_NUM_MASK         0xfff
#define SMALLEST_BUFFER     512
#define FRAMES_PER_PASS     256
#define MAX_DESCRIPTORS     64

#define BD_FLAGS_OFFSET     28
enum {
    BD_ADDRESS = BYTES(0, 8),
    TXD_VLAN_TAG = BYTES(8, 2),
    TXD_SEND_SIZE = BYTES(10, 2),
    TXD_L4T = BITS(99, 98),
    TXD_L3CS = BITS(100, 100),
    TXD_L4CS = BITS(101, 101),
    TXD_VLAN = BITS(102, 102),
    TXD_TSO = BITS(103, 103),
    TXD_L2LEN = BYTES(13, 1),
    TXD_L3LEN = BYTES(14, 1),
    TXD_OUTER_VLAN_TAG = BYTES(16, 2),
    TXD_OVLAN = BITS(162, 162),
    TXD_TUNTYPE = BITS(167, 164),
    TXD_FE = BITS(228, 228),
    TXD_MSS = BITS(253, 240),
    RXD_PKT_LEN = BYTES(12, 2),
    RXD_SIZE = BYTES(14, 2),
};
#define RXD_VLD 0x10
#define RXD_FE  0x100

/* The driver fills every receive descriptor, and does not say so. */
void hns_reset_lan_rings(Hns *s)
{
    s->lan.tx.head = s->lan.tx.owned = s->lan.rx.head = 0;
    s->lan.rx.owned = s->lan.rx.size;
}

static uint64_t address_of(const HnsLanRing *ring, unsigned ahead)
{
    return rdma_address(ring->base,
                        (ring->head + ahead) % ring->size * BD_SIZE);
}

static void consume(HnsLanRing *ring)
{
    ring->head = (ring->head + 1) % ring->size;
    ring->owned--;
}

static bool halt(Hns *s, HnsLanRing *ring, const char *reason)
{
    hns_guest_error(s, "the %s ring stops at descriptor %u: %s",
                    ring == &s->lan.tx ? "Tx" : "Rx", ring->head, reason);
    *ring = (HnsLanRing) { ring->base };
    return false;
}

static LanOffloads offloads_of(const uint8_t *desc)
{
    static const int protocols[] = {
        LAN_L4_NONE, LAN_L4_TCP, LAN_L4_UDP, LAN_L4_SCTP,
    };
    /* For a frame that has a tag already. The driver never asks for both. */
    bool outer = hns_get(desc, TXD_OVLAN);

    return (LanOffloads) {
        .l4 = protocols[hns_get(desc, TXD_L4CS) * hns_get(desc, TXD_L4T)],
        .ip_checksum = hns_get(desc, TXD_L3CS),
        .has_vlan = outer || hns_get(desc, TXD_VLAN),
        .tunnelled = hns_get(desc, TXD_TUNTYPE),
        .segmented = hns_get(desc, TXD_TSO),
        .small_mss = true,
        .vlan = hns_get(desc, outer ? TXD_OUTER_VLAN_TAG : TXD_VLAN_TAG),
        .mss = hns_get(desc, TXD_MSS),
        .l4_offset = 2 * hns_get(desc, TXD_L2LEN) +
                     4 * hns_get(desc, TXD_L3LEN),
    };
}

/* Return false if there is no whole packet. */
static bool take_packet(Hns *s, HnsLanRing *ring)
{
    static const uint16_t cleared;
    uint8_t desc[BD_SIZE];
    LanOffloads offloads;
    unsigned count = 0;
    size_t len = 0;

    do {
        if (count == ring->owned) {
            return false;
        }
        if (count == MAX_DESCRIPTORS ||
            !rdma_sim_dma_read(hns_dev(s), address_of(ring, count), desc,
                               sizeof(desc)) ||
            !lan_gather(&s->adapter, &len, hns_get(desc, BD_ADDRESS),
                        hns_get(desc, TXD_SEND_SIZE))) {
            return halt(s, ring, "a packet has too many descriptors, or is "
                        "not in RAM");
        }
        if (!count++) {
            offloads = offloads_of(desc);
        }
    } while (!hns_get(desc, TXD_FE));

    lan_make_frames(&s->adapter, len, &offloads);
    for (; count; count--, consume(ring)) {
        rdma_sim_dma_write(hns_dev(s), address_of(ring, 0) + BD_FLAGS_OFFSET,
                           &cleared, sizeof(cleared));
    }
    roce_adapter_raise(&s->adapter, HNS_VECTOR_LAN);
    return true;
}

void hns_transmit(Hns *s)
{
    for (int left = FRAMES_PER_PASS; left > 0;
         left -= MAX(s->adapter.outbox.length, 1)) {
        if (!lan_empty_outbox(&s->adapter) || !s->lan.enabled ||
            !take_packet(s, &s->lan.tx)) {
            return;
        }
    }
    rdma_sim_wake(hns_dev(s));
}

/* No checksum is claimed, and no VLAN tag stripped: the guest does both. */
static bool fill_buffer(Hns *s, const uint8_t *data, size_t size, size_t len,
                        bool last)
{
    uint64_t address = address_of(&s->lan.rx, 0);
    uint32_t flags = cpu_to_le32(RXD_VLD | (last ? RXD_FE : 0));
    uint8_t desc[BD_SIZE] = { };

    hns_set(desc, RXD_PKT_LEN, len);
    hns_set(desc, RXD_SIZE, size);
    consume(&s->lan.rx);
    return rdma_sim_dma_read(hns_dev(s), address, desc, sizeof(uint64_t)) &&
           rdma_sim_dma_write(hns_dev(s), hns_get(desc, BD_ADDRESS), data,
                              size) &&
           rdma_sim_dma_write(hns_dev(s), address, desc, BD_FLAGS_OFFSET) &&
           rdma_sim_dma_write(hns_dev(s), address + BD_FLAGS_OFFSET, &flags,
                              sizeof(flags));
}

LanCounter hns_receive(RoceAdapter *adapter, const uint8_t *frame, size_t len)
{
    Hns *s = container_of(adapter, Hns, adapter);
    size_t piece = SMALLEST_BUFFER << s->lan.buffer_code;

    if (!s->lan.enabled) {
        return LAN_DROP_RX_DISABLED;
    }
    if (len > LAN_MAX_FRAME) {
        return LAN_DROP_RX_TOO_LONG;
    }
    if (s->lan.rx.owned * piece < len) {
        return LAN_DROP_RX_NO_BUFFER;
    }
    for (size_t done = 0; done < len; done += piece) {
        if (!fill_buffer(s, frame + done, MIN(piece, len - done), len,
                         len - done <= piece)) {
            halt(s, &s->lan.rx, "it or a buffer is not in RAM");
            return LAN_DROP_RX_DISABLED;
        }
    }
    roce_adapter_raise(adapter, HNS_VECTOR_LAN);
    return LAN_RX_BYTES;
}

static void give(Hns *s, HnsLanRing *ring, uint32_t count)
{
    if (count > ring->size - ring->owned) {
        halt(s, ring, "it is given more descriptors than it has");
    } else {
        ring->owned += count;
    }
}

bool hns_read_lan(Hns *s, hwaddr offset, uint32_t *value)
{
    *value = offset == RING_EN && s->lan.enabled;
    return offset == RING_EN;
}

bool hns_write_lan(Hns *s, hwaddr offset, uint32_t value)
{
    HnsLanRing *ring = offset < TX_BASE_L ? &s->lan.rx : &s->lan.tx;

    switch (offset) {
    case RX_BASE_L:
    case RX_BASE_H:
    case TX_BASE_L:
    case TX_BASE_H:
        ring->base = deposit64(ring->base, offset % 8 * 8, 32, value);
        break;
    case RX_BD_NUM:
    case TX_BD_NUM:
        ring->size = 8 * ((value & BD_NUM_MASK) + 1);
        hns_reset_lan_rings(s);
        break;
    case RX_BD_LEN:
        s->lan.buffer_code = value % 4;
        break;
    case RX_REFILL:
        give(s, ring, value);
        break;
    case TX_DOORBELL:
        give(s, ring, value);
        hns_transmit(s);
        break;
    case RING_EN:
        s->lan.enabled = value & 1;
        hns_transmit(s);
        break;
    default:
        return false;
    }
    return true;
}
