/*
 * hfi1 programmed I/O: the send contexts' rings, and the return of credits
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hfi1.h"
#include "trace.h"

#define MAX_DEPTH       (PIO_CONTEXT_SIZE / PIO_BLOCK_SIZE)
#define BLOCK_IS_FULL   UINT16_MAX
/* Eight contexts share a cache line of credit returns. */
#define CREDIT_GROUP    8

static void return_credits(Hfi1 *s, unsigned n, bool interrupt)
{
    const Hfi1SendContext *context = &s->fn.send[n];
    uint64_t *regs = hfi1_send_context(s, n);
    dma_addr_t addr = (regs[R_SEND_CTXT_CREDIT_RETURN_ADDR] &
                       R_SEND_CTXT_CREDIT_RETURN_ADDR_ADDRESS_MASK) +
                      8 * (n % CREDIT_GROUP);
    uint64_t counter = context->freed & R_CR_COUNTER_MASK;

    if (wire_port_fault_holds(s->dev.port, HFI1_FAULT_WITHHOLD_CREDITS)) {
        s->counters[HFI1_PIO_CREDITS_WITHHELD]++;
        set_bit(n, s->fn.credits_owed);
        return;
    }
    clear_bit(n, s->fn.credits_owed);
    trace_hfi1_pio_credits(n, counter);
    regs[R_SEND_CTXT_CREDIT_STATUS] = counter;
    if (!rdma_sim_dma_write64(&s->dev, addr,
                              FIELD_DP64(counter, CR, STATUS,
                                         context->halted))) {
        rdma_sim_guest_error(&s->dev, "send context %u: cannot write to "
                             "SEND_CTXT_CREDIT_RETURN_ADDR 0x%" PRIx64, n,
                             addr);
    }
    if (interrupt ||
        ARRAY_FIELD_EX64(regs, SEND_CTXT_CREDIT_CTRL, CREDIT_INTR)) {
        hfi1_raise(s, IS_SENDCREDIT_START + n);
    }
}

void hfi1_pio_halt(Hfi1 *s, unsigned n, uint64_t error)
{
    Hfi1SendContext *context = &s->fn.send[n];

    if (!context->ring || context->halted) {
        return;
    }
    trace_hfi1_err_pio_halt(n, error);
    s->counters[HFI1_PIO_HALTS]++;
    context->halted = true;
    return_credits(s, n, false);
    hfi1_raise_error(s, &hfi1_send_context(s, n)[R_SEND_CTXT_ERR_STATUS], error,
                     IS_SENDCTXT_ERR_START + n);
}

static Hfi1PioBlock *block_at(Hfi1SendContext *context, unsigned from_head)
{
    return &context->ring[(context->head + from_head) % context->depth];
}

/*
 * Two CPUs can fill their own packets at once, so the ring's first packet
 * is whole only when every block of it is. Return its blocks, or 0.
 */
static unsigned whole_packet(Hfi1 *s, unsigned n)
{
    Hfi1SendContext *context = &s->fn.send[n];
    const Hfi1PioBlock *first = block_at(context, 0);
    size_t len = 4 * FIELD_EX64(ldq_le_p(first->data), PBC, LENGTH_DWS);
    unsigned blocks = DIV_ROUND_UP(len, PIO_BLOCK_SIZE);

    if (first->written != BLOCK_IS_FULL) {
        return 0;
    }
    if (len < PBC_SIZE || blocks > context->depth) {
        rdma_sim_guest_error(&s->dev, "send context %u: a PBC of %zu bytes in "
                             "a ring of %u blocks", n, len, context->depth);
        hfi1_pio_halt(s, n, PIO_ERROR(WRITE_OUT_OF_BOUNDS));
        return 0;
    }
    for (unsigned i = 0; i < blocks; i++) {
        if (block_at(context, i)->written != BLOCK_IS_FULL) {
            return 0;
        }
        if (block_at(context, i)->starts_packet != (i == 0)) {
            rdma_sim_guest_error(&s->dev, "send context %u: block %u of a "
                                 "packet was %s as a start of packet", n, i,
                                 i ? "written" : "not written");
            hfi1_pio_halt(s, n, PIO_ERROR(INCONSISTENT_SOP));
            return 0;
        }
    }
    return blocks;
}

