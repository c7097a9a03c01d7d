/*
 * The embedded subnet manager. It takes its own node's port from Init to
 * Active by directed-route packets, as a manager one hop away would.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/timer.h"
#include "mad.h"
#include "trace.h"

#define SMP_HOP_POINTER     6
#define SMP_HOP_COUNT       7
#define SMP_DR_SLID         32
#define SMP_DR_DLID         36
#define SMP_INITIAL_PATH    40
#define SMP_DATA            176
#define SMP_STATUS_MASK     0x7fff  /* the top bit is the direction */

#define ATTR_PORT_INFO          0x15
#define ATTR_PORT_STATE_INFO    0x87
#define ATTR_BUFFER_CONTROL     0x8a

#define ONE_PORT                0x01000000
#define START_SM_CONFIG         0x00000200

#define PORT_INFO_LID           0
#define PORT_INFO_STATES        19
#define PORT_INFO_SUBNET_TIMEOUT 47
#define PORT_INFO_SM_LID        108
#define PORT_INFO_PREFIX        120
#define PORT_INFO_MTUS          128

#define STATE_INFO_FLAGS        1
#define STATE_INFO_STATES       3
#define STATE_INFO_SIZE         8
#define NEIGHBOR_NORMAL         0x10
#define LOGICAL_STATE_MASK      0x0f

#define BUFFER_CONTROL_VLS      4
#define BUFFER_CONTROL_SIZE     (BUFFER_CONTROL_VLS + 32 * 4)
#define DATA_VLS                8
#define MANAGEMENT_VL           15
#define VL_CREDITS              0x100
#define MANAGEMENT_VL_CREDITS   0x44

/* 4.096 us << 18 is about a second, which suits an emulated guest. */
#define SUBNET_TIMEOUT          18

#define REPLY_TIMEOUT           (2 * NANOSECONDS_PER_SECOND)
#define FIRST_POLL_INTERVAL     (5 * SCALE_MS)
#define LONGEST_POLL_INTERVAL   (200 * SCALE_MS)

static const struct {
    const char *name;
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    size_t size;
    OpaPortState state;     /* what it sets, and the reply must show */
} steps[OPA_SM_DONE] = {
    [OPA_SM_GET_PORT_INFO] = {
        "Get(PortInfo)", MAD_METHOD_GET, ATTR_PORT_INFO, ONE_PORT,
        OPA_PORT_INFO_SIZE,
    },
    [OPA_SM_SET_PORT_INFO] = {
        "Set(PortInfo)", MAD_METHOD_SET, ATTR_PORT_INFO, ONE_PORT,
        OPA_PORT_INFO_SIZE,
    },
    [OPA_SM_SET_BUFFERS] = {
        "Set(BufferControlTable)", MAD_METHOD_SET, ATTR_BUFFER_CONTROL,
        ONE_PORT, BUFFER_CONTROL_SIZE,
    },
    [OPA_SM_ARM] = {
        "Set(PortStateInfo) to Armed", MAD_METHOD_SET, ATTR_PORT_STATE_INFO,
        ONE_PORT | START_SM_CONFIG, STATE_INFO_SIZE, OPA_PORT_ARMED,
    },
    [OPA_SM_AWAIT_NEIGHBOR] = {
        "Get(PortStateInfo)", MAD_METHOD_GET, ATTR_PORT_STATE_INFO, ONE_PORT,
        STATE_INFO_SIZE,
    },
    [OPA_SM_ACTIVATE] = {
        "Set(PortStateInfo) to Active", MAD_METHOD_SET, ATTR_PORT_STATE_INFO,
        ONE_PORT, STATE_INFO_SIZE, OPA_PORT_ACTIVE,
    },
};

/* Each step has its own transaction, so a late reply cannot end the next. */
static void begin_step(OpaSubnet *subnet, OpaSmStep step, int64_t delay)
{
    subnet->step = step;
    subnet->transaction++;
    subnet->deadline = subnet->ops->now(subnet->opaque) + delay;
}

void opa_sm_start(OpaSubnet *subnet)
{
    subnet->poll_interval = FIRST_POLL_INTERVAL;
    begin_step(subnet, OPA_SM_GET_PORT_INFO, 0);
}

/* Zeroed fields have effects, so this edits what the port reported. */
static void fill_port_info(const OpaSubnet *subnet, uint8_t *info)
{
    const WireDirectory *directory = subnet->directory;

    memcpy(info, subnet->port_info, OPA_PORT_INFO_SIZE);
    stl_be_p(info + PORT_INFO_LID, directory->nodes[directory->self].address);
    stl_be_p(info + PORT_INFO_SM_LID, OPA_LID_MANAGER);
    stq_be_p(info + PORT_INFO_PREFIX, OPA_SUBNET_PREFIX);
    info[PORT_INFO_SUBNET_TIMEOUT] = SUBNET_TIMEOUT;
    info[PORT_INFO_STATES] = 0;
}

/* data_vls_operational() wants credits on exactly the VLs that have an MTU. */
static void fill_buffer_control(const OpaSubnet *subnet, uint8_t *table)
{
    for (int vl = 0; vl < DATA_VLS; vl++) {
        uint8_t mtus = subnet->port_info[PORT_INFO_MTUS + vl / 2];

        if (vl % 2 ? mtus & 0xf : mtus >> 4) {
            stw_be_p(table + BUFFER_CONTROL_VLS + 4 * vl, VL_CREDITS);
        }
    }
    stw_be_p(table + BUFFER_CONTROL_VLS + 4 * MANAGEMENT_VL,
             MANAGEMENT_VL_CREDITS);
}

