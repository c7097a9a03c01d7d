/*
 * The RoCEv2 transport engine: RC and UD, and memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_ROCE_H
#define HW_RDMA_ROCE_H

#include "qemu/queue.h"
#include "hw/rdma/address.h"
#include "hw/rdma/roce-packet.h"
#include "hw/rdma/wire.h"

#define ROCE_MAX_SGES       32
#define ROCE_MAX_INLINE     512
#define ROCE_MAX_MESSAGE    (1U << 31)
/* Reads and atomics under way in one direction of a QP. */
#define ROCE_MAX_READS      128
#define ROCE_MAX_GROUP      8
#define ROCE_RNR_FOREVER    7
#define ROCE_GSI_QP         1
#define ROCE_KEY_TAG_BITS   8

typedef enum RoceError {
    ROCE_OK,
    ROCE_ERROR_KEY_UNALLOCATED,
    ROCE_ERROR_KEY_INVALID,
    ROCE_ERROR_KEY_TAG,
    ROCE_ERROR_KEY_PD,
    ROCE_ERROR_KEY_QP,
    ROCE_ERROR_KEY_RIGHTS,
    ROCE_ERROR_KEY_WRAP,
    ROCE_ERROR_KEY_BOUNDS,
    ROCE_ERROR_PRIVILEGE,
    ROCE_ERROR_BIND_KIND,
    ROCE_ERROR_BIND_IN_USE,
    ROCE_ERROR_BIND_DISABLED,
    ROCE_ERROR_BIND_RIGHTS,
    ROCE_ERROR_BIND_BOUNDS,
    ROCE_ERROR_REGISTER_KIND,
    ROCE_ERROR_REGISTER_IN_USE,
    ROCE_ERROR_INVALIDATE_KIND,
    ROCE_ERROR_INVALIDATE_PARENT,
    ROCE_ERROR_DMA,
    ROCE_ERROR_OPCODE,
    ROCE_ERROR_WQE,
    ROCE_ERROR_ADDRESS_HANDLE,
    ROCE_ERROR_ADDRESS_HANDLE_PD,
    ROCE_ERROR_TOO_LONG,
    ROCE_ERROR_REMOTE_REQUEST,
    ROCE_ERROR_REMOTE_ACCESS,
    ROCE_ERROR_REMOTE_OPERATION,
    ROCE_ERROR_RESPONSE,
    ROCE_ERROR_RETRIES,
    ROCE_ERROR_RNR_RETRIES,
    ROCE_ERROR_REQUEST,
    ROCE_ERROR_RECEIVE_TOO_SHORT,
    ROCE_ERROR_COUNT,
} RoceError;

extern const char *const roce_error_texts[ROCE_ERROR_COUNT];

/* Where an error arose. An inbound write, read or atomic has no WQE. */
typedef enum RoceSide {
    ROCE_SIDE_SEND,
    ROCE_SIDE_RECEIVE,
    ROCE_SIDE_INBOUND,
} RoceSide;

extern const char *const roce_side_texts[];

typedef enum RoceCounter {
    ROCE_TX_IPV4_PACKETS,
    ROCE_TX_IPV4_BYTES,
    ROCE_TX_IPV6_PACKETS,
    ROCE_TX_IPV6_BYTES,
    ROCE_RX_IPV4_PACKETS,
    ROCE_RX_IPV4_BYTES,
    ROCE_RX_IPV6_PACKETS,
    ROCE_RX_IPV6_BYTES,
    ROCE_RX_VLAN_PACKETS,
    ROCE_RX_MULTICAST_PACKETS,
    ROCE_TX_SENDS,
    ROCE_TX_WRITES,
    ROCE_TX_READS,
    ROCE_TX_ATOMICS,
    ROCE_RX_SENDS,
    ROCE_RX_WRITES,
    ROCE_RX_READS,
    ROCE_RX_ATOMICS,
    ROCE_BINDS,
    ROCE_FAST_REGISTRATIONS,
    ROCE_INVALIDATIONS,
    ROCE_TX_RNR_NAKS,
    ROCE_RX_RNR_NAKS,
    ROCE_TX_SEQUENCE_NAKS,
    ROCE_RX_SEQUENCE_NAKS,
    ROCE_IMPLIED_NAKS,
    ROCE_TIMEOUTS,
    ROCE_STALL_WAITS,
    ROCE_TX_RETRANSMISSIONS,
    ROCE_RX_DUPLICATES,
    ROCE_QP_ERRORS,
    ROCE_DROP_MALFORMED,
    ROCE_DROP_ICRC,
    ROCE_DROP_PKEY,
    ROCE_DROP_NO_QP,
    ROCE_DROP_QP_STATE,
    ROCE_DROP_TRANSPORT,
    ROCE_DROP_ADDRESS,
    ROCE_DROP_QKEY,
    ROCE_DROP_NO_RECEIVE,
    ROCE_DROP_LONG_DATAGRAM,
    ROCE_DROP_NO_GROUP,
    ROCE_DROP_OUT_OF_SEQUENCE,
    ROCE_DROP_STALE,
    ROCE_COUNTER_COUNT,
} RoceCounter;

