/*
 * The checks that keep a send context to its own keys and kinds of packet
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hfi1.h"

#define CHECK(name) R_SEND_CTXT_CHECK_ENABLE_##name##_MASK

#define PERMISSIVE_JOB_KEY 0xffff

static bool job_key_is_allowed(uint64_t check, const WirePacket *packet,
                               const OpaHeader *header)
{
    size_t kdeth = header->bth + OPA_BTH_SIZE;
    uint16_t key;

    if (packet->len < kdeth + KDETH_SIZE) {
        return false;
    }
    key = FIELD_EX64(ldq_le_p(packet->data + kdeth), KDETH, JKEY);
    return (key & FIELD_EX64(check, SEND_CTXT_CHECK_JOB_KEY, MASK)) ==
           FIELD_EX64(check, SEND_CTXT_CHECK_JOB_KEY, VALUE) ||
           (key == PERMISSIVE_JOB_KEY &&
            FIELD_EX64(check, SEND_CTXT_CHECK_JOB_KEY, ALLOW_PERMISSIVE));
}

/* The driver writes 0 for a LID that is too long for the register. */
static bool slid_is_allowed(uint64_t check, const OpaHeader *header)
{
    uint16_t lid = FIELD_EX64(check, SEND_CTXT_CHECK_SLID, VALUE);

    return !lid || header->is_16b || header->sc == OPA_SC_MANAGEMENT ||
           (header->slid & FIELD_EX64(check, SEND_CTXT_CHECK_SLID, MASK)) ==
           lid;
}

uint64_t hfi1_failed_checks(Hfi1 *s, unsigned n, const WirePacket *packet,
                            unsigned vl)
{
    const uint64_t *regs = hfi1_send_context(s, n);
    uint64_t enabled = regs[R_SEND_CTXT_CHECK_ENABLE];
    uint64_t failed = 0;
    OpaHeader header;

    /* hfi1_egress() reports a packet that cannot be parsed. */
    if (!(enabled & CHECK(CHECK_ENABLE)) || !opa_parse(packet, &header)) {
        return 0;
    }
    if (header.is_16b || FIELD_EX32(header.transport.qp, KDETH_QP, PREFIX) !=
                         ARRAY_FIELD_EX64(s->csr, SEND_BTH_QP, KDETH_QP)) {
        failed |= CHECK(DISALLOW_NON_KDETH_PACKETS);
    } else {
        failed |= CHECK(DISALLOW_KDETH_PACKETS);
        if (!job_key_is_allowed(regs[R_SEND_CTXT_CHECK_JOB_KEY], packet,
                                &header)) {
            failed |= CHECK(CHECK_JOB_KEY);
        }
    }
    if (regs[R_SEND_CTXT_CHECK_VL] & BIT(vl)) {
        failed |= CHECK(CHECK_VL);
    }
    if (header.is_16b) {
        failed |= CHECK(DISALLOW_BYPASS);
    }
    if (header.has_grh) {
        failed |= CHECK(DISALLOW_GRH);
    }
    if (header.pkey != (uint16_t)regs[R_SEND_CTXT_CHECK_PARTITION_KEY]) {
        failed |= CHECK(CHECK_PARTITION_KEY);
    }
    if (!slid_is_allowed(regs[R_SEND_CTXT_CHECK_SLID], &header)) {
        failed |= CHECK(CHECK_SLID);
    }
    if ((header.transport.opcode &
         ARRAY_FIELD_EX64(regs, SEND_CTXT_CHECK_OPCODE, MASK)) !=
        ARRAY_FIELD_EX64(regs, SEND_CTXT_CHECK_OPCODE, VALUE)) {
        failed |= CHECK(CHECK_OPCODE);
    }
    return failed & enabled;
}
