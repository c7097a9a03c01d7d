/*
 * The hfi1 send engine's last stage, which PIO and SDMA share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hfi1.h"
#include "trace.h"

#define LEN_CHECK_BITS  12
#define LEN_CHECKS      4   /* in each register */
#define BTH_FECN        0x80

void hfi1_txe_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    switch (offset) {
    case A_SEND_CONTEXTS:
    case A_SEND_DMA_ENGINES:
    case A_SEND_PIO_MEM_SIZE:
    case A_SEND_DMA_MEM_SIZE:
        return;
    case A_SEND_CTRL:
        /* __cm_reset() waits for this bit to clear, with no timeout. */
        value &= ~R_SEND_CTRL_CM_RESET_MASK;
        rdma_sim_wake(&s->dev);
        break;
    case A_SEND_PIO_INIT_CTXT:
        for (int i = 0; i < HFI1_CONTEXTS; i++) {
            if (FIELD_EX64(value, SEND_PIO_INIT_CTXT, PIO_ALL_CTXT_INIT) ||
                (FIELD_EX64(value, SEND_PIO_INIT_CTXT, PIO_SINGLE_CTXT_INIT) &&
                 FIELD_EX64(value, SEND_PIO_INIT_CTXT, PIO_CTXT_NUM) == i)) {
                hfi1_pio_init_context(s, i);
            }
        }
        return;
    case A_SEND_CM_CREDIT_VL15:
        /* Giving VL15 its credits is the last act of handle_link_up(). */
        if (value) {
            hfi1_link_host_is_up(s);
        }
        break;
    case A_SEND_EGRESS_ERR_INFO:
        value = s->csr[offset / 8] & ~value;
        break;
    }
    s->csr[offset / 8] = value;
}

/* While it is closed, packets stay queued, for the driver to abort. */
bool hfi1_egress_is_open(Hfi1 *s)
{
    return s->dev.running && !s->fn.frozen && hfi1_link_passes_packets(s) &&
           ARRAY_FIELD_EX64(s->csr, SEND_CTRL, SEND_ENABLE);
}

WirePacket hfi1_packet_after_pbc(const uint8_t *buffer)
{
    uint64_t pbc = ldq_le_p(buffer);

    return (WirePacket) {
        .data = buffer + PBC_SIZE,
        .len = 4 * FIELD_EX64(pbc, PBC, LENGTH_DWS) - PBC_SIZE,
        .tag = (FIELD_EX64(pbc, PBC, PACKET_BYPASS) ? OPA_TAG_16B : 0) |
               (FIELD_EX64(pbc, PBC, DC_INFO) ? OPA_TAG_SC4 : 0) |
               (FIELD_EX64(pbc, PBC, TEST_BAD_ICRC) ? OPA_TAG_BAD_ICRC : 0),
        .lane = FIELD_EX64(pbc, PBC, VL) == HFI1_MANAGEMENT_VL ?
                WIRE_LANE_MANAGEMENT : WIRE_LANE_DATA,
    };
}

/* 0 if the VL is not in use. */
static size_t longest_packet(Hfi1 *s, unsigned vl)
{
    if (vl == HFI1_MANAGEMENT_VL) {
        return 4 * ARRAY_FIELD_EX64(s->csr, SEND_LEN_CHECK1, LEN_VL15);
    }
    if (vl >= HFI1_DATA_VLS ||
        ARRAY_FIELD_EX64(s->csr, SEND_CTRL, UNSUPPORTED_VL) & BIT(vl)) {
        return 0;
    }
    return 4 * extract64(s->csr[R_SEND_LEN_CHECK0 + vl / LEN_CHECKS],
                         vl % LEN_CHECKS * LEN_CHECK_BITS, LEN_CHECK_BITS);
}

