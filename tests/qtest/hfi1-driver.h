/*
 * The least of an hfi1 driver that can move packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_HFI1_DRIVER_H
#define TESTS_RDMA_HFI1_DRIVER_H

#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "hw/rdma/hfi1/regs.h"
#include "function.h"

#define PIO_DEPTH       16
#define SDMA_ENTRIES    64
#define HEADER_ENTRIES  32
#define EAGER_BUFFERS   8
/* The LRH and BTH of an RC send. */
#define HEADER_SIZE     20
#define FRAME_SIZE      (PBC_SIZE + HEADER_SIZE + 4096)
/* Where a frame has these fields. */
#define FRAME_SLID      (PBC_SIZE + 6)
#define FRAME_PKEY      (PBC_SIZE + 10)
#define FRAME_QP        (PBC_SIZE + 12)

#define RCV_CTXT(offset)    (RCV_CTXT_BASE + (offset))
#define RCV_USER(offset)    (RCV_USER_BASE + (offset))
#define SEND_CTXT(offset)   (SEND_CTXT_BASE + (offset))
#define SEND_DMA(n, offset) (SEND_DMA_BASE + (n) * SEND_DMA_STRIDE + (offset))

typedef struct Engine {
    uint64_t ring;
    uint64_t head_in_memory;
    unsigned queued;
} Engine;

/* It has one send context and one receive context, both number 0. */
typedef struct Driver {
    Function *f;
    uint16_t dlid;
    uint64_t credits;
    unsigned blocks_written;
    Engine engines[HFI1_SDMA_ENGINES];
    uint64_t headers;
    uint64_t eager;
    unsigned received;
} Driver;

/* Sends go to our own LID until @dlid is changed. */
Driver *driver_open(const char *properties);
Driver *driver_open_active(const char *properties, uint16_t lid);
void driver_close(Driver *d);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_close)

uint64_t read_csr(Driver *d, uint64_t addr);
void write_csr(Driver *d, uint64_t addr, uint64_t value);
/* Route an interrupt source to a vector of its own, and unmask it. */
unsigned use_source(Driver *d, unsigned source);
void clear_source(Driver *d, unsigned source);

/* Return the return code. */
int host_command(Driver *d, int type, uint64_t data);
int physical_state(Driver *d);
int logical_state(Driver *d);
void await_8051_message(Driver *d, unsigned message);
void start_receiving(Driver *d, uint64_t control);
void start_send_context(Driver *d);
void start_engine(Driver *d, unsigned n);
void activate(Driver *d, uint16_t lid);

/* The payload follows from the PSN. Return the length, with the PBC. */
size_t build_frame(Driver *d, uint8_t frame[FRAME_SIZE], uint32_t psn,
                   size_t payload);
void send_frame_by_pio(Driver *d, const uint8_t *frame, size_t len);
void send_by_pio(Driver *d, uint32_t psn, size_t payload);
void queue_descriptor(Driver *d, unsigned n, uint64_t addr, size_t len,
                      uint64_t flags);
/* In three descriptors. */
void send_by_sdma(Driver *d, unsigned n, uint32_t psn, size_t payload);
/* Check the next packet, and free its place. Return its flags. */
uint64_t expect_packet(Driver *d, uint32_t psn, size_t payload);
/* Free the next header's place, whatever it holds. Return its flags. */
uint64_t take_header(Driver *d);
uint64_t returned_credits(Driver *d);

/* Each has halted with this error, and works again after a restart. */
void expect_context_error(Driver *d, uint64_t error);
void expect_engine_error(Driver *d, unsigned n, uint64_t error);

/* An @order of 1 is a page, and 0 is no buffer. */
void set_rcv_array(Driver *d, unsigned index, uint64_t addr, unsigned order);
/* Give TIDs the eight entries that follow the eager buffers. */
void start_expecting(Driver *d);
/* The payload is @len bytes of @fill. */
void send_kdeth(Driver *d, unsigned flow, uint32_t psn, uint64_t kdeth,
                uint8_t fill, size_t len);
bool memory_is_all(Driver *d, uint64_t addr, uint8_t fill, size_t len);

void add_chip_tests(void);
void add_hostile_tests(void);
void add_link_tests(void);
void add_send_tests(void);
void add_receive_tests(void);

#endif
