/*
 * The UDP fabric: a lossless, ordered packet link between each pair of nodes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_WIRE_H
#define HW_RDMA_WIRE_H

#define WIRE_MAX_NODES          64
#define WIRE_MAX_PACKET         16384
#define WIRE_ANNOUNCEMENT_SIZE  1088
#define WIRE_RECEIVE_BATCH      8
#define WIRE_NEVER              INT64_MAX
/* How many nanoseconds a peer's process may fail to run before it is absent. */
#define WIRE_LONGEST_STALL      (120 * 1000000000LL)

/* Nodes count from 1, which leaves these for a packet's peer. */
#define WIRE_PEER_MANAGER       0
#define WIRE_PEER_ALL           (-1)
#define WIRE_PEER_NETDEV        (-2)

/* Each lane has its own credits, so management never waits behind data. */
typedef enum WireLane {
    WIRE_LANE_DATA,
    WIRE_LANE_MANAGEMENT,
    WIRE_LANE_COUNT,
} WireLane;

typedef enum WireFamilyId {
    WIRE_FAMILY_OMNI_PATH = 1,
    WIRE_FAMILY_ETHERNET = 2,
} WireFamilyId;

typedef struct WirePacket {
    const uint8_t *data;
    size_t len;
    uint8_t tag;    /* the family's own bits, which travel with the packet */
    WireLane lane;
    int peer;       /* where it goes, or where it came from */
} WirePacket;

/* What a node says of itself in its greetings. */
typedef struct WireNode {
    bool present;
    uint64_t guid;      /* 0 until the first greeting */
    uint64_t address;   /* LID or MAC */
    uint8_t announcement[WIRE_ANNOUNCEMENT_SIZE];
} WireNode;

typedef struct WireDirectory {
    int self;
    int count;
    WireNode *nodes;    /* indexed by node number */
} WireDirectory;

/* With topology=direct, the node at the cable's other end. */
static inline int wire_far_end(const WireDirectory *directory)
{
    return directory->self == 1 ? 2 : 1;
}

typedef enum WireCounter {
    WIRE_TX_PACKETS,
    WIRE_TX_DATAGRAMS,
    WIRE_TX_CREDIT_WAITS,
    WIRE_RX_PACKETS,
    WIRE_RX_DATAGRAMS,
    WIRE_PEER_RESTARTS,
    WIRE_PEER_STALLS,
    WIRE_DROP_PEER_ABSENT,
    WIRE_DROP_PEER_STALLED,
    WIRE_DROP_SEND_ERROR,
    WIRE_DROP_STRAY,
    WIRE_DROP_MALFORMED,
    WIRE_DROP_INCOMPATIBLE,
    WIRE_DROP_STALE,
    WIRE_DROP_LATE,
    WIRE_DROP_GAP,
    WIRE_DROP_INCOMPLETE,
    WIRE_DROP_OVERRUN,
    WIRE_COUNTER_COUNT,
} WireCounter;

extern const char *const wire_counter_names[WIRE_COUNTER_COUNT];

typedef struct WireConfig {
    char *fabric;           /* NULL for a fabric of one */
    uint32_t node;
    WireFamilyId family;
    bool direct;
    uint64_t guid;
    uint64_t address;
    uint32_t socket_buffer; /* the most bytes of receive buffer to use */
    uint32_t path_mtu;      /* 0 asks the host's routing table */
} WireConfig;

typedef struct WireFabricOps {
    /* Return false to be offered the packet again by wire_fabric_resume(). */
    bool (*deliver)(void *opaque, const WirePacket *packet);
    /* Nanoseconds of a clock that runs on while the guest is paused. */
    int64_t (*now)(void *opaque);
    void (*warn)(void *opaque, const char *message);
} WireFabricOps;

/* It has no thread and no lock: the owner serialises all calls. */
typedef struct WireFabric WireFabric;

WireFabric *wire_fabric_new(const WireConfig *config, const WireFabricOps *ops,
                            void *opaque, Error **errp);
void wire_fabric_free(WireFabric *fabric);

/* Say goodbye, so that the peers need not wait for silence. */
void wire_fabric_leave(WireFabric *fabric);

/* The socket to watch for input, or -1 in a fabric of one. */
int wire_fabric_fd(const WireFabric *fabric);
WireDirectory *wire_fabric_directory(WireFabric *fabric);
const uint64_t *wire_fabric_counters(const WireFabric *fabric);
/* The credit that each peer has for data. */
uint32_t wire_fabric_window(const WireFabric *fabric);

/* Tell the peers that our own node's announcement has changed. */
void wire_fabric_announce(WireFabric *fabric);

/*
 * wire_fabric_send() always takes the packet. If it must drop it, it returns
 * the counter's name. A sender that can wait asks wire_fabric_has_room() first.
 * Packets gather in datagrams until wire_fabric_flush().
 */
bool wire_fabric_has_room(WireFabric *fabric, int peer, WireLane lane);
const char *wire_fabric_send(WireFabric *fabric, const WirePacket *packet);
void wire_fabric_flush(WireFabric *fabric);
bool wire_fabric_is_unflushed(const WireFabric *fabric);
/* Where to build the next data packet, to save a copy, or NULL. */
uint8_t *wire_fabric_place(WireFabric *fabric, int peer, size_t len);

/* While our own machine is stopped, packets that wait for credit do not age. */
void wire_fabric_set_paused(WireFabric *fabric, bool paused);
/*
 * Whether a peer has been silent so long that senders no longer wait for room,
 * as they may have other peers to serve.
 */
bool wire_fabric_is_held_up(const WireFabric *fabric, int peer);

/*
 * A roll call. A peer's process answers it whatever its guest and its rules
 * do, once it has read all that we sent before. The call also ends when the
 * peer is found dead or absent. If it is so already, the call's peer is 0.
 */
typedef struct WireCall {
    int peer;
    uint64_t serial;
} WireCall;

WireCall wire_fabric_call(WireFabric *fabric, int peer);
bool wire_fabric_call_has_ended(const WireFabric *fabric, WireCall call);
/* It changes whenever a call ends. */
uint64_t wire_fabric_calls_ended(const WireFabric *fabric);

typedef struct WireBatch {
    unsigned datagrams;
    size_t bytes;
} WireBatch;

/* Read and deliver up to WIRE_RECEIVE_BATCH datagrams. */
WireBatch wire_fabric_receive(WireFabric *fabric);
void wire_fabric_resume(WireFabric *fabric);

/* Do the timed work that is due. Call it at wire_fabric_deadline(). */
void wire_fabric_tick(WireFabric *fabric);
int64_t wire_fabric_deadline(const WireFabric *fabric);

#endif
