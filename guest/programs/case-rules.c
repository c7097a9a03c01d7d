/*
 * Rules of the verbs that every device keeps
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <poll.h>
#include <string.h>
#include "verbs-case.h"

#define LENGTH          64
#define INLINE_BYTES    48
#define STARVED_SENDS   (2 * ENDPOINT_DEPTH + 3)

static void offer_receive(Endpoint *end, struct ibv_qp *qp, int id)
{
    struct ibv_sge sge = case_sge(end, id * LENGTH, LENGTH);
    struct ibv_recv_wr *bad, request = { id, NULL, &sge, 1 };

    if (!end->server) {
        REQUIRE_EQUAL(qp->srq ? ibv_post_srq_recv(qp->srq, &request, &bad) :
                                ibv_post_recv(qp, &request, &bad), 0);
    }
}

static void starve(Endpoint *end, struct ibv_qp *qp, bool control)
{
    /* Empty when it is new, after a few receives, and once it has wrapped. */
    for (int i = 0; i < STARVED_SENDS; i++) {
        bool is_late = !control && i % (ENDPOINT_DEPTH / 2 + 1) < 2;
        int id = i + (qp->srq ? STARVED_SENDS : 0);

        if (!is_late) {
            offer_receive(end, qp, id);
        }
        endpoint_meet(end);
        if (end->server) {
            post_send(end, qp, id, id * LENGTH, LENGTH);
        }
        if (is_late) {
            endpoint_meet(end);
            expect_no_completion(end);
            REQUIRE(end->server || is_untouched(end, id * LENGTH, LENGTH));
            endpoint_meet(end);
            offer_receive(end, qp, id);
        }
        expect_completion(end, id, IBV_WC_SUCCESS);
        REQUIRE(holds_clients_data(end, id * LENGTH, id * LENGTH, LENGTH));
    }
}

/* A send waits for a receive, and never takes one that was not posted. */
void late_receive(Endpoint *end, bool control)
{
    struct ibv_srq_init_attr init = { .attr = { ENDPOINT_DEPTH, 1, 0 } };
    struct ibv_srq *srq;

    starve(end, endpoint_connect(end, IBV_QPT_RC, NULL), control);
    if (end->device.max_srq) {
        srq = ibv_create_srq(end->pd, &init);
        REQUIRE(srq);
        starve(end, endpoint_connect(end, IBV_QPT_RC, srq), control);
    }
}

static bool is_notified(struct ibv_comp_channel *channel, int milliseconds)
{
    struct pollfd events = { .fd = channel->fd, .events = POLLIN };
    struct ibv_cq *cq;
    void *context;

    if (poll(&events, 1, milliseconds) != 1) {
        return false;
    }
    REQUIRE(!ibv_get_cq_event(channel, &cq, &context));
    ibv_ack_cq_events(cq, 1);
    return true;
}

/* A CQ tells of a completion once for each time that it is armed. */
void notification(Endpoint *end, bool control)
{
    enum { UNARMED = -1, ANY, SOLICITED };
    static const struct {
        int arm;
        bool solicits, notifies;
    } steps[] = {
        { UNARMED, true, false },
        { ANY, false, true },
        { UNARMED, false, false },
        { SOLICITED, false, false },
        { UNARMED, true, true },
        { UNARMED, true, false },
    };
    struct ibv_comp_channel *channel = ibv_create_comp_channel(end->context);
    struct ibv_sge sge = case_sge(end, 0, LENGTH);
    struct ibv_send_wr *bad, send = {
        .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND,
    };
    struct ibv_qp *qp;

    REQUIRE(channel);
    end->cq = ibv_create_cq(end->context, ENDPOINT_DEPTH, NULL, channel, 0);
    REQUIRE(end->cq);
    qp = endpoint_connect(end, IBV_QPT_RC, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        bool due = steps[i].notifies && !control && !end->server;

        if (steps[i].arm != UNARMED && !control && !end->server) {
            REQUIRE(!ibv_req_notify_cq(end->cq, steps[i].arm));
        }
        offer_receive(end, qp, 0);
        endpoint_meet(end);
        send.send_flags = IBV_SEND_SIGNALED |
                          (steps[i].solicits ? IBV_SEND_SOLICITED : 0);
        REQUIRE(!end->server || !ibv_post_send(qp, &send, &bad));
        expect_completion(end, 0, IBV_WC_SUCCESS);
        REQUIRE_EQUAL(is_notified(channel, due ? 1000 * CASE_PATIENCE : 100),
                      due);
    }
}

