/*
 * The 8051 link controller as the driver sees it: host commands,
 * configuration fields and messages. No 8051 code runs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hfi1.h"
#include "trace.h"

#define FIRMWARE_READY      0xa0
#define FIRMWARE_VERSION    0x011b0000  /* 1.27 */
#define LANES               4

/* Within a host command's data */
FIELD(LOAD_DATA, LANE_ID, 32, 8)
FIELD(LOAD_DATA, FIELD_ID, 40, 8)
#define IDLE_PAYLOAD_SHIFT  8
#define MISC_REQUEST_SHIFT  40
#define SERDES_LOOPBACK     BIT(24)

QEMU_BUILD_BUG_ON(4 * (NUM_GENERAL_FIELDS + LANES * NUM_LANE_FIELDS) >
                  HFI1_8051_RAM_SIZE);

uint32_t hfi1_8051_field(Hfi1 *s, unsigned field)
{
    return ldl_le_p(s->dc8051.ram + 4 * field);
}

void hfi1_8051_set_field(Hfi1 *s, unsigned field, uint32_t value)
{
    stl_le_p(s->dc8051.ram + 4 * field, value);
}

/* The driver must see link events one at a time, and in this order. */
static void post_next_message(Hfi1 *s)
{
    static const uint16_t order[] = {
        VERIFY_CAP_FRAME, LINKUP_ACHIEVED, BC_SMA_MSG, LINK_GOING_DOWN,
    };
    uint64_t *info = &s->csr[R_DC_DC8051_DBG_ERR_INFO_SET_BY_8051];

    for (int i = 0; i < ARRAY_SIZE(order) && !*info; i++) {
        if (s->dc8051.queued_messages & order[i]) {
            trace_hfi1_8051_message(order[i]);
            s->dc8051.queued_messages &= ~order[i];
            *info = order[i];
            s->csr[R_DC_DC8051_ERR_FLG] |= R_DC_DC8051_ERR_FLG_SET_BY_8051_MASK;
            hfi1_raise(s, IS_DC8051);
        }
    }
}

void hfi1_8051_post(Hfi1 *s, uint16_t message)
{
    s->dc8051.queued_messages |= message;
    post_next_message(s);
}

void hfi1_8051_cancel_messages(Hfi1 *s)
{
    s->dc8051.queued_messages = 0;
    s->csr[R_DC_DC8051_DBG_ERR_INFO_SET_BY_8051] = 0;
    s->csr[R_DC_DC8051_ERR_FLG] = 0;
}

/* The index of the field that a command names, or -1. */
static int addressed_field(uint64_t data)
{
    unsigned field = FIELD_EX64(data, LOAD_DATA, FIELD_ID);
    unsigned lane = FIELD_EX64(data, LOAD_DATA, LANE_ID);

    if (lane == GENERAL_CONFIG && field < NUM_GENERAL_FIELDS) {
        return field;
    }
    if (lane < LANES && field < NUM_LANE_FIELDS) {
        return NUM_GENERAL_FIELDS + lane * NUM_LANE_FIELDS + field;
    }
    return -1;
}

static bool access_field(Hfi1 *s, bool write, uint64_t data, uint64_t *reply)
{
    int field = addressed_field(data);

    if (field < 0) {
        return false;
    }
    if (!write) {
        *reply = hfi1_8051_field(s, field);
    } else if (field == VERIFY_CAP_LOCAL_LINK_MODE && data & SERDES_LOOPBACK) {
        return false;
    } else {
        hfi1_8051_set_field(s, field, data);
    }
    return true;
}

/* What does not fit a command or its reply travels in a second register. */
static bool read_lcb(Hfi1 *s, uint64_t index, uint64_t *reply)
{
    uint64_t value;

    if (index >= DC_LCB_REGISTERS) {
        return false;
    }
    value = s->csr[DC_LCB_BASE / 8 + index];
    *reply = extract64(value, 0, 48);
    ARRAY_FIELD_DP64(s->csr, DC_DC8051_CFG_EXT_DEV_1, REQ_DATA, value >> 48);
    return true;
}

static void write_lcb(Hfi1 *s, uint64_t data)
{
    uint64_t high = ARRAY_FIELD_EX64(s->csr, DC_DC8051_CFG_EXT_DEV_0, LCB_DATA);

    s->csr[DC_LCB_BASE / 8 + (uint8_t)data] = high << 40 | data >> 8;
}

