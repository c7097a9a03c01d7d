/*
 * The contexts and queue entries of hns, as ranges of bits
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_HNS_LAYOUT_H
#define HW_RDMA_HNS_LAYOUT_H

#include "qemu/bitops.h"
#include "qemu/bswap.h"

/* Counted from the start of a little-endian structure. It spans 8 bytes. */
typedef uint32_t HnsField;
#define BITS(high, low) ((high) << 16 | (low))
#define BYTES(offset, size) BITS(8 * ((offset) + (size)) - 1, 8 * (offset))

static inline uint64_t hns_get(const uint8_t *data, HnsField field)
{
    unsigned high = field >> 16, low = field & 0xffff;
    uint8_t bytes[8] = { };

    memcpy(bytes, data + low / 8, high / 8 - low / 8 + 1);
    return extract64(ldq_le_p(bytes), low % 8, high - low + 1);
}

static inline void hns_set(uint8_t *data, HnsField field, uint64_t value)
{
    unsigned high = field >> 16, low = field & 0xffff;
    size_t size = high / 8 - low / 8 + 1;
    uint8_t bytes[8] = { };

    memcpy(bytes, data + low / 8, size);
    stq_le_p(bytes, deposit64(ldq_le_p(bytes), low % 8, high - low + 1, value));
    memcpy(data + low / 8, bytes, size);
}

/* A command ring's descriptor */
#define CMD_SIZE        32
#define CMD_DATA_OFFSET 8
enum {
    CMD_OPCODE = BYTES(0, 2),
    CMD_READ = BITS(19, 19),
    CMD_RESULT = BYTES(4, 2),
};

typedef enum HnsResult {
    CMD_SUCCESS,
    CMD_NOT_EXIST = 2,
    CMD_NEXT_ERR = 4,
    CMD_PARA_ERR = 6,
} HnsResult;

/* The data of the command that posts to the mailbox */
enum {
    MB_INPUT = BYTES(0, 8),
    MB_OUTPUT = BYTES(8, 8),
    MB_COMMAND = BYTES(16, 1),
    MB_TAG = BYTES(17, 3),
    MB_TOKEN = BYTES(20, 2),
    MB_EVENT = BITS(176, 176),
};

typedef enum HnsMailboxCommand {
    MB_CREATE_MPT = 0x0d,
    MB_DESTROY_MPT = 0x0f,
    MB_CREATE_CQC = 0x16,
    MB_DESTROY_CQC,
    MB_MODIFY_QPC = 0x41,
    MB_QUERY_QPC,
    MB_MODIFY_CQC = 0x52,
    MB_QUERY_CQC,
    MB_QUERY_MPT = 0x62,
    MB_CREATE_SRQ = 0x70,
    MB_MODIFY_SRQC = 0x72,
    MB_QUERY_SRQC,
    MB_DESTROY_SRQ,
    MB_CREATE_AEQC = 0x80,
    MB_DESTROY_AEQC = 0x83,
    MB_CREATE_CEQC = 0x90,
    MB_DESTROY_CEQC = 0x93,
    MB_WRITE_QPC_BT0 = 0x00,
    MB_DESTROY_QPC_BT0 = 0x08,
    MB_WRITE_CQC_BT0 = 0x10,
    MB_DESTROY_CQC_BT0 = 0x18,
    MB_WRITE_MPT_BT0 = 0x20,
    MB_WRITE_CQC_TIMER_BT0 = 0x23,
    MB_DESTROY_MPT_BT0 = 0x28,
    MB_WRITE_SRQC_BT0 = 0x30,
    MB_WRITE_QPC_TIMER_BT0 = 0x33,
    MB_DESTROY_SRQC_BT0 = 0x38,
} HnsMailboxCommand;

/* The driver knows only success. */
enum { MB_SUCCESS = 1, MB_FAILURE };

/* A root holds an address over 8. A page size of n means 4096 << n. */
#define ROOT_UNIT       8
#define HNS_PAGE_SHIFT  12
#define CONTEXT_SIZE    64
#define QPC_SIZE        512

enum {
    EQC_PAGE_SIZE = BITS(39, 36),
    EQC_ROOT = BITS(188, 128),
    EQC_SHIFT = BITS(199, 192),
};

/* A record is an address, with this bit set if it is in use. */
#define RECORD_IN_USE   1

enum {
    CQC_SHIFT = BITS(12, 8),
    CQC_CEQN = BITS(23, 15),
    CQC_CQE_SIZE = BITS(60, 59),
    CQC_PAGE_SIZE = BITS(191, 188),
    CQC_ROOT = BITS(316, 256),
    CQC_RECORD = BYTES(40, 8),
};

