/*
 * idpf's virtchnl2 messages: capabilities, the vport and its queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/eth.h"
#include "qemu/bswap.h"
#include "idpf.h"
#include "virtchnl.h"

#define OP_EVENT            522
#define EVENT_LINK_CHANGE   1
#define LINK_SPEED_MBPS     200000

#define CAP_RDMA            BIT(0)
#define CAP_MACFILTER       BIT(2)
#define CAP_PROMISC         BIT(8)
#define VPORT_ENABLE_RDMA   BIT(4)
#define QUEUE_MODEL_SPLIT   1
#define MAC_ADDR_PRIMARY    1
#define UNICAST_PROMISC     BIT(0)
#define CHUNK_SIZE          32
#define MAX_RING_SIZE       16384

/* The one refusal that is the model's gap, and not the driver's mistake. */
static const char single_queues[] = "queues that are not split";

/* Return NULL, or why the request is refused. */
typedef const char *Handler(Idpf *s, const IdpfMessage *request,
                            uint8_t *reply);

static const char *version(Idpf *s, const IdpfMessage *request, uint8_t *reply)
{
    stl_le_p(reply, 2);
    return NULL;
}

/* No offloads: the guest then computes checksums and segments by itself. */
static const char *get_caps(Idpf *s, const IdpfMessage *request, uint8_t *reply)
{
    stq_le_p(reply + CAPS_OTHER_CAPS, CAP_RDMA | CAP_MACFILTER | CAP_PROMISC);
    stl_le_p(reply + CAPS_MAILBOX_DYN_CTL, GLINT_DYN_CTL);
    stw_le_p(reply + CAPS_MAILBOX_VECTOR_ID, IDPF_MAILBOX_VECTOR);
    stw_le_p(reply + CAPS_NUM_ALLOCATED_VECTORS, IDPF_VECTORS);
    stw_le_p(reply + CAPS_MAX_RX_Q, 1);
    stw_le_p(reply + CAPS_MAX_TX_Q, 1);
    stw_le_p(reply + CAPS_MAX_RX_BUFQ, IDPF_BUFFER_QUEUES);
    stw_le_p(reply + CAPS_MAX_TX_COMPLQ, 1);
    stw_le_p(reply + CAPS_MAX_VPORTS, 1);
    stw_le_p(reply + CAPS_DEFAULT_NUM_VPORTS, 1);
    stw_le_p(reply + CAPS_MAX_TX_HDR_SIZE, 256);
    reply[CAPS_MAX_SG_BUFS_PER_TX_PKT] = 10;
    reply[CAPS_MIN_SSO_PACKET_LEN] = 17;
    stw_le_p(reply + CAPS_NUM_RDMA_ALLOCATED_VECTORS, IDPF_RDMA_VECTORS);
    return NULL;
}

static const char *alloc_vectors(Idpf *s, const IdpfMessage *request,
                                 uint8_t *reply)
{
    uint8_t *chunk = reply + ALLOC_VCHUNKS;

    stw_le_p(reply, IDPF_VECTORS - 1);
    stw_le_p(reply + ALLOC_NUM_VCHUNKS, 1);
    stw_le_p(chunk, 1);     /* start_vector_id */
    stw_le_p(chunk + VCHUNK_NUM_VECTORS, IDPF_VECTORS - 1);
    stl_le_p(chunk + VCHUNK_DYNCTL_REG_START, GLINT_DYN_CTL + IDPF_STRIDE);
    stl_le_p(chunk + VCHUNK_DYNCTL_REG_SPACING, IDPF_STRIDE);
    stl_le_p(chunk + VCHUNK_ITRN_REG_START, GLINT_DYN_CTL + IDPF_STRIDE + 4);
    stl_le_p(chunk + VCHUNK_ITRN_REG_SPACING, IDPF_STRIDE);
    stl_le_p(chunk + VCHUNK_ITRN_INDEX_SPACING, 4);
    return NULL;
}

/* One entry, which ends the list. */
static const char *get_ptypes(Idpf *s, const IdpfMessage *request,
                              uint8_t *reply)
{
    stw_le_p(reply + PTYPE_NUM_PTYPES, 1);
    stw_le_p(reply + PTYPE_ID_10, UINT16_MAX);
    return NULL;
}

static void describe_queues(uint8_t *chunks)
{
    stw_le_p(chunks, IDPF_QUEUE_TYPES);
    for (int type = 0; type < IDPF_QUEUE_TYPES; type++) {
        uint8_t *chunk = chunks + 8 + type * CHUNK_SIZE;
        bool buffers = type == IDPF_QUEUE_RX_BUFFER;

        stl_le_p(chunk, type);
        stl_le_p(chunk + QCHUNK_NUM_QUEUES, buffers ? IDPF_BUFFER_QUEUES : 1);
        stq_le_p(chunk + QCHUNK_QTAIL_REG_START,
                 buffers ? QRX_BUFFQ_TAIL :
                 type == IDPF_QUEUE_TX ? QTX_COMM_DBELL : 0);
        stl_le_p(chunk + QCHUNK_QTAIL_REG_SPACING, IDPF_STRIDE);
    }
}

