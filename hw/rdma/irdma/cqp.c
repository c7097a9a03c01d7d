/*
 * irdma's registers and its control queue pair, which runs commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "irdma.h"
#include "trace.h"

#define MAX_RING_SIZE       2048
#define COMMAND_SIZE        64
#define STATISTICS_WORDS    128
#define DEFERRAL            SCALE_MS

/* A command whose completion is still to come. */
typedef struct Deferred {
    int64_t due;
    uint16_t ticket;
    uint32_t index;
} Deferred;

/* For commands that leave nothing to do. */
static uint32_t succeed(Irdma *s, IrdmaCommand *command)
{
    return CQP_OK;
}

static uint32_t gather_statistics(Irdma *s, IrdmaCommand *command)
{
    uint64_t words[STATISTICS_WORDS] = { };

    for (const IrdmaStatistic *each = s->class->statistics; each->offset;
         each++) {
        words[each->offset / 8] = s->adapter.engine.counters[each->counter] -
                                  s->statistics_base[each->counter];
    }
    return irdma_reply(s, command, words, ARRAY_SIZE(words));
}

#define COMMAND(op, ...) [CQP_OP_##op] = { #op, __VA_ARGS__ }

static const struct {
    const char *name;
    IrdmaHandler *run;
    bool can_be_deferred;
} commands[CQP_OP_COUNT] = {
    COMMAND(CREATE_QP, irdma_create_qp, true),
    COMMAND(MODIFY_QP, irdma_modify_qp, true),
    COMMAND(DESTROY_QP, irdma_destroy_qp, true),
    COMMAND(CREATE_CQ, irdma_create_cq),
    COMMAND(MODIFY_CQ, irdma_modify_cq),
    COMMAND(DESTROY_CQ, irdma_destroy_cq),
    COMMAND(CREATE_SRQ, NULL),
    COMMAND(MODIFY_SRQ, NULL),
    COMMAND(DESTROY_SRQ, NULL),
    COMMAND(ALLOC_STAG, irdma_alloc_stag, true),
    COMMAND(REG_MR, irdma_register_mr, true),
    COMMAND(DEALLOC_STAG, irdma_dealloc_stag, true),
    COMMAND(MANAGE_ARP, irdma_manage_arp),
    COMMAND(QUERY_RDMA_FEATURES, NULL),
    COMMAND(CREATE_CEQ, irdma_create_ceq),
    COMMAND(DESTROY_CEQ, irdma_destroy_ceq),
    COMMAND(CREATE_AEQ, irdma_create_aeq),
    COMMAND(DESTROY_AEQ, irdma_destroy_aeq),
    COMMAND(CREATE_ADDR_HANDLE, irdma_create_ah),
    COMMAND(DESTROY_ADDR_HANDLE, irdma_destroy_ah),
    COMMAND(UPDATE_PE_SDS, irdma_update_sds),
    COMMAND(QUERY_FPM_VAL, NULL),
    COMMAND(COMMIT_FPM_VAL, NULL),
    COMMAND(FLUSH_WQES, irdma_flush_wqes),
    COMMAND(NOP, succeed),
    COMMAND(CREATE_MCAST_GRP, irdma_set_group),
    COMMAND(MODIFY_MCAST_GRP, irdma_set_group),
    COMMAND(DESTROY_MCAST_GRP, irdma_destroy_group),
    COMMAND(SUSPEND_QP, NULL),
    COMMAND(RESUME_QP, NULL),
    COMMAND(SHMC_PAGES_ALLOCATED, succeed),
    COMMAND(WORK_SCHED_NODE, NULL),
    COMMAND(GATHER_STATS, gather_statistics),
};

static unsigned opcode_of(const IrdmaCommand *command)
{
    return ARRAY_FIELD_EX64(command->q, HDR, OPCODE);
}

static const char *name_of(const IrdmaCommand *command)
{
    return commands[opcode_of(command)].name ?: "unknown";
}

static char *describe(const IrdmaCommand *command)
{
    return g_strdup_printf("CQP command 0x%02x (%s) for %u", opcode_of(command),
                           name_of(command), command->id);
}

