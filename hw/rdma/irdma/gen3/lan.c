/*
 * idpf's Ethernet queues, in the split model
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "idpf.h"

#define FRAMES_PER_PASS     64
#define MAX_FRAME_PIECES    32

/* The second word of a send descriptor */
FIELD(TXD, DTYPE, 0, 5)
FIELD(TXD, EOP, 5, 1)
FIELD(TXD, RE, 7, 1)
FIELD(TXD, TAG, 32, 16)
FIELD(TXD, SIZE, 48, 14)
#define TXD_DTYPE_FLOW_SCHE 12
#define TXD_SIZE            16

FIELD(TX_COMPLETION, TYPE, 11, 3)
FIELD(TX_COMPLETION, GEN, 15, 1)
FIELD(TX_COMPLETION, VALUE, 16, 16)
#define COMPLETION_RS       2
#define COMPLETION_RE       4
#define COMPLETION_MARKER   5
#define COMPLETION_SIZE     8

/* The first two words of a receive descriptor */
FIELD(RXD0, LENGTH, 32, 14)
FIELD(RXD0, GEN, 46, 1)
FIELD(RXD1, DD, 0, 1)
FIELD(RXD1, EOF, 1, 1)
FIELD(RXD1, BUF_ID, 32, 16)
#define RXDID_FLEX_SPLITQ   2
#define RXD_SIZE            32

static uint64_t entry_address(const IdpfQueue *queue, uint32_t index,
                              size_t size)
{
    return rdma_address(queue->ring, index * size);
}

static void advance(IdpfQueue *queue)
{
    queue->head = (queue->head + 1) % queue->size;
    queue->odd_lap ^= !queue->head;
}

static void complete(Idpf *s, unsigned type, unsigned value)
{
    IdpfQueue *queue = &s->fn.queues[IDPF_QUEUE_TX_COMPLETION];
    uint32_t entry = FIELD_DP32(0, TX_COMPLETION, TYPE, type);

    entry = FIELD_DP32(entry, TX_COMPLETION, GEN, !queue->odd_lap);
    entry = cpu_to_le32(FIELD_DP32(entry, TX_COMPLETION, VALUE, value));
    if (!queue->size ||
        !rdma_sim_dma_write(idpf_dev(s),
                            entry_address(queue, queue->head, COMPLETION_SIZE),
                            &entry, sizeof(entry))) {
        idpf_guest_error(s, "the Tx completion queue is not set up in RAM");
        return;
    }
    advance(queue);
}

/* With no interrupt: the driver polls for it, and NAPI would swallow it. */
void idpf_post_marker(Idpf *s)
{
    complete(s, COMPLETION_MARKER, 0);
}

static bool halt(Idpf *s, IdpfQueue *queue, const char *reason)
{
    idpf_guest_error(s, "the %s queue stops at descriptor %u: %s",
                     queue == &s->fn.queues[IDPF_QUEUE_TX] ? "Tx" : "Rx buffer",
                     queue->head, reason);
    queue->enabled = false;
    return false;
}

/* Return false if there is no whole frame. @desc is then its last one. */
static bool gather(Idpf *s, IdpfQueue *tx, uint32_t *index, size_t *len,
                   uint64_t *desc)
{
    for (int pieces = 0; *index != tx->tail; pieces++) {
        size_t size;

        if (tx->tail >= tx->size ||
            !irdma_read_words_at(&s->irdma, entry_address(tx, *index, TXD_SIZE),
                                 desc, 2)) {
            return halt(s, tx, "its tail or its ring is out of range");
        }
        size = FIELD_EX64(desc[1], TXD, SIZE);
        if (FIELD_EX64(desc[1], TXD, DTYPE) != TXD_DTYPE_FLOW_SCHE) {
            return halt(s, tx, "a descriptor is not of the flow type");
        }
        if (pieces == MAX_FRAME_PIECES || size > sizeof(s->frame) - *len ||
            !rdma_sim_dma_read(idpf_dev(s), desc[0], s->frame + *len, size)) {
            return halt(s, tx, "the frame is too long, or not in RAM");
        }
        *len += size;
        *index = (*index + 1) % tx->size;
        if (FIELD_EX64(desc[1], TXD, EOP)) {
            return true;
        }
    }
    return false;
}

