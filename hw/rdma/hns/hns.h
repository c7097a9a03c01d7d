/*
 * A HiSilicon HIP09 function: its network card and its RoCE engine
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_HNS_H
#define HW_RDMA_HNS_H

#include "hw/rdma/roce-adapter.h"
#include "layout.h"

#define TYPE_HNS "hns-sim"
OBJECT_DECLARE_SIMPLE_TYPE(Hns, HNS)

#define HNS_QP_BITS     12
#define HNS_CQ_BITS     13
#define HNS_SRQ_BITS    10
#define HNS_MR_BITS     16
#define HNS_CQE_BITS    20
#define HNS_EQE_BITS    13
#define HNS_WQE_BITS    15
#define HNS_SGE_BITS    5
#define HNS_GIDS        128
#define HNS_CEQS        2
#define HNS_AEQ         HNS_CEQS
/* Of one command. The longest that the drivers send is a MAC's statistics. */
#define HNS_MAX_DESCRIPTORS 64

enum {
    HNS_VECTOR_MISC,
    HNS_VECTOR_LAN,
    HNS_VECTOR_ABNORMAL,
    HNS_VECTOR_AEQ,
    HNS_VECTOR_CEQ,
    HNS_VECTORS = HNS_VECTOR_CEQ + HNS_CEQS,
};

typedef enum HnsCounter {
    HNS_MAILBOX_COMMANDS,
    HNS_MAILBOX_ERRORS,
    HNS_COMPLETIONS,
    HNS_FLUSHED,
    HNS_COMPLETION_EVENTS,
    HNS_ASYNC_EVENTS,
    HNS_CQE_INLINE,
    HNS_RQ_INLINE,
    HNS_RESETS,
    HNS_DROP_COMPLETION,
    HNS_DROP_EVENT,
    HNS_COUNTER_COUNT,
} HnsCounter;

typedef enum HnsFault {
    HNS_FAULT_MAILBOX_FAIL,
    HNS_FAULT_ASYNC_EVENT,
    HNS_FAULT_COUNT,
} HnsFault;

typedef struct HnsCommandRing {
    uint64_t base;
    uint32_t depth;     /* in eights, below a handshake bit */
    uint32_t head;
    uint32_t tail;
} HnsCommandRing;

/* All the descriptors of one tail write. The reply is made in place. */
typedef struct HnsCommand {
    unsigned opcode;
    bool is_read;
    unsigned count;
    uint8_t descriptors[HNS_MAX_DESCRIPTORS][CMD_SIZE];
} HnsCommand;

#define hns_data(command, index) \
    ((command)->descriptors[index] + CMD_DATA_OFFSET)

/* A field of a reply, in one of its descriptors. */
typedef struct HnsConstant {
    uint8_t descriptor;
    HnsField field;
    uint32_t value;
} HnsConstant;

typedef struct HnsLanRing {
    uint64_t base;
    uint32_t size;
    uint32_t head;
    uint32_t owned;     /* by the device */
} HnsLanRing;

typedef struct HnsLan {
    HnsLanRing tx;
    HnsLanRing rx;
    uint32_t buffer_code;
    bool enabled;
    bool asked_for_promiscuous;
    bool has_mac;
    unsigned extra_macs;
} HnsLan;

/* A ring that the device writes. Positions run freely. */
typedef struct HnsRing {
    RocePages pages;
    uint32_t size;      /* a power of two; 0 if it does not exist */
    uint32_t entry_size;
    uint32_t produced;
    uint32_t consumed;
} HnsRing;

/* A ring that the guest writes. */
typedef struct HnsWorkQueue {
    uint64_t offset;    /* in its owner's pages */
    uint64_t record;
    uint32_t size;      /* a power of two, or 0 */
    uint32_t entry_size;
    uint16_t posted;
    uint16_t fetched;
    uint16_t done;
} HnsWorkQueue;

typedef struct HnsCq {
    uint8_t context[CONTEXT_SIZE];
    HnsRing ring;
    uint32_t id;
    unsigned ceq;
    unsigned users;
    uint32_t after_solicited;   /* the position after the last such CQE */
    enum { HNS_DISARMED, HNS_ARMED, HNS_ARMED_SOLICITED } arming;
    bool failed;
} HnsCq;

