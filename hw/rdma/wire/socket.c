/*
 * The fabric's address list and its socket
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <linux/errqueue.h>
#include "qapi/error.h"
#include "qemu/sockets.h"
#include "socket.h"

#define MIN_PATH_MTU        1280
#define MAX_PATH_MTU        65535
#define MIN_SOCKET_BUFFER   65536
#define UDP_HEADER          8
#define IPV4_HEADER         20
#define IPV6_HEADER         40
#define SEND_ATTEMPTS       3

static bool is_v4(const WireAddress *address)
{
    return address->any.sa_family == AF_INET;
}

static socklen_t address_size(const WireAddress *address)
{
    return is_v4(address) ? sizeof(address->v4) : sizeof(address->v6);
}

static bool is_loopback(const WireAddress *address)
{
    return is_v4(address) ?
           ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET :
           IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static bool is_one_host(const WireAddress *address)
{
    if (is_v4(address)) {
        in_addr_t host = ntohl(address->v4.sin_addr.s_addr);

        return host != INADDR_ANY && host != INADDR_BROADCAST &&
               !IN_MULTICAST(host);
    }
    return !IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr) &&
           !IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
}

int wire_socket_find(const WireSocket *sock, const WireAddress *address)
{
    for (int node = 1; node <= sock->count; node++) {
        const WireAddress *known = &sock->addresses[node];

        if (is_v4(address) ?
            known->v4.sin_port == address->v4.sin_port &&
            known->v4.sin_addr.s_addr == address->v4.sin_addr.s_addr :
            known->v6.sin6_port == address->v6.sin6_port &&
            IN6_ARE_ADDR_EQUAL(&known->v6.sin6_addr, &address->v6.sin6_addr)) {
            return node;
        }
    }
    return 0;
}

/* All entries take the family of the first. A name prefers IPv4. */
static bool resolve(const WireSocket *sock, const char *host,
                    WireAddress *address, Error **errp)
{
    struct addrinfo hints = {
        .ai_family = sock->count ? sock->addresses[1].any.sa_family : AF_UNSPEC,
        .ai_socktype = SOCK_DGRAM,
    };
    struct addrinfo *results, *chosen;
    int status = getaddrinfo(host, NULL, &hints, &results);

    if (status) {
        error_setg(errp, "cannot resolve '%s'%s: %s", host,
                   sock->count ? " in the first entry's address family" : "",
                   gai_strerror(status));
        return false;
    }
    for (chosen = results; chosen && chosen->ai_family != AF_INET;) {
        chosen = chosen->ai_next;
    }
    chosen = chosen ?: results;
    memcpy(address, chosen->ai_addr, MIN(chosen->ai_addrlen, sizeof(*address)));
    freeaddrinfo(results);

    if (!is_one_host(address)) {
        error_setg(errp, "'%s' is not the address of one host", host);
        return false;
    }
    if (sock->count &&
        is_loopback(address) != is_loopback(&sock->addresses[1])) {
        error_setg(errp, "of '%s' and the first entry only one is a loopback "
                   "address, so they cannot reach each other", host);
        return false;
    }
    return true;
}

static bool parse_ports(const char *text, guint64 *first, guint64 *last)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);

    return ends[0] &&
           g_ascii_string_to_unsigned(ends[0], 10, 1, 65535, first, NULL) &&
           g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, *first, 65535,
                                      last, NULL);
}

static bool add_entry(WireSocket *sock, const char *entry, Error **errp)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "^(?|\\[([^]]+)\\]|([^][:]+)):([^:]*)$", entry, 0, 0);
    WireAddress address = { };
    guint64 first, last;

    if (g_strv_length(parts) < 3) {
        error_setg(errp, "'%s' is not HOST:PORT or HOST:FIRST-LAST (IPv6 goes "
                   "in brackets, and '+' joins entries)", entry);
        return false;
    }
    if (!parse_ports(parts[2], &first, &last)) {
        error_setg(errp, "'%s' is not a port from 1 to 65535, or a rising "
                   "range of them", parts[2]);
        return false;
    }
    if (last - first >= WIRE_MAX_NODES - sock->count) {
        error_setg(errp, "it has more than %d nodes", WIRE_MAX_NODES);
        return false;
    }
    if (!resolve(sock, parts[1], &address, errp)) {
        return false;
    }
    for (int port = first; port <= last; port++) {
        /* Both families keep the port in the same place. */
        address.v4.sin_port = htons(port);
        if (wire_socket_find(sock, &address)) {
            error_setg(errp, "port %d of '%s' is listed twice", port, parts[1]);
            return false;
        }
        sock->addresses[++sock->count] = address;
    }
    return true;
}

static bool parse_list(WireSocket *sock, const char *list, Error **errp)
{
    g_auto(GStrv) entries = g_strsplit(list, "+", -1);

    if (!entries[0]) {
        error_setg(errp, "the list is empty");
        return false;
    }
    for (char **entry = entries; *entry; entry++) {
        if (!add_entry(sock, g_strstrip(*entry), errp)) {
            return false;
        }
    }
    return true;
}

