/*
 * irdma's view of guest memory: segments, page lists and rings
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "irdma.h"

#define PAGE_MASK_4K        (~MAKE_64BIT_MASK(0, IRDMA_PAGE_SHIFT))
#define ENTRIES_PER_PAGE    512
#define SDS_BUFFER_MASK     (~MAKE_64BIT_MASK(0, 6))
#define MAX_MORE_SDS        15
#define COMMIT_PBLE         14
#define COMMIT_BASE_UNIT    512

static bool read_word(Irdma *s, uint64_t address, uint64_t *word)
{
    bool done = rdma_sim_dma_read(irdma_dev(s), address, word, sizeof(*word));

    le64_to_cpus(word);
    return done;
}

bool irdma_read_words(Irdma *s, const RocePages *pages, uint64_t offset,
                      uint64_t *words, size_t count)
{
    if (!roce_pages_access(&s->adapter.engine, pages, offset, words,
                           count * sizeof(*words), false)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        le64_to_cpus(&words[i]);
    }
    return true;
}

bool irdma_read_words_at(Irdma *s, uint64_t address, uint64_t *words,
                         size_t count)
{
    return irdma_read_words(s, &(RocePages) { address }, 0, words, count);
}

/* The guest writes PBLEs with no notice, so none is kept. */
static bool read_pble(Irdma *s, uint64_t index, uint64_t *pble)
{
    uint64_t address = s->rdma.pble_base + index * sizeof(*pble);
    uint64_t within = extract64(address, 0, IRDMA_SD_SHIFT), sd, page;

    if (index >= IRDMA_MAX_PBLES ||
        address >> IRDMA_SD_SHIFT >= IRDMA_MAX_SDS) {
        return false;
    }
    sd = s->rdma.sds[address >> IRDMA_SD_SHIFT];
    if (!FIELD_EX64(sd, SD_DATA, VALID)) {
        return false;
    }
    if (FIELD_EX64(sd, SD_DATA, DIRECT)) {
        return read_word(s, rdma_address(sd & PAGE_MASK_4K, within), pble);
    }
    return read_word(s, (sd & PAGE_MASK_4K) +
                     (within >> IRDMA_PAGE_SHIFT) * sizeof(page), &page) &&
           page & 1 &&
           read_word(s, (page & PAGE_MASK_4K) + (within & ~PAGE_MASK_4K), pble);
}

/* With two levels, the root holds the indexes of its leaves. */
bool irdma_find_page(void *opaque, const RocePages *pages, uint64_t index,
                     uint64_t *address)
{
    uint64_t first = pages->root;

    if (pages->levels > 1) {
        if (!read_pble(opaque, first + index / ENTRIES_PER_PAGE, &first)) {
            return false;
        }
        index %= ENTRIES_PER_PAGE;
    }
    return read_pble(opaque, rdma_address(first, index), address);
}

RocePages irdma_queue_pages(bool mapped, uint64_t address, uint64_t first_pble)
{
    return (RocePages) {
        .root = mapped ? first_pble : address,
        .levels = mapped,
        .shift = IRDMA_PAGE_SHIFT,
    };
}

RocePages irdma_command_pages(const IrdmaCommand *command)
{
    return irdma_queue_pages(ARRAY_FIELD_EX64(command->q, HDR, VIRTMAP),
                             command->q[R_CQP_BUFFER],
                             ARRAY_FIELD_EX64(command->q, CQP_FIRST_PBLE,
                                              INDEX));
}

bool irdma_ring_push(Irdma *s, IrdmaRing *ring, const uint64_t *words,
                     size_t count, size_t valid)
{
    RoceEngine *engine = &s->adapter.engine;
    uint64_t offset = (uint64_t)ring->head * count * sizeof(*words);
    uint64_t lap = ring->odd_lap ? 0 : IRDMA_VALID;
    uint64_t entry[CQE_WORDS], last = cpu_to_le64(words[valid] | lap);

    for (size_t i = 0; i < count; i++) {
        entry[i] = cpu_to_le64(words[i]);
    }
    entry[valid] = last ^ cpu_to_le64(IRDMA_VALID);
    if ((count > 1 && !roce_pages_access(engine, &ring->pages, offset, entry,
                                         count * sizeof(*words), true)) ||
        !roce_pages_access(engine, &ring->pages,
                           offset + valid * sizeof(*words), &last, sizeof(last),
                           true)) {
        return false;
    }
    if (++ring->head == ring->size) {
        ring->head = 0;
        ring->odd_lap = !ring->odd_lap;
    }
    return true;
}

uint32_t irdma_update_sds(Irdma *s, IrdmaCommand *command)
{
    unsigned count = ARRAY_FIELD_EX64(command->q, HDR, SDS_ENTRY_COUNT);
    uint64_t pairs[3 + MAX_MORE_SDS][2];

    if (count && !irdma_read_words_at(s, command->q[R_CQP_SDS_MORE] &
                                      SDS_BUFFER_MASK, pairs[0], 2 * count)) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "cannot read its list");
    }
    /* The command itself holds a pair at word 0, and may at 4 and 6. */
    for (int word = 0; word < ARRAY_SIZE(command->q); word += word ? 2 : 4) {
        if (!word || command->q[word] & IRDMA_VALID) {
            memcpy(pairs[count++], &command->q[word], sizeof(pairs[0]));
        }
    }
    for (int i = 0; i < count; i++) {
        unsigned index = FIELD_EX64(pairs[i][0], SD_CMD, INDEX);

        if (index >= IRDMA_MAX_SDS) {
            return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                                "there is no segment %u", index);
        }
        s->rdma.sds[index] = pairs[i][1];
    }
    return CQP_OK;
}

/* Only PBLEs are kept in guest memory, and the driver wants them last. */
uint32_t irdma_commit_fpm(Irdma *s, IrdmaCommand *command, size_t count)
{
    g_autofree uint64_t *words = g_new(uint64_t, count);

    if (!irdma_read_words_at(s, command->q[R_CQP_BUFFER], words, count)) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its buffer is not in RAM");
    }
    s->rdma.pble_base = BIT(IRDMA_SD_SHIFT);
    for (int i = 0; i < count; i++) {
        words[i] = FPM_WORD((uint32_t)words[i], i != COMMIT_PBLE ? 0 :
                            s->rdma.pble_base / COMMIT_BASE_UNIT);
    }
    return irdma_reply(s, command, words, count);
}
