/*
 * The agent: a guest's process 1, which no job can stop or kill
 *
 * It speaks to the launcher in lines, on the virtio port "agent". Each is
 * "WORD NUMBER TEXT", with the backslashes and newlines of TEXT escaped.
 * scripts/hfisim/agent.py lists the words.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HFI_SIM_AGENT_H
#define HFI_SIM_AGENT_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_TEXT        32768
#define MAX_COMMANDS    16
#define MAX_REQUESTS    64
/* Standard output and standard error. */
#define STREAMS         2

/* Where hfi-sim-ctl finds the agent. */
#define REQUEST_SOCKET  "/run/hfi-sim-agent"

typedef void MessageFunc(const char *word, unsigned number, const char *text);

/* main.c. The kernel panics when process 1 ends, so the launcher notices. */
_Noreturn void die(const char *what);

/* port.c */
void port_open(void);
void port_watch(struct pollfd *slot);
void port_receive(MessageFunc *handle);
void port_send(const char *word, unsigned number, const char *text, size_t len);
void port_flush(void);

/* kernel.c */
void kernel_open(void);
void kernel_watch(struct pollfd *slot);
void kernel_report(void);

/* commands.c, with MAX_COMMANDS * STREAMS slots. */
void commands_start(unsigned id, const char *script);
void commands_watch(struct pollfd *slots);
void commands_copy_output(void);
/* Report the commands that have ended. False if no other process is left. */
bool commands_reap(void);

/* requests.c, with MAX_REQUESTS + 1 slots. */
void requests_open(void);
void requests_watch(struct pollfd *slots);
void requests_relay(const struct pollfd *slots);
void requests_answer(unsigned id, const char *text);

#endif