extern const char *const roce_counter_names[ROCE_COUNTER_COUNT];

/* Local reading needs no right. */
enum {
    ROCE_ACCESS_LOCAL_WRITE = 1 << 0,
    ROCE_ACCESS_REMOTE_READ = 1 << 1,
    ROCE_ACCESS_REMOTE_WRITE = 1 << 2,
    ROCE_ACCESS_REMOTE_ATOMIC = 1 << 3,
    ROCE_ACCESS_BIND = 1 << 4,
};

/* A front end's page table, which only it can walk. */
typedef struct RocePages {
    uint64_t root;
    uint8_t levels;     /* with none, @root is the address of linear memory */
    uint8_t shift;
    uint8_t table_shift;    /* where tables differ in size */
} RocePages;

typedef struct RoceRegion {
    uint64_t start;
    uint64_t length;
    unsigned access;
    RocePages pages;
    uint64_t offset;    /* of @start, in @pages */
} RoceRegion;

typedef enum RoceKeyKind {
    ROCE_KEY_REGION,
    ROCE_KEY_FAST_REGION,
    ROCE_KEY_WINDOW_1,
    ROCE_KEY_WINDOW_2,
} RoceKeyKind;

/* A key is a 24-bit index above an 8-bit tag. */
typedef struct RoceKey {
    uint32_t key;
    uint32_t pd;
    RoceKeyKind kind;
    bool valid;
    RoceRegion region;
    unsigned windows;           /* bound to it */
    struct RoceKey *parent;     /* of a bound window */
    struct RoceQp *qp;          /* of a bound type 2 window */
} RoceKey;

typedef struct RoceSge {
    uint64_t address;
    uint32_t length;
    uint32_t key;
} RoceSge;

typedef struct RoceBuffer {
    unsigned count;
    RoceSge sges[ROCE_MAX_SGES];
} RoceBuffer;

typedef enum RoceVerb {
    ROCE_VERB_SEND,
    ROCE_VERB_WRITE,
    ROCE_VERB_READ,
    ROCE_VERB_COMPARE_SWAP,
    ROCE_VERB_FETCH_ADD,
    /* These send nothing. */
    ROCE_VERB_BIND,
    ROCE_VERB_REGISTER,
    ROCE_VERB_INVALIDATE,
    ROCE_VERB_NOTHING,
} RoceVerb;

/* A send queue's entry. The front end gets it zeroed, up to the union. */
typedef struct RoceSend {
    uint64_t cookie;        /* the front end's */
    RoceError error;        /* raised once all before it have completed */
    RoceVerb verb;
    bool signalled;
    bool solicited;
    bool read_fence;        /* wait for earlier reads and atomics */
    bool local_fence;       /* wait for all that is earlier */
    bool has_immediate;
    bool invalidates;       /* a send: @immediate; a read: its own first key */
    bool is_inline;
    bool zero_based;        /* a bind */
    RoceKeyKind window;     /* a bind */
    uint32_t immediate;
    uint32_t length;        /* given for inline data, and else worked out */
    uint32_t key;           /* remote, or the one that a local verb acts on */
    uint32_t parent_key;
    uint64_t address;
    uint64_t operand;
    uint64_t compare;
    RoceRegion region;      /* to register or bind */
    uint32_t remote_qp;     /* UD, as are the next two */
    uint32_t qkey;
    RocePath path;

    /* The engine's own. PSNs are unwrapped. */
    QSIMPLEQ_ENTRY(RoceSend) next;
    bool started;
    int64_t first_psn;
    int64_t end_psn;

    union {
        RoceBuffer buffer;
        uint8_t data[ROCE_MAX_INLINE];
    };
} RoceSend;

