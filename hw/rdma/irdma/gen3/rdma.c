/*
 * What is GEN3's own in irdma: discovery, sizes and layouts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "idpf.h"

#define VCHNL_HEADER_SIZE   16
#define VCHNL_END           0xffff
#define VCHNL_VERSION       2
#define HW_REV              3

enum {
    VCHNL_OP_GET_VER,
    VCHNL_OP_GET_HMC_FCN,
    VCHNL_OP_PUT_HMC_FCN,
    VCHNL_OP_GET_REG_LAYOUT = 11,
    VCHNL_OP_GET_RDMA_CAPS = 13,
    VCHNL_OP_QUEUE_VECTOR_MAP,
    VCHNL_OP_QUEUE_VECTOR_UNMAP,
    VCHNL_OP_ADD_VPORT,
    VCHNL_OP_DEL_VPORT,
};

enum {
    /* irdma_vchnl_reg_info */
    REG_INFO_ID = 6,
    REG_INFO_SIZE = 8,
    /* irdma_vchnl_qvlist_info, with one entry */
    QV_V_IDX = 4,
    QV_CEQ_IDX = 8,
    QV_AEQ_IDX = 10,
    /* The sizes of replies */
    RDMA_CAPS_SIZE = 7,
    HMC_INFO_SIZE = 18,
    VPORT_INFO_SIZE = 16,
};

#define VCHNL_REG_DB_ADDR_OFFSET    11
#define VCHNL_REG_DYN_CTL           12

enum {
    VCHNL_REGFLD_CCQPSTATUS_CQP_OP_ERR = 2,
    VCHNL_REGFLD_CCQPSTATUS_CCQP_DONE = 5,
    VCHNL_REGFLD_CQPSQ_STAG_PDID,
    VCHNL_REGFLD_CQPSQ_CQ_CEQID,
    VCHNL_REGFLD_CQPSQ_CQ_CQID,
    VCHNL_REGFLD_COMMIT_FPM_CQCNT,
    VCHNL_REGFLD_UPESD_HMCN_ID,
};

#define FEATURE_TYPE_SHIFT  48
#define FEATURE_FTN_FLAGS   32ULL
#define FEATURE_ATOMICS     BIT(0)
/* With it, the driver takes our counts as they are. */
#define FEATURE_RSRC_VER2   BIT(2)

#define COMMIT_WORDS        26

FIELD(AEQE, QPCQID, 0, 25)
FIELD(AEQE, AESRC, 25, 4)
FIELD(AEQE, IWSTATE, 29, 3)
FIELD(AEQE, WQDESCIDX, 32, 18)
FIELD(AEQE, AECODE, 50, 12)
#define AEQE_COOKIE_MASK    (~MAKE_64BIT_MASK(0, 6))

/*
 * Each index is the register's id in GET_REG_LAYOUT. The provider fixes the
 * last two within their page, which every process maps.
 */
static const hwaddr registers[IRDMA_REGISTER_COUNT] = {
    [IRDMA_CQPTAIL] = IDPF_RDMA_REGISTERS,
    [IRDMA_CQPDB] = IDPF_RDMA_REGISTERS + 0x4,
    [IRDMA_CCQPSTATUS] = IDPF_RDMA_REGISTERS + 0x8,
    [IRDMA_CCQPHIGH] = IDPF_RDMA_REGISTERS + 0xc,
    [IRDMA_CCQPLOW] = IDPF_RDMA_REGISTERS + 0x10,
    [IRDMA_CQACK] = IDPF_RDMA_REGISTERS + 0x18,
    [IRDMA_AEQALLOC] = IDPF_RDMA_REGISTERS + 0x1c,
    [IRDMA_CQPERRCODES] = IDPF_RDMA_REGISTERS + 0x20,
    [IRDMA_WQEALLOC] = IDPF_RDMA_DOORBELLS,
    [IRDMA_CQARM] = IDPF_RDMA_DOORBELLS + 0x40,
};

static uint8_t *put_register(uint8_t *at, unsigned id, hwaddr offset)
{
    stl_le_p(at, offset);
    stw_le_p(at + REG_INFO_ID, id);
    return at + REG_INFO_SIZE;
}

