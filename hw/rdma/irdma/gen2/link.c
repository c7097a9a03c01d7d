/*
 * An E810's PHY, and its link events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "adminq.h"
#include "ice.h"

#define OPCODE_GET_LINK_STATUS  0x0607
#define LINK_STATUS_SIZE        32
#define PHY_100GBASE_CR4        BIT_ULL(51)
#define SPEED_100G              0x400

#define PHY_CAPS_OFFSET         16
#define PHY_CFG_FEC_OFFSET      22
#define PHY_PAUSE               0x03
#define PHY_ENABLE_LINK         0x08
#define REPORT_MODE_MASK        0x0e
#define REPORT_ACTIVE           0x04
#define RESTART_ENABLE_LINK     0x04

#define LINK_UP                 0x01
#define LINK_UP_PORT            0x20
#define MEDIA_AVAILABLE         0x40

IceStatus ice_get_phy_caps(Ice *s, IceCommand *command)
{
    bool active = (command->desc.parameters[PHY_CAPS_PARAM0] &
                   REPORT_MODE_MASK) == REPORT_ACTIVE;

    memset(command->buffer, 0, command->len);
    stq_le_p(command->buffer, PHY_100GBASE_CR4);
    if (!active || !s->phy_disabled) {
        command->buffer[PHY_CAPS_OFFSET] = PHY_ENABLE_LINK;
    }
    if (active) {
        command->buffer[PHY_CAPS_OFFSET] |= s->pause;
    }
    return ICE_OK;
}

static IceStatus enable_phy(Ice *s, bool enable)
{
    if (s->phy_disabled == enable) {
        s->phy_disabled = !enable;
        ice_carrier_changed(&s->irdma.adapter);
    }
    return ICE_OK;
}

IceStatus ice_set_phy_config(Ice *s, IceCommand *command)
{
    if (command->buffer[PHY_CFG_FEC_OFFSET]) {
        return ice_lack(s, command, "forward error correction");
    }
    s->pause = command->buffer[PHY_CAPS_OFFSET] & PHY_PAUSE;
    return enable_phy(s, command->buffer[PHY_CAPS_OFFSET] & PHY_ENABLE_LINK);
}

IceStatus ice_restart_link(Ice *s, IceCommand *command)
{
    return enable_phy(s, command->desc.parameters[RESTART_AN_CMD_FLAGS] &
                         RESTART_ENABLE_LINK);
}

static void describe_link(Ice *s, uint8_t *status)
{
    status[LINK_INFO] = MEDIA_AVAILABLE;
    stw_le_p(status + LINK_MAX_FRAME_SIZE, LAN_MAX_FRAME);
    if (s->irdma.adapter.carrier && !s->phy_disabled) {
        status[LINK_INFO] |= LINK_UP | LINK_UP_PORT;
        stw_le_p(status + LINK_SPEED, SPEED_100G);
        stq_le_p(status + LINK_PHY_TYPE_LOW, PHY_100GBASE_CR4);
    }
}

IceStatus ice_get_link_status(Ice *s, IceCommand *command)
{
    memset(command->buffer, 0, command->len);
    describe_link(s, command->buffer);
    return ICE_OK;
}

/* It waits for a buffer and a vector, and then tells of the present state. */
void ice_post_link_event(Ice *s)
{
    uint8_t status[LINK_STATUS_SIZE] = { };
    ControlDescriptor desc;

    if (!s->fn.link_event_owed || !ice_cause(s->fn.firmware_control).mapped ||
        !control_fetch(&s->irdma, &s->fn.arq, "PF_FW_ARQ", &desc)) {
        return;
    }
    s->fn.link_event_owed = false;
    describe_link(s, status);
    if (!control_write(&s->irdma, &desc, status, sizeof(status))) {
        ice_guest_error(s, "PF_FW_ARQ: entry %u has no buffer in RAM",
                        s->fn.arq.registers[CONTROL_HEAD]);
        return;
    }
    desc.opcode = cpu_to_le16(OPCODE_GET_LINK_STATUS);
    desc.length = cpu_to_le16(sizeof(status));
    control_retire(&s->irdma, &s->fn.arq, &desc, ICE_OK);
    ice_interrupt(s, s->fn.firmware_control);
}

void ice_carrier_changed(RoceAdapter *adapter)
{
    Ice *s = IRDMA_GEN2(adapter);

    s->fn.link_event_owed = true;
    ice_post_link_event(s);
}
