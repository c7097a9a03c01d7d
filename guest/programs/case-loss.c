/*
 * RC reads while chosen packets are lost or late
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "verbs-case.h"

#define SMALL           64
#define TWO_PACKETS     8192
#define TID_SEGMENT     (256 * 1024)
#define WARM_UP_READS   100

/* The acknowledgement of a write, and the response to the read behind it. */
void lost_replies(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (end->server) {
        if (!control) {
            ctl("fault drop,direction=rx,opcode=0x10-0x11,limit=2");
        }
        post_write(end, qp, 1, 0, SMALL);
        post_read(end, qp, 2, SMALL, SMALL);
        expect_completion(end, 1, IBV_WC_SUCCESS);
        expect_completion(end, 2, IBV_WC_SUCCESS);
        /* Here that means the server's own data. */
        REQUIRE(is_untouched(end, SMALL, SMALL));
        ctl("fault clear");
    }
    endpoint_meet(end);
    REQUIRE(holds_clients_data(end, 0, 0, SMALL));
}

/*
 * An acknowledgement shows that a read's response is lost. It comes right
 * behind a request of the peer's that is out of sequence.
 */
void lost_restart(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (end->server) {
        ctl("fault drop,direction=rx,opcode=0x10,nth=1");
        ctl("fault reorder,direction=rx,opcode=0x11,nth=1,ms=5000");
        if (!control) {
            ctl("fault drop,direction=rx,opcode=0x0a,nth=1");
        }
    } else {
        post_receive(end, qp, 3, SMALL, SMALL);
    }
    endpoint_meet(end);
    if (end->server) {
        post_read(end, qp, 1, 0, SMALL);
        post_send(end, qp, 2, SMALL, SMALL);
    } else {
        expect_completion(end, 3, IBV_WC_SUCCESS);
        post_write(end, qp, 1, 2 * SMALL, SMALL);
        post_write(end, qp, 2, 3 * SMALL, SMALL);
    }
    expect_completion(end, 1, IBV_WC_SUCCESS);
    expect_completion(end, 2, IBV_WC_SUCCESS);
    endpoint_meet(end);
    ctl("fault clear");
    REQUIRE(is_untouched(end, 0, SMALL));
    REQUIRE(is_untouched(end, 2 * SMALL, 2 * SMALL));
}

/* A write overtakes a read's request, and the read's response is lost. */
void overtaken_read(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (!end->server) {
        ctl("fault drop,opcode=0x0d-0x0f,limit=2");
        if (!control) {
            ctl("fault reorder,direction=rx,opcode=0x0c,nth=1,ms=5000");
        }
    }
    endpoint_meet(end);
    if (end->server) {
        post_read(end, qp, 1, 0, TWO_PACKETS);
        post_write(end, qp, 2, TWO_PACKETS, SMALL);
        expect_completion(end, 1, IBV_WC_SUCCESS);
        expect_completion(end, 2, IBV_WC_SUCCESS);
        if (!is_untouched(end, 0, TWO_PACKETS)) {
            errx(EXIT_FAILURE, "the read succeeded without all of its data");
        }
    }
    endpoint_meet(end);
    ctl("fault clear");
    REQUIRE(holds_clients_data(end, TWO_PACKETS, TWO_PACKETS, SMALL));
}

/* hfi1 uses TID RDMA only once the two ends have agreed on it. */
static void await_tid_reads(Endpoint *end, struct ibv_qp *qp)
{
    ctl("fault count,opcode=0xe4");
    for (int i = 0; system("hfi-sim-ctl counters rule-1-hits | grep -qv ^0");
         i++) {
        REQUIRE(i < WARM_UP_READS);
        post_read(end, qp, 1, 0, TID_SEGMENT);
        expect_completion(end, 1, IBV_WC_SUCCESS);
    }
    ctl("fault clear");
}

/* A copy of a TID RDMA read's request arrives between a send's two packets. */
void read_within_send(Endpoint *end, bool control)
{
    struct ibv_qp *qp = endpoint_connect(end, IBV_QPT_RC, NULL);

    if (end->server) {
        await_tid_reads(end, qp);
        ctl("fault duplicate,opcode=0xe4,nth=1");
    }
    endpoint_meet(end);
    if (!end->server) {
        post_receive(end, qp, 3, TID_SEGMENT, TWO_PACKETS);
        if (!control) {
            ctl("fault reorder,direction=rx,opcode=0xe4,nth=2,ms=5000");
        }
    }
    endpoint_meet(end);
    if (end->server) {
        post_read(end, qp, 1, 0, TID_SEGMENT);
        post_send(end, qp, 2, TID_SEGMENT, TWO_PACKETS);
    } else {
        expect_completion(end, 3, IBV_WC_SUCCESS);
    }
    endpoint_meet(end);
    if (end->server) {
        expect_completion(end, 1, IBV_WC_SUCCESS);
        expect_completion(end, 2, IBV_WC_SUCCESS);
    }
    endpoint_meet(end);
    ctl("fault clear");
    REQUIRE(holds_clients_data(end, TID_SEGMENT, TID_SEGMENT, TWO_PACKETS));
}
