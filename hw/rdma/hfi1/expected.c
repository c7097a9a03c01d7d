/*
 * hfi1 expected receive: payloads that go straight to buffers named by a TID,
 * in flows whose sequence the hardware follows
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1.h"

#define FLOW(name) R_RCV_TID_FLOW_TABLE_##name##_MASK

#define TIDCTRL_FIRST   1
#define TIDCTRL_SECOND  2
#define OFFSET_SMALL    4
#define OFFSET_LARGE    64

typedef struct Target {
    dma_addr_t addr[2];
    size_t size[2];
    size_t offset;
} Target;

/* A TID names a pair of entries: one of them, or both joined. */
static bool find_target(Hfi1 *s, const Hfi1Arrival *arrival, Target *target)
{
    const uint64_t *regs = hfi1_rcv_context(s, arrival->context);
    unsigned pair = 2 * FIELD_EX64(arrival->kdeth, KDETH, TID);
    unsigned control = FIELD_EX64(arrival->kdeth, KDETH, TIDCTRL);
    unsigned base = RCV_ARRAY_GROUP *
                    ARRAY_FIELD_EX64(regs, RCV_TID_CTRL, TID_BASE_INDEX);

    *target = (Target) {
        .offset = FIELD_EX64(arrival->kdeth, KDETH, OFFSET) *
                  (FIELD_EX64(arrival->kdeth, KDETH, OM) ? OFFSET_LARGE :
                                                           OFFSET_SMALL),
    };
    if (pair >= RCV_ARRAY_GROUP *
                ARRAY_FIELD_EX64(regs, RCV_TID_CTRL, TID_PAIR_CNT)) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        if (control & (i ? TIDCTRL_SECOND : TIDCTRL_FIRST)) {
            target->size[i] = hfi1_rcv_array_buffer(s, base + pair + i,
                                                    &target->addr[i]);
            if (!target->size[i]) {
                return false;
            }
        }
    }
    return target->offset + arrival->packet->len - arrival->header_size <=
           target->size[0] + target->size[1];
}

static bool place(Hfi1 *s, const Hfi1Arrival *arrival, const Target *target)
{
    const uint8_t *data = arrival->packet->data + arrival->header_size;
    size_t left = arrival->packet->len - arrival->header_size;
    size_t offset = target->offset;

    for (int i = 0; i < 2 && left; i++) {
        size_t len;

        if (offset >= target->size[i]) {
            offset -= target->size[i];
            continue;
        }
        len = MIN(left, target->size[i] - offset);
        if (!rdma_sim_dma_write(&s->dev, target->addr[i] + offset, data, len)) {
            rdma_sim_guest_error(&s->dev, "receive context %u: cannot write to "
                                 "an expected buffer at 0x%" PRIx64,
                                 arrival->context, target->addr[i] + offset);
            hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_DMA);
            return false;
        }
        data += len;
        left -= len;
        offset = 0;
    }
    return true;
}

static void flag_flow_error(Hfi1Arrival *arrival, unsigned subtype)
{
    arrival->rhf = FIELD_DP64(arrival->rhf, RHF, RCV_TYPE_ERR, subtype);
}

static bool take_wrong_generation(Hfi1 *s, Hfi1Arrival *arrival, uint64_t *flow,
                                  const Target *target)
{
    *flow |= FLOW(GEN_MISMATCH);
    s->csr[R_RCV_TID_FLOW_GEN_MISMATCH_CNT]++;
    flag_flow_error(arrival, RHF_RTE_EXPECTED_FLOW_GEN_ERR);
    if (*flow & FLOW(KEEP_ON_GEN_ERR) &&
        *flow & FLOW(KEEP_PAYLOAD_ON_GEN_ERR)) {
        return place(s, arrival, target);
    }
    hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_FLOW);
    return *flow & FLOW(KEEP_ON_GEN_ERR);
}

/*
 * The flow stays in error, at the sequence that it expected, until it is
 * rewritten. From there handle_read_kdeth_eflags() follows it in software.
 */
static bool take_wrong_sequence(Hfi1 *s, Hfi1Arrival *arrival, uint64_t *flow,
                                const Target *target)
{
    if (*flow & FLOW(SEQ_MISMATCH) && !(*flow & FLOW(KEEP_AFTER_SEQ_ERR))) {
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_FLOW);
        return false;
    }
    *flow |= FLOW(SEQ_MISMATCH);
    s->counters[HFI1_RX_FLOW_SEQUENCE]++;
    s->csr[R_RCV_TID_FLOW_SEQ_MISMATCH_CNT]++;
    flag_flow_error(arrival, RHF_RTE_EXPECTED_FLOW_SEQ_ERR);
    return place(s, arrival, target);
}

bool hfi1_receive_expected(Hfi1 *s, Hfi1Arrival *arrival)
{
    const WireTransport *transport = &arrival->header.transport;
    uint64_t *flow = &hfi1_rcv_user(s, arrival->context)[
        R_RCV_TID_FLOW_TABLE + FIELD_EX32(transport->qp, KDETH_QP, FLOW)];
    Target target;

    /* Nothing in a damaged packet can be trusted to name memory. */
    if (arrival->rhf & (R_RHF_ICRC_ERR_MASK | R_RHF_LEN_ERR_MASK)) {
        return true;
    }
    /* Not the guest's mistake: a late packet can outlive its buffers. */
    if (!find_target(s, arrival, &target)) {
        s->csr[R_RCV_TID_VALID_ERR_CNT]++;
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_BUFFER);
        arrival->rhf |= R_RHF_TID_ERR_MASK;
        return true;
    }
    if (!ARRAY_FIELD_EX64(hfi1_rcv_context(s, arrival->context), RCV_CTXT_CTRL,
                          TID_FLOW_ENABLE)) {
        return place(s, arrival, &target);
    }

    if (!(*flow & FLOW(FLOW_VALID)) ||
        (*flow ^ transport->psn) & FLOW(GEN_VAL)) {
        return take_wrong_generation(s, arrival, flow, &target);
    }
    if (*flow & FLOW(SEQ_MISMATCH) ||
        (*flow ^ transport->psn) & FLOW(SEQ_NUM)) {
        return take_wrong_sequence(s, arrival, flow, &target);
    }
    if (!place(s, arrival, &target)) {
        return false;
    }
    *flow = (*flow & ~FLOW(SEQ_NUM)) | ((*flow + 1) & FLOW(SEQ_NUM));
    if (*flow & FLOW(HDR_SUPP_EN) && FIELD_EX64(arrival->kdeth, KDETH, SH)) {
        s->counters[HFI1_RX_SUPPRESSED]++;
        return false;
    }
    return true;
}
