/*
 * Shows whether each message came by DMA, or inline and by the provider's copy
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "endpoint.h"

#define PAGE            4096
#define CQE_PAYLOAD     32
#define SGE_SIZE        16
/* Each SGE but the last takes so many bytes, and a gap follows it. */
#define PIECE           7
#define STRIDE          100
/* Enough to go twice round the shortest ring, of 64 entries. */
#define ROUNDS          10
#define POLLS           300000

static const size_t lengths[] = { 1, 16, 17, 32, 33, 64, 65 };
static const uint8_t blank[PAGE];

static Endpoint end = ENDPOINT_DEFAULTS;
static bool cqe_inline, rq_inline;
static unsigned cqe_count, rq_count;
static struct ibv_cq_ex *cq;

/*
 * The device knows a page by its physical address, and the provider by its
 * virtual one. With another page mapped at that address, DMA shows in @pinned
 * and the provider's copy in @registered.
 */
static uint8_t *pinned, *registered;
static struct ibv_mr *mr;

static void split_page(void)
{
    const int protection = PROT_READ | PROT_WRITE;
    int file = memfd_create("page", 0);

    REQUIRE(file >= 0 && !ftruncate(file, PAGE));
    pinned = mmap(NULL, PAGE, protection, MAP_SHARED, file, 0);
    registered = mmap(NULL, PAGE, protection, MAP_SHARED, file, 0);
    mr = ibv_reg_mr(end.pd, registered, PAGE, IBV_ACCESS_LOCAL_WRITE);
    REQUIRE(pinned != MAP_FAILED && mr);
    REQUIRE(mmap(registered, PAGE, protection, MAP_FIXED | MAP_PRIVATE |
                 MAP_ANONYMOUS, -1, 0) == registered);
}

static void post_receive(struct ibv_qp *qp, uint64_t id)
{
    struct ibv_sge sges[ENDPOINT_SGES];
    struct ibv_recv_wr *bad, request = { id, NULL, sges, end.receive_sges };

    for (int i = 0; i < end.receive_sges; i++) {
        sges[i] = (struct ibv_sge) {
            (uintptr_t)registered + 1 + i * STRIDE,
            i == end.receive_sges - 1 ? STRIDE : PIECE, mr->lkey,
        };
    }
    REQUIRE_EQUAL(qp->srq ? ibv_post_srq_recv(qp->srq, &request, &bad) :
                            ibv_post_recv(qp, &request, &bad), 0);
}

static void send_message(struct ibv_qp *qp, uint64_t id, size_t len)
{
    struct ibv_sge sge = { (uintptr_t)end.memory, len, end.mr->lkey };
    struct ibv_send_wr *bad, request = {
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = id % 3 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM,
        .send_flags = IBV_SEND_SIGNALED,
    };
    struct ibv_wc wc;

    fill_random(end.memory, len, id);
    REQUIRE_EQUAL(ibv_post_send(qp, &request, &bad), 0);
    REQUIRE(endpoint_poll(&end, &wc, 60));
    REQUIRE_EQUAL(wc.status, IBV_WC_SUCCESS);
}

static struct ibv_wc poll_extended(void)
{
    struct ibv_wc wc;

    for (int polls = 0; ibv_start_poll(cq, &(struct ibv_poll_cq_attr) { });
         polls++) {
        REQUIRE(polls < POLLS);
        usleep(200);
    }
    wc = (struct ibv_wc) {
        .wr_id = cq->wr_id,
        .status = cq->status,
        .byte_len = ibv_wc_read_byte_len(cq),
    };
    ibv_end_poll(cq);
    return wc;
}

static void check_message(struct ibv_qp *qp, uint64_t id, size_t len)
{
    bool in_cqe = cqe_inline && len <= CQE_PAYLOAD;
    bool in_wqe = !in_cqe && rq_inline && !qp->srq &&
                  len <= (size_t)SGE_SIZE * end.receive_sges;
    uint8_t data[STRIDE], expected[PAGE] = { };
    struct ibv_wc wc;

    if (id / ARRAY_SIZE(lengths) % 2) {
        wc = poll_extended();
    } else {
        REQUIRE(endpoint_poll(&end, &wc, 60));
    }
    REQUIRE_EQUAL(wc.status, IBV_WC_SUCCESS);
    REQUIRE_EQUAL(wc.wr_id, id);
    REQUIRE_EQUAL(wc.byte_len, len);

    fill_random(data, len, id);
    for (size_t at = 0; at < len; at++) {
        size_t last = end.receive_sges - 1;
        size_t sge = at / PIECE < last ? at / PIECE : last;

        expected[1 + sge * STRIDE + at - sge * PIECE] = data[at];
    }
    if (memcmp(registered, in_cqe || in_wqe ? expected : blank, PAGE) ||
        memcmp(pinned, in_cqe || in_wqe ? blank : expected, PAGE)) {
        errx(EXIT_FAILURE, "%zu bytes, into %d SGEs of an %s, did not come %s",
             len, end.receive_sges, qp->srq ? "SRQ" : "RQ",
             in_cqe || in_wqe ? "inline" : "by DMA");
    }
    cqe_count += in_cqe;
    rq_count += in_wqe;
}

static void exchange_messages(bool shared, bool receives)
{
    struct ibv_srq_init_attr init = {
        .attr = { ENDPOINT_DEPTH, end.receive_sges, 0 },
    };
    struct ibv_srq *srq = shared ? ibv_create_srq(end.pd, &init) : NULL;
    struct ibv_qp *qp = endpoint_connect(&end, IBV_QPT_RC, srq);

    REQUIRE(srq || !shared);
    for (uint64_t id = 0; id < 2 * ROUNDS * ARRAY_SIZE(lengths); id++) {
        size_t len = lengths[id % ARRAY_SIZE(lengths)];

        if (receives) {
            memset(pinned, 0, PAGE);
            memset(registered, 0, PAGE);
            post_receive(qp, id);
        }
        endpoint_meet(&end);
        if (receives) {
            check_message(qp, id, len);
        } else {
            send_message(qp, id, len);
        }
    }
}

static int usage(void)
{
    fputs("usage: hns-inline [OPTIONS] [SERVER]\n" ENDPOINT_USAGE
          "  -C          expect this end to have CQE inline\n"
          "  -Q          expect it to have RQ inline\n"
          "It prints how many messages must have come each of those ways.\n",
          stderr);
    return 2;
}

int main(int argc, char **argv)
{
    int option;

    while ((option = getopt(argc, argv, ENDPOINT_OPTIONS "CQ")) != -1) {
        cqe_inline |= option == 'C';
        rq_inline |= option == 'Q';
        if (!strchr("CQ", option) && !endpoint_option(&end, option, optarg)) {
            return usage();
        }
    }
    end.server = argv[optind];
    endpoint_open(&end, PAGE);
    split_page();
    cq = ibv_create_cq_ex(end.context, &(struct ibv_cq_init_attr_ex) {
        .cqe = ENDPOINT_DEPTH,
        .wc_flags = IBV_WC_EX_WITH_BYTE_LEN,
    });
    REQUIRE(cq);
    end.cq = ibv_cq_ex_to_cq(cq);
    for (int variant = 0; variant < 8; variant++) {
        end.receive_sges = variant & 1 ? ENDPOINT_SGES : 1;
        exchange_messages(variant & 2, !(variant & 4) == !end.server);
    }
    endpoint_meet(&end);
    printf("%u %u\n", cqe_count, rq_count);
    return 0;
}
