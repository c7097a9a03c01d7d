/*
 * Reports the kernel's log and its taint flags, whatever the console shows
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include "agent.h"

/* All that the launcher's log_buf_len holds, and so a bound in a flood. */
#define RECORDS_AT_ONCE 32768

static int log_file;
static int taint_file;
static unsigned reported_taint;

void kernel_open(void)
{
    log_file = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log_file < 0) {
        die("/dev/kmsg");
    }
    taint_file = open("/proc/sys/kernel/tainted", O_RDONLY | O_CLOEXEC);
    if (taint_file < 0) {
        die("/proc/sys/kernel/tainted");
    }
}

void kernel_watch(void)
{
    watch(log_file, POLLIN);
}

static unsigned read_taint(void)
{
    char text[24] = "";
    unsigned flags;

    if (pread(taint_file, text, sizeof(text) - 1, 0) < 0 ||
        sscanf(text, "%u", &flags) != 1) {
        die("/proc/sys/kernel/tainted");
    }
    return flags;
}

void kernel_report(void)
{
    static char record[MAX_TEXT];
    /* Read first and sent last, so that it follows the report of its cause. */
    unsigned taint = read_taint();

    for (int i = 0; i < RECORDS_AT_ONCE; i++) {
        ssize_t len = read(log_file, record, sizeof(record));

        /* EPIPE tells of overwritten records. The launcher sees the gap. */
        if (len > 0) {
            port_send("log", 0, record, len);
        } else if (errno != EPIPE) {
            break;
        }
    }
    if (taint != reported_taint) {
        reported_taint = taint;
        port_send("taint", taint, NULL, 0);
    }
}
