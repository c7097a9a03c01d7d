/*
 * The view that hns has of guest memory: regions, tables, records and rings
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"

#define MAX_HOPS        3
#define ADDRESS_BITS    3
/* Of the tables that the driver makes for regions. */
#define PBL_TABLE_SHIFT 14

/* With the hop counts that the model asks for, a queue has one flat list. */
RocePages hns_page_list(const uint8_t *context, HnsField root,
                        HnsField page_size)
{
    return (RocePages) {
        .root = hns_get(context, root) * ROOT_UNIT,
        .levels = 1,
        .shift = HNS_PAGE_SHIFT + hns_get(context, page_size),
    };
}

bool hns_find_page(void *opaque, const RocePages *pages, uint64_t index,
                   uint64_t *address)
{
    *address = pages->root;
    for (int below = pages->levels - 1; below >= 0; below--) {
        unsigned shift = below * (pages->table_shift - ADDRESS_BITS);
        uint64_t entry = rdma_address(*address,
                                      (index >> shift) * sizeof(*address));

        if (!rdma_sim_dma_read(opaque, entry, address, sizeof(*address))) {
            return false;
        }
        le64_to_cpus(address);
        index &= BIT_ULL(shift) - 1;
    }
    return true;
}

/*
 * A re-registration leaves the hop count and the table size stale. If the
 * region began as one page, with no hops, that size was never a table's.
 */
static bool describe_pages(RoceRegion *region, const uint8_t *mpt)
{
    RocePages *pages = &region->pages;
    uint64_t count = hns_get(mpt, MPT_PBL_SIZE);

    *pages = hns_page_list(mpt, MPT_ROOT, MPT_PAGE_SIZE);
    pages->table_shift = hns_get(mpt, MPT_PBL_HOP_NUM) ?
                         HNS_PAGE_SHIFT + hns_get(mpt, MPT_TABLE_SIZE) :
                         PBL_TABLE_SHIFT;
    region->offset = extract64(region->start, 0, pages->shift);
    if (region->length > (count << pages->shift) - region->offset || !count) {
        return false;
    }
    for (pages->levels = 0; count > 1; pages->levels++) {
        count = DIV_ROUND_UP(count, BIT(pages->table_shift - ADDRESS_BITS));
    }
    return pages->levels <= MAX_HOPS;
}

const char *hns_create_mpt(Hns *s, HnsMailbox *mailbox)
{
    const uint8_t *mpt = mailbox->data;
    uint32_t number = hns_get(mpt, MPT_LKEY);
    RoceRegion region = {
        .start = hns_get(mpt, MPT_VA),
        .length = hns_get(mpt, MPT_LEN),
        .access = hns_get(mpt, MPT_LW_EN) * ROCE_ACCESS_LOCAL_WRITE |
                  hns_get(mpt, MPT_RR_EN) * ROCE_ACCESS_REMOTE_READ |
                  hns_get(mpt, MPT_RW_EN) * ROCE_ACCESS_REMOTE_WRITE |
                  hns_get(mpt, MPT_ATOMIC_EN) * ROCE_ACCESS_REMOTE_ATOMIC,
    };
    RoceKey *key;

    if (mailbox->id >= BIT(HNS_MR_BITS) ||
        number >> ROCE_KEY_TAG_BITS != mailbox->id) {
        return "its index is out of range, or is not its key's";
    }
    if (hns_get(mpt, MPT_PA)) {
        region = (RoceRegion) { .length = UINT64_MAX, .access = region.access };
    } else if (!describe_pages(&region, mpt)) {
        return "its pages are too few for its length, or too many";
    }
    key = roce_key_add(&s->adapter.engine, number, hns_get(mpt, MPT_PD),
                       ROCE_KEY_REGION);
    if (!key) {
        return "it exists";
    }
    key->region = region;
    key->valid = hns_get(mpt, MPT_ST) == MPT_ST_VALID;
    g_hash_table_insert(s->mpts, GUINT_TO_POINTER(mailbox->id),
                        g_memdup2(mpt, CONTEXT_SIZE));
    return NULL;
}

const char *hns_query_mpt(Hns *s, HnsMailbox *mailbox)
{
    void *mpt = g_hash_table_lookup(s->mpts, GUINT_TO_POINTER(mailbox->id));

    if (!mpt) {
        return "no such region";
    }
    memcpy(mailbox->data, mpt, CONTEXT_SIZE);
    return NULL;
}

const char *hns_destroy_mpt(Hns *s, HnsMailbox *mailbox)
{
    RoceEngine *engine = &s->adapter.engine;

    if (!g_hash_table_remove(s->mpts, GUINT_TO_POINTER(mailbox->id))) {
        return "no such region";
    }
    roce_key_remove(engine,
                    roce_key_find(engine, mailbox->id << ROCE_KEY_TAG_BITS));
    return NULL;
}

bool hns_read_record(Hns *s, uint64_t record, uint32_t *value)
{
    uint32_t stored;

    if (!(record & RECORD_IN_USE) ||
        !rdma_sim_dma_read(hns_dev(s), record - RECORD_IN_USE, &stored,
                           sizeof(stored))) {
        return false;
    }
    *value = le32_to_cpu(stored);
    return true;
}

bool hns_set_posted(HnsWorkQueue *queue, uint16_t posted)
{
    uint16_t known = queue->posted - queue->done, now = posted - queue->done;

    if (now > known && now <= queue->size) {
        queue->posted = posted;
    }
    return queue->posted == posted;
}

void hns_read_posted(Hns *s, HnsWorkQueue *queue)
{
    uint32_t posted;

    if (hns_read_record(s, queue->record, &posted)) {
        hns_set_posted(queue, posted);
    }
}

bool hns_has_posted(Hns *s, HnsWorkQueue *queue)
{
    if (queue->posted == queue->fetched) {
        hns_read_posted(s, queue);
    }
    return queue->posted != queue->fetched;
}

/* The owner bit is 1 on the first lap, and its word is written last. */
bool hns_ring_push(Hns *s, HnsRing *ring, uint8_t *entry, HnsField owner)
{
    RoceEngine *engine = &s->adapter.engine;
    uint64_t offset = (uint64_t)(ring->produced % ring->size) *
                      ring->entry_size;

    hns_set(entry, owner, !(ring->produced & ring->size));
    if (!roce_pages_access(engine, &ring->pages, offset + 4, entry + 4,
                           ring->entry_size - 4, true) ||
        !roce_pages_access(engine, &ring->pages, offset, entry, 4, true)) {
        /* The place stays free: the driver would never get past a hole. */
        return false;
    }
    ring->produced++;
    return true;
}

/* Software may keep as few bits of the index as tell one lap from the next. */
bool hns_set_consumed(HnsRing *ring, uint32_t index)
{
    uint32_t unread = (ring->produced - index) & (2 * ring->size - 1);

    if (!ring->size || unread > ring->size) {
        return false;
    }
    ring->consumed = ring->produced - unread;
    return true;
}
