/*
 * Posts receives on an rdma_cm connection, ends it, and counts the flushes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <rdma/rdma_verbs.h>
#include "require.h"

#define RECEIVES    128
#define PORT        "7471"
#define POLLS       5000

static struct rdma_cm_id *open_connection(bool server, const char *address)
{
    struct rdma_addrinfo *info, hints = {
        .ai_flags = server ? RAI_PASSIVE : 0,
        .ai_port_space = RDMA_PS_TCP,
    };
    struct ibv_qp_init_attr init = { .cap = { 1, RECEIVES, 1, 1, 0 } };
    struct rdma_cm_id *id;

    REQUIRE(!rdma_getaddrinfo(address, PORT, &hints, &info));
    REQUIRE(!rdma_create_ep(&id, info, NULL, &init));
    if (server) {
        REQUIRE(!rdma_listen(id, 1));
        REQUIRE(!rdma_get_request(id, &id));
    }
    REQUIRE(!(server ? rdma_accept(id, NULL) : rdma_connect(id, NULL)));
    return id;
}

int main(int argc, char **argv)
{
    static char buffer[64];
    struct rdma_cm_id *id;
    struct ibv_mr *mr;
    struct ibv_wc wc;

    if (argc != 3) {
        errx(2, "usage: cm-flush server|client SERVERS-ADDRESS");
    }
    id = open_connection(!strcmp(argv[1], "server"), argv[2]);
    mr = rdma_reg_msgs(id, buffer, sizeof(buffer));
    REQUIRE(mr);
    for (uintptr_t i = 0; i < RECEIVES; i++) {
        REQUIRE(!rdma_post_recv(id, (void *)i, buffer, sizeof(buffer), mr));
    }
    REQUIRE_EQUAL(ibv_poll_cq(id->recv_cq, 1, &wc), 0);
    REQUIRE(!rdma_disconnect(id));
    for (int i = 0; i < RECEIVES; i++) {
        for (int polls = 0; !ibv_poll_cq(id->recv_cq, 1, &wc); polls++) {
            REQUIRE(polls < POLLS);
            usleep(1000);
        }
        REQUIRE_EQUAL(wc.wr_id, i);
        REQUIRE_EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
    }
    usleep(100 * 1000);
    REQUIRE_EQUAL(ibv_poll_cq(id->recv_cq, 1, &wc), 0);
    return 0;
}
