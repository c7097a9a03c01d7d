/*
 * The fabric's address list and its socket
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_WIRE_SOCKET_H
#define HW_RDMA_WIRE_SOCKET_H

#include "hw/rdma/wire.h"

typedef union WireAddress {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} WireAddress;

typedef struct WireSocket {
    int fd;
    int count;
    uint32_t buffer;    /* bytes of receive buffer that we may count on */
    WireAddress addresses[WIRE_MAX_NODES + 1];  /* indexed by node number */
} WireSocket;

bool wire_socket_open(WireSocket *sock, const WireConfig *config,
                      Error **errp);

/* The number of the node at an address, or 0. */
int wire_socket_find(const WireSocket *sock, const WireAddress *address);

/* The largest datagram that reaches a node without IP fragments. */
size_t wire_socket_datagram_limit(const WireSocket *sock, int node,
                                  uint32_t path_mtu);

/* Return 0 or a negative errno. */
int wire_socket_send(const WireSocket *sock, int node, const void *data,
                     size_t len);

/*
 * Take the next ICMP error. Return the node whose host has refused a datagram,
 * 0 for any other error, or -1 if there is none.
 */
int wire_socket_refusal(const WireSocket *sock);

#endif
