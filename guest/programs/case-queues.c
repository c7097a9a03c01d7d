/*
 * Completion queues and SRQs: timestamps, resizing, overflow and limits
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <string.h>
#include <unistd.h>
#include "verbs-case.h"

#define LENGTH      64
#define PAUSE_US    50000

static struct ibv_qp *connect_on(Endpoint *end, struct ibv_cq *cq)
{
    REQUIRE(cq);
    end->cq = cq;
    return endpoint_connect(end, IBV_QPT_RC, NULL);
}

static uint32_t timestamp_of_write(Endpoint *end, struct ibv_qp *qp,
                                   struct ibv_cq_ex *cq)
{
    struct ibv_poll_cq_attr attr = { };
    uint32_t timestamp;

    post_write(end, qp, 1, 0, LENGTH);
    for (int tries = 0; ibv_start_poll(cq, &attr); tries++) {
        REQUIRE(tries < 1000 * CASE_PATIENCE);
        usleep(1000);
    }
    REQUIRE_EQUAL(cq->status, IBV_WC_SUCCESS);
    timestamp = ibv_wc_read_completion_ts(cq);
    ibv_end_poll(cq);
    return timestamp;
}

/* They count nanoseconds, so the guest's own clock brackets their advance. */
void timestamps(Endpoint *end, bool control)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = ENDPOINT_DEPTH,
        .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
    };
    struct ibv_cq_ex *cq = ibv_create_cq_ex(end->context, &attr);
    struct ibv_qp *qp = connect_on(end, ibv_cq_ex_to_cq(cq));
    double before = seconds_now();
    uint32_t first = timestamp_of_write(end, qp, cq), advance;

    usleep(control ? 0 : PAUSE_US);
    advance = timestamp_of_write(end, qp, cq) - first;
    REQUIRE(advance > (control ? 0 : 990 * PAUSE_US));
    REQUIRE(advance < 1.01e9 * (seconds_now() - before));
}

/* Entries in the old ring and in the new one come out in order. */
void cq_resize(Endpoint *end, bool control)
{
    struct ibv_qp *qp = connect_on(end, ibv_create_cq(end->context, 8, NULL,
                                                      NULL, 0));

    for (int round = 0; round < 3; round++) {
        int total = control ? 8 : ENDPOINT_DEPTH;

        for (int id = 0; id < total; id++) {
            post_write(end, qp, id, 0, LENGTH);
            if (id == 3 && !control) {
                usleep(PAUSE_US);
                REQUIRE(!ibv_resize_cq(end->cq, 40 + 100 * round));
            }
        }
        for (int id = 0; id < total; id++) {
            expect_completion(end, id, IBV_WC_SUCCESS);
        }
    }
    expect_no_event(end);
}

void cq_overflow(Endpoint *end, bool control)
{
    struct ibv_cq *roomy = end->cq;
    struct ibv_qp *qp = connect_on(end, ibv_create_cq(end->context, 4, NULL,
                                                      NULL, 0));

    /* A CQ may be longer than was asked for, and longer than one SQ. */
    for (int id = 0; id < (control ? 4 : end->cq->cqe + ENDPOINT_DEPTH - 8);
         id++) {
        if (id && id % ENDPOINT_DEPTH == 0) {
            qp = endpoint_connect(end, IBV_QPT_RC, NULL);
        }
        post_write(end, qp, id, 0, LENGTH);
    }
    if (!control) {
        REQUIRE(expect_event(end, IBV_EVENT_CQ_ERR).element.cq == end->cq);
    }
    for (int id = 0; id < 4; id++) {
        expect_completion(end, id, IBV_WC_SUCCESS);
    }
    expect_no_event(end);
    end->cq = roomy;
}

/* The event comes once, as the third of six leaves fewer than four. */
void srq_limit(Endpoint *end, bool control)
{
    struct ibv_srq_init_attr init = { .attr = { 8, 1, 0 } };
    struct ibv_srq *srq = ibv_create_srq(end->pd, &init);
    struct ibv_srq_attr limit = { .srq_limit = control ? 0 : 4 };
    struct ibv_sge sge = case_sge(end, 0, LENGTH);
    struct ibv_recv_wr *bad, receive = { .sg_list = &sge, .num_sge = 1 };
    struct ibv_qp *qp;

    REQUIRE(srq);
    qp = endpoint_connect(end, IBV_QPT_RC, srq);
    for (receive.wr_id = 0; receive.wr_id < 6; receive.wr_id++) {
        REQUIRE_EQUAL(ibv_post_srq_recv(srq, &receive, &bad), 0);
    }
    REQUIRE(!ibv_modify_srq(srq, &limit, IBV_SRQ_LIMIT));
    for (int id = 0; id < 5; id++) {
        endpoint_meet(end);
        if (end->server) {
            post_send(end, qp, id, 0, LENGTH);
        }
        expect_completion(end, id, IBV_WC_SUCCESS);
        if (!end->server && !control && id == 2) {
            REQUIRE(expect_event(end, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq
                    == srq);
        }
        expect_no_event(end);
    }
}
