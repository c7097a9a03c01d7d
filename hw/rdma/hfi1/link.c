/*
 * The hfi1 link state machine, to a switch or along a direct cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1.h"
#include "trace.h"

/* A real link takes seconds. This outlasts the end of the driver's set-up. */
#define TRAINING_TIME       (50 * SCALE_MS)
/* A driver that never settles must still learn that the link is gone. */
#define LONGEST_LOSS_DELAY  (5 * NANOSECONDS_PER_SECOND)

#define NEIGHBOR_TYPE_HFI       0
#define NEIGHBOR_TYPE_SWITCH    1
#define SWITCH_GUID             0x0011750200000000ULL
#define SWITCH_DEVICE_ID        0x2718

/* What the 8051 reports of a trained link. */
#define FOUR_LANES_EACH_WAY     0x4400
#define FOUR_RECEIVE_LANES      0xf0000
#define MGMT_ALLOWED            BIT(23)
#define CONTINUOUS_UPDATES      0x10
#define REMOTE_FABRIC           0x30440b    /* vAU 3, 0x44 VL15 credits */
#define REMOTE_WIDTH_4X         0x8
#define QUALITY_EXCELLENT       (5 << 24)

static WireDirectory *directory(Hfi1 *s)
{
    return wire_fabric_directory(wire_port_fabric(s->dev.port));
}

static OpaCableEnd *near_end(Hfi1 *s)
{
    return &opa_announcement(directory(s), directory(s)->self)->cable;
}

static const WireNode *far_node(Hfi1 *s)
{
    return &directory(s)->nodes[wire_far_end(directory(s))];
}

static const OpaCableEnd *far_end(Hfi1 *s)
{
    return &((const OpaAnnouncement *)far_node(s)->announcement)->cable;
}

static void announce_end(Hfi1 *s, OpaCableEnd end)
{
    if (s->dev.wire.direct && memcmp(near_end(s), &end, sizeof(end))) {
        *near_end(s) = end;
        wire_fabric_announce(wire_port_fabric(s->dev.port));
    }
}

static void set_state(Hfi1 *s, uint8_t physical, OpaPortState logical)
{
    trace_hfi1_link_state(physical, logical);
    s->link.physical = physical;
    s->link.logical = logical;
    ARRAY_FIELD_DP64(s->csr, DCC_CFG_PORT_CONFIG, LINK_STATE, logical);
    rdma_sim_wake(&s->dev);
}

static bool is_trained(Hfi1 *s)
{
    return s->link.physical == PLS_CONFIGPHY_VERIFYCAP ||
           s->link.physical == PLS_LINKUP;
}

static bool is_lost(Hfi1 *s)
{
    return s->link.report_loss_by != WIRE_NEVER;
}

bool hfi1_link_passes_packets(Hfi1 *s)
{
    return s->link.physical == PLS_LINKUP && !is_lost(s) &&
           wire_port_carrier(s->dev.port);
}

static void go_down(Hfi1 *s, uint8_t physical, OpaCableEnd farewell)
{
    if (s->link.physical == PLS_LINKUP) {
        s->counters[HFI1_LINK_DOWNS]++;
        opa_subnet_port_down(&s->subnet);
    }
    s->link = (Hfi1Link) {
        .trained_at = WIRE_NEVER,
        .report_loss_by = WIRE_NEVER,
        .epoch = s->link.epoch,
    };
    set_state(s, physical, OPA_PORT_DOWN);
    announce_end(s, farewell);
}

void hfi1_link_reset(Hfi1 *s)
{
    go_down(s, PLS_OFFLINE, (OpaCableEnd) { });
}

