/*
 * An E810's scheduler tree, which is kept but schedules nothing
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "adminq.h"
#include "ice.h"

#define LAYERS          9
#define LAYER_SIZE      32
#define SIBLINGS        8
#define TRAFFIC_CLASSES 8
#define NO_TEID         UINT32_MAX

/* A group's header holds its parent and its count. */
#define GROUP_SIZE      8
/* An element holds its parent, its TEID, and its body. */
#define ELEMENT_SIZE    24
#define QUEUE_IS_RDMA   0x8000
#define RING_BASE_UNIT  128

/* A Tx queue's context: its first 64 bits, and then bits 128 to 159 */
FIELD(TX_CONTEXT_LOW, BASE, 0, 57)
FIELD(TX_CONTEXT_HIGH, QLEN, 7, 13)
#define TX_CONTEXT_HIGH 16

/* The default tree is one of each of the first three. */
enum { ROOT = 1, TRAFFIC_CLASS, ENTRY_POINT };
enum { TYPE_ROOT = 1, TYPE_TC, TYPE_GENERIC, TYPE_ENTRY_POINT, TYPE_LEAF };

void ice_reset_scheduler(Ice *s)
{
    IceNode *nodes = s->fn.nodes;

    nodes[ROOT] = (IceNode) { true, NO_TEID, .body = { TYPE_ROOT } };
    nodes[TRAFFIC_CLASS] = (IceNode) { true, ROOT, .body = { TYPE_TC } };
    nodes[ENTRY_POINT] = (IceNode) {
        true, TRAFFIC_CLASS, .body = { TYPE_ENTRY_POINT },
    };
}

static IceNode *find_node(Ice *s, const uint8_t *teid)
{
    uint32_t index = ldl_le_p(teid);

    return index < ICE_NODES && s->fn.nodes[index].exists ?
           &s->fn.nodes[index] : NULL;
}

static IceStatus no_such_node(Ice *s, const IceCommand *command)
{
    return ice_refuse(s, command, ICE_ENOENT, "a TEID names no node");
}

static void put_element(Ice *s, uint8_t *element, uint32_t teid)
{
    const IceNode *node = &s->fn.nodes[teid];

    stl_le_p(element, node->parent);
    stl_le_p(element + ELEM_NODE_TEID, teid);
    memcpy(element + ELEM_DATA, node->body, sizeof(node->body));
}

/* The new node's TEID goes to @teid. Its parent is the buffer's first word. */
static IceStatus add_node(Ice *s, const IceCommand *command, uint8_t *teid,
                          const uint8_t *body, uint8_t type, uint16_t queue)
{
    if (!find_node(s, command->buffer)) {
        return no_such_node(s, command);
    }
    for (int index = ENTRY_POINT + 1; index < ICE_NODES; index++) {
        IceNode *node = &s->fn.nodes[index];

        if (!node->exists) {
            *node = (IceNode) { true, ldl_le_p(command->buffer), queue };
            memcpy(node->body, body, sizeof(node->body));
            node->body[0] = type;
            stl_le_p(teid, index);
            return ICE_OK;
        }
    }
    return ice_refuse(s, command, ICE_ENOSPC, "the tree is full");
}

static unsigned requested(const IceCommand *command)
{
    return lduw_le_p(command->desc.parameters);
}

static IceStatus all_done(IceCommand *command)
{
    stw_le_p(command->desc.parameters + SCHED_NUM_ELEM_RESP,
             requested(command));
    return ICE_OK;
}

/* The driver sends one group of nodes at a time. */
static IceStatus require_group(Ice *s, const IceCommand *command, size_t len)
{
    return requested(command) == 1 ? ice_require(s, command, len) :
           ice_refuse(s, command, ICE_EINVAL, "it must have one group");
}

IceStatus ice_query_scheduler(Ice *s, IceCommand *command)
{
    memset(command->buffer, 0, command->len);
    stw_le_p(command->buffer, LAYERS);
    stw_le_p(command->buffer + PROPS_LOGICAL_LEVELS, LAYERS);
    for (int layer = 1; layer <= LAYERS; layer++) {
        stw_le_p(command->buffer + layer * LAYER_SIZE + LAYER_MAX_SIBL_GRP_SZ,
                 SIBLINGS);
    }
    return ICE_OK;
}

IceStatus ice_get_default_topology(Ice *s, IceCommand *command)
{
    command->desc.parameters[TOPO_NUM_BRANCHES] = 1;
    stl_le_p(command->buffer, NO_TEID);
    stl_le_p(command->buffer + GROUP_NUM_ELEMS, ENTRY_POINT);
    s->fn.nodes[ENTRY_POINT].exists = true;
    for (int teid = ROOT; teid <= ENTRY_POINT; teid++) {
        put_element(s, command->buffer + GROUP_SIZE +
                    (teid - ROOT) * ELEMENT_SIZE, teid);
    }
    return ICE_OK;
}

IceStatus ice_query_port_ets(Ice *s, IceCommand *command)
{
    memset(command->buffer, 0, command->len);
    command->buffer[0] = 1;
    for (int tc = 0; tc < TRAFFIC_CLASSES; tc++) {
        stl_le_p(command->buffer + ETS_TC_NODE_TEID + 4 * tc,
                 tc ? NO_TEID : TRAFFIC_CLASS);
    }
    return ICE_OK;
}

