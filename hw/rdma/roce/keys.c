/*
 * Memory keys: regions, windows, and access through them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "engine.h"

#define ACCESS_REMOTE (ROCE_ACCESS_REMOTE_READ | ROCE_ACCESS_REMOTE_WRITE | \
                       ROCE_ACCESS_REMOTE_ATOMIC)

static gpointer index_of(uint32_t key)
{
    return GUINT_TO_POINTER(key >> ROCE_KEY_TAG_BITS);
}

static bool is_window(const RoceKey *key)
{
    return key->kind == ROCE_KEY_WINDOW_1 || key->kind == ROCE_KEY_WINDOW_2;
}

RoceKey *roce_key_find(RoceEngine *engine, uint32_t key)
{
    return g_hash_table_lookup(engine->keys, index_of(key));
}

RoceKey *roce_key_add(RoceEngine *engine, uint32_t number, uint32_t pd,
                      RoceKeyKind kind)
{
    RoceKey *key;

    if (roce_key_find(engine, number)) {
        return NULL;
    }
    key = g_new(RoceKey, 1);
    *key = (RoceKey) { number, pd, kind, .valid = kind == ROCE_KEY_REGION };
    g_hash_table_insert(engine->keys, index_of(number), key);
    return key;
}

static void invalidate(RoceKey *key)
{
    if (key->parent) {
        key->parent->windows--;
    }
    if (key->qp) {
        key->qp->windows--;
    }
    key->parent = NULL;
    key->qp = NULL;
    key->valid = false;
}

bool roce_key_remove(RoceEngine *engine, RoceKey *key)
{
    if (key->windows) {
        return false;
    }
    invalidate(key);
    return g_hash_table_remove(engine->keys, index_of(key->key));
}

void roce_keys_clear(RoceEngine *engine)
{
    g_hash_table_remove_all(engine->keys);
}

void roce_unbind_windows(RoceQp *qp)
{
    GHashTableIter keys;
    gpointer key;

    g_hash_table_iter_init(&keys, qp->engine->keys);
    while (qp->windows && g_hash_table_iter_next(&keys, NULL, &key)) {
        if (((RoceKey *)key)->qp == qp) {
            invalidate(key);
        }
    }
}

static RoceError find_owned(RoceQp *qp, uint32_t pd, uint32_t number,
                            RoceKey **key)
{
    *key = roce_key_find(qp->engine, number);
    return !*key ? ROCE_ERROR_KEY_UNALLOCATED :
           (*key)->pd != pd ? ROCE_ERROR_KEY_PD : ROCE_OK;
}

static RoceError find_valid(RoceQp *qp, uint32_t pd, uint32_t number,
                            RoceKey **key)
{
    RoceError error = find_owned(qp, pd, number, key);

    return error ? error :
           !(*key)->valid ? ROCE_ERROR_KEY_INVALID :
           (*key)->key != number ? ROCE_ERROR_KEY_TAG :
           (*key)->qp && (*key)->qp != qp ? ROCE_ERROR_KEY_QP : ROCE_OK;
}

static bool covers(const RoceRegion *region, uint64_t start, uint64_t length)
{
    return start >= region->start && length <= region->length &&
           start - region->start <= region->length - length;
}

static RoceError find_region(RoceQp *qp, uint32_t pd, const RoceSge *sge,
                             unsigned access, const RoceRegion **region)
{
    static const RoceRegion all_memory = { .length = UINT64_MAX };
    bool remote = access & ACCESS_REMOTE;
    RoceError error;
    RoceKey *key;

    if (sge->address + sge->length - 1 < sge->address) {
        return ROCE_ERROR_KEY_WRAP;
    }
    if (!sge->key && !remote) {
        *region = &all_memory;
        return qp->privileged ? ROCE_OK : ROCE_ERROR_PRIVILEGE;
    }
    error = find_valid(qp, pd, sge->key, &key);
    if (error) {
        return error;
    }
    *region = &key->region;
    if (access & ~key->region.access || (is_window(key) && !remote)) {
        return ROCE_ERROR_KEY_RIGHTS;
    }
    return covers(*region, sge->address, sge->length) ? ROCE_OK :
                                                        ROCE_ERROR_KEY_BOUNDS;
}

bool roce_pages_access(RoceEngine *engine, const RocePages *pages,
                       uint64_t offset, void *data, size_t len, bool write)
{
    uint64_t page_size = BIT_ULL(pages->shift);

    if (!pages->levels) {
        return engine->host->dma(engine->opaque,
                                 rdma_address(pages->root, offset), data, len,
                                 write);
    }
    while (len) {
        uint64_t within = offset & (page_size - 1), page;
        size_t piece = MIN(len, page_size - within);

        if (!engine->front->find_page(engine->opaque, pages,
                                      offset >> pages->shift, &page) ||
            !engine->host->dma(engine->opaque, rdma_address(page, within), data,
                               piece, write)) {
            return false;
        }
        data += piece;
        offset += piece;
        len -= piece;
    }
    return true;
}

/* No key is needed for no bytes. */
RoceError roce_memory_check(RoceQp *qp, uint32_t pd, const RoceSge *sge,
                            unsigned access)
{
    const RoceRegion *region;

    return sge->length ? find_region(qp, pd, sge, access, &region) : ROCE_OK;
}