static int describe_registers(uint8_t *start)
{
    static const struct {
        uint16_t id;
        uint8_t shift;
        uint8_t length;
    } fields[] = {
        { VCHNL_REGFLD_CCQPSTATUS_CQP_OP_ERR, R_CCQPSTATUS_ERROR_SHIFT, 1 },
        { VCHNL_REGFLD_CCQPSTATUS_CCQP_DONE, R_CCQPSTATUS_DONE_SHIFT, 1 },
        { VCHNL_REGFLD_CQPSQ_STAG_PDID,
          R_CQP_STAG_SIZE_PDID_SHIFT, R_CQP_STAG_SIZE_PDID_LENGTH },
        { VCHNL_REGFLD_CQPSQ_CQ_CEQID,
          R_HDR_CQ_CEQID_SHIFT, R_HDR_CQ_CEQID_LENGTH },
        { VCHNL_REGFLD_CQPSQ_CQ_CQID,
          R_HDR_CQ_CQID_SHIFT, R_HDR_CQ_CQID_LENGTH },
        { VCHNL_REGFLD_COMMIT_FPM_CQCNT, 0, 22 },
        { VCHNL_REGFLD_UPESD_HMCN_ID, 0, 6 },
        { VCHNL_END },
    };
    uint8_t *at = start;

    for (int id = 0; id < IRDMA_REGISTER_COUNT; id++) {
        at = put_register(at, id, registers[id]);
    }
    at = put_register(at, VCHNL_REG_DB_ADDR_OFFSET, IDPF_RDMA_DOORBELLS);
    at = put_register(at, VCHNL_REG_DYN_CTL, GLINT_DYN_CTL);
    at = put_register(at, VCHNL_END, 0);
    for (int i = 0; i < ARRAY_SIZE(fields); i++, at += 4) {
        at[0] = fields[i].shift;
        at[1] = fields[i].length;
        stw_le_p(at + 2, fields[i].id);
    }
    return at - start;
}

/* The driver sends one vector a message. */
static int map_vector(Irdma *s, const uint8_t *list, bool mapped)
{
    uint32_t vector = ldl_le_p(list + QV_V_IDX);
    unsigned ceq = lduw_le_p(list + QV_CEQ_IDX);

    if (ldl_le_p(list) != 1 || vector >= IDPF_VECTORS ||
        (ceq != VCHNL_END && ceq >= IRDMA_MAX_CEQS)) {
        return -EINVAL;
    }
    if (ceq != VCHNL_END) {
        s->ceq_causes[ceq] = (IrdmaCause) { mapped, vector };
    }
    if (lduw_le_p(list + QV_AEQ_IDX) != VCHNL_END) {
        s->aeq_cause = (IrdmaCause) { mapped, vector };
    }
    return 0;
}

/* Return the reply's length, or -errno. Function and queue-set ids are 0. */
static int answer(Idpf *s, unsigned opcode, const uint8_t *request,
                  uint8_t *reply)
{
    switch (opcode) {
    case VCHNL_OP_GET_VER:
        stl_le_p(reply, VCHNL_VERSION);
        return sizeof(uint32_t);
    case VCHNL_OP_GET_RDMA_CAPS:
        reply[0] = HW_REV;
        return RDMA_CAPS_SIZE;
    case VCHNL_OP_GET_HMC_FCN:
        return HMC_INFO_SIZE;
    case VCHNL_OP_GET_REG_LAYOUT:
        return describe_registers(reply);
    case VCHNL_OP_QUEUE_VECTOR_MAP:
    case VCHNL_OP_QUEUE_VECTOR_UNMAP:
        return map_vector(&s->irdma, request,
                          opcode == VCHNL_OP_QUEUE_VECTOR_MAP);
    case VCHNL_OP_ADD_VPORT:
        return VPORT_INFO_SIZE;
    case VCHNL_OP_DEL_VPORT:
    case VCHNL_OP_PUT_HMC_FCN:
        return 0;
    default:
        return -ESRCH;
    }
}

void idpf_answer_rdma(Idpf *s, const IdpfMessage *request, IdpfMessage *reply)
{
    unsigned opcode = lduw_le_p(request->data);
    int len = request->len < VCHNL_HEADER_SIZE ? -EINVAL :
              answer(s, opcode, request->data + VCHNL_HEADER_SIZE,
                     reply->data + VCHNL_HEADER_SIZE);

    if (len == -ESRCH) {
        idpf_not_modelled(s, "VIRTCHNL2_OP_RDMA: operation %u", opcode);
    } else if (len < 0) {
        idpf_guest_error(s, "VIRTCHNL2_OP_RDMA: operation %u is malformed",
                         opcode);
    }
    if (len < 0) {
        reply->status = -len;
        return;
    }
    reply->len = VCHNL_HEADER_SIZE + len;
    memcpy(reply->data, request->data + 8, 8);
    stw_le_p(reply->data + 8, reply->len);
}

static uint32_t query_features(Irdma *s, IrdmaCommand *command)
{
    /* The count of entries and firmware 2.0, and then the flags. */
    static const uint64_t features[] = {
        2ULL << 32 | 2 << 16,
        FEATURE_FTN_FLAGS << FEATURE_TYPE_SHIFT | FEATURE_ATOMICS |
            FEATURE_RSRC_VER2,
    };

    return irdma_reply(s, command, features, ARRAY_SIZE(features));
}

