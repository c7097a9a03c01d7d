/*
 * Fault rules: their grammar, and the choice of packets. See docs/faults.md.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_WIRE_RULE_H
#define HW_RDMA_WIRE_RULE_H

#include "hw/rdma/port.h"

typedef enum WireAction {
    WIRE_ACTION_DROP,
    WIRE_ACTION_DUPLICATE,
    WIRE_ACTION_DELAY,
    WIRE_ACTION_REORDER,
    WIRE_ACTION_CORRUPT,
    WIRE_ACTION_COUNT,
    /* These act on the port, and so need no packet. */
    WIRE_ACTION_LINK_DOWN,
    WIRE_ACTION_FLAP,
    WIRE_ACTION_STALL,
    WIRE_ACTION_DEVICE,
} WireAction;

typedef struct WireRange {
    bool set;
    uint64_t first;
    uint64_t last;
} WireRange;

typedef struct WireRule {
    char *text;
    WireAction action;
    int device_fault;
    bool lasting;
    bool on_operation;
    bool needs_packet;  /* or an operation */

    WireDirection direction;
    WireRange peer, qp, opcode, psn;
    WireRange nth;
    uint64_t every;
    uint64_t limit;
    GRand *random;      /* NULL without a probability */
    double probability;

    int64_t duration;   /* nanoseconds; 0 if not given */
    uint64_t behind;
    int offset;
    bool valid_icrc;
    int64_t args[WIRE_FAULT_ARGS];

    uint64_t matches;
    uint64_t hits;
    bool due;           /* a device event that has yet to be raised */
    int64_t until;      /* when a lasting action ends; 0 if it is not on */
} WireRule;

/* Return an array of WireRule, which it owns. */
GPtrArray *wire_rules_parse(const char *text, const WireDeviceFault *faults,
                            uint32_t default_seed, Error **errp);
void wire_rule_free(void *rule);

/* Count the packet, and say if the rule hits it. @fields may be NULL. */
bool wire_rule_hits(WireRule *rule, WireDirection direction, int peer,
                    const WireTransport *fields);

#endif