static bool bind_node(WireSocket *sock, const WireConfig *config, Error **errp)
{
    const WireAddress *own = &sock->addresses[config->node];
    /* Linux grants twice what is asked, up to twice net.core.rmem_max. */
    int size = config->socket_buffer / 2;
    socklen_t size_len = sizeof(size);
    int on = 1;

    sock->fd = qemu_socket(own->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (sock->fd < 0 ||
        bind(sock->fd, &own->any, address_size(own)) ||
        setsockopt(sock->fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)) ||
        setsockopt(sock->fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) ||
        setsockopt(sock->fd, is_v4(own) ? IPPROTO_IP : IPPROTO_IPV6,
                   is_v4(own) ? IP_RECVERR : IPV6_RECVERR, &on, sizeof(on)) ||
        getsockopt(sock->fd, SOL_SOCKET, SO_RCVBUF, &size, &size_len)) {
        error_setg_errno(errp, errno, "property 'fabric': node %u cannot bind "
                         "its entry, UDP port %d", config->node,
                         ntohs(own->v4.sin_port));
        return false;
    }
    sock->buffer = size;
    return true;
}

bool wire_socket_open(WireSocket *sock, const WireConfig *config, Error **errp)
{
    ERRP_GUARD();

    sock->fd = -1;
    if (!config->fabric) {
        sock->count = 1;
    } else if (!parse_list(sock, config->fabric, errp)) {
        error_prepend(errp, "property 'fabric': ");
        return false;
    }
    if (config->node < 1 || config->node > sock->count) {
        error_setg(errp, "property 'node': %u is out of range, as nodes count "
                   "from 1 and 'fabric' has %d", config->node, sock->count);
        return false;
    }
    if (config->direct && sock->count != 2) {
        error_setg(errp, "property 'topology': 'direct' joins 2 nodes, and "
                   "'fabric' has %d", sock->count);
        return false;
    }
    if (config->path_mtu && (config->path_mtu < MIN_PATH_MTU ||
                             config->path_mtu > MAX_PATH_MTU)) {
        error_setg(errp, "property 'path-mtu': %u is not from %d to %d",
                   config->path_mtu, MIN_PATH_MTU, MAX_PATH_MTU);
        return false;
    }
    if (config->socket_buffer < MIN_SOCKET_BUFFER) {
        error_setg(errp, "property 'socket-buffer': %u is less than %d",
                   config->socket_buffer, MIN_SOCKET_BUFFER);
        return false;
    }
    return !config->fabric || bind_node(sock, config, errp);
}

static uint32_t route_mtu(const WireAddress *address)
{
    /* Connecting a UDP socket looks up the route, and sends nothing. */
    int fd = qemu_socket(address->any.sa_family, SOCK_DGRAM, 0);
    int mtu = MIN_PATH_MTU;
    socklen_t mtu_len = sizeof(mtu);

    if (fd >= 0) {
        if (!connect(fd, &address->any, address_size(address))) {
            getsockopt(fd, is_v4(address) ? IPPROTO_IP : IPPROTO_IPV6,
                       is_v4(address) ? IP_MTU : IPV6_MTU, &mtu, &mtu_len);
        }
        close(fd);
    }
    return CLAMP(mtu, MIN_PATH_MTU, MAX_PATH_MTU);
}

size_t wire_socket_datagram_limit(const WireSocket *sock, int node,
                                  uint32_t path_mtu)
{
    const WireAddress *address = &sock->addresses[node];

    return (path_mtu ?: route_mtu(address)) - UDP_HEADER -
           (is_v4(address) ? IPV4_HEADER : IPV6_HEADER);
}

int wire_socket_send(const WireSocket *sock, int node, const void *data,
                     size_t len)
{
    const WireAddress *address = &sock->addresses[node];

    /* An ICMP error fails the socket's next call, whoever that is for. */
    for (int i = 0; i < SEND_ATTEMPTS; i++) {
        if (sendto(sock->fd, data, len, 0, &address->any,
                   address_size(address)) >= 0) {
            return 0;
        }
    }
    return -errno;
}

int wire_socket_refusal(const WireSocket *sock)
{
    WireAddress address = { };
    union {
        struct cmsghdr header;
        uint8_t space[CMSG_SPACE(sizeof(struct sock_extended_err) +
                                 sizeof(WireAddress))];
    } control;
    struct msghdr message = {
        .msg_name = &address,
        .msg_namelen = sizeof(address),
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    struct sock_extended_err error;

    if (recvmsg(sock->fd, &message, MSG_ERRQUEUE) < 0) {
        return -1;
    }
    if (!CMSG_FIRSTHDR(&message)) {
        return 0;
    }
    memcpy(&error, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(error));
    if (error.ee_errno != ECONNREFUSED && error.ee_errno != EHOSTUNREACH) {
        return 0;
    }
    return wire_socket_find(sock, &address);
}
