/*
 * What an E810's firmware knows: versions, capabilities, NVM and package
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "ice.h"

#define CAPABILITY_SIZE     32
#define NVM_SIZE            (64 * KiB)
#define SECTION_ENTRY_SIZE  8
#define SECTION_METADATA    1

IceStatus ice_get_version(Ice *s, IceCommand *command)
{
    /* Firmware 5.0.0, and API 1.5.0: from 1.7 the driver asks for more. */
    static const uint8_t versions[] = { 0, 5, 0, 0, 0, 1, 5, 0 };

    memcpy(command->desc.parameters + 8, versions, sizeof(versions));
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
        { 0x05, 1 },                    /* a mask of functions */
        { 0x17, ICE_VSIS },
        { 0x18, 1, 1, 8 },              /* DCB, with TC 0 active of 8 */
        { 0x41, ICE_QUEUES },
        { 0x42, ICE_QUEUES },
        { 0x43, IRDMA_MAX_VECTORS },
        { 0x45, 1024 },                 /* flow director filters */
        { 0x47, LAN_MAX_FRAME },
        { 0x51, 1 },                    /* RDMA */
    };

    stl_le_p(command->desc.parameters + 4, ARRAY_SIZE(capabilities));
    if (command->len < ARRAY_SIZE(capabilities) * CAPABILITY_SIZE) {
        return ICE_ENOMEM;
    }
    memset(command->buffer, 0, command->len);
    for (int i = 0; i < ARRAY_SIZE(capabilities); i++) {
        uint8_t *record = command->buffer + i * CAPABILITY_SIZE;

        stw_le_p(record, capabilities[i].id);
        stl_le_p(record + 4, capabilities[i].number);
        stl_le_p(record + 8, capabilities[i].logical);
        stl_le_p(record + 12, capabilities[i].physical);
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
        { 0x00, 0x0040 },               /* valid, with the first banks active */
        { 0x40, 0x0100 }, { 0x100, 1 }, /* an empty preserved field area */
        /* Each bank's place and size, in 4 KiB: NVM, option ROM, netlist. */
        { 0x42, 0x8001 }, { 0x43, 1 },
        { 0x44, 0x8004 }, { 0x45, 1 },
        { 0x46, 0x8008 }, { 0x47, 1 },
        { 0x800 + 32 + 0x18, 0x0100 },  /* version 1.00 */
    };
    uint32_t offset = extract32(ldl_le_p(command->desc.parameters), 0, 24);
    size_t len = MIN(lduw_le_p(command->desc.parameters + 6), command->len);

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
    const uint8_t *entry = command->buffer + 4;
    unsigned count = lduw_le_p(command->buffer);

    if (4 + count * SECTION_ENTRY_SIZE > command->len) {
        return ICE_OK;
    }
    for (; count; count--, entry += SECTION_ENTRY_SIZE) {
        size_t offset = lduw_le_p(entry + 4);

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
    uint8_t *record = command->buffer + 4;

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
    return MIN(lduw_le_p(command->buffer + 2), (command->len - 4) / 2);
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
        stw_le_p(command->buffer + 4 + 2 * i, id);
    }
    return ICE_OK;
}

IceStatus ice_free_resources(Ice *s, IceCommand *command)
{
    for (int i = 0; i < ids_in(command); i++) {
        unsigned id = lduw_le_p(command->buffer + 4 + 2 * i);

        if (id >= ICE_RESOURCES) {
            return ice_refuse(s, command, ICE_ENOENT, "there is no such id");
        }
        clear_bit(id, resource_pool(s, command));
    }
    return ICE_OK;
}
