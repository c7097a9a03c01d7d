/*
 * A small irdma driver, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_IRDMA_DRIVER_H
#define TESTS_RDMA_IRDMA_DRIVER_H

#include "qemu/bitops.h"
#include "hw/rdma/irdma/layout.h"
#include "function.h"

/* All small, so that a few operations wrap them. */
#define CQP_ENTRIES 4
#define CQ_ENTRIES  6
#define EQ_ENTRIES  3
#define WQ_QUANTA   8

#define CQ_ID       3
#define KEY         0xabcdef12
#define PD          7
#define QP_COOKIE   0x1122334455667700
#define MEMORY_SIZE 0x8000
#define RDMA_VECTOR 4

/* A ring, from the side that the driver sees. */
typedef struct Ring {
    uint64_t address;
    unsigned size;
    unsigned words;
    unsigned position;  /* runs freely */
    uint64_t shadow;
} Ring;

typedef struct Qp {
    uint32_t id;
    uint64_t context;
    Ring sq;
    Ring rq;
} Qp;

typedef struct Generation {
    const char *device;
    uint32_t cqptail, cqpdb, ccqpstatus, ccqphigh, ccqplow, cqperrcodes;
    uint32_t wqealloc, cqarm, cqack, aeqalloc;
    uint32_t dyn_ctl;   /* of RDMA_VECTOR */
    bool long_cqes;
    /* Send CEQ 0 and the AEQ to RDMA_VECTOR. */
    void (*map_vector)(Function *f);
} Generation;

typedef struct Irdma {
    Function *f;
    const Generation *gen;
    Ring cqp, ccq, cq, ceq, aeq;
    /* KEY covers it, at its bus address. */
    uint64_t memory;
} Irdma;

Irdma *irdma_open(const Generation *gen, const char *options);
void irdma_close(Irdma *d);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Irdma, irdma_close)

uint32_t read32(Function *f, uint32_t offset);
void write32(Function *f, uint32_t offset, uint32_t value);

Ring ring_new(Function *f, unsigned size, unsigned words);
/* Each sets or checks the valid bit of the word at @valid. */
void ring_put(Function *f, Ring *ring, const uint64_t *entry, unsigned valid);
bool ring_take(Function *f, Ring *ring, uint64_t *entry, unsigned valid);

void submit(Irdma *d, unsigned opcode, uint64_t header, const uint64_t *words);
/* Submit it, and return its status. @words may be NULL. */
uint32_t command(Irdma *d, unsigned opcode, uint64_t header,
                 const uint64_t *words);

/* An RC QP in RTS, connected to the QP @peer of the same port. */
Qp connect_qp(Irdma *d, uint32_t id, uint32_t peer);
uint32_t modify_qp(Irdma *d, const Qp *qp, IrdmaQpState state);
void post_send(Irdma *d, Qp *qp, unsigned opcode, uint64_t flags, uint32_t key,
               uint32_t len);
void post_receive(Irdma *d, Qp *qp, uint32_t len);
/* Wait for a CQE, and return its header. */
uint64_t expect_cqe(Irdma *d, uint32_t qp, unsigned index, uint32_t status);
void expect_no_cqe(Irdma *d);

/* The tests that every generation passes. */
void add_irdma_tests(const char *name, const Generation *gen);

#endif
