/*
 * idpf's mailbox: the rings that carry virtchnl messages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "idpf.h"
#include "hw/rdma/irdma/trace.h"

FIELD(MAILBOX_LEN, COUNT, 0, 13)
FIELD(MAILBOX_LEN, ENABLE, 31, 1)

#define FLAG_DD         0x1
#define FLAG_CMP        0x2
#define FLAG_BUF        0x1000
#define OPCODE_MASK     0x0fffffff

typedef struct QEMU_PACKED Descriptor {
    uint16_t flags;
    uint16_t opcode;
    uint16_t length;
    uint16_t status;
    uint32_t virtchnl_opcode;
    uint32_t virtchnl_status;
    uint32_t parameter;
    uint16_t cookie;
    uint16_t virtchnl_flags;
    uint32_t address_high;
    uint32_t address_low;
} Descriptor;

QEMU_BUILD_BUG_ON(sizeof(Descriptor) != 32);

static uint64_t head_address(const uint32_t *ring)
{
    return deposit64(ring[MAILBOX_BAL], 32, 32, ring[MAILBOX_BAH]) +
           ring[MAILBOX_HEAD] * sizeof(Descriptor);
}

static uint64_t buffer_address(const Descriptor *desc)
{
    return deposit64(le32_to_cpu(desc->address_low), 32, 32,
                     le32_to_cpu(desc->address_high));
}

static bool fetch(Idpf *s, uint32_t *ring, Descriptor *desc)
{
    unsigned count = FIELD_EX32(ring[MAILBOX_LEN], MAILBOX_LEN, COUNT);

    if (!FIELD_EX32(ring[MAILBOX_LEN], MAILBOX_LEN, ENABLE) ||
        ring[MAILBOX_HEAD] == ring[MAILBOX_TAIL]) {
        return false;
    }
    if (ring[MAILBOX_HEAD] >= count || ring[MAILBOX_TAIL] >= count ||
        !rdma_sim_dma_read(idpf_dev(s), head_address(ring), desc,
                           sizeof(*desc))) {
        idpf_guest_error(s, "%s: head %u or tail %u is outside its %u entries, "
                         "or it is not in RAM, so it stops",
                         ring == s->fn.arq ? "PF_FW_ARQ" : "PF_FW_ATQ",
                         ring[MAILBOX_HEAD], ring[MAILBOX_TAIL], count);
        ring[MAILBOX_LEN] &= ~R_MAILBOX_LEN_ENABLE_MASK;
        return false;
    }
    return true;
}

/* The flags go last. The ring has just been read, so it is in RAM. */
static void retire(Idpf *s, uint32_t *ring, Descriptor *desc)
{
    uint16_t flags = desc->flags | cpu_to_le16(FLAG_DD | FLAG_CMP);

    desc->status = 0;
    rdma_sim_dma_write(idpf_dev(s), head_address(ring), desc, sizeof(*desc));
    rdma_sim_dma_write(idpf_dev(s), head_address(ring), &flags, sizeof(flags));
    ring[MAILBOX_HEAD] = (ring[MAILBOX_HEAD] + 1) %
                         FIELD_EX32(ring[MAILBOX_LEN], MAILBOX_LEN, COUNT);
}

static bool take_request(Idpf *s)
{
    IdpfMessage request = { }, *reply = &s->fn.reply;
    Descriptor desc;

    if (!fetch(s, s->fn.atq, &desc)) {
        return false;
    }
    request.opcode = le32_to_cpu(desc.virtchnl_opcode) & OPCODE_MASK;
    request.len = le16_to_cpu(desc.length);
    *reply = (IdpfMessage) {
        .opcode = request.opcode,
        .cookie = le16_to_cpu(desc.cookie),
    };
    if (request.len > sizeof(request.data) ||
        (request.len && !rdma_sim_dma_read(idpf_dev(s), buffer_address(&desc),
                                           request.data, request.len))) {
        idpf_guest_error(s, "virtchnl message %u: its %zu bytes are too many, "
                         "or not in RAM", request.opcode, request.len);
        reply->status = EINVAL;
    } else {
        idpf_answer(s, &request, reply);
    }
    trace_irdma_idpf_message(request.opcode, request.len, reply->status);
    retire(s, s->fn.atq, &desc);
    return true;
}

/* A loss that is over before it could be told is still told. */
static bool take_event(Idpf *s)
{
    IdpfFunction *fn = &s->fn;
    bool carrier = s->irdma.adapter.carrier;

    if (!fn->link_event_owed || !fn->has_vport) {
        return false;
    }
    idpf_link_event(s, carrier && !fn->link_was_lost, &fn->reply);
    fn->link_event_owed = carrier && fn->link_was_lost;
    fn->link_was_lost = false;
    return true;
}

static bool deliver(Idpf *s, const IdpfMessage *message)
{
    size_t len = message->len;
    uint32_t status = message->status;
    Descriptor desc;

    if (!fetch(s, s->fn.arq, &desc)) {
        return false;
    }
    if (len && (len > le16_to_cpu(desc.length) ||
                !rdma_sim_dma_write(idpf_dev(s), buffer_address(&desc),
                                    message->data, len))) {
        idpf_guest_error(s, "PF_FW_ARQ: entry %u has no buffer in RAM for %zu "
                         "bytes", s->fn.arq[MAILBOX_HEAD], len);
        len = 0;
        status = EIO;
    }
    desc.length = cpu_to_le16(len);
    desc.virtchnl_opcode = cpu_to_le32(message->opcode);
    desc.virtchnl_status = cpu_to_le32(status);
    desc.cookie = cpu_to_le16(message->cookie);
    retire(s, s->fn.arq, &desc);
    irdma_raise(&s->irdma, IDPF_MAILBOX_VECTOR);
    return true;
}

/* Each turn uses an entry of the receive ring, which bounds the loop. */
void idpf_run_mailbox(Idpf *s)
{
    IdpfFunction *fn = &s->fn;

    while ((fn->has_reply = fn->has_reply || take_event(s) ||
                            take_request(s)) && deliver(s, &fn->reply)) {
        fn->has_reply = false;
    }
}

/* The driver writes the tails before it enables the rings. */
void idpf_write_mailbox(Idpf *s, uint32_t *ring, IdpfMailboxRegister reg,
                        uint32_t value)
{
    ring[reg] = value;
    if (reg == MAILBOX_TAIL) {
        idpf_run_mailbox(s);
    }
}
