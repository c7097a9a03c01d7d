/*
 * hfi1 interrupt sources, and their map to MSI-X vectors
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hfi1.h"
#include "trace.h"

static unsigned vector_of(Hfi1 *s, unsigned word, uint64_t sources)
{
    return hfi1_table_byte(&s->csr[R_CCE_INT_MAP], 64 * word + ctz64(sources));
}

static bool awaits_handler(Hfi1 *s, unsigned word, unsigned vector)
{
    for (uint64_t left = s->fn.announced[word]; left; left &= left - 1) {
        if (vector_of(s, word, left) == vector) {
            return true;
        }
    }
    return false;
}

/*
 * A source sends one message as it becomes both set and enabled. It waits
 * while another on its vector has yet to be cleared: the handler would take
 * both at once, and complain of the second message.
 */
static void update(Hfi1 *s, unsigned word, uint64_t status, uint64_t mask)
{
    uint64_t waiting = status & mask & ~s->fn.announced[word];

    s->csr[R_CCE_INT_STATUS + word] = status;
    s->csr[R_CCE_INT_MASK + word] = mask;
    s->fn.announced[word] &= status & mask;
    for (; waiting; waiting &= waiting - 1) {
        unsigned vector = vector_of(s, word, waiting);

        if (!awaits_handler(s, word, vector)) {
            trace_hfi1_interrupt(64 * word + ctz64(waiting), vector);
            s->fn.announced[word] |= waiting & -waiting;
            rdma_sim_interrupt(&s->dev, vector);
        }
    }
}

void hfi1_raise(Hfi1 *s, unsigned source)
{
    unsigned word = source / 64;

    update(s, word, s->csr[R_CCE_INT_STATUS + word] | BIT_ULL(source % 64),
           s->csr[R_CCE_INT_MASK + word]);
}

void hfi1_raise_error(Hfi1 *s, uint64_t *status, uint64_t bits, unsigned source)
{
    status[0] |= bits;
    if (bits & status[1]) {
        hfi1_raise(s, source);
    }
}

void hfi1_interrupt_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    unsigned word = offset % 0x100 / 8;
    uint64_t status, mask;

    if (word >= CCE_NUM_INT_CSRS) {
        s->csr[offset / 8] = value;
        return;
    }
    status = s->csr[R_CCE_INT_STATUS + word];
    mask = s->csr[R_CCE_INT_MASK + word];

    switch (ROUND_DOWN(offset, 0x100)) {
    case A_CCE_INT_STATUS:
        break;
    case A_CCE_INT_MASK:
        update(s, word, status, value);
        break;
    case A_CCE_INT_CLEAR:
        update(s, word, status & ~value, mask);
        break;
    case A_CCE_INT_FORCE:
        update(s, word, status | value, mask);
        break;
    default:
        s->csr[offset / 8] = value;
    }
}
