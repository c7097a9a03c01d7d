/*
 * The control queues of Intel's Ethernet functions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "control.h"

FIELD(CONTROL_LEN, COUNT, 0, 13)
FIELD(CONTROL_LEN, COUNT_HIGH, 10, 3)
FIELD(CONTROL_LEN, ENABLE, 31, 1)

#define FLAG_DD     0x1
#define FLAG_CMP    0x2
#define FLAG_ERR    0x4

QEMU_BUILD_BUG_ON(sizeof(ControlDescriptor) != 32);

static unsigned size_of(const ControlQueue *queue)
{
    return FIELD_EX32(queue->registers[CONTROL_LEN], CONTROL_LEN, COUNT);
}

void control_limit_length(ControlQueue *queue)
{
    queue->registers[CONTROL_LEN] &= ~R_CONTROL_LEN_COUNT_HIGH_MASK;
}

static uint64_t head_address(const ControlQueue *queue)
{
    const uint32_t *registers = queue->registers;

    return rdma_address(deposit64(registers[CONTROL_BAL], 32, 32,
                                  registers[CONTROL_BAH]),
                        registers[CONTROL_HEAD] * sizeof(ControlDescriptor));
}

bool control_fetch(Irdma *s, ControlQueue *queue, const char *name,
                   ControlDescriptor *desc)
{
    uint32_t head = queue->registers[CONTROL_HEAD];
    uint32_t tail = queue->registers[CONTROL_TAIL];

    if (!FIELD_EX32(queue->registers[CONTROL_LEN], CONTROL_LEN, ENABLE) ||
        head == tail) {
        return false;
    }
    if (MAX(head, tail) >= size_of(queue) ||
        !rdma_sim_dma_read(irdma_dev(s), head_address(queue), desc,
                           sizeof(*desc))) {
        irdma_guest_error(s, "%s: head %u or tail %u is outside its %u "
                          "entries, or it is not in RAM, so it stops", name,
                          head, tail, size_of(queue));
        queue->registers[CONTROL_LEN] &= ~R_CONTROL_LEN_ENABLE_MASK;
        return false;
    }
    return true;
}

/* The flags go last. The ring has just been read, so it is in RAM. */
void control_retire(Irdma *s, ControlQueue *queue, ControlDescriptor *desc,
                    uint16_t status)
{
    uint16_t flags = desc->flags |
                     cpu_to_le16(FLAG_DD | FLAG_CMP | (status ? FLAG_ERR : 0));
    uint32_t *head = &queue->registers[CONTROL_HEAD];

    desc->status = cpu_to_le16(status);
    rdma_sim_dma_write(irdma_dev(s), head_address(queue), desc, sizeof(*desc));
    rdma_sim_dma_write(irdma_dev(s), head_address(queue), &flags,
                       sizeof(flags));
    *head = (*head + 1) % size_of(queue);
}

static uint64_t buffer_address(const ControlDescriptor *desc)
{
    return ror64(ldq_le_p(desc->parameters + 8), 32);
}

bool control_read(Irdma *s, const ControlDescriptor *desc, void *data,
                  size_t len)
{
    return !len ||
           (len <= le16_to_cpu(desc->length) &&
            rdma_sim_dma_read(irdma_dev(s), buffer_address(desc), data, len));
}

bool control_write(Irdma *s, const ControlDescriptor *desc, const void *data,
                   size_t len)
{
    return !len ||
           (len <= le16_to_cpu(desc->length) &&
            rdma_sim_dma_write(irdma_dev(s), buffer_address(desc), data, len));
}