static bool passes_checks(Hfi1 *s, unsigned n, const WirePacket *packet)
{
    unsigned vl = FIELD_EX64(ldq_le_p(s->send_buffer), PBC, VL);
    uint64_t failed = hfi1_failed_checks(s, n, packet, vl);

    if (failed) {
        rdma_sim_guest_error(&s->dev, "send context %u: a packet fails checks "
                             "0x%" PRIx64 " of SEND_CTXT_CHECK_ENABLE", n,
                             failed);
        hfi1_drop_packet(s, packet, HFI1_DROP_TX_DISALLOWED);
        s->csr[R_SEND_EGRESS_ERR_INFO] |= failed;
        hfi1_pio_halt(s, n, PIO_ERROR(DISALLOWED_PACKET));
    }
    return !failed;
}

static bool launch_packet(Hfi1 *s, unsigned n)
{
    Hfi1SendContext *context = &s->fn.send[n];
    unsigned blocks = context->ring && !context->halted ?
                      whole_packet(s, n) : 0;
    WirePacket packet;

    if (!blocks) {
        return false;
    }
    for (unsigned i = 0; i < blocks; i++) {
        memcpy(s->send_buffer + i * PIO_BLOCK_SIZE, block_at(context, i)->data,
               PIO_BLOCK_SIZE);
    }
    packet = hfi1_packet_after_pbc(s->send_buffer);
    if (!passes_checks(s, n, &packet)) {
        return false;
    }
    if (!hfi1_egress_is_open(s) ||
        !hfi1_egress(s, s->send_buffer, "send context", n)) {
        set_bit(n, s->fn.pio_waiting);
        return false;
    }

    s->counters[HFI1_TX_PIO]++;
    if (packet.lane == WIRE_LANE_DATA) {
        s->fn.last_send_context = n;
    }
    for (unsigned i = 0; i < blocks; i++) {
        block_at(context, i)->written = 0;
    }
    context->head = (context->head + blocks) % context->depth;
    context->freed += blocks;
    return_credits(s, n, FIELD_EX64(ldq_le_p(s->send_buffer), PBC, INTR));
    return true;
}

/* Bounded by the ring, which nobody can refill while we hold the lock. */
static void launch_packets(Hfi1 *s, unsigned n)
{
    bool launched;

    clear_bit(n, s->fn.pio_waiting);
    do {
        launched = launch_packet(s, n);
    } while (launched);
}

void hfi1_pio_work(Hfi1 *s)
{
    bool withheld = wire_port_fault_holds(s->dev.port,
                                          HFI1_FAULT_WITHHOLD_CREDITS);
    unsigned n;

    for (n = find_first_bit(s->fn.pio_waiting, HFI1_CONTEXTS);
         n < HFI1_CONTEXTS;
         n = find_next_bit(s->fn.pio_waiting, HFI1_CONTEXTS, n + 1)) {
        launch_packets(s, n);
    }
    for (n = find_first_bit(s->fn.credits_owed, HFI1_CONTEXTS);
         n < HFI1_CONTEXTS && !withheld;
         n = find_next_bit(s->fn.credits_owed, HFI1_CONTEXTS, n + 1)) {
        return_credits(s, n, false);
    }
}

static void store(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    Hfi1 *s = opaque;
    unsigned n = addr % SOP_DISTANCE / PIO_CONTEXT_SIZE;
    unsigned index = addr % PIO_CONTEXT_SIZE / PIO_BLOCK_SIZE;
    unsigned offset = addr % PIO_BLOCK_SIZE;
    uint16_t dwords = (size == 8 ? 3 : 1) << offset / 4;
    Hfi1SendContext *context;
    Hfi1PioBlock *block;

    if (n >= HFI1_CONTEXTS) {
        rdma_sim_guest_error(&s->dev, "PIO write to send context %u, of %u", n,
                             HFI1_CONTEXTS);
        return;
    }
    context = &s->fn.send[n];
    /* No error: a writer cannot know that its context has just stopped. */
    if (!context->ring || context->halted) {
        return;
    }
    if (index >= context->depth) {
        rdma_sim_guest_error(&s->dev, "send context %u: PIO write to block %u, "
                             "of %u", n, index, context->depth);
        hfi1_pio_halt(s, n, PIO_ERROR(WRITE_OUT_OF_BOUNDS));
        return;
    }
    if (size < 4) {
        rdma_sim_guest_error(&s->dev, "send context %u: PIO write of part of "
                             "a dword", n);
        hfi1_pio_halt(s, n, PIO_ERROR(WRITE_CROSSES_BOUNDARY));
        return;
    }
    block = &context->ring[index];
    if (block->written & dwords) {
        rdma_sim_guest_error(&s->dev, "send context %u: PIO write to block %u, "
                             "whose credit has not returned", n, index);
        hfi1_pio_halt(s, n, PIO_ERROR(WRITE_OVERFLOW));
        return;
    }

    stn_le_p(block->data + offset, size, value);
    block->written |= dwords;
    block->starts_packet = addr >= SOP_DISTANCE;
    if (block->written == BLOCK_IS_FULL && !test_bit(n, s->fn.pio_waiting)) {
        launch_packets(s, n);
    }
}

