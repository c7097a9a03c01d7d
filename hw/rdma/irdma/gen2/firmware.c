/*
 * What an E810's firmware knows: versions, capabilities, NVM and package
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "adminq.h"
#include "ice.h"

#define CAPABILITY_SIZE     32
#define NVM_SIZE            (64 * KiB)
#define SECTION_ENTRY_SIZE  8
#define SECTION_METADATA    1

enum {
    CAPS_VALID_FUNCTIONS = 0x05,
    CAPS_VSI = 0x17,
    CAPS_DCB,
    CAPS_RXQS = 0x41,
    CAPS_TXQS,
    CAPS_MSIX,
    CAPS_FD = 0x45,
    CAPS_MAX_MTU = 0x47,
    CAPS_RDMA = 0x51,
};

/* Words of the shadow RAM. A bank's place and size count 4 KiB. */
enum {
    SR_NVM_CTRL_WORD,
    SR_NVM_DEV_STARTER_VER = 0x18,
    SR_PFA_PTR = 0x40,
    SR_1ST_NVM_BANK_PTR = 0x42,
    SR_NVM_BANK_SIZE,
    SR_1ST_OROM_BANK_PTR,
    SR_OROM_BANK_SIZE,
    SR_NETLIST_BANK_PTR,
    SR_NETLIST_BANK_SIZE,
    /* Where the model puts the preserved field area, and the bank's copy. */
    SR_PFA = 0x100,
    SR_COPY = 0x820,
};

IceStatus ice_get_version(Ice *s, IceCommand *command)
{
    /* Firmware 5.0.0, and API 1.5.0: from 1.7 the driver asks for more. */
    static const uint8_t versions[] = { 0, 5, 0, 0, 0, 1, 5, 0 };

    memcpy(command->desc.parameters + VER_FW_BRANCH, versions,
           sizeof(versions));
    return ICE_OK;
}

/* With no RSS, the driver uses one receive queue. */
IceStatus ice_list_capabilities(Ice *s, IceCommand *command)
{
    static const struct {
        uint16_t id;
        uint32_t number;
        uint32_t logical;
        uint32_t physical;
    } capabilities[] = {
        { CAPS_VALID_FUNCTIONS, 1 },
        { CAPS_VSI, ICE_VSIS },
        { CAPS_DCB, 1, 1, 8 },          /* with TC 0 active of 8 */
        { CAPS_RXQS, ICE_QUEUES },
        { CAPS_TXQS, ICE_QUEUES },
        { CAPS_MSIX, IRDMA_MAX_VECTORS },
        { CAPS_FD, 1024 },
        { CAPS_MAX_MTU, LAN_MAX_FRAME },
        { CAPS_RDMA, 1 },
    };

    stl_le_p(command->desc.parameters + LIST_CAPS_COUNT,
             ARRAY_SIZE(capabilities));
    if (command->len < ARRAY_SIZE(capabilities) * CAPABILITY_SIZE) {
        return ICE_ENOMEM;
    }
    memset(command->buffer, 0, command->len);
    for (int i = 0; i < ARRAY_SIZE(capabilities); i++) {
        uint8_t *record = command->buffer + i * CAPABILITY_SIZE;

        stw_le_p(record, capabilities[i].id);
        stl_le_p(record + CAP_NUMBER, capabilities[i].number);
        stl_le_p(record + CAP_LOGICAL_ID, capabilities[i].logical);
        stl_le_p(record + CAP_PHYS_ID, capabilities[i].physical);
    }
    return ICE_OK;
}

