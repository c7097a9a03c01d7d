/*
 * The two command rings of hns
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"
#include "trace.h"

enum { BASE_L, BASE_H = 4, DEPTH = 8, TAIL = 0x10, HEAD = 0x14 };

#define DEPTH_MASK  0xffff
#define DEPTH_UNIT  8

HnsResult hns_reply(Hns *s, HnsCommand *command, const HnsConstant *constants,
                    size_t count)
{
    if (constants[count - 1].descriptor >= command->count) {
        hns_guest_error(s, "command 0x%04x has too few descriptors",
                        command->opcode);
        return CMD_NEXT_ERR;
    }
    for (size_t i = 0; i < count; i++) {
        hns_set(hns_data(command, constants[i].descriptor), constants[i].field,
                constants[i].value);
    }
    return CMD_SUCCESS;
}

static bool copy_command(Hns *s, const HnsCommandRing *ring, uint32_t size,
                         HnsCommand *command, bool to_guest)
{
    RdmaSim *dev = hns_dev(s);

    for (int i = 0; i < command->count; i++) {
        uint64_t address = rdma_address(ring->base,
                                        (ring->head + i) % size * CMD_SIZE);
        uint8_t *desc = command->descriptors[i];

        if (to_guest ? !rdma_sim_dma_write(dev, address, desc, CMD_SIZE) :
                       !rdma_sim_dma_read(dev, address, desc, CMD_SIZE)) {
            return false;
        }
    }
    return true;
}

/* One write is one command: the flag that links descriptors is often absent. */
static void run_command(Hns *s, HnsCommandRing *ring)
{
    const char *name = ring == &s->nic_ring ? "NIC" : "RoCE";
    uint32_t size = (ring->depth & DEPTH_MASK) * DEPTH_UNIT;
    HnsCommand command = {
        .count = size ? (ring->tail + size - ring->head) % size : 0,
    };
    HnsResult result;

    if (MAX(ring->head, ring->tail) >= size ||
        command.count > HNS_MAX_DESCRIPTORS ||
        !copy_command(s, ring, size, &command, false)) {
        hns_guest_error(s, "the %s command ring of %u: descriptors %u to %u "
                        "are outside it, too many, or not in RAM", name, size,
                        ring->head, ring->tail);
        return;
    }
    command.opcode = hns_get(command.descriptors[0], CMD_OPCODE);
    command.is_read = hns_get(command.descriptors[0], CMD_READ);
    result = ring == &s->nic_ring ? hns_nic_command(s, &command) :
                                    hns_rocee_command(s, &command);
    trace_hns_command(name, command.opcode, command.count, result);
    /* hclge looks in the first descriptor or in the last, by the opcode. */
    hns_set(command.descriptors[0], CMD_RESULT, result);
    if (result != CMD_SUCCESS) {
        hns_set(command.descriptors[command.count - 1], CMD_RESULT, result);
    }
    copy_command(s, ring, size, &command, true);
    ring->head = ring->tail;
}

uint32_t hns_read_ring(const HnsCommandRing *ring, hwaddr offset)
{
    return offset == BASE_L ? ring->base :
           offset == BASE_H ? ring->base >> 32 :
           offset == DEPTH ? ring->depth :
           offset == TAIL ? ring->tail :
           offset == HEAD ? ring->head : 0;
}

void hns_write_ring(Hns *s, HnsCommandRing *ring, hwaddr offset, uint32_t value)
{
    switch (offset) {
    case BASE_L:
    case BASE_H:
        /* A new ring starts empty, whichever index the driver clears first. */
        ring->base = deposit64(ring->base, 8 * offset, 32, value);
        ring->head = ring->tail = 0;
        break;
    case DEPTH:
        ring->depth = value;
        break;
    case HEAD:
        ring->head = value;
        break;
    case TAIL:
        ring->tail = value;
        if (ring->tail != ring->head) {
            run_command(s, ring);
        }
        break;
    default:
        /* A gap between the ring's registers. */
        break;
    }
}
