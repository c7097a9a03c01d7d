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

/* What one register write may run. */
#define COMMANDS_AT_ONCE 32

#define CQ_ID       3
#define KEY         0xabcdef12
#define PD          7
#define QP_COOKIE   0x1122334455667700
#define MEMORY_SIZE 0x8000
#define RDMA_VECTOR 4
#define OWN_MAC     0x026866690001ULL
#define OWN_IP      0x0a000001
#define OWN_ARP     1
#define ALL_RIGHTS  R_HDR_RIGHTS_MASK

/* Events that errors raise */
#define AE_UNALLOCATED_STAG 0x102
#define AE_INVALID_STAG     0x103
#define AE_BAD_WQE          0x20b
#define AE_REMOTE_ACCESS    0x20d
#define AE_REMOTE_OPERATION 0x20e
#define AE_BAD_HANDLE       0x406
#define AE_TOO_MANY_RETRIES 0x50a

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
    bool repeats_flushes;   /* software does, for a whole queue */
    unsigned event_code_shift;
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
/* Make a CQP of 2 << @size entries, and return CCQPSTATUS. */
uint32_t create_cqp(Irdma *d, uint64_t ring, unsigned size);
/* All that irdma_open() sets up, afresh. */
void irdma_start(Irdma *d);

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

#define SUCCEED(...) g_assert_cmphex(command(__VA_ARGS__), ==, CQP_OK)

/* These three make the device's object from the driver's. */
uint32_t add_cq(Irdma *d, unsigned id, const Ring *ring);
uint32_t add_eq(Irdma *d, unsigned opcode, const Ring *ring);
uint32_t add_qp(Irdma *d, const Qp *qp, unsigned type);
/* With every right. Its addresses start at @start, and its memory at @bus. */
void add_region(Irdma *d, uint32_t key, uint64_t start, uint64_t bus,
                uint64_t len);
void remove_key(Irdma *d, uint32_t key);
/* To our own port. */
void add_handle(Irdma *d, uint32_t id, uint32_t destination_ip);
/* Return the memory of the first PBLEs. */
uint64_t add_pbles(Irdma *d);
void arm_cq(Irdma *d, uint64_t how);

/* The steps of connect_qp(), between which a test may change the context. */
Qp describe_qp(Irdma *d, uint32_t id, uint32_t peer);
void set_context(Irdma *d, const Qp *qp, unsigned word, uint64_t value);
void start_qp(Irdma *d, const Qp *qp, unsigned type);

/* An RC QP in RTS, connected to the QP @peer of the same port. */
Qp connect_qp(Irdma *d, uint32_t id, uint32_t peer);
uint32_t modify_qp(Irdma *d, const Qp *qp, IrdmaQpState state);
void post_send(Irdma *d, Qp *qp, unsigned opcode, uint64_t flags, uint32_t key,
               uint32_t len);
void post_receive(Irdma *d, Qp *qp, uint32_t len);
void post_wqe(Irdma *d, Qp *qp, const uint64_t *words, unsigned quanta);
/* Signalled, with one fragment. */
void post_transfer(Irdma *d, Qp *qp, unsigned opcode, uint64_t local,
                   uint32_t local_key, uint64_t remote, uint32_t remote_key,
                   uint32_t len);
/* Unsignalled, of 8 bytes. */
void post_datagram(Irdma *d, Qp *qp, uint32_t handle, uint32_t peer);
/* Wait for a CQE, and return its header. */
uint64_t expect_cqe(Irdma *d, uint32_t qp, unsigned index, uint32_t status);
void expect_no_cqe(Irdma *d);
/* Wait for an AEQE, and hand its room back. */
void expect_event(Irdma *d, uint32_t id, unsigned code);
/* A new QP moves data, and completes on the usual CQ. */
void expect_working(Irdma *d);
/* After @count packets of an opcode, hold all until the rules are replaced. */
enum { BTH_SEND_FIRST, BTH_WRITE_MIDDLE = 7, BTH_UD_SEND = 0x64 };
void stall_after(Irdma *d, unsigned count, unsigned opcode);

/* The tests that every generation passes. */
void add_irdma_tests(const char *name, const Generation *gen);
void add_irdma_verbs_tests(const char *name, const Generation *gen);
void add_irdma_hostile_tests(const char *name, const Generation *gen);
void add_irdma_address_tests(const char *name, const Generation *gen);

static inline void add_irdma_test(const char *prefix, const char *name,
                                  const Generation *gen, GTestDataFunc run)
{
    g_autofree char *path = g_strdup_printf("/%s/%s", prefix, name);

    qtest_add_data_func(path, gen, run);
}

#endif
