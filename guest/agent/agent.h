/*
 * The agent: a guest's process 1, which no job can stop or kill
 *
 * It speaks to the launcher in lines, on the virtio port "agent". Each is
 * "WORD NUMBER TEXT", with the backslashes and newlines of TEXT escaped.
 * hfisim/cluster/agent.py lists the words.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HFI_SIM_AGENT_H
#define HFI_SIM_AGENT_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define MAX_TEXT        32768
#define MAX_COMMANDS    256
#define MAX_REQUESTS    64

/* Where hfi-sim-ctl finds the agent. */
#define REQUEST_SOCKET  "/run/hfi-sim-agent"

/* @text may hold zero bytes, and has one more after its end. */
typedef void MessageFunc(const char *word, unsigned number, char *text,
                         size_t len);

/* main.c. The kernel panics when process 1 ends, so the launcher notices. */
_Noreturn void die(const char *what);
/* Each *_watch() names the files that are to end the next wait. */
void watch(int fd, short events);
bool is_ready(int fd);

/* port.c */
void port_open(void);
void port_watch(void);
void port_receive(MessageFunc *handle);
void port_send(const char *word, unsigned number, const char *text, size_t len);
void port_flush(void);

/* kernel.c */
void kernel_open(void);
void kernel_watch(void);
void kernel_report(void);

/* settings.c and commands.c. False if the message is another's. */
bool settings_handle(const char *word, unsigned number, char *text, size_t len);
bool commands_handle(const char *word, unsigned id, char *text, size_t len);

void commands_watch(void);
void commands_copy(void);
/* Report the commands that have ended. False if no other process is left. */
bool commands_reap(void);

/* spawn.c. A file that a process does not have is 0. */
typedef struct Process {
    pid_t pid;
    bool has_terminal;
    int input;
    int outputs[2];
} Process;

/* From the text of "run". On failure it sets errno. */
bool spawn(Process *process, char *text, size_t len);
void resize_terminal(int terminal, const char *size);

/* requests.c */
void requests_open(void);
void requests_watch(void);
void requests_relay(void);
void requests_answer(unsigned id, const char *text);

#endif
