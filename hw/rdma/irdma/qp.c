/*
 * irdma's commands for queue pairs, and their doorbell
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "irdma.h"

#define MIN_QUANTA          4
/* A CQE has 15 bits for an index. */
#define MAX_QUANTA          32768
#define MIN_MTU             256

IrdmaQp *irdma_find_qp(Irdma *s, uint32_t id)
{
    RoceQp *qp = roce_qp_find(&s->adapter.engine, id);

    return qp ? irdma_qp_of(qp) : NULL;
}

IrdmaQp *irdma_command_qp(Irdma *s, const IrdmaCommand *command)
{
    IrdmaQp *qp = irdma_find_qp(s, command->id);

    if (!qp) {
        irdma_refuse(s, command, CQP_BAD_ARGUMENT, "no such QP");
    }
    return qp;
}

static uint32_t read_context(Irdma *s, const IrdmaCommand *command,
                             uint64_t *context)
{
    if (!irdma_read_words_at(s, command->q[R_CQP_QP_CONTEXT], context,
                             QPC_WORDS)) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its context is not in RAM");
    }
    return CQP_OK;
}

/* What a QP may change in any state. */
static void load_attributes(Irdma *s, IrdmaQp *qp, const uint64_t *context)
{
    RoceQp *roce = &qp->roce;
    unsigned timeout = ARRAY_FIELD_EX64(context, QPC_MAC, LOCALACKTIMEOUT);

    roce->privileged = ARRAY_FIELD_EX64(context, QPC_RIGHTS, PRIVEN);
    roce->access = (ARRAY_FIELD_EX64(context, QPC_RIGHTS, RDOK) ?
                    ROCE_ACCESS_REMOTE_READ : 0) |
                   (ARRAY_FIELD_EX64(context, QPC_RIGHTS, WRRDRSPOK) ?
                    ROCE_ACCESS_REMOTE_WRITE : 0);
    roce->qkey = ARRAY_FIELD_EX64(context, QPC_PEER, QKEY);
    roce->max_reads = MIN(ARRAY_FIELD_EX64(context, QPC_RIGHTS, ORDSIZE),
                          ROCE_MAX_READS);
    roce->retry_limit = ARRAY_FIELD_EX64(context, QPC_RETRY, REXMIT_THRESH);
    roce->rnr_retry_limit = ARRAY_FIELD_EX64(context, QPC_RETRY, RNRNAK_THRESH);
    roce->timeout = timeout ? ROCE_TIMEOUT_UNIT << timeout :
                              (int64_t)s->adapter.ack_timeout_ms * SCALE_MS;
    s->class->load_context(s, qp, context);
}

static void load_path(Irdma *s, RoceQp *qp, const uint64_t *context)
{
    RocePath *path = &qp->path;
    unsigned arp_index = ARRAY_FIELD_EX64(context, QPC_LINK, ARPIDX);

    qp->remote_qp = ARRAY_FIELD_EX64(context, QPC_PEER, DESTQP);
    *path = (RocePath) {
        .ipv4 = ARRAY_FIELD_EX64(context, QPC_FLAGS, IPV4),
        .has_vlan = ARRAY_FIELD_EX64(context, QPC_FLAGS, INSERTVLANTAG),
        .vlan = ARRAY_FIELD_EX64(context, QPC_LINK, VLANTAG),
        .hop_limit = ARRAY_FIELD_EX64(context, QPC_SIZES, TTL),
        .traffic_class = ARRAY_FIELD_EX64(context, QPC_SIZES, TOS),
        .source_port = ARRAY_FIELD_EX64(context, QPC_SIZES, SRCPORTNUM),
        .flow_label = ARRAY_FIELD_EX64(context, QPC_FLOW, FLOWLABEL),
    };
    irdma_load_mac(path->source_mac, context[R_QPC_MAC] >> 16);
    irdma_load_ip(path->destination_ip, &context[R_QPC_DESTIPADDR], path->ipv4);
    irdma_load_ip(path->source_ip, &context[R_QPC_LOCAL_IPADDR], path->ipv4);
    if (!irdma_resolve(s, arp_index, path->destination_mac)) {
        rdma_sim_explain(irdma_dev(s), "QP %u: ARP entry %u is not valid, so "
                         "its packets will go nowhere", qp->number, arp_index);
    }
}

static IrdmaWorkQueue work_queue(const IrdmaCommand *command, uint64_t base,
                                 unsigned size)
{
    bool mapped = ARRAY_FIELD_EX64(command->q, HDR, QP_VQ);

    return (IrdmaWorkQueue) {
        .pages = irdma_queue_pages(mapped, base, base),
        .size = MIN_QUANTA << size,
    };
}