enum {
    SRQC_SHIFT = BITS(7, 4),
    SRQC_LIMIT_WL = BITS(47, 32),
    SRQC_WQE_ROOT = BITS(188, 128),
    SRQC_PD = BITS(215, 192),
    SRQC_RQWS = BITS(219, 216),
    SRQC_IDX_ROOT = BITS(284, 224),
    SRQC_IDX_PAGE_SIZE = BITS(351, 348),
    SRQC_WQE_PAGE_SIZE = BITS(447, 444),
    SRQC_RECORD = BYTES(56, 8),
};

enum {
    MPT_ST = BITS(1, 0),
    MPT_PBL_HOP_NUM = BITS(3, 2),
    MPT_TABLE_SIZE = BITS(7, 4),
    MPT_PD = BITS(31, 8),
    MPT_ATOMIC_EN = BITS(36, 36),
    MPT_RR_EN = BITS(37, 37),
    MPT_RW_EN = BITS(38, 38),
    MPT_LW_EN = BITS(39, 39),
    MPT_PA = BITS(65, 65),
    MPT_LEN = BYTES(16, 8),
    MPT_LKEY = BYTES(24, 4),
    MPT_VA = BYTES(28, 8),
    MPT_PBL_SIZE = BYTES(36, 4),
    MPT_ROOT = BITS(380, 320),
    MPT_PAGE_SIZE = BITS(511, 508),
};
#define MPT_ST_VALID 1

#define QPC_DGID_OFFSET 28
#define QPC_DMAC_OFFSET 44
enum {
    QPC_TST = BITS(2, 0),
    QPC_SGE_SHIFT = BITS(7, 3),
    QPC_ROOT = BITS(92, 32),
    QPC_PAGE_SIZE = BITS(103, 100),
    QPC_PD = BITS(127, 104),
    QPC_RQ_HOP_NUM = BITS(129, 128),
    QPC_SGE_HOP_NUM = BITS(131, 130),
    QPC_RQWS = BITS(135, 132),
    QPC_SQ_SHIFT = BITS(139, 136),
    QPC_RQ_SHIFT = BITS(143, 140),
    QPC_GMV_IDX = BITS(159, 144),
    QPC_HOPLIMIT = BITS(167, 160),
    QPC_TC = BITS(175, 168),
    QPC_MTU = BITS(191, 188),
    QPC_FL = BITS(211, 192),
    QPC_AT = BITS(223, 219),
    QPC_UDPSPN = BITS(415, 400),
    QPC_DQPN = BITS(439, 416),
    QPC_QP_ST = BITS(479, 477),
    QPC_QKEY = BYTES(60, 4),
    QPC_RQ_RECORD = BYTES(64, 8),
    QPC_SRQN = BITS(599, 576),
    QPC_SRQ_EN = BITS(600, 600),
    QPC_RRE = BITS(601, 601),
    QPC_RWE = BITS(602, 602),
    QPC_ATE = BITS(603, 603),
    QPC_RQIE = BITS(604, 604),
    QPC_RX_CQN = BITS(631, 608),
    QPC_CQEIE = BITS(633, 633),
    QPC_MIN_RNR_TIME = BITS(639, 635),
    QPC_RQ_PRODUCER_IDX = BITS(655, 640),
    QPC_RX_REQ_EPSN = BITS(863, 840),
    QPC_SQ_PRODUCER_IDX = BITS(1263, 1248),
    QPC_SQ_CUR_PSN = BITS(1375, 1352),
    QPC_SR_MAX = BITS(1663, 1661),
    QPC_RETRY_NUM_INIT = BITS(1690, 1688),
    QPC_RNR_NUM_INIT = BITS(1946, 1944),
    QPC_TX_CQN = BITS(2007, 1984),
    QPC_SIG_TYPE = BITS(2008, 2008),
};
enum { TST_RC, TST_UD = 3, TST_XRC = 5 };
enum { QP_ST_RESET, QP_ST_INIT, QP_ST_RTR, QP_ST_RTS, QP_ST_ERR = 6 };

enum {
    DB_TAG = BITS(23, 0),
    DB_CMD = BITS(27, 24),
    DB_PI = BITS(47, 32),
    DB_CI = BITS(55, 32),
    DB_CQ_SOLICITED = BITS(56, 56),
    EQ_DB_TAG = BITS(7, 0),
    EQ_DB_IS_CEQ = BITS(17, 17),
};
enum { DB_SQ, DB_RQ, DB_SRQ, DB_CQ, DB_CQ_ARM };

