/*
 * One end of a verbs connection, set up over TCP. It suits any RDMA device.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef GUEST_ENDPOINT_H
#define GUEST_ENDPOINT_H

#include <stdbool.h>
#include <infiniband/verbs.h>
#include "require.h"

#define ENDPOINT_DEPTH  32
#define ENDPOINT_SGES   4

/* For getopt(), and for a usage message. */
#define ENDPOINT_OPTIONS "d:g:p:m:u:"
#define ENDPOINT_USAGE \
    "  -d DEVICE   the RDMA device (default: the first)\n" \
    "  -g INDEX    address the peer by this GID (default 0: by LID)\n" \
    "  -p PORT     the TCP port for set-up (default 18515)\n" \
    "  -m BYTES    the path MTU (default: the port's)\n" \
    "  -u N        the QP timeout, 4.096 us << N (default 18)\n"

typedef struct Endpoint {
    const char *device_name;
    const char *server;     /* NULL on the server */
    const char *tcp_port;
    int gid_index;
    int mtu;
    int timeout;
    int rnr_retries;
    int receive_sges;
    int inline_bytes;

    int socket;
    struct ibv_context *context;
    struct ibv_device_attr device;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_mr *mr;
    uint8_t *memory;        /* page-aligned */
    uint64_t remote_memory;
    uint32_t remote_key;
    /* What both ends can do. */
    bool atomics;
    int read_sges;
} Endpoint;

#define ENDPOINT_DEFAULTS { .tcp_port = "18515", .timeout = 18, \
                            .rnr_retries = 7, .receive_sges = ENDPOINT_SGES }

/* Return false if the option is not one of ENDPOINT_OPTIONS. */
bool endpoint_option(Endpoint *end, int option, const char *value);
unsigned long parse_number(const char *text, unsigned long min,
                           unsigned long max);

void endpoint_open(Endpoint *end, size_t memory_size);
struct ibv_qp *endpoint_connect(Endpoint *end, enum ibv_qp_type type,
                                struct ibv_srq *srq);
/* A UD QP, and a handle for this end's own port. */
struct ibv_qp *endpoint_datagram_qp(Endpoint *end);
struct ibv_ah *endpoint_address(Endpoint *end, struct ibv_pd *pd);
/* Each waits until the other end calls it too. */
void endpoint_meet(Endpoint *end);
uint32_t endpoint_swap(Endpoint *end, uint32_t ours);

/* Return false if none comes in time. */
bool endpoint_poll(Endpoint *end, struct ibv_wc *wc, double seconds);
enum ibv_qp_state qp_state(struct ibv_qp *qp);

double seconds_now(void);
uint64_t next_random(uint64_t *state);
void fill_random(uint8_t *data, size_t len, uint64_t seed);

#endif
