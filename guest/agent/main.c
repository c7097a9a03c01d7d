/*
 * The agent's loop, and the end of a guest's life
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include "agent.h"

#define BEAT_MS             2000
#define NEVER               INT64_MAX
#define HIGHEST_PRIORITY    (-20)
/* syslog(2)'s action, and a level that shows all but debugging. */
#define SET_CONSOLE_LEVEL   8
#define CONSOLE_LEVEL       7

/* The port, the kernel's log and the requests' listener come on top. */
static struct pollfd watched[3 * MAX_COMMANDS + MAX_REQUESTS + 3];
static nfds_t watched_count;

/* It tells this boot's welcome from one that an earlier boot never read. */
static unsigned token;
static bool welcomed;
static int64_t next_beat;

static bool ending;
static int64_t wait_ends = NEVER;

void die(const char *what)
{
    fprintf(stderr, "hfi-sim-agent: %s: %m\n", what);
    exit(EXIT_FAILURE);
}

void watch(int fd, short events)
{
    watched[watched_count++] = (struct pollfd) { .fd = fd, .events = events };
}

bool is_ready(int fd)
{
    for (nfds_t i = 0; i < watched_count; i++) {
        if (watched[i].fd == fd) {
            return watched[i].revents;
        }
    }
    return false;
}

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Pass on all that has happened so far. */
static bool catch_up(void)
{
    bool others_left = commands_reap();

    commands_copy();
    kernel_report();
    return others_left;
}

/* As libexec/unpreempted does, which would take a shell's start. */
static void avoid_preemption(void)
{
    const struct sched_param lowest = { .sched_priority = 1 };
    glob_t names;

    glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc; i++) {
        FILE *name = fopen(names.gl_pathv[i], "r");
        char first;

        if (!name) {
            continue;
        }
        if (fscanf(name, "kworker/%c", &first) == 1) {
            sched_setscheduler(atoi(names.gl_pathv[i] + strlen("/proc/")),
                               SCHED_FIFO, &lowest);
        }
        fclose(name);
    }
    globfree(&names);
    sched_setscheduler(0, SCHED_FIFO, &lowest);
}

/* From here only the console can tell what the drivers do. */
static void shut_down(int how)
{
    klogctl(SET_CONSOLE_LEVEL, NULL, CONSOLE_LEVEL);
    catch_up();
    port_flush();
    avoid_preemption();
    reboot(how);
    die("reboot");
}

static void handle(const char *word, unsigned number, char *text, size_t len)
{
    if (!welcomed) {
        welcomed = !strcmp(word, "welcome") && number == token;
        return;
    }
    if (commands_handle(word, number, text, len) ||
        settings_handle(word, number, text, len)) {
        return;
    }
    if (!strcmp(word, "answer")) {
        requests_answer(number, text);
    } else if (!strcmp(word, "sync")) {
        catch_up();
        port_send("done", number, NULL, 0);
    } else if (!strcmp(word, "end")) {
        kill(-1, SIGKILL);
        ending = true;
    } else if (!strcmp(word, "wait")) {
        wait_ends = now_ms() + number;
    } else if (!strcmp(word, "reboot")) {
        shut_down(RB_AUTOBOOT);
    } else if (!strcmp(word, "power-off")) {
        shut_down(RB_POWER_OFF);
    }
}

static void wait_for_events(void)
{
    int64_t deadline = wait_ends < next_beat ? wait_ends : next_beat;
    int64_t ms = deadline - now_ms();
    struct timespec limit = { 0 };
    sigset_t none;

    if (ms > 0) {
        limit = (struct timespec) { ms / 1000, ms % 1000 * 1000000 };
    }
    watched_count = 0;
    port_watch();
    kernel_watch();
    commands_watch();
    requests_watch();
    sigemptyset(&none);
    ppoll(watched, watched_count, &limit, &none);
}

static void serve(void)
{
    int64_t now = now_ms();
    bool others_left;

    requests_relay();
    port_receive(handle);
    others_left = catch_up();
    if (ending && !others_left) {
        ending = false;
        port_send("ended", 0, NULL, 0);
    }
    if (now >= wait_ends) {
        wait_ends = NEVER;
        port_send("waited", 0, NULL, 0);
    }
    if (now >= next_beat) {
        next_beat = now + BEAT_MS;
        port_send("beat", 0, NULL, 0);
    }
    port_flush();
}

static void interrupt_wait(int number)
{
    (void)number;
}

int main(void)
{
    struct sigaction on_child = { .sa_handler = interrupt_wait };
    struct timespec now;
    sigset_t children;

    /* Anywhere else, "end" would kill the user's processes. */
    if (getpid() != 1) {
        fputs("hfi-sim-agent runs only as a guest's process 1\n", stderr);
        return EXIT_FAILURE;
    }

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    sigaction(SIGCHLD, &on_child, NULL);
    /* It must be heard from a guest that is short of time or of memory. */
    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    mlockall(MCL_CURRENT);

    kernel_open();
    requests_open();
    port_open();
    clock_gettime(CLOCK_MONOTONIC, &now);
    token = now.tv_nsec;
    port_send("hello", token, NULL, 0);
    for (;;) {
        serve();
        wait_for_events();
    }
}