typedef struct RoceReceive {
    uint64_t cookie;        /* the front end's */
    RoceError error;
    uint32_t pd;
    /* The front end itself places an RC send of one packet, up to this. */
    uint32_t inline_limit;
    RoceBuffer buffer;
} RoceReceive;

typedef struct RoceArrival {
    /* The message's last packet. */
    const RocePacket *packet;
    uint32_t length;        /* with the GRH, on UD */
    bool too_short;         /* UD only: an RC QP fails instead */
    bool is_inline;         /* checked against the buffer, but not placed */
} RoceArrival;

typedef enum RoceState {
    ROCE_STATE_IDLE,
    ROCE_STATE_RTR,
    ROCE_STATE_RTS,
    ROCE_STATE_SQD,
    ROCE_STATE_ERROR,
} RoceState;

typedef struct RoceRequester {
    QSIMPLEQ_HEAD(, RoceSend) sends;    /* fetched, and not complete */
    RoceSend *current;      /* the next to transmit from, if it is fetched */
    unsigned count;
    unsigned reads;
    int64_t unacknowledged;
    int64_t next_psn;
    int64_t unsent;         /* the first PSN that has never been sent */
    int64_t unassigned;
    bool rewound;           /* and nothing has been acknowledged since */
    bool not_ready;         /* waiting out an RNR NAK */
    bool draining;
    uint8_t retries;
    uint8_t rnr_retries;
} RoceRequester;

typedef struct RoceResponder {
    uint32_t expected;
    uint32_t msn;
    unsigned message;       /* ROCE_IS_SEND or ROCE_IS_WRITE, or 0 between */
    uint32_t received;
    RoceSge target;         /* of the write under way */
    bool has_receive;
    RoceReceive receive;
    /* Reads and atomics are answered first, and then comes @syndrome. */
    GQueue responses;
    uint8_t syndrome;       /* 0 if nothing is owed */
    bool nak_sent;
    struct RoceAtomicLog *atomics;
} RoceResponder;

typedef struct RoceTimer {
    WireCall call;          /* under way, if it has a peer */
    int64_t due;            /* when the present half should have ended */
    int64_t excused;        /* the time that has not counted */
    uint8_t halves;         /* that have counted */
    bool is_late;
} RoceTimer;

/* A front end embeds it, and may change the first group at any time. */
typedef struct RoceQp {
    uint32_t pd;
    bool privileged;        /* may use key 0 for bus addresses, and register */
    unsigned access;
    uint32_t qkey;
    uint32_t remote_qp;
    RocePath path;
    uint8_t max_reads;
    uint8_t retry_limit;
    uint8_t rnr_retry_limit;
    uint8_t rnr_timer;
    int64_t timeout;        /* nanoseconds, or 0 for none */

    struct RoceEngine *engine;
    uint32_t number;
    bool is_datagram;
    uint32_t mtu;
    RoceState state;
    RoceRequester requester;
    RoceResponder responder;
    unsigned windows;
    int64_t deadline;
    RoceTimer timer;
    QTAILQ_ENTRY(RoceQp) ready;
    QTAILQ_ENTRY(RoceQp) timed;
} RoceQp;

typedef struct RoceHost {
    int64_t (*now)(void *opaque);
    bool (*dma)(void *opaque, uint64_t address, void *data, size_t len,
                bool write);
    /*
     * send() follows only when has_room() has just said yes. A connected QP
     * has no other peer to serve, so it may be kept waiting for longer.
     */
    bool (*has_room)(void *opaque, const uint8_t *destination_mac,
                     bool is_connected);
    void (*send)(void *opaque, const uint8_t *frame, size_t len);
    /* Where the next frame is best built, or NULL. */
    uint8_t *(*place)(void *opaque, const uint8_t *destination_mac, size_t len);
    /* A roll call, with no peer if there is no process to wait for. */
    WireCall (*call)(void *opaque, const uint8_t *destination_mac);
    bool (*call_has_ended)(void *opaque, WireCall call);
    /* Optional: told of each dropped packet. A malformed one has no header. */
    void (*dropped)(void *opaque, const char *counter,
                    const RoceHeader *header);
} RoceHost;