static uint32_t query_fpm(Irdma *s, IrdmaCommand *command)
{
    static const uint64_t limits[] = {
        [0 / 8] = FPM_WORD(0, IRDMA_MAX_SDS),
        [8 / 8] = FPM_WORD(IRDMA_MAX_QPS, 9),
        [16 / 8] = FPM_WORD(IRDMA_MAX_CQS, 6),
        [24 / 8] = FPM_WORD(IRDMA_MAX_SRQS, 5),
        [40 / 8] = FPM_WORD(IRDMA_MAX_ARPS, 4),
        [48 / 8] = FPM_WORD(IRDMA_MAX_MRS, 5),
        /* Block sizes, which the driver divides by. */
        [64 / 8] = FPM_WORD(0, 1),
        [80 / 8] = FPM_WORD(0, 1),
        [104 / 8] = FPM_WORD(IRDMA_MAX_AHS, 6),
        [112 / 8] = FPM_WORD(IRDMA_MAX_PBLES, 0),
        [120 / 8] = FPM_WORD(IRDMA_MAX_CEQS, 5 << 18), /* 64 reads at once */
        [136 / 8] = FPM_WORD(0, 1),
        [176 / 8] = FPM_WORD(0, 16), /* local memory, in 2 MiB pages */
        [192 / 8] = FPM_WORD(0, 0), /* no scratch buffers */
    };

    return irdma_reply(s, command, limits, ARRAY_SIZE(limits));
}

static uint32_t commit_fpm(Irdma *s, IrdmaCommand *command)
{
    return irdma_commit_fpm(s, command, COMMIT_WORDS);
}

static void load_context(Irdma *s, IrdmaQp *qp, const uint64_t *context)
{
    qp->roce.pd = ARRAY_FIELD_EX64(context, QPC_PD, ID);
    qp->roce.rnr_timer = ARRAY_FIELD_EX64(context, QPC_RETRY, MINRNR_TIMER);
    if (ARRAY_FIELD_EX64(context, QPC_RIGHTS, REMOTE_ATOMIC_EN)) {
        qp->roce.access |= ROCE_ACCESS_REMOTE_ATOMIC;
    }
}

static void encode_event(const IrdmaEvent *event, uint64_t *entry)
{
    entry[0] = event->cookie & AEQE_COOKIE_MASK;
    entry[1] = FIELD_DP64(0, AEQE, QPCQID, event->id);
    entry[1] = FIELD_DP64(entry[1], AEQE, AESRC, event->source);
    entry[1] = FIELD_DP64(entry[1], AEQE, IWSTATE, event->state);
    entry[1] = FIELD_DP64(entry[1], AEQE, WQDESCIDX, event->index);
    entry[1] = FIELD_DP64(entry[1], AEQE, AECODE, event->code);
}

static unsigned receive_opcode(unsigned bth_opcode)
{
    return roce_opcode_traits[bth_opcode] & ROCE_IS_WRITE ? WQE_OP_WRITE :
                                                            WQE_OP_RECEIVE;
}

static IrdmaHandler *const commands[CQP_OP_COUNT] = {
    [CQP_OP_QUERY_RDMA_FEATURES] = query_features,
    [CQP_OP_QUERY_FPM_VAL] = query_fpm,
    [CQP_OP_COMMIT_FPM_VAL] = commit_fpm,
    [CQP_OP_CREATE_SRQ] = irdma_create_srq,
    [CQP_OP_MODIFY_SRQ] = irdma_modify_srq,
    [CQP_OP_DESTROY_SRQ] = irdma_destroy_srq,
};

static const IrdmaStatistic statistics[] = {
    { ROCE_RX_IPV4_BYTES, 8 },
    { ROCE_RX_IPV4_PACKETS, 16 },
    { ROCE_RX_IPV6_BYTES, 64 },
    { ROCE_RX_IPV6_PACKETS, 72 },
    { ROCE_TX_IPV4_BYTES, 120 },
    { ROCE_TX_IPV4_PACKETS, 128 },
    { ROCE_TX_IPV6_BYTES, 160 },
    { ROCE_TX_IPV6_PACKETS, 168 },
    { ROCE_TX_RETRANSMISSIONS, 216 },
    { ROCE_RX_WRITES, 272 },
    { ROCE_RX_READS, 280 },
    { ROCE_RX_SENDS, 288 },
    { ROCE_TX_WRITES, 296 },
    { ROCE_TX_READS, 304 },
    { ROCE_TX_SENDS, 312 },
    { ROCE_BINDS, 320 },
    { ROCE_INVALIDATIONS, 328 },
    { ROCE_TX_RNR_NAKS, 368 },
    { ROCE_RX_RNR_NAKS, 376 },
    { ROCE_RX_ATOMICS, 408 },
    { ROCE_TX_ATOMICS, 416 },
    { ROCE_RX_SEQUENCE_NAKS, 424 },
    { ROCE_IMPLIED_NAKS, 432 },
    { ROCE_TIMEOUTS, 440 },
    { ROCE_DROP_OUT_OF_SEQUENCE, 448 },
    { ROCE_DROP_ICRC, 456 },
    { }
};

void idpf_describe_generation(IrdmaClass *class)
{
    class->registers = registers;
    class->user_wqealloc = registers[IRDMA_WQEALLOC];
    class->has_atomics = true;
    class->commands = commands;
    class->statistics = statistics;
    class->load_context = load_context;
    class->encode_event = encode_event;
    class->receive_opcode = receive_opcode;
    class->flush = idpf_flush;
}
