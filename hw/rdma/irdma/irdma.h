/*
 * Intel's RDMA engine: the front end that its generations share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_H
#define HW_RDMA_IRDMA_H

#include "hw/rdma/roce-adapter.h"
#include "layout.h"

#define TYPE_IRDMA "irdma-sim"
OBJECT_DECLARE_TYPE(Irdma, IrdmaClass, IRDMA)

#define IRDMA_MAX_QPS       4096
#define IRDMA_MAX_CQS       8192
#define IRDMA_MAX_SRQS      1024
#define IRDMA_MAX_MRS       65536
#define IRDMA_MAX_AHS       16384
#define IRDMA_MAX_ARPS      1024
#define IRDMA_MAX_PBLES     0x400000
#define IRDMA_MAX_SDS       64
#define IRDMA_MAX_CEQS      16
#define IRDMA_MAX_VECTORS   64
#define IRDMA_SD_SHIFT      21
/* The CQ of the CQP. */
#define IRDMA_CCQ           0

/*
 * A register write, or a pass of the worker, stops after so many commands, or
 * after the flush that takes it past so many quanta. The worker does the rest.
 */
#define IRDMA_COMMANDS_PER_PASS 32
#define IRDMA_QUANTA_PER_PASS   1024

typedef enum IrdmaCounter {
    IRDMA_COMMANDS,
    IRDMA_COMMAND_ERRORS,
    IRDMA_DEFERRED_COMMANDS,
    IRDMA_COMPLETIONS,
    IRDMA_FLUSHED,
    IRDMA_COMPLETION_EVENTS,
    IRDMA_ASYNC_EVENTS,
    IRDMA_RESETS,
    IRDMA_DROP_COMPLETION,
    IRDMA_DROP_EVENT,
    IRDMA_COUNTER_COUNT,
} IrdmaCounter;

typedef enum IrdmaFault {
    IRDMA_FAULT_CQP_FAIL,
    IRDMA_FAULT_CQP_STALL,
    IRDMA_FAULT_CQE_ERROR,
    IRDMA_FAULT_ASYNC_EVENT,
    IRDMA_FAULT_RESET,
    IRDMA_FAULT_COUNT,
} IrdmaFault;

/* Each generation has these at its own offsets. */
typedef enum IrdmaRegister {
    IRDMA_CQPTAIL,
    IRDMA_CQPDB,
    IRDMA_CCQPSTATUS,
    IRDMA_CCQPHIGH,
    IRDMA_CCQPLOW,
    IRDMA_CQARM,
    IRDMA_CQACK,
    IRDMA_AEQALLOC,
    IRDMA_CQPERRCODES,
    IRDMA_WQEALLOC,
    IRDMA_REGISTER_COUNT,
} IrdmaRegister;

/* A ring that the device writes. The valid bit is 1 on the first lap. */
typedef struct IrdmaRing {
    RocePages pages;
    uint32_t size;      /* in entries; 0 if it does not exist */
    uint32_t head;
    bool odd_lap;
} IrdmaRing;

/* A ring that the guest writes. Positions count quanta, and run freely. */
typedef struct IrdmaWorkQueue {
    RocePages pages;
    uint32_t size;      /* a power of two */
    uint32_t stride;    /* of a receive queue */
    uint32_t fetched;
    uint32_t done;
    uint32_t reported;  /* what the guest has been told is done */
} IrdmaWorkQueue;

typedef struct IrdmaFlush {
    bool wanted;
    uint64_t asked;     /* how many times */
    bool has_error;
    uint32_t error_index;
    uint32_t status;
} IrdmaFlush;

typedef struct IrdmaQp {
    RoceQp roce;
    uint64_t cookie;
    uint32_t send_cq;
    uint32_t receive_cq;
    bool uses_srq;
    uint32_t srq;
    uint64_t shadow;
    uint32_t published;         /* the SQ position in the shadow area */
    IrdmaWorkQueue sq;
    IrdmaWorkQueue rq;
    uint16_t receive_event;     /* what a claimed SRQ entry is flushed with */
    bool suspended;
    bool told_to_fail;          /* the driver has moved it to ERROR */
    bool doomed;                /* it completes nothing more but by a flush */
    IrdmaFlush flush_sq;
    IrdmaFlush flush_rq;
    QLIST_ENTRY(IrdmaQp) flushing;
} IrdmaQp;

