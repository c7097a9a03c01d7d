/*
 * The control queues of Intel's Ethernet functions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_CONTROL_H
#define HW_RDMA_IRDMA_CONTROL_H

#include "irdma.h"

#define CONTROL_BUFFER_SIZE 4096

/* In the order of their offsets. */
typedef enum ControlRegister {
    CONTROL_BAL,
    CONTROL_BAH,
    CONTROL_LEN,
    CONTROL_HEAD,
    CONTROL_TAIL,
    CONTROL_REGISTERS,
} ControlRegister;

typedef struct ControlQueue {
    uint32_t registers[CONTROL_REGISTERS];
} ControlQueue;

/* As in guest memory. The last half of @parameters may name a buffer. */
typedef struct ControlDescriptor {
    uint16_t flags;
    uint16_t opcode;
    uint16_t length;
    uint16_t status;
    uint32_t cookie[2];
    uint8_t parameters[16];
} ControlDescriptor;

/* For every ring but idpf's ARQ, whose length has three bits more. */
void control_limit_length(ControlQueue *queue);
/* Return false if the queue is empty, or has had to stop. */
bool control_fetch(Irdma *s, ControlQueue *queue, const char *name,
                   ControlDescriptor *desc);
void control_retire(Irdma *s, ControlQueue *queue, ControlDescriptor *desc,
                    uint16_t status);
/* Return false if the buffer is shorter than @len, or is not in RAM. */
bool control_read(Irdma *s, const ControlDescriptor *desc, void *data,
                  size_t len);
bool control_write(Irdma *s, const ControlDescriptor *desc, const void *data,
                   size_t len);

#endif
