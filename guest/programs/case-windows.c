/*
 * Memory windows of both types
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "verbs-case.h"

#define START   5000
#define LENGTH  9000

static void post(struct ibv_qp *qp, struct ibv_send_wr *request)
{
    struct ibv_send_wr *bad;

    request->send_flags = IBV_SEND_SIGNALED;
    REQUIRE_EQUAL(ibv_post_send(qp, request, &bad), 0);
}

static void bind(Endpoint *end, struct ibv_qp *qp, struct ibv_mw *mw,
                 struct ibv_mr *mr, size_t length)
{
    struct ibv_mw_bind type1 = {
        .send_flags = IBV_SEND_SIGNALED,
        .bind_info = {
            mr, (uintptr_t)end->memory + START, length, IBV_ACCESS_REMOTE_WRITE,
        },
    };
    struct ibv_send_wr type2 = {
        .opcode = IBV_WR_BIND_MW,
        .bind_mw = { mw, ibv_inc_rkey(mw->rkey), type1.bind_info },
    };

    if (mw->type == IBV_MW_TYPE_1) {
        REQUIRE_EQUAL(ibv_bind_mw(qp, mw, &type1), 0);
    } else {
        post(qp, &type2);
        mw->rkey = type2.bind_mw.rkey;
    }
    expect_completion(end, 0, IBV_WC_SUCCESS);
}

/* Type 1 ends by a bind of no bytes, and type 2 by the peer's send. */
static void revoke(Endpoint *end, struct ibv_qp *qp, struct ibv_mw *mw,
                   struct ibv_mr *mr)
{
    struct ibv_sge sge = case_sge(end, 0, 1);
    struct ibv_wc wc;

    if (mw->type == IBV_MW_TYPE_1) {
        bind(end, qp, mw, mr, 0);
    } else if (end->server) {
        post(qp, &(struct ibv_send_wr) {
            .sg_list = &sge,
            .num_sge = 1,
            .opcode = IBV_WR_SEND_WITH_INV,
            .invalidate_rkey = end->remote_key,
        });
        expect_completion(end, 0, IBV_WC_SUCCESS);
    } else {
        post_receive(end, qp, 0, CASE_MEMORY - 1, 1);
        wc = expect_completion(end, 0, IBV_WC_SUCCESS);
        REQUIRE(wc.wc_flags & IBV_WC_WITH_INV);
        REQUIRE_EQUAL(wc.invalidated_rkey, mw->rkey);
    }
}

/* The region itself allows no remote access. */
static void use_window(Endpoint *end, enum ibv_mw_type type, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);
    struct ibv_mr *mr = ibv_reg_mr(end->pd, end->memory, CASE_MEMORY,
                                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    struct ibv_mw *mw = ibv_alloc_mw(end->pd, type);

    REQUIRE(mr && mw);
    bind(end, qp, mw, mr, LENGTH);
    end->remote_key = endpoint_swap(end, mw->rkey);
    if (end->server) {
        post_write(end, qp, 1, START, LENGTH);
        expect_completion(end, 1, IBV_WC_SUCCESS);
    }
    endpoint_meet(end);
    REQUIRE(holds_clients_data(end, START, START, LENGTH));
    REQUIRE(end->server || (is_untouched(end, 0, START) &&
                            is_untouched(end, START + LENGTH, START)));
    if (!control) {
        revoke(end, qp, mw, mr);
    }
    endpoint_meet(end);
    if (end->server) {
        post_write(end, qp, 2, START, 1);
        expect_completion(end, 2, control ? IBV_WC_SUCCESS :
                                            IBV_WC_REM_ACCESS_ERR);
    }
}

void window_type_1(Endpoint *end, bool control)
{
    use_window(end, IBV_MW_TYPE_1, control);
}

void window_type_2(Endpoint *end, bool control)
{
    use_window(end, IBV_MW_TYPE_2, control);
}
