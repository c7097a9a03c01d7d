/*
 * How a RoCE device's QPs fail: statuses, events and flushes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include "verbs-case.h"

#define LENGTH          64
#define FIRST_RECEIVE   100
#define RECEIVES        3
#define E810            0x1592
#define NO_EVENT        ((enum ibv_event_type)-1)

/* The client posts these five at once, and one more after the error. */
enum { GOOD = 1, GOOD_UNSIGNALLED, BAD, LATER_UNSIGNALLED, LATER, LATE };

typedef struct Trial {
    Endpoint *end;
    struct ibv_qp *qp;
    struct ibv_send_wr request;
    struct ibv_sge sge;
    /* The server's first receive. */
    struct ibv_sge receive;
} Trial;

typedef struct Row {
    const char *name;
    void (*spoil)(Trial *trial);
    enum ibv_wc_status status;
    enum ibv_event_type event;
    /* What the server sees. With no event, its QP lives on. */
    enum ibv_event_type servers_event;
    enum ibv_wc_status servers_status;
    enum {
        DATAGRAM = 1,
        NO_RECEIVES = 2,
        NO_ATOMICS = 4,
        NEEDS_ATOMICS = 8,
        NEEDS_WINDOWS = 16,
        NEEDS_TYPE_2 = 32,
        SHARED = 64,
        /* libhns refuses to post it. */
        NOT_ON_HNS = 128,
    } flags;
} Row;

static void bad_local_key(Trial *t)
{
    t->sge.lkey ^= 1;
}

static void beyond_local_region(Trial *t)
{
    t->sge.addr += CASE_MEMORY - 1;
}

static void write_on_datagram(Trial *t)
{
    t->request.opcode = IBV_WR_RDMA_WRITE;
}

static void foreign_handle(Trial *t)
{
    struct ibv_pd *pd = ibv_alloc_pd(t->end->context);

    REQUIRE(pd);
    t->request.wr.ud.ah = endpoint_address(t->end, pd);
}

static void long_datagram(Trial *t)
{
    t->sge.length = 4097;
}

static void bind(Trial *t, int region_access, size_t length)
{
    struct ibv_mr *mr = ibv_reg_mr(t->end->pd, t->end->memory, 2 * LENGTH,
                                   region_access);
    struct ibv_mw *mw = ibv_alloc_mw(t->end->pd, IBV_MW_TYPE_2) ?:
                        ibv_alloc_mw(t->end->pd, IBV_MW_TYPE_1);

    REQUIRE(mr && mw);
    t->request.opcode = IBV_WR_BIND_MW;
    t->request.bind_mw.mw = mw;
    t->request.bind_mw.rkey = ibv_inc_rkey(mw->rkey);
    t->request.bind_mw.bind_info = (struct ibv_mw_bind_info) {
        mr, (uintptr_t)t->end->memory, length, IBV_ACCESS_REMOTE_WRITE,
    };
}

#define BINDABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

static void bind_twice(Trial *t)
{
    struct ibv_send_wr *bad;

    bind(t, BINDABLE, LENGTH);
    if (t->end->server) {
        REQUIRE_EQUAL(ibv_post_send(t->qp, &t->request, &bad), 0);
        expect_completion(t->end, BAD, IBV_WC_SUCCESS);
    }
}

static void bind_read_only(Trial *t)
{
    bind(t, IBV_ACCESS_MW_BIND, LENGTH);
}

static void bind_too_much(Trial *t)
{
    bind(t, BINDABLE, 3 * LENGTH);
}

static void bind_unbindable(Trial *t)
{
    bind(t, IBV_ACCESS_LOCAL_WRITE, LENGTH);
}

static void bad_remote_key(Trial *t)
{
    t->request.opcode = IBV_WR_RDMA_WRITE;
    t->request.wr.rdma.rkey ^= 1;
}

static void beyond_remote_region(Trial *t)
{
    t->request.opcode = IBV_WR_RDMA_READ;
    t->request.wr.rdma.remote_addr += CASE_MEMORY - 1;
}

static void unwritable_region(Trial *t)
{
    struct ibv_mr *mr = ibv_reg_mr(t->end->pd, t->end->memory, LENGTH,
                                   IBV_ACCESS_REMOTE_READ);

    REQUIRE(mr);
    t->request.opcode = IBV_WR_RDMA_WRITE;
    t->request.wr.rdma.rkey = endpoint_swap(t->end, mr->rkey);
}

