/*
 * The embedded subnet administrator: paths and multicast groups. Each node
 * answers its own guest, from what its peers announce.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "mad.h"
#include "trace.h"

#define SA_ATTRIBUTE_OFFSET 44
#define SA_COMPONENT_MASK   48
#define SA_DATA             56
#define SA_IB_MAD_SIZE      256
#define SA_VERSION_IB       2

#define ATTR_CLASS_PORT_INFO    0x01
#define ATTR_PATH_RECORD        0x35
#define ATTR_MC_MEMBER_RECORD   0x38

#define STATUS_UNSUPPORTED              0x000c
#define STATUS_NO_RESOURCES             0x0100
#define STATUS_REQ_INVALID              0x0200
#define STATUS_NO_RECORDS               0x0300
#define STATUS_INVALID_GID              0x0500
#define STATUS_INSUFFICIENT_COMPONENTS  0x0600

#define SELECTOR_EXACTLY    0x80
#define SELECTOR_VALUE      0x3f
#define MTU_4096            5
#define RATE_100_GBPS       16
/* 4.096 us << 17: a TCG guest can stall for a good part of a second. */
#define PACKET_LIFETIME     17
#define DEFAULT_PKEY        0x8001
/* hfi1_ipoib_mcast_attach() leaves its QP's Q_Key at 0, whatever this is. */
#define IPOIB_QKEY          0
#define MULTICAST_LIDS      (UINT16_MAX - OPA_LID_9B_MULTICAST)

typedef struct QEMU_PACKED PathRecord {
    uint8_t service_id[8];
    uint8_t dgid[16];
    uint8_t sgid[16];
    uint8_t dlid[2];
    uint8_t slid[2];
    uint8_t flow_hops[4];
    uint8_t traffic_class;
    uint8_t reversible;
    uint8_t pkey[2];
    uint8_t qos_sl[2];
    uint8_t mtu;
    uint8_t rate;
    uint8_t lifetime;
    uint8_t preference;
    uint8_t reserved[6];
} PathRecord;

#define PATH_DGID   BIT(2)
#define PATH_SGID   BIT(3)
#define PATH_DLID   BIT(4)
#define PATH_SLID   BIT(5)
#define PATH_PKEY   BIT(13)
#define PATH_REVERSIBLE 0x80

typedef struct QEMU_PACKED MemberRecord {
    uint8_t mgid[16];
    uint8_t port_gid[16];
    uint8_t qkey[4];
    uint8_t mlid[2];
    uint8_t mtu;
    uint8_t traffic_class;
    uint8_t pkey[2];
    uint8_t rate;
    uint8_t lifetime;
    uint8_t sl_flow_hops[4];
    uint8_t scope_join_state;
    uint8_t reserved[7];
} MemberRecord;

#define IPOIB_IPV4_SIGNATURE 0x401b
#define ASSIGNED_MGID_PREFIX 0xff12a01bfe800000ULL

#define MEMBER_MGID         BIT(0)
#define MEMBER_QKEY         BIT(2)
#define MEMBER_MTU          BIT(5)
#define MEMBER_PKEY         BIT(7)
#define MEMBER_JOIN_STATE   BIT(16)
#define JOIN_STATE_MASK     0x0f
/* A full member, or a send-only full member, can create a group. */
#define JOIN_CREATES        0x09

QEMU_BUILD_BUG_ON(sizeof(PathRecord) != 64);
QEMU_BUILD_BUG_ON(sizeof(MemberRecord) != 56);

static uint16_t get_class_port_info(uint8_t *info)
{
    /* With no capability bits, guests ask for paths in the IB format. */
    memset(info, 0, SA_IB_MAD_SIZE - SA_DATA);
    info[0] = MAD_VERSION_OPA;
    info[1] = MAD_VERSION_OPA;
    info[7] = PACKET_LIFETIME;
    return 0;
}