void idpf_transmit(Idpf *s)
{
    IdpfQueue *tx = &s->fn.queues[IDPF_QUEUE_TX];

    for (int left = FRAMES_PER_PASS; left; left--) {
        uint32_t index = tx->head;
        uint64_t desc[2];
        size_t len = 0;

        if (!tx->enabled || !gather(s, tx, &index, &len, desc) ||
            !roce_adapter_send_frame(&s->irdma.adapter, s->frame, len)) {
            return;
        }
        tx->head = index;
        /* RE first: the queue is woken only by a pass that frees bytes. */
        if (FIELD_EX64(desc[1], TXD, RE)) {
            complete(s, COMPLETION_RE, index);
        }
        complete(s, COMPLETION_RS, FIELD_EX64(desc[1], TXD, TAG));
        irdma_raise_cause(&s->irdma, &tx->cause);
    }
    rdma_sim_wake(idpf_dev(s));
}

static bool fill_buffer(Idpf *s, const uint8_t *data, size_t len, bool last)
{
    IdpfQueue *buffers = &s->fn.queues[IDPF_QUEUE_RX_BUFFER];
    IdpfQueue *rx = &s->fn.queues[IDPF_QUEUE_RX];
    uint64_t address = entry_address(rx, rx->head, RXD_SIZE);
    uint64_t buffer[2], first, rest[3] = { };

    if (!irdma_read_words_at(&s->irdma,
                             entry_address(buffers, buffers->head, RXD_SIZE),
                             buffer, 2) ||
        !rdma_sim_dma_write(idpf_dev(s), buffer[1], data, len)) {
        return halt(s, buffers, "its ring or the buffer is not in RAM");
    }
    first = FIELD_DP64(RXDID_FLEX_SPLITQ, RXD0, LENGTH, len);
    first = FIELD_DP64(first, RXD0, GEN, !rx->odd_lap);
    rest[0] = FIELD_DP64(R_RXD1_DD_MASK, RXD1, EOF, last);
    rest[0] = cpu_to_le64(deposit64(rest[0], R_RXD1_BUF_ID_SHIFT,
                                    R_RXD1_BUF_ID_LENGTH, buffer[0]));
    if (!rdma_sim_dma_write(idpf_dev(s), rdma_address(address, 8), rest,
                            sizeof(rest)) ||
        !rdma_sim_dma_write64(idpf_dev(s), address, first)) {
        return halt(s, buffers, "the Rx queue is not in RAM");
    }
    advance(buffers);
    advance(rx);
    return true;
}

LanCounter idpf_receive(RoceAdapter *adapter, const uint8_t *frame, size_t len)
{
    Idpf *s = container_of(adapter, Idpf, irdma.adapter);
    IdpfQueue *buffers = &s->fn.queues[IDPF_QUEUE_RX_BUFFER];
    IdpfQueue *rx = &s->fn.queues[IDPF_QUEUE_RX];
    size_t piece = MIN(buffers->buffer_size, IDPF_MAX_FRAME);

    if (!s->fn.vport_enabled || !rx->enabled || !buffers->enabled) {
        return LAN_DROP_RX_DISABLED;
    }
    if (len > MIN(s->fn.max_frame, IDPF_MAX_FRAME)) {
        return LAN_DROP_RX_TOO_LONG;
    }
    if (buffers->tail >= buffers->size ||
        (buffers->tail + buffers->size - buffers->head) % buffers->size *
        piece < len) {
        return LAN_DROP_RX_NO_BUFFER;
    }
    for (size_t done = 0; done < len; done += piece) {
        if (!fill_buffer(s, frame + done, MIN(piece, len - done),
                         len - done <= piece)) {
            return LAN_DROP_RX_DISABLED;
        }
    }
    irdma_raise_cause(&s->irdma, &rx->cause);
    return LAN_RX_BYTES;
}
