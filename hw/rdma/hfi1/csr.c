/*
 * The hfi1 register map: which block an access falls in
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1.h"
#include "trace.h"

/* The room that the map gives a block with several copies. */
#define ARRAY_SPAN 0x100000

/* Without a read handler, a register reads as what is stored. */
typedef struct Block {
    const char *name;
    hwaddr base;
    hwaddr stride;
    unsigned copies;
    Hfi1Write *write;
    uint64_t (*read)(Hfi1 *s, unsigned n, hwaddr offset);
    bool may_post;
} Block;

/* The busiest come first. */
static const Block blocks[] = {
    { "interrupt", HFI1_MSIX_PBA, 0x1000, 1, hfi1_interrupt_write },
    { "SDMA engine", SEND_DMA_BASE, SEND_DMA_STRIDE, HFI1_SDMA_ENGINES,
      hfi1_engine_write, hfi1_engine_read, .may_post = true },
    { "receive user page", RCV_USER_BASE, RCV_USER_STRIDE, HFI1_CONTEXTS,
      hfi1_rcv_user_write, .may_post = true },
    { "receive array", A_RCV_ARRAY, 8, HFI1_RCV_ARRAY_ENTRIES,
      hfi1_rcv_array_write, .may_post = true },
    { "send context", SEND_CTXT_BASE, SEND_CTXT_STRIDE, HFI1_CONTEXTS,
      hfi1_send_context_write, hfi1_send_context_read },
    { "receive context", RCV_CTXT_BASE, RCV_CTXT_STRIDE, HFI1_CONTEXTS,
      hfi1_rcv_context_write },
    { "CCE", 0, 0x1000, 1, hfi1_cce_write },
    { "ASIC", ASIC_BASE, 0x1000, 1, hfi1_asic_write, hfi1_asic_read },
    { "MISC", MISC_BASE, 0x3000, 1, hfi1_misc_write },
    { "DCC and LCB", DCC_BASE, 0x2000, 1, hfi1_dcc_write },
    { "8051", DC_8051_BASE, 0x1000, 1, hfi1_8051_write, hfi1_8051_read },
    { "RXE", RXE_BASE, 0x1000, 1, hfi1_rxe_write },
    { "TXE", TXE_BASE, 0x1000, 1, hfi1_txe_write },
};

static const Block *find_block(hwaddr addr, unsigned *n, hwaddr *offset)
{
    for (const Block *b = blocks; b < blocks + ARRAY_SIZE(blocks); b++) {
        if (addr - b->base < b->stride * b->copies) {
            *n = (addr - b->base) / b->stride;
            *offset = b->copies > 1 ? (addr - b->base) % b->stride : addr;
            return b;
        }
    }
    return NULL;
}

void hfi1_csr_clear(Hfi1 *s, hwaddr start, hwaddr end)
{
    for (const Block *b = blocks; b < blocks + ARRAY_SIZE(blocks); b++) {
        if (b->base >= start && b->base < end) {
            memset(&s->csr[b->base / 8], 0, b->stride * b->copies);
        }
    }
}

/* The chip has more registers than its driver names, but no more contexts. */
static void report_stray(Hfi1 *s, const char *access, hwaddr addr)
{
    for (const Block *b = blocks; b < blocks + ARRAY_SIZE(blocks); b++) {
        if (b->copies > 1 && addr - b->base < ARRAY_SPAN) {
            rdma_sim_guest_error(&s->dev, "%s 0x%" HWADDR_PRIx ", which is "
                                 "past the last %s", access, addr, b->name);
            return;
        }
    }
    rdma_sim_not_modelled(&s->dev, "%s register 0x%" HWADDR_PRIx, access, addr);
}

static uint64_t csr_read(void *opaque, hwaddr addr, unsigned size)
{
    Hfi1 *s = opaque;
    uint64_t value = 0;
    hwaddr offset;
    unsigned n;
    const Block *block = find_block(ROUND_DOWN(addr, 8), &n, &offset);

    rdma_sim_enter(&s->dev);
    if (!block) {
        report_stray(s, "read of", addr);
    } else {
        value = block->read ? block->read(s, n, offset) : s->csr[addr / 8];
    }
    rdma_sim_leave(&s->dev);
    value >>= 8 * (addr % 8);
    trace_hfi1_csr_read(addr, value);
    return value;
}

static void store(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    Hfi1 *s = opaque;
    hwaddr offset;
    unsigned n;
    const Block *block = find_block(addr, &n, &offset);

    if (!block) {
        report_stray(s, "write to", addr);
    } else if (size != 8) {
        rdma_sim_guest_error(&s->dev, "%s %u: write of %u bytes to register 0x%"
                             HWADDR_PRIx ", which takes only 8", block->name,
                             n, size, offset);
    } else {
        block->write(s, n, offset, value);
    }
}

static void csr_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    hwaddr offset;
    unsigned n;
    const Block *block = find_block(addr, &n, &offset);

    trace_hfi1_csr_write(addr, value);
    rdma_sim_write(opaque, (RdmaSimWrite) { store, addr, value, size },
                   block && block->may_post);
}

const MemoryRegionOps hfi1_csr_ops = {
    .read = csr_read,
    .write = csr_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};
