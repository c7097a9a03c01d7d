/*
 * RC transfers across a loss of the sender's link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <unistd.h>
#include "verbs-case.h"

#define SMALL_SEND      64
#define POLL_INTERVAL   10000
#define POLLS           6000

static void set_link(Endpoint *end, bool up)
{
    struct ibv_port_attr port;

    ctl(up ? "link up" : "link down");
    for (int i = 0; i < POLLS; i++) {
        REQUIRE(!ibv_query_port(end->context, 1, &port));
        if (port.state == (up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN)) {
            return;
        }
        usleep(POLL_INTERVAL);
    }
    errx(EXIT_FAILURE, "the port stays %s", ibv_port_state_str(port.state));
}

void abort_sdma(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (end->server) {
        ctl("fault stall");
        post_write(end, qp, 1, 0, CASE_MEMORY);
        REQUIRE_EQUAL(system("await-sdma-queue"), 0);
        if (!control) {
            set_link(end, false);
        }
        ctl("fault clear");
        set_link(end, true);
        expect_completion(end, 1, IBV_WC_SUCCESS);
    }
    endpoint_meet(end);
    REQUIRE(holds_clients_data(end, 0, 0, CASE_MEMORY));
}

void abort_pio(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (!end->server) {
        post_receive(end, qp, 1, 0, SMALL_SEND);
    }
    endpoint_meet(end);
    if (end->server) {
        if (!control) {
            set_link(end, false);
        }
        post_send(end, qp, 1, 0, SMALL_SEND);
        set_link(end, true);
    }
    expect_completion(end, 1, IBV_WC_SUCCESS);
    REQUIRE(holds_clients_data(end, 0, 0, SMALL_SEND));
}

void link_stays_down(Endpoint *end, bool control)
{
    const size_t requests = 4, len = CASE_MEMORY / requests;
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (end->server) {
        set_link(end, control);
        for (size_t i = 0; i < requests; i++) {
            post_write(end, qp, i, i * len, len);
        }
        for (size_t i = 0; i < requests; i++) {
            expect_completion(end, i, control ? IBV_WC_SUCCESS :
                              i ? IBV_WC_WR_FLUSH_ERR : IBV_WC_RETRY_EXC_ERR);
        }
        REQUIRE_EQUAL(qp_state(qp), control ? IBV_QPS_RTS : IBV_QPS_ERR);
        set_link(end, true);
    }
    endpoint_meet(end);
    if (!end->server) {
        REQUIRE(control ? holds_clients_data(end, 0, 0, CASE_MEMORY) :
                          is_untouched(end, 0, CASE_MEMORY));
    }
}

/* For twice as long as a request takes to run out of retries. */
void pause_between_writes(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (end->server) {
        post_write(end, qp, 1, 0, SMALL_SEND);
        expect_completion(end, 1, IBV_WC_SUCCESS);
        usleep(control ? 0 : 2 * 8 * (4UL << end->timeout));
        post_write(end, qp, 2, 0, CASE_MEMORY);
        expect_completion(end, 2, IBV_WC_SUCCESS);
    }
    endpoint_meet(end);
    REQUIRE_EQUAL(qp_state(qp), IBV_QPS_RTS);
    REQUIRE(holds_clients_data(end, 0, 0, CASE_MEMORY));
}
