/*
 * Two RoCEv2 engines back to back, on a wire that misbehaves to order
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_ROCE_RIG_H
#define TESTS_RDMA_ROCE_RIG_H

#include "qemu/units.h"
#include "hw/rdma/roce.h"

#define RIG_MEMORY  (4 * MiB)
#define RIG_KEY     0x1234
#define RIG_PD      5
#define RIG_QP      9
#define RIG_MTU     1024
#define RIG_WINDOW  32
#define RIG_TIMEOUT (100LL * SCALE_MS)

typedef struct End {
    RoceEngine engine;
    RoceQp qp;
    struct Rig *rig;
    /* RIG_KEY covers it from address 0, with its pages in reverse order. */
    uint8_t *memory;
    GQueue sends;
    GQueue receives;
    GQueue inbox;
    uint64_t posted[2];     /* sends and receives; their cookies count up */
    uint64_t sent;
    uint64_t received;
    RoceArrival arrival;
    RoceError error;
    RoceSide side;
    bool drained;
    bool is_away;           /* like a process that the host does not run */
    bool is_dead;           /* away, and known not to return */
} End;

typedef struct Rig {
    End ends[2];
    int64_t now;
    GRand *random;
    /* The chance of each of loss, duplication and reordering. */
    double misfortune;
    bool blocked;
} Rig;

Rig *rig_new(uint32_t seed, uint32_t psn, bool ipv4);
void rig_free(Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

/* Until nothing more happens without time passing, or until nothing does. */
void rig_settle(Rig *rig);
void rig_run(Rig *rig);

void rig_write(End *end, uint64_t address, const void *data, size_t len);
void rig_read(End *end, uint64_t address, void *data, size_t len);

/* It can be changed until the engine runs. */
RoceSend *rig_post(End *end, RoceVerb verb, uint64_t local, uint32_t len,
                   uint64_t remote);
void rig_post_receive(End *end, uint64_t address, uint32_t len);

#endif
