/*
 * hfi1 receive contexts: header queues and eager buffers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hfi1.h"
#include "trace.h"

#define RHF_SIZE            8
#define PAGE_BITS           12
/* What the index and offset fields of the flags can express. */
#define MAX_EAGER_BUFFERS   2048
#define MAX_EAGER_SIZE      (256 * KiB)

/* In dwords, as the head and tail registers count. */
typedef struct HeaderQueue {
    unsigned entry_size;
    unsigned tail;
    unsigned next;
} HeaderQueue;

void hfi1_receive_retry(Hfi1 *s)
{
    if (s->fn.receive_is_held) {
        s->fn.receive_is_held = false;
        rdma_sim_wake(&s->dev);
    }
}

size_t hfi1_rcv_array_buffer(Hfi1 *s, unsigned index, dma_addr_t *addr)
{
    uint64_t entry = index < HFI1_RCV_ARRAY_ENTRIES ?
                     s->csr[R_RCV_ARRAY + index] : 0;
    unsigned order = FIELD_EX64(entry, RCV_ARRAY, RT_BUF_SIZE);

    *addr = FIELD_EX64(entry, RCV_ARRAY, RT_ADDR) << PAGE_BITS;
    return order ? BIT(PAGE_BITS + order - 1) : 0;
}

static bool write_or_drop(Hfi1 *s, const Hfi1Arrival *arrival, const char *what,
                          dma_addr_t addr, const void *data, size_t len)
{
    if (rdma_sim_dma_write(&s->dev, addr, data, len)) {
        return true;
    }
    rdma_sim_guest_error(&s->dev, "receive context %u: cannot write to %s at "
                         "0x%" PRIx64, arrival->context, what, addr);
    hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_DMA);
    return false;
}

static bool find_header_queue(Hfi1 *s, const Hfi1Arrival *arrival,
                              HeaderQueue *queue)
{
    static const uint8_t entry_sizes[8] = { [1] = 2, [2] = 16, [4] = 32 };
    const uint64_t *regs = hfi1_rcv_context(s, arrival->context);
    unsigned entries = RCV_HDR_CNT_UNIT *
                       ARRAY_FIELD_EX64(regs, RCV_HDR_CNT, CNT);

    queue->entry_size = entry_sizes[ARRAY_FIELD_EX64(regs, RCV_HDR_ENT_SIZE,
                                                     ENT_SIZE)];
    if (!entries || !queue->entry_size) {
        rdma_sim_guest_error(&s->dev, "receive context %u: RCV_HDR_CNT and "
                             "RCV_HDR_ENT_SIZE give %u entries of %u bytes",
                             arrival->context, entries, 4 * queue->entry_size);
        return false;
    }
    /* The sender chooses the headers. */
    if (4 * queue->entry_size < arrival->header_size + RHF_SIZE) {
        rdma_sim_explain(&s->dev, "receive context %u: entries of %u bytes "
                         "cannot hold a header of %zu", arrival->context,
                         4 * queue->entry_size, arrival->header_size);
        return false;
    }
    queue->tail = hfi1_rcv_user(s, arrival->context)[R_RCV_HDR_TAIL];
    queue->next = queue->tail + queue->entry_size;
    if (queue->next > entries * queue->entry_size) {
        rdma_sim_guest_error(&s->dev, "receive context %u: the header queue "
                             "has shrunk below its tail", arrival->context);
        return false;
    }
    if (queue->next == entries * queue->entry_size) {
        queue->next = 0;
    }
    return true;
}

static void update_tail_in_memory(Hfi1 *s, unsigned n)
{
    const uint64_t *regs = hfi1_rcv_context(s, n);

    if (ARRAY_FIELD_EX64(regs, RCV_CTXT_CTRL, TAIL_UPD) &&
        !rdma_sim_dma_write64(&s->dev, regs[R_RCV_HDR_TAIL_ADDR],
                              hfi1_rcv_user(s, n)[R_RCV_HDR_TAIL])) {
        rdma_sim_guest_error(&s->dev, "receive context %u: cannot write to "
                             "RCV_HDR_TAIL_ADDR 0x%" PRIx64, n,
                             regs[R_RCV_HDR_TAIL_ADDR]);
    }
}

