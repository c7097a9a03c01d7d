/*
 * A fuzzer's input, read as a series of choices
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_FUZZ_INPUT_H
#define TESTS_RDMA_FUZZ_INPUT_H

#include "qemu/bswap.h"

typedef struct Input {
    const uint8_t *data;
    size_t left;
} Input;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Zeros follow the input's end. */
static inline void take_bytes(Input *input, void *to, size_t len)
{
    size_t taken = MIN(len, input->left);

    memset(to, 0, len);
    memcpy(to, input->data, taken);
    input->data += taken;
    input->left -= taken;
}

static inline uint64_t take(Input *input, size_t bytes)
{
    uint8_t number[sizeof(uint64_t)] = { };

    take_bytes(input, number, bytes);
    return ldq_le_p(number);
}

static inline unsigned choose(Input *input, unsigned choices)
{
    return take(input, choices > 256 ? 2 : 1) % choices;
}

/* Overwrite up to three short stretches. */
static inline void spoil(Input *input, uint8_t *data, size_t len)
{
    for (int edits = len ? choose(input, 4) : 0; edits; edits--) {
        size_t offset = choose(input, len);

        take_bytes(input, data + offset, MIN(choose(input, 9), len - offset));
    }
}

#endif