static void atomic(Trial *t)
{
    t->sge.length = sizeof(uint64_t);
    t->request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
    t->request.wr.atomic.rkey = t->end->remote_key;
}

static void misaligned_atomic(Trial *t)
{
    atomic(t);
    t->request.wr.atomic.remote_addr += 4;
}

static void short_receive(Trial *t)
{
    t->receive.length--;
}

static void bad_receive_key(Trial *t)
{
    t->receive.lkey ^= 1;
}

/* Byte 42 is the opcode, and this turns a middle packet into a last one. */
static void bad_response(Trial *t)
{
    t->request.opcode = IBV_WR_RDMA_READ;
    t->sge.length = 3 * 4096;
    if (!t->end->server) {
        ctl("fault corrupt,opcode=0x0e,offset=42,icrc=valid");
    }
}

static void lose_sends(Trial *t)
{
    if (t->end->server) {
        ctl("fault drop,opcode=0x04");
    }
}

static void nothing(Trial *t)
{
    (void)t;
}

/* The event is due at the send's packet, and no answer comes before it. */
static void fatal_event(Trial *t)
{
    if (t->end->server) {
        ctl("fault 'drop,opcode=0x04;async-event,opcode=0x04,nth=2'");
    }
}

#define FATAL   IBV_EVENT_QP_FATAL
#define ACCESS  IBV_EVENT_QP_ACCESS_ERR
#define REQUEST IBV_EVENT_QP_REQ_ERR
#define FLUSHED IBV_WC_WR_FLUSH_ERR
#define ROW(spoil, ...) { #spoil, spoil, __VA_ARGS__ }

/* As irdma has them. */
static const Row rows[] = {
    ROW(bad_local_key, IBV_WC_LOC_PROT_ERR, ACCESS, NO_EVENT, 0, 0),
    ROW(beyond_local_region, IBV_WC_LOC_PROT_ERR, ACCESS, NO_EVENT, 0, 0),
    ROW(write_on_datagram, IBV_WC_LOC_QP_OP_ERR, FATAL, NO_EVENT, 0,
        DATAGRAM | NOT_ON_HNS),
    ROW(foreign_handle, IBV_WC_LOC_QP_OP_ERR, FATAL, NO_EVENT, 0, DATAGRAM),
    ROW(long_datagram, IBV_WC_LOC_LEN_ERR, FATAL, NO_EVENT, 0, DATAGRAM),
    ROW(bind_twice, IBV_WC_MW_BIND_ERR, ACCESS, NO_EVENT, 0, NEEDS_TYPE_2),
    ROW(bind_read_only, IBV_WC_MW_BIND_ERR, ACCESS, NO_EVENT, 0, NEEDS_WINDOWS),
    ROW(bind_too_much, IBV_WC_MW_BIND_ERR, ACCESS, NO_EVENT, 0, NEEDS_WINDOWS),
    ROW(bind_unbindable, IBV_WC_MW_BIND_ERR, ACCESS, NO_EVENT, 0,
        NEEDS_WINDOWS),
    ROW(bad_remote_key, IBV_WC_REM_ACCESS_ERR, ACCESS, ACCESS, FLUSHED, 0),
    ROW(beyond_remote_region, IBV_WC_REM_ACCESS_ERR, ACCESS, ACCESS, FLUSHED,
        0),
    ROW(unwritable_region, IBV_WC_REM_ACCESS_ERR, ACCESS, ACCESS, FLUSHED, 0),
    ROW(misaligned_atomic, IBV_WC_REM_INV_REQ_ERR, REQUEST, REQUEST, FLUSHED,
        NEEDS_ATOMICS),
    ROW(atomic, IBV_WC_REM_INV_REQ_ERR, REQUEST, REQUEST, FLUSHED,
        NEEDS_ATOMICS | NO_ATOMICS),
    ROW(short_receive, IBV_WC_REM_INV_REQ_ERR, REQUEST, FATAL,
        IBV_WC_LOC_LEN_ERR, 0),
    ROW(short_receive, IBV_WC_REM_INV_REQ_ERR, REQUEST, FATAL,
        IBV_WC_LOC_LEN_ERR, SHARED),
    ROW(bad_receive_key, IBV_WC_REM_OP_ERR, FATAL, ACCESS, IBV_WC_LOC_PROT_ERR,
        0),
    ROW(bad_receive_key, IBV_WC_REM_OP_ERR, FATAL, ACCESS, IBV_WC_LOC_PROT_ERR,
        SHARED),
    ROW(bad_response, IBV_WC_REM_OP_ERR, FATAL, NO_EVENT, 0, 0),
    ROW(lose_sends, IBV_WC_RETRY_EXC_ERR, FATAL, NO_EVENT, 0, 0),
    { "no_receive", nothing, IBV_WC_RNR_RETRY_EXC_ERR, FATAL, NO_EVENT, 0,
      NO_RECEIVES },
    ROW(fatal_event, IBV_WC_FATAL_ERR, FATAL, NO_EVENT, 0, 0),
};

