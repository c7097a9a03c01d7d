/*
 * Changes a device fuzzer's input by whole steps, so that what comes before
 * the change still brings the device up
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "device.h"

#define MAX_CHANGES 4
#define MAX_RUN     24

typedef struct Steps {
    Step *steps;
    size_t count;
    size_t capacity;
    GRand *random;
} Steps;

static uint32_t below(const Steps *list, uint32_t limit)
{
    return g_rand_int_range(list->random, 0, limit);
}

/* Later steps are likelier, since most inputs share their first ones. */
static size_t some_place(const Steps *list)
{
    return MAX(below(list, list->count), below(list, list->count));
}

static uint64_t changed_value(const Steps *list, uint64_t value)
{
    const Step *other = &list->steps[below(list, list->count)];
    const uint64_t addresses[] = {
        RAM_SIZE - 8, BARS_START, UINT64_MAX << 12, le32_to_cpu(other->address),
    };
    unsigned start = below(list, 64);
    unsigned len = 1 + below(list, MIN(64 - start, 32));

    switch (below(list, 8)) {
    case 0:
        return value ^ BIT_ULL(start);
    case 1:
        return deposit64(value, start, len, below(list, 2) ? UINT64_MAX : 0);
    case 2:
        return deposit64(value, start, len, g_rand_int(list->random));
    case 3:
        return value + (((uint64_t)below(list, 9) - 4) << ROUND_DOWN(start, 8));
    case 4:
        return addresses[below(list, ARRAY_SIZE(addresses))];
    case 5:
        return le64_to_cpu(other->value);
    default:
        /* It knows the numbers that the device has compared. */
        LLVMFuzzerMutate((uint8_t *)&value, sizeof(value), sizeof(value));
        return value;
    }
}

static void copy_run(Steps *list, size_t from, size_t to, size_t count)
{
    Step run[MAX_RUN];

    memcpy(run, list->steps + from, count * sizeof(Step));
    memmove(list->steps + to + count, list->steps + to,
            (list->count - to) * sizeof(Step));
    memcpy(list->steps + to, run, count * sizeof(Step));
    list->count += count;
}

/* Fields that were zero have no step yet, and neither have most registers. */
static void move_nearby(const Steps *list, Step *step)
{
    uint32_t distance = (below(list, 33) - 16) <<
                        (below(list, 4) ? step->size_bits % 4 :
                                          below(list, 20));

    step->address = cpu_to_le32(le32_to_cpu(step->address) + distance);
}

static void change(Steps *list)
{
    size_t at = some_place(list);
    size_t run = 1 + below(list, MIN(MAX_RUN, list->count - at));
    Step *step = &list->steps[at];

    switch (list->count + MAX_RUN > list->capacity ? 0 : below(list, 12)) {
    case 0:
        if (run < list->count) {
            list->count -= run;
            memmove(step, step + run, (list->count - at) * sizeof(Step));
        }
        break;
    case 1:
        copy_run(list, at, some_place(list) + 1, run);
        break;
    case 2:
        copy_run(list, at, at, 1);
        step[1].kind = below(list, STEP_KINDS);
        step[1].size_bits = below(list, 4);
        step[1].tag = below(list, 256);
        step[1].value = cpu_to_le64(below(list, 1 << below(list, 31)));
        break;
    case 3:
        for (int flags = 1 + below(list, 3); run; run--) {
            step[run - 1].flags ^= flags;
        }
        break;
    case 4 ... 6:
        copy_run(list, at, at, 1);
        move_nearby(list, ++step);
        step->value = below(list, 2) ? step->value : 0;
        /* fall through */
    default:
        step->value = cpu_to_le64(changed_value(list,
                                                le64_to_cpu(step->value)));
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Steps list = {
        (Step *)data, size / sizeof(Step), max_size / sizeof(Step), random,
    };

    if (!list.count) {
        return LLVMFuzzerMutate(data, size, max_size);
    }
    for (int changes = 1 + below(&list, MAX_CHANGES); changes; changes--) {
        change(&list);
    }
    return list.count * sizeof(Step);
}

/* The start of one, and the end of the other. */
size_t splice_steps(const uint8_t *first, size_t first_size,
                    const uint8_t *second, size_t second_size, uint8_t *out,
                    size_t max_size, unsigned seed)
{
    size_t head = ROUND_DOWN(MIN((seed & 0xffff) * first_size >> 16, max_size),
                             sizeof(Step));
    size_t skipped = ROUND_DOWN((seed >> 16) * second_size >> 16, sizeof(Step));
    size_t tail = MIN(second_size - skipped, max_size - head);

    memcpy(out, first, head);
    memcpy(out + head, second + skipped, tail);
    return head + tail;
}