#define SGE_SIZE 16
enum {
    SGE_LENGTH = BYTES(0, 4),
    SGE_KEY = BYTES(4, 4),
    SGE_ADDRESS = BYTES(8, 8),
};

#define WQE_SIZE        64
#define WQE_DATA_OFFSET 32
#define UD_DMAC_OFFSET  40
#define UD_DGID_OFFSET  48
enum {
    WQE_OPCODE = BITS(4, 0),
    WQE_CQE = BITS(8, 8),
    /* ibv_wr_*() sets one of the two, and ibv_post_send() the other. */
    WQE_FENCES = BITS(10, 9),
    WQE_SE = BITS(11, 11),
    WQE_INLINE = BITS(12, 12),
    WQE_MSG_LEN = BYTES(4, 4),
    WQE_IMMEDIATE = BYTES(8, 4),
    WQE_SGE_NUM = BITS(127, 120),
    WQE_START_SGE_IDX = BITS(151, 128),
    WQE_INL_TYPE = BITS(159, 159),
    RC_RKEY = BYTES(20, 4),
    RC_VA = BYTES(24, 8),
    RC_OPERAND = BYTES(48, 8),
    RC_COMPARE = BYTES(56, 8),
    UD_SHORT_LEN = BYTES(4, 2),
    UD_PD = BITS(119, 96),
    UD_UDPSPN = BITS(191, 176),
    UD_QKEY = BYTES(24, 4),
    UD_DQPN = BITS(247, 224),
    UD_HOPLIMIT = BITS(279, 272),
    UD_TCLASS = BITS(287, 280),
    UD_FLOW_LABEL = BITS(307, 288),
    UD_SGID_INDEX = BYTES(46, 1),
};
enum {
    WQE_OP_SEND,
    WQE_OP_SEND_WITH_INV,
    WQE_OP_SEND_WITH_IMM,
    WQE_OP_WRITE,
    WQE_OP_WRITE_WITH_IMM,
    WQE_OP_READ,
    WQE_OP_COMPARE_SWAP,
    WQE_OP_FETCH_ADD,
};

#define CQE_SIZE        64
#define CQE_PAYLOAD     32
enum {
    CQE_OPCODE = BITS(4, 0),
    CQE_RQ_INLINE = BITS(5, 5),
    CQE_S_R = BITS(6, 6),
    CQE_OWNER = BITS(7, 7),
    CQE_STATUS = BITS(15, 8),
    CQE_WQE_IDX = BITS(31, 16),
    CQE_IMMEDIATE = BYTES(4, 4),
    CQE_CQE_INLINE = BITS(89, 88),
    CQE_LCL_QPN = BITS(119, 96),
    CQE_BYTE_CNT = BYTES(16, 4),
    CQE_PORT_TYPE = BITS(209, 208),
    CQE_VID = BITS(221, 210),
    CQE_VID_VLD = BITS(222, 222),
    CQE_RMT_QPN = BITS(247, 224),
    CQE_PORTN = BITS(253, 251),
    CQE_GRH = BITS(254, 254),
};
enum { CQE_OP_WRITE_IMM, CQE_OP_SEND, CQE_OP_SEND_IMM, CQE_OP_SEND_INV };
enum {
    CQE_SUCCESS,
    CQE_LOCAL_LENGTH_ERR,
    CQE_LOCAL_QP_OP_ERR,
    CQE_LOCAL_PROT_ERR = 0x04,
    CQE_WR_FLUSH_ERR,
    CQE_BAD_RESP_ERR = 0x10,
    CQE_REMOTE_INVAL_REQ_ERR = 0x12,
    CQE_REMOTE_ACCESS_ERR,
    CQE_REMOTE_OP_ERR,
    CQE_RETRY_EXC_ERR,
    CQE_RNR_RETRY_EXC_ERR,
    CQE_GENERAL_ERR = 0x23,
};

#define EQE_SIZE 64
enum {
    CEQE_CQN = BITS(23, 0),
    EQE_OWNER = BITS(31, 31),
    AEQE_TYPE = BITS(7, 0),
    AEQE_QUEUE = BITS(55, 32),
    AEQE_TOKEN = BYTES(12, 2),
    AEQE_STATUS = BYTES(14, 1),
};
enum {
    AE_WQ_CATAS_ERROR = 0x05,
    AE_INV_REQ_ERROR,
    AE_ACCESS_ERROR,
    AE_SRQ_LIMIT_REACH,
    AE_SRQ_LAST_WQE_REACH,
    AE_CQ_ACCESS_ERROR = 0x0b,
    AE_CQ_OVERFLOW,
    AE_MB = 0x13,
};

#endif
