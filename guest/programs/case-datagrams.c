/*
 * UD: buffers that a completion has given back, and multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <string.h>
#include "verbs-case.h"

#define GRH         40
#define SLOT        128
#define RECEIVES    8
#define SEND_ID     RECEIVES
#define SOURCE      (RECEIVES * SLOT)
#define POISON      0xa5
#define JOINS       5000

/* Each end sends to a QP of its own. */
typedef struct Trial {
    Endpoint *end;
    struct ibv_qp *sender, *receiver;
    struct ibv_ah *ah;
    bool returned[RECEIVES];
    int posted, sent, delivered;
} Trial;

static void offer_receives(Trial *t, int count)
{
    for (; count; count--, t->posted++) {
        post_receive(t->end, t->receiver, t->posted, t->posted * SLOT, SLOT);
    }
}

static Trial start(Endpoint *end, int receives)
{
    Trial t = {
        .end = end,
        .sender = endpoint_datagram_qp(end),
        .receiver = endpoint_datagram_qp(end),
        .ah = endpoint_address(end, end->pd),
    };

    offer_receives(&t, receives);
    return t;
}

/* Overwrite each buffer that comes back, as its owner is free to. */
static bool take_completion(Trial *t, double seconds)
{
    struct ibv_wc wc;

    if (!endpoint_poll(t->end, &wc, seconds)) {
        return false;
    }
    if (wc.wr_id == SEND_ID) {
        REQUIRE_EQUAL(wc.status, IBV_WC_SUCCESS);
        t->sent++;
        return true;
    }
    REQUIRE(wc.wr_id < RECEIVES && !t->returned[wc.wr_id]);
    t->returned[wc.wr_id] = true;
    t->delivered += wc.status == IBV_WC_SUCCESS;
    memset(t->end->memory + wc.wr_id * SLOT, POISON, SLOT);
    return true;
}

/* It ends, as no request may complete twice. */
static void take_completions(Trial *t)
{
    bool more;

    do {
        more = take_completion(t, 0.2);
    } while (more);
}

static void send_datagram(Trial *t, size_t len)
{
    struct ibv_sge sge = case_sge(t->end, SOURCE, len);
    struct ibv_send_wr *bad, request = {
        .wr_id = SEND_ID,
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.ud = { t->ah, t->receiver->qp_num },
    };
    int before = t->sent;

    REQUIRE(!ibv_post_send(t->sender, &request, &bad));
    while (t->sent == before) {
        REQUIRE(take_completion(t, CASE_PATIENCE));
    }
    take_completions(t);
}

static void finish(Trial *t, int deliveries)
{
    send_datagram(t, SLOT - GRH);
    while (t->delivered < deliveries) {
        if (!take_completion(t, CASE_PATIENCE)) {
            break;
        }
    }
    for (int i = 0; i < RECEIVES * SLOT; i++) {
        if (t->returned[i / SLOT] && t->end->memory[i] != POISON) {
            errx(EXIT_FAILURE, "receive %d was written after its completion",
                 i / SLOT);
        }
    }
    REQUIRE_EQUAL(t->delivered, deliveries);
    REQUIRE(!ibv_destroy_qp(t->receiver));
}

static void long_datagram(Endpoint *end, bool control)
{
    Trial t = start(end, RECEIVES);

    send_datagram(&t, SLOT - GRH + !control);
    if (control) {
        finish(&t, 2);
    } else {
        /* libhns ends a QP at its first error. */
        finish(&t, is_hns(end) ? 0 : 1);
    }
}

/* irdma flushes a QP that it drains, and more is posted before the poll. */
static void drained_queue(Endpoint *end)
{
    Trial t = start(end, RECEIVES / 2);
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD };
    bool resumed;

    REQUIRE(!ibv_modify_qp(t.receiver, &attr, IBV_QP_STATE));
    offer_receives(&t, RECEIVES / 2);
    take_completions(&t);
    attr.qp_state = IBV_QPS_RTS;
    resumed = !ibv_modify_qp(t.receiver, &attr, IBV_QP_STATE);
    finish(&t, resumed && !t.returned[RECEIVES - 1]);
}

void returned_buffers(Endpoint *end, bool control)
{
    long_datagram(end, control);
    /* hns cannot drain a QP. */
    if (!control && !is_hns(end)) {
        drained_queue(end);
    }
}

/* For two ends on one node, which join and leave at the same time. */
void shared_group(Endpoint *end, bool control)
{
    union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 230, 1, 1, 1 } };
    struct ibv_qp *qp = endpoint_datagram_qp(end);

    group.raw[15] += control && end->server;
    endpoint_meet(end);
    for (int i = 0; i < JOINS; i++) {
        REQUIRE_EQUAL(ibv_attach_mcast(qp, &group, 0), 0);
        REQUIRE_EQUAL(ibv_detach_mcast(qp, &group, 0), 0);
    }
}
