/*
 * The agent's loop, and the end of a guest's life
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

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

static struct {
    struct pollfd port;
    struct pollfd kernel;
    struct pollfd commands[MAX_COMMANDS * STREAMS];
    struct pollfd requests[MAX_REQUESTS + 1];
} slots;

static unsigned boot;
static bool welcomed;
static int64_t next_beat;

/* After "settle", every process is to end, and then the time is to pass. */
static bool ending;
static unsigned settle_ms;
static int64_t settled_at = NEVER;

void die(const char *what)
{
    fprintf(stderr, "hfi-sim-agent: %s: %m\n", what);
    exit(EXIT_FAILURE);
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

    commands_copy_output();
    kernel_report();
    return others_left;
}

/* From here only the console can tell what the drivers do. */
static void shut_down(int how)
{
    klogctl(SET_CONSOLE_LEVEL, NULL, CONSOLE_LEVEL);
    catch_up();
    port_flush();
    /* irdma's removal must not be preempted: see docs/stock-faults.md. */
    sched_setscheduler(0, SCHED_FIFO,
                       &(struct sched_param) { .sched_priority = 1 });
    reboot(how);
    die("reboot");
}

static void handle(const char *word, unsigned number, const char *text)
{
    /* What an earlier boot never read may still be in the port. */
    if (!welcomed) {
        welcomed = !strcmp(word, "welcome") && number == boot;
    } else if (!strcmp(word, "run")) {
        commands_start(number, text);
    } else if (!strcmp(word, "answer")) {
        requests_answer(number, text);
    } else if (!strcmp(word, "sync")) {
        catch_up();
        port_send("done", number, NULL, 0);
    } else if (!strcmp(word, "settle")) {
        kill(-1, SIGKILL);
        ending = true;
        settle_ms = number;
    } else if (!strcmp(word, "reboot")) {
        shut_down(RB_AUTOBOOT);
    } else if (!strcmp(word, "power-off")) {
        shut_down(RB_POWER_OFF);
    }
}

static void wait_for_events(void)
{
    int64_t deadline = settled_at < next_beat ? settled_at : next_beat;
    int64_t ms = deadline - now_ms();
    struct timespec limit = { 0 };
    sigset_t none;

    if (ms > 0) {
        limit = (struct timespec) { ms / 1000, ms % 1000 * 1000000 };
    }
    memset(&slots, 0, sizeof(slots));
    port_watch(&slots.port);
    kernel_watch(&slots.kernel);
    commands_watch(slots.commands);
    requests_watch(slots.requests);
    sigemptyset(&none);
    ppoll((struct pollfd *)&slots, sizeof(slots) / sizeof(struct pollfd),
          &limit, &none);
}

static void serve(void)
{
    int64_t now = now_ms();
    bool others_left;

    requests_relay(slots.requests);
    if (slots.port.revents) {
        port_receive(handle);
    }
    others_left = catch_up();
    if (ending && !others_left) {
        ending = false;
        settled_at = now_ms() + settle_ms;
    }
    if (now >= settled_at) {
        settled_at = NEVER;
        port_send("settled", 0, NULL, 0);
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

int main(int argc, char **argv)
{
    struct sigaction on_child = { .sa_handler = interrupt_wait };
    sigset_t children;

    /* Anywhere else, "settle" would kill the user's processes. */
    if (getpid() != 1 || argc != 2 || sscanf(argv[1], "%u", &boot) != 1) {
        fputs("usage: hfi-sim-agent BOOT, as a guest's process 1\n", stderr);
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
    port_send("hello", boot, NULL, 0);
    for (;;) {
        serve();
        wait_for_events();
    }
}
