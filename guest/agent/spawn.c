/*
 * Starts a command's process, on pipes or on a terminal
 *
 * The text of "run" is a list of words, each ended by a zero byte: the kind of
 * input, any NAME=VALUE, an empty word, and the program with its arguments.
 * The input is "none", "pipe", or a terminal's "ROWS COLUMNS".
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include "agent.h"

/* As a shell reports them. */
#define STATUS_NOT_RUN      126
#define STATUS_NOT_FOUND    127

static char *next_word(char *word)
{
    return word + strlen(word) + 1;
}

static _Noreturn void become(char *text, size_t len)
{
    char **words = calloc(len + 1, sizeof(*words));
    char *word = next_word(text);
    sigset_t none;
    int reason;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpriority(PRIO_PROCESS, 0, 0);
    if (!words || (chdir("/share") && chdir("/tmp"))) {
        perror("hfi-sim-agent");
        _exit(STATUS_NOT_RUN);
    }
    setenv("PWD", get_current_dir_name(), true);
    for (; *word; word = next_word(word)) {
        putenv(word);
    }
    for (int i = 0; (word = next_word(word)) < text + len; i++) {
        words[i] = word;
    }
    execvp(words[0], words);
    reason = errno;
    perror(words[0]);
    _exit(reason == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUN);
}

static struct winsize parse_size(const char *text)
{
    struct winsize size = { 0 };

    sscanf(text, "%hu %hu", &size.ws_row, &size.ws_col);
    return size;
}

void resize_terminal(int terminal, const char *text)
{
    struct winsize size = parse_size(text);

    ioctl(terminal, TIOCSWINSZ, &size);
}

static bool spawn_on_terminal(Process *process, char *text, size_t len)
{
    struct winsize size = parse_size(text);
    int terminal;
    pid_t pid = forkpty(&terminal, NULL, NULL, &size);

    if (pid < 0) {
        return false;
    }
    if (!pid) {
        become(text, len);
    }
    fcntl(terminal, F_SETFD, FD_CLOEXEC);
    fcntl(terminal, F_SETFL, O_NONBLOCK);
    *process = (Process) {
        .pid = pid,
        .has_terminal = true,
        .input = fcntl(terminal, F_DUPFD_CLOEXEC, 0),
        .outputs = { terminal },
    };
    return true;
}

static void close_all(const int *files, int count)
{
    for (int i = 0; i < count; i++) {
        if (files[i] > 0) {
            close(files[i]);
        }
    }
}

/* One end for us and one for the process, as its file @number. */
static bool open_stream(int number, bool is_used, int *ours, int *theirs)
{
    int ends[2];

    if (!is_used) {
        *theirs = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return *theirs >= 0;
    }
    if (pipe2(ends, O_CLOEXEC)) {
        return false;
    }
    *ours = ends[number == STDIN_FILENO];
    *theirs = ends[number != STDIN_FILENO];
    fcntl(*ours, F_SETFL, O_NONBLOCK);
    return true;
}

static bool spawn_on_pipes(Process *process, char *text, size_t len)
{
    int ours[3] = { 0 }, theirs[3] = { 0 };
    pid_t pid = -1;

    if (open_stream(0, !strcmp(text, "pipe"), &ours[0], &theirs[0]) &&
        open_stream(1, true, &ours[1], &theirs[1]) &&
        open_stream(2, true, &ours[2], &theirs[2])) {
        pid = fork();
    }
    if (!pid) {
        setsid();
        for (int i = 0; i < 3; i++) {
            dup2(theirs[i], i);
        }
        become(text, len);
    }
    close_all(theirs, 3);
    if (pid < 0) {
        close_all(ours, 3);
        return false;
    }
    *process = (Process) {
        .pid = pid,
        .input = ours[0],
        .outputs = { ours[1], ours[2] },
    };
    return true;
}

bool spawn(Process *process, char *text, size_t len)
{
    if (!strcmp(text, "none") || !strcmp(text, "pipe")) {
        return spawn_on_pipes(process, text, len);
    }
    return spawn_on_terminal(process, text, len);
}