static void send_request(OpaSubnet *subnet)
{
    OpaMad mad = {
        .sc = OPA_SC_MANAGEMENT,
        .pkey = OPA_PKEY_MANAGEMENT,
        .dlid = OPA_LID_PERMISSIVE,
        .slid = OPA_LID_PERMISSIVE,
        .len = SMP_DATA + ROUND_UP(steps[subnet->step].size, 8),
        .data = {
            [MAD_BASE_VERSION] = MAD_VERSION_OPA,
            [MAD_CLASS] = MAD_CLASS_SUBN_DIRECTED_ROUTE,
            [MAD_CLASS_VERSION] = MAD_VERSION_OPA,
            [MAD_METHOD] = steps[subnet->step].method,
            [SMP_HOP_POINTER] = 1,
            [SMP_HOP_COUNT] = 1,
            [SMP_INITIAL_PATH + 1] = 1,
        },
    };
    uint8_t *payload = mad.data + SMP_DATA;

    stl_be_p(mad.data + MAD_TRANSACTION, OPA_SM_AGENT);
    stl_be_p(mad.data + MAD_TRANSACTION + 4, subnet->transaction);
    stw_be_p(mad.data + MAD_ATTRIBUTE, steps[subnet->step].attribute);
    stl_be_p(mad.data + MAD_MODIFIER, steps[subnet->step].modifier);
    stl_be_p(mad.data + SMP_DR_SLID, UINT32_MAX);
    stl_be_p(mad.data + SMP_DR_DLID, UINT32_MAX);

    if (subnet->step == OPA_SM_SET_PORT_INFO) {
        fill_port_info(subnet, payload);
    } else if (subnet->step == OPA_SM_SET_BUFFERS) {
        fill_buffer_control(subnet, payload);
    } else {
        payload[STATE_INFO_STATES] = steps[subnet->step].state;
    }
    trace_opa_sm_request(steps[subnet->step].name);
    opa_subnet_send(subnet, &mad);
}

static bool is_busy(const OpaSubnet *subnet)
{
    return subnet->step != OPA_SM_IDLE && subnet->step != OPA_SM_DONE;
}

int64_t opa_subnet_poll(OpaSubnet *subnet)
{
    int64_t now;

    if (!is_busy(subnet)) {
        return WIRE_NEVER;
    }
    now = subnet->ops->now(subnet->opaque);
    if (now >= subnet->deadline) {
        subnet->deadline = now + REPLY_TIMEOUT;
        send_request(subnet);
    }
    return subnet->deadline;
}

static void take_reply(OpaSubnet *subnet, const OpaMad *mad)
{
    const char *name = steps[subnet->step].name;
    const uint8_t *payload = mad->data + SMP_DATA;
    int status = lduw_be_p(mad->data + MAD_STATUS) & SMP_STATUS_MASK;
    int state = payload[STATE_INFO_STATES] & LOGICAL_STATE_MASK;
    OpaPortState wanted = steps[subnet->step].state;

    trace_opa_sm_reply(name, status);
    /* The driver reports success even when it could not change the state. */
    if (mad->len < SMP_DATA + steps[subnet->step].size ||
        (wanted ? state < wanted : status)) {
        g_autofree char *message =
            g_strdup_printf("subnet manager: the port refused %s (status 0x%x, "
                            "%zu bytes); starting again", name, status,
                            mad->len);

        subnet->ops->complain(subnet->opaque, message);
        begin_step(subnet, OPA_SM_GET_PORT_INFO, REPLY_TIMEOUT);
        return;
    }
    if (subnet->step == OPA_SM_GET_PORT_INFO) {
        memcpy(subnet->port_info, payload, OPA_PORT_INFO_SIZE);
    }
    /* Asking for Active too early would put a warning in the guest's log. */
    if (subnet->step == OPA_SM_AWAIT_NEIGHBOR &&
        !(payload[STATE_INFO_FLAGS] & NEIGHBOR_NORMAL)) {
        begin_step(subnet, subnet->step, subnet->poll_interval);
        subnet->poll_interval = MIN(2 * subnet->poll_interval,
                                    LONGEST_POLL_INTERVAL);
        return;
    }
    begin_step(subnet, subnet->step + 1, 0);
}

bool opa_sm_receive(OpaSubnet *subnet, OpaMad *mad)
{
    /* The driver repeats a trap until it is repressed. */
    if (mad->data[MAD_METHOD] == MAD_METHOD_TRAP) {
        opa_subnet_reply(subnet, mad, MAD_METHOD_TRAP_REPRESS);
        return true;
    }
    if (mad->data[MAD_METHOD] != MAD_METHOD_GET_RESP) {
        opa_subnet_lacks(subnet, "subnet manager: method 0x%02x of attribute "
                         "0x%04x, which gets no answer", mad->data[MAD_METHOD],
                         lduw_be_p(mad->data + MAD_ATTRIBUTE));
        return false;
    }
    /* A slow guest answers a request and its repeat; the second is no loss. */
    if (is_busy(subnet) &&
        ldl_be_p(mad->data + MAD_TRANSACTION + 4) == subnet->transaction) {
        take_reply(subnet, mad);
    }
    return true;
}
