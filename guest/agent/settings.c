/*
 * What makes a guest this node of this run, though it came from a snapshot
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <linux/random.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include "agent.h"

/* The text is a path, a zero byte, and what to write. */
static void write_file(bool append, const char *path, size_t len)
{
    const char *data = path + strlen(path) + 1;
    ssize_t size = path + len - data;
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (append ? O_APPEND : O_TRUNC);
    int file = open(path, flags, 0644);

    if (file < 0 || write(file, data, size) != size) {
        die(path);
    }
    close(file);
}

static void reseed(const char *bytes, size_t len)
{
    struct rand_pool_info *entropy = malloc(sizeof(*entropy) + len);
    int random = open("/dev/urandom", O_WRONLY | O_CLOEXEC);

    if (!entropy) {
        die("the seed");
    }
    entropy->entropy_count = 8 * len;
    entropy->buf_size = len;
    memcpy(entropy->buf, bytes, len);
    if (ioctl(random, RNDADDENTROPY, entropy) || ioctl(random, RNDRESEEDCRNG)) {
        die("/dev/urandom");
    }
    close(random);
    free(entropy);
}

static void set_clock(const char *text)
{
    struct timespec now;

    if (sscanf(text, "%ld %ld", &now.tv_sec, &now.tv_nsec) != 2 ||
        clock_settime(CLOCK_REALTIME, &now)) {
        die("the clock");
    }
}

bool settings_handle(const char *word, unsigned number, char *text, size_t len)
{
    if (!strcmp(word, "env")) {
        const char *name = strsep(&text, "=");

        setenv(name, text, true);
    } else if (!strcmp(word, "file")) {
        write_file(number, text, len);
    } else if (!strcmp(word, "seed")) {
        reseed(text, len);
    } else if (!strcmp(word, "clock")) {
        set_clock(text);
    } else {
        return false;
    }
    return true;
}