static const char *create_vport(Idpf *s, const IdpfMessage *request,
                                uint8_t *reply)
{
    if (lduw_le_p(request->data + VPORT_TXQ_MODEL) != QUEUE_MODEL_SPLIT ||
        lduw_le_p(request->data + VPORT_RXQ_MODEL) != QUEUE_MODEL_SPLIT) {
        return single_queues;
    }
    memcpy(reply, request->data, VPORT_CHUNKS);
    stw_le_p(reply + VPORT_MAX_MTU, IDPF_MAX_FRAME);
    stl_le_p(reply + VPORT_ID, 0);
    memcpy(reply + VPORT_DEFAULT_MAC_ADDR,
           s->irdma.adapter.conf.macaddr.a, ETH_ALEN);
    stw_le_p(reply + VPORT_FLAGS, VPORT_ENABLE_RDMA);
    stq_le_p(reply + VPORT_RX_DESC_IDS, BIT(2));    /* split queue */
    stq_le_p(reply + VPORT_TX_DESC_IDS, BIT(5) | BIT(12));    /* flow mode */
    stw_le_p(reply + VPORT_RSS_KEY_SIZE, 52);
    stw_le_p(reply + VPORT_RSS_LUT_SIZE, 64);
    describe_queues(reply + VPORT_CHUNKS);
    s->fn.has_vport = true;
    return NULL;
}

static const char *delete_queues(Idpf *s, const IdpfMessage *request,
                                 uint8_t *reply)
{
    memset(s->fn.queues, 0, sizeof(s->fn.queues));
    return NULL;
}

static const char *destroy_vport(Idpf *s, const IdpfMessage *request,
                                 uint8_t *reply)
{
    s->fn.has_vport = s->fn.vport_enabled = false;
    return delete_queues(s, request, reply);
}

static const char *add_queues(Idpf *s, const IdpfMessage *request,
                              uint8_t *reply)
{
    if (lduw_le_p(request->data + ADD_NUM_TX_Q) > 1 ||
        lduw_le_p(request->data + ADD_NUM_RX_Q) > 1) {
        return "there is one queue pair";
    }
    memcpy(reply, request->data, ADD_CHUNKS);
    describe_queues(reply + ADD_CHUNKS);
    return NULL;
}

/* Stopping makes the driver forget the link, and only an event tells it. */
static const char *enable_vport(Idpf *s, const IdpfMessage *request,
                                uint8_t *reply)
{
    s->fn.vport_enabled = s->fn.link_event_owed = true;
    s->fn.link_was_lost = false;
    return NULL;
}

static const char *disable_vport(Idpf *s, const IdpfMessage *request,
                                 uint8_t *reply)
{
    s->fn.vport_enabled = false;
    return NULL;
}

/* The handlers from here to set_mac() each take one entry of a list. */
typedef const char *EntryHandler(Idpf *s, const uint8_t *entry);

/* NULL for the second buffer queue, which takes all and does nothing. */
static const char *find_queue(Idpf *s, uint32_t type, uint32_t id,
                              IdpfQueue **queue)
{
    if (type >= IDPF_QUEUE_TYPES ||
        id >= (type == IDPF_QUEUE_RX_BUFFER ? IDPF_BUFFER_QUEUES : 1)) {
        return "it names a queue that does not exist";
    }
    *queue = id ? NULL : &s->fn.queues[type];
    return NULL;
}

/*
 * A buffer queue's tail comes before this, and so stays. A Tx queue's is
 * stale: the driver rings on after a reset, until it has learnt of it.
 */
static const char *configure(Idpf *s, const uint8_t *ring, unsigned size,
                             uint32_t buffer_size)
{
    IdpfQueue *queue;
    const char *refusal = find_queue(s, ldl_le_p(ring + TXQ_TYPE),
                                     ldl_le_p(ring + TXQ_QUEUE_ID), &queue);

    if (refusal || !size || size > MAX_RING_SIZE) {
        return refusal ?: "a ring's length is out of range";
    }
    if (queue) {
        queue->ring = ldq_le_p(ring);
        queue->size = size;
        queue->buffer_size = buffer_size;
        queue->head = 0;
        queue->odd_lap = false;
    }
    if (queue == &s->fn.queues[IDPF_QUEUE_TX]) {
        queue->tail = 0;
    }
    return NULL;
}

