/*
 * irdma's completions of sends and receives
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "irdma.h"
#include "trace.h"

/* A general error, for a rule that gives no code. */
#define INJECTED_STATUS 0x80000001

static uint32_t injected_status(Irdma *s, const IrdmaQp *qp, unsigned opcode)
{
    const int64_t *args = wire_port_operation(
        irdma_dev(s)->port, IRDMA_FAULT_CQE_ERROR,
        &(WireTransport) { .qp = qp->roce.number, .opcode = opcode });

    return args ? wire_fault_arg(args[0], INJECTED_STATUS) : 0;
}

static bool returns_whole_queue(Irdma *s, uint32_t status)
{
    return s->class->repeats_flushes && status >> 16 == CQE_FLUSHED >> 16;
}

static void post(Irdma *s, IrdmaQp *qp, uint32_t cq, uint64_t *cqe,
                 uint32_t status)
{
    unsigned opcode = ARRAY_FIELD_EX64(cqe, CQE, OP);

    trace_irdma_completion(cq, qp->roce.number, opcode,
                           ARRAY_FIELD_EX64(cqe, CQE, WQEIDX), status);
    /* The timestamp counts nanoseconds. */
    cqe[R_CQE_LENGTH] |= (uint64_t)qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) << 32;
    ARRAY_FIELD_DP64(cqe, CQE_QP, QPID, qp->roce.number);
    ARRAY_FIELD_DP64(cqe, CQE, STATUS, status);
    ARRAY_FIELD_DP64(cqe, CQE, ERROR, status != 0);
    s->counters[IRDMA_COMPLETIONS]++;
    irdma_post_cqe(s, cq, cqe);
}

void irdma_complete_send(Irdma *s, IrdmaQp *qp, uint32_t position,
                         unsigned opcode, uint32_t status)
{
    uint64_t cqe[CQE_WORDS] = {
        [R_CQE_COOKIE] = qp->cookie,
        [R_CQE] = R_CQE_SQ_MASK,
    };

    ARRAY_FIELD_DP64(cqe, CQE, WQEIDX, position % qp->sq.size);
    ARRAY_FIELD_DP64(cqe, CQE, OP, opcode);
    post(s, qp, qp->send_cq, cqe, status);
}

void irdma_sent(void *opaque, RoceQp *roce, const RoceSend *send)
{
    Irdma *s = opaque;
    IrdmaQp *qp = irdma_qp_of(roce);
    uint32_t position = FIELD_EX64(send->cookie, COOKIE, POSITION);
    unsigned opcode = FIELD_EX64(send->cookie, COOKIE, OPCODE);
    uint32_t status;

    qp->sq.done = position + FIELD_EX64(send->cookie, COOKIE, QUANTA);
    if (!send->signalled || qp->doomed) {
        return;
    }
    status = injected_status(s, qp, opcode);
    if (returns_whole_queue(s, status)) {
        irdma_doom_qp(s, qp, &qp->flush_sq, status);
        return;
    }
    qp->sq.reported = qp->sq.done;
    irdma_complete_send(s, qp, position, opcode, status);
}

/* A receive's cookie is its position, or on an SRQ its wr_id. */
static void post_receive(Irdma *s, IrdmaQp *qp, uint64_t cookie, uint64_t *cqe,
                         uint32_t status)
{
    if (qp->uses_srq) {
        cqe[R_CQE_COOKIE] = cookie;
        cqe[R_CQE_SRQ_QP_COOKIE] = qp->cookie;
        cqe[R_CQE] |= R_CQE_SRQ_MASK;
    } else {
        cqe[R_CQE_COOKIE] = qp->cookie;
        ARRAY_FIELD_DP64(cqe, CQE, WQEIDX, cookie % qp->rq.size);
        qp->rq.done = qp->rq.reported = cookie + qp->rq.stride;
    }
    post(s, qp, qp->receive_cq, cqe, status);
}

void irdma_fail_receive(Irdma *s, IrdmaQp *qp, uint64_t cookie, uint32_t status)
{
    uint64_t cqe[CQE_WORDS] = { };

    ARRAY_FIELD_DP64(cqe, CQE, OP, WQE_OP_RECEIVE);
    post_receive(s, qp, cookie, cqe, status);
}

static void describe_datagram(uint64_t *cqe, const RocePacket *packet)
{
    const RocePath *path = &packet->path;

    ARRAY_FIELD_DP64(cqe, CQE_QP, SOURCE_OR_STAG, packet->header.source_qp);
    ARRAY_FIELD_DP64(cqe, CQE, STAG_OR_IPV4, path->ipv4);
    ARRAY_FIELD_DP64(cqe, CQE_UD, SMAC, wire_mac_number(path->source_mac));
    ARRAY_FIELD_DP64(cqe, CQE_UD, VLAN, path->vlan);
    ARRAY_FIELD_DP64(cqe, CQE_EXT, UDVLANVALID, path->has_vlan);
    cqe[R_CQE_EXT] |= R_CQE_EXT_UDSMACVALID_MASK;
}

/*
 * A length error is a flush code, for which GEN2's software would take every
 * buffer back. The kernel never posts a failed receive of QP1 again, so any
 * host could starve it. Both keep the receive, as Soft-RoCE does: a guess.
 */
static bool drops_long_datagrams(Irdma *s, const IrdmaQp *qp)
{
    return !qp->uses_srq &&
           (s->class->repeats_flushes || qp->roce.number == ROCE_GSI_QP);
}

void irdma_received(void *opaque, RoceQp *roce, const RoceReceive *receive,
                    const RoceArrival *arrival)
{
    Irdma *s = opaque;
    IrdmaQp *qp = irdma_qp_of(roce);
    const RoceHeader *header = &arrival->packet->header;
    unsigned opcode = s->class->receive_opcode(header->opcode);
    unsigned traits = roce_opcode_traits[header->opcode];
    uint64_t cqe[CQE_WORDS] = { [R_CQE_LENGTH] = arrival->length };
    uint32_t status;

    if (qp->doomed) {
        return;
    }
    if (arrival->too_short && drops_long_datagrams(s, qp)) {
        roce_drop(roce->engine, arrival->packet, ROCE_DROP_LONG_DATAGRAM);
        qp->rq.fetched = receive->cookie;
        return;
    }
    status = arrival->too_short ? CQE_LOC_LEN_ERR :
                                  injected_status(s, qp, opcode);
    if (returns_whole_queue(s, status)) {
        irdma_doom_qp(s, qp, &qp->flush_rq, status);
        return;
    }
    ARRAY_FIELD_DP64(cqe, CQE, OP, opcode);
    ARRAY_FIELD_DP64(cqe, CQE, SOEVENT, header->solicited);
    if (roce->is_datagram) {
        describe_datagram(cqe, arrival->packet);
    }
    if (traits & ROCE_HAS_IETH) {
        ARRAY_FIELD_DP64(cqe, CQE_QP, SOURCE_OR_STAG, header->immediate);
        cqe[R_CQE] |= R_CQE_STAG_OR_IPV4_MASK;
    }
    if (traits & ROCE_HAS_IMMEDIATE) {
        cqe[R_CQE_IMMDATA] = header->immediate;
        cqe[R_CQE_EXT] |= R_CQE_EXT_IMMVALID_MASK;
    }
    ARRAY_FIELD_DP64(cqe, CQE, EXTCQE, cqe[R_CQE_EXT] != 0);
    post_receive(s, qp, receive->cookie, cqe, status);
}
