/*
 * Reading irdma's send and receive queue entries
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "irdma.h"
#include "trace.h"

#define WQE_WORDS           (IRDMA_MAX_QUANTA * IRDMA_QUANTUM / 8)
#define FIRST_INLINE_OFFSET 8
#define FIRST_INLINE_BYTES  8
/* A later quantum's last byte holds a valid bit. */
#define LATER_INLINE_BYTES  (IRDMA_QUANTUM - 1)

static const struct {
    bool known;
    RoceVerb verb;
    bool solicited;
    bool invalidates;
} opcodes[WQE_OP_COUNT] = {
    [WQE_OP_WRITE] = { true, ROCE_VERB_WRITE },
    [WQE_OP_WRITE_SOL] = { true, ROCE_VERB_WRITE, .solicited = true },
    [WQE_OP_READ] = { true, ROCE_VERB_READ },
    [WQE_OP_READ_LOC_INV] = { true, ROCE_VERB_READ, .invalidates = true },
    [WQE_OP_SEND] = { true, ROCE_VERB_SEND },
    [WQE_OP_SEND_INV] = { true, ROCE_VERB_SEND, .invalidates = true },
    [WQE_OP_SEND_SOL] = { true, ROCE_VERB_SEND, .solicited = true },
    [WQE_OP_SEND_SOL_INV] = { true, ROCE_VERB_SEND, true, true },
    [WQE_OP_FETCH_ADD] = { true, ROCE_VERB_FETCH_ADD },
    [WQE_OP_COMPARE_SWAP] = { true, ROCE_VERB_COMPARE_SWAP },
    [WQE_OP_BIND_MW] = { true, ROCE_VERB_BIND },
    [WQE_OP_FAST_REGISTER] = { true, ROCE_VERB_REGISTER },
    [WQE_OP_LOCAL_INVALIDATE] = { true, ROCE_VERB_INVALIDATE },
    [WQE_OP_NOP] = { true, ROCE_VERB_NOTHING },
};

static uint64_t offset_of(const IrdmaWorkQueue *queue, uint32_t position)
{
    return (uint64_t)(position % queue->size) * IRDMA_QUANTUM;
}

IrdmaPeek irdma_peek(Irdma *s, const IrdmaWorkQueue *queue, uint32_t position,
                     uint64_t *header)
{
    bool odd_lap = position & queue->size;

    if (!irdma_read_words(s, &queue->pages, offset_of(queue, position) + A_HDR,
                          header, 1)) {
        return IRDMA_PEEK_UNREADABLE;
    }
    return !(*header & IRDMA_VALID) == odd_lap ? IRDMA_PEEK_VALID :
                                                 IRDMA_PEEK_EMPTY;
}

/* After the header, which the guest writes last. The copy keeps that one. */
static RoceError read_entry(Irdma *s, const IrdmaWorkQueue *queue,
                            uint64_t header, unsigned quanta, uint64_t *wqe)
{
    if (queue->fetched % IRDMA_MAX_QUANTA + quanta > IRDMA_MAX_QUANTA ||
        queue->fetched % queue->size + quanta > queue->size) {
        return ROCE_ERROR_WQE;
    }
    if (!irdma_read_words(s, &queue->pages, offset_of(queue, queue->fetched),
                          wqe, quanta * IRDMA_QUANTUM / 8)) {
        return ROCE_ERROR_DMA;
    }
    wqe[R_HDR] = header;
    return ROCE_OK;
}

static unsigned fragment_quanta(uint64_t header)
{
    return 1 + DIV_ROUND_UP(FIELD_EX64(header, HDR, ADDFRAGCNT), 2);
}

static unsigned send_quanta(uint64_t header)
{
    RoceVerb verb = opcodes[FIELD_EX64(header, HDR, OPCODE)].verb;
    unsigned len = FIELD_EX64(header, HDR, INLINEDATALEN);

    if (verb > ROCE_VERB_READ) {
        return verb <= ROCE_VERB_FETCH_ADD ? 2 : 1;
    }
    if (!FIELD_EX64(header, HDR, INLINEDATAFLAG)) {
        return fragment_quanta(header);
    }
    return 1 + DIV_ROUND_UP(MAX(len, FIRST_INLINE_BYTES) - FIRST_INLINE_BYTES,
                            LATER_INLINE_BYTES);
}

/* Each lap starts at entry 0, or stale entries could look valid for ever. */
unsigned irdma_flushed_quanta(const IrdmaWorkQueue *queue, uint64_t header)
{
    return MIN(queue->stride ?: send_quanta(header),
               queue->size - queue->reported % queue->size);
}

/* The first slot is at word 0, and the others follow the header. */
static void read_fragments(const uint64_t *wqe, bool skip_first,
                           RoceBuffer *buffer)
{
    for (int slot = skip_first;
         slot <= ARRAY_FIELD_EX64(wqe, HDR, ADDFRAGCNT); slot++) {
        const uint64_t *fragment = slot ? &wqe[2 + 2 * slot] : wqe;
        RoceSge sge = {
            .address = fragment[0],
            .length = FIELD_EX64(fragment[1], FRAG, LEN),
            .key = FIELD_EX64(fragment[1], FRAG, STAG),
        };

        if (sge.length) {
            buffer->sges[buffer->count++] = sge;
        }
    }
}