typedef struct HnsSrq {
    uint8_t context[CONTEXT_SIZE];
    RocePages pages;
    RocePages index_pages;
    HnsWorkQueue queue;         /* its positions are those of the indexes */
} HnsSrq;

typedef struct HnsQp {
    RoceQp roce;
    uint8_t context[QPC_SIZE];
    RocePages pages;
    HnsWorkQueue sq;
    HnsWorkQueue sges;
    HnsWorkQueue rq;
    HnsCq *send_cq;
    HnsCq *receive_cq;
    bool uses_srq;
    bool told_last_wqe;
    QTAILQ_ENTRY(HnsQp) flushing;
} HnsQp;

typedef struct HnsGid {
    bool valid;
    bool is_v2;
    RocePath path;      /* its source half */
} HnsGid;

/* All that the function's clearing drops. */
typedef struct HnsRocee {
    uint8_t mailbox_status;
    HnsGid gids[HNS_GIDS];
    HnsRing eqs[HNS_AEQ + 1];
    bool eq_enabled[HNS_AEQ + 1];
    HnsCq *cqs[BIT(HNS_CQ_BITS)];
    HnsSrq *srqs[BIT(HNS_SRQ_BITS)];
    QTAILQ_HEAD(, HnsQp) flushing;
    int64_t next_flush;
    uint32_t last_sender;
    /* Linux destroys a program's queues before it takes its doorbells away. */
    DECLARE_BITMAP(had_qps, BIT(HNS_QP_BITS));
    DECLARE_BITMAP(had_cqs, BIT(HNS_CQ_BITS));
    DECLARE_BITMAP(had_srqs, BIT(HNS_SRQ_BITS));
    /* A rule has failed a command, and the driver can only go on as if not. */
    bool out_of_step;
} HnsRocee;

struct Hns {
    RoceAdapter adapter;
    bool cqe_inline;
    bool rq_inline;

    MemoryRegion registers;
    MemoryRegion qp_pages;
    HnsCommandRing nic_ring;
    HnsCommandRing rocee_ring;
    HnsLan lan;
    HnsRocee rocee;
    bool lost_rocee;    /* to a reset, of which software may not know yet */
    GHashTable *mpts;   /* their contexts, by index */
    uint64_t counters[HNS_COUNTER_COUNT];
};

typedef struct HnsMailbox {
    uint32_t id;
    /* Its input, followed by any mask; or its output. */
    uint8_t data[2 * QPC_SIZE];
    bool not_modelled;  /* a card would not refuse it */
} HnsMailbox;

/* Return why the command is refused, or NULL. */
typedef const char *HnsHandler(Hns *s, HnsMailbox *mailbox);

#define hns_dev(s) (&(s)->adapter.dev)
#define hns_guest_error(s, ...) rdma_sim_guest_error(hns_dev(s), __VA_ARGS__)
#define hns_not_modelled(s, ...) rdma_sim_not_modelled(hns_dev(s), __VA_ARGS__)

static inline HnsQp *hns_qp_of(RoceQp *qp)
{
    return container_of(qp, HnsQp, roce);
}

/* pci.c. The command rings stay. */
void hns_reset_function(Hns *s);

/* registers.c */
void hns_add_bars(Hns *s);

/* commands.c */
uint32_t hns_read_ring(const HnsCommandRing *ring, hwaddr offset);
void hns_write_ring(Hns *s, HnsCommandRing *ring, hwaddr offset,
                    uint32_t value);
HnsResult hns_reply(Hns *s, HnsCommand *command, const HnsConstant *constants,
                    size_t count);
#define HNS_REPLY(s, command, constants) \
    hns_reply(s, command, constants, ARRAY_SIZE(constants))

/* nic.c */
HnsResult hns_nic_command(Hns *s, HnsCommand *command);

/* inert.c */
bool hns_is_inert_command(unsigned opcode);
bool hns_is_inert_register(hwaddr offset);

/* lan.c. The first two return false for a register that is not theirs. */
bool hns_read_lan(Hns *s, hwaddr offset, uint32_t *value);
bool hns_write_lan(Hns *s, hwaddr offset, uint32_t value);
void hns_reset_lan_rings(Hns *s);
void hns_transmit(Hns *s);
LanCounter hns_receive(RoceAdapter *adapter, const uint8_t *frame, size_t len);

