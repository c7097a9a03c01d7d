/*
 * One end of a verbs connection, set up over TCP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include "endpoint.h"

#define PORT            1
#define PEER_SECONDS    300
#define RETRIES         7
#define RNR_TIMER       12

/* Both ends are little-endian, so these cross the socket as they are. */
typedef struct MemoryOffer {
    uint64_t address;
    uint32_t key;
    uint16_t atomics;
    uint16_t read_sges;
} MemoryOffer;

typedef struct QpOffer {
    union ibv_gid gid;
    uint32_t lid;
    uint32_t number;
    uint32_t psn;
    uint32_t mtu;
} QpOffer;

unsigned long parse_number(const char *text, unsigned long min,
                           unsigned long max)
{
    unsigned long value;
    char more;

    if (sscanf(text, "%lu%c", &value, &more) != 1 || value < min ||
        value > max) {
        errx(2, "'%s' is not a number from %lu to %lu", text, min, max);
    }
    return value;
}

bool endpoint_option(Endpoint *end, int option, const char *value)
{
    switch (option) {
    case 'd':
        end->device_name = value;
        return true;
    case 'g':
        end->gid_index = parse_number(value, 0, 255);
        return true;
    case 'p':
        end->tcp_port = value;
        return true;
    case 'm':
        end->mtu = parse_number(value, 256, 4096);
        return true;
    case 'u':
        end->timeout = parse_number(value, 1, 31);
        return true;
    default:
        return false;
    }
}

static int open_socket(const Endpoint *end)
{
    struct addrinfo hints = {
        .ai_family = AF_INET,
        .ai_socktype = SOCK_STREAM,
        .ai_flags = end->server ? 0 : AI_PASSIVE,
    };
    struct timeval patience = { .tv_sec = PEER_SECONDS };
    struct addrinfo *address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int on = 1, accepted;

    /* An accepted socket inherits these. */
    REQUIRE(fd >= 0);
    REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
    REQUIRE(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
    REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience,
                        sizeof(patience)));
    REQUIRE(!getaddrinfo(end->server, end->tcp_port, &hints, &address));
    if (end->server) {
        REQUIRE(!connect(fd, address->ai_addr, address->ai_addrlen));
    } else {
        REQUIRE(!bind(fd, address->ai_addr, address->ai_addrlen));
        REQUIRE(!listen(fd, 1));
        accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
        REQUIRE(accepted >= 0);
        close(fd);
        fd = accepted;
    }
    freeaddrinfo(address);
    return fd;
}

static void exchange(Endpoint *end, const void *ours, void *theirs, ssize_t len)
{
    if (send(end->socket, ours, len, MSG_NOSIGNAL) != len ||
        recv(end->socket, theirs, len, MSG_WAITALL) != len) {
        errx(EXIT_FAILURE, "the other end has failed, or is silent");
    }
}

uint32_t endpoint_swap(Endpoint *end, uint32_t ours)
{
    uint32_t theirs;

    exchange(end, &ours, &theirs, sizeof(ours));
    return theirs;
}

void endpoint_meet(Endpoint *end)
{
    endpoint_swap(end, 0);
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = NULL;

    for (int i = 0; devices && devices[i] && !context; i++) {
        if (!name || !strcmp(name, ibv_get_device_name(devices[i]))) {
            context = ibv_open_device(devices[i]);
        }
    }
    if (!context) {
        errx(EXIT_FAILURE, "cannot open %s", name ?: "any RDMA device");
    }
    ibv_free_device_list(devices);
    return context;
}

static int remote_access(bool atomics)
{
    return IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
           (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

void endpoint_open(Endpoint *end, size_t memory_size)
{
    MemoryOffer ours, theirs;

    end->socket = open_socket(end);
    end->context = open_device(end->device_name);
    REQUIRE(!ibv_query_device(end->context, &end->device));
    end->atomics = end->device.atomic_cap != IBV_ATOMIC_NONE;
    end->pd = ibv_alloc_pd(end->context);
    end->cq = ibv_create_cq(end->context, 4 * ENDPOINT_DEPTH, NULL, NULL, 0);
    end->memory = valloc(memory_size);
    REQUIRE(end->pd && end->cq && end->memory);
    end->mr = ibv_reg_mr(end->pd, end->memory, memory_size,
                         IBV_ACCESS_LOCAL_WRITE | remote_access(end->atomics));
    REQUIRE(end->mr);

    ours = (MemoryOffer) {
        (uintptr_t)end->memory, end->mr->rkey, end->atomics,
        MAX(1, MIN(end->device.max_sge_rd, ENDPOINT_SGES)),
    };
    exchange(end, &ours, &theirs, sizeof(ours));
    end->remote_memory = theirs.address;
    end->remote_key = theirs.key;
    end->atomics &= theirs.atomics;
    end->read_sges = MIN(ours.read_sges, theirs.read_sges);
}

static void bring_to_rts(Endpoint *end, struct ibv_qp *qp, const QpOffer *ours,
                         const QpOffer *theirs, bool global)
{
    bool reliable = qp->qp_type == IBV_QPT_RC;
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = PORT,
        .qp_access_flags = reliable ? remote_access(end->atomics) :
                                      IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = MIN(ours->mtu, theirs->mtu),
        .dest_qp_num = theirs->number,
        .rq_psn = theirs->psn,
        .sq_psn = ours->psn,
        .max_dest_rd_atomic = MIN(end->device.max_qp_rd_atom, 8),
        .max_rd_atomic = MIN(end->device.max_qp_init_rd_atom, 8),
        .min_rnr_timer = RNR_TIMER,
        .timeout = end->timeout,
        .retry_cnt = RETRIES,
        .rnr_retry = end->rnr_retries,
        .ah_attr = {
            .dlid = theirs->lid,
            .port_num = PORT,
            .is_global = global,
            .grh = {
                .dgid = theirs->gid,
                .sgid_index = end->gid_index,
                .hop_limit = 1,
            },
        },
    };

    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                           IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV |
                           IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC |
                                       IBV_QP_MIN_RNR_TIMER : 0)));
    attr.qp_state = IBV_QPS_RTS;
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN |
                           (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                       IBV_QP_RNR_RETRY |
                                       IBV_QP_MAX_QP_RD_ATOMIC : 0)));
}

