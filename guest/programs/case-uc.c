/*
 * What an unreliable connection does with a lost packet and a bad key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "verbs-case.h"

/* Many packets at any MTU. */
#define MESSAGE     (64 * 1024)
#define SMALL_SEND  64

void uc_lost_packet(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_UC, NULL);

    if (!end->server) {
        post_receive(end, qp, 1, 0, MESSAGE);
        post_receive(end, qp, 2, MESSAGE, MESSAGE);
    } else if (!control) {
        /* The third middle packet of a UC send. */
        ctl("fault drop,opcode=0x21,nth=3");
    }
    endpoint_meet(end);

    if (end->server) {
        post_send(end, qp, 1, 0, MESSAGE);
        post_send(end, qp, 2, MESSAGE, MESSAGE);
    }
    if (end->server || control) {
        expect_completion(end, 1, IBV_WC_SUCCESS);
        expect_completion(end, 2, IBV_WC_SUCCESS);
        REQUIRE(holds_clients_data(end, 0, 0, 2 * MESSAGE));
    } else {
        /* The second message gets the receive that the first had begun. */
        REQUIRE_EQUAL(expect_completion(end, 1, IBV_WC_SUCCESS).byte_len,
                      MESSAGE);
        REQUIRE(holds_clients_data(end, 0, MESSAGE, MESSAGE));
        REQUIRE(is_untouched(end, MESSAGE, MESSAGE));
    }
}

void uc_bad_rkey(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_UC, NULL);

    if (!end->server) {
        post_receive(end, qp, 2, 0, SMALL_SEND);
    }
    endpoint_meet(end);

    /* The send shows that the receiver is past the write. */
    if (end->server) {
        end->remote_key ^= control ? 0 : 0x100;
        post_write(end, qp, 1, SMALL_SEND, MESSAGE);
        post_send(end, qp, 2, 0, SMALL_SEND);
        expect_completion(end, 1, IBV_WC_SUCCESS);
    }
    expect_completion(end, 2, IBV_WC_SUCCESS);
    REQUIRE_EQUAL(qp_state(qp), IBV_QPS_RTS);
    if (!end->server) {
        size_t written = SMALL_SEND + (control ? MESSAGE : 0);

        REQUIRE(holds_clients_data(end, 0, 0, written));
        REQUIRE(is_untouched(end, written, CASE_MEMORY - written));
    }
}