/* The packet leaves from the vCPU's own last store, with no thread to wake. */
static void pio_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    rdma_sim_write(opaque, (RdmaSimWrite) { store, addr, value, size }, true);
}

static uint64_t pio_read(void *opaque, hwaddr addr, unsigned size)
{
    RdmaSim *dev = opaque;

    rdma_sim_enter(dev);
    rdma_sim_guest_error(dev, "read of the send buffers, which are write-only");
    rdma_sim_leave(dev);
    return 0;
}

const MemoryRegionOps hfi1_pio_ops = {
    .read = pio_read,
    .write = pio_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};

void hfi1_pio_init_context(Hfi1 *s, unsigned n)
{
    Hfi1SendContext *context = &s->fn.send[n];

    for (unsigned i = 0; context->ring && i < context->depth; i++) {
        context->ring[i].written = 0;
    }
    context->head = 0;
    context->freed = 0;
    context->halted = false;
    hfi1_send_context(s, n)[R_SEND_CTXT_CREDIT_STATUS] = 0;
    clear_bit(n, s->fn.pio_waiting);
    clear_bit(n, s->fn.credits_owed);
}

static void write_control(Hfi1 *s, unsigned n, uint64_t value)
{
    Hfi1SendContext *context = &s->fn.send[n];
    unsigned depth = FIELD_EX64(value, SEND_CTXT_CTRL, CTXT_DEPTH);

    if (!FIELD_EX64(value, SEND_CTXT_CTRL, CTXT_ENABLE)) {
        g_clear_pointer(&context->ring, g_free);
        clear_bit(n, s->fn.credits_owed);
    } else if (!depth || depth > MAX_DEPTH) {
        rdma_sim_guest_error(&s->dev, "send context %u: SEND_CTXT_CTRL depth "
                             "%u is not from 1 to %u", n, depth, MAX_DEPTH);
    } else if (!context->ring) {
        context->ring = g_new0(Hfi1PioBlock, depth);
        context->depth = depth;
        context->head = 0;
    }
}

void hfi1_send_context_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    uint64_t *regs = hfi1_send_context(s, n);

    switch (offset) {
    case A_SEND_CTXT_CREDIT_STATUS:
    case A_SEND_CTXT_ERR_STATUS:
        return;
    case A_SEND_CTXT_ERR_CLEAR:
        regs[R_SEND_CTXT_ERR_STATUS] &= ~value;
        return;
    case A_SEND_CTXT_CTRL:
        write_control(s, n, value);
        break;
    case A_SEND_CTXT_CREDIT_FORCE:
        /* Even with nothing new: the driver's waiters rely on it. */
        if (FIELD_EX64(value, SEND_CTXT_CREDIT_FORCE, FORCE_RETURN) &&
            s->fn.send[n].ring) {
            return_credits(s, n, false);
        }
        break;
    }
    regs[offset / 8] = value;
}

uint64_t hfi1_send_context_read(Hfi1 *s, unsigned n, hwaddr offset)
{
    const Hfi1SendContext *context = &s->fn.send[n];
    uint64_t value = hfi1_send_context(s, n)[offset / 8];

    switch (offset) {
    case A_SEND_CTXT_STATUS:
        return context->halted || s->fn.frozen;
    case A_SEND_CTXT_CREDIT_STATUS:
        return FIELD_DP64(value, SEND_CTXT_CREDIT_STATUS, CURRENT_FREE_COUNTER,
                          context->freed & R_CR_COUNTER_MASK);
    default:
        return value;
    }
}

void hfi1_pio_free_rings(Hfi1 *s)
{
    for (int n = 0; n < HFI1_CONTEXTS; n++) {
        g_clear_pointer(&s->fn.send[n].ring, g_free);
    }
}
