/*
 * Relays hfi-sim-ctl's requests to the launcher, and its answers back
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include "agent.h"

typedef struct Request {
    unsigned id;    /* 0 in a free place */
    int socket;
} Request;

static int listener;
static Request requests[MAX_REQUESTS];
static unsigned last_id;

void requests_open(void)
{
    struct sockaddr_un address = { AF_UNIX, REQUEST_SOCKET };

    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
        listen(listener, MAX_REQUESTS)) {
        die(REQUEST_SOCKET);
    }
}

static Request *find(unsigned id)
{
    for (Request *each = requests; each < requests + MAX_REQUESTS; each++) {
        if (each->id == id) {
            return each;
        }
    }
    return NULL;
}

static void end(Request *request)
{
    port_send("gone", request->id, NULL, 0);
    close(request->socket);
    request->id = 0;
}

void requests_watch(void)
{
    for (int i = 0; i < MAX_REQUESTS; i++) {
        if (requests[i].id) {
            watch(requests[i].socket, POLLIN);
        }
    }
    /* With every place taken, callers wait their turn. */
    if (find(0)) {
        watch(listener, POLLIN);
    }
}

static void relay(Request *request)
{
    static char text[MAX_TEXT];
    ssize_t len = recv(request->socket, text, sizeof(text), MSG_DONTWAIT);

    if (len > 0) {
        port_send("request", request->id, text, len);
    } else {
        end(request);
    }
}

void requests_relay(void)
{
    for (int i = 0; i < MAX_REQUESTS; i++) {
        if (requests[i].id && is_ready(requests[i].socket)) {
            relay(&requests[i]);
        }
    }
    if (is_ready(listener)) {
        int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (caller >= 0) {
            *find(0) = (Request) { ++last_id, caller };
        }
    }
}

void requests_answer(unsigned id, const char *text)
{
    Request *request = id ? find(id) : NULL;

    /* The caller may have been killed. */
    if (!request) {
        return;
    }
    /*
     * The caller closes first.  Linux's recv() looks at the queue and then
     * for a shutdown, and misses an answer if both come in between.
     */
    if (send(request->socket, text, strlen(text),
             MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        end(request);
    }
}