typedef struct IrdmaCq {
    IrdmaRing ring;
    uint32_t id;
    uint32_t entry_size;
    uint32_t ceq;
    uint64_t cookie;
    uint64_t shadow;
    uint32_t consumed;      /* as last read from the shadow area */
    uint16_t resizes;
    bool checks_overflow;
    bool overflowed;
    bool armed;
    bool armed_solicited;
    bool unacknowledged;    /* it has an entry in its CEQ */
    bool event_held;
} IrdmaCq;

typedef struct IrdmaSrq {
    IrdmaWorkQueue queue;
    uint32_t pd;
    uint64_t cookie;
    uint64_t shadow;
    uint32_t limit;         /* 0 unless armed */
} IrdmaSrq;

typedef struct IrdmaEvent {
    uint16_t code;
    IrdmaEventSource source;
    uint32_t id;
    uint32_t index;
    IrdmaQpState state;
    uint64_t cookie;
    const void *owner;      /* it is withdrawn if this is destroyed first */
} IrdmaEvent;

/* The vector that a queue raises. */
typedef struct IrdmaCause {
    bool mapped;
    uint8_t vector;
} IrdmaCause;

typedef struct IrdmaCqp {
    uint64_t ring;
    uint64_t cookie;
    uint32_t size;          /* 0 if it does not exist */
    uint32_t head;
    uint32_t tail;
    bool odd_lap;
    bool stalled;
    uint16_t ticket;
    GQueue deferred;
} IrdmaCqp;

/* All that goes with the CQP. */
typedef struct IrdmaEngine {
    uint32_t registers[IRDMA_REGISTER_COUNT];
    IrdmaCqp cqp;
    uint64_t pble_base;
    uint64_t sds[IRDMA_MAX_SDS];
    uint64_t arp[IRDMA_MAX_ARPS];   /* a MAC, with IRDMA_VALID */
    IrdmaCq *cqs[IRDMA_MAX_CQS];
    IrdmaSrq *srqs[IRDMA_MAX_SRQS];
    /* Linux destroys a program's queues before it takes its doorbells away. */
    DECLARE_BITMAP(had_qps, IRDMA_MAX_QPS);
    DECLARE_BITMAP(had_cqs, IRDMA_MAX_CQS);
    IrdmaRing ceqs[IRDMA_MAX_CEQS];
    IrdmaRing aeq;
    uint32_t aeq_free;
    GQueue events;                  /* that wait for room in the AEQ */
    /* A QP with a flush to finish is on one of these. */
    QLIST_HEAD(, IrdmaQp) flushes_due;
    QLIST_HEAD(, IrdmaQp) flushes_waiting;
    int64_t next_flush;
    uint32_t last_sender;
    /* A rule has failed a command, and the driver can only go on as if not. */
    bool out_of_step;
} IrdmaEngine;

struct Irdma {
    RoceAdapter adapter;
    bool deferred_cqp;

    const IrdmaClass *class;
    MemoryRegion bar;
    IrdmaEngine rdma;
    bool lost_cqp;      /* to a reset, of which the driver may not know yet */
    GHashTable *address_handles;
    GHashTable *groups;
    IrdmaCause ceq_causes[IRDMA_MAX_CEQS];
    IrdmaCause aeq_cause;
    uint64_t counters[IRDMA_COUNTER_COUNT];
    /* The engine's counters, when the guest's statistics last began. */
    uint64_t statistics_base[ROCE_COUNTER_COUNT];
};

typedef struct IrdmaCommand {
    uint64_t q[8];
    uint32_t id;        /* the low 24 bits of the header */
    uint32_t result;
    uint32_t flushed;   /* quanta */
} IrdmaCommand;

/* Return a status. */
typedef uint32_t IrdmaHandler(Irdma *s, IrdmaCommand *command);

typedef struct IrdmaStatistic {
    RoceCounter counter;
    uint16_t offset;
} IrdmaStatistic;

/* What differs between generations. */
struct IrdmaClass {
    RoceAdapterClass parent_class;