IceStatus ice_add_nodes(Ice *s, IceCommand *command)
{
    unsigned count = lduw_le_p(command->buffer + GROUP_NUM_ELEMS);
    uint8_t *element = command->buffer + GROUP_SIZE;
    IceStatus status = require_group(s, command,
                                     GROUP_SIZE + count * ELEMENT_SIZE);

    for (; !status && count; count--, element += ELEMENT_SIZE) {
        status = add_node(s, command, element + ELEM_NODE_TEID,
                          element + ELEM_DATA, TYPE_GENERIC, 0);
    }
    return status ?: all_done(command);
}

static IceStatus copy_nodes(Ice *s, IceCommand *command, bool to_guest)
{
    if (ice_require(s, command, requested(command) * ELEMENT_SIZE)) {
        return ICE_EINVAL;
    }
    for (int i = 0; i < requested(command); i++) {
        uint8_t *element = command->buffer + i * ELEMENT_SIZE;
        IceNode *node = find_node(s, element + ELEM_NODE_TEID);

        if (!node) {
            return no_such_node(s, command);
        }
        if (to_guest) {
            put_element(s, element, node - s->fn.nodes);
        } else {
            /* Its type stays. */
            memcpy(node->body + 1, element + ELEM_DATA + 1,
                   sizeof(node->body) - 1);
        }
    }
    return all_done(command);
}

IceStatus ice_get_nodes(Ice *s, IceCommand *command)
{
    return copy_nodes(s, command, true);
}

IceStatus ice_configure_nodes(Ice *s, IceCommand *command)
{
    return copy_nodes(s, command, false);
}

IceStatus ice_move_nodes(Ice *s, IceCommand *command)
{
    unsigned count = lduw_le_p(command->buffer + MOVE_NUM_ELEMS);

    if (require_group(s, command, MOVE_TEID + 4 * count)) {
        return ICE_EINVAL;
    }
    for (int i = 0; i < count; i++) {
        IceNode *node = find_node(s, command->buffer + MOVE_TEID + 4 * i);

        if (!node || !find_node(s, command->buffer + MOVE_DEST_PARENT_TEID)) {
            return no_such_node(s, command);
        }
        node->parent = ldl_le_p(command->buffer + MOVE_DEST_PARENT_TEID);
    }
    return all_done(command);
}

IceStatus ice_delete_nodes(Ice *s, IceCommand *command)
{
    unsigned count = lduw_le_p(command->buffer + GROUP_NUM_ELEMS);

    if (require_group(s, command, GROUP_SIZE + 4 * count)) {
        return ICE_EINVAL;
    }
    for (int i = 0; i < count; i++) {
        IceNode *node = find_node(s, command->buffer + GROUP_SIZE + 4 * i);

        if (!node) {
            return no_such_node(s, command);
        }
        node->exists = false;
    }
    return all_done(command);
}

IceStatus ice_suspend_nodes(Ice *s, IceCommand *command)
{
    return all_done(command);
}

IceStatus ice_add_tx_queue(Ice *s, IceCommand *command)
{
    uint8_t *entry = command->buffer + GROUP_SIZE;
    const uint8_t *context = entry + PERQ_TXQ_CTX;
    unsigned queue = lduw_le_p(entry);
    uint32_t size = FIELD_EX32(ldl_le_p(context + TX_CONTEXT_HIGH),
                               TX_CONTEXT_HIGH, QLEN);
    IceStatus status;

    if (command->buffer[GROUP_NUM_ELEMS] != 1 || queue >= ICE_QUEUES || !size ||
        s->fn.tx[queue].size) {
        return ice_refuse(s, command, ICE_EINVAL, "it must give a ring to one "
                          "queue that exists and is stopped");
    }
    status = add_node(s, command, entry + ELEM_NODE_TEID, entry + PERQ_INFO,
                      TYPE_LEAF, queue);
    if (!status) {
        s->fn.tx[queue] = (IceRing) {
            .base = FIELD_EX64(ldq_le_p(context), TX_CONTEXT_LOW, BASE) *
                    RING_BASE_UNIT,
            .size = size,
            .control = s->fn.tx[queue].control,
        };
    }
    return status;
}

IceStatus ice_add_qset(Ice *s, IceCommand *command)
{
    unsigned count = lduw_le_p(command->buffer + GROUP_NUM_ELEMS);
    uint8_t *entry = command->buffer + GROUP_SIZE;
    IceStatus status = ice_require(s, command,
                                   GROUP_SIZE + count * ELEMENT_SIZE);

    for (; !status && count; count--, entry += ELEMENT_SIZE) {
        status = add_node(s, command, entry + ELEM_NODE_TEID, entry + ELEM_DATA,
                          TYPE_LEAF, lduw_le_p(entry) | QUEUE_IS_RDMA);
    }
    return status;
}

static void remove_leaf(Ice *s, uint16_t queue)
{
    for (IceNode *node = s->fn.nodes; node < s->fn.nodes + ICE_NODES; node++) {
        if (node->body[0] == TYPE_LEAF && node->queue == queue) {
            node->exists = false;
        }
    }
}

IceStatus ice_stop_queues(Ice *s, IceCommand *command)
{
    unsigned count = command->buffer[GROUP_NUM_ELEMS];

    if (ice_require(s, command, DIS_Q_ID + 2 * count)) {
        return ICE_EINVAL;
    }
    for (int i = 0; i < count; i++) {
        uint16_t queue = lduw_le_p(command->buffer + DIS_Q_ID + 2 * i);

        remove_leaf(s, queue);
        if (queue < ICE_QUEUES) {
            s->fn.tx[queue].size = 0;
        }
    }
    return ICE_OK;
}