/* The header ends right at the flags: the driver takes its length from that. */
static void post_header(Hfi1 *s, const Hfi1Arrival *arrival,
                        const HeaderQueue *queue)
{
    unsigned n = arrival->context;
    const uint64_t *regs = hfi1_rcv_context(s, n);
    unsigned offset = 4 * queue->entry_size - RHF_SIZE - arrival->header_size;
    dma_addr_t addr = rdma_address(regs[R_RCV_HDR_ADDR],
                                   4 * queue->tail + offset);
    uint64_t rhf = FIELD_DP64(arrival->rhf, RHF, HDRQ_OFFSET, offset / 4);

    rhf = FIELD_DP64(rhf, RHF, RCV_SEQ, s->fn.sequence[n]);
    trace_hfi1_receive(n, arrival->header.transport.qp,
                       arrival->header.transport.opcode,
                       arrival->header.transport.psn, rhf);
    rhf = cpu_to_le64(rhf);
    /* The guest polls the flags, so they go last. */
    if (!write_or_drop(s, arrival, "the header queue", addr,
                       arrival->packet->data, arrival->header_size) ||
        !write_or_drop(s, arrival, "the header queue",
                       addr + arrival->header_size, &rhf, RHF_SIZE)) {
        return;
    }
    s->fn.sequence[n] = s->fn.sequence[n] % RHF_MAX_SEQ + 1;
    hfi1_rcv_user(s, n)[R_RCV_HDR_TAIL] = queue->next;
    update_tail_in_memory(s, n);

    if (ARRAY_FIELD_EX64(regs, RCV_CTXT_CTRL, INTR_AVAIL)) {
        hfi1_raise(s, IS_RCVAVAIL_START + n);
    }
    if (FIELD_EX64(arrival->kdeth, KDETH, INTR)) {
        hfi1_raise(s, IS_RCVURGENT_START + n);
    }
}

static size_t eager_buffer(Hfi1 *s, unsigned n, unsigned index,
                           dma_addr_t *addr)
{
    unsigned base = RCV_ARRAY_GROUP *
        ARRAY_FIELD_EX64(hfi1_rcv_context(s, n), RCV_EGR_CTRL, EGR_BASE_INDEX);

    return MIN(hfi1_rcv_array_buffer(s, base + index, addr), MAX_EAGER_SIZE);
}

typedef enum EagerResult {
    EAGER_DONE,     /* placed, or lost with an error in the flags */
    EAGER_FULL,
    EAGER_DROPPED,
} EagerResult;

/* A payload is never split, and the head names a buffer still in use. */
static EagerResult place_eager(Hfi1 *s, Hfi1Arrival *arrival)
{
    unsigned n = arrival->context;
    const uint64_t *regs = hfi1_rcv_context(s, n);
    uint64_t *user = hfi1_rcv_user(s, n);
    size_t len = arrival->packet->len - arrival->header_size;
    unsigned count = MIN(RCV_ARRAY_GROUP *
                         ARRAY_FIELD_EX64(regs, RCV_EGR_CTRL, EGR_CNT),
                         MAX_EAGER_BUFFERS);
    unsigned index = user[R_RCV_EGR_INDEX_TAIL];
    size_t offset = user[R_RCV_EGR_OFFSET_TAIL] * RCV_BUF_BLOCK_SIZE;
    dma_addr_t addr = 0;
    size_t size;

    if (offset &&
        (ARRAY_FIELD_EX64(regs, RCV_CTXT_CTRL, ONE_PACKET_PER_EGR_BUFFER) ||
         offset + len > eager_buffer(s, n, index, &addr))) {
        index = index + 1 < count ? index + 1 : 0;
        offset = 0;
        if (index == ARRAY_FIELD_EX64(user, RCV_EGR_INDEX_HEAD, HEAD)) {
            return EAGER_FULL;
        }
    }
    size = index < count ? eager_buffer(s, n, index, &addr) : 0;
    if (offset + len > size) {
        /* The sender chooses the length, so only a missing buffer is blamed. */
        if (size) {
            rdma_sim_explain(&s->dev, "receive context %u: eager buffer %u "
                             "cannot hold %zu bytes", n, index, len);
        } else {
            rdma_sim_guest_error(&s->dev, "receive context %u: there is no "
                                 "eager buffer %u, of %u", n, index, count);
        }
        s->csr[R_RCV_TID_VALID_ERR_CNT]++;
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_BUFFER);
        arrival->rhf |= R_RHF_TID_ERR_MASK;
        return EAGER_DONE;
    }
    if (!write_or_drop(s, arrival, "an eager buffer", addr + offset,
                       arrival->packet->data + arrival->header_size, len)) {
        return EAGER_DROPPED;
    }

    arrival->rhf |= R_RHF_USE_EGR_BFR_MASK | index << R_RHF_EGR_INDEX_SHIFT |
                    (uint64_t)offset / RCV_BUF_BLOCK_SIZE <<
                    R_RHF_EGR_OFFSET_SHIFT;
    user[R_RCV_EGR_INDEX_TAIL] = index;
    user[R_RCV_EGR_OFFSET_TAIL] = DIV_ROUND_UP(offset + len,
                                               RCV_BUF_BLOCK_SIZE);
    return EAGER_DONE;
}

