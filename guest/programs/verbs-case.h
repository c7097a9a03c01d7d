/*
 * Error cases between two nodes. The client sends, and the server receives.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef GUEST_VERBS_CASE_H
#define GUEST_VERBS_CASE_H

#include "endpoint.h"

#define CASE_MEMORY     (1 << 20)
#define CASE_PATIENCE   60

/* A control run leaves out the cause, and expects none of the effects. */
typedef void Case(Endpoint *end, bool control);

Case abort_sdma, abort_pio, link_stays_down, pause_between_writes;
Case lost_replies, lost_restart, overtaken_read, read_within_send;
Case flush_on_error, post_in_error, post_limits, bad_lkey, srq_last_wqe;
Case returned_buffers, shared_group;
Case uc_lost_packet, uc_bad_rkey;
Case roce_errors, timestamps, cq_resize, cq_overflow, srq_limit;
Case window_type_1, window_type_2;
Case late_receive, notification, inline_gather, limits, failed_commands;

bool is_hns(const Endpoint *end);
/* By trying: an E810 has the flag for windows where its driver has none. */
bool has_windows(const Endpoint *end, enum ibv_mw_type type);

struct ibv_sge case_sge(Endpoint *end, size_t offset, size_t len);
void post_send(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
               size_t len);
/* To the same offset in the peer's memory. */
void post_write(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
                size_t len);
void post_read(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
               size_t len);
void post_receive(Endpoint *end, struct ibv_qp *qp, uint64_t id, size_t offset,
                  size_t len);

struct ibv_wc expect_completion(Endpoint *end, uint64_t id,
                                enum ibv_wc_status status);
void expect_no_completion(Endpoint *end);
struct ibv_async_event expect_event(Endpoint *end, enum ibv_event_type type);
void expect_no_event(Endpoint *end);

/* The two ends start with different contents, which each can work out. */
bool holds_clients_data(Endpoint *end, size_t at, size_t from, size_t len);
bool is_untouched(Endpoint *end, size_t at, size_t len);

/* Run hfi-sim-ctl. */
void ctl(const char *arguments);

#endif
