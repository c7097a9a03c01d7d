/*
 * The mailbox of hns, through which the driver reaches contexts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hns.h"
#include "trace.h"

/* The model keeps contexts itself, and never walks the driver's tables. */
static const char *ignore_table(Hns *s, HnsMailbox *mailbox)
{
    return NULL;
}

#define COMMAND(op, ...) [MB_##op] = { #op, __VA_ARGS__ }
#define BOTH_LEVELS(op) \
    [MB_##op##_BT0 ... MB_##op##_BT0 + 1] = { #op "_BT", ignore_table }

static const struct {
    const char *name;
    HnsHandler *run;
    size_t input;
    size_t output;
} commands[UINT8_MAX + 1] = {
    COMMAND(CREATE_MPT, hns_create_mpt, CONTEXT_SIZE),
    COMMAND(QUERY_MPT, hns_query_mpt, .output = CONTEXT_SIZE),
    COMMAND(DESTROY_MPT, hns_destroy_mpt),
    COMMAND(CREATE_CQC, hns_create_cq, CONTEXT_SIZE),
    COMMAND(MODIFY_CQC, hns_modify_cq, 2 * CONTEXT_SIZE),
    COMMAND(QUERY_CQC, hns_query_cq, .output = CONTEXT_SIZE),
    COMMAND(DESTROY_CQC, hns_destroy_cq),
    COMMAND(MODIFY_QPC, hns_modify_qp, 2 * QPC_SIZE),
    COMMAND(QUERY_QPC, hns_query_qp, .output = QPC_SIZE),
    COMMAND(CREATE_SRQ, hns_create_srq, CONTEXT_SIZE),
    COMMAND(MODIFY_SRQC, hns_modify_srq, 2 * CONTEXT_SIZE),
    COMMAND(QUERY_SRQC, hns_query_srq, .output = CONTEXT_SIZE),
    COMMAND(DESTROY_SRQ, hns_destroy_srq),
    COMMAND(CREATE_AEQC, hns_create_eq, CONTEXT_SIZE),
    COMMAND(DESTROY_AEQC, hns_destroy_eq),
    COMMAND(CREATE_CEQC, hns_create_eq, CONTEXT_SIZE),
    COMMAND(DESTROY_CEQC, hns_destroy_eq),
    COMMAND(WRITE_CQC_TIMER_BT0, ignore_table),
    COMMAND(WRITE_QPC_TIMER_BT0, ignore_table),
    BOTH_LEVELS(WRITE_QPC),
    BOTH_LEVELS(DESTROY_QPC),
    BOTH_LEVELS(WRITE_CQC),
    BOTH_LEVELS(DESTROY_CQC),
    BOTH_LEVELS(WRITE_MPT),
    BOTH_LEVELS(DESTROY_MPT),
    BOTH_LEVELS(WRITE_SRQC),
    BOTH_LEVELS(DESTROY_SRQC),
};

void hns_merge(uint8_t *context, const HnsMailbox *mailbox, size_t size)
{
    const uint8_t *mask = mailbox->data + size;

    for (size_t i = 0; i < size; i++) {
        context[i] = (context[i] & mask[i]) | (mailbox->data[i] & ~mask[i]);
    }
}

static const char *execute(Hns *s, unsigned opcode, const uint8_t *request,
                           HnsMailbox *mailbox)
{
    size_t input = commands[opcode].input, output = commands[opcode].output;
    const char *refusal;

    if (!commands[opcode].run) {
        mailbox->not_modelled = true;
        return "it fails";
    }
    if (input && !rdma_sim_dma_read(hns_dev(s), hns_get(request, MB_INPUT),
                                    mailbox->data, input)) {
        return "its input is not in RAM";
    }
    refusal = commands[opcode].run(s, mailbox);
    if (!refusal && output &&
        !rdma_sim_dma_write(hns_dev(s), hns_get(request, MB_OUTPUT),
                            mailbox->data, output)) {
        return "its output is not in RAM";
    }
    return refusal;
}

static void report(Hns *s, unsigned opcode, const HnsMailbox *mailbox,
                   const char *refusal)
{
    g_autofree char *message =
        g_strdup_printf("mailbox command 0x%02x (%s) for %u: %s", opcode,
                        commands[opcode].name ?: "unknown", mailbox->id,
                        refusal);

    if (mailbox->not_modelled) {
        hns_not_modelled(s, "%s", message);
    } else if (s->lost_rocee || s->rocee.out_of_step) {
        rdma_sim_explain(hns_dev(s), "%s", message);
    } else {
        hns_guest_error(s, "%s", message);
    }
}

/* The driver frees an object even if the command that ends it has failed. */
static bool is_taken_for_done(Hns *s, unsigned opcode, uint32_t id)
{
    switch (opcode) {
    case MB_DESTROY_MPT:
    case MB_DESTROY_CQC:
    case MB_DESTROY_SRQ:
        return true;
    case MB_MODIFY_QPC:
        return hns_find_qp(s, id);
    default:
        return false;
    }
}

void hns_post_mailbox(Hns *s, const uint8_t *request)
{
    unsigned opcode = hns_get(request, MB_COMMAND);
    uint32_t id = hns_get(request, MB_TAG);
    const char *name = commands[opcode].name ?: "unknown", *refusal = NULL;
    bool failed = wire_port_operation(hns_dev(s)->port, HNS_FAULT_MAILBOX_FAIL,
                                      &(WireTransport) { .qp = id,
                                                         .opcode = opcode });
    HnsMailbox mailbox = { id };
    uint8_t event[EQE_SIZE] = { };

    if (failed) {
        s->rocee.out_of_step |= is_taken_for_done(s, opcode, id);
    } else {
        refusal = execute(s, opcode, request, &mailbox);
        failed = refusal != NULL;
    }
    if (refusal) {
        report(s, opcode, &mailbox, refusal);
    }
    s->rocee.mailbox_status = failed ? MB_FAILURE : MB_SUCCESS;
    s->counters[HNS_MAILBOX_COMMANDS]++;
    s->counters[HNS_MAILBOX_ERRORS] += failed;
    trace_hns_mailbox(name, id, s->rocee.mailbox_status);
    if (hns_get(request, MB_EVENT)) {
        hns_set(event, AEQE_TYPE, AE_MB);
        hns_set(event, AEQE_TOKEN, hns_get(request, MB_TOKEN));
        hns_set(event, AEQE_STATUS, s->rocee.mailbox_status);
        hns_post_eqe(s, HNS_AEQ, event);
    }
}