bool hfi1_receive(Hfi1 *s, Hfi1Arrival *arrival)
{
    uint64_t *regs = hfi1_rcv_context(s, arrival->context);
    const uint64_t *user = hfi1_rcv_user(s, arrival->context);
    HeaderQueue queue;

    if (!find_header_queue(s, arrival, &queue)) {
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_CONTEXT);
        return true;
    }
    if (queue.next == ARRAY_FIELD_EX64(user, RCV_HDR_HEAD, HEAD)) {
        if (ARRAY_FIELD_EX64(regs, RCV_CTXT_CTRL, DONT_DROP_RHQ_FULL)) {
            return false;
        }
        regs[R_RCV_HDR_OVFL_CNT]++;
        s->csr[R_RCV_BUF_OVFL_CNT]++;
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_HEADER_QUEUE_FULL);
        return true;
    }

    if (arrival->type == RHF_RCV_TYPE_EXPECTED) {
        if (!hfi1_receive_expected(s, arrival)) {
            return true;
        }
    } else if (arrival->packet->len > arrival->header_size) {
        switch (place_eager(s, arrival)) {
        case EAGER_DONE:
            break;
        case EAGER_DROPPED:
            return true;
        case EAGER_FULL:
            if (ARRAY_FIELD_EX64(regs, RCV_CTXT_CTRL, DONT_DROP_EGR_FULL)) {
                return false;
            }
            s->csr[R_RCV_TID_FULL_ERR_CNT]++;
            hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_EAGER_FULL);
            arrival->rhf |= R_RHF_TID_ERR_MASK;
        }
    }
    post_header(s, arrival, &queue);
    return true;
}

static void start_context(Hfi1 *s, unsigned n)
{
    uint64_t *user = hfi1_rcv_user(s, n);

    user[R_RCV_HDR_TAIL] = 0;
    user[R_RCV_EGR_INDEX_TAIL] = 0;
    user[R_RCV_EGR_OFFSET_TAIL] = 0;
    s->fn.sequence[n] = 1;
    /* The driver leaves the old tail in memory. */
    update_tail_in_memory(s, n);
}

void hfi1_rcv_context_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    uint64_t *reg = &hfi1_rcv_context(s, n)[offset / 8];
    uint64_t old = *reg;

    if (offset == A_RCV_CTXT_STATUS) {
        return;
    }
    *reg = value;
    if (offset == A_RCV_CTXT_CTRL) {
        trace_hfi1_rcv_control(n, value);
        if (value & ~old & R_RCV_CTXT_CTRL_ENABLE_MASK) {
            start_context(s, n);
        }
        /* Held packets, and the link, may be waiting for this. */
        rdma_sim_wake(&s->dev);
    }
}

void hfi1_rcv_user_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    uint64_t *reg = &hfi1_rcv_user(s, n)[offset / 8];
    uint64_t sticky = R_RCV_TID_FLOW_TABLE_SEQ_MISMATCH_MASK |
                      R_RCV_TID_FLOW_TABLE_GEN_MISMATCH_MASK;

    if (offset == A_RCV_HDR_HEAD || offset == A_RCV_EGR_INDEX_HEAD) {
        *reg = value;
        hfi1_receive_retry(s);
    } else if (offset - A_RCV_TID_FLOW_TABLE < 8 * HFI1_TID_FLOWS) {
        *reg = (value & ~sticky) | (*reg & ~value & sticky);
    }
}

/* Writes without the enable bit only fill out a write-combining buffer. */
void hfi1_rcv_array_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    if (value & R_RCV_ARRAY_RT_WRITE_ENABLE_MASK) {
        s->csr[R_RCV_ARRAY + n] = value;
    }
}