static void read_inline(const uint64_t *wqe, RoceSend *send)
{
    unsigned words = send_quanta(wqe[R_HDR]) * IRDMA_QUANTUM / 8;
    uint8_t bytes[WQE_WORDS * 8] = { }, *to = send->data + FIRST_INLINE_BYTES;

    for (int i = 0; i < words; i++) {
        stq_le_p(bytes + 8 * i, wqe[i]);
    }
    memcpy(send->data, bytes + FIRST_INLINE_OFFSET, FIRST_INLINE_BYTES);
    for (int at = IRDMA_QUANTUM; at < words * 8; at += IRDMA_QUANTUM) {
        to = mempcpy(to, bytes + at, LATER_INLINE_BYTES);
    }
    send->is_inline = true;
    send->length = ARRAY_FIELD_EX64(wqe, HDR, INLINEDATALEN);
}

static RoceError read_transfer(Irdma *s, const RoceQp *qp, const uint64_t *wqe,
                               RoceSend *send)
{
    send->has_immediate = ARRAY_FIELD_EX64(wqe, HDR, IMMDATAFLAG);
    send->key = ARRAY_FIELD_EX64(wqe, HDR, STAG);
    send->immediate = send->invalidates ? send->key : wqe[R_WQE_ADDRESS];
    send->address = wqe[R_WQE_REMOTE];
    if (ARRAY_FIELD_EX64(wqe, HDR, INLINEDATAFLAG)) {
        read_inline(wqe, send);
    } else {
        read_fragments(wqe, send->has_immediate, &send->buffer);
    }
    if (!qp->is_datagram || send->verb != ROCE_VERB_SEND) {
        return ROCE_OK;
    }
    send->remote_qp = ARRAY_FIELD_EX64(wqe, WQE_REMOTE, DESTQPN);
    send->qkey = ARRAY_FIELD_EX64(wqe, WQE_REMOTE, DESTQKEY);
    return irdma_address_path(s, ARRAY_FIELD_EX64(wqe, HDR, AHID), qp->pd,
                              &send->path);
}

static void read_atomic(const uint64_t *wqe, RoceSend *send)
{
    send->buffer.sges[send->buffer.count++] = (RoceSge) {
        .address = wqe[R_WQE_ADDRESS],
        .length = sizeof(uint64_t),
        .key = ARRAY_FIELD_EX64(wqe, WQE_KEYS, STAG),
    };
    send->key = ARRAY_FIELD_EX64(wqe, HDR, STAG);
    send->address = wqe[R_WQE_REMOTE];
    send->operand = wqe[R_WQE_OPERAND];
    send->compare = wqe[R_WQE_COMPARE];
}

static unsigned key_access(const uint64_t *wqe)
{
    return irdma_access(wqe[R_HDR],
                        ARRAY_FIELD_EX64(wqe, HDR, REMOTE_ATOMICS_EN));
}

static void read_bind(Irdma *s, const uint64_t *wqe, RoceSend *send)
{
    const RoceKey *parent;

    send->key = ARRAY_FIELD_EX64(wqe, WQE_KEYS, STAG);
    send->parent_key = ARRAY_FIELD_EX64(wqe, WQE_KEYS, PARENTMRSTAG);
    send->window = ARRAY_FIELD_EX64(wqe, HDR, MEMWINDOWTYPE) ?
                   ROCE_KEY_WINDOW_1 : ROCE_KEY_WINDOW_2;
    send->zero_based = !ARRAY_FIELD_EX64(wqe, HDR, VABASEDTO);
    send->region.start = wqe[R_WQE_ADDRESS];
    send->region.length = wqe[R_WQE_REMOTE];
    send->region.access = key_access(wqe);

    /* The provider sends no address for a zero-based window. A guess: */
    parent = roce_key_find(&s->adapter.engine, send->parent_key);
    if (send->zero_based && parent) {
        send->region.start += parent->region.start;
    }
}

static RoceError read_registration(const uint64_t *wqe, RoceSend *send)
{
    RoceRegion *region = &send->region;
    uint64_t first_page = ROUND_DOWN(wqe[R_WQE_KEYS], BIT(IRDMA_PAGE_SHIFT));
    uint64_t first_pble =
        ARRAY_FIELD_EX64(wqe, WQE_KEYS, FIRSTPMPBLIDXHI) << 16 |
        ARRAY_FIELD_EX64(wqe, WQE_REMOTE, FIRSTPMPBLIDXLO);

    send->key = ARRAY_FIELD_EX64(wqe, HDR, STAG);
    region->start = wqe[R_WQE_ADDRESS];
    region->length = ARRAY_FIELD_EX64(wqe, WQE_REMOTE, STAGLEN);
    region->access = key_access(wqe);
    if (!irdma_region_pages(region, wqe[R_HDR], first_page, first_pble)) {
        return ROCE_ERROR_WQE;
    }
    if (!ARRAY_FIELD_EX64(wqe, HDR, VABASEDTO)) {
        region->start = 0;
    }
    return ROCE_OK;
}

