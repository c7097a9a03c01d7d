/*
 * Two RoCEv2 engines back to back, on a wire that misbehaves to order
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "roce-rig.h"

#define PAGE_SHIFT  12
#define MAX_ROUNDS  1000000

static End *peer_of(End *end)
{
    return &end->rig->ends[end == end->rig->ends];
}

static int64_t now(void *opaque)
{
    return ((End *)opaque)->rig->now;
}

static bool dma(void *opaque, uint64_t address, void *data, size_t len,
                bool write)
{
    uint8_t *memory = ((End *)opaque)->memory + address;

    if (address > RIG_MEMORY || len > RIG_MEMORY - address) {
        return false;
    }
    memcpy(write ? memory : data, write ? data : memory, len);
    return true;
}

static bool has_room(void *opaque, const uint8_t *mac, bool is_connected)
{
    return !((End *)opaque)->rig->blocked;
}

static bool befalls(Rig *rig)
{
    return g_rand_double(rig->random) < rig->misfortune;
}

static void send_frame(void *opaque, const uint8_t *frame, size_t len)
{
    Rig *rig = ((End *)opaque)->rig;
    GQueue *inbox = &peer_of(opaque)->inbox;

    for (int copies = befalls(rig) ? 0 : 1 + befalls(rig); copies; copies--) {
        int ahead = befalls(rig) ? g_rand_int_range(rig->random, 1, 6) : 0;

        g_queue_push_nth(inbox, g_bytes_new(frame, len),
                         MAX((int)inbox->length - ahead, 0));
    }
}

static uint8_t *place(void *opaque, const uint8_t *mac, size_t len)
{
    return NULL;
}

static WireCall call(void *opaque, const uint8_t *mac)
{
    return (WireCall) { .peer = !peer_of(opaque)->is_dead };
}

static bool call_has_ended(void *opaque, WireCall which)
{
    return !peer_of(opaque)->is_away || peer_of(opaque)->is_dead;
}

static const RoceHost host = {
    now, dma, has_room, send_frame, place, call, call_has_ended,
};

static bool fetch_send(void *opaque, RoceQp *qp, RoceSend *send)
{
    g_autofree RoceSend *next = g_queue_pop_head(&((End *)opaque)->sends);

    if (next) {
        *send = *next;
    }
    return next;
}

static bool fetch_receive(void *opaque, RoceQp *qp, RoceReceive *receive)
{
    g_autofree RoceReceive *next = g_queue_pop_head(&((End *)opaque)->receives);

    if (next) {
        *receive = *next;
    }
    return next;
}

static void sent(void *opaque, RoceQp *qp, const RoceSend *send)
{
    End *end = opaque;

    g_assert_cmpuint(send->cookie, ==, end->sent);
    end->sent++;
}

static void received(void *opaque, RoceQp *qp, const RoceReceive *receive,
                     const RoceArrival *arrival)
{
    End *end = opaque;

    g_assert_cmpuint(receive->cookie, ==, end->received);
    end->received++;
    end->arrival = *arrival;
}

static void failed(void *opaque, RoceQp *qp, RoceError error, RoceSide side)
{
    End *end = opaque;

    g_assert_cmpint(end->error, ==, ROCE_OK);
    end->error = error;
    end->side = side;
}

static void drained(void *opaque, RoceQp *qp)
{
    ((End *)opaque)->drained = true;
}

static bool find_page(void *opaque, const RocePages *pages, uint64_t index,
                      uint64_t *address)
{
    *address = RIG_MEMORY - ((index + 1) << PAGE_SHIFT);
    return true;
}

static unsigned find_group(void *opaque, const RocePath *path, uint32_t *qps)
{
    return 0;
}

static const RoceFrontEnd front = {
    fetch_send, fetch_receive, sent, received, failed, drained, find_page,
    find_group,
};

static const RocePages all_pages = { .levels = 1, .shift = PAGE_SHIFT };

static void open_end(Rig *rig, int index, uint32_t psn, bool ipv4)
{
    const unsigned remote = ROCE_ACCESS_REMOTE_READ | ROCE_ACCESS_REMOTE_WRITE |
                            ROCE_ACCESS_REMOTE_ATOMIC;
    End *end = &rig->ends[index];

    end->rig = rig;
    end->memory = g_malloc0(RIG_MEMORY);
    roce_init(&end->engine, &host, &front, end, RIG_WINDOW);
    roce_key_add(&end->engine, RIG_KEY, RIG_PD, ROCE_KEY_REGION)->region =
        (RoceRegion) {
            .length = RIG_MEMORY,
            .access = remote | ROCE_ACCESS_LOCAL_WRITE | ROCE_ACCESS_BIND,
            .pages = all_pages,
        };
    end->qp = (RoceQp) {
        .pd = RIG_PD,
        .access = remote,
        .remote_qp = RIG_QP,
        .path = {
            .source_ip[15] = 1 + index,
            .destination_ip[15] = 2 - index,
            .ipv4 = ipv4,
            .has_vlan = !ipv4,
        },
        .max_reads = 4,
        .retry_limit = 7,
        .rnr_retry_limit = ROCE_RNR_FOREVER,
        .rnr_timer = 12,
        .timeout = RIG_TIMEOUT,
    };
    roce_qp_add(&end->engine, &end->qp, RIG_QP, false);
    roce_qp_start_receiving(&end->qp, psn, RIG_MTU);
    roce_qp_start_sending(&end->qp, psn);
}

Rig *rig_new(uint32_t seed, uint32_t psn, bool ipv4)
{
    Rig *rig = g_new0(Rig, 1);

    rig->random = g_rand_new_with_seed(seed);
    open_end(rig, 0, psn, ipv4);
    open_end(rig, 1, psn, ipv4);
    return rig;
}

void rig_free(Rig *rig)
{
    rig->blocked = true;
    for (End *end = rig->ends; end < rig->ends + 2; end++) {
        roce_qp_remove(&end->qp);
        roce_destroy(&end->engine);
        g_queue_clear_full(&end->sends, g_free);
        g_queue_clear_full(&end->receives, g_free);
        g_queue_clear_full(&end->inbox, (GDestroyNotify)g_bytes_unref);
        g_free(end->memory);
    }
    g_rand_free(rig->random);
    g_free(rig);
}

/* Batches vary in size, as they do on a socket. */
static bool take_turn(End *end)
{
    if (end->is_away) {
        return false;
    }
    for (int left = g_rand_int_range(end->rig->random, 1, 20);
         left && end->inbox.length; left--) {
        g_autoptr(GBytes) frame = g_queue_pop_head(&end->inbox);

        g_assert_true(roce_receive(&end->engine, g_bytes_get_data(frame, NULL),
                                   g_bytes_get_size(frame)));
    }
    return roce_work(&end->engine) || end->inbox.length ||
           (peer_of(end)->inbox.length && !peer_of(end)->is_away);
}

