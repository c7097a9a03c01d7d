/*
 * Runs one error case between two nodes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include "verbs-case.h"

#define HIP09 0xa226

static const struct {
    const char *name;
    Case *run;
} cases[] = {
    { "abort-sdma", abort_sdma },
    { "abort-pio", abort_pio },
    { "link-stays-down", link_stays_down },
    { "pause", pause_between_writes },
    { "lost-replies", lost_replies },
    { "lost-restart", lost_restart },
    { "overtaken-read", overtaken_read },
    { "read-within-send", read_within_send },
    { "flush-on-error", flush_on_error },
    { "post-in-error", post_in_error },
    { "post-limits", post_limits },
    { "bad-lkey", bad_lkey },
    { "srq-last-wqe", srq_last_wqe },
    { "returned-buffers", returned_buffers },
    { "shared-group", shared_group },
    { "uc-lost-packet", uc_lost_packet },
    { "uc-bad-rkey", uc_bad_rkey },
    { "roce-errors", roce_errors },
    { "timestamps", timestamps },
    { "cq-resize", cq_resize },
    { "cq-overflow", cq_overflow },
    { "srq-limit", srq_limit },
    { "window-type-1", window_type_1 },
    { "window-type-2", window_type_2 },
    { "late-receive", late_receive },
    { "notification", notification },
    { "inline-gather", inline_gather },
    { "limits", limits },
    { "failed-commands", failed_commands },
};

static uint8_t clients_data[CASE_MEMORY], servers_data[CASE_MEMORY];

bool is_hns(const Endpoint *end)
{
    return end->device.vendor_part_id == HIP09;
}

bool has_windows(const Endpoint *end, enum ibv_mw_type type)
{
    struct ibv_mw *mw = ibv_alloc_mw(end->pd, type);

    return mw && !ibv_dealloc_mw(mw);
}

struct ibv_sge case_sge(Endpoint *end, size_t offset, size_t len)
{
    return (struct ibv_sge) {
        (uintptr_t)end->memory + offset, len, end->mr->lkey,
    };
}

static void post(Endpoint *end, struct ibv_qp *qp, enum ibv_wr_opcode opcode,
                 uint64_t id, size_t offset, size_t len)
{
    struct ibv_sge sge = case_sge(end, offset, len);
    struct ibv_send_wr *bad, request = {
        .wr_id = id,
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = opcode,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = { end->remote_memory + offset, end->remote_key },
    };

    REQUIRE_EQUAL(ibv_post_send(qp, &request, &bad), 0);
}

void post_send(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
               size_t len)
{
    post(end, qp, IBV_WR_SEND, id, offset, len);
}

void post_write(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
                size_t len)
{
    post(end, qp, IBV_WR_RDMA_WRITE, id, offset, len);
}

void post_read(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
               size_t len)
{
    post(end, qp, IBV_WR_RDMA_READ, id, offset, len);
}

void post_receive(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
                  size_t len)
{
    struct ibv_sge sge = case_sge(end, offset, len);
    struct ibv_recv_wr *bad, request = {
        .wr_id = id,
        .sg_list = &sge,
        .num_sge = 1,
    };

    REQUIRE_EQUAL(ibv_post_recv(qp, &request, &bad), 0);
}

struct ibv_wc expect_completion(Endpoint *end, uint64_t id,
                                enum ibv_wc_status status)
{
    struct ibv_wc wc;

    if (!endpoint_poll(end, &wc, CASE_PATIENCE)) {
        errx(EXIT_FAILURE, "request %d did not complete", (int)id);
    }
    if (wc.wr_id != id || wc.status != status) {
        errx(EXIT_FAILURE, "request %d ended in '%s'; expected %d in '%s'",
             (int)wc.wr_id, ibv_wc_status_str(wc.status), (int)id,
             ibv_wc_status_str(status));
    }
    return wc;
}

void expect_no_completion(Endpoint *end)
{
    struct ibv_wc wc;

    if (endpoint_poll(end, &wc, 0.1)) {
        errx(EXIT_FAILURE, "request %d ended in '%s'; expected nothing",
             (int)wc.wr_id, ibv_wc_status_str(wc.status));
    }
}

static bool has_event(Endpoint *end, int milliseconds)
{
    struct pollfd events = { .fd = end->context->async_fd, .events = POLLIN };

    return poll(&events, 1, milliseconds) == 1;
}

struct ibv_async_event expect_event(Endpoint *end, enum ibv_event_type type)
{
    struct ibv_async_event event;

    REQUIRE(has_event(end, 1000 * CASE_PATIENCE));
    REQUIRE(!ibv_get_async_event(end->context, &event));
    ibv_ack_async_event(&event);
    REQUIRE_EQUAL(event.event_type, type);
    return event;
}

void expect_no_event(Endpoint *end)
{
    REQUIRE(!has_event(end, 100));
}

bool holds_clients_data(Endpoint *end, size_t at, size_t from, size_t len)
{
    return !memcmp(end->memory + at, clients_data + from, len);
}

bool is_untouched(Endpoint *end, size_t at, size_t len)
{
    return !memcmp(end->memory + at, servers_data + at, len);
}

void ctl(const char *arguments)
{
    char command[256];

    snprintf(command, sizeof(command), "hfi-sim-ctl %s", arguments);
    REQUIRE_EQUAL(system(command), 0);
}

static int usage(void)
{
    fputs("usage: verbs-case [OPTIONS] CASE [SERVER]\n" ENDPOINT_USAGE
          "  -c          the control run\n"
          "cases:\n", stderr);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        fprintf(stderr, "  %s\n", cases[i].name);
    }
    return 2;
}

int main(int argc, char **argv)
{
    Endpoint end = ENDPOINT_DEFAULTS;
    bool control = false;
    int option;

    while ((option = getopt(argc, argv, ENDPOINT_OPTIONS "c")) != -1) {
        if (option == 'c') {
            control = true;
        } else if (!endpoint_option(&end, option, optarg)) {
            return usage();
        }
    }
    for (size_t i = 0; optind < argc && i < ARRAY_SIZE(cases); i++) {
        if (!strcmp(argv[optind], cases[i].name)) {
            end.server = argv[optind + 1];
            endpoint_open(&end, CASE_MEMORY);
            fill_random(clients_data, CASE_MEMORY, 1);
            fill_random(servers_data, CASE_MEMORY, 2);
            memcpy(end.memory, end.server ? clients_data : servers_data,
                   CASE_MEMORY);
            cases[i].run(&end, control);
            expect_no_completion(&end);
            endpoint_meet(&end);
            return 0;
        }
    }
    return usage();
}
