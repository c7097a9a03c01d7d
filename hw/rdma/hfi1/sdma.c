/*
 * hfi1 send DMA: the engines' rings, and automatic header generation
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/host-utils.h"
#include "hfi1.h"
#include "trace.h"

/* The driver builds at most 64, and 3 more for a generated header. */
#define MAX_PACKET_DESCRIPTORS  128
#define GENERATIONS             4
/* How many packets go out before the lock is offered to the vCPUs. */
#define PACKETS_PER_PASS        32

typedef struct Descriptor {
    uint64_t qw[2];
} Descriptor;

QEMU_BUILD_BUG_ON(sizeof(Descriptor) != 16);

/* A walk from the head, which moves only once a whole packet has gone. */
typedef struct Walk {
    Hfi1 *s;
    unsigned n;
    uint64_t *regs;
    unsigned entries;
    unsigned index;
    unsigned generation;
    unsigned descriptors;
    uint64_t flags;     /* the second words, together */
    size_t len;
} Walk;

static void halt(Hfi1 *s, unsigned n, uint64_t error)
{
    s->fn.engines[n].phase = HFI1_ENGINE_HALTED;
    /* Even with SDMA_INT_ENABLE clear: start-up waits for this interrupt. */
    hfi1_raise_error(s, &hfi1_engine(s, n)[R_SEND_DMA_ENG_ERR_STATUS], error,
                     IS_SDMAENG_ERR_START + n);
}

void hfi1_sdma_fail(Hfi1 *s, unsigned n, uint64_t error)
{
    if (s->fn.engines[n].phase == HFI1_ENGINE_READY) {
        trace_hfi1_err_sdma(n, error);
        s->counters[HFI1_SDMA_ERRORS]++;
        halt(s, n, error);
    }
}

static bool G_GNUC_PRINTF(3, 4)
fail(Walk *walk, uint64_t error, const char *format, ...)
{
    g_autofree char *reason = NULL;
    va_list args;

    va_start(args, format);
    reason = g_strdup_vprintf(format, args);
    va_end(args);
    rdma_sim_guest_error(&walk->s->dev, "SDMA engine %u, packet at descriptor "
                         "%" PRIu64 ": %s", walk->n,
                         walk->regs[R_SEND_DMA_HEAD], reason);
    hfi1_sdma_fail(walk->s, walk->n, error);
    return false;
}

/* Return false on an error, or if the guest has not yet queued it. */
static bool fetch(Walk *walk, Descriptor *desc)
{
    dma_addr_t addr = rdma_address(walk->regs[R_SEND_DMA_BASE_ADDR],
                                   walk->index * sizeof(*desc));

    if (walk->index == walk->regs[R_SEND_DMA_TAIL]) {
        return false;
    }
    if (++walk->descriptors > MAX_PACKET_DESCRIPTORS) {
        return fail(walk, SDMA_ERROR(PACKET_DESC_OVERFLOW),
                    "no last descriptor among %d", MAX_PACKET_DESCRIPTORS);
    }
    if (!rdma_sim_dma_read(&walk->s->dev, addr, desc, sizeof(*desc))) {
        return fail(walk, SDMA_ERROR(MEM_READ),
                    "cannot read the ring at 0x%" PRIx64, addr);
    }
    desc->qw[0] = le64_to_cpu(desc->qw[0]);
    desc->qw[1] = le64_to_cpu(desc->qw[1]);
    if (++walk->index == walk->entries) {
        walk->index = 0;
        walk->generation = (walk->generation + 1) % GENERATIONS;
    }
    return true;
}

static bool fetch_checked(Walk *walk, Descriptor *desc)
{
    unsigned generation = walk->generation;
    bool first = !walk->descriptors;

    if (!fetch(walk, desc)) {
        return false;
    }
    if (ARRAY_FIELD_EX64(walk->regs, SEND_DMA_LEN_GEN, GENERATION_CHECK) &&
        FIELD_EX64(desc->qw[1], SDMA_DESC1, GENERATION) != generation) {
        return fail(walk, SDMA_ERROR(GEN_MISMATCH),
                    "a descriptor is not of generation %u", generation);
    }
    if (FIELD_EX64(desc->qw[0], SDMA_DESC0, FIRST_DESC) != first) {
        return fail(walk, SDMA_ERROR(FIRST_DESC), first ?
                    "it is not marked first" : "a later one is marked first");
    }
    walk->flags |= desc->qw[1];
    return true;
}