static void verify_capabilities(Hfi1 *s)
{
    bool direct = s->dev.wire.direct;
    uint32_t tx_rates = hfi1_8051_field(s, TX_SETTINGS) >> 24;

    hfi1_8051_set_field(s, LOCAL_LNI_INFO, FOUR_RECEIVE_LANES);
    hfi1_8051_set_field(s, REMOTE_LNI_INFO, direct ? 0 : MGMT_ALLOWED);
    hfi1_8051_set_field(s, VERIFY_CAP_REMOTE_PHY, CONTINUOUS_UPDATES);
    hfi1_8051_set_field(s, VERIFY_CAP_REMOTE_FABRIC, REMOTE_FABRIC);
    hfi1_8051_set_field(s, VERIFY_CAP_REMOTE_LINK_WIDTH,
                        tx_rates << 16 | REMOTE_WIDTH_4X);
    hfi1_8051_set_field(s, REMOTE_DEVICE_ID, HFI1_REVISION |
                        (direct ? HFI1_DEVICE_ID : SWITCH_DEVICE_ID) << 8);
    set_state(s, PLS_CONFIGPHY_VERIFYCAP, OPA_PORT_DOWN);
    hfi1_8051_post(s, VERIFY_CAP_FRAME);
}

static void go_up(Hfi1 *s)
{
    bool direct = s->dev.wire.direct;

    hfi1_8051_set_field(s, VERIFY_CAP_LOCAL_LINK_MODE, FOUR_LANES_EACH_WAY |
                        hfi1_8051_field(s, VERIFY_CAP_LOCAL_LINK_MODE));
    hfi1_8051_set_field(s, LINK_QUALITY_INFO, QUALITY_EXCELLENT);
    s->csr[R_DC_DC8051_STS_REMOTE_GUID] = direct ? far_node(s)->guid :
                                                   SWITCH_GUID;
    s->csr[R_DC_DC8051_STS_REMOTE_NODE_TYPE] = direct ? NEIGHBOR_TYPE_HFI :
                                                        NEIGHBOR_TYPE_SWITCH;
    s->csr[R_DC_DC8051_STS_REMOTE_PORT_NO] = direct ? 1 : s->dev.wire.node;
    s->counters[HFI1_LINK_UPS]++;
    set_state(s, PLS_LINKUP, OPA_PORT_INIT);
    hfi1_8051_post(s, LINKUP_ACHIEVED);
}

bool hfi1_link_command(Hfi1 *s, uint8_t state, uint8_t reason)
{
    switch (state) {
    case PLS_LINKUP:
        /* The link may have dropped since the driver read VerifyCap. */
        if (s->link.physical == PLS_CONFIGPHY_VERIFYCAP) {
            go_up(s);
        }
        return true;
    case PLS_POLLING:
    case PLS_OFFLINE:
    case PLS_DISABLED:
        hfi1_8051_cancel_messages(s);
        go_down(s, state, (OpaCableEnd) {
            .planned_down = is_trained(s) || near_end(s)->planned_down,
            .down_reason = is_trained(s) ? reason : near_end(s)->down_reason,
        });
        return true;
    default:
        return false;
    }
}

void hfi1_link_host_is_up(Hfi1 *s)
{
    if (s->link.physical == PLS_LINKUP && !s->link.host_is_up) {
        s->link.host_is_up = true;
        opa_subnet_port_up(&s->subnet);
        rdma_sim_wake(&s->dev);
    }
}

void hfi1_dcc_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    OpaPortState asked = FIELD_EX64(value, DCC_CFG_PORT_CONFIG, LINK_STATE);

    if (offset != A_DCC_CFG_PORT_CONFIG) {
        s->csr[offset / 8] = value;
        return;
    }
    /* The driver rewrites this register for the MTU, with a stale state. */
    s->csr[offset / 8] = FIELD_DP64(value, DCC_CFG_PORT_CONFIG, LINK_STATE,
                                    s->link.logical);
    if ((asked == OPA_PORT_ARMED || asked == OPA_PORT_ACTIVE) &&
        asked == s->link.logical + 1) {
        set_state(s, PLS_LINKUP, asked);
    }
}

void hfi1_link_send_idle(Hfi1 *s, uint8_t message)
{
    if (s->link.physical == PLS_LINKUP && !is_lost(s)) {
        OpaCableEnd end = *near_end(s);

        s->link.idle_sent = message;
        end.idle_message = message;
        announce_end(s, end);
        rdma_sim_wake(&s->dev);
    }
}

uint8_t hfi1_link_read_idle(Hfi1 *s)
{
    s->link.idle_read = s->link.idle_posted;
    rdma_sim_wake(&s->dev);
    return s->link.idle_read;
}

