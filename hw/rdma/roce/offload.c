/*
 * Ethernet checksums, segmentation and VLAN tags, by QEMU's own helpers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/iov.h"
#include "net/checksum.h"
#include "hw/rdma/roce-adapter.h"
#include "hw/net/net_tx_pkt.h"

#define MIN_MSS         64
/* The least that Linux's TCP makes. */
#define MIN_SMALL_MSS   8
#define ADDRESSES       (2 * ETH_ALEN)
#define TCP_FLAGS       13
#define TCP_SUM         offsetof(tcp_header, th_sum)

typedef struct Request {
    RoceAdapter *adapter;
    const LanOffloads *offloads;
} Request;

static size_t tag_size(const Request *request)
{
    return request->offloads->has_vlan ? sizeof(struct vlan_header) : 0;
}

static void queue_frame(void *opaque, const struct iovec *iov, int count,
                        const struct iovec *with_header, int header_count)
{
    const Request *request = opaque;
    size_t tag = tag_size(request);
    size_t len = iov_size(iov, count);
    uint8_t *frame = g_malloc(tag + len);

    iov_to_buf(iov, count, 0, frame + tag, len);
    if (tag) {
        memmove(frame, frame + tag, ADDRESSES);
        stw_be_p(frame + ADDRESSES, ETH_P_VLAN);
        stw_be_p(frame + ADDRESSES + 2, request->offloads->vlan);
    }
    g_queue_push_tail(&request->adapter->outbox,
                      g_bytes_new_take(frame, tag + len));
}

static void keep_buffer(void *opaque, void *base, size_t len)
{
}

static bool finish(Request *request, uint8_t *packet, size_t len, bool segment)
{
    const LanOffloads *offloads = request->offloads;
    struct NetTxPkt *helper = request->adapter->helper;

    net_tx_pkt_reset(helper, keep_buffer, NULL);
    if (!net_tx_pkt_add_raw_fragment(helper, packet, len) ||
        !net_tx_pkt_parse(helper) ||
        !net_tx_pkt_build_vheader(helper, segment, true, offloads->mss) ||
        (offloads->l4 == LAN_L4_SCTP &&
         !net_tx_pkt_update_sctp_checksum(helper))) {
        return false;
    }
    if (offloads->ip_checksum) {
        net_tx_pkt_update_ip_hdr_checksum(helper);
    }
    return net_tx_pkt_send_custom(helper, false, queue_frame, request);
}

/* The helper clears these flags in every segment. The last must keep them. */
static bool split_tcp(Request *request, size_t len)
{
    GQueue *outbox = &request->adapter->outbox;
    size_t tcp = request->offloads->l4_offset;
    uint8_t *header, kept;
    uint16_t sum;

    if (!finish(request, request->adapter->packet, len, true) ||
        !outbox->length) {
        return false;
    }
    kept = request->adapter->packet[tcp + TCP_FLAGS] & (TH_FIN | TH_PUSH);
    header = (uint8_t *)g_bytes_get_data(outbox->tail->data, NULL) + tcp +
             tag_size(request);
    header[TCP_FLAGS] |= kept;
    sum = ~lduw_be_p(header + TCP_SUM);
    stw_be_p(header + TCP_SUM, net_checksum_finish(sum + kept));
    return true;
}

/* The helper would make IP fragments. The card makes whole datagrams. */
static bool split_udp(Request *request, size_t len, size_t ip, bool ipv4)
{
    const uint8_t *packet = request->adapter->packet;
    size_t udp = request->offloads->l4_offset, mss = request->offloads->mss;
    size_t headers = udp + sizeof(udp_header);
    g_autofree uint8_t *datagram = g_memdup2(packet, MIN(headers + mss, len));

    for (size_t at = headers; at < len; at += mss) {
        size_t size = MIN(mss, len - at);

        memcpy(datagram + headers, packet + at, size);
        stw_be_p(datagram + udp + offsetof(udp_header, uh_ulen),
                 sizeof(udp_header) + size);
        if (ipv4) {
            uint8_t *id = datagram + ip + offsetof(struct ip_header, ip_id);

            stw_be_p(datagram + ip + offsetof(struct ip_header, ip_len),
                     headers - ip + size);
            stw_be_p(id, lduw_be_p(id) + (at > headers));
        } else {
            stw_be_p(datagram + ip + offsetof(struct ip6_header, ip6_plen),
                     headers - ip - sizeof(struct ip6_header) + size);
        }
        if (!finish(request, datagram, headers + size, false)) {
            return false;
        }
    }
    return true;
}

