/*
 * What is GEN2's own in irdma: sizes, layouts and its flush
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "ice.h"

#define FEATURE_HW_VERSION  (1ULL << 48)
#define COMMIT_WORDS        22
#define MAX_GROUPS          8192

FIELD(HDR, WS_NODEID, 0, 10)

FIELD(AEQE, QPCQID, 0, 18)
FIELD(AEQE, WQDESCIDX, 18, 15)
FIELD(AEQE, AECODE, 34, 12)
FIELD(AEQE, AESRC, 50, 4)
FIELD(AEQE, IWSTATE, 54, 3)

static const hwaddr registers[IRDMA_REGISTER_COUNT] = {
    [IRDMA_CQPTAIL] = 0x500880,
    [IRDMA_CQPDB] = 0x500800,
    [IRDMA_CCQPSTATUS] = 0x50a000,
    [IRDMA_CCQPHIGH] = 0x50a100,
    [IRDMA_CCQPLOW] = 0x50a080,
    [IRDMA_CQARM] = 0x502c00,
    [IRDMA_CQACK] = 0x502c80,
    [IRDMA_AEQALLOC] = 0x502d00,
    [IRDMA_CQPERRCODES] = 0x50a200,
    [IRDMA_WQEALLOC] = 0x504400,
};

static uint32_t query_features(Irdma *s, IrdmaCommand *command)
{
    /* The count of entries and firmware 1.0, and then the hardware's. */
    static const uint64_t features[] = {
        2ULL << 32 | 1 << 16, FEATURE_HW_VERSION,
    };

    return irdma_reply(s, command, features, ARRAY_SIZE(features));
}

/* The guest backs each object, so all but PBLEs claim to be one byte long. */
static uint32_t query_fpm(Irdma *s, IrdmaCommand *command)
{
    static const uint64_t limits[COMMIT_WORDS] = {
        [0 / 8] = FPM_WORD(0, IRDMA_MAX_SDS),
        [8 / 8] = IRDMA_MAX_QPS,
        [16 / 8] = IRDMA_MAX_CQS,
        [32 / 8] = 4 * IRDMA_MAX_QPS,   /* hash entries */
        [40 / 8] = IRDMA_MAX_ARPS,
        [48 / 8] = IRDMA_MAX_MRS,
        [56 / 8] = 64 * IRDMA_MAX_QPS,  /* transmit FIFOs, and their blocks */
        [64 / 8] = FPM_WORD(4 * IRDMA_MAX_QPS, 16),
        [72 / 8] = 256 * IRDMA_MAX_QPS, /* inbound reads, and their blocks */
        [80 / 8] = FPM_WORD(4 * IRDMA_MAX_QPS, 64),
        [88 / 8] = IRDMA_MAX_QPS,       /* timers */
        [96 / 8] = MAX_GROUPS,
        [104 / 8] = IRDMA_MAX_AHS,
        [112 / 8] = IRDMA_MAX_PBLES,
        /* With a hash multiplier of 1, and one timer bucket. */
        [120 / 8] = FPM_WORD(IRDMA_MAX_CEQS | 1 << 16, 1),
        [144 / 8] = IRDMA_MAX_QPS,      /* headers */
    };

    return irdma_reply(s, command, limits, ARRAY_SIZE(limits));
}

static uint32_t commit_fpm(Irdma *s, IrdmaCommand *command)
{
    return irdma_commit_fpm(s, command, COMMIT_WORDS);
}

/* The result is a queue set's handle, which ice then adds to its own tree. */
static uint32_t manage_scheduler_node(Irdma *s, IrdmaCommand *command)
{
    command->result = ARRAY_FIELD_EX64(command->q, HDR, WS_NODEID);
    return CQP_OK;
}

/* The driver does this to every QP while traffic classes change. */
static uint32_t suspend_qp(Irdma *s, IrdmaCommand *command)
{
    IrdmaQp *qp = irdma_command_qp(s, command);

    if (!qp) {
        return CQP_BAD_ARGUMENT;
    }
    qp->suspended = qp->roce.state == ROCE_STATE_RTS;
    if (qp->suspended) {
        roce_qp_drain(&qp->roce);
        rdma_sim_wake(irdma_dev(s));
    } else {
        irdma_qp_drained(s, &qp->roce);
    }
    return CQP_OK;
}

static uint32_t resume_qp(Irdma *s, IrdmaCommand *command)
{
    IrdmaQp *qp = irdma_command_qp(s, command);

    if (!qp) {
        return CQP_BAD_ARGUMENT;
    }
    if (qp->suspended && qp->roce.state == ROCE_STATE_SQD) {
        roce_qp_resume(&qp->roce);
        rdma_sim_wake(irdma_dev(s));
    }
    qp->suspended = false;
    return CQP_OK;
}

static uint32_t refuse_srq(Irdma *s, IrdmaCommand *command)
{
    return irdma_refuse(s, command, CQP_BAD_OPCODE, "an E810 has no SRQs");
}