uint32_t irdma_decline(Irdma *s, const IrdmaCommand *command, uint32_t status,
                       const char *reason)
{
    g_autofree char *subject = describe(command);

    rdma_sim_explain(irdma_dev(s), "%s: %s", subject, reason);
    return status;
}

uint32_t irdma_refuse(Irdma *s, const IrdmaCommand *command, uint32_t status,
                      const char *format, ...)
{
    g_autofree char *subject = describe(command), *reason = NULL;
    va_list args;

    va_start(args, format);
    reason = g_strdup_vprintf(format, args);
    va_end(args);
    if (s->rdma.out_of_step) {
        return irdma_decline(s, command, status, reason);
    }
    irdma_guest_error(s, "%s: %s", subject, reason);
    return status;
}

uint32_t irdma_lack(Irdma *s, const IrdmaCommand *command, const char *what)
{
    irdma_not_modelled(s, "CQP command 0x%02x (%s): %s", opcode_of(command),
                       name_of(command), what);
    return CQP_BAD_OPCODE;
}

/* Software rings on after a reset, until it has learnt of it. */
void irdma_stray_doorbell(Irdma *s, const char *name, const char *queue,
                          uint32_t value)
{
    if (!s->lost_cqp) {
        irdma_guest_error(s, "%s: there is no %s %u", name, queue, value);
    }
}

uint32_t irdma_reply(Irdma *s, const IrdmaCommand *command,
                     const uint64_t *words, size_t count)
{
    g_autofree uint64_t *reply = g_new(uint64_t, count);

    for (size_t i = 0; i < count; i++) {
        reply[i] = cpu_to_le64(words[i]);
    }
    if (!rdma_sim_dma_write(irdma_dev(s), command->q[R_CQP_BUFFER], reply,
                            count * sizeof(*reply))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its buffer is not in RAM");
    }
    return CQP_OK;
}

static bool is_failure(uint32_t status)
{
    return status >> 16;
}

static void post_completion(Irdma *s, uint32_t index, uint32_t status,
                            uint64_t result, uint64_t flags)
{
    uint64_t cqe[CQE_WORDS] = {
        [R_CQE_COOKIE] = s->rdma.cqp.cookie,
        [R_CQE_QP] = result,
        [R_CQE] = status | flags,
    };

    /* Until the CCQ exists, the driver polls CQPTAIL. */
    if (irdma_find_cq(s, IRDMA_CCQ)) {
        ARRAY_FIELD_DP64(cqe, CQE, WQEIDX, index);
        ARRAY_FIELD_DP64(cqe, CQE, ERROR, is_failure(status));
        irdma_post_cqe(s, IRDMA_CCQ, cqe);
    }
}

static uint64_t ticket_word(uint16_t ticket)
{
    return FIELD_DP64(0, CQE_QP, CCQ_DEFINFO, ticket);
}

/* Odd tickets end in an event, and even ones in a second CQE. */
static void defer(Irdma *s)
{
    IrdmaCqp *cqp = &s->rdma.cqp;
    Deferred deferred = {
        .due = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + DEFERRAL,
        .ticket = ++cqp->ticket,
        .index = cqp->tail,
    };

    s->counters[IRDMA_DEFERRED_COMMANDS]++;
    g_queue_push_tail(&cqp->deferred, g_memdup2(&deferred, sizeof(deferred)));
    post_completion(s, cqp->tail,
                    deferred.ticket % 2 ? CQP_DEFERRED : CQP_OUT_OF_ORDER,
                    ticket_word(deferred.ticket), 0);
    rdma_sim_wake(irdma_dev(s));
}

static void finish_deferred(Irdma *s, const Deferred *deferred)
{
    if (deferred->ticket % 2) {
        irdma_post_event(s, &(IrdmaEvent) {
            .code = AE_CQP_DEFERRED_COMPLETE,
            .index = deferred->ticket,
        });
    } else {
        post_completion(s, deferred->index, CQP_OK,
                        ticket_word(deferred->ticket), R_CQE_OOO_CMPL_MASK);
    }
}

