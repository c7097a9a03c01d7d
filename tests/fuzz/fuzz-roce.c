/*
 * Fuzzes RoCEv2 packets: two engines work, and get each other's frames
 * rewritten, out of turn, or forged with a good ICRC
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/timer.h"
#include "tests/rdma-unit/roce-rig.h"
#include "input.h"

#define MAX_ACTIONS 200
#define REGION_SIZE (16 * KiB)
#define WINDOW_1    0x2000
#define WINDOW_2    0x3000

enum { POST, POST_RECEIVE, PASS, TAMPER, FORGE, WAIT, BLOCK, DRAIN, ACTIONS };

static Input input;

static uint32_t take_key(void)
{
    static const uint32_t keys[] = { RIG_KEY, WINDOW_1, WINDOW_2 };
    unsigned choice = choose(&input, ARRAY_SIZE(keys) + 1);

    return choice < ARRAY_SIZE(keys) ? keys[choice] : take(&input, 4);
}

/* Mostly inside the region. */
static uint64_t take_extent(void)
{
    return choose(&input, 8) == 1 ? take(&input, 8) :
                                    choose(&input, REGION_SIZE / 2);
}

static void post(End *end)
{
    RoceVerb verb = choose(&input, ROCE_VERB_NOTHING + 1);
    uint64_t local = take_extent();
    uint32_t len = take_extent();
    RoceSend *send = rig_post(end, verb, local, len, take_extent());
    unsigned flags = take(&input, 1);

    send->key = take_key();
    send->immediate = take_key();
    send->has_immediate = flags & 1;
    send->invalidates = flags & 2;
    send->read_fence = flags & 4;
    send->local_fence = flags & 8;
    send->zero_based = flags & 16;
    send->window = flags & 32 ? ROCE_KEY_WINDOW_1 : ROCE_KEY_WINDOW_2;
    send->parent_key = RIG_KEY;
    send->region = (RoceRegion) { local, len, choose(&input, 32) };
    send->remote_qp = RIG_QP;
    send->path = end->qp.path;
    roce_qp_doorbell(&end->qp);
}

/* In a buffer of its own size, so that a read past its end is seen. */
static void give(End *end, const uint8_t *frame, size_t len)
{
    g_autofree uint8_t *copy = g_memdup2(frame, len);
    WirePacket packet = { copy, len };
    WireTransport fields;

    roce_family.transport(&packet, &fields);
    roce_receive(&end->engine, copy, len);
}

static void pass_frame(End *end, bool tamper)
{
    g_autoptr(GBytes) next = g_queue_pop_head(&end->inbox);
    uint8_t frame[ROCE_MAX_FRAME], tag;
    RocePacket packet;
    size_t len;

    if (!next) {
        return;
    }
    len = g_bytes_get_size(next);
    memcpy(frame, g_bytes_get_data(next, NULL), len);
    if (tamper) {
        spoil(&input, frame, MIN(len, 128));
        len -= choose(&input, 4) ? 0 : choose(&input, len);
        if (roce_parse(frame, len, &packet) == ROCE_PARSED) {
            roce_seal(frame, &packet);
        }
        if (choose(&input, 4) == 1) {
            roce_family.corrupt(frame, len, &tag, choose(&input, 128) - 1,
                                choose(&input, 2));
        }
    }
    for (int copies = tamper ? choose(&input, 3) : 1; copies; copies--) {
        give(end, frame, len);
    }
}

static void forge(End *end, const End *peer)
{
    uint8_t frame[ROCE_MAX_FRAME], *payload;
    RoceHeader header = { .qp = RIG_QP, .opcode = take(&input, 1) };
    bool responds = roce_opcode_traits[header.opcode] & ROCE_IS_RESPONSE;
    uint32_t due = responds ? end->qp.requester.unacknowledged :
                              end->qp.responder.expected;
    RocePacket packet;

    header.psn = (due + (int8_t)take(&input, 1)) & ROCE_PSN_MASK;
    header.ack_request = choose(&input, 2);
    header.syndrome = take(&input, 1);
    header.address = take_extent();
    header.key = header.immediate = take_key();
    header.dma_length = take_extent();
    header.length = choose(&input, 2) ? RIG_MTU : choose(&input, 2 * RIG_MTU);
    payload = roce_build(frame, &peer->qp.path, &header, &packet);
    memset(payload, 0xee, header.length);
    give(end, frame, roce_seal(frame, &packet));
}

static void act(Rig *rig, End *end, End *peer)
{
    uint64_t address;

    switch (choose(&input, ACTIONS)) {
    case POST:
        post(end);
        break;
    case POST_RECEIVE:
        address = take_extent();
        rig_post_receive(end, address, take_extent());
        break;
    case PASS:
        for (int count = choose(&input, 16); count; count--) {
            pass_frame(end, false);
        }
        break;
    case TAMPER:
        pass_frame(end, true);
        break;
    case FORGE:
        forge(end, peer);
        break;
    case WAIT:
        rig->now += (int64_t)SCALE_MS << choose(&input, 10);
        break;
    case BLOCK:
        rig->blocked ^= true;
        break;
    case DRAIN:
        if (end->qp.state == ROCE_STATE_RTS) {
            roce_qp_drain(&end->qp);
        } else if (end->qp.state == ROCE_STATE_SQD) {
            roce_qp_resume(&end->qp);
        }
        break;
    }
    if (choose(&input, 4) != 1) {
        roce_work(&end->engine);
    }
}

static void prepare(End *end, bool is_datagram)
{
    roce_key_find(&end->engine, RIG_KEY)->region.length = REGION_SIZE;
    roce_key_add(&end->engine, WINDOW_1, RIG_PD, ROCE_KEY_WINDOW_1);
    roce_key_add(&end->engine, WINDOW_2, RIG_PD, ROCE_KEY_WINDOW_2);
    if (is_datagram) {
        roce_qp_remove(&end->qp);
        end->qp = (RoceQp) { .pd = RIG_PD, .path = end->qp.path };
        roce_qp_add(&end->engine, &end->qp, RIG_QP, true);
        roce_qp_start_receiving(&end->qp, 0, RIG_MTU);
        roce_qp_start_sending(&end->qp, 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Rig) rig = NULL;
    uint8_t beyond[REGION_SIZE];
    unsigned kinds;

    input = (Input) { data, size };
    kinds = take(&input, 1);
    rig = rig_new(0, take(&input, 3), kinds & 1);
    prepare(&rig->ends[0], (kinds & 6) == 6);
    prepare(&rig->ends[1], (kinds & 12) == 12);
    for (int i = 0; i < MAX_ACTIONS && input.left; i++) {
        int side = choose(&input, 2);

        act(rig, &rig->ends[side], &rig->ends[!side]);
    }
    /* No key covers it. */
    for (int i = 0; i < 2; i++) {
        rig_read(&rig->ends[i], REGION_SIZE, beyond, sizeof(beyond));
        g_assert_true(buffer_is_zero(beyond, sizeof(beyond)));
    }
    return 0;
}