static RoceError read_send(Irdma *s, const RoceQp *qp, const uint64_t *wqe,
                           RoceSend *send)
{
    unsigned opcode = ARRAY_FIELD_EX64(wqe, HDR, OPCODE);

    if (!opcodes[opcode].known) {
        return ROCE_ERROR_OPCODE;
    }
    send->verb = opcodes[opcode].verb;
    send->solicited = opcodes[opcode].solicited;
    send->invalidates = opcodes[opcode].invalidates;
    send->signalled = ARRAY_FIELD_EX64(wqe, HDR, SIGCOMPL);
    send->read_fence = ARRAY_FIELD_EX64(wqe, HDR, READFENCE);
    send->local_fence = ARRAY_FIELD_EX64(wqe, HDR, LOCALFENCE);

    switch (send->verb) {
    case ROCE_VERB_COMPARE_SWAP:
    case ROCE_VERB_FETCH_ADD:
        read_atomic(wqe, send);
        return s->class->has_atomics ? ROCE_OK : ROCE_ERROR_OPCODE;
    case ROCE_VERB_BIND:
        read_bind(s, wqe, send);
        return ROCE_OK;
    case ROCE_VERB_REGISTER:
        return read_registration(wqe, send);
    case ROCE_VERB_INVALIDATE:
        send->key = ARRAY_FIELD_EX64(wqe, WQE_KEYS, STAG);
        return ROCE_OK;
    case ROCE_VERB_NOTHING:
        return ROCE_OK;
    default:
        return read_transfer(s, qp, wqe, send);
    }
}

/*
 * The driver rings only if it sees that the device has caught up. So look
 * again after saying so, for an entry that came with no doorbell.
 */
static IrdmaPeek peek_send(Irdma *s, IrdmaQp *qp, uint64_t *header)
{
    IrdmaWorkQueue *sq = &qp->sq;
    IrdmaPeek found = irdma_peek(s, sq, sq->fetched, header);

    if (found != IRDMA_PEEK_EMPTY || !s->class->publishes_sq ||
        qp->published == sq->fetched) {
        return found;
    }
    qp->published = sq->fetched;
    if (!rdma_sim_dma_write64(irdma_dev(s), qp->shadow,
                              sq->fetched % sq->size)) {
        return IRDMA_PEEK_UNREADABLE;
    }
    /* Pairs with the mb() in irdma_uk_qp_post_wr(). */
    smp_mb();
    return irdma_peek(s, sq, sq->fetched, header);
}

bool irdma_fetch_send(void *opaque, RoceQp *roce, RoceSend *send)
{
    Irdma *s = opaque;
    IrdmaWorkQueue *sq = &irdma_qp_of(roce)->sq;
    uint64_t wqe[WQE_WORDS], header;
    IrdmaPeek found = peek_send(s, irdma_qp_of(roce), &header);
    unsigned quanta;

    if (found != IRDMA_PEEK_VALID) {
        send->error = ROCE_ERROR_DMA;
        return found == IRDMA_PEEK_UNREADABLE;
    }
    trace_irdma_send(roce->number, sq->fetched % sq->size, header);
    quanta = send_quanta(header);
    send->error = read_entry(s, sq, header, quanta, wqe) ?:
                  read_send(s, roce, wqe, send);
    send->cookie = FIELD_DP64(sq->fetched, COOKIE, QUANTA, quanta);
    send->cookie = FIELD_DP64(send->cookie, COOKIE, OPCODE,
                              FIELD_EX64(header, HDR, OPCODE));
    sq->fetched += quanta;
    s->rdma.last_sender = roce->number;
    return true;
}

bool irdma_fetch_receive(void *opaque, RoceQp *roce, RoceReceive *receive)
{
    Irdma *s = opaque;
    IrdmaQp *qp = irdma_qp_of(roce);
    IrdmaSrq *srq = qp->uses_srq ? irdma_find_srq(s, qp->srq) : NULL;
    IrdmaWorkQueue *rq = srq ? &srq->queue : &qp->rq;
    uint64_t wqe[WQE_WORDS], header;
    IrdmaPeek found = qp->uses_srq && !srq ? IRDMA_PEEK_EMPTY :
                      irdma_peek(s, rq, rq->fetched, &header);

    if (found == IRDMA_PEEK_EMPTY) {
        return false;
    }
    wqe[R_WQE_REMOTE] = 0;
    receive->error = found == IRDMA_PEEK_UNREADABLE ? ROCE_ERROR_DMA :
                     read_entry(s, rq, header, rq->stride, wqe);
    if (!receive->error && fragment_quanta(header) > rq->stride) {
        receive->error = ROCE_ERROR_WQE;
    }
    if (!receive->error) {
        read_fragments(wqe, false, &receive->buffer);
    }
    receive->cookie = srq ? wqe[R_WQE_REMOTE] : rq->fetched;
    rq->fetched += rq->stride;
    if (srq) {
        receive->pd = srq->pd;
        irdma_check_srq_limit(s, qp->srq);
    }
    return true;
}
