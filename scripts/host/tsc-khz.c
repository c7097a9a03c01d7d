/*
 * tsc-khz: prints the rate of the host's time stamp counter, in kHz
 *
 * Under TCG a guest reads the same counter. If the host holds a vCPU up while
 * Linux times it against the PIT, the guest's clock can run many times too
 * fast, so the launcher tells the kernel the rate.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

#define TRIES 50
#define PAUSE_NS 10000000

typedef struct Reading {
    uint64_t ticks;
    uint64_t ns;
} Reading;

/* The quickest try is one that nothing interrupted. */
static Reading read_both(void)
{
    uint64_t quickest = UINT64_MAX;
    Reading best = { 0 };

    for (int i = 0; i < TRIES; i++) {
        uint64_t before = __rdtsc();
        struct timespec now;
        uint64_t took;

        clock_gettime(CLOCK_MONOTONIC, &now);
        took = __rdtsc() - before;
        if (took < quickest) {
            quickest = took;
            best.ticks = before + took / 2;
            best.ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
        }
    }
    return best;
}

int main(void)
{
    Reading first = read_both();
    Reading last;

    nanosleep(&(struct timespec) { .tv_nsec = PAUSE_NS }, NULL);
    last = read_both();
    printf("%.0f\n", (last.ticks - first.ticks) * 1e6 / (last.ns - first.ns));
    return 0;
}
