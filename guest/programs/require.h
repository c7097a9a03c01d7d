/*
 * Checks that end a guest program with a message
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef GUEST_REQUIRE_H
#define GUEST_REQUIRE_H

#include <err.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define REQUIRE(condition) do {                                         \
        if (!(condition)) {                                             \
            err(EXIT_FAILURE, "%s: %s is false; errno", __func__,       \
                #condition);                                            \
        }                                                               \
    } while (0)

#define REQUIRE_EQUAL(actual, expected) do {                            \
        long long actual_ = (actual), expected_ = (expected);           \
        if (actual_ != expected_) {                                     \
            errx(EXIT_FAILURE, "%s: %s is %lld, not %lld (%s)",         \
                 __func__, #actual, actual_, expected_, #expected);     \
        }                                                               \
    } while (0)

#endif