/* A harmless one: a write, or a datagram that no QP takes. */
static struct ibv_send_wr request_for(Trial *t, uint64_t id,
                                      struct ibv_sge *sge)
{
    struct ibv_send_wr request = {
        .wr_id = id,
        .sg_list = sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = id == GOOD_UNSIGNALLED || id == LATER_UNSIGNALLED ?
                      0 : IBV_SEND_SIGNALED,
        .wr.rdma = { t->end->remote_memory, t->end->remote_key },
    };

    if (t->qp->qp_type == IBV_QPT_UD) {
        request.opcode = IBV_WR_SEND;
        request.wr.ud.ah = endpoint_address(t->end, t->end->pd);
        request.wr.ud.remote_qpn = 2;
    }
    return request;
}

static void post_requests(Trial *t, uint64_t first, uint64_t last)
{
    struct ibv_sge sge = case_sge(t->end, 0, LENGTH);
    struct ibv_send_wr *bad, requests[LATE + 1];

    for (uint64_t id = first; id <= last; id++) {
        requests[id] = id == BAD ? t->request : request_for(t, id, &sge);
        requests[id].next = id < last ? &requests[id + 1] : NULL;
    }
    REQUIRE_EQUAL(ibv_post_send(t->qp, &requests[first], &bad), 0);
}

static void post_receives(Trial *t, int count)
{
    for (int i = 0; i < count; i++) {
        struct ibv_sge other = case_sge(t->end, 0, LENGTH);
        struct ibv_sge sge = i ? other : t->receive;
        struct ibv_recv_wr *bad, request = { FIRST_RECEIVE + i, NULL, &sge, 1 };

        REQUIRE_EQUAL(t->qp->srq ?
                      ibv_post_srq_recv(t->qp->srq, &request, &bad) :
                      ibv_post_recv(t->qp, &request, &bad), 0);
    }
}

/* Each queue completes in its own order, and each request once. */
static void expect_flush(Trial *t, int first_send, int last_send, int receives,
                         int failed, enum ibv_wc_status status)
{
    int next[2] = { first_send, FIRST_RECEIVE };

    while (next[0] <= last_send || next[1] < FIRST_RECEIVE + receives) {
        struct ibv_wc wc;
        int id;

        REQUIRE(endpoint_poll(t->end, &wc, CASE_PATIENCE));
        /* Only hns can retire an unsignalled success in silence. */
        next[0] += next[0] == GOOD_UNSIGNALLED && is_hns(t->end);
        id = next[wc.wr_id >= FIRST_RECEIVE]++;
        REQUIRE_EQUAL(wc.wr_id, id);
        REQUIRE_EQUAL(wc.qp_num, t->qp->qp_num);
        REQUIRE_EQUAL(wc.status, id == failed ? status :
                      id == GOOD ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR);
    }
}

static void expect_failure(Trial *t, enum ibv_event_type type)
{
    REQUIRE(type == NO_EVENT || expect_event(t->end, type).element.qp == t->qp);
    REQUIRE_EQUAL(qp_state(t->qp), IBV_QPS_ERR);
}

static enum ibv_wc_status clients_status(const Endpoint *end, const Row *row)
{
    struct utsname system;

    REQUIRE(!uname(&system));
    if (is_hns(end)) {
        return row->spoil == bad_response ? IBV_WC_BAD_RESP_ERR :
               row->spoil == fatal_event ? FLUSHED : row->status;
    }
    /* Before Linux 6.18, irdma has no status for exhausted RNR retries. */
    return row->flags & NO_RECEIVES && strverscmp(system.release, "6.18") < 0 ?
           FLUSHED : row->status;
}

/* hns tells of an error by a status or by an event, and irdma by both. */
static enum ibv_event_type event_beside(const Trial *t,
                                        enum ibv_wc_status status,
                                        enum ibv_event_type event)
{
    return !is_hns(t->end) || status == FLUSHED ? event :
           t->qp->srq ? IBV_EVENT_QP_LAST_WQE_REACHED : NO_EVENT;
}

