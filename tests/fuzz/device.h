/*
 * The input of a device's fuzzer: what a guest does, as a list of steps.
 * tests/host/recording.py writes the first ones, from the qtests.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_FUZZ_DEVICE_H
#define TESTS_RDMA_FUZZ_DEVICE_H

#include "qemu/units.h"

/* As in the qtests. */
#define RAM_SIZE    (256 * MiB)
#define BARS_START  0xe0000000
#define BARS_END    0xfec00000

typedef enum StepKind {
    STEP_WRITE_RAM,
    STEP_CLEAR_RAM,     /* the value is a length */
    STEP_WRITE_BAR,
    STEP_READ_BAR,
    STEP_WRITE_CONFIG,
    STEP_WAIT,          /* the value is in nanoseconds */
    STEP_SET_LINK,
    STEP_ADD_FAULT,
    STEP_RECEIVE,       /* a packet from the wire, whose bytes are in RAM */
    STEP_SET_RUNNING,   /* the monitor's stop and cont */
    STEP_KINDS,
} StepKind;

/* The next step comes before the worker runs. */
#define STEP_HURRIED    0x1
/* A worker with a thread holds the lock, so that a doorbell is posted. */
#define STEP_CONTENDED  0x2

/* Every field is little-endian, and any value of it is allowed. */
typedef struct QEMU_PACKED Step {
    uint8_t kind;
    uint8_t size_bits;
    uint8_t flags;
    uint8_t tag;
    uint32_t address;
    uint64_t value;
} Step;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed);
size_t splice_steps(const uint8_t *first, size_t first_size,
                    const uint8_t *second, size_t second_size, uint8_t *out,
                    size_t max_size, unsigned seed);

#endif
