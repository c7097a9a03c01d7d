/*
 * The agent's port to the launcher
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "agent.h"

#define OPEN_TRIES      6000
#define OPEN_PAUSE_US   5000
#define MAX_LINE        (2 * MAX_TEXT + 64)

static int port = -1;
static FILE *output;
static char output_buffer[MAX_TEXT];
static char input[MAX_LINE];
static size_t input_len;

static bool is_ours(const char *name_file)
{
    FILE *file = fopen(name_file, "re");
    char name[16] = "";
    bool ours;

    if (!file) {
        return false;
    }
    ours = fgets(name, sizeof(name), file) && !strcmp(name, "agent\n");
    fclose(file);
    return ours;
}

static void try_open(void)
{
    char device[PATH_MAX];
    glob_t names;

    if (glob("/sys/class/virtio-ports/vport*/name", 0, NULL, &names)) {
        return;
    }
    for (size_t i = 0; i < names.gl_pathc && port < 0; i++) {
        if (is_ours(names.gl_pathv[i])) {
            snprintf(device, sizeof(device), "/dev/%s",
                     basename(dirname(names.gl_pathv[i])));
            port = open(device, O_RDWR | O_CLOEXEC);
        }
    }
    globfree(&names);
}

/* A port and its name arrive some time after the driver has loaded. */
void port_open(void)
{
    for (int tries = 0; tries < OPEN_TRIES; tries++) {
        try_open();
        if (port >= 0) {
            break;
        }
        usleep(OPEN_PAUSE_US);
    }
    output = fdopen(port, "w");
    if (!output) {
        die("the virtio port");
    }
    setvbuf(output, output_buffer, _IOFBF, sizeof(output_buffer));
    /* An earlier boot may have been reset in the middle of a line. */
    fputc('\n', output);
}

void port_watch(void)
{
    watch(port, POLLIN);
}

/* Return the new length. */
static size_t unescape(char *text, const char *end)
{
    char *to = text;

    for (const char *from = text; from < end; from++) {
        if (*from == '\\' && from + 1 < end) {
            from++;
            *to++ = *from == 'n' ? '\n' : *from;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return to - text;
}

static void handle_line(char *line, const char *end, MessageFunc *handle)
{
    const char *word = strsep(&line, " ");
    const char *digits = strsep(&line, " ");
    unsigned number;

    if (line && sscanf(digits, "%u", &number) == 1) {
        handle(word, number, line, unescape(line, end));
    }
}

void port_receive(MessageFunc *handle)
{
    char *line = input, *end;
    ssize_t got;

    if (!is_ready(port)) {
        return;
    }
    got = read(port, input + input_len, sizeof(input) - input_len);
    if (got <= 0) {
        /* The port is not connected yet, or is gone. poll() would spin. */
        usleep(OPEN_PAUSE_US);
        return;
    }
    input_len += got;
    while ((end = memchr(line, '\n', input + input_len - line))) {
        *end = '\0';
        handle_line(line, end, handle);
        line = end + 1;
    }
    input_len -= line - input;
    memmove(input, line, input_len);
    if (input_len == sizeof(input)) {
        errno = EMSGSIZE;
        die("a line from the launcher");
    }
}

void port_send(const char *word, unsigned number, const char *text, size_t len)
{
    fprintf(output, "%s %u ", word, number);
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '\n' || text[i] == '\\') {
            putc_unlocked('\\', output);
        }
        putc_unlocked(text[i] == '\n' ? 'n' : text[i], output);
    }
    putc_unlocked('\n', output);
}

/* If the port is gone, the launcher misses the heartbeat. */
void port_flush(void)
{
    fflush(output);
}
