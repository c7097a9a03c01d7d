/*
 * ice's receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "ice.h"

/* With no RSS and no steering, all goes to the first VSI's first queue. */
#define DEFAULT_QUEUE   0
#define CONTEXT_UNIT    128
#define RXD_SIZE        32

/* Bits 32 to 95 of a queue's context, and then 64 to 127 */
FIELD(RX_CONTEXT_LOW, BASE, 0, 57)
FIELD(RX_CONTEXT_HIGH, QLEN, 25, 13)
FIELD(RX_CONTEXT_HIGH, DBUF, 38, 7)

/* A descriptor's first two words, as written back */
FIELD(RXD0, LENGTH, 32, 14)
FIELD(RXD1, DD, 0, 1)
FIELD(RXD1, EOF, 1, 1)
#define RXDID_FLEX_NIC  2

void ice_enable_rx(Ice *s, unsigned queue, bool enable)
{
    const uint32_t *context = s->fn.rx_contexts[queue];
    uint64_t low = deposit64(context[1], 32, 32, context[2]);
    uint64_t high = deposit64(context[2], 32, 32, context[3]);
    IceRing *ring = &s->fn.rx[queue];

    if (!enable) {
        ring->size = 0;
    } else if (!ring->size) {
        ring->base = FIELD_EX64(low, RX_CONTEXT_LOW, BASE) * CONTEXT_UNIT;
        ring->size = FIELD_EX64(high, RX_CONTEXT_HIGH, QLEN);
        ring->buffer_size = FIELD_EX64(high, RX_CONTEXT_HIGH, DBUF) *
                            CONTEXT_UNIT;
        ring->head = 0;
    }
}

/* No checksum is claimed, and no VLAN tag stripped: the guest does both. */
static bool fill_buffer(Ice *s, IceRing *ring, const uint8_t *data, size_t len,
                        bool last)
{
    uint64_t address = rdma_address(ring->base, ring->head * RXD_SIZE);
    uint64_t buffer, desc[RXD_SIZE / 8] = {
        cpu_to_le64(FIELD_DP64(RXDID_FLEX_NIC, RXD0, LENGTH, len)),
    };

    ring->head = (ring->head + 1) % ring->size;
    return irdma_read_words_at(&s->irdma, address, &buffer, 1) &&
           rdma_sim_dma_write(ice_dev(s), buffer, data, len) &&
           rdma_sim_dma_write(ice_dev(s), address, desc, sizeof(desc)) &&
           rdma_sim_dma_write64(ice_dev(s), address + 8,
                                FIELD_DP64(R_RXD1_DD_MASK, RXD1, EOF, last));
}

LanCounter ice_receive(RoceAdapter *adapter, const uint8_t *frame, size_t len)
{
    Ice *s = container_of(adapter, Ice, irdma.adapter);
    IceRing *ring = &s->fn.rx[DEFAULT_QUEUE];
    size_t piece = ring->buffer_size;

    if (!ring->size || s->phy_disabled) {
        return LAN_DROP_RX_DISABLED;
    }
    if (len > LAN_MAX_FRAME) {
        return LAN_DROP_RX_TOO_LONG;
    }
    if (ring->tail >= ring->size ||
        (ring->tail + ring->size - ring->head) % ring->size * piece < len) {
        return LAN_DROP_RX_NO_BUFFER;
    }
    for (size_t done = 0; done < len; done += piece) {
        if (!fill_buffer(s, ring, frame + done, MIN(piece, len - done),
                         len - done <= piece)) {
            ice_guest_error(s, "Rx queue %d stops: its ring or a buffer is not "
                            "in RAM", DEFAULT_QUEUE);
            ring->size = 0;
            return LAN_DROP_RX_DISABLED;
        }
    }
    ice_interrupt(s, ring->control);
    return LAN_RX_BYTES;
}
