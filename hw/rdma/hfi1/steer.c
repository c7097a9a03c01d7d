/*
 * Which hfi1 receive context gets a packet, and where its header ends
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hfi1.h"

/* Bits count from the low end of each header qword. 9B's are big-endian. */
static uint8_t header_bits(const Hfi1Arrival *arrival, unsigned bit,
                           unsigned width)
{
    const uint8_t *qword = arrival->packet->data + bit / 64 * 8;

    if (bit / 64 >= arrival->packet->len / 8) {
        return 0;
    }
    return (arrival->header.is_16b ? ldq_le_p(qword) : ldq_be_p(qword)) >>
           bit % 64 & ((1u << width) - 1);
}

static bool rsm_rule_matches(Hfi1 *s, const Hfi1Arrival *arrival, int rule)
{
    uint64_t config = s->csr[R_RCV_RSM_CFG + rule];
    uint64_t select = s->csr[R_RCV_RSM_SELECT + rule];
    uint64_t match = s->csr[R_RCV_RSM_MATCH + rule];
    unsigned field1 = FIELD_EX64(select, RCV_RSM_SELECT, FIELD1_OFFSET);
    unsigned field2 = FIELD_EX64(select, RCV_RSM_SELECT, FIELD2_OFFSET);

    return config & BIT(rule) &&
           FIELD_EX64(config, RCV_RSM_CFG, PACKET_TYPE) == arrival->type &&
           (header_bits(arrival, field1, 8) &
            FIELD_EX64(match, RCV_RSM_MATCH, MASK1)) ==
           FIELD_EX64(match, RCV_RSM_MATCH, VALUE1) &&
           (header_bits(arrival, field2, 8) &
            FIELD_EX64(match, RCV_RSM_MATCH, MASK2)) ==
           FIELD_EX64(match, RCV_RSM_MATCH, VALUE2);
}

static uint8_t rsm_context(Hfi1 *s, const Hfi1Arrival *arrival, int rule)
{
    uint64_t select = s->csr[R_RCV_RSM_SELECT + rule];
    uint8_t index =
        header_bits(arrival, FIELD_EX64(select, RCV_RSM_SELECT, INDEX1_OFFSET),
                    FIELD_EX64(select, RCV_RSM_SELECT, INDEX1_WIDTH)) ^
        header_bits(arrival, FIELD_EX64(select, RCV_RSM_SELECT, INDEX2_OFFSET),
                    FIELD_EX64(select, RCV_RSM_SELECT, INDEX2_WIDTH));

    index += FIELD_EX64(s->csr[R_RCV_RSM_CFG + rule], RCV_RSM_CFG, OFFSET);
    return hfi1_table_byte(&s->csr[R_RCV_RSM_MAP_TABLE], index);
}

/* The driver numbers its rules so that the lowest match must win. */
static void apply_rsm(Hfi1 *s, Hfi1Arrival *arrival)
{
    for (int rule = 0; rule < HFI1_RSM_RULES; rule++) {
        if (rsm_rule_matches(s, arrival, rule)) {
            arrival->context = rsm_context(s, arrival, rule);
            arrival->by_rsm = true;
            /* init_fecn_handling() counts on this, to see marked packets. */
            if (arrival->type == RHF_RCV_TYPE_EXPECTED) {
                arrival->type = RHF_RCV_TYPE_EAGER;
            }
            return;
        }
    }
}

static bool is_kdeth(Hfi1 *s, const Hfi1Arrival *arrival)
{
    const OpaHeader *header = &arrival->header;

    return FIELD_EX32(header->transport.qp, KDETH_QP, PREFIX) ==
           ARRAY_FIELD_EX64(s->csr, RCV_BTH_QP, KDETH_QP) &&
           arrival->packet->len >= header->bth + OPA_BTH_SIZE + KDETH_SIZE;
}

static void choose_context(Hfi1 *s, Hfi1Arrival *arrival)
{
    const OpaHeader *header = &arrival->header;
    uint32_t qp = header->transport.qp;

    arrival->type = header->is_16b ? RHF_RCV_TYPE_BYPASS : RHF_RCV_TYPE_IB;
    if (header->sc == OPA_SC_MANAGEMENT) {
        arrival->context = (uint8_t)s->csr[R_RCV_VL15];
        return;
    }
    if (opa_is_multicast(header->dlid)) {
        arrival->context = (uint8_t)s->csr[R_RCV_MULTICAST];
        return;
    }
    if (header->is_16b) {
        arrival->context = ARRAY_FIELD_EX64(s->csr, RCV_BYPASS, BYPASS_CONTEXT);
    } else if (is_kdeth(s, arrival)) {
        arrival->kdeth = ldq_le_p(arrival->packet->data + header->bth +
                                  OPA_BTH_SIZE);
        arrival->type = FIELD_EX64(arrival->kdeth, KDETH, TIDCTRL) ?
                        RHF_RCV_TYPE_EXPECTED : RHF_RCV_TYPE_EAGER;
        arrival->context = FIELD_EX32(qp, KDETH_QP, CONTEXT);
    } else if (ARRAY_FIELD_EX64(s->csr, RCV_CTRL, RCV_QP_MAP_ENABLE)) {
        arrival->context = hfi1_table_byte(&s->csr[R_RCV_QP_MAP_TABLE],
                                           extract32(qp, 1, 8));
    }
    if (ARRAY_FIELD_EX64(s->csr, RCV_CTRL, RCV_RSM_ENABLE)) {
        apply_rsm(s, arrival);
    }
}

bool hfi1_steer(Hfi1 *s, Hfi1Arrival *arrival)
{
    const uint64_t *regs;

    choose_context(s, arrival);
    if (arrival->context >= HFI1_CONTEXTS ||
        !ARRAY_FIELD_EX64(hfi1_rcv_context(s, arrival->context), RCV_CTXT_CTRL,
                          ENABLE)) {
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_CONTEXT);
        return false;
    }
    regs = hfi1_rcv_context(s, arrival->context);

    if (arrival->type == RHF_RCV_TYPE_IB) {
        arrival->header_size = arrival->header.size;
    } else if (arrival->type == RHF_RCV_TYPE_BYPASS) {
        arrival->header_size = 4 * ARRAY_FIELD_EX64(s->csr, RCV_BYPASS,
                                                    HDR_SIZE);
    } else if (ARRAY_FIELD_EX64(regs, RCV_KEY_CTRL, JOB_KEY_ENABLE) &&
               ARRAY_FIELD_EX64(regs, RCV_KEY_CTRL, JOB_KEY_VALUE) !=
               FIELD_EX64(arrival->kdeth, KDETH, JKEY)) {
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_JOB_KEY);
        return false;
    } else {
        arrival->header_size = arrival->header.bth + OPA_BTH_SIZE +
                               4 * ARRAY_FIELD_EX64(regs, RCV_HDR_SIZE,
                                                    HDR_SIZE);
    }
    if (arrival->header_size > arrival->packet->len) {
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_MALFORMED);
        return false;
    }
    return true;
}
