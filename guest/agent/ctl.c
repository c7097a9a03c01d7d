/*
 * hfi-sim-ctl: passes a request to the launcher, through the agent
 *
 * A request is the program's words, each ended by a zero byte. The answer is
 * an exit status, a space, and the text to print.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include "agent.h"

#define STATUS_USAGE 2

static char text[MAX_TEXT + 1];

static size_t join(char **words)
{
    size_t len = 0;

    for (; *words; words++) {
        size_t size = strlen(*words) + 1;

        if (size > MAX_TEXT - len) {
            errx(STATUS_USAGE, "a request can have %d bytes", MAX_TEXT);
        }
        memcpy(text + len, *words, size);
        len += size;
    }
    return len;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = { AF_UNIX, REQUEST_SOCKET };
    int agent = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    char *nothing[] = { "", NULL };
    ssize_t len;
    int status, digits;

    if (connect(agent, (struct sockaddr *)&address, sizeof(address)) ||
        send(agent, text, join(argc > 1 ? argv + 1 : nothing), 0) < 0) {
        err(EXIT_FAILURE, REQUEST_SOCKET);
    }
    len = recv(agent, text, MAX_TEXT, 0);
    if (len < 0) {
        err(EXIT_FAILURE, REQUEST_SOCKET);
    }
    text[len] = '\0';
    if (sscanf(text, "%d%n", &status, &digits) != 1) {
        errx(EXIT_FAILURE, "the launcher did not answer");
    }
    if (fputs(text + digits + 1, status ? stderr : stdout) < 0 ||
        fflush(stdout)) {
        err(EXIT_FAILURE, "standard output");
    }
    return status;
}