/*
 * The helper goes by the packet alone, and copies its headers, however long,
 * into every segment. So they must be those that the descriptor names.
 */
static bool split(Request *request, size_t len)
{
    const LanOffloads *offloads = request->offloads;
    bool is_udp = offloads->l4 == LAN_L4_UDP, ipv4, ipv6;
    size_t ip, l4, payload;
    eth_ip6_hdr_info ip6_info;
    eth_ip4_hdr_info ip4_info;
    eth_l4_hdr_info found;

    eth_get_protocols(&(struct iovec) { request->adapter->packet, len }, 1, 0,
                      &ipv4, &ipv6, &ip, &l4, &payload, &ip6_info, &ip4_info,
                      &found);
    if (found.proto != (is_udp ? ETH_L4_HDR_PROTO_UDP : ETH_L4_HDR_PROTO_TCP) ||
        l4 != offloads->l4_offset || l4 < ip + sizeof(struct ip_header) ||
        payload >= len || MIN(payload + offloads->mss, len) > LAN_MAX_FRAME) {
        return false;
    }
    return is_udp ? split_udp(request, len, ip, ipv4) : split_tcp(request, len);
}

static const char *make_frames(Request *request, size_t len)
{
    const LanOffloads *offloads = request->offloads;
    uint8_t *packet = request->adapter->packet;
    bool done;

    if (len < ETH_HLEN ||
        len > (offloads->segmented ? LAN_MAX_PACKET : LAN_MAX_FRAME)) {
        return "it is too short or too long";
    }
    if (offloads->segmented &&
        offloads->mss < (offloads->small_mss ? MIN_SMALL_MSS : MIN_MSS)) {
        return "its MSS is too small";
    }
    if (offloads->l4 == LAN_L4_NONE && !offloads->segmented) {
        queue_frame(request, &(struct iovec) { packet, len }, 1, NULL, 0);
        return NULL;
    }
    done = offloads->segmented ? split(request, len) :
                                 finish(request, packet, len, false);
    return done ? NULL : "its headers do not suit its offloads";
}

void lan_make_frames(RoceAdapter *adapter, size_t len,
                     const LanOffloads *offloads)
{
    const char *refusal;

    /* A Tx descriptor has no status, so the card's answer is only a drop. */
    if (offloads->tunnelled) {
        lan_drop_malformed(adapter);
        rdma_sim_not_modelled(&adapter->dev, "a Tx packet of %zu bytes is "
                              "dropped: it asks for offloads inside a tunnel",
                              len);
        return;
    }
    refusal = make_frames(&(Request) { adapter, offloads }, len);
    if (refusal) {
        lan_drop_malformed(adapter);
        rdma_sim_guest_error(&adapter->dev, "a Tx packet of %zu bytes is "
                             "dropped: %s", len, refusal);
    }
}

/* Of a packet that is too long, only the length is kept. */
bool lan_gather(RoceAdapter *adapter, size_t *len, uint64_t address,
                size_t size)
{
    size_t at = *len;

    *len += size;
    return *len > LAN_MAX_PACKET ||
           rdma_sim_dma_read(&adapter->dev, address, adapter->packet + at,
                             size);
}

bool lan_empty_outbox(RoceAdapter *adapter)
{
    GBytes *frame;

    while ((frame = g_queue_peek_head(&adapter->outbox))) {
        if (!roce_adapter_send_frame(adapter, g_bytes_get_data(frame, NULL),
                                     g_bytes_get_size(frame))) {
            return false;
        }
        g_bytes_unref(g_queue_pop_head(&adapter->outbox));
    }
    return true;
}
