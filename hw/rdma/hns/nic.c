/*
 * The commands that hclge sends to the network card's firmware
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/eth.h"
#include "hns.h"

enum {
    OPC_QUERY_FW_VER = 0x0001,
    OPC_CFG_RST_TRIGGER = 0x0020,
    OPC_QUERY_FUNC_STATUS = 0x0022,
    OPC_QUERY_PF_RSRC,
    OPC_GET_CFG_PARAM = 0x0025,
    OPC_QUERY_VF_RST_RDY = 0x0027,
    OPC_QUERY_MAC_REG_NUM = 0x0033,
    OPC_CONFIG_MAC_MODE = 0x0301,
    OPC_QUERY_LINK_STATUS = 0x0307,
    OPC_COMMON_LOOPBACK = 0x0315,
    OPC_CFG_PROMISC_MODE = 0x0e01,
    OPC_MAC_VLAN_ADD = 0x1000,
    OPC_MAC_VLAN_REMOVE,
};

#define RESET_FUNCTION  BITS(7, 7)
#define RESET_RINGS     BITS(17, 17)
#define PROMISC_EN_UC   BITS(1, 1)
#define MAC_LOOPBACKS   BITS(16, 15)
#define LOOPBACK_ENABLE BYTES(1, 1)
#define MAC_OFFSET      4
#define CFG_MAC_OFFSET  16

/* Bytes of a reply, and what they hold. */
enum { MAC_VLAN_RESP_CODE = 1, LOOPBACK_RESULT, RESET_RESULT = 8 };
enum { PF_STATE = 16 };
enum { PF_STATE_DONE = BIT(0), PF_STATE_MAIN = BIT(1) };
enum { COMMON_LB_DONE = BIT(0), COMMON_LB_SUCCESS = BIT(1) };
#define MAC_STATS_NUM   87

static const HnsConstant version[] = {
    { 0, BYTES(0, 4), 0x01000000 },
    { 0, BYTES(12, 4), 0x1000 },    /* firmware handles RAS errors */
};

static const HnsConstant resources[] = {
    { 0, BYTES(0, 2), 1 },          /* queue pairs */
    { 0, BYTES(2, 2), 0x2100 },     /* the packet buffer, in 128 bytes */
    { 0, BYTES(6, 2), HNS_VECTOR_ABNORMAL },
    { 0, BYTES(8, 2), HNS_VECTORS - HNS_VECTOR_ABNORMAL },
};

static const HnsConstant configuration[] = {
    { 0, BYTES(9, 1), 1 },          /* traffic classes */
    { 0, BYTES(10, 2), 1024 },      /* descriptors in a ring */
    { 0, BYTES(13, 1), 1 },         /* fibre, so no PHY */
    { 0, BYTES(14, 2), 2048 },      /* a receive buffer's size */
    { 0, BYTES(22, 1), 5 },         /* 100 Gbit/s */
    { 0, BYTES(23, 1), 1 },         /* RSS queues */
    { 1, BYTES(12, 1), 0x10 },      /* the mask of speeds */
};

static void trigger_reset(Hns *s, uint8_t *data)
{
    if (hns_get(data, RESET_FUNCTION)) {
        hns_reset_function(s);
    } else if (hns_get(data, RESET_RINGS)) {
        hns_reset_lan_rings(s);
        data[RESET_RESULT] = 1;
    }
}

/*
 * The first address is the adapter's own. For any other, it takes all frames
 * and the guest's stack chooses. The driver removes before it adds.
 */
static void change_address(Hns *s, const uint8_t *mac, bool add)
{
    HnsLan *lan = &s->lan;

    if (is_multicast_ether_addr(mac)) {
        return;
    }
    if (!lan->has_mac || !memcmp(mac, s->adapter.mac, ETH_ALEN)) {
        lan->has_mac = add;
        memcpy(s->adapter.mac, add ? mac : s->adapter.conf.macaddr.a, ETH_ALEN);
    } else if (add || lan->extra_macs) {
        lan->extra_macs += add ? 1 : -1;
    }
}

static HnsResult refuse_loopback(Hns *s)
{
    hns_not_modelled(s, "the network card's loopback");
    return CMD_NOT_EXIST;
}

HnsResult hns_nic_command(Hns *s, HnsCommand *command)
{
    uint8_t *data = hns_data(command, 0);

    switch (command->opcode) {
    case OPC_QUERY_FW_VER:
        memset(data, 0, CMD_SIZE - CMD_DATA_OFFSET);
        return HNS_REPLY(s, command, version);
    case OPC_QUERY_PF_RSRC:
        return HNS_REPLY(s, command, resources);
    case OPC_GET_CFG_PARAM:
        memcpy(data + CFG_MAC_OFFSET, s->adapter.conf.macaddr.a, ETH_ALEN);
        return HNS_REPLY(s, command, configuration);
    case OPC_CFG_RST_TRIGGER:
        trigger_reset(s, data);
        break;
    case OPC_QUERY_FUNC_STATUS:
        data[PF_STATE] = PF_STATE_DONE | PF_STATE_MAIN;
        break;
    case OPC_QUERY_VF_RST_RDY:
        data[0] = 1;
        break;
    case OPC_QUERY_MAC_REG_NUM:
        stl_le_p(data, MAC_STATS_NUM);
        break;
    case OPC_QUERY_LINK_STATUS:
        data[0] = s->adapter.carrier;
        break;
    case OPC_CONFIG_MAC_MODE:
        /* The rings are stopped whenever the MAC is. */
        if (hns_get(data, MAC_LOOPBACKS)) {
            return refuse_loopback(s);
        }
        break;
    case OPC_COMMON_LOOPBACK:
        if (hns_get(data, LOOPBACK_ENABLE)) {
            return refuse_loopback(s);
        }
        data[LOOPBACK_RESULT] = COMMON_LB_DONE | COMMON_LB_SUCCESS;
        break;
    case OPC_CFG_PROMISC_MODE:
        s->lan.asked_for_promiscuous = hns_get(data, PROMISC_EN_UC);
        break;
    case OPC_MAC_VLAN_ADD:
    case OPC_MAC_VLAN_REMOVE:
        /* A lookup never finds anything, so every address is added anew. */
        data[MAC_VLAN_RESP_CODE] = command->is_read;
        if (!command->is_read) {
            change_address(s, data + MAC_OFFSET,
                           command->opcode == OPC_MAC_VLAN_ADD);
        }
        break;
    default:
        if (!hns_is_inert_command(command->opcode)) {
            hns_not_modelled(s, "NIC command 0x%04x", command->opcode);
            return CMD_NOT_EXIST;
        }
        break;
    }
    s->adapter.promiscuous = s->lan.asked_for_promiscuous || s->lan.extra_macs;
    return CMD_SUCCESS;
}