static bool gather(Walk *walk, const Descriptor *desc)
{
    dma_addr_t addr = FIELD_EX64(desc->qw[0], SDMA_DESC0, PHY_ADDR);
    size_t len = FIELD_EX64(desc->qw[0], SDMA_DESC0, BYTE_COUNT);

    if (len > sizeof(walk->s->send_buffer) - walk->len) {
        return fail(walk, SDMA_ERROR(TOO_LONG), "it has more than %zu bytes",
                    sizeof(walk->s->send_buffer));
    }
    if (len && !rdma_sim_dma_read(&walk->s->dev, addr,
                                  walk->s->send_buffer + walk->len, len)) {
        return fail(walk, SDMA_ERROR(MEM_READ),
                    "cannot read %zu bytes at 0x%" PRIx64, len, addr);
    }
    walk->len += len;
    return true;
}

static uint32_t *header_slot(Walk *walk, const Descriptor *first)
{
    return walk->s->fn.engines[walk->n].headers[
        FIELD_EX64(first->qw[1], SDMA_DESC1, HEADER_INDEX)];
}

static void apply_update(uint8_t *header, uint32_t update)
{
    uint8_t *dword = header + 4 * FIELD_EX32(update, SDMA_AHG, INDEX);
    unsigned start = FIELD_EX32(update, SDMA_AHG, FIELD_START);
    unsigned width = FIELD_EX32(update, SDMA_AHG, FIELD_LEN) ?: 16;

    if (FIELD_EX32(update, SDMA_AHG, UPDATE_ENABLE)) {
        stl_le_p(dword, deposit32(ldl_le_p(dword), start,
                                  MIN(width, 32 - start),
                                  FIELD_EX32(update, SDMA_AHG, VALUE)));
    }
}

/* Each mode past the first takes four more updates from one more entry. */
static bool generate_header(Walk *walk, const Descriptor *first, unsigned mode)
{
    uint8_t *header = walk->s->send_buffer;

    if (mode > SDMA_AHG_APPLY_UPDATE3) {
        return fail(walk, SDMA_ERROR(HEADER_SELECT), "AHG mode %u", mode);
    }
    memcpy(header, header_slot(walk, first), 4 * SDMA_AHG_DWORDS);
    apply_update(header, FIELD_EX64(first->qw[1], SDMA_DESC1, HEADER_UPDATE1));
    for (; mode > SDMA_AHG_APPLY_UPDATE1; mode--) {
        Descriptor updates;

        if (!fetch(walk, &updates)) {
            return false;
        }
        for (int i = 0; i < 4; i++) {
            apply_update(header, updates.qw[i / 2] >> 32 * (i % 2));
        }
    }
    walk->len = 4 * (FIELD_EX64(first->qw[1], SDMA_DESC1, HEADER_DWS) ?:
                     SDMA_AHG_DWORDS);
    return true;
}

static bool assemble(Walk *walk, unsigned *mode)
{
    Descriptor first, desc;
    size_t pbc_len;

    if (!fetch_checked(walk, &first)) {
        return false;
    }
    *mode = FIELD_EX64(first.qw[1], SDMA_DESC1, HEADER_MODE);
    if ((*mode > SDMA_AHG_COPY && !generate_header(walk, &first, *mode)) ||
        !gather(walk, &first)) {
        return false;
    }
    for (desc = first; !FIELD_EX64(desc.qw[0], SDMA_DESC0, LAST_DESC);) {
        if (!fetch_checked(walk, &desc) || !gather(walk, &desc)) {
            return false;
        }
    }

    pbc_len = 4 * FIELD_EX64(ldq_le_p(walk->s->send_buffer), PBC, LENGTH_DWS);
    if (walk->len < PBC_SIZE || walk->len != pbc_len) {
        return fail(walk, SDMA_ERROR(LENGTH_MISMATCH),
                    "it has %zu bytes, and its PBC says %zu", walk->len,
                    walk->len < PBC_SIZE ? 0 : pbc_len);
    }
    if (*mode == SDMA_AHG_COPY) {
        memcpy(header_slot(walk, &first), walk->s->send_buffer,
               MIN(walk->len, 4 * SDMA_AHG_DWORDS));
    }
    return true;
}

