/*
 * Runs the launcher's commands, and passes on their output and exit status
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include "agent.h"

/* As a shell reports them. */
#define STATUS_NOT_RUN  127
#define STATUS_SIGNAL   128

/* It lasts while its process runs, or a background one holds its output. */
typedef struct Command {
    unsigned id;
    pid_t pid;
    int pipes[STREAMS];     /* 0 once closed */
} Command;

static const char *const stream_words[STREAMS] = { "stdout", "stderr" };
static Command commands[MAX_COMMANDS];

static Command *free_command(void)
{
    for (Command *each = commands; each < commands + MAX_COMMANDS; each++) {
        if (!each->pid && !each->pipes[0] && !each->pipes[1]) {
            return each;
        }
    }
    errno = EMFILE;
    die("one more command");
}

static _Noreturn void become(const char *script, int out, int err)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpriority(PRIO_PROCESS, 0, 0);
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    execl("/bin/bash", "bash", "-c", script, NULL);
    perror("bash");
    _exit(STATUS_NOT_RUN);
}

void commands_start(unsigned id, const char *script)
{
    Command *command = free_command();
    int out[2], err[2];

    if (pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC)) {
        die("pipe");
    }
    *command = (Command) { id, fork(), { out[0], err[0] } };
    if (command->pid < 0) {
        die("fork");
    }
    if (!command->pid) {
        become(script, out[1], err[1]);
    }
    close(out[1]);
    close(err[1]);
    fcntl(out[0], F_SETFL, O_NONBLOCK);
    fcntl(err[0], F_SETFL, O_NONBLOCK);
}

void commands_watch(struct pollfd *slots)
{
    for (int i = 0; i < MAX_COMMANDS * STREAMS; i++) {
        int fd = commands[i / STREAMS].pipes[i % STREAMS];

        slots[i] = (struct pollfd) { .fd = fd ? fd : -1, .events = POLLIN };
    }
}

/* All that is there now, and little more, since the writer may never stop. */
static void copy_stream(Command *command, int stream)
{
    static char text[MAX_TEXT];
    int waiting = 0;
    ssize_t len;

    ioctl(command->pipes[stream], FIONREAD, &waiting);
    do {
        len = read(command->pipes[stream], text, sizeof(text));
        if (len > 0) {
            port_send(stream_words[stream], command->id, text, len);
            waiting -= len;
        }
    } while (len > 0 && waiting > 0);

    if (!len) {
        close(command->pipes[stream]);
        command->pipes[stream] = 0;
    }
}

void commands_copy_output(void)
{
    for (Command *each = commands; each < commands + MAX_COMMANDS; each++) {
        for (int stream = 0; stream < STREAMS; stream++) {
            if (each->pipes[stream]) {
                copy_stream(each, stream);
            }
        }
    }
}

static void report_end(Command *command, int status)
{
    char text[8];
    int code = WIFEXITED(status) ? WEXITSTATUS(status) :
                                   STATUS_SIGNAL + WTERMSIG(status);

    commands_copy_output();
    port_send("exit", command->id, text, sprintf(text, "%d", code));
    command->pid = 0;
}

bool commands_reap(void)
{
    int status;
    pid_t pid;

    /* Orphans come to process 1 too. */
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        for (Command *each = commands; each < commands + MAX_COMMANDS; each++) {
            if (each->pid == pid) {
                report_end(each, status);
            }
        }
    }
    return !pid;
}