static void run_client(Trial *t, const Row *row, int receives)
{
    /* GEN2's software gives the status to the oldest request that it holds. */
    int failed = t->end->device.vendor_part_id == E810 ? GOOD_UNSIGNALLED : BAD;
    enum ibv_wc_status status = clients_status(t->end, row);

    post_requests(t, GOOD, LATER);
    expect_flush(t, GOOD, LATER, receives, failed, status);
    expect_failure(t, event_beside(t, status, row->event));
    post_requests(t, LATE, LATE);
    post_receives(t, 1);
    expect_flush(t, LATE, LATE, 1, 0, FLUSHED);
}

static void run_server(Trial *t, const Row *row, int receives)
{
    if (row->servers_event == NO_EVENT) {
        REQUIRE_EQUAL(qp_state(t->qp), IBV_QPS_RTS);
        return;
    }
    /* An SRQ keeps what the QP had not claimed. */
    expect_flush(t, 1, 0, t->qp->srq ? 1 : receives, FIRST_RECEIVE,
                 row->servers_status);
    expect_failure(t, event_beside(t, row->servers_status, row->servers_event));
}

static void run_control(Trial *t, const Row *row)
{
    if (t->end->server) {
        post_requests(t, GOOD, LATER);
        expect_completion(t->end, GOOD, IBV_WC_SUCCESS);
        expect_completion(t->end, BAD, IBV_WC_SUCCESS);
        expect_completion(t->end, LATER, IBV_WC_SUCCESS);
    } else if (!(row->flags & DATAGRAM)) {
        expect_completion(t->end, FIRST_RECEIVE, IBV_WC_SUCCESS);
    }
}

static struct ibv_qp *connect_for(Endpoint *end, const Row *row)
{
    struct ibv_srq_init_attr init = { .attr = { RECEIVES, 1, 0 } };
    struct ibv_srq *srq = NULL;
    Endpoint settings = *end;

    if (row->flags & SHARED && !end->server) {
        srq = ibv_create_srq(end->pd, &init);
        REQUIRE(srq);
    }
    settings.atomics &= !(row->flags & NO_ATOMICS);
    settings.rnr_retries = 2;
    return row->flags & DATAGRAM ? endpoint_datagram_qp(end) :
           endpoint_connect(&settings, IBV_QPT_RC, srq);
}

static void run_row(Endpoint *end, const Row *row, bool control)
{
    int receives = row->flags & NO_RECEIVES && !control ? 0 : RECEIVES;
    Trial t = { .end = end, .qp = connect_for(end, row) };

    t.sge = t.receive = case_sge(end, 0, LENGTH);
    t.request = request_for(&t, BAD, &t.sge);
    t.request.opcode = IBV_WR_SEND;
    if (!control) {
        row->spoil(&t);
    }
    post_receives(&t, receives);
    endpoint_meet(end);
    if (control) {
        run_control(&t, row);
    } else if (end->server) {
        run_client(&t, row, receives);
    }
    endpoint_meet(end);
    if (!control && !end->server) {
        run_server(&t, row, receives);
    }
    expect_no_completion(end);
    expect_no_event(end);
    REQUIRE(!ibv_destroy_qp(t.qp));
    if (!control && (row->spoil == bad_response || row->spoil == lose_sends ||
                     row->spoil == fatal_event)) {
        ctl("fault clear");
    }
}

static bool is_possible(const Endpoint *end, const Row *row)
{
    return (!(row->flags & NEEDS_ATOMICS) || end->atomics) &&
           (!(row->flags & SHARED) || end->device.max_srq) &&
           (!(row->flags & NEEDS_WINDOWS) || has_windows(end, IBV_MW_TYPE_1)) &&
           (!(row->flags & NEEDS_TYPE_2) || has_windows(end, IBV_MW_TYPE_2)) &&
           !(row->flags & NOT_ON_HNS && is_hns(end));
}

void roce_errors(Endpoint *end, bool control)
{
    setlinebuf(stdout);
    for (const Row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        /* One control for each kind of QP is enough. */
        if (control && row != rows && row->spoil != long_datagram &&
            !(row->flags & SHARED)) {
            continue;
        }
        printf("%s %s%s\n", is_possible(end, row) ? "row" : "no such feature:",
               row->name, row->flags & SHARED ? " on an SRQ" : "");
        if (is_possible(end, row)) {
            run_row(end, row, control);
        }
    }
}
