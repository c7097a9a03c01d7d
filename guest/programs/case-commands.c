/*
 * A verb whose command the device fails reports it, and can be tried again
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include "verbs-case.h"

#define LENGTH  4096
#define NONE    (-1)

static struct ibv_mr *region;
static struct ibv_qp *idle_qp;

static bool create_cq(Endpoint *end)
{
    return ibv_create_cq(end->context, 8, NULL, NULL, 0);
}

static bool resize_cq(Endpoint *end)
{
    return !ibv_resize_cq(end->cq, 2 * end->cq->cqe);
}

static bool create_qp(Endpoint *end)
{
    idle_qp = ibv_create_qp(end->pd, &(struct ibv_qp_init_attr) {
        .send_cq = end->cq, .recv_cq = end->cq, .cap = { 1, 1, 1, 1, 0 },
        .qp_type = IBV_QPT_RC,
    });
    return idle_qp;
}

static bool modify_qp(Endpoint *end)
{
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

    (void)end;
    return !ibv_modify_qp(idle_qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                          IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static bool create_srq(Endpoint *end)
{
    struct ibv_srq_init_attr init = { .attr = { 8, 1, 0 } };

    return ibv_create_srq(end->pd, &init);
}

static bool register_region(Endpoint *end)
{
    region = ibv_reg_mr(end->pd, end->memory, LENGTH, IBV_ACCESS_LOCAL_WRITE);
    return region;
}

/* Its pages must stay pinned for as long as the device can reach them. */
static bool deregister_region(Endpoint *end)
{
    (void)end;
    return !ibv_dereg_mr(region);
}

static bool allocate_window(Endpoint *end)
{
    return ibv_alloc_mw(end->pd, IBV_MW_TYPE_1);
}

#define VERB(function, ...) { #function, function, __VA_ARGS__ }

static const struct {
    const char *name;
    bool (*succeeds)(Endpoint *end);
    int irdma_opcode, hns_opcode;
} verbs[] = {
    VERB(create_cq, 0x03, 0x16),
    VERB(resize_cq, 0x04, NONE),
    VERB(create_qp, 0x00, NONE),
    VERB(modify_qp, 0x01, 0x41),
    VERB(create_srq, 0x06, 0x70),
    VERB(register_region, 0x0a, 0x0d),
    VERB(deregister_region, 0x0d, NONE),
    VERB(allocate_window, 0x09, NONE),
};

void failed_commands(Endpoint *end, bool control)
{
    bool hns = is_hns(end);

    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        int opcode = hns ? verbs[i].hns_opcode : verbs[i].irdma_opcode;
        char rule[64];

        if ((verbs[i].succeeds == resize_cq && hns) ||
            (verbs[i].succeeds == create_srq && !end->device.max_srq) ||
            (verbs[i].succeeds == allocate_window &&
             !has_windows(end, IBV_MW_TYPE_1))) {
            continue;
        }
        if (!control && opcode != NONE) {
            snprintf(rule, sizeof(rule), "fault %s-fail,opcode=%d",
                     hns ? "mailbox" : "cqp", opcode);
            ctl(rule);
            if (verbs[i].succeeds(end)) {
                errx(EXIT_FAILURE, "%s succeeded, though its command failed",
                     verbs[i].name);
            }
            ctl("fault clear");
        }
        if (!verbs[i].succeeds(end)) {
            err(EXIT_FAILURE, "%s failed, with no fault", verbs[i].name);
        }
    }
}
