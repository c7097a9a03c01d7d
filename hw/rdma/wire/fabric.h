/*
 * The fabric's datagram format and state. docs/architecture.md explains both.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_WIRE_FABRIC_H
#define HW_RDMA_WIRE_FABRIC_H

#include "qemu/queue.h"
#include "qemu/timer.h"
#include "hw/rdma/wire.h"
#include "socket.h"

#define WIRE_MAGIC          0x68666973  /* "hfis" */
#define WIRE_VERSION        2
#define WIRE_MAX_DATAGRAM   65536
#define WIRE_MIN_WINDOW     8192

/* Each round of greetings takes this long, if the process runs. */
#define WIRE_ROUND          (250 * SCALE_MS)
#define WIRE_ROUNDS(time)   ((time) / WIRE_ROUND)
#define WIRE_ABSENT_ROUNDS  WIRE_ROUNDS(5 * NANOSECONDS_PER_SECOND)

typedef enum WireType {
    WIRE_TYPE_GREETING,
    WIRE_TYPE_GOODBYE,
    WIRE_TYPE_CREDIT,
    WIRE_TYPE_PROBE,    /* a credit datagram that asks for one in return */
    WIRE_TYPE_PACKETS,
    WIRE_TYPE_CALL,     /* a 64-bit serial number follows */
    WIRE_TYPE_ANSWER,   /* and here the call's */
} WireType;

/* Every field of a datagram is little-endian. */
typedef struct QEMU_PACKED WireHeader {
    uint32_t magic;
    uint8_t version;
    uint8_t family;
    uint8_t type;
    uint8_t lane;
    uint32_t length;
    uint32_t sender;    /* incarnation numbers, never 0 */
    uint32_t receiver;  /* 0 if the sender has heard none */
    struct QEMU_PACKED {
        uint64_t sent;      /* the cost of all datagrams before this one */
        uint64_t consumed;  /* the same total of the other direction, taken */
    } lanes[WIRE_LANE_COUNT];
} WireHeader;

/* The announcement follows, without its trailing zeros. */
typedef struct QEMU_PACKED WireGreeting {
    uint32_t serial;
    uint32_t windows[WIRE_LANE_COUNT];
    uint64_t guid;
    uint64_t address;
    uint8_t node;
    uint8_t direct;
} WireGreeting;

#define WIRE_RECORD_FIRST   0x1
#define WIRE_RECORD_LAST    0x2

/* A packet, or a piece of one, follows. */
typedef struct QEMU_PACKED WireRecord {
    uint16_t length;
    uint8_t flags;
    uint8_t tag;
} WireRecord;

QEMU_BUILD_BUG_ON(sizeof(WireHeader) != 52);
QEMU_BUILD_BUG_ON(sizeof(WireGreeting) != 30);

typedef struct WireDatagram {
    QTAILQ_ENTRY(WireDatagram) next;
    size_t len;
    size_t capacity;    /* outgoing */
    unsigned packets;   /* outgoing: how many end here */
    size_t position;    /* held: the next record to deliver */
    uint64_t start;     /* held: its place in the running total */
    bool after_gap;     /* held */
    uint8_t data[];
} WireDatagram;

typedef QTAILQ_HEAD(, WireDatagram) WireDatagrams;

typedef struct WireOutbound {
    WireDatagrams queue;
    WireDatagram *spare;
    size_t queued;          /* bytes */
    uint64_t sent;
    uint64_t consumed;
    uint32_t window;
    int64_t waiting_since;  /* WIRE_NEVER while credit lasts */
    unsigned age;           /* the rounds of that wait that count */
    bool stalled;
} WireOutbound;

typedef struct WireInbound {
    WireDatagrams held;
    uint64_t held_cost;
    uint64_t expected;
    uint64_t reported;
    bool gap;
    uint8_t *partial;       /* a packet that spans datagrams */
    size_t partial_len;
} WireInbound;