static void load_context(Irdma *s, IrdmaQp *qp, const uint64_t *context)
{
    qp->roce.pd = ARRAY_FIELD_EX64(context, QPC_FLAGS, PDIDXHI) << 16 |
                  ARRAY_FIELD_EX64(context, QPC_FLOW, PDIDX);
    qp->roce.rnr_timer = IRDMA_GEN2(s)->rnr_timer;
}

static void encode_event(const IrdmaEvent *event, uint64_t *entry)
{
    entry[0] = event->cookie;
    entry[1] = FIELD_DP64(0, AEQE, QPCQID, event->id);
    entry[1] = FIELD_DP64(entry[1], AEQE, WQDESCIDX, event->index);
    entry[1] = FIELD_DP64(entry[1], AEQE, AECODE, event->code);
    entry[1] = FIELD_DP64(entry[1], AEQE, AESRC, event->source);
    entry[1] = FIELD_DP64(entry[1], AEQE, IWSTATE, event->state);
}

static unsigned receive_opcode(unsigned bth_opcode)
{
    return extract32(bth_opcode, 0, R_CQE_OP_LENGTH);
}

/*
 * Pass over all that is queued, and return true if a CQE is due. One is always
 * due for a later command: software may by then be laps ahead of the device.
 */
static bool abandon(Irdma *s, IrdmaWorkQueue *queue, IrdmaFlush *flush)
{
    uint32_t first = queue->reported;
    uint64_t header;

    while (queue->reported - first < queue->size &&
           irdma_peek(s, queue, queue->reported, &header) == IRDMA_PEEK_VALID) {
        queue->reported += irdma_flushed_quanta(queue, header);
    }
    queue->fetched = queue->done = queue->reported;
    flush->wanted = false;
    return queue->reported != first || flush->asked > 1;
}

/*
 * A queue gets one CQE, which software repeats for each of its requests, even
 * for those posted since. So the CQE also ends a QP that was only drained.
 */
static void flush(Irdma *s, IrdmaQp *qp)
{
    uint32_t first_send = qp->sq.reported;

    if (qp->flush_sq.wanted && irdma_cq_has_room(s, qp->send_cq) &&
        abandon(s, &qp->sq, &qp->flush_sq)) {
        s->counters[IRDMA_FLUSHED]++;
        roce_qp_stop(&qp->roce);
        irdma_complete_send(s, qp, first_send, WQE_OP_NOP, qp->flush_sq.status);
    }
    if (qp->flush_rq.wanted && irdma_cq_has_room(s, qp->receive_cq) &&
        abandon(s, &qp->rq, &qp->flush_rq)) {
        s->counters[IRDMA_FLUSHED]++;
        roce_qp_stop(&qp->roce);
        irdma_fail_receive(s, qp, qp->rq.reported - qp->rq.stride,
                           qp->flush_rq.status);
    }
}

static IrdmaHandler *const commands[CQP_OP_COUNT] = {
    [CQP_OP_QUERY_RDMA_FEATURES] = query_features,
    [CQP_OP_QUERY_FPM_VAL] = query_fpm,
    [CQP_OP_COMMIT_FPM_VAL] = commit_fpm,
    [CQP_OP_CREATE_SRQ] = refuse_srq,
    [CQP_OP_MODIFY_SRQ] = refuse_srq,
    [CQP_OP_DESTROY_SRQ] = refuse_srq,
    [CQP_OP_SUSPEND_QP] = suspend_qp,
    [CQP_OP_RESUME_QP] = resume_qp,
    [CQP_OP_WORK_SCHED_NODE] = manage_scheduler_node,
};

static const IrdmaStatistic statistics[] = {
    { ROCE_RX_IPV4_BYTES, 8 },
    { ROCE_RX_IPV4_PACKETS, 16 },
    { ROCE_RX_IPV6_BYTES, 56 },
    { ROCE_RX_IPV6_PACKETS, 64 },
    { ROCE_TX_IPV4_BYTES, 104 },
    { ROCE_TX_IPV4_PACKETS, 112 },
    { ROCE_TX_IPV6_BYTES, 144 },
    { ROCE_TX_IPV6_PACKETS, 152 },
    { ROCE_RX_WRITES, 240 },
    { ROCE_RX_READS, 248 },
    { ROCE_RX_SENDS, 256 },
    { ROCE_TX_WRITES, 264 },
    { ROCE_TX_READS, 272 },
    { ROCE_TX_SENDS, 280 },
    { ROCE_BINDS, 288 },
    { ROCE_INVALIDATIONS, 296 },
    { }
};

void ice_describe_generation(IrdmaClass *class)
{
    class->registers = registers;
    class->publishes_sq = true;
    class->repeats_flushes = true;
    class->commands = commands;
    class->statistics = statistics;
    class->load_context = load_context;
    class->encode_event = encode_event;
    class->receive_opcode = receive_opcode;
    class->flush = flush;
}