static int find_gid(const OpaSubnet *subnet, const uint8_t *gid)
{
    for (int number = 1; number <= subnet->directory->count; number++) {
        uint64_t guid = subnet->directory->nodes[number].guid;

        if (guid && guid == ldq_be_p(gid + 8)) {
            return number;
        }
    }
    return OPA_NO_ROUTE;
}

static bool fill_path_end(OpaSubnet *subnet, int number, uint8_t *gid,
                          uint8_t *lid)
{
    const WireNode *node;

    if (number == OPA_NO_ROUTE) {
        return false;
    }
    node = &subnet->directory->nodes[number];
    if (node->address >= OPA_LID_9B_MULTICAST) {
        opa_subnet_lacks(subnet, "subnet administrator: a path to node %d, "
                         "whose LID does not fit an IB path record", number);
        return false;
    }
    stq_be_p(gid, OPA_SUBNET_PREFIX);
    stq_be_p(gid + 8, node->guid);
    stw_be_p(lid, node->address);
    return true;
}

static uint16_t get_path(OpaSubnet *subnet, uint64_t mask, PathRecord *path)
{
    PathRecord found = {
        .reversible = PATH_REVERSIBLE,
        .mtu = SELECTOR_EXACTLY | MTU_4096,
        .rate = SELECTOR_EXACTLY | RATE_100_GBPS,
        .lifetime = SELECTOR_EXACTLY | PACKET_LIFETIME,
    };
    int from = subnet->directory->self;
    int to;

    if (!(mask & (PATH_DGID | PATH_DLID))) {
        return STATUS_INSUFFICIENT_COMPONENTS;
    }
    to = mask & PATH_DGID ? find_gid(subnet, path->dgid) :
                            opa_subnet_find_lid(subnet, lduw_be_p(path->dlid));
    if (mask & PATH_SGID) {
        from = find_gid(subnet, path->sgid);
    } else if (mask & PATH_SLID) {
        from = opa_subnet_find_lid(subnet, lduw_be_p(path->slid));
    }
    if (!fill_path_end(subnet, to, found.dgid, found.dlid) ||
        !fill_path_end(subnet, from, found.sgid, found.slid)) {
        return STATUS_NO_RECORDS;
    }
    memcpy(found.service_id, path->service_id, sizeof(found.service_id));
    stw_be_p(found.pkey, mask & PATH_PKEY ? lduw_be_p(path->pkey) :
                                            DEFAULT_PKEY);
    *path = found;
    return 0;
}

static uint64_t hash_mgid(const uint8_t *mgid)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[32];
    gsize size = sizeof(digest);

    g_checksum_update(checksum, mgid, 16);
    g_checksum_get_digest(checksum, digest, &size);
    return ldq_be_p(digest);
}

static OpaGroup *node_group(const OpaSubnet *subnet, int node, uint64_t hash)
{
    OpaGroup *groups = opa_announcement(subnet->directory, node)->groups;

    for (int i = 0; i < OPA_MAX_GROUPS; i++) {
        if (groups[i].join_state && ldq_be_p(groups[i].mgid_hash) == hash) {
            return &groups[i];
        }
    }
    return NULL;
}

static OpaGroup default_group(uint64_t hash)
{
    OpaGroup group = {
        .mtu = SELECTOR_EXACTLY | MTU_4096,
        .rate = SELECTOR_EXACTLY | RATE_100_GBPS,
        .lifetime = SELECTOR_EXACTLY | PACKET_LIFETIME,
    };

    stq_be_p(group.mgid_hash, hash);
    return group;
}

/* ff1S:401b:PKEY::ffff:ffff, which a real manager makes from its settings. */
static bool is_ipoib_broadcast(const uint8_t *mgid)
{
    return lduw_be_p(mgid + 2) == IPOIB_IPV4_SIGNATURE &&
           !lduw_be_p(mgid + 6) && ldq_be_p(mgid + 8) == UINT32_MAX;
}

