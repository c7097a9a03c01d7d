/*
 * irdma's ARP table, address handles and multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "irdma.h"

#define FIRST_SOURCE_PORT   0xc000
#define SOURCE_PORTS        0x4000

typedef struct AddressHandle {
    uint32_t pd;
    RocePath path;
} AddressHandle;

typedef struct Group {
    uint8_t ip[ROCE_IP_SIZE];
    unsigned count;
    uint32_t qps[ROCE_MAX_GROUP];
} Group;

/* Two words make one number, with the low half first. */
void irdma_load_ip(uint8_t *ip, const uint64_t *words, bool ipv4)
{
    stq_be_p(ip, ipv4 ? 0 : words[1]);
    stq_be_p(ip + 8, ipv4 ? (uint32_t)words[0] : words[0]);
}

void irdma_load_mac(uint8_t *mac, uint64_t number)
{
    stw_be_p(mac, number >> 32);
    stl_be_p(mac + 2, number);
}

uint32_t irdma_manage_arp(Irdma *s, IrdmaCommand *command)
{
    if (command->id >= IRDMA_MAX_ARPS) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such entry");
    }
    s->rdma.arp[command->id] =
        ARRAY_FIELD_EX64(command->q, HDR, ARP_ENTRYVALID) ?
        command->q[R_CQP_ARP_MAC] | IRDMA_VALID : 0;
    return CQP_OK;
}

/*
 * Users keep a copy: irdma_net_event() reuses an entry under a live QP. It may
 * also remove one just before a command that names it, which is no mistake.
 */
bool irdma_resolve(Irdma *s, uint32_t arp_index, uint8_t *mac)
{
    uint64_t entry = arp_index < IRDMA_MAX_ARPS ? s->rdma.arp[arp_index] : 0;

    irdma_load_mac(mac, entry);
    return entry;
}

uint32_t irdma_create_ah(Irdma *s, IrdmaCommand *command)
{
    const uint64_t *q = command->q;
    uint32_t flow_label = ARRAY_FIELD_EX64(q, CQP_AH_2, FLOWLABEL);
    AddressHandle handle = {
        .pd = ARRAY_FIELD_EX64(q, CQP_AH_2, PDINDEXHI) << 16 |
              ARRAY_FIELD_EX64(q, CQP_AH_1, PDINDEXLO),
        .path = {
            .ipv4 = ARRAY_FIELD_EX64(q, HDR, AH_IPV4VALID),
            .has_vlan = ARRAY_FIELD_EX64(q, HDR, AH_INSERTVLANTAG),
            .vlan = ARRAY_FIELD_EX64(q, CQP_AH_1, VLANTAG),
            .hop_limit = ARRAY_FIELD_EX64(q, CQP_AH_2, HOPLIMIT),
            .traffic_class = ARRAY_FIELD_EX64(q, CQP_AH_1, TC),
            .source_port = FIRST_SOURCE_PORT + flow_label % SOURCE_PORTS,
            .flow_label = flow_label,
        },
    };
    RocePath *path = &handle.path;

    if (command->id >= IRDMA_MAX_AHS) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such handle");
    }
    if (!irdma_resolve(s, ARRAY_FIELD_EX64(q, CQP_AH_2, ARPINDEX),
                       path->destination_mac)) {
        return irdma_decline(s, command, CQP_BAD_ARGUMENT,
                             "its ARP entry is not valid");
    }
    irdma_load_mac(path->source_mac, q[R_CQP_AH_MAC] >> 16);
    irdma_load_ip(path->destination_ip, &q[R_CQP_AH_DESTINATION], path->ipv4);
    irdma_load_ip(path->source_ip, &q[R_CQP_AH_SOURCE], path->ipv4);
    g_hash_table_insert(s->address_handles, GUINT_TO_POINTER(command->id),
                        g_memdup2(&handle, sizeof(handle)));
    return CQP_OK;
}

uint32_t irdma_destroy_ah(Irdma *s, IrdmaCommand *command)
{
    if (!g_hash_table_remove(s->address_handles,
                             GUINT_TO_POINTER(command->id))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such handle");
    }
    return CQP_OK;
}

RoceError irdma_address_path(Irdma *s, uint32_t number, uint32_t pd,
                             RocePath *path)
{
    const AddressHandle *handle = g_hash_table_lookup(s->address_handles,
                                                      GUINT_TO_POINTER(number));

    if (!handle) {
        return ROCE_ERROR_ADDRESS_HANDLE;
    }
    *path = handle->path;
    return handle->pd == pd ? ROCE_OK : ROCE_ERROR_ADDRESS_HANDLE_PD;
}

static gpointer group_id(const IrdmaCommand *command)
{
    return GUINT_TO_POINTER(ARRAY_FIELD_EX64(command->q, HDR, MG_MGIDX));
}

static gboolean has_address(gpointer id, gpointer group, gpointer ip)
{
    return !memcmp(((Group *)group)->ip, ip, ROCE_IP_SIZE);
}

uint32_t irdma_set_group(Irdma *s, IrdmaCommand *command)
{
    uint64_t members[ROCE_MAX_GROUP];
    Group group = { };

    if (!irdma_read_words_at(s, command->q[R_CQP_BUFFER], members,
                             ARRAY_SIZE(members))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "cannot read its members");
    }
    for (int i = 0; i < ARRAY_SIZE(members); i++) {
        if (FIELD_EX64(members[i], MGCTX, VALIDENT)) {
            group.qps[group.count++] = FIELD_EX64(members[i], MGCTX, QPID);
        }
    }
    irdma_load_ip(group.ip, &command->q[R_CQP_MG_ADDRESS],
                  ARRAY_FIELD_EX64(command->q, HDR, MG_IPV4VALID));
    g_hash_table_remove(s->groups, group_id(command));
    if (g_hash_table_find(s->groups, has_address, group.ip)) {
        rdma_sim_guest_error(irdma_dev(s), "multicast group %u has the "
                             "address of another, and only one gets packets",
                             GPOINTER_TO_UINT(group_id(command)));
    }
    g_hash_table_insert(s->groups, group_id(command),
                        g_memdup2(&group, sizeof(group)));
    return CQP_OK;
}

uint32_t irdma_destroy_group(Irdma *s, IrdmaCommand *command)
{
    if (!g_hash_table_remove(s->groups, group_id(command))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such group");
    }
    return CQP_OK;
}

unsigned irdma_find_group(void *opaque, const RocePath *path, uint32_t *qps)
{
    Irdma *s = opaque;
    const Group *group = g_hash_table_find(s->groups, has_address,
                                           (gpointer)path->destination_ip);

    if (!group) {
        return 0;
    }
    memcpy(qps, group->qps, sizeof(group->qps));
    return group->count;
}