static const char *configure_tx(Idpf *s, const uint8_t *entry)
{
    return configure(s, entry, lduw_le_p(entry + TXQ_RING_LEN), 0);
}

static const char *configure_rx(Idpf *s, const uint8_t *entry)
{
    if (ldl_le_p(entry + RXQ_TYPE) == IDPF_QUEUE_RX) {
        s->fn.max_frame = ldl_le_p(entry + RXQ_MAX_PKT_SIZE);
    }
    return configure(s, entry + RXQ_DMA_RING_ADDR,
                     lduw_le_p(entry + RXQ_RING_LEN),
                     ldl_le_p(entry + RXQ_DATA_BUFFER_SIZE));
}

static const char *set_cause(Idpf *s, const uint8_t *entry, bool mapped)
{
    unsigned vector = lduw_le_p(entry + MAP_VECTOR_ID);
    IdpfQueue *queue;
    const char *refusal = find_queue(s, ldl_le_p(entry + MAP_QUEUE_TYPE),
                                     ldl_le_p(entry), &queue);

    if (refusal || vector >= IDPF_VECTORS) {
        return refusal ?: "it names a vector that does not exist";
    }
    if (queue) {
        queue->cause = (IrdmaCause) { mapped, vector };
    }
    return NULL;
}

static const char *map_vector(Idpf *s, const uint8_t *entry)
{
    return set_cause(s, entry, true);
}

static const char *unmap_vector(Idpf *s, const uint8_t *entry)
{
    return set_cause(s, entry, false);
}

static const char *enable_queue(Idpf *s, const uint8_t *entry)
{
    IdpfQueue *queue;
    const char *refusal = find_queue(s, ldl_le_p(entry),
                                     ldl_le_p(entry + RANGE_START_QUEUE_ID),
                                     &queue);

    if (refusal || !queue) {
        return refusal;
    }
    queue->enabled = queue->size;
    return queue->size ? NULL : "a queue has not been configured";
}

static const char *disable_queue(Idpf *s, const uint8_t *entry)
{
    IdpfQueue *queue;
    const char *refusal = find_queue(s, ldl_le_p(entry),
                                     ldl_le_p(entry + RANGE_START_QUEUE_ID),
                                     &queue);

    if (refusal || !queue) {
        return refusal;
    }
    if (queue == &s->fn.queues[IDPF_QUEUE_TX] && queue->enabled) {
        idpf_post_marker(s);
    }
    queue->enabled = false;
    queue->tail = 0;
    return NULL;
}

/* The filter is one address, or all: the guest's stack discards the rest. */
static void update_filter(Idpf *s)
{
    s->irdma.adapter.promiscuous = s->fn.asked_for_promiscuous ||
                                   s->fn.extra_macs;
}

static bool is_extra_mac(const uint8_t *entry)
{
    return entry[ETH_ALEN] != MAC_ADDR_PRIMARY &&
           !is_multicast_ether_addr(entry);
}

static const char *remove_mac(Idpf *s, const uint8_t *entry)
{
    s->fn.extra_macs -= s->fn.extra_macs && is_extra_mac(entry);
    update_filter(s);
    return NULL;
}

static const char *set_mac(Idpf *s, const uint8_t *entry)
{
    if (entry[ETH_ALEN] == MAC_ADDR_PRIMARY &&
        !is_multicast_ether_addr(entry)) {
        memcpy(s->irdma.adapter.mac, entry, ETH_ALEN);
    }
    s->fn.extra_macs += is_extra_mac(entry);
    update_filter(s);
    return NULL;
}

static const char *set_promiscuous(Idpf *s, const IdpfMessage *request,
                                   uint8_t *reply)
{
    s->fn.asked_for_promiscuous = request->data[PROMISC_FLAGS] &
                                  UNICAST_PROMISC;
    update_filter(s);
    return NULL;
}

static const char *get_statistics(Idpf *s, const IdpfMessage *request,
                                  uint8_t *reply)
{
    static const uint8_t offsets[LAN_COUNTER_COUNT] = {
        [LAN_RX_BYTES] = 8,
        [LAN_RX_UNICAST] = 16,
        [LAN_RX_MULTICAST] = 24,
        [LAN_RX_BROADCAST] = 32,
        [LAN_DROP_RX_NO_BUFFER] = 40,
        [LAN_TX_BYTES] = 64,
        [LAN_TX_UNICAST] = 72,
        [LAN_TX_MULTICAST] = 80,
        [LAN_TX_BROADCAST] = 88,
        [LAN_DROP_TX_MALFORMED] = 104,
        [LAN_DROP_RX_TOO_LONG] = 112,
    };

    for (int i = 0; i < LAN_COUNTER_COUNT; i++) {
        if (offsets[i]) {
            stq_le_p(reply + offsets[i], s->irdma.adapter.counters[i] -
                                         s->fn.statistics_base[i]);
        }
    }
    return NULL;
}

