/*
 * ice's transmit queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "ice.h"

#define PACKETS_PER_PASS    64
#define MAX_DESCRIPTORS     64
#define TXD_SIZE            16

/* A descriptor's second word */
FIELD(TXD, DTYPE, 0, 4)
FIELD(TXD, EOP, 4, 1)
FIELD(TXD, RS, 5, 1)
FIELD(TXD, IL2TAG1, 7, 1)
FIELD(TXD, DUMMY, 8, 1)
FIELD(TXD, IIPT, 9, 2)
FIELD(TXD, L4T, 12, 2)
FIELD(TXD, MACLEN, 16, 7)
FIELD(TXD, IPLEN, 23, 7)
FIELD(TXD, BUFFER_SIZE, 34, 14)
FIELD(TXD, L2TAG1, 48, 16)
#define IIPT_IPV4_CSUM 3

/* The tunnel's field is in the first word. */
FIELD(TXD_CTX, TUNNELING, 0, 24)
FIELD(TXD_CTX, TSO, 4, 1)
FIELD(TXD_CTX, MSS, 50, 14)

enum { DTYPE_DATA, DTYPE_CONTEXT, DTYPE_FILTER = 8, DTYPE_DONE = 0xf };

typedef struct Packet {
    LanOffloads offloads;
    size_t len;
    uint32_t last;      /* the index of its last descriptor */
    uint64_t flags;     /* and that one's second word */
} Packet;

static uint64_t last_address(const IceRing *ring, const Packet *packet)
{
    return rdma_address(ring->base, packet->last * TXD_SIZE);
}

static bool halt(Ice *s, IceRing *ring, const char *reason)
{
    ice_guest_error(s, "Tx queue %td stops at descriptor %u: %s",
                    ring - s->fn.tx, ring->head, reason);
    ring->size = 0;
    return false;
}

static void take_context(LanOffloads *offloads, const uint64_t *desc)
{
    offloads->tunnelled = FIELD_EX64(desc[0], TXD_CTX, TUNNELING);
    offloads->segmented = FIELD_EX64(desc[1], TXD_CTX, TSO);
    offloads->mss = FIELD_EX64(desc[1], TXD_CTX, MSS);
}

static void take_flags(LanOffloads *offloads, uint64_t flags)
{
    offloads->l4 = FIELD_EX64(flags, TXD, L4T);
    offloads->ip_checksum = FIELD_EX64(flags, TXD, IIPT) == IIPT_IPV4_CSUM;
    offloads->has_vlan = FIELD_EX64(flags, TXD, IL2TAG1);
    offloads->vlan = FIELD_EX64(flags, TXD, L2TAG1);
    offloads->l4_offset = 2 * FIELD_EX64(flags, TXD, MACLEN) +
                          4 * FIELD_EX64(flags, TXD, IPLEN);
}

static bool take_data(Ice *s, Packet *packet, const uint64_t *desc)
{
    packet->flags = desc[1];
    return lan_gather(&s->irdma.adapter, &packet->len, desc[0],
                      FIELD_EX64(desc[1], TXD, BUFFER_SIZE));
}

/* Return false if there is no whole packet. */
static bool gather(Ice *s, IceRing *ring, Packet *packet)
{
    for (int count = 0; count < MAX_DESCRIPTORS; count++) {
        uint64_t desc[2];
        unsigned type;

        packet->last = (ring->head + count) % ring->size;
        if (packet->last == ring->tail) {
            return false;
        }
        if (ring->tail >= ring->size ||
            !irdma_read_words_at(&s->irdma, last_address(ring, packet), desc,
                                 2)) {
            return halt(s, ring, "its tail or its ring is out of range");
        }
        type = FIELD_EX64(desc[1], TXD, DTYPE);
        if (type == DTYPE_CONTEXT) {
            take_context(&packet->offloads, desc);
        } else if (type == DTYPE_FILTER) {
            /* The driver waits only for the descriptor, and hears no more. */
            ice_not_modelled(s, "flow director filters, which do nothing");
        } else if (type != DTYPE_DATA) {
            return halt(s, ring, "a descriptor's type is not known");
        } else if (!take_data(s, packet, desc)) {
            return halt(s, ring, "a buffer is not in RAM");
        } else if (FIELD_EX64(packet->flags, TXD, EOP)) {
            take_flags(&packet->offloads, packet->flags);
            return true;
        }
    }
    return halt(s, ring, "a packet has too many descriptors");
}

static bool take_packet(Ice *s, IceRing *ring)
{
    Packet packet = { };

    if (!ring->size || !gather(s, ring, &packet)) {
        return false;
    }
    /* A dummy describes a flow director's filter, and is not sent. */
    if (!FIELD_EX64(packet.flags, TXD, DUMMY)) {
        lan_make_frames(&s->irdma.adapter, packet.len, &packet.offloads);
    }
    ring->head = (packet.last + 1) % ring->size;
    if (FIELD_EX64(packet.flags, TXD, RS)) {
        rdma_sim_dma_write64(ice_dev(s), last_address(ring, &packet) + 8,
                             DTYPE_DONE);
        ice_interrupt(s, ring->control);
    }
    return true;
}

/* The queues that have been rung take turns. */
void ice_transmit(Ice *s)
{
    unsigned long *rung = s->fn.tx_rung;

    for (int left = PACKETS_PER_PASS; left; left--) {
        if (!lan_empty_outbox(&s->irdma.adapter) ||
            bitmap_empty(rung, ICE_QUEUES)) {
            return;
        }
        s->fn.tx_turn = find_next_bit(rung, ICE_QUEUES, s->fn.tx_turn + 1);
        if (s->fn.tx_turn == ICE_QUEUES) {
            s->fn.tx_turn = find_first_bit(rung, ICE_QUEUES);
        }
        if (!take_packet(s, &s->fn.tx[s->fn.tx_turn])) {
            clear_bit(s->fn.tx_turn, rung);
        }
    }
    rdma_sim_wake(ice_dev(s));
}