/* Return false for what is not modelled. */
static bool execute(Hfi1 *s, unsigned type, uint64_t data, uint64_t *reply)
{
    switch (type) {
    case HCMD_LOAD_CONFIG_DATA:
    case HCMD_READ_CONFIG_DATA:
        return access_field(s, type == HCMD_LOAD_CONFIG_DATA, data, reply);
    case HCMD_CHANGE_PHY_STATE:
        return hfi1_link_command(s, data, data >> 8);
    case HCMD_SEND_LCB_IDLE_MSG:
        if (extract64(data, 0, IDLE_PAYLOAD_SHIFT) != IDLE_SMA) {
            return false;
        }
        hfi1_link_send_idle(s, data >> IDLE_PAYLOAD_SHIFT);
        return true;
    case HCMD_READ_LCB_IDLE_MSG:
        *reply = hfi1_link_read_idle(s) << IDLE_PAYLOAD_SHIFT | IDLE_SMA;
        return true;
    case HCMD_MISC:
        /* No firmware competes for the LCB, so the host may always have it. */
        return data >> MISC_REQUEST_SHIFT == HCMD_MISC_REQUEST_LCB_ACCESS ||
               data >> MISC_REQUEST_SHIFT == HCMD_MISC_GRANT_LCB_ACCESS;
    case HCMD_READ_LCB_CSR:
        return read_lcb(s, data, reply);
    case HCMD_WRITE_LCB_CSR:
        write_lcb(s, data);
        return true;
    default:
        return false;
    }
}

static void host_command(Hfi1 *s, uint64_t command)
{
    unsigned type = FIELD_EX64(command, DC_DC8051_CFG_HOST_CMD_0, REQ_TYPE);
    uint64_t data = FIELD_EX64(command, DC_DC8051_CFG_HOST_CMD_0, REQ_DATA);
    uint64_t reply = 0;
    bool done = execute(s, type, data, &reply);

    trace_hfi1_8051_command(type, data, done);
    if (!done) {
        rdma_sim_not_modelled(&s->dev, "8051 command 0x%x with data 0x%" PRIx64,
                              type, data);
    }
    s->csr[R_DC_DC8051_CFG_HOST_CMD_1] =
        R_DC_DC8051_CFG_HOST_CMD_1_COMPLETED_MASK |
        (done ? HCMD_SUCCESS : HCMD_FAILED) <<
        R_DC_DC8051_CFG_HOST_CMD_1_RETURN_CODE_SHIFT |
        reply << R_DC_DC8051_CFG_HOST_CMD_1_RSP_DATA_SHIFT;
}

void hfi1_8051_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    uint64_t *reg = &s->csr[offset / 8];

    switch (offset) {
    case A_DC_DC8051_CFG_HOST_CMD_1:
    case A_DC_DC8051_DBG_ERR_INFO_SET_BY_8051:
    case A_DC_DC8051_ERR_FLG:
        return;
    case A_DC_DC8051_ERR_CLR:
        s->csr[R_DC_DC8051_ERR_FLG] &= ~value;
        return;
    case A_DC_DC8051_CFG_HOST_CMD_0:
        if (!(value & R_DC_DC8051_CFG_HOST_CMD_0_REQ_NEW_MASK)) {
            s->csr[R_DC_DC8051_CFG_HOST_CMD_1] = 0;
        } else if (!(*reg & R_DC_DC8051_CFG_HOST_CMD_0_REQ_NEW_MASK)) {
            host_command(s, value);
        }
        break;
    }
    *reg = value;
}

static uint64_t read_ram(Hfi1 *s)
{
    unsigned addr = ARRAY_FIELD_EX64(s->csr, DC_DC8051_CFG_RAM_ACCESS_CTRL,
                                     ADDRESS);

    return addr < HFI1_8051_RAM_SIZE ?
           ldq_le_p(s->dc8051.ram + ROUND_DOWN(addr, 8)) : 0;
}

uint64_t hfi1_8051_read(Hfi1 *s, unsigned n, hwaddr offset)
{
    uint64_t value = s->csr[offset / 8];

    switch (offset) {
    case A_DC_DC8051_CFG_RAM_ACCESS_STATUS:
        return R_DC_DC8051_CFG_RAM_ACCESS_STATUS_ACCESS_COMPLETED_MASK;
    case A_DC_DC8051_CFG_RAM_ACCESS_RD_DATA:
        return read_ram(s);
    case A_DC_DC8051_STS_CUR_STATE:
        return FIELD_DP64(s->link.physical, DC_DC8051_STS_CUR_STATE, FIRMWARE,
                          FIRMWARE_READY);
    case A_DC_DC8051_DBG_ERR_INFO_SET_BY_8051:
        /* The driver never clears it, so reading it is the only sign. */
        s->csr[offset / 8] = 0;
        post_next_message(s);
        rdma_sim_wake(&s->dev);
        break;
    }
    return value;
}

void hfi1_8051_reset(Hfi1 *s)
{
    s->dc8051 = (Hfi1Dc8051) { };
    hfi1_8051_set_field(s, MISC_STATUS, FIRMWARE_VERSION);
    s->csr[R_DC_DC8051_CFG_LOCAL_GUID] = s->dev.wire.guid;
}