#define OP_RDMA     529
#define QUEUE_BYTES (8 + IDPF_QUEUE_TYPES * CHUNK_SIZE)

typedef struct Operation {
    uint32_t opcode;
    const char *name;
    size_t request_len;     /* at least; a list's entries start here */
    size_t reply_len;
    Handler *handle;
    EntryHandler *each;
    size_t count_offset;
    size_t entry_len;
} Operation;

static const Operation operations[] = {
    { 1, "VERSION", 8, 8, version },
    { 500, "GET_CAPS", 80, 80, get_caps },
    { 501, "CREATE_VPORT", 160, VPORT_CHUNKS + QUEUE_BYTES, create_vport },
    { 502, "DESTROY_VPORT", 4, 0, destroy_vport },
    { 503, "ENABLE_VPORT", 4, 0, enable_vport },
    { 504, "DISABLE_VPORT", 4, 0, disable_vport },
    { 505, "CONFIG_TX_QUEUES", 16, 0, NULL, configure_tx, 4, 56 },
    { 506, "CONFIG_RX_QUEUES", 24, 0, NULL, configure_rx, 4, 88 },
    { 507, "ENABLE_QUEUES", 16, 0, NULL, enable_queue, 8, 16 },
    { 508, "DISABLE_QUEUES", 16, 0, NULL, disable_queue, 8, 16 },
    { 509, "ADD_QUEUES", 16, ADD_CHUNKS + QUEUE_BYTES, add_queues },
    { 510, "DEL_QUEUES", 16, 0, delete_queues },
    { 511, "MAP_QUEUE_VECTOR", 16, 0, NULL, map_vector, 4, 24 },
    { 512, "UNMAP_QUEUE_VECTOR", 16, 0, NULL, unmap_vector, 4, 24 },
    /* With one receive queue these have nothing to choose between. */
    { 514, "SET_RSS_KEY", 4 },
    { 516, "SET_RSS_LUT", 4 },
    { 520, "ALLOC_VECTORS", 2, 64, alloc_vectors },
    { 521, "DEALLOC_VECTORS" },
    { 523, "GET_STATS", 4, 128, get_statistics },
    { 526, "GET_PTYPE_INFO", 4, 14, get_ptypes },
    { 535, "ADD_MAC_ADDR", 8, 0, NULL, set_mac, 4, 8 },
    { 536, "DEL_MAC_ADDR", 8, 0, NULL, remove_mac, 4, 8 },
    { 537, "CONFIG_PROMISCUOUS_MODE", 8, 0, set_promiscuous },
};

static const char *run(Idpf *s, const Operation *op, const IdpfMessage *request,
                       uint8_t *reply)
{
    size_t count = op->each ? lduw_le_p(request->data + op->count_offset) : 0;
    const char *refusal = NULL;

    if (request->len < op->request_len + count * op->entry_len) {
        return "it is too short";
    }
    for (size_t i = 0; i < count && !refusal; i++) {
        refusal = op->each(s, request->data + op->request_len +
                           i * op->entry_len);
    }
    return op->handle ? op->handle(s, request, reply) : refusal;
}

/* A virtchnl status is a Linux errno. */
void idpf_answer(Idpf *s, const IdpfMessage *request, IdpfMessage *reply)
{
    if (request->opcode == OP_RDMA) {
        idpf_answer_rdma(s, request, reply);
        return;
    }
    for (int i = 0; i < ARRAY_SIZE(operations); i++) {
        const Operation *op = &operations[i];
        const char *refusal;

        if (op->opcode != request->opcode) {
            continue;
        }
        refusal = run(s, op, request, reply->data);
        if (refusal == single_queues) {
            idpf_not_modelled(s, "VIRTCHNL2_OP_%s: %s", op->name, refusal);
        } else if (refusal) {
            idpf_guest_error(s, "VIRTCHNL2_OP_%s: %s", op->name, refusal);
        }
        reply->status = refusal ? EINVAL : 0;
        reply->len = refusal ? 0 : op->reply_len;
        return;
    }
    idpf_not_modelled(s, "virtchnl message %u", request->opcode);
    reply->status = ESRCH;
}

void idpf_link_event(Idpf *s, bool up, IdpfMessage *event)
{
    *event = (IdpfMessage) { .opcode = OP_EVENT, .len = 16 };
    stl_le_p(event->data, EVENT_LINK_CHANGE);
    stl_le_p(event->data + EVENT_LINK_SPEED, up ? LINK_SPEED_MBPS : 0);
    event->data[EVENT_LINK_STATUS] = up;
}