static void count_sent(Hfi1 *s, const WirePacket *packet,
                       const OpaHeader *header, unsigned vl)
{
    bool multicast = opa_is_multicast(header->dlid);
    size_t len = packet->len + (header->is_16b ? 0 : OPA_ICRC_SIZE);
    unsigned flits = DIV_ROUND_UP(len, 8);

    s->counters[HFI1_TX_BYTES] += packet->len;
    s->counters[HFI1_TX_16B] += header->is_16b;
    s->counters[HFI1_TX_MULTICAST] += multicast;
    s->csr[R_DCC_PRF_PORT_XMIT_PKTS_CNT]++;
    s->csr[R_DCC_PRF_PORT_XMIT_DATA_CNT] += flits;
    s->csr[R_DCC_PRF_PORT_XMIT_MULTICAST_CNT] += multicast;
    s->csr[R_SEND_DATA_PKT_CNT]++;
    s->csr[R_SEND_DWORD_CNT] += len / 4;
    s->csr[R_SEND_DATA_PKT_VL0_CNT + hfi1_vl_index(vl)]++;
    s->csr[R_SEND_DATA_VL0_CNT + hfi1_vl_index(vl)] += flits;
}

void hfi1_drop_packet(Hfi1 *s, const WirePacket *packet, Hfi1Counter reason)
{
    s->counters[reason]++;
    wire_port_note_dropped_packet(s->dev.port, hfi1_counter_names[reason],
                                  packet);
}

static bool drop(Hfi1 *s, const WirePacket *packet, const char *source,
                 unsigned n, Hfi1Counter reason)
{
    trace_hfi1_err_send_drop(source, n, hfi1_counter_names[reason]);
    hfi1_drop_packet(s, packet, reason);
    return true;
}

bool hfi1_egress(Hfi1 *s, uint8_t *buffer, const char *source, unsigned n)
{
    uint64_t pbc = ldq_le_p(buffer);
    unsigned vl = FIELD_EX64(pbc, PBC, VL);
    WirePacket packet = hfi1_packet_after_pbc(buffer);
    OpaHeader header;

    if (!opa_parse(&packet, &header) || !opa_length_matches(&packet)) {
        rdma_sim_guest_error(&s->dev, "%s %u: the %zu bytes after PBC 0x%"
                             PRIx64 " are not a packet of that length", source,
                             n, packet.len, pbc);
        return drop(s, &packet, source, n, HFI1_DROP_TX_MALFORMED);
    }
    if (vl != HFI1_MANAGEMENT_VL && s->link.logical != OPA_PORT_ACTIVE) {
        return drop(s, &packet, source, n, HFI1_DROP_TX_PORT_STATE);
    }
    if (packet.len > longest_packet(s, vl)) {
        rdma_sim_guest_error(&s->dev, "%s %u: a packet of %zu bytes, where "
                             "SEND_CTRL and SEND_LEN_CHECK allow VL%u %zu",
                             source, n, packet.len, vl, longest_packet(s, vl));
        return drop(s, &packet, source, n, HFI1_DROP_TX_VL);
    }
    if (FIELD_EX64(pbc, PBC, FECN) && !header.is_16b) {
        buffer[PBC_SIZE + header.bth + 4] |= BTH_FECN;
    }

    packet.peer = opa_subnet_route(&s->subnet, &packet, &header);
    if (packet.peer == OPA_NO_ROUTE) {
        if (header.dlid == OPA_LID_PERMISSIVE) {
            rdma_sim_not_modelled(&s->dev, "the switch's management agent, so "
                                  "a directed-route packet gets no answer");
        }
        drop(s, &packet, source, n, HFI1_DROP_NO_ROUTE);
    } else if (!wire_port_send(s->dev.port, &packet)) {
        s->csr[R_SEND_WAIT_CNT]++;
        s->csr[R_SEND_WAIT_VL0_CNT + hfi1_vl_index(vl)]++;
        return false;
    }
    /* Members on this port must get it too, and the driver leaves it to us. */
    if (opa_is_multicast(header.dlid) && packet.peer != OPA_NO_ROUTE) {
        packet.peer = s->subnet.directory->self;
        wire_port_loop_back(s->dev.port, &packet);
    }
    trace_hfi1_send(source, n, header.dlid, header.transport.qp,
                    header.transport.opcode, header.transport.psn, packet.len);
    count_sent(s, &packet, &header, vl);
    return true;
}
