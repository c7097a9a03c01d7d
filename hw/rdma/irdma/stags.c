/*
 * irdma's commands for memory regions and windows
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "irdma.h"

enum { PBL_RESERVED = 2, PBL_TWO_LEVELS };
#define HPAGESIZE_RESERVED 3

unsigned irdma_access(uint64_t header, bool atomics)
{
    unsigned rights = FIELD_EX64(header, HDR, RIGHTS);

    return (rights & R_RIGHTS_LOCALWRITE_MASK ? ROCE_ACCESS_LOCAL_WRITE : 0) |
           (rights & R_RIGHTS_REMOTEREAD_MASK ? ROCE_ACCESS_REMOTE_READ : 0) |
           (rights & R_RIGHTS_REMOTEWRITE_MASK ? ROCE_ACCESS_REMOTE_WRITE : 0) |
           (rights & R_RIGHTS_BIND_WINDOW_MASK ? ROCE_ACCESS_BIND : 0) |
           (atomics ? ROCE_ACCESS_REMOTE_ATOMIC : 0);
}

bool irdma_region_pages(RoceRegion *region, uint64_t header, uint64_t address,
                        uint64_t first_pble)
{
    unsigned depth = FIELD_EX64(header, HDR, LPBLSIZE);
    unsigned size = FIELD_EX64(header, HDR, HPAGESIZE);

    /* Pages are 4 KiB, 2 MiB or 1 GiB. */
    region->pages = (RocePages) {
        .root = depth ? first_pble : address,
        .levels = depth == PBL_TWO_LEVELS ? 2 : depth,
        .shift = IRDMA_PAGE_SHIFT + 9 * size,
    };
    region->offset = extract64(region->start, 0, region->pages.shift);
    return depth != PBL_RESERVED && size != HPAGESIZE_RESERVED;
}

static uint32_t add_key(Irdma *s, const IrdmaCommand *command, RoceKeyKind kind,
                        const RoceRegion *region)
{
    RoceEngine *engine = &s->adapter.engine;
    uint32_t stag = ARRAY_FIELD_EX64(command->q, CQP_STAG, STAG);
    RoceKey *key = NULL;

    if (g_hash_table_size(engine->keys) < IRDMA_MAX_MRS) {
        key = roce_key_add(engine, stag,
                           ARRAY_FIELD_EX64(command->q, CQP_STAG_SIZE, PDID),
                           kind);
    }
    if (!key) {
        return irdma_refuse(s, command, CQP_INVALID_STATE, "key 0x%x exists, "
                            "or all %d do", stag, IRDMA_MAX_MRS);
    }
    key->region = *region;
    return CQP_OK;
}

uint32_t irdma_alloc_stag(Irdma *s, IrdmaCommand *command)
{
    return add_key(s, command,
                   ARRAY_FIELD_EX64(command->q, HDR, STAG_MR) ?
                       ROCE_KEY_FAST_REGION :
                   ARRAY_FIELD_EX64(command->q, HDR, STAG_MWTYPE) ?
                       ROCE_KEY_WINDOW_1 : ROCE_KEY_WINDOW_2,
                   &(RoceRegion) { });
}

uint32_t irdma_register_mr(Irdma *s, IrdmaCommand *command)
{
    const uint64_t *q = command->q;
    RoceRegion region = {
        .start = q[R_CQP_STAG_VA],
        .length = ARRAY_FIELD_EX64(q, CQP_STAG_SIZE, LENGTH),
        .access = irdma_access(q[R_HDR],
                               ARRAY_FIELD_EX64(q, HDR, STAG_REMOTE_ATOMIC_EN)),
    };

    if (!region.length) {
        /* irdma_get_dma_mr(): addresses are the bus's own. */
        region = (RoceRegion) { .length = UINT64_MAX, .access = region.access };
    } else if (!irdma_region_pages(&region, q[R_HDR], q[R_CQP_BUFFER],
                                   ARRAY_FIELD_EX64(q, CQP_FIRST_PBLE,
                                                    INDEX))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its page size or depth is not valid");
    }
    if (!ARRAY_FIELD_EX64(q, HDR, STAG_VABASEDTO)) {
        region.start = 0;
    }
    return add_key(s, command, ROCE_KEY_REGION, &region);
}

uint32_t irdma_dealloc_stag(Irdma *s, IrdmaCommand *command)
{
    uint32_t stag = ARRAY_FIELD_EX64(command->q, CQP_STAG, STAG);
    RoceKey *key = roce_key_find(&s->adapter.engine, stag);

    if (!key) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "there is no key 0x%x", stag);
    }
    if (!roce_key_remove(&s->adapter.engine, key)) {
        return irdma_decline(s, command, CQP_INVALID_STATE,
                             "windows are bound to its key");
    }
    return CQP_OK;
}
