/*
 * The commands and registers of hns that have no effect a guest could see
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

typedef struct Span {
    uint32_t first;
    uint32_t last;
} Span;

/* Each succeeds, and its reply is the request. The names are HCLGE_OPC_*. */
static const Span commands[] = {
    /* Resets and clearing are over at once. */
    { 0x0021, 0x0021 },     /* GBL_RST_STATUS */
    { 0x0026, 0x0026 },     /* PF_RST_DONE */
    { 0x700b, 0x700b },     /* CLEAR_HW_RESOURCE */
    /* Zeros stand for the driver's defaults, and for an empty cage. */
    { 0x0050, 0x0050 },     /* QUERY_DEV_SPECS */
    { 0x1a84, 0x1a84 },     /* QUERY_SCC_VER */
    { 0x2201, 0x2201 },     /* WOL_GET_SUPPORTED_MODE */
    { 0x701a, 0x701a },     /* IMP_COMPAT_CFG */
    { 0x7101, 0x7101 },     /* GET_SFP_EXIST */
    { 0x7104, 0x7104 },     /* GET_SFP_INFO */
    /* Firmware has no registers to add to a dump, as "ethtool -i" asks. */
    { 0x0040, 0x0040 },     /* QUERY_REG_NUM */
    { 0x0043, 0x0043 },     /* DFX_BD_NUM */
    /* The driver polls these counters, which stay at 0. */
    { 0x0032, 0x0032 },     /* STATS_MAC */
    { 0x0034, 0x0034 },     /* STATS_MAC_ALL */
    { 0x0b03, 0x0b03 },     /* QUERY_TX_STATS */
    { 0x0b13, 0x0b13 },     /* QUERY_RX_STATS */
    /* The port has one speed, and takes frames of any size. */
    { 0x0308, 0x0309 },     /* CONFIG_MAX_FRM_SIZE, CONFIG_SPEED_DUP */
    /* The wire loses nothing without pauses, shapers or buffers. */
    { 0x0701, 0x0704 },     /* CFG_MAC_PAUSE_EN to CFG_PFC_PARA */
    { 0x0709, 0x070a },     /* PRI_TO_TC_MAPPING, QOS_MAP */
    { 0x0804, 0x0815 },     /* TM_PG_TO_PRI_LINK to TM_BP_TO_QSET_MAPPING */
    { 0x0843, 0x0843 },     /* ETS_TC_WEIGHT */
    { 0x0901, 0x0905 },     /* TX_BUFF_ALLOC to RX_COM_WL_ALLOC */
    /* There is one queue pair, on one vector, which RING_EN starts. */
    { 0x0a01, 0x0a01 },     /* SET_TQP_MAP */
    { 0x0b20, 0x0b20 },     /* CFG_COM_TQP_QUEUE */
    { 0x0d01, 0x0d02 },     /* RSS_GENERIC_CONFIG, RSS_INPUT_TUPLE */
    { 0x0d07, 0x0d08 },     /* RSS_INDIR_TABLE, RSS_TC_MODE */
    { 0x1503, 0x1504 },     /* ADD_RING_TO_VECTOR, DEL_RING_TO_VECTOR */
    /* The guest's stack merges, strips and filters what the model does not. */
    { 0x0c01, 0x0c01 },     /* TSO_GENERIC_CONFIG */
    { 0x0c10, 0x0c10 },     /* GRO_GENERIC_CONFIG */
    { 0x0f01, 0x0f02 },     /* VLAN_PORT_TX_CFG, VLAN_PORT_RX_CFG */
    { 0x1002, 0x1004 },     /* MAC_VLAN_TYPE_ID to MAC_VLAN_ALLOCATE */
    { 0x1010, 0x1010 },     /* MAC_ETHTYPE_ADD */
    { 0x1033, 0x1033 },     /* MAC_VLAN_SWITCH_PARAM */
    { 0x1100, 0x1103 },     /* VLAN_FILTER_CTRL to PORT_VLAN_BYPASS */
    /* These enable, or ask for, reports of errors that never happen. */
    { 0x030e, 0x030e },     /* MAC_COMMON_INT_EN */
    { 0x0310, 0x0312 },     /* QUERY_MAC_TNL_INT to CLEAR_MAC_TNL_INT */
    { 0x0829, 0x0829 },     /* TM_SCH_ECC_INT_EN */
    { 0x0989, 0x0989 },     /* SSU_ECC_INT_CMD */
    { 0x098c, 0x098c },     /* SSU_COMMON_INT_CMD */
    { 0x0b40, 0x0b42 },     /* PPU_MPF_ECC_INT_CMD to PPU_PF_OTHER_INT_CMD */
    { 0x1505, 0x1505 },     /* COMMON_ECC_INT_CFG */
    { 0x1510, 0x1517 },     /* QUERY_RAS_INT_STS_BD_NUM to QUERY_ALL_ERR_INFO */
    { 0x1580, 0x1581 },     /* CONFIG_ and QUERY_CLEAR_ROCEE_RAS_INT */
    { 0x1803, 0x1803 },     /* IGU_EGU_TNL_INT_EN */
    { 0x1806, 0x1806 },     /* IGU_COMMON_INT_EN */
    { 0x1a14, 0x1a14 },     /* TM_QCN_MEM_INT_CFG */
    { 0x2100, 0x2101 },     /* PPP_CMD0_INT_CMD, PPP_CMD1_INT_CMD */
    { 0x2401, 0x2401 },     /* NCSI_INT_EN */
};

/* Each reads as 0, and forgets what is written. */
static const Span registers[] = {
    /* No error, reset or message from a virtual function is announced. */
    { 0x13000, 0x13008 },   /* ROCEE_VF_ABN_INT_CFG, _ST and _EN */
    { 0x20400, 0x20400 },   /* MISC_VECTOR_REG_BASE */
    { 0x20600, 0x20600 },   /* PF_OTHER_INT */
    { 0x20700, 0x20700 },   /* MISC_RESET_STS */
    { 0x20800, 0x20800 },   /* MISC_VECTOR_INT_STS */
    { 0x20b00, 0x20b00 },   /* RAS_PF_OTHER_INT_STS */
    { 0x20c00, 0x20c00 },   /* FUN_RST_ING */
    { 0x27018, 0x27028 },   /* NIC_CRQ_* */
    { 0x27100, 0x27100 },   /* VECTOR0_CMDQ_SRC */
    /* Interrupts are not throttled. */
    { 0x20100, 0x20100 },   /* TQP_INTR_GL0 */
    { 0x20200, 0x20200 },   /* TQP_INTR_GL1 */
    { 0x20300, 0x20300 },   /* TQP_INTR_GL2 */
    { 0x20900, 0x20900 },   /* TQP_INTR_RL */
    { 0x20d00, 0x20d08 },   /* GL0_CQ_MODE to GL2_CQ_MODE */
    /* There is one traffic class. */
    { 0x80050, 0x80050 },   /* RING_TX_TC */
};

static bool is_among(const Span *spans, size_t count, uint64_t number)
{
    for (size_t i = 0; i < count; i++) {
        if (number >= spans[i].first && number <= spans[i].last) {
            return true;
        }
    }
    return false;
}

bool hns_is_inert_command(unsigned opcode)
{
    return is_among(commands, ARRAY_SIZE(commands), opcode);
}

bool hns_is_inert_register(hwaddr offset)
{
    return is_among(registers, ARRAY_SIZE(registers), offset);
}