/* One at a time, since a driver that misses Armed never goes Active. */
static void pass_on_idle_message(Hfi1 *s)
{
    /* The switch's port is armed along with ours. */
    uint8_t heard = s->dev.wire.direct ?
                    MIN(far_end(s)->idle_message, SMA_IDLE_ACTIVE) :
                    MIN(s->link.idle_sent, SMA_IDLE_ARM);

    if (s->link.host_is_up && s->link.idle_posted < heard &&
        s->link.idle_read == s->link.idle_posted) {
        s->link.idle_posted++;
        hfi1_8051_post(s, BC_SMA_MSG);
    }
}

/*
 * A link event races with the driver's probe, freeze handling and SDMA
 * start-up. docs/hfi-sim.md has the races.
 */
static bool driver_is_settled(Hfi1 *s)
{
    return !s->fn.frozen && hfi1_sdma_is_settled(s) &&
           ARRAY_FIELD_EX64(hfi1_rcv_context(s, 0), RCV_CTXT_CTRL, ENABLE);
}

static int64_t poll_for_partner(Hfi1 *s, int64_t now)
{
    OpaCableEnd end = { .epoch = near_end(s)->epoch };

    if (!wire_port_carrier(s->dev.port) ||
        (s->safe_link_timing && !driver_is_settled(s))) {
        s->link.trained_at = WIRE_NEVER;
        if (end.epoch) {
            announce_end(s, (OpaCableEnd) { });
        }
        return WIRE_NEVER;
    }
    if (s->link.trained_at == WIRE_NEVER) {
        s->link.trained_at = now + (s->safe_link_timing ? TRAINING_TIME : 0);
    }
    if (now < s->link.trained_at) {
        return s->link.trained_at;
    }

    if (s->dev.wire.direct) {
        const OpaCableEnd *far = far_end(s);

        /* Epochs are only compared, so their byte order does not matter. */
        end.epoch = end.epoch ?: ++s->link.epoch ?: ++s->link.epoch;
        if (far_node(s)->present &&
            (!far->partner || far->partner == end.epoch)) {
            end.partner = far->epoch;
        }
        announce_end(s, end);
    }
    if (!s->dev.wire.direct || end.partner) {
        verify_capabilities(s);
    }
    return WIRE_NEVER;
}

static bool partner_is_gone(Hfi1 *s)
{
    return s->dev.wire.direct && (!far_node(s)->present ||
                                  far_end(s)->epoch != near_end(s)->partner);
}

/* Packets stop at once, and the far end sees it, whenever the driver does. */
static void lose_link(Hfi1 *s, int64_t now)
{
    bool planned = partner_is_gone(s) && far_end(s)->planned_down;

    hfi1_8051_set_field(s, LINK_DOWN_REASON,
                        planned ? LDR_RECEIVED_LINKDOWN_IDLE_MSG :
                                  LDR_LINK_TRANSFER_ACTIVE_LOW);
    hfi1_8051_set_field(s, LINK_QUALITY_INFO,
                        planned ? far_end(s)->down_reason << 16 : 0);
    s->link.report_loss_by = now + LONGEST_LOSS_DELAY;
    announce_end(s, (OpaCableEnd) { });
}

static int64_t report_loss(Hfi1 *s, int64_t now)
{
    if (s->safe_link_timing && now < s->link.report_loss_by &&
        !(s->link.host_is_up && driver_is_settled(s))) {
        return s->link.report_loss_by;
    }
    go_down(s, PLS_OFFLINE, (OpaCableEnd) { });
    hfi1_8051_post(s, LINK_GOING_DOWN);
    return WIRE_NEVER;
}

int64_t hfi1_link_work(Hfi1 *s)
{
    bool carrier_lost = wire_port_carrier_lost(s->dev.port);

    if (s->link.physical == PLS_POLLING) {
        return poll_for_partner(s, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
    }
    if (!is_trained(s)) {
        return WIRE_NEVER;
    }
    if (!is_lost(s) && (carrier_lost || partner_is_gone(s))) {
        lose_link(s, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
    }
    if (is_lost(s)) {
        return report_loss(s, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
    }
    pass_on_idle_message(s);
    return opa_subnet_poll(&s->subnet);
}