uint32_t irdma_create_qp(Irdma *s, IrdmaCommand *command)
{
    unsigned type = ARRAY_FIELD_EX64(command->q, HDR, QP_TYPE);
    g_autofree IrdmaQp *qp = NULL;
    uint64_t context[QPC_WORDS];

    if (type == QP_TYPE_IWARP || type == QP_TYPE_UDA) {
        return irdma_lack(s, command, "iWARP's kinds of QP");
    }
    if (command->id >= IRDMA_MAX_QPS ||
        (type != QP_TYPE_ROCE_RC && type != QP_TYPE_ROCE_UD)) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT, "its id is out of "
                            "range, or type %u is not RoCE's RC or UD", type);
    }
    if (irdma_find_qp(s, command->id)) {
        return irdma_refuse(s, command, CQP_INVALID_STATE, "it exists");
    }
    if (read_context(s, command, context)) {
        return CQP_BAD_ARGUMENT;
    }
    qp = g_new0(IrdmaQp, 1);
    qp->cookie = context[R_QPC_COOKIE];
    qp->shadow = command->q[R_CQP_SHADOW];
    qp->send_cq = ARRAY_FIELD_EX64(context, QPC_CQS, TXCQNUM);
    qp->receive_cq = ARRAY_FIELD_EX64(context, QPC_CQS, RXCQNUM);
    qp->uses_srq = ARRAY_FIELD_EX64(context, QPC_FLAGS, USE_SRQ);
    qp->srq = ARRAY_FIELD_EX64(context, QPC_SRQ, ID);
    qp->sq = work_queue(command, context[R_QPC_SQADDR],
                        ARRAY_FIELD_EX64(context, QPC_SIZES, SQSIZE));
    qp->rq = work_queue(command, context[R_QPC_RQADDR],
                        ARRAY_FIELD_EX64(context, QPC_SIZES, RQSIZE));
    qp->rq.stride = 1 << ARRAY_FIELD_EX64(context, QPC_FLAGS, RQWQESIZE);

    if (qp->sq.size > MAX_QUANTA || qp->rq.size > MAX_QUANTA) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "a queue has more than %d quanta", MAX_QUANTA);
    }
    if (!qp->uses_srq && qp->rq.stride > qp->rq.size) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "its RQ is shorter than one entry");
    }
    if (!qp->send_cq || !irdma_find_cq(s, qp->send_cq) ||
        !qp->receive_cq || !irdma_find_cq(s, qp->receive_cq) ||
        (qp->uses_srq && !irdma_find_srq(s, qp->srq))) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "one of its CQs, or its SRQ, does not exist");
    }
    load_attributes(s, qp, context);
    roce_qp_add(&s->adapter.engine, &g_steal_pointer(&qp)->roce, command->id,
                type == QP_TYPE_ROCE_UD);
    set_bit(command->id, s->rdma.had_qps);
    return CQP_OK;
}

static uint32_t start_receiving(Irdma *s, const IrdmaCommand *command,
                                RoceQp *qp, const uint64_t *context)
{
    unsigned mtu = ARRAY_FIELD_EX64(context, QPC_LINK, SNDMSS);

    if (!is_power_of_2(mtu) || mtu < MIN_MTU || mtu > ROCE_MAX_MTU) {
        return irdma_refuse(s, command, CQP_BAD_ARGUMENT,
                            "%u is not a path MTU", mtu);
    }
    if (!qp->is_datagram) {
        load_path(s, qp, context);
    }
    roce_qp_start_receiving(qp, context[R_QPC_EPSN], mtu);
    return CQP_OK;
}

/* Every command carries the first PSNs, so each is taken only once. */
uint32_t irdma_modify_qp(Irdma *s, IrdmaCommand *command)
{
    unsigned next = ARRAY_FIELD_EX64(command->q, HDR, QP_NEXTIWSTATE);
    IrdmaQp *qp = irdma_command_qp(s, command);
    uint64_t context[QPC_WORDS];
    RoceState state;

    if (!qp || read_context(s, command, context)) {
        return CQP_BAD_ARGUMENT;
    }
    state = qp->roce.state;
    if (next == QP_STATE_ERROR) {
        roce_qp_stop(&qp->roce);
        qp->told_to_fail = true;
    } else if (state == ROCE_STATE_ERROR && !qp->told_to_fail) {
        /* The event may still be on its way to the driver. */
        return irdma_decline(s, command, CQP_INVALID_STATE,
                             "the QP has failed");
    } else if (next == QP_STATE_RTR && state == ROCE_STATE_IDLE) {
        if (start_receiving(s, command, &qp->roce, context)) {
            return CQP_BAD_ARGUMENT;
        }
    } else if (next == QP_STATE_RTS && state == ROCE_STATE_RTR) {
        roce_qp_start_sending(&qp->roce,
                              context[R_QPC_PSNNXT] & ROCE_PSN_MASK);
    } else if (next == QP_STATE_RTS &&
               (state == ROCE_STATE_RTS || state == ROCE_STATE_SQD)) {
        roce_qp_resume(&qp->roce);
    } else if (next == QP_STATE_SQD && state == ROCE_STATE_RTS) {
        roce_qp_drain(&qp->roce);
    } else if (next != QP_STATE_IDLE || state != ROCE_STATE_IDLE) {
        return irdma_refuse(s, command, CQP_INVALID_STATE,
                            "state %u cannot follow the QP's present one",
                            next);
    }
    load_attributes(s, qp, context);
    rdma_sim_wake(irdma_dev(s));
    return CQP_OK;
}

void irdma_free_qp(void *opaque, RoceQp *roce)
{
    IrdmaQp *qp = irdma_qp_of(roce);

    QLIST_SAFE_REMOVE(qp, flushing);
    irdma_withdraw_events(opaque, qp);
    roce_qp_remove(roce);
    g_free(qp);
}

uint32_t irdma_destroy_qp(Irdma *s, IrdmaCommand *command)
{
    IrdmaQp *qp = irdma_command_qp(s, command);

    if (!qp) {
        return CQP_BAD_ARGUMENT;
    }
    irdma_free_qp(s, &qp->roce);
    return CQP_OK;
}

void irdma_ring_sq(Irdma *s, uint32_t id)
{
    IrdmaQp *qp = irdma_find_qp(s, id);

    if (!qp) {
        if (id >= IRDMA_MAX_QPS || !test_bit(id, s->rdma.had_qps)) {
            irdma_stray_doorbell(s, "WQEALLOC", "QP", id);
        }
    } else if (QLIST_IS_INSERTED(qp, flushing)) {
        irdma_hasten_flush(s, qp);
    } else if (roce_qp_doorbell(&qp->roce)) {
        rdma_sim_ring(irdma_dev(s));
    }
}