RoceError roce_memory_access(RoceQp *qp, uint32_t pd, const RoceSge *sge,
                             unsigned access, void *data, bool write)
{
    const RoceRegion *region;
    RoceError error;

    if (!sge->length) {
        return ROCE_OK;
    }
    error = find_region(qp, pd, sge, access, &region);
    if (!error &&
        !roce_pages_access(qp->engine, &region->pages,
                           region->offset + sge->address - region->start, data,
                           sge->length, write)) {
        return ROCE_ERROR_DMA;
    }
    return error;
}

uint64_t roce_buffer_length(const RoceBuffer *buffer)
{
    uint64_t length = 0;

    for (int i = 0; i < buffer->count; i++) {
        length += buffer->sges[i].length;
    }
    return length;
}

RoceError roce_buffer_access(RoceQp *qp, uint32_t pd, const RoceBuffer *buffer,
                             uint32_t offset, void *data, uint32_t len,
                             bool write)
{
    unsigned access = write ? ROCE_ACCESS_LOCAL_WRITE : 0;
    RoceError error = ROCE_OK;

    for (int i = 0; i < buffer->count && len && !error; i++) {
        RoceSge piece = buffer->sges[i];

        if (offset >= piece.length) {
            offset -= piece.length;
            continue;
        }
        piece.address += offset;
        piece.length = MIN(len, piece.length - offset);
        if (data) {
            error = roce_memory_access(qp, pd, &piece, access, data, write);
            data += piece.length;
        } else {
            error = roce_memory_check(qp, pd, &piece, access);
        }
        len -= piece.length;
        offset = 0;
    }
    return error;
}

static RoceError check_parent(const RoceKey *parent, const RoceRegion *wanted)
{
    if (is_window(parent)) {
        return ROCE_ERROR_BIND_KIND;
    }
    if (!(parent->region.access & ROCE_ACCESS_BIND)) {
        return ROCE_ERROR_BIND_DISABLED;
    }
    if (wanted->access & ~ROCE_ACCESS_REMOTE_READ &&
        !(parent->region.access & ROCE_ACCESS_LOCAL_WRITE)) {
        return ROCE_ERROR_BIND_RIGHTS;
    }
    return covers(&parent->region, wanted->start, wanted->length) ?
           ROCE_OK : ROCE_ERROR_BIND_BOUNDS;
}

RoceError roce_key_bind(RoceQp *qp, const RoceSend *send)
{
    const RoceRegion *wanted = &send->region;
    RoceKey *window, *parent;
    RoceError error = find_owned(qp, qp->pd, send->key, &window);

    if (error || window->kind != send->window) {
        return error ?: ROCE_ERROR_BIND_KIND;
    }
    if (window->kind == ROCE_KEY_WINDOW_2 && window->valid) {
        return ROCE_ERROR_BIND_IN_USE;
    }
    if (window->kind == ROCE_KEY_WINDOW_1 && !wanted->length) {
        invalidate(window);
        return ROCE_OK;
    }
    error = find_valid(qp, qp->pd, send->parent_key, &parent) ?:
            check_parent(parent, wanted);
    if (error) {
        return error;
    }

    invalidate(window);
    window->key = send->key;
    window->valid = true;
    window->region = (RoceRegion) {
        .start = send->zero_based ? 0 : wanted->start,
        .length = wanted->length,
        .access = wanted->access & ACCESS_REMOTE,
        .pages = parent->region.pages,
        .offset = parent->region.offset + wanted->start - parent->region.start,
    };
    window->parent = parent;
    parent->windows++;
    if (window->kind == ROCE_KEY_WINDOW_2) {
        window->qp = qp;
        qp->windows++;
    }
    qp->engine->counters[ROCE_BINDS]++;
    return ROCE_OK;
}

RoceError roce_key_register(RoceQp *qp, const RoceSend *send)
{
    RoceKey *key;
    RoceError error = find_owned(qp, qp->pd, send->key, &key);

    if (!qp->privileged) {
        return ROCE_ERROR_PRIVILEGE;
    }
    if (error || key->kind != ROCE_KEY_FAST_REGION) {
        return error ?: ROCE_ERROR_REGISTER_KIND;
    }
    if (key->valid) {
        return ROCE_ERROR_REGISTER_IN_USE;
    }
    key->key = send->key;
    key->region = send->region;
    key->valid = true;
    qp->engine->counters[ROCE_FAST_REGISTRATIONS]++;
    return ROCE_OK;
}

/* A key that is already invalid can be invalidated again. */
RoceError roce_key_invalidate(RoceQp *qp, uint32_t number)
{
    RoceKey *key;
    RoceError error = find_valid(qp, qp->pd, number, &key);

    if (error && error != ROCE_ERROR_KEY_INVALID) {
        return error;
    }
    if (key->kind == ROCE_KEY_REGION || key->kind == ROCE_KEY_WINDOW_1) {
        return ROCE_ERROR_INVALIDATE_KIND;
    }
    if (key->windows) {
        return ROCE_ERROR_INVALIDATE_PARENT;
    }
    invalidate(key);
    qp->engine->counters[ROCE_INVALIDATIONS]++;
    return ROCE_OK;
}