static struct ibv_qp *create_qp(Endpoint *end, enum ibv_qp_type type,
                                struct ibv_srq *srq)
{
    struct ibv_qp_init_attr init = {
        .send_cq = end->cq,
        .recv_cq = end->cq,
        .srq = srq,
        .qp_type = type,
        .cap = {
            ENDPOINT_DEPTH, ENDPOINT_DEPTH, ENDPOINT_SGES, end->receive_sges,
            end->inline_bytes,
        },
    };
    struct ibv_qp *qp = ibv_create_qp(end->pd, &init);

    REQUIRE(qp);
    return qp;
}

struct ibv_qp *endpoint_datagram_qp(Endpoint *end)
{
    struct ibv_qp *qp = create_qp(end, IBV_QPT_UD, NULL);
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = PORT };

    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                           IBV_QP_PORT | IBV_QP_QKEY));
    attr.qp_state = IBV_QPS_RTR;
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
    attr.qp_state = IBV_QPS_RTS;
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
    return qp;
}

struct ibv_ah *endpoint_address(Endpoint *end, struct ibv_pd *pd)
{
    struct ibv_ah_attr attr = {
        .grh = { .sgid_index = end->gid_index, .hop_limit = 1 },
        .is_global = true,
        .port_num = PORT,
    };
    struct ibv_ah *ah;

    REQUIRE(!ibv_query_gid(end->context, PORT, end->gid_index, &attr.grh.dgid));
    ah = ibv_create_ah(pd, &attr);
    REQUIRE(ah);
    return ah;
}

struct ibv_qp *endpoint_connect(Endpoint *end, enum ibv_qp_type type,
                                struct ibv_srq *srq)
{
    struct ibv_qp *qp = create_qp(end, type, srq);
    struct ibv_port_attr port;
    QpOffer ours, theirs;

    REQUIRE(!ibv_query_port(end->context, PORT, &port));
    ours = (QpOffer) {
        .lid = port.lid,
        .number = qp->qp_num,
        /* Close to the end of the 24-bit range, so that every run wraps. */
        .psn = end->server ? 0xffffc0 : 0xffff80,
        /* IBV_MTU_256 is 1, and each next value doubles it. */
        .mtu = end->mtu ? 1U + __builtin_ctz(end->mtu / 256) : port.active_mtu,
    };
    REQUIRE(!ibv_query_gid(end->context, PORT, end->gid_index, &ours.gid));
    exchange(end, &ours, &theirs, sizeof(ours));
    bring_to_rts(end, qp, &ours, &theirs,
                 end->gid_index || port.link_layer == IBV_LINK_LAYER_ETHERNET);
    endpoint_meet(end);
    return qp;
}

double seconds_now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

bool endpoint_poll(Endpoint *end, struct ibv_wc *wc, double seconds)
{
    double deadline = seconds_now() + seconds;
    int found = ibv_poll_cq(end->cq, 1, wc);

    while (!found && seconds_now() < deadline) {
        /* A software device needs the CPU that a tight loop would take. */
        usleep(200);
        found = ibv_poll_cq(end->cq, 1, wc);
    }
    REQUIRE(found >= 0);
    return found;
}

enum ibv_qp_state qp_state(struct ibv_qp *qp)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    REQUIRE(!ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
    return attr.qp_state;
}

/* SplitMix64, which gives unrelated streams even for neighbouring seeds. */
uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

void fill_random(uint8_t *data, size_t len, uint64_t seed)
{
    uint64_t state = next_random(&seed), word;

    for (; len >= sizeof(word); data += sizeof(word), len -= sizeof(word)) {
        word = next_random(&state);
        memcpy(data, &word, sizeof(word));
    }
    word = next_random(&state);
    memcpy(data, &word, len);
}