static void raise_if_enabled(Walk *walk, unsigned first_source)
{
    if (ARRAY_FIELD_EX64(walk->regs, SEND_DMA_CTRL, SDMA_INT_ENABLE)) {
        hfi1_raise(walk->s, first_source + walk->n);
    }
}

static void retire(Walk *walk)
{
    Hfi1Engine *engine = &walk->s->fn.engines[walk->n];
    unsigned interval = ARRAY_FIELD_EX64(walk->regs, SEND_DMA_DESC_CNT, CNT);
    dma_addr_t head_addr = walk->regs[R_SEND_DMA_HEAD_ADDR];

    walk->regs[R_SEND_DMA_HEAD] = walk->index;
    walk->regs[R_SEND_DMA_DESC_FETCHED_CNT] += walk->descriptors;
    engine->generation = walk->generation;
    engine->since_progress += walk->descriptors;

    if (FIELD_EX64(walk->flags, SDMA_DESC1, HEAD_TO_HOST) &&
        !rdma_sim_dma_write64(&walk->s->dev, head_addr, walk->index)) {
        rdma_sim_guest_error(&walk->s->dev, "SDMA engine %u: cannot write to "
                             "SEND_DMA_HEAD_ADDR 0x%" PRIx64, walk->n,
                             head_addr);
    }
    if (FIELD_EX64(walk->flags, SDMA_DESC1, INT_REQ)) {
        raise_if_enabled(walk, IS_SDMA_START);
    }
    if (interval && engine->since_progress >= interval) {
        engine->since_progress = 0;
        raise_if_enabled(walk, IS_SDMA_PROGRESS_START);
    }
    if (walk->index == walk->regs[R_SEND_DMA_TAIL]) {
        raise_if_enabled(walk, IS_SDMA_IDLE_START);
    }
}

static bool is_running(Hfi1 *s, unsigned n)
{
    return s->fn.engines[n].phase == HFI1_ENGINE_READY &&
           ARRAY_FIELD_EX64(hfi1_engine(s, n), SEND_DMA_CTRL, SDMA_ENABLE);
}

static bool send_packet(Hfi1 *s, unsigned n)
{
    uint64_t *regs = hfi1_engine(s, n);
    Walk walk = {
        .s = s,
        .n = n,
        .regs = regs,
        .entries = SDMA_LENGTH_UNIT *
                   ARRAY_FIELD_EX64(regs, SEND_DMA_LEN_GEN, LENGTH),
        .index = regs[R_SEND_DMA_HEAD],
        .generation = s->fn.engines[n].generation,
    };
    unsigned mode;

    if (!is_running(s, n) || walk.index == regs[R_SEND_DMA_TAIL]) {
        s->fn.busy_engines &= ~BIT(n);
        return false;
    }
    if (regs[R_SEND_DMA_TAIL] >= walk.entries) {
        return fail(&walk, SDMA_ERROR(TAIL_OUT_OF_BOUNDS), "SEND_DMA_TAIL is %"
                    PRIu64 " in a ring of %u", regs[R_SEND_DMA_TAIL],
                    walk.entries);
    }
    if (!hfi1_egress_is_open(s) || !assemble(&walk, &mode) ||
        !hfi1_egress(s, s->send_buffer, "SDMA engine", n)) {
        return false;
    }
    s->counters[HFI1_TX_SDMA]++;
    s->counters[HFI1_TX_AHG] += mode > SDMA_AHG_COPY;
    s->fn.last_engine = n;
    retire(&walk);
    return true;
}