static bool find_group(const OpaSubnet *subnet, const uint8_t *mgid,
                       OpaGroup *group)
{
    uint64_t hash = hash_mgid(mgid);

    *group = default_group(hash);
    if (is_ipoib_broadcast(mgid)) {
        stl_be_p(group->qkey, IPOIB_QKEY);
        memcpy(group->pkey, mgid + 4, sizeof(group->pkey));
        return true;
    }
    for (int node = 1; node <= subnet->directory->count; node++) {
        const OpaGroup *known = node_group(subnet, node, hash);

        if (known && subnet->directory->nodes[node].present) {
            *group = *known;
            return true;
        }
    }
    return false;
}

static void describe_group(const OpaGroup *group, MemberRecord *record)
{
    memcpy(record->qkey, group->qkey, sizeof(record->qkey));
    stw_be_p(record->mlid, OPA_LID_9B_MULTICAST +
                           ldq_be_p(group->mgid_hash) % MULTICAST_LIDS);
    record->mtu = group->mtu;
    record->traffic_class = group->traffic_class;
    memcpy(record->pkey, group->pkey, sizeof(record->pkey));
    record->rate = group->rate;
    record->lifetime = group->lifetime;
    memcpy(record->sl_flow_hops, group->sl_flow_hops,
           sizeof(record->sl_flow_hops));
    record->scope_join_state = record->mgid[1] << 4 |
                               (record->scope_join_state & JOIN_STATE_MASK);
}

static uint16_t create_group(uint64_t mask, const MemberRecord *record,
                             OpaGroup *group)
{
    int mtu = record->mtu & SELECTOR_VALUE;

    if (!(record->scope_join_state & JOIN_CREATES)) {
        return STATUS_REQ_INVALID;
    }
    if (!(mask & MEMBER_QKEY) || !(mask & MEMBER_PKEY)) {
        return STATUS_INSUFFICIENT_COMPONENTS;
    }
    memcpy(group->qkey, record->qkey, sizeof(group->qkey));
    memcpy(group->pkey, record->pkey, sizeof(group->pkey));
    memcpy(group->sl_flow_hops, record->sl_flow_hops,
           sizeof(group->sl_flow_hops));
    group->traffic_class = record->traffic_class;
    if (mask & MEMBER_MTU && mtu) {
        group->mtu = SELECTOR_EXACTLY | MIN(mtu, MTU_4096);
    }
    return 0;
}

static OpaGroup *free_slot(const OpaSubnet *subnet)
{
    OpaGroup *groups = opa_announcement(subnet->directory,
                                        subnet->directory->self)->groups;

    for (int i = 0; i < OPA_MAX_GROUPS; i++) {
        if (!groups[i].join_state) {
            return &groups[i];
        }
    }
    return NULL;
}

static uint16_t join_group(OpaSubnet *subnet, uint64_t mask,
                           MemberRecord *record)
{
    int self = subnet->directory->self;
    int join_state = record->scope_join_state & JOIN_STATE_MASK;
    OpaGroup group, *own;

    if (!(mask & MEMBER_JOIN_STATE) || !join_state) {
        return STATUS_INSUFFICIENT_COMPONENTS;
    }
    if (!(mask & MEMBER_MGID) ||
        !(ldq_be_p(record->mgid) | ldq_be_p(record->mgid + 8))) {
        /* The guest leaves the choice to us. */
        stq_be_p(record->mgid, ASSIGNED_MGID_PREFIX);
        stl_be_p(record->mgid + 8, self);
        stl_be_p(record->mgid + 12, ++subnet->assigned_mgids);
    }
    if (record->mgid[0] != 0xff) {
        return STATUS_INVALID_GID;
    }
    if (!find_group(subnet, record->mgid, &group)) {
        uint16_t status = create_group(mask, record, &group);

        if (status) {
            return status;
        }
    }

    own = node_group(subnet, self, ldq_be_p(group.mgid_hash)) ?:
          free_slot(subnet);
    if (!own) {
        opa_subnet_lacks(subnet, "subnet administrator: more than %d multicast "
                         "groups for one node", OPA_MAX_GROUPS);
        return STATUS_NO_RESOURCES;
    }
    group.join_state = own->join_state | join_state;
    *own = group;
    subnet->ops->announce(subnet->opaque);
    record->scope_join_state = group.join_state;
    describe_group(&group, record);
    return 0;
}