/* rocee.c */
HnsResult hns_rocee_command(Hns *s, HnsCommand *command);
void hns_clear_rocee(Hns *s);
/* Fill in the addresses. Return false if there is no such GID. */
bool hns_resolve(Hns *s, RocePath *path, unsigned gid_index,
                 const uint8_t *gid, const uint8_t *mac);

/* mailbox.c */
void hns_post_mailbox(Hns *s, const uint8_t *request);
/* A mask bit of 0 takes the new bit. */
void hns_merge(uint8_t *context, const HnsMailbox *mailbox, size_t size);

/* memory.c */
HnsHandler hns_create_mpt, hns_query_mpt, hns_destroy_mpt;
RocePages hns_page_list(const uint8_t *context, HnsField root,
                        HnsField page_size);
bool hns_find_page(void *opaque, const RocePages *pages, uint64_t index,
                   uint64_t *address);
/* Leave @value alone, and return false, unless the record is in use. */
bool hns_read_record(Hns *s, uint64_t record, uint32_t *value);
/* Take a producer index. Return false if it is impossible or stale. */
bool hns_set_posted(HnsWorkQueue *queue, uint16_t posted);
void hns_read_posted(Hns *s, HnsWorkQueue *queue);
/* Return true if there is an entry that has not been fetched. */
bool hns_has_posted(Hns *s, HnsWorkQueue *queue);
bool hns_ring_push(Hns *s, HnsRing *ring, uint8_t *entry, HnsField owner);
bool hns_set_consumed(HnsRing *ring, uint32_t index);

/* events.c */
HnsHandler hns_create_eq, hns_destroy_eq;
void hns_post_event(Hns *s, unsigned type, uint32_t queue);
void hns_post_eqe(Hns *s, unsigned eq, uint8_t *entry);
void hns_enable_eq(Hns *s, unsigned eq, bool enable);
void hns_ring_eq(Hns *s, const uint8_t *doorbell);

/* cq.c */
HnsHandler hns_create_cq, hns_modify_cq, hns_query_cq, hns_destroy_cq;
HnsCq *hns_find_cq(Hns *s, uint32_t id);
bool hns_cq_has_room(Hns *s, HnsCq *cq);
void hns_post_cqe(Hns *s, HnsCq *cq, uint8_t *cqe, bool solicited);
void hns_ring_cq(Hns *s, HnsCq *cq, const uint8_t *doorbell);

/* qp.c */
HnsHandler hns_modify_qp, hns_query_qp;
HnsQp *hns_find_qp(Hns *s, uint32_t id);
void hns_free_qp(void *opaque, RoceQp *qp);
void hns_ring_sq(Hns *s, HnsQp *qp, uint16_t posted);

/* srq.c */
HnsHandler hns_create_srq, hns_modify_srq, hns_query_srq, hns_destroy_srq;
HnsSrq *hns_find_srq(Hns *s, uint32_t id);
void hns_check_srq_limit(Hns *s, HnsSrq *srq, uint32_t id);

/* wqe.c. A send's cookie is its opcode, and a receive's its slot. */
bool hns_fetch_send(void *opaque, RoceQp *qp, RoceSend *send);
bool hns_fetch_receive(void *opaque, RoceQp *qp, RoceReceive *receive);

/* cqe.c. The first two end the oldest request of a queue. */
void hns_fail_send(Hns *s, HnsQp *qp, unsigned status);
void hns_fail_receive(Hns *s, HnsQp *qp, unsigned status);
bool hns_fits_cqe(const HnsQp *qp, uint32_t len);
void hns_sent(void *opaque, RoceQp *qp, const RoceSend *send);
void hns_received(void *opaque, RoceQp *qp, const RoceReceive *receive,
                  const RoceArrival *arrival);

/* flush.c */
void hns_qp_failed(void *opaque, RoceQp *qp, RoceError error, RoceSide side);
void hns_flush(Hns *s, HnsQp *qp);
int64_t hns_flush_work(Hns *s);

#endif