    const hwaddr *registers;
    hwaddr user_wqealloc;
    bool has_atomics;
    /* The driver reads the SQ's position, to see if it need ring. */
    bool publishes_sq;
    /* Software repeats a flush CQE until it has taken its whole queue back. */
    bool repeats_flushes;
    /* Commands in place of the shared ones, or beside them. */
    IrdmaHandler *const *commands;
    const IrdmaStatistic *statistics;   /* ends with offset 0 */
    /* Take what the generations keep in different places of a context. */
    void (*load_context)(Irdma *s, IrdmaQp *qp, const uint64_t *context);
    void (*encode_event)(const IrdmaEvent *event, uint64_t *entry);
    unsigned (*receive_opcode)(unsigned bth_opcode);
    /* Flush the queues that want it, as far as their CQs have room. */
    void (*flush)(Irdma *s, IrdmaQp *qp);

    /* The parent function: its registers, its queues and its resets. */
    uint32_t (*read)(Irdma *s, hwaddr offset);
    void (*write)(Irdma *s, hwaddr offset, uint32_t value);
    void (*work)(Irdma *s);
    void (*reset)(Irdma *s);
    /* What only a reset of the bus clears, if there is any. */
    void (*power_on)(Irdma *s);
    void (*reset_unasked)(Irdma *s);
};

#define irdma_dev(s) (&(s)->adapter.dev)
#define irdma_guest_error(s, ...) \
    rdma_sim_guest_error(irdma_dev(s), __VA_ARGS__)
#define irdma_not_modelled(s, ...) \
    rdma_sim_not_modelled(irdma_dev(s), __VA_ARGS__)

static inline IrdmaQp *irdma_qp_of(RoceQp *qp)
{
    return container_of(qp, IrdmaQp, roce);
}

/* device.c */
void irdma_realize(Irdma *s, uint64_t bar_size, unsigned vectors,
                   unsigned msix_bar, Error **errp);
void irdma_reset(Irdma *s);

/* cqp.c */
void irdma_write_register(Irdma *s, IrdmaRegister reg, uint32_t value);
int64_t irdma_cqp_work(Irdma *s);
void irdma_destroy_cqp(Irdma *s);
/* Log why a command fails, and return @status. */
uint32_t G_GNUC_PRINTF(4, 5) irdma_refuse(Irdma *s, const IrdmaCommand *command,
                                          uint32_t status, const char *format,
                                          ...);
/* Likewise, if a peer or a program can bring that about with any driver. */
uint32_t irdma_decline(Irdma *s, const IrdmaCommand *command, uint32_t status,
                       const char *reason);
/* Fail a command that a card would serve. */
uint32_t irdma_lack(Irdma *s, const IrdmaCommand *command, const char *what);
void irdma_stray_doorbell(Irdma *s, const char *name, const char *queue,
                          uint32_t value);
uint32_t irdma_reply(Irdma *s, const IrdmaCommand *command,
                     const uint64_t *words, size_t count);

/* memory.c */
IrdmaHandler irdma_update_sds;
uint32_t irdma_commit_fpm(Irdma *s, IrdmaCommand *command, size_t count);
bool irdma_find_page(void *opaque, const RocePages *pages, uint64_t index,
                     uint64_t *address);
RocePages irdma_queue_pages(bool mapped, uint64_t address, uint64_t first_pble);
/* The memory that a command names for a CQ, an SRQ or an event queue. */
RocePages irdma_command_pages(const IrdmaCommand *command);
bool irdma_read_words(Irdma *s, const RocePages *pages, uint64_t offset,
                      uint64_t *words, size_t count);
bool irdma_read_words_at(Irdma *s, uint64_t address, uint64_t *words,
                         size_t count);
/*
 * The word at @valid gets the lap's valid bit, and is written last. A failure
 * leaves the head in place, as the guest would never read past a gap.
 */
bool irdma_ring_push(Irdma *s, IrdmaRing *ring, const uint64_t *words,
                     size_t count, size_t valid);

/* stags.c */
IrdmaHandler irdma_alloc_stag, irdma_register_mr, irdma_dealloc_stag;
unsigned irdma_access(uint64_t header, bool atomics);
/* Return false if the header names no known page size or depth. */
bool irdma_region_pages(RoceRegion *region, uint64_t header, uint64_t address,
                        uint64_t first_pble);

/* addresses.c */
IrdmaHandler irdma_manage_arp, irdma_create_ah, irdma_destroy_ah;
IrdmaHandler irdma_set_group, irdma_destroy_group;
void irdma_load_ip(uint8_t *ip, const uint64_t *words, bool ipv4);
void irdma_load_mac(uint8_t *mac, uint64_t number);
bool irdma_resolve(Irdma *s, uint32_t arp_index, uint8_t *mac);
RoceError irdma_address_path(Irdma *s, uint32_t handle, uint32_t pd,
                             RocePath *path);
