/*
 * Keeps traffic going to a peer until it is killed, whatever befalls the peer
 *
 * Writes and reads go by RC for as long as that lasts. Datagrams need no
 * answer, so they also reach a peer that is being reset, or is starting up.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <unistd.h>
#include "endpoint.h"

#define MESSAGE         (64 * 1024)
#define DATAGRAM        200
#define IN_FLIGHT       4
/* Between requests, so that the guests have time for other work. */
#define PAUSE_US        5000
#define LONGEST_LIFE    900

static Endpoint end = ENDPOINT_DEFAULTS;

static bool post(struct ibv_qp *qp, struct ibv_send_wr request, size_t length)
{
    struct ibv_sge sge = { (uintptr_t)end.memory, length, end.mr->lkey };
    struct ibv_send_wr *bad;

    request.wr_id = qp->qp_type;
    request.sg_list = &sge;
    request.num_sge = 1;
    request.send_flags = IBV_SEND_SIGNALED;
    return !ibv_post_send(qp, &request, &bad);
}

static struct ibv_ah *address_of_peer(void)
{
    struct ibv_port_attr port;
    struct ibv_ah_attr address = {
        .grh = { .sgid_index = end.gid_index, .hop_limit = 1 },
        .port_num = 1,
    };
    uint32_t *gid = (uint32_t *)&address.grh.dgid;
    struct ibv_ah *ah;

    REQUIRE(!ibv_query_port(end.context, 1, &port));
    REQUIRE(!ibv_query_gid(end.context, 1, end.gid_index, &address.grh.dgid));
    for (int i = 0; i < 4; i++) {
        gid[i] = endpoint_swap(&end, gid[i]);
    }
    address.dlid = endpoint_swap(&end, port.lid);
    address.is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET;
    ah = ibv_create_ah(end.pd, &address);
    REQUIRE(ah);
    return ah;
}

static void flood(struct ibv_qp *rc, struct ibv_qp *ud)
{
    struct ibv_send_wr datagram = { .opcode = IBV_WR_SEND };
    struct ibv_send_wr transfer = {
        .wr.rdma = { end.remote_memory + MESSAGE, end.remote_key },
    };
    unsigned long transfers = 0, transferred = 0, datagrams = 0, sent = 0;
    bool connected = true;

    datagram.wr.ud.ah = address_of_peer();
    datagram.wr.ud.remote_qpn = endpoint_swap(&end, ud->qp_num);
    for (;; usleep(PAUSE_US)) {
        struct ibv_wc wc;

        if (connected && transfers - transferred < IN_FLIGHT) {
            transfer.opcode = transfers % 2 ? IBV_WR_RDMA_READ :
                                              IBV_WR_RDMA_WRITE;
            transfers += post(rc, transfer, MESSAGE);
        }
        if (datagrams - sent < IN_FLIGHT) {
            datagrams += post(ud, datagram, DATAGRAM);
        }
        while (ibv_poll_cq(end.cq, 1, &wc) > 0) {
            if (wc.wr_id == IBV_QPT_UD) {
                sent++;
            } else if (wc.status) {
                connected = false;
            } else if (++transferred == IN_FLIGHT) {
                puts("flowing");
                fflush(stdout);
            }
        }
    }
}

int main(int argc, char **argv)
{
    struct ibv_qp *rc;
    int option;

    while ((option = getopt(argc, argv, ENDPOINT_OPTIONS)) != -1) {
        if (!endpoint_option(&end, option, optarg)) {
            fputs("usage: verbs-flood [OPTIONS] [SERVER]\n" ENDPOINT_USAGE,
                  stderr);
            return 2;
        }
    }
    end.server = argv[optind];
    alarm(LONGEST_LIFE);
    endpoint_open(&end, 2 * MESSAGE);
    rc = endpoint_connect(&end, IBV_QPT_RC, NULL);
    flood(rc, endpoint_datagram_qp(&end));
}
