/*
 * The hfi1 port's checks on an arriving packet, and its counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1.h"
#include "trace.h"

void hfi1_rxe_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    switch (offset) {
    case A_RCV_CONTEXTS:
    case A_RCV_ARRAY_CNT:
    case A_RCV_ERR_STATUS:
        return;
    case A_RCV_ERR_CLEAR:
        s->csr[R_RCV_ERR_STATUS] &= ~value;
        return;
    case A_RCV_CTRL:
        hfi1_receive_retry(s);
        break;
    }
    s->csr[offset / 8] = value;
}

void hfi1_drop_arrival(Hfi1 *s, const Hfi1Arrival *arrival, Hfi1Counter reason)
{
    const WireTransport *transport = &arrival->header.transport;

    trace_hfi1_err_receive_drop(arrival->context, transport->qp,
                                transport->opcode, transport->psn,
                                hfi1_counter_names[reason]);
    s->counters[reason]++;
    wire_port_note_drop(s->dev.port, hfi1_counter_names[reason], transport);
}

static bool port_takes(Hfi1 *s, const OpaHeader *header)
{
    return hfi1_link_passes_packets(s) && !s->fn.frozen &&
           ARRAY_FIELD_EX64(s->csr, RCV_CTRL, RCV_PORT_ENABLE) &&
           (header->sc == OPA_SC_MANAGEMENT ||
            s->link.logical >= OPA_PORT_ARMED) &&
           (!header->is_16b ||
            ARRAY_FIELD_EX64(s->csr, RCV_CTRL, RCV_BYPASS_ENABLE));
}

/* The driver does this check, and the next, for 16B and management. */
static bool is_for_our_lid(Hfi1 *s, uint32_t dlid)
{
    return opa_is_multicast(dlid) ||
           (dlid & ARRAY_FIELD_EX64(s->csr, DCC_CFG_PORT_CONFIG1, DLID_MASK)) ==
           ARRAY_FIELD_EX64(s->csr, DCC_CFG_PORT_CONFIG1, TARGET_DLID);
}

static bool is_in_our_partition(Hfi1 *s, uint16_t pkey)
{
    if (!ARRAY_FIELD_EX64(s->csr, RCV_CTRL, RCV_PARTITION_KEY_ENABLE)) {
        return true;
    }
    for (int i = 0; i < HFI1_PARTITION_KEYS; i++) {
        uint16_t ours = s->csr[R_RCV_PARTITION_KEY + i / 4] >> 16 * (i % 4);

        if (ours & ~OPA_PKEY_FULL && !((ours ^ pkey) & ~OPA_PKEY_FULL) &&
            (ours | pkey) & OPA_PKEY_FULL) {
            return true;
        }
    }
    return false;
}

static bool admit(Hfi1 *s, Hfi1Arrival *arrival)
{
    const OpaHeader *header = &arrival->header;
    Hfi1Counter reason;

    if (!opa_parse(arrival->packet, &arrival->header) ||
        arrival->packet->len / 4 >= R_RHF_PKT_LEN_MASK) {
        reason = HFI1_DROP_RX_MALFORMED;
    } else if (!port_takes(s, header)) {
        reason = HFI1_DROP_RX_PORT_STATE;
    } else if (header->is_16b || header->sc == OPA_SC_MANAGEMENT) {
        return true;
    } else if (!is_for_our_lid(s, header->dlid)) {
        reason = HFI1_DROP_RX_LID;
    } else if (!is_in_our_partition(s, header->pkey)) {
        reason = HFI1_DROP_RX_PKEY;
    } else {
        return true;
    }
    hfi1_drop_arrival(s, arrival, reason);
    return false;
}

/* The flags that do not depend on where the packet goes. */
static uint64_t initial_flags(const Hfi1Arrival *arrival)
{
    const WirePacket *packet = arrival->packet;
    /* A 9B packet arrives without its ICRC, which the length still counts. */
    size_t len = packet->len + (arrival->header.is_16b ? 0 : OPA_ICRC_SIZE);

    return len / 4 | arrival->type << R_RHF_RCV_TYPE_SHIFT |
           (packet->tag & OPA_TAG_SC4 ? R_RHF_DC_INFO_MASK : 0) |
           (packet->tag & OPA_TAG_BAD_ICRC ? R_RHF_ICRC_ERR_MASK : 0) |
           (opa_length_matches(packet) ? 0 : R_RHF_LEN_ERR_MASK);
}

static void count_received(Hfi1 *s, const Hfi1Arrival *arrival)
{
    const OpaHeader *header = &arrival->header;
    unsigned dwords = FIELD_EX64(arrival->rhf, RHF, PKT_LEN);
    unsigned flits = DIV_ROUND_UP(dwords, 2);
    bool multicast = opa_is_multicast(header->dlid);
    unsigned vl = extract64(s->csr[R_DCC_CFG_SC_VL_TABLE_15_0 +
                                   header->sc / 16], header->sc % 16 * 4, 4);

    s->counters[HFI1_RX_PACKETS]++;
    s->counters[HFI1_RX_BYTES] += arrival->packet->len;
    s->counters[HFI1_RX_16B] += header->is_16b;
    s->counters[HFI1_RX_MULTICAST] += multicast;
    s->counters[HFI1_RX_RSM] += arrival->by_rsm;
    s->counters[HFI1_RX_KDETH_EAGER] += arrival->type == RHF_RCV_TYPE_EAGER;
    s->counters[HFI1_RX_EXPECTED] += arrival->type == RHF_RCV_TYPE_EXPECTED;
    s->csr[R_DCC_PRF_PORT_RCV_PKTS_CNT]++;
    s->csr[R_DCC_PRF_PORT_RCV_DATA_CNT] += flits;
    s->csr[R_DCC_PRF_PORT_RCV_MULTICAST_PKT_CNT] += multicast;
    s->csr[R_DCC_PRF_PORT_VL_RCV_PKTS_CNT + hfi1_vl_index(vl)]++;
    s->csr[R_DCC_PRF_PORT_VL_RCV_DATA_CNT + hfi1_vl_index(vl)] += flits;
    s->csr[R_RCV_DATA_PKT_CNT]++;
    s->csr[R_RCV_DWORD_CNT] += dwords;
    if (FIELD_EX64(arrival->rhf, RHF, ICRC_ERR)) {
        /* The driver gets the header, and discards the packet. */
        s->csr[R_RCV_ICRC_ERR_CNT]++;
        hfi1_drop_arrival(s, arrival, HFI1_DROP_RX_ICRC);
    }
}

bool hfi1_ingress(Hfi1 *s, const WirePacket *packet)
{
    Hfi1Arrival arrival = { .packet = packet };

    if (!s->dev.running) {
        return false;
    }
    if (!admit(s, &arrival) || !hfi1_steer(s, &arrival)) {
        return true;
    }
    arrival.rhf = initial_flags(&arrival);
    if (!hfi1_receive(s, &arrival)) {
        s->counters[HFI1_RX_HOLDS] += !s->fn.receive_is_held;
        s->fn.receive_is_held = true;
        return false;
    }
    count_received(s, &arrival);
    return true;
}