/* Flash and shadow RAM are one image, which is zero but for these words. */
IceStatus ice_read_nvm(Ice *s, IceCommand *command)
{
    static const struct {
        uint16_t index;
        uint16_t value;
    } words[] = {
        { SR_NVM_CTRL_WORD, 0x0040 },   /* valid, with the first banks active */
        { SR_PFA_PTR, SR_PFA }, { SR_PFA, 1 },
        { SR_1ST_NVM_BANK_PTR, 0x8001 }, { SR_NVM_BANK_SIZE, 1 },
        { SR_1ST_OROM_BANK_PTR, 0x8004 }, { SR_OROM_BANK_SIZE, 1 },
        { SR_NETLIST_BANK_PTR, 0x8008 }, { SR_NETLIST_BANK_SIZE, 1 },
        { SR_COPY + SR_NVM_DEV_STARTER_VER, 0x0100 },
    };
    uint32_t offset = extract32(ldl_le_p(command->desc.parameters), 0, 24);
    size_t len = MIN(lduw_le_p(command->desc.parameters + NVM_LENGTH),
                     command->len);

    /* No mistake: ice_discover_flash_size() looks for the end this way. */
    if (offset + len > NVM_SIZE) {
        return ICE_EINVAL;
    }
    memset(command->buffer, 0, len);
    for (int i = 0; i < ARRAY_SIZE(words); i++) {
        for (int byte = 0; byte < 2; byte++) {
            uint32_t at = 2 * words[i].index + byte - offset;

            if (at < len) {
                command->buffer[at] = words[i].value >> 8 * byte;
            }
        }
    }
    return ICE_OK;
}

/* Only its name is kept. Signature buffers have no table of sections. */
IceStatus ice_download_package(Ice *s, IceCommand *command)
{
    const uint8_t *entry = command->buffer + BUF_SECTION_ENTRY;
    unsigned count = lduw_le_p(command->buffer);

    if (BUF_SECTION_ENTRY + count * SECTION_ENTRY_SIZE > command->len) {
        return ICE_OK;
    }
    for (; count; count--, entry += SECTION_ENTRY_SIZE) {
        size_t offset = lduw_le_p(entry + SECTION_OFFSET);

        if (ldl_le_p(entry) == SECTION_METADATA &&
            offset + ICE_PACKAGE_INFO <= command->len) {
            memcpy(s->package, command->buffer + offset, ICE_PACKAGE_INFO);
            s->has_package = true;
        }
    }
    return ICE_OK;
}

IceStatus ice_list_packages(Ice *s, IceCommand *command)
{
    uint8_t *record = command->buffer + PKG_INFO;

    stl_le_p(command->buffer, s->has_package);
    memcpy(record, s->package, ICE_PACKAGE_INFO);
    /* Active, and not in the NVM. */
    stl_le_p(record + ICE_PACKAGE_INFO, s->has_package << 8);
    return ICE_OK;
}

static unsigned long *resource_pool(Ice *s, const IceCommand *command)
{
    return s->fn.resources[command->buffer[0] % ICE_RESOURCE_TYPES];
}

/* The flow director asks for many filters, with room for one id. */
static unsigned ids_in(const IceCommand *command)
{
    return MIN(lduw_le_p(command->buffer + RES_NUM_ELEMS),
               (command->len - RES_ELEM) / 2);
}

/* The lowest free ids, since the driver indexes small tables with them. */
IceStatus ice_allocate_resources(Ice *s, IceCommand *command)
{
    unsigned long *pool = resource_pool(s, command);

    if (bitmap_count_one(pool, ICE_RESOURCES) + ids_in(command) >
        ICE_RESOURCES) {
        return ice_refuse(s, command, ICE_ENOSPC, "too few ids are left");
    }
    for (int i = 0; i < ids_in(command); i++) {
        unsigned id = find_first_zero_bit(pool, ICE_RESOURCES);

        set_bit(id, pool);
        stw_le_p(command->buffer + RES_ELEM + 2 * i, id);
    }
    return ICE_OK;
}

IceStatus ice_free_resources(Ice *s, IceCommand *command)
{
    for (int i = 0; i < ids_in(command); i++) {
        unsigned id = lduw_le_p(command->buffer + RES_ELEM + 2 * i);

        if (id >= ICE_RESOURCES) {
            return ice_refuse(s, command, ICE_ENOENT, "there is no such id");
        }
        clear_bit(id, resource_pool(s, command));
    }
    return ICE_OK;
}
