/*
 * Fabrics in one process, on a clock of the test's own, with a relay that can
 * spoil the path between two of them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_WIRE_RIG_H
#define TESTS_RDMA_WIRE_RIG_H

#include "qemu/timer.h"
#include "hw/rdma/wire.h"

#define RIG_MAX_NODES 8

/* Each node sends numbered packets, whose length and bytes follow from that. */
typedef struct RigNode {
    WireConfig config;
    WireFabric *fabric;
    bool refuses_data;
    bool is_away;           /* like a process that the host does not run */
    uint32_t sent;
    unsigned received;
    unsigned received_from[RIG_MAX_NODES + 1];
    uint32_t last_from[RIG_MAX_NODES + 1][WIRE_LANE_COUNT];
    GString *warnings;
} RigNode;

typedef struct RigRelay {
    double loss[2];         /* of what nodes 1 and 2 send */
    double reordering;
    unsigned lost_packets;  /* datagrams, by their type */
    unsigned lost_credits;
    unsigned reordered;
    size_t longest;
    /* May rewrite each datagram, and returns its new length. */
    size_t (*tamper)(uint8_t *data, size_t len);
    GByteArray *last_packets;   /* the latest such datagram from node 1 */
} RigRelay;

typedef struct Rig {
    int count;
    int64_t now;
    RigNode nodes[RIG_MAX_NODES + 1];
    RigRelay relay;
} Rig;

extern Rig rig;

/* A relay needs two nodes. Nodes may be changed before they are started. */
void rig_open(int count, bool relayed, const WireConfig *config);
void rig_start(int node);
void rig_start_all(void);
/* With no goodbye. */
void rig_kill(int node);
void rig_close(void);

/* Move what is in flight, or else the clock. */
void rig_step(void);
void rig_run_for(int64_t time);

#define RIG_AWAIT(condition) do {                       \
        for (int step_ = 0; !(condition); step_++) {    \
            g_assert_cmpint(step_, <, 200000);          \
            rig_step();                                 \
        }                                               \
    } while (0)

bool rig_sees(int node, int peer);
uint64_t rig_counter(int node, WireCounter counter);
uint64_t rig_drops(int node);
void rig_send(int node, int peer, WireLane lane);
/* Send for as long as there is room. Return true once all have gone. */
bool rig_send_up_to(int node, int peer, uint32_t total);

/* A datagram for node 2: from node 1's address, or from one of no node. */
void rig_inject(const void *data, size_t len, bool stray);

#endif