/* The engines take turns, a packet each, until none can go on. */
void hfi1_sdma_work(Hfi1 *s)
{
    uint32_t able = s->fn.busy_engines;
    unsigned n = s->fn.last_engine;

    for (int sent = 0; able;) {
        n = ctz32(able & ~MAKE_64BIT_MASK(0, n + 1) ?: able);
        if (!send_packet(s, n)) {
            able &= ~BIT(n);
        } else if (++sent == PACKETS_PER_PASS) {
            rdma_sim_wake(&s->dev);
            break;
        }
    }
}

static void ring_doorbell(Hfi1 *s, unsigned n)
{
    s->fn.busy_engines |= BIT(n);
    rdma_sim_ring(&s->dev);
}

static void rewind_ring(Hfi1 *s, unsigned n)
{
    hfi1_engine(s, n)[R_SEND_DMA_HEAD] = 0;
    hfi1_engine(s, n)[R_SEND_DMA_TAIL] = 0;
    s->fn.engines[n].since_progress = 0;
}

static void write_control(Hfi1 *s, unsigned n, uint64_t value)
{
    uint64_t *control = &hfi1_engine(s, n)[R_SEND_DMA_CTRL];

    trace_hfi1_sdma_control(n, value);
    if (value & ~*control & R_SEND_DMA_CTRL_SDMA_HALT_MASK) {
        halt(s, n, SDMA_ERROR(HALT));
    }
    if (value & R_SEND_DMA_CTRL_SDMA_CLEANUP_MASK) {
        rewind_ring(s, n);
        s->fn.engines[n].phase = HFI1_ENGINE_CLEANED;
    }
    *control = value & ~R_SEND_DMA_CTRL_SDMA_CLEANUP_MASK;
    ring_doorbell(s, n);
}

void hfi1_engine_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    Hfi1Engine *engine = &s->fn.engines[n];
    uint64_t *regs = hfi1_engine(s, n);

    switch (offset) {
    case A_SEND_DMA_HEAD:
    case A_SEND_DMA_ENG_ERR_STATUS:
        return;
    case A_SEND_DMA_ENG_ERR_CLEAR:
        regs[R_SEND_DMA_ENG_ERR_STATUS] &= ~value;
        return;
    case A_SEND_DMA_CTRL:
        write_control(s, n, value);
        return;
    case A_SEND_DMA_LEN_GEN:
        /* This is sdma_hw_start_up(), after a clean-up or a freeze. */
        rewind_ring(s, n);
        engine->generation = FIELD_EX64(value, SEND_DMA_LEN_GEN, GENERATION);
        if (engine->phase == HFI1_ENGINE_CLEANED ||
            engine->phase == HFI1_ENGINE_FROZEN) {
            engine->phase = HFI1_ENGINE_READY;
        }
        break;
    case A_SEND_DMA_TAIL:
        trace_hfi1_sdma_doorbell(n, value);
        ring_doorbell(s, n);
        break;
    }
    regs[offset / 8] = value;
}

uint64_t hfi1_engine_read(Hfi1 *s, unsigned n, hwaddr offset)
{
    Hfi1EnginePhase phase = s->fn.engines[n].phase;

    if (offset != A_SEND_DMA_STATUS) {
        return hfi1_engine(s, n)[offset / 8];
    }
    return (is_running(s, n) ? 0 : R_SEND_DMA_STATUS_ENG_HALTED_MASK) |
           (phase == HFI1_ENGINE_CLEANED ?
            R_SEND_DMA_STATUS_ENG_CLEANED_UP_MASK : 0);
}

/* The heads stay: the driver reads them to tell sent from aborted. */
void hfi1_sdma_freeze(Hfi1 *s)
{
    for (int n = 0; n < HFI1_SDMA_ENGINES; n++) {
        if (s->fn.engines[n].phase == HFI1_ENGINE_READY) {
            s->fn.engines[n].phase = HFI1_ENGINE_FROZEN;
        }
    }
}

/* Whether no engine that has a ring is starting or recovering. */
bool hfi1_sdma_is_settled(Hfi1 *s)
{
    for (int n = 0; n < HFI1_SDMA_ENGINES; n++) {
        if (hfi1_engine(s, n)[R_SEND_DMA_BASE_ADDR] &&
            s->fn.engines[n].phase != HFI1_ENGINE_READY) {
            return false;
        }
    }
    return true;
}
