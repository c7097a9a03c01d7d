/*
 * Receive queues in and around the error state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <unistd.h>
#include <rdma/ib_user_verbs.h>
#include "verbs-case.h"

#define LENGTH      64
#define RECEIVES    5

static void enter_error_state(struct ibv_qp *qp)
{
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

/*
 * A provider's ibv_post_recv() may fill a shared ring, and never enter the
 * kernel. This always does. Return 0 or an errno.
 */
static int post_through_kernel(Endpoint *end, struct ibv_qp *qp, uint64_t id,
                               int sges)
{
    struct ib_uverbs_post_recv_resp response;
    struct {
        struct ib_uverbs_cmd_hdr header;
        struct {
            uint64_t response;
            uint32_t qp_handle, wr_count, sge_count, wqe_size;
        } post;
        struct ib_uverbs_recv_wr request;
        struct ib_uverbs_sge sges[ENDPOINT_SGES + 1];
    } command = {
        .header = {
            IB_USER_VERBS_CMD_POST_RECV, sizeof(command) / 4,
            sizeof(response) / 4,
        },
        .post = {
            (uintptr_t)&response, qp->handle, 1, sges, sizeof(command.request),
        },
        .request = { .wr_id = id, .num_sge = sges },
    };

    for (int i = 0; i < sges; i++) {
        command.sges[i] = (struct ib_uverbs_sge) {
            (uintptr_t)end->memory + i * LENGTH, LENGTH, end->mr->lkey,
        };
    }
    return write(end->context->cmd_fd, &command, sizeof(command)) < 0 ?
           errno : 0;
}

void flush_on_error(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    for (int i = 0; i < RECEIVES; i++) {
        post_receive(end, qp, i, i * LENGTH, LENGTH);
    }
    if (!control) {
        enter_error_state(qp);
        for (int i = 0; i < RECEIVES; i++) {
            expect_completion(end, i, IBV_WC_WR_FLUSH_ERR);
        }
    }
}

void post_in_error(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);
    struct ibv_wc wc;

    if (!control) {
        enter_error_state(qp);
    }
    REQUIRE_EQUAL(post_through_kernel(end, qp, 7, 1), 0);
    /* At once: it is there by the time the call returns. */
    REQUIRE_EQUAL(ibv_poll_cq(end->cq, 1, &wc), !control);
    if (!control) {
        REQUIRE_EQUAL(wc.wr_id, 7);
        REQUIRE_EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
    }
}

void post_limits(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (!control) {
        REQUIRE_EQUAL(post_through_kernel(end, qp, 0, ENDPOINT_SGES + 1),
                      EINVAL);
    }
    for (int i = 0; i < ENDPOINT_DEPTH; i++) {
        REQUIRE_EQUAL(post_through_kernel(end, qp, i, ENDPOINT_SGES), 0);
    }
    if (!control) {
        REQUIRE_EQUAL(post_through_kernel(end, qp, ENDPOINT_DEPTH, 1), ENOMEM);
    }
}

void bad_lkey(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);
    enum ibv_wc_status error = end->server ? IBV_WC_REM_OP_ERR :
                                             IBV_WC_LOC_PROT_ERR;

    if (!end->server) {
        struct ibv_mr wrong = { .lkey = end->mr->lkey ^ (control ? 0 : 0x100) };
        Endpoint receiver = *end;

        receiver.mr = &wrong;
        post_receive(&receiver, qp, 1, 0, LENGTH);
    }
    endpoint_meet(end);
    if (end->server) {
        post_send(end, qp, 1, 0, LENGTH);
    }
    expect_completion(end, 1, control ? IBV_WC_SUCCESS : error);
    endpoint_meet(end);
    REQUIRE_EQUAL(qp_state(qp), control ? IBV_QPS_RTS : IBV_QPS_ERR);
    if (!end->server) {
        REQUIRE(control ? holds_clients_data(end, 0, 0, LENGTH) :
                          is_untouched(end, 0, LENGTH));
    }
}

/* The control's QP has a receive queue of its own. */
void srq_last_wqe(Endpoint *end, bool control)
{
    struct ibv_srq_init_attr init = { .attr = { RECEIVES, 1, 0 } };
    struct ibv_srq *srq = ibv_create_srq(end->pd, &init);
    struct ibv_qp *qp;

    REQUIRE(srq);
    qp = endpoint_connect(end, IBV_QPT_RC, control ? NULL : srq);
    enter_error_state(qp);
    if (!control) {
        REQUIRE(expect_event(end, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp ==
                qp);
    }
    expect_no_event(end);
}
