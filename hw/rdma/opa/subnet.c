/*
 * Where an Omni-Path packet goes: to a peer, or to the embedded manager
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "mad.h"

/* A LID that a departed node had may now be another's. */
int opa_subnet_find_lid(const OpaSubnet *subnet, uint32_t lid)
{
    int found = OPA_NO_ROUTE;

    for (int number = 1; number <= subnet->directory->count; number++) {
        const WireNode *node = &subnet->directory->nodes[number];

        if (node->guid && node->address == lid) {
            if (node->present) {
                return number;
            }
            found = number;
        }
    }
    return found;
}

static bool answers_our_manager(const WirePacket *packet,
                                const OpaHeader *header)
{
    return header->sc == OPA_SC_MANAGEMENT &&
           packet->len >= header->size + MAD_HEADER_SIZE &&
           ldl_be_p(packet->data + header->size + MAD_TRANSACTION) ==
           OPA_SM_AGENT;
}

int opa_subnet_route(const OpaSubnet *subnet, const WirePacket *packet,
                     const OpaHeader *header)
{
    if (subnet->managed && (header->dlid == OPA_LID_MANAGER ||
                            answers_our_manager(packet, header))) {
        return WIRE_PEER_MANAGER;
    }
    if (subnet->direct) {
        return wire_far_end(subnet->directory);
    }
    if (opa_is_multicast(header->dlid)) {
        return WIRE_PEER_ALL;
    }
    return opa_subnet_find_lid(subnet, header->dlid);
}

bool opa_subnet_receive(OpaSubnet *subnet, const WirePacket *packet)
{
    OpaHeader header;
    OpaMad mad;

    if (packet->tag & OPA_TAG_BAD_ICRC || !opa_parse(packet, &header) ||
        !opa_mad_parse(packet, &header, &mad) || mad.len < MAD_HEADER_SIZE) {
        return false;
    }
    switch (mad.data[MAD_CLASS]) {
    case MAD_CLASS_SUBN_LID_ROUTED:
    case MAD_CLASS_SUBN_DIRECTED_ROUTE:
        return mad.dest_qp == 0 && opa_sm_receive(subnet, &mad);
    case MAD_CLASS_SUBN_ADM:
        return mad.dest_qp == 1 && opa_sa_receive(subnet, &mad);
    default:
        opa_subnet_lacks(subnet, "the manager's agent for class 0x%02x, which "
                         "gives no answer", mad.data[MAD_CLASS]);
        return false;
    }
}

void opa_subnet_send(OpaSubnet *subnet, const OpaMad *mad)
{
    uint8_t buffer[OPA_MAD_PACKET_SIZE];
    WirePacket packet = opa_mad_build(mad, buffer);

    subnet->ops->send(subnet->opaque, &packet);
}

void opa_subnet_reply(OpaSubnet *subnet, OpaMad *mad, uint8_t method)
{
    uint32_t our_qp = mad->dest_qp;

    mad->data[MAD_METHOD] = method;
    mad->pkey = OPA_PKEY_MANAGEMENT;
    mad->dlid = mad->slid;
    mad->slid = OPA_LID_MANAGER;
    mad->dest_qp = mad->source_qp;
    mad->source_qp = our_qp;
    opa_subnet_send(subnet, mad);
}

void opa_subnet_lacks(OpaSubnet *subnet, const char *format, ...)
{
    g_autofree char *message = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    subnet->ops->not_modelled(subnet->opaque, message);
}

void opa_subnet_port_up(OpaSubnet *subnet)
{
    if (subnet->managed) {
        opa_sm_start(subnet);
    }
}

void opa_subnet_port_down(OpaSubnet *subnet)
{
    subnet->step = OPA_SM_IDLE;
    opa_sa_leave_groups(subnet);
}