/* None of these may call back into the engine, but to look something up. */
typedef struct RoceFrontEnd {
    /* Take the next entry, or return false if there is none. */
    bool (*fetch_send)(void *opaque, RoceQp *qp, RoceSend *send);
    bool (*fetch_receive)(void *opaque, RoceQp *qp, RoceReceive *receive);
    /* In order, and for unsignalled entries too. */
    void (*sent)(void *opaque, RoceQp *qp, const RoceSend *send);
    void (*received)(void *opaque, RoceQp *qp, const RoceReceive *receive,
                     const RoceArrival *arrival);
    /* The QP is now in error. The front end flushes what did not complete. */
    void (*failed)(void *opaque, RoceQp *qp, RoceError error, RoceSide side);
    void (*drained)(void *opaque, RoceQp *qp);
    bool (*find_page)(void *opaque, const RocePages *pages, uint64_t index,
                      uint64_t *address);
    /* Return how many QPs, up to ROCE_MAX_GROUP, are in a multicast group. */
    unsigned (*find_group)(void *opaque, const RocePath *path, uint32_t *qps);
} RoceFrontEnd;

/* It has no thread and no lock: the owner serialises all calls. */
typedef struct RoceEngine {
    const RoceHost *host;
    const RoceFrontEnd *front;
    void *opaque;
    /* The most packets that a QP may have unacknowledged. */
    unsigned window;

    GHashTable *qps;
    GHashTable *keys;
    QTAILQ_HEAD(, RoceQp) ready;
    QTAILQ_HEAD(, RoceQp) timed;
    int64_t deadline;       /* no later than any QP's */
    RoceSend *spare;
    unsigned fetched;       /* the sends that all QPs hold */
    uint64_t counters[ROCE_COUNTER_COUNT];
    uint8_t *frame;     /* the one being built */
    uint8_t own_frame[ROCE_MAX_FRAME];
} RoceEngine;

void roce_init(RoceEngine *engine, const RoceHost *host,
               const RoceFrontEnd *front, void *opaque, unsigned window);
/* Once every QP has been removed. */
void roce_destroy(RoceEngine *engine);

/* Return false if the frame is not RoCEv2. Replies wait for roce_work(). */
bool roce_receive(RoceEngine *engine, const uint8_t *frame, size_t len);
/*
 * Act on timers and send a bounded number of packets. Return true if there is
 * more to do at once. Call it again also when the wire has room again, and at
 * engine->deadline.
 */
bool roce_work(RoceEngine *engine);
/* Have the next roce_work() see to the QPs that wait for a roll call. */
void roce_calls_ended(RoceEngine *engine);
/* Count a packet as dropped, and remember it for a failure's report. */
void roce_drop(RoceEngine *engine, const RocePacket *packet, RoceCounter why);

void roce_qp_add(RoceEngine *engine, RoceQp *qp, uint32_t number,
                 bool is_datagram);
void roce_qp_remove(RoceQp *qp);
RoceQp *roce_qp_find(RoceEngine *engine, uint32_t number);

/* The front end keeps to the order of states. @mtu is from 256 to 4096. */
void roce_qp_start_receiving(RoceQp *qp, uint32_t psn, uint32_t mtu);
void roce_qp_start_sending(RoceQp *qp, uint32_t psn);
void roce_qp_drain(RoceQp *qp);
void roce_qp_resume(RoceQp *qp);
/* It reads no more memory for its peer, unless it has failed by itself. */
void roce_qp_stop(RoceQp *qp);
/* A drained QP drops the entry that it has fetched ahead. */
void roce_qp_forget_sends(RoceQp *qp);

/* An idle QP sends a little at once. Return true if roce_work() is needed. */
bool roce_qp_doorbell(RoceQp *qp);

/* Return NULL if the index is taken. The caller fills in a region. */
RoceKey *roce_key_add(RoceEngine *engine, uint32_t key, uint32_t pd,
                      RoceKeyKind kind);
/* By its index alone. */
RoceKey *roce_key_find(RoceEngine *engine, uint32_t key);
/* Return false if windows are bound to it. */
bool roce_key_remove(RoceEngine *engine, RoceKey *key);
void roce_keys_clear(RoceEngine *engine);

/* Read or write at an offset of a page table's memory. */
bool roce_pages_access(RoceEngine *engine, const RocePages *pages,
                       uint64_t offset, void *data, size_t len, bool write);

#endif
