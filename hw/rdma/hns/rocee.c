/*
 * The commands of the RoCE engine: its capabilities, GIDs and statistics
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

enum {
    OPC_QUERY_FW_VER = 0x0001,
    OPC_SWITCH_PARAMETER_CFG = 0x1033,
    OPC_QUERY_HW_VER = 0x8000,
    OPC_CFG_GLOBAL_PARAM,
    OPC_QUERY_COUNTER = 0x8206,
    OPC_QUERY_PF_RES = 0x8400,
    OPC_ALLOC_VF_RES,
    OPC_CFG_EXT_LLM = 0x8403,
    OPC_QUERY_PF_TIMER_RES = 0x8406,
    OPC_QUERY_FUNC_INFO,
    OPC_QUERY_PF_CAPS,
    OPC_CFG_ENTRY_SIZE,
    OPC_POST_MB = 0x8504,
    OPC_QUERY_MB_ST,
    OPC_CFG_BT_ATTR,
    OPC_FUNC_CLEAR = 0x8508,
    OPC_CLEAR_EXTDB_LIST_INFO = 0x850d,
    OPC_CFG_GMV_TBL = 0x850f,
    OPC_CFG_GMV_BT,
};

enum {
    CAP_REREG_MR = BIT(0),
    CAP_ROCE_V1_V2 = BIT(1),
    CAP_CQ_RECORD_DB = BIT(3),
    CAP_QP_RECORD_DB = BIT(4),
    CAP_SRQ = BIT(5),
    CAP_ATOMIC = BIT(10),
    /* These three are single bits of descriptors 2 and 3. */
    CAPS_C_RQ_INLINE = BITS(22, 22),
    CAPS_D_CQE_INLINE = BITS(55, 55),
    CAPS_D_SRQ_RECORD_DB = BITS(58, 58),
};

enum {
    GMV_A_TYPE = BITS(129, 128),
    GMV_A_VLAN_EN = BITS(130, 130),
    GMV_A_VLAN_ID = BITS(155, 144),
    GMV_B_INDEX = BYTES(8, 1),
};

enum {
    HW_RX_PKT_CNT = 4,
    HW_RX_ERR_PKT_CNT,
    HW_TX_PKT_CNT = 11,
    HW_CQ_CQE_CNT = 19,
    HW_CQ_NOTIFY_CNT = 21,
};

/* Bytes of a reply. */
enum { ROCEE_HW_VERSION = 2, FUNC_CLEAR_DONE = 4 };

#define HW_VER_HIP09    0x130
#define IPV4_OFFSET     12
#define DSCP_SHIFT      2
#define COUNTERS_PER_DESCRIPTOR 3

static const HnsConstant capabilities[] = {
    { 0, BYTES(1, 1), 15 },                 /* the ACK delay */
    { 0, BYTES(2, 2), BIT(HNS_SGE_BITS) },  /* of a send */
    { 0, BYTES(4, 2), ROCE_MAX_INLINE },
    { 0, BYTES(6, 2), BIT(HNS_SGE_BITS) },  /* of a receive */
    { 0, BYTES(16, 2), BIT(HNS_SGE_BITS) }, /* of one on an SRQ */
    { 0, BYTES(18, 1), 1 },                 /* AEQs */
    { 0, BYTES(19, 1), 1 },                 /* other vectors */
    { 0, BYTES(20, 1), WQE_SIZE },
    { 0, BYTES(21, 1), SGE_SIZE },
    { 0, BYTES(23, 1), CQE_SIZE },
    /* Sizes of an MPT, IRRL, TRRL, CQC, SRQC, index and SCC entry. */
    { 1, BYTES(0, 4), 0x40304040 },
    { 1, BYTES(4, 3), 0x400440 },
    { 1, BYTES(7, 1), 5 },                  /* an MTU of 4096 */
    { 1, BYTES(8, 2), QPC_SIZE },
    { 1, BYTES(14, 2), 0x4040 },            /* the fewest CQEs and WQEs */
    { 1, BYTES(16, 4), 0x0ffff000 },        /* page sizes */
    /* P_Keys, doorbell pages, and the hops of contexts and of buffers. */
    { 1, BYTES(20, 4), 0x01010101 },
    { 2, BITS(19, 0), 15 },                 /* PDs */
    { 2, BITS(31, 20), CAP_REREG_MR | CAP_ROCE_V1_V2 | CAP_CQ_RECORD_DB |
                       CAP_QP_RECORD_DB | CAP_SRQ | CAP_ATOMIC },
    { 2, BITS(51, 32), HNS_CQ_BITS },
    { 2, BITS(86, 64), HNS_CQE_BITS },
    { 2, BITS(115, 96), HNS_MR_BITS },
    { 2, BITS(147, 128), HNS_QP_BITS },
    { 2, BITS(155, 148), ROCE_MAX_READS },
    { 2, BYTES(20, 2), HNS_WQE_BITS },
    { 3, BITS(19, 0), HNS_SRQ_BITS },
    { 3, BITS(25, 20), 0x15 },              /* each part of a QP has one hop */
    { 3, BYTES(4, 2), HNS_WQE_BITS },
    { 3, CAPS_D_SRQ_RECORD_DB, 1 },
    { 3, BITS(85, 64), HNS_EQE_BITS },
    { 3, BITS(95, 86), HNS_CEQS },
    { 3, BITS(117, 96), HNS_EQE_BITS },
    { 3, BITS(155, 148), 10 },              /* user contexts */
    { 3, BITS(179, 160), 8 },               /* reserved QPs */
    { 4, BITS(19, 0), 1 },                  /* reserved keys */
    { 4, BITS(31, 20), 18 },                /* the size of a table's chunk */
};