typedef struct WirePeer {
    int number;
    WireNode *node;
    uint32_t incarnation;
    uint32_t serial;
    unsigned silence;       /* rounds begun since it was last heard */
    unsigned next_greeting; /* at this much silence */
    bool is_dead;           /* its host says that it has no socket */
    uint64_t answered;      /* the serial numbers of roll calls */
    uint64_t called;
    uint64_t wanted;
    size_t datagram_limit;
    bool warned;
    WireOutbound out[WIRE_LANE_COUNT];
    WireInbound in[WIRE_LANE_COUNT];
} WirePeer;

struct WireFabric {
    const WireFabricOps *ops;
    void *opaque;
    WireFamilyId family;
    bool direct;
    WireSocket sock;
    WireDirectory directory;
    WirePeer *peers;        /* every node but ours */
    int peer_count;
    uint32_t incarnation;
    uint32_t serial;
    uint32_t windows[WIRE_LANE_COUNT];
    bool unflushed;
    bool paused;
    uint64_t calls_ended;
    unsigned held_datagrams;
    int resume_turn;
    int64_t next_greeting;
    int64_t next_retry;
    uint8_t (*buffers)[WIRE_MAX_DATAGRAM];
    uint64_t counters[WIRE_COUNTER_COUNT];
};

/*
 * An upper bound on what a datagram takes of the receiver's socket buffer:
 * Linux may round the data up to a power of two, and adds its own records.
 */
#define WIRE_COST_OVERHEAD  1536

static inline uint32_t wire_cost(size_t len)
{
    return 2 * len + WIRE_COST_OVERHEAD;
}

static inline WirePeer *wire_peer(const WireFabric *fabric, int number)
{
    return &fabric->peers[number - 1 - (number > fabric->directory.self)];
}

/* Its rounds drift against ours, so one may pass with no greeting. */
static inline bool wire_peer_is_silent(const WirePeer *peer)
{
    return peer->silence > 2;
}

static inline bool wire_peer_is_held_up(const WirePeer *peer)
{
    return peer->silence > WIRE_ABSENT_ROUNDS && peer->node->present;
}

/* fabric.c */
void wire_greet(WireFabric *fabric, WirePeer *peer);
void wire_lose_peer(WireFabric *fabric, WirePeer *peer);
int wire_transmit(WireFabric *fabric, WirePeer *peer, WireType type,
                  WireLane lane, uint8_t *datagram, size_t len);
void wire_signal(WireFabric *fabric, WirePeer *peer, WireType type);

/* presence.c */
void wire_presence_round(WireFabric *fabric);
void wire_presence_heard(WireFabric *fabric, WirePeer *peer);
/* A call or an answer. */
void wire_presence_take(WireFabric *fabric, WirePeer *peer,
                        const WireHeader *header);
void wire_presence_take_refusals(WireFabric *fabric);
void wire_presence_end_calls(WireFabric *fabric, WirePeer *peer);

/* outbound.c */
void wire_outbound_round(WireFabric *fabric);
void wire_outbound_credit(WireFabric *fabric, WireOutbound *out,
                          uint64_t consumed);
void wire_outbound_discard(WireFabric *fabric, WireOutbound *out,
                           WireCounter reason);
void wire_outbound_retry(WireFabric *fabric, int64_t now);

/* inbound.c */
bool wire_records_valid(const uint8_t *records, size_t len);
uint64_t wire_inbound_consumed(const WireInbound *in);
void wire_inbound_total(WireFabric *fabric, WireInbound *in, uint64_t sent);
void wire_inbound_packets(WireFabric *fabric, WirePeer *peer, WireLane lane,
                          uint64_t start, const uint8_t *datagram, size_t len);
void wire_inbound_return_credit(WireFabric *fabric, WirePeer *peer);
void wire_inbound_restart(WireFabric *fabric, WireInbound *in, uint64_t sent);

#endif