static const int64_t *rule_for(Irdma *s, IrdmaFault fault,
                               const IrdmaCommand *command)
{
    return wire_port_operation(irdma_dev(s)->port, fault, &(WireTransport) {
        .qp = command->id,
        .opcode = opcode_of(command),
    });
}

/* The driver has no way back from a failure of these, and forgets it. */
static bool is_taken_for_done(unsigned opcode)
{
    switch (opcode) {
    case CQP_OP_DESTROY_QP:
    case CQP_OP_DESTROY_CQ:
    case CQP_OP_DESTROY_SRQ:
    case CQP_OP_DEALLOC_STAG:
    case CQP_OP_DESTROY_CEQ:
    case CQP_OP_DESTROY_AEQ:
    case CQP_OP_DESTROY_ADDR_HANDLE:
    case CQP_OP_DESTROY_MCAST_GRP:
        return true;
    default:
        return false;
    }
}

static uint32_t execute(Irdma *s, IrdmaCommand *command)
{
    unsigned opcode = opcode_of(command);
    IrdmaHandler *run = s->class->commands[opcode] ?: commands[opcode].run;
    const int64_t *args = rule_for(s, IRDMA_FAULT_CQP_FAIL, command);

    if (args) {
        s->rdma.out_of_step |= is_taken_for_done(opcode);
        return is_failure(wire_fault_arg(args[0], CQP_OK)) ? args[0] :
                                                             CQP_BAD_ARGUMENT;
    }
    return run ? run(s, command) : irdma_lack(s, command, "it fails");
}

static void run_command(Irdma *s, IrdmaCommand *command)
{
    IrdmaCqp *cqp = &s->rdma.cqp;
    uint32_t status = execute(s, command);

    trace_irdma_command(name_of(command), command->id, status);
    s->counters[IRDMA_COMMANDS]++;
    if (is_failure(status)) {
        s->counters[IRDMA_COMMAND_ERRORS]++;
        s->rdma.registers[IRDMA_CQPERRCODES] = status;
    }
    if (s->deferred_cqp && !status && s->rdma.aeq.size &&
        commands[opcode_of(command)].can_be_deferred &&
        cqp->deferred.length < cqp->size) {
        defer(s);
    } else {
        post_completion(s, cqp->tail, status, command->result, 0);
    }
    cqp->tail = (cqp->tail + 1) % cqp->size;
    cqp->odd_lap ^= !cqp->tail;
    s->rdma.registers[IRDMA_CQPTAIL] = FIELD_DP32(cqp->tail, CQPTAIL, ERROR,
                                                  is_failure(status));
}

static bool is_held_by_rule(Irdma *s, const IrdmaCommand *command)
{
    IrdmaCqp *cqp = &s->rdma.cqp;

    /* A command that has waited is not offered to the rules again. */
    cqp->stalled = cqp->stalled ?
        wire_port_fault_holds(irdma_dev(s)->port, IRDMA_FAULT_CQP_STALL) :
        rule_for(s, IRDMA_FAULT_CQP_STALL, command) != NULL;
    return cqp->stalled;
}

static void run_commands(Irdma *s)
{
    IrdmaCqp *cqp = &s->rdma.cqp;
    uint32_t flushed = 0;

    for (int count = 0; cqp->tail != cqp->head; count++) {
        IrdmaCommand command = { };

        if (count == IRDMA_COMMANDS_PER_PASS ||
            flushed >= IRDMA_QUANTA_PER_PASS) {
            rdma_sim_wake(irdma_dev(s));
            return;
        }
        if (!irdma_read_words_at(s, cqp->ring + cqp->tail * COMMAND_SIZE,
                                 command.q, ARRAY_SIZE(command.q)) ||
            !(command.q[R_HDR] & IRDMA_VALID) != cqp->odd_lap) {
            irdma_guest_error(s, "CQPDB: entry %u is not valid, or not in RAM",
                              cqp->tail);
            cqp->head = cqp->tail;
            cqp->stalled = false;
            return;
        }
        command.id = ARRAY_FIELD_EX64(command.q, HDR, ID);
        if (is_held_by_rule(s, &command)) {
            return;
        }
        run_command(s, &command);
        flushed += command.flushed;
    }
}