unsigned irdma_find_group(void *opaque, const RocePath *path, uint32_t *qps);

/* events.c */
IrdmaHandler irdma_create_ceq, irdma_destroy_ceq;
IrdmaHandler irdma_create_aeq, irdma_destroy_aeq;
void irdma_raise_cause(Irdma *s, const IrdmaCause *cause);
void irdma_write_dyn_ctl(Irdma *s, unsigned vector, uint32_t value);
bool irdma_post_ceqe(Irdma *s, const IrdmaCq *cq);
void irdma_post_event(Irdma *s, const IrdmaEvent *event);
void irdma_withdraw_events(Irdma *s, const void *owner);
void irdma_return_aeqes(Irdma *s, uint32_t count);

/* cq.c */
IrdmaHandler irdma_create_cq, irdma_modify_cq, irdma_destroy_cq;
IrdmaCq *irdma_find_cq(Irdma *s, uint32_t id);
bool irdma_cq_has_room(Irdma *s, uint32_t id);
void irdma_post_cqe(Irdma *s, uint32_t id, uint64_t *cqe);
void irdma_fail_cq(Irdma *s, IrdmaCq *cq);
void irdma_arm_cq(Irdma *s, uint32_t id);
void irdma_acknowledge_cq(Irdma *s, uint32_t id);

/* qp.c */
IrdmaHandler irdma_create_qp, irdma_modify_qp, irdma_destroy_qp;
IrdmaQp *irdma_find_qp(Irdma *s, uint32_t id);
/* Return NULL, having refused the command, if it names none. */
IrdmaQp *irdma_command_qp(Irdma *s, const IrdmaCommand *command);
void irdma_free_qp(void *opaque, RoceQp *qp);
void irdma_ring_sq(Irdma *s, uint32_t id);

/* qp-error.c */
IrdmaHandler irdma_flush_wqes;
void irdma_qp_event(Irdma *s, IrdmaQp *qp, uint16_t code,
                    IrdmaEventSource source);
void irdma_qp_failed(void *opaque, RoceQp *qp, RoceError error, RoceSide side);
void irdma_qp_drained(void *opaque, RoceQp *qp);
/* End the QP, with @status for the oldest request of one of its queues. */
void irdma_doom_qp(Irdma *s, IrdmaQp *qp, IrdmaFlush *flush, uint32_t status);
void irdma_hasten_flush(Irdma *s, IrdmaQp *qp);
int64_t irdma_flush_work(Irdma *s);

/* srq.c */
IrdmaHandler irdma_create_srq, irdma_modify_srq, irdma_destroy_srq;
IrdmaSrq *irdma_find_srq(Irdma *s, uint32_t id);
void irdma_check_srq_limit(Irdma *s, uint32_t id);
void irdma_srq_event(Irdma *s, uint32_t id);

/* wqe.c */
typedef enum IrdmaPeek {
    IRDMA_PEEK_EMPTY,
    IRDMA_PEEK_VALID,
    IRDMA_PEEK_UNREADABLE,
} IrdmaPeek;

IrdmaPeek irdma_peek(Irdma *s, const IrdmaWorkQueue *queue, uint32_t position,
                     uint64_t *header);
/* How far a flush moves on from the entry at @queue->reported. */
unsigned irdma_flushed_quanta(const IrdmaWorkQueue *queue, uint64_t header);
bool irdma_fetch_send(void *opaque, RoceQp *qp, RoceSend *send);
bool irdma_fetch_receive(void *opaque, RoceQp *qp, RoceReceive *receive);

/* cqe.c. A status of 0 is success. */
void irdma_complete_send(Irdma *s, IrdmaQp *qp, uint32_t position,
                         unsigned opcode, uint32_t status);
void irdma_fail_receive(Irdma *s, IrdmaQp *qp, uint64_t cookie,
                        uint32_t status);
void irdma_sent(void *opaque, RoceQp *qp, const RoceSend *send);
void irdma_received(void *opaque, RoceQp *qp, const RoceReceive *receive,
                    const RoceArrival *arrival);

/* A send's cookie. */
FIELD(COOKIE, POSITION, 0, 32)
FIELD(COOKIE, QUANTA, 32, 8)
FIELD(COOKIE, OPCODE, 40, 8)

#endif
