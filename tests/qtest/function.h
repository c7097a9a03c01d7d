/*
 * A QEMU with one of our PCI functions in it, and no guest
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_FUNCTION_H
#define TESTS_RDMA_FUNCTION_H

#include "tests/qtest/libqtest.h"
#include "tests/qtest/libqos/pci-pc.h"

/* Not RAM, and not a BAR. */
#define UNMAPPED_ADDRESS 0x700000000000ULL
/* A page from which anything longer runs past the last address. */
#define WRAPPING_ADDRESS 0xfffffffffffff000ULL
#define DEVICE_PATH "/machine/peripheral-anon/device[0]"

typedef struct Function {
    QTestState *qemu;
    QPCIBus *bus;
    QPCIDevice *pci;
    QPCIBar bar;
    uint64_t free_memory;
    uint64_t messages;  /* a dword for each MSI-X vector */
    uint64_t mistakes;  /* those expected so far */
} Function;

/* @arguments follow "-device", and may go on to other options. */
Function *function_start(const char *arguments);
/* Its two halves, for a function that is elsewhere, or comes later. */
Function *function_launch(const char *options);
void function_attach(Function *f, int bus, int slot);
void function_stop(Function *f);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Function, function_stop)

/* Zeroed and page-aligned guest memory. */
uint64_t function_alloc(Function *f, size_t size);
void function_reset(Function *f);
void function_set_bus_master(Function *f, bool on);
/* Only a register's own handler works while the machine is stopped. */
void function_set_running(Function *f, bool running);

/* Places that no DMA may reach: unmapped, wrapping, and the device's BAR. */
#define BAD_ADDRESSES 3
uint64_t function_bad_address(Function *f, unsigned which);

void function_use_vector(Function *f, unsigned vector);
/* Whether the vector has fired since the last call. */
bool function_interrupted(Function *f, unsigned vector);

uint64_t function_counter(Function *f, const char *name);
void function_assert_last_drop(Function *f, const char *counter);
/* A millisecond later. A timeout takes a leap of the clock for a stall. */
uint64_t function_counter_later(Function *f, const char *name);
/* Wait for exactly so many more of guest-errors. */
void function_expect_mistakes(Function *f, unsigned count);
void function_set_link(Function *f, bool on);
void function_set_faults(Function *f, const char *rules);

/* The device's thread works in real time. */
#define AWAIT(condition) do {                           \
        for (int tries_ = 0; !(condition); tries_++) {  \
            g_assert_cmpint(tries_, <, 30000);          \
            g_usleep(1000);                             \
        }                                               \
    } while (0)

#define AWAIT_COUNTER(f, name, value) \
    AWAIT(function_counter(f, name) == (value))

/* Give what must not happen the time to happen. */
static inline void settle(void)
{
    g_usleep(50 * 1000);
}

#endif
