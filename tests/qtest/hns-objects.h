/*
 * Objects of hns that differ from the usual ones in a few fields, for qtests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_HNS_OBJECTS_H
#define TESTS_RDMA_HNS_OBJECTS_H

#include "hns-driver.h"

#define QP          8
#define OTHER_CQ    6
#define SRQ         3
#define OTHER_KEY   0x900
#define QKEY        0x1234
#define PAGE        4096

typedef struct Setting {
    HnsField field;
    uint64_t value;
} Setting;

/* Each function that takes such a list also takes NULL. */
#define WITH(...) ((const Setting[]) { __VA_ARGS__, { } })

/* The first SGE of an RC send. */
enum {
    WQE_LENGTH = BYTES(WQE_DATA_OFFSET, 4),
    WQE_KEY = BYTES(WQE_DATA_OFFSET + 4, 4),
    WQE_ADDRESS = BYTES(WQE_DATA_OFFSET + 8, 8),
};

typedef struct Srq {
    uint64_t wqes, indexes, record;
    unsigned posted;
} Srq;

#define assert_done(status)     g_assert_cmpuint(status, ==, MB_SUCCESS)
#define assert_refused(status)  g_assert_cmpuint(status, ==, MB_FAILURE)
#define assert_counter(d, name, value) \
    g_assert_cmpuint(function_counter((d)->f, name), ==, value)

void apply(uint8_t *data, const Setting *settings);
/* The root of a list that names this one page. */
uint64_t root_of(Hns *d, uint64_t page);

/* A mailbox command, with a context that has only these. Return its status. */
unsigned run(Hns *d, unsigned opcode, uint32_t id, const Setting *settings);
uint64_t query(Hns *d, unsigned opcode, uint32_t id, HnsField field);
/* OTHER_KEY, with every right, over the same memory as KEY. */
unsigned make_region(Hns *d, const Setting *settings);
/* As connect_qp()'s, with every right. A page of extra SGEs follows the SQ. */
Qp make_qp(Hns *d, uint32_t id, const Setting *settings);
Srq make_srq(Hns *d, const Setting *settings);

void write_sge(Hns *d, uint64_t at, uint64_t address, uint32_t key,
               uint32_t len);
/* With no settings it is post_send()'s write of 8 bytes. */
void post_wqe(Hns *d, Qp *qp, const Setting *settings);
void post_shared(Hns *d, Srq *srq, unsigned slot, uint32_t len);
void expect_send(Hns *d, unsigned index, unsigned status);
void expect_receive(Hns *d, unsigned index, unsigned status);

/* Bytes that differ from those of the call before. */
void fill(Hns *d, uint64_t address, size_t len);
void assert_same(Hns *d, uint64_t first, uint64_t second, size_t len);
void assert_zero(Hns *d, uint64_t address, size_t len);

/* A new QP moves data, and the monitor answers. */
void assert_works(Hns *d);
void reset_and_assert_works(Hns *d);

void add_verbs_tests(void);
void add_lan_tests(void);
void add_hostile_tests(void);

#endif