/* Counts of base tables, which the model never walks. */
static const HnsConstant resources[] = {
    { 0, BITS(59, 48), 8 },
    { 0, BITS(89, 80), 8 },
    { 0, BITS(121, 112), 8 },
    { 0, BITS(153, 144), 8 },
    { 0, BITS(185, 176), 8 },
    { 1, BITS(122, 112), 8 },               /* service levels */
    { 1, BITS(176, 168), HNS_GIDS / 128 },
};

static HnsResult query_capabilities(Hns *s, HnsCommand *command)
{
    HnsResult result = HNS_REPLY(s, command, capabilities);

    hns_set(hns_data(command, 2), CAPS_C_RQ_INLINE, s->rq_inline);
    hns_set(hns_data(command, 3), CAPS_D_CQE_INLINE, s->cqe_inline);
    return result;
}

/* Return true if it is an IPv4 address. */
static bool load_ip(uint8_t *ip, const uint8_t *gid)
{
    static const uint8_t mapped[IPV4_OFFSET] = { [10] = 0xff, 0xff };
    bool ipv4 = !memcmp(gid, mapped, sizeof(mapped));

    memcpy(ip, gid, ROCE_IP_SIZE);
    memset(ip, 0, ipv4 ? IPV4_OFFSET : 0);
    return ipv4;
}

static HnsResult set_gid(Hns *s, HnsCommand *command)
{
    const uint8_t *first = hns_data(command, 0), *second = hns_data(command, 1);
    unsigned index = hns_get(second, GMV_B_INDEX);
    HnsGid gid = {
        .valid = ldq_le_p(first) || ldq_le_p(first + 8),
        .is_v2 = hns_get(first, GMV_A_TYPE),
        .path.has_vlan = hns_get(first, GMV_A_VLAN_EN),
        .path.vlan = hns_get(first, GMV_A_VLAN_ID),
    };

    if (command->count != 2 || index >= HNS_GIDS) {
        hns_guest_error(s, "CFG_GMV_TBL: it needs two descriptors, and an "
                        "index below %d", HNS_GIDS);
        return CMD_PARA_ERR;
    }
    gid.path.ipv4 = load_ip(gid.path.source_ip, first);
    memcpy(gid.path.source_mac, second, ROCE_MAC_SIZE);
    s->rocee.gids[index] = gid;
    s->adapter.rdma_enabled = true;
    return CMD_SUCCESS;
}

/* The driver cannot turn RoCE v1 off, so its entries too make v2 packets. */
bool hns_resolve(Hns *s, RocePath *path, unsigned gid_index,
                 const uint8_t *gid, const uint8_t *mac)
{
    const HnsGid *source = &s->rocee.gids[gid_index % HNS_GIDS];

    path->ipv4 = source->path.ipv4;
    path->has_vlan = source->path.has_vlan;
    path->vlan = source->path.vlan;
    path->traffic_class <<= source->is_v2 ? DSCP_SHIFT : 0;
    memcpy(path->source_ip, source->path.source_ip, ROCE_IP_SIZE);
    memcpy(path->source_mac, source->path.source_mac, ROCE_MAC_SIZE);
    memcpy(path->destination_mac, mac, ROCE_MAC_SIZE);
    load_ip(path->destination_ip, gid);
    return gid_index < HNS_GIDS && source->valid;
}

