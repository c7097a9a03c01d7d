/*
 * The launcher's commands: their input, their output and their exit status
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include "agent.h"

/* As a shell reports it. */
#define STATUS_SIGNAL   128
/* What a terminal may hold beyond that which FIONREAD counts. */
#define TERMINAL_BYTES  65536
#define STREAMS         2

/* It lasts while its process runs, or a background one holds its output. */
typedef struct Command {
    unsigned id;
    Process process;
    /* The launcher has no room for more of its output. */
    bool held;
    /* The launcher sends no more input until this has been taken. */
    char *input;
    size_t input_len;
    size_t input_taken;
} Command;

static const char *const stream_words[STREAMS] = { "stdout", "stderr" };
static Command commands[MAX_COMMANDS];
static Command *commands_end = commands;

static bool is_in_use(const Command *command)
{
    const Process *process = &command->process;

    return process->pid || process->outputs[0] || process->outputs[1];
}

static Command *find(unsigned id)
{
    for (Command *each = commands; each < commands_end; each++) {
        if (each->id == id && each->process.pid) {
            return each;
        }
    }
    return NULL;
}

static void refuse(unsigned id, const char *reason)
{
    port_send("refused", id, reason, strlen(reason));
}

static void start(unsigned id, char *text, size_t len)
{
    Command *command = commands;

    while (command < commands_end && is_in_use(command)) {
        command++;
    }
    if (command == commands + MAX_COMMANDS) {
        refuse(id, "too many commands are running");
        return;
    }
    commands_end += command == commands_end;
    *command = (Command) { .id = id };
    if (!spawn(&command->process, text, len)) {
        refuse(id, strerror(errno));
    }
}

static void close_file(int *file)
{
    if (*file) {
        close(*file);
        *file = 0;
    }
}

static void finish_input(Command *command)
{
    free(command->input);
    command->input = NULL;
    port_send(command->process.input ? "taken" : "closed", command->id, NULL,
              0);
}

static void copy_input(Command *command)
{
    ssize_t len = write(command->process.input,
                        command->input + command->input_taken,
                        command->input_len - command->input_taken);

    if (len >= 0) {
        command->input_taken += len;
    } else if (errno != EAGAIN) {
        close_file(&command->process.input);
    }
    if (command->input_taken == command->input_len || !command->process.input) {
        finish_input(command);
    }
}

/* No text is the end of the input. */
static void take_input(Command *command, const char *text, size_t len)
{
    if (!len || !command->process.input) {
        close_file(&command->process.input);
        finish_input(command);
        return;
    }
    free(command->input);
    command->input = malloc(len);
    if (!command->input) {
        die("a command's input");
    }
    memcpy(command->input, text, len);
    command->input_len = len;
    command->input_taken = 0;
}

/* To its whole session, as timeout(1) and shells make their own groups. */
static void send_signal(pid_t leader, int number)
{
    DIR *processes = opendir("/proc");
    struct dirent *entry;

    /* It may not have come as far as making its session. */
    if (kill(-leader, number)) {
        kill(leader, number);
    }
    if (!processes) {
        die("/proc");
    }
    while ((entry = readdir(processes))) {
        pid_t pid = atoi(entry->d_name);

        if (pid > 0 && getsid(pid) == leader && getpgid(pid) != leader) {
            kill(pid, number);
        }
    }
    closedir(processes);
}

bool commands_handle(const char *word, unsigned id, char *text, size_t len)
{
    Command *command = find(id);

    if (!strcmp(word, "run")) {
        start(id, text, len);
    } else if (!command) {
        return false;
    } else if (!strcmp(word, "input")) {
        take_input(command, text, len);
    } else if (!strcmp(word, "hold")) {
        command->held = true;
    } else if (!strcmp(word, "release")) {
        command->held = false;
    } else if (!strcmp(word, "signal")) {
        send_signal(command->process.pid, atoi(text));
    } else if (!strcmp(word, "size")) {
        resize_terminal(command->process.input, text);
    } else {
        return false;
    }
    return true;
}

void commands_watch(void)
{
    for (Command *each = commands; each < commands_end; each++) {
        for (int stream = 0; stream < STREAMS && !each->held; stream++) {
            if (each->process.outputs[stream]) {
                watch(each->process.outputs[stream], POLLIN);
            }
        }
        if (each->input) {
            watch(each->process.input, POLLOUT);
        }
    }
}

/* All that is there now, and little more, since the writer may never stop. */
static void copy_stream(Command *command, int stream)
{
    static char text[MAX_TEXT];
    int *file = &command->process.outputs[stream];
    int waiting = 0;
    ssize_t len;

    ioctl(*file, FIONREAD, &waiting);
    if (command->process.has_terminal) {
        waiting += TERMINAL_BYTES;
    }
    do {
        len = read(*file, text, sizeof(text));
        if (len > 0) {
            port_send(stream_words[stream], command->id, text, len);
            waiting -= len;
        }
    } while (len > 0 && waiting > 0);

    /* A terminal ends with EIO. */
    if (!len || (len < 0 && errno != EAGAIN)) {
        close_file(file);
    }
}

static void copy_output(Command *command)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        if (command->process.outputs[stream]) {
            copy_stream(command, stream);
        }
    }
}

void commands_copy(void)
{
    for (Command *each = commands; each < commands_end; each++) {
        if (each->input) {
            copy_input(each);
        }
        if (!each->held) {
            copy_output(each);
        }
    }
}

/* What the command made the kernel say comes before its status. */
static void report_end(Command *command, int status)
{
    char text[8];
    int code = WIFEXITED(status) ? WEXITSTATUS(status) :
                                   STATUS_SIGNAL + WTERMSIG(status);

    copy_output(command);
    kernel_report();
    port_send("exit", command->id, text, sprintf(text, "%d", code));
    command->process.pid = 0;
    command->held = false;
    close_file(&command->process.input);
    free(command->input);
    command->input = NULL;
}

bool commands_reap(void)
{
    int status;
    pid_t pid;

    /* Orphans come to process 1 too. */
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        for (Command *each = commands; each < commands_end; each++) {
            if (each->process.pid == pid) {
                report_end(each, status);
            }
        }
    }
    return !pid;
}
