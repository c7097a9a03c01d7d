/*
 * Makes and breaks rdma_cm connections, and checks the bytes that each carries
 *
 * Messages go to and fro, and the end that gets the last one disconnects. That
 * is the client and the server in turn.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <rdma/rdma_verbs.h>
#include "endpoint.h"

#define PORT            "7472"
#define LONGEST         6000
#define MOST_MESSAGES   3
/* For one connection. A lost request is repeated after some seconds. */
#define PATIENCE        180

static uint8_t buffers[MOST_MESSAGES][LONGEST];
static bool server;

static void await_message(struct rdma_cm_id *id, int index, size_t length,
                          uint64_t seed)
{
    uint8_t expected[LONGEST];
    struct ibv_wc wc;

    REQUIRE_EQUAL(rdma_get_recv_comp(id, &wc), 1);
    REQUIRE_EQUAL(wc.status, IBV_WC_SUCCESS);
    REQUIRE_EQUAL(wc.byte_len, length);
    fill_random(expected, length, seed);
    REQUIRE(!memcmp(buffers[index], expected, length));
}

static void converse(struct rdma_cm_id *id, int messages, uint64_t *random)
{
    struct ibv_mr *mr = rdma_reg_msgs(id, buffers, sizeof(buffers));
    struct pollfd event = { .fd = id->channel->fd, .events = POLLIN };
    bool ours = server;

    REQUIRE(mr);
    memset(buffers, 0, sizeof(buffers));
    for (int i = !server; i < messages; i += 2) {
        REQUIRE(!rdma_post_recv(id, NULL, buffers[i], LONGEST, mr));
    }
    REQUIRE(!(server ? rdma_accept(id, NULL) : rdma_connect(id, NULL)));
    for (int i = 0; i < messages; i++) {
        size_t length = 1 + next_random(random) % LONGEST;
        uint64_t seed = next_random(random);

        ours = !ours;
        if (ours) {
            fill_random(buffers[i], length, seed);
            REQUIRE(!rdma_post_send(id, NULL, buffers[i], length, mr, 0));
        } else {
            await_message(id, i, length, seed);
        }
    }
    if (ours) {
        REQUIRE_EQUAL(poll(&event, 1, -1), 1);
    }
    REQUIRE(!rdma_disconnect(id));
    REQUIRE_EQUAL(id->event->event, RDMA_CM_EVENT_DISCONNECTED);
    rdma_destroy_qp(id);
    REQUIRE(!rdma_dereg_mr(mr));
    REQUIRE(!rdma_destroy_id(id));
}

static struct rdma_cm_id *create_endpoint(struct rdma_addrinfo *info)
{
    struct ibv_qp_init_attr init = {
        .cap = { MOST_MESSAGES, MOST_MESSAGES, 1, 1, 0 },
    };
    struct rdma_cm_id *id;

    REQUIRE(!rdma_create_ep(&id, info, NULL, &init));
    return id;
}

int main(int argc, char **argv)
{
    struct rdma_addrinfo *info, hints = { .ai_port_space = RDMA_PS_TCP };
    struct rdma_cm_id *listener = NULL, *id;
    uint64_t random;
    int count;

    if (argc != 5) {
        errx(2, "usage: cm-churn server|client SERVERS-ADDRESS COUNT SEED");
    }
    server = !strcmp(argv[1], "server");
    count = parse_number(argv[3], 1, INT32_MAX);
    random = parse_number(argv[4], 0, UINT32_MAX);
    hints.ai_flags = server ? RAI_PASSIVE : 0;
    REQUIRE(!rdma_getaddrinfo(argv[2], PORT, &hints, &info));
    if (server) {
        listener = create_endpoint(info);
        REQUIRE(!rdma_listen(listener, 1));
    }
    for (int i = 0; i < count; i++) {
        alarm(PATIENCE);
        if (server) {
            REQUIRE(!rdma_get_request(listener, &id));
        } else {
            id = create_endpoint(info);
        }
        converse(id, MOST_MESSAGES - i % 2, &random);
    }
    return 0;
}
