/*
 * idpf's mailbox: the rings that carry virtchnl messages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "idpf.h"
#include "hw/rdma/irdma/trace.h"

#define OPCODE_MASK     0x0fffffff
/* In a descriptor's parameters */
#define COOKIE_OFFSET   4

static bool take_request(Idpf *s)
{
    IdpfMessage request = { }, *reply = &s->fn.reply;
    ControlDescriptor desc;

    if (!control_fetch(&s->irdma, &s->fn.atq, "PF_FW_ATQ", &desc)) {
        return false;
    }
    request.opcode = le32_to_cpu(desc.cookie[0]) & OPCODE_MASK;
    request.len = le16_to_cpu(desc.length);
    *reply = (IdpfMessage) {
        .opcode = request.opcode,
        .cookie = lduw_le_p(desc.parameters + COOKIE_OFFSET),
    };
    if (request.len > sizeof(request.data) ||
        !control_read(&s->irdma, &desc, request.data, request.len)) {
        idpf_guest_error(s, "virtchnl message %u: its %zu bytes are too many, "
                         "or not in RAM", request.opcode, request.len);
        reply->status = EINVAL;
    } else {
        idpf_answer(s, &request, reply);
    }
    trace_irdma_idpf_message(request.opcode, request.len, reply->status);
    control_retire(&s->irdma, &s->fn.atq, &desc, 0);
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
    ControlDescriptor desc;

    if (!control_fetch(&s->irdma, &s->fn.arq, "PF_FW_ARQ", &desc)) {
        return false;
    }
    if (!control_write(&s->irdma, &desc, message->data, len)) {
        idpf_guest_error(s, "PF_FW_ARQ: entry %u has no buffer in RAM for %zu "
                         "bytes", s->fn.arq.registers[CONTROL_HEAD], len);
        len = 0;
        status = EIO;
    }
    desc.length = cpu_to_le16(len);
    desc.cookie[0] = cpu_to_le32(message->opcode);
    desc.cookie[1] = cpu_to_le32(status);
    stw_le_p(desc.parameters + COOKIE_OFFSET, message->cookie);
    control_retire(&s->irdma, &s->fn.arq, &desc, 0);
    roce_adapter_raise(&s->irdma.adapter, IDPF_MAILBOX_VECTOR);
    return true;
}

void idpf_run_mailbox(Idpf *s)
{
    IdpfFunction *fn = &s->fn;

    for (int left = IRDMA_COMMANDS_PER_PASS; left; left--) {
        fn->has_reply = fn->has_reply || take_event(s) || take_request(s);
        if (!fn->has_reply || !deliver(s, &fn->reply)) {
            fn->mailbox_rung = false;
            return;
        }
        fn->has_reply = false;
    }
    fn->mailbox_rung = true;
    rdma_sim_wake(idpf_dev(s));
}

/* The driver writes the tails before it enables the rings. */
void idpf_write_mailbox(Idpf *s, ControlQueue *ring, ControlRegister reg,
                        uint32_t value)
{
    ring->registers[reg] = value;
    if (reg == CONTROL_TAIL) {
        idpf_run_mailbox(s);
    } else if (reg == CONTROL_LEN && ring == &s->fn.atq) {
        control_limit_length(ring);
    }
}