/* Inline data is gathered from every SGE at the post, and needs no key. */
void inline_gather(Endpoint *end, bool control)
{
    struct ibv_qp *qp;

    end->inline_bytes = INLINE_BYTES;
    qp = endpoint_connect(end, IBV_QPT_RC, NULL);
    for (uint32_t len = 1; len <= INLINE_BYTES; len++) {
        uint8_t copy[INLINE_BYTES];
        uintptr_t from = (uintptr_t)(control ? end->memory : copy);
        uint32_t key = control ? end->mr->lkey : 0, first = (len + 2) / 3;
        struct ibv_sge sges[] = {
            { from, first, key }, { from + first, len - first, key },
        };
        struct ibv_send_wr *bad, send = {
            .wr_id = len,
            .sg_list = sges,
            .num_sge = len > first ? 2 : 1,
            .opcode = IBV_WR_SEND,
            .send_flags = IBV_SEND_SIGNALED | (control ? 0 : IBV_SEND_INLINE),
        };
        struct ibv_wc wc;

        offer_receive(end, qp, len);
        endpoint_meet(end);
        memcpy(copy, end->memory, len);
        REQUIRE(!end->server || !ibv_post_send(qp, &send, &bad));
        explicit_bzero(copy, len);
        wc = expect_completion(end, len, IBV_WC_SUCCESS);
        if (!end->server) {
            REQUIRE_EQUAL(wc.byte_len, len);
            REQUIRE(holds_clients_data(end, len * LENGTH, 0, len));
            REQUIRE(is_untouched(end, len * LENGTH + len, LENGTH - len));
        }
    }
}

static bool can_create_qp(Endpoint *end, struct ibv_qp_cap cap)
{
    struct ibv_qp_init_attr init = {
        .send_cq = end->cq, .recv_cq = end->cq, .cap = cap,
        .qp_type = IBV_QPT_RC,
    };
    struct ibv_qp *qp = ibv_create_qp(end->pd, &init);

    if (qp) {
        REQUIRE(init.cap.max_send_wr >= cap.max_send_wr &&
                init.cap.max_recv_wr >= cap.max_recv_wr &&
                init.cap.max_send_sge >= cap.max_send_sge &&
                init.cap.max_recv_sge >= cap.max_recv_sge);
        REQUIRE(!ibv_destroy_qp(qp));
    }
    return qp;
}

/* What a device advertises can be had, and far more cannot. */
void limits(Endpoint *end, bool control)
{
    uint32_t times = control ? 1 : 64;
    uint32_t requests = times * end->device.max_qp_wr;
    uint32_t sges = times * end->device.max_sge;
    const struct ibv_qp_cap caps[] = {
        { requests, 1, 1, 1, 0 }, { 1, requests, 1, 1, 0 },
        { 1, 1, sges, 1, 0 }, { 1, 1, 1, sges, 0 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
        if (can_create_qp(end, caps[i]) != control) {
            errx(EXIT_FAILURE, "a QP for %u and %u requests, of %u and %u "
                 "SGEs, was %s", caps[i].max_send_wr, caps[i].max_recv_wr,
                 caps[i].max_send_sge, caps[i].max_recv_sge,
                 control ? "refused" : "created");
        }
    }
    /* An object in use cannot be destroyed. */
    if (!control) {
        endpoint_connect(end, IBV_QPT_RC, NULL);
        REQUIRE(ibv_destroy_cq(end->cq));
        REQUIRE(ibv_dealloc_pd(end->pd));
    }
}
