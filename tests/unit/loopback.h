/*
 * UDP addresses for tests, at a loopback address that no other process uses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_LOOPBACK_H
#define TESTS_RDMA_LOOPBACK_H

#define LOOPBACK_FIRST_PORT 27001

static inline const char *loopback_host(void)
{
    static char host[INET_ADDRSTRLEN];
    pid_t pid = getpid();

    snprintf(host, sizeof(host), "127.%d.%d.%d", 64 + (pid >> 16 & 63),
             pid >> 8 & 0xff, pid & 0xff);
    return host;
}

/* The 'fabric' property for some nodes. */
static inline char *loopback_fabric(int nodes)
{
    return g_strdup_printf("%s:%d-%d", loopback_host(), LOOPBACK_FIRST_PORT,
                           LOOPBACK_FIRST_PORT + nodes - 1);
}

#endif
