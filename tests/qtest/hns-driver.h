/*
 * A small hns driver, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_HNS_DRIVER_H
#define TESTS_RDMA_HNS_DRIVER_H

#include "hw/rdma/hns/layout.h"
#include "function.h"

#define NIC_RING        0x27000
#define ROCEE_RING      0x07000
#define RING_TAIL       0x10
#define RING_HEAD       0x14
#define DOORBELL        0x230
#define EQ_DOORBELL     0x238
#define AEQ_VECTOR      3
#define CEQ_VECTOR      4

/* All small, so that a few operations wrap them. */
#define RING_ENTRIES    8
#define QUEUE_BITS      2
#define QUEUE_ENTRIES   (1 << QUEUE_BITS)

#define HNS_MAC         "\2hfi\0\1"
#define HNS_GID         "\0\0\0\0\0\0\0\0\0\0\xff\xff\12\0\0\1"
#define HNS_PD          9
#define CQ_ID           5
#define KEY             0x700
#define MEMORY_SIZE     0x1000
#define RECEIVE_OFFSET  0x800

/* A ring that the device writes, in one page. */
typedef struct Ring {
    uint64_t page;
    unsigned position;
} Ring;

typedef struct Hns {
    Function *f;
    uint64_t rings[2];
    uint8_t data[8][24];    /* of a command's descriptors, and of its reply */
    uint64_t box;
    Ring aeq, ceq, cq;
    uint64_t cq_record;
    /* KEY covers it, at its bus address. */
    uint64_t memory;
} Hns;

/* An RC QP that is connected to itself, with 4 SGEs to a receive. */
typedef struct Qp {
    uint32_t id;
    uint64_t sq, rq, record;
    unsigned sent, received;
} Qp;

/* The first sets up only the command rings. */
Hns *hns_open(const char *options);
Hns *hns_start(void);
void hns_close(Hns *d);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hns, hns_close)

/* The two halves of hns_start(), to do again after a reset. */
void hns_open_rings(Hns *d);
void hns_set_up(Hns *d);

/* Return the root of a list of pages that follow one another. */
uint64_t hns_new_pages(Hns *d, uint64_t *first, unsigned count);

void write32(Hns *d, uint32_t offset, uint32_t value);
uint32_t read32(Hns *d, uint32_t offset);
void ring_doorbell(Hns *d, unsigned kind, uint32_t queue, uint32_t index);

/* Each returns a result, or a status. @context may be NULL. */
unsigned command(Hns *d, uint32_t ring, unsigned opcode, unsigned count);
unsigned mailbox(Hns *d, unsigned opcode, uint32_t id, const uint8_t *context,
                 size_t len);
unsigned modify_qp(Hns *d, uint32_t id, unsigned state, uint8_t *context);

Qp connect_qp(Hns *d, uint32_t id, bool cqe_inline, bool rq_inline);
void post_send(Hns *d, Qp *qp, unsigned opcode, uint32_t key, uint32_t len);
void post_receive(Hns *d, Qp *qp, uint32_t key, uint32_t len);

bool take_entry(Hns *d, Ring *ring, uint8_t *entry, HnsField owner);
/* Each waits for it. */
void expect_cqe(Hns *d, uint8_t *cqe, bool receive, unsigned index,
                unsigned status);
void expect_event(Hns *d, unsigned type, uint32_t queue);

#endif