static void query_counters(Hns *s, HnsCommand *command)
{
    const uint64_t *engine = s->adapter.engine.counters;
    const uint64_t values[] = {
        [HW_RX_PKT_CNT] = engine[ROCE_RX_IPV4_PACKETS] +
                          engine[ROCE_RX_IPV6_PACKETS],
        [HW_RX_ERR_PKT_CNT] = engine[ROCE_DROP_ICRC] +
                              engine[ROCE_DROP_MALFORMED],
        [HW_TX_PKT_CNT] = engine[ROCE_TX_IPV4_PACKETS] +
                          engine[ROCE_TX_IPV6_PACKETS],
        [HW_CQ_CQE_CNT] = s->counters[HNS_COMPLETIONS],
        [HW_CQ_NOTIFY_CNT] = s->counters[HNS_COMPLETION_EVENTS],
    };

    for (int i = 0; i < ARRAY_SIZE(values); i++) {
        stq_le_p(hns_data(command, i / COUNTERS_PER_DESCRIPTOR) +
                 8 * (i % COUNTERS_PER_DESCRIPTOR), values[i]);
    }
}

void hns_clear_rocee(Hns *s)
{
    HnsRocee *rocee = &s->rocee;

    roce_adapter_clear_engine(&s->adapter, hns_free_qp);
    g_hash_table_remove_all(s->mpts);
    for (int i = 0; i < ARRAY_SIZE(rocee->cqs); i++) {
        g_free(rocee->cqs[i]);
    }
    for (int i = 0; i < ARRAY_SIZE(rocee->srqs); i++) {
        g_free(rocee->srqs[i]);
    }
    memset(rocee, 0, sizeof(*rocee));
    QTAILQ_INIT(&rocee->flushing);
    rocee->mailbox_status = MB_SUCCESS;
}

HnsResult hns_rocee_command(Hns *s, HnsCommand *command)
{
    uint8_t *data = hns_data(command, 0);

    switch (command->opcode) {
    case OPC_POST_MB:
        hns_post_mailbox(s, data);
        return CMD_SUCCESS;
    case OPC_QUERY_MB_ST:
        stl_le_p(data, s->rocee.mailbox_status);
        return CMD_SUCCESS;
    case OPC_QUERY_HW_VER:
        stw_le_p(data + ROCEE_HW_VERSION, HW_VER_HIP09);
        return CMD_SUCCESS;
    case OPC_QUERY_FUNC_INFO:
        stl_le_p(data, 1);
        return CMD_SUCCESS;
    case OPC_QUERY_PF_CAPS:
        return query_capabilities(s, command);
    case OPC_QUERY_PF_RES:
        return HNS_REPLY(s, command, resources);
    case OPC_CFG_GMV_TBL:
        return set_gid(s, command);
    case OPC_QUERY_COUNTER:
        query_counters(s, command);
        return CMD_SUCCESS;
    case OPC_FUNC_CLEAR:
        if (!command->is_read) {
            hns_clear_rocee(s);
        }
        data[FUNC_CLEAR_DONE] = 1;
        return CMD_SUCCESS;
    case OPC_QUERY_FW_VER:
        return hns_nic_command(s, command);
    /* These set up tables and timers that the model has no need of. */
    case OPC_SWITCH_PARAMETER_CFG:
    case OPC_CFG_GLOBAL_PARAM:
    case OPC_ALLOC_VF_RES:
    case OPC_CFG_EXT_LLM:
    case OPC_QUERY_PF_TIMER_RES:
    case OPC_CFG_ENTRY_SIZE:
    case OPC_CFG_BT_ATTR:
    case OPC_CLEAR_EXTDB_LIST_INFO:
    case OPC_CFG_GMV_BT:
        return CMD_SUCCESS;
    default:
        hns_not_modelled(s, "RoCE command 0x%04x", command->opcode);
        return CMD_NOT_EXIST;
    }
}