static uint16_t leave_group(OpaSubnet *subnet, MemberRecord *record)
{
    OpaGroup *own = node_group(subnet, subnet->directory->self,
                               hash_mgid(record->mgid));

    if (!own) {
        return STATUS_REQ_INVALID;
    }
    describe_group(own, record);
    own->join_state &= ~record->scope_join_state;
    if (!own->join_state) {
        memset(own, 0, sizeof(*own));
    }
    subnet->ops->announce(subnet->opaque);
    return 0;
}

static uint16_t get_group(OpaSubnet *subnet, MemberRecord *record)
{
    OpaGroup group;

    if (!find_group(subnet, record->mgid, &group)) {
        return STATUS_NO_RECORDS;
    }
    describe_group(&group, record);
    return 0;
}

void opa_sa_leave_groups(OpaSubnet *subnet)
{
    OpaAnnouncement *own = opa_announcement(subnet->directory,
                                            subnet->directory->self);

    memset(own->groups, 0, sizeof(own->groups));
    subnet->ops->announce(subnet->opaque);
}

static uint16_t answer(OpaSubnet *subnet, OpaMad *mad)
{
    int method = mad->data[MAD_METHOD];
    int attribute = lduw_be_p(mad->data + MAD_ATTRIBUTE);
    int version = mad->data[MAD_CLASS_VERSION];
    uint64_t mask = ldq_be_p(mad->data + SA_COMPONENT_MASK);
    void *record = mad->data + SA_DATA;

    if (attribute == ATTR_CLASS_PORT_INFO && method == MAD_METHOD_GET) {
        return get_class_port_info(record);
    }
    if (version == SA_VERSION_IB && attribute == ATTR_PATH_RECORD &&
        method == MAD_METHOD_GET) {
        stw_be_p(mad->data + SA_ATTRIBUTE_OFFSET, sizeof(PathRecord) / 8);
        return get_path(subnet, mask, record);
    }
    if (version == SA_VERSION_IB && attribute == ATTR_MC_MEMBER_RECORD) {
        stw_be_p(mad->data + SA_ATTRIBUTE_OFFSET, sizeof(MemberRecord) / 8);
        switch (method) {
        case MAD_METHOD_GET:
            return get_group(subnet, record);
        case MAD_METHOD_SET:
            return join_group(subnet, mask, record);
        case MAD_METHOD_DELETE:
            return leave_group(subnet, record);
        }
    }
    opa_subnet_lacks(subnet, "subnet administrator: method 0x%02x of attribute "
                     "0x%04x, class version 0x%02x", method, attribute,
                     version);
    return STATUS_UNSUPPORTED;
}

bool opa_sa_receive(OpaSubnet *subnet, OpaMad *mad)
{
    int method = mad->data[MAD_METHOD];
    uint16_t status;

    if (method & MAD_METHOD_RESPONSE) {
        return false;
    }
    status = answer(subnet, mad);
    trace_opa_sa_query(method, lduw_be_p(mad->data + MAD_ATTRIBUTE), status);
    stw_be_p(mad->data + MAD_STATUS, status);
    mad->len = MAX(mad->len, SA_IB_MAD_SIZE);
    opa_subnet_reply(subnet, mad, method == MAD_METHOD_SET ?
                     MAD_METHOD_GET_RESP : method | MAD_METHOD_RESPONSE);
    return true;
}