void rig_settle(Rig *rig)
{
    for (int i = 0; i < 2; i++) {
        roce_qp_doorbell(&rig->ends[i].qp);
    }
    for (int round = 0; take_turn(&rig->ends[0]) | take_turn(&rig->ends[1]);
         round++) {
        g_assert_cmpint(round, <, MAX_ROUNDS);
    }
}

void rig_run(Rig *rig)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        rig_settle(rig);
        if (!rig->ends[0].qp.deadline && !rig->ends[1].qp.deadline) {
            return;
        }
        rig->now = MIN(rig->ends[0].engine.deadline,
                       rig->ends[1].engine.deadline);
    }
    g_assert_not_reached();
}

void rig_write(End *end, uint64_t address, const void *data, size_t len)
{
    g_assert_true(roce_pages_access(&end->engine, &all_pages, address,
                                    (void *)data, len, true));
}

void rig_read(End *end, uint64_t address, void *data, size_t len)
{
    g_assert_true(roce_pages_access(&end->engine, &all_pages, address, data,
                                    len, false));
}

/* In two pieces, so that packets straddle them. */
static RoceBuffer buffer_at(uint64_t address, uint32_t len)
{
    return (RoceBuffer) { 2, {
        { address, len / 3, RIG_KEY },
        { address + len / 3, len - len / 3, RIG_KEY },
    } };
}

RoceSend *rig_post(End *end, RoceVerb verb, uint64_t local, uint32_t len,
                   uint64_t remote)
{
    RoceSend *send = g_new(RoceSend, 1);

    *send = (RoceSend) {
        .cookie = end->posted[0]++,
        .verb = verb,
        .key = RIG_KEY,
        .address = remote,
        .buffer = buffer_at(local, len),
    };
    g_queue_push_tail(&end->sends, send);
    return send;
}

void rig_post_receive(End *end, uint64_t address, uint32_t len)
{
    RoceReceive receive = {
        .cookie = end->posted[1]++,
        .pd = RIG_PD,
        .buffer = buffer_at(address, len),
    };

    g_queue_push_tail(&end->receives, g_memdup2(&receive, sizeof(receive)));
}