int64_t irdma_cqp_work(Irdma *s)
{
    GQueue *queue = &s->rdma.cqp.deferred;
    Deferred *deferred;

    run_commands(s);
    while ((deferred = g_queue_peek_head(queue)) &&
           deferred->due <= qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL)) {
        finish_deferred(s, deferred);
        g_free(g_queue_pop_head(queue));
    }
    return deferred ? deferred->due : WIRE_NEVER;
}

/* No command clears the segments, so all goes with the CQP. */
void irdma_destroy_cqp(Irdma *s)
{
    RoceEngine *engine = &s->adapter.engine;

    g_queue_clear_full(&s->rdma.events, g_free);
    g_queue_clear_full(&s->rdma.cqp.deferred, g_free);
    roce_adapter_clear_engine(&s->adapter, irdma_free_qp);
    for (int i = 0; i < IRDMA_MAX_CQS; i++) {
        g_free(s->rdma.cqs[i]);
    }
    for (int i = 0; i < IRDMA_MAX_SRQS; i++) {
        g_free(s->rdma.srqs[i]);
    }
    g_hash_table_remove_all(s->address_handles);
    g_hash_table_remove_all(s->groups);
    memset(&s->rdma, 0, sizeof(s->rdma));
    memcpy(s->statistics_base, engine->counters, sizeof(engine->counters));
}

static bool create_cqp(Irdma *s, uint64_t address)
{
    uint64_t context[4];
    uint32_t size;

    if (!irdma_read_words_at(s, address, context, ARRAY_SIZE(context))) {
        irdma_guest_error(s, "CCQPLOW: the CQP's context is not in RAM");
        return false;
    }
    if (ARRAY_FIELD_EX64(context, CQPHC, PROTOCOL_USED) ==
        PROTOCOL_IWARP_ONLY) {
        irdma_not_modelled(s, "iWARP; set devlink's enable_roce instead");
        return false;
    }
    size = 2 << ARRAY_FIELD_EX64(context, CQPHC, SQSIZE);
    if (size > MAX_RING_SIZE) {
        irdma_guest_error(s, "CCQPLOW: the CQP's ring is too large");
        return false;
    }
    s->rdma.cqp.size = size;
    s->rdma.cqp.ring = context[R_CQPHC_SQBASE];
    s->rdma.cqp.cookie = context[R_CQPHC_COOKIE];
    s->adapter.rdma_enabled = true;
    s->lost_cqp = false;
    return true;
}

static void set_context(Irdma *s, uint64_t address)
{
    uint32_t *registers = s->rdma.registers;

    irdma_destroy_cqp(s);
    if (!address) {
        return;
    }
    registers[IRDMA_CCQPSTATUS] = R_CCQPSTATUS_DONE_MASK;
    if (!create_cqp(s, address)) {
        registers[IRDMA_CCQPSTATUS] |= R_CCQPSTATUS_ERROR_MASK;
        registers[IRDMA_CQPERRCODES] = CQP_BAD_ARGUMENT;
    }
}

void irdma_write_register(Irdma *s, IrdmaRegister reg, uint32_t value)
{
    switch (reg) {
    case IRDMA_WQEALLOC:
        irdma_ring_sq(s, value);
        break;
    case IRDMA_CQARM:
        irdma_arm_cq(s, value);
        break;
    case IRDMA_CQACK:
        irdma_acknowledge_cq(s, value);
        break;
    case IRDMA_AEQALLOC:
        irdma_return_aeqes(s, value);
        break;
    case IRDMA_CCQPHIGH:
        s->rdma.registers[reg] = value;
        break;
    case IRDMA_CCQPLOW:
        set_context(s, deposit64(value, 32, 32,
                                 s->rdma.registers[IRDMA_CCQPHIGH]));
        break;
    case IRDMA_CQPDB:
        /* irdma_sc_cqp_init() writes 0 before there is a ring. */
        if (value && value >= s->rdma.cqp.size) {
            irdma_stray_doorbell(s, "CQPDB", "entry", value);
            break;
        }
        s->rdma.cqp.head = value;
        run_commands(s);
        break;
    default:
        /* The rest report status. The driver clears them before a new CQP. */
        break;
    }
}
