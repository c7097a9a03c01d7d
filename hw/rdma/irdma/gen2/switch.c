/*
 * An E810's switch: its VSIs, and the rules that say which frames are ours
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "net/eth.h"
#include "adminq.h"
#include "ice.h"

#define LAN_ADDRESS_VALID   0x10
#define VSI_NUMBER_MASK     0x3ff

/* A lookup rule. Other types have no header, and come one at a time. */
#define RULE_RECIPE         4
#define RULE_INDEX          12
#define RULE_HEADER_LENGTH  14
#define RULE_HEADER         16
enum { TYPE_LOOKUP_RX, TYPE_LOOKUP_TX };
enum {
    RECIPE_MAC = 1,
    RECIPE_PROMISC = 3,
    RECIPE_DEFAULT = 5,
    RECIPE_PROMISC_VLAN = 9,
};

/* One element, all zero: physical port 0, of switch 0 and function 0. */
IceStatus ice_get_switch_config(Ice *s, IceCommand *command)
{
    memset(command->buffer, 0, command->len);
    stw_le_p(command->desc.parameters + SW_CFG_ELEMENT, 0);
    stw_le_p(command->desc.parameters + SW_CFG_NUM_ELEMS, 1);
    return ICE_OK;
}

IceStatus ice_read_mac(Ice *s, IceCommand *command)
{
    stw_le_p(command->desc.parameters, LAN_ADDRESS_VALID);
    command->desc.parameters[MAC_NUM_ADDR] = 1;
    stw_le_p(command->buffer, 0);
    memcpy(command->buffer + MAC_ADDR, s->irdma.adapter.conf.macaddr.a,
           ETH_ALEN);
    return ICE_OK;
}

/*
 * The adapter has one address of its own. For any other, it takes all frames
 * and the guest's stack chooses.
 */
static void apply_rules(Ice *s)
{
    RoceAdapter *adapter = &s->irdma.adapter;
    const uint8_t *own = NULL;

    adapter->promiscuous = false;
    for (IceRule *rule = s->fn.rules; rule < s->fn.rules + ICE_RULES; rule++) {
        adapter->promiscuous |= rule->kind == ICE_RULE_PROMISCUOUS ||
                                (rule->kind == ICE_RULE_UNICAST && own);
        if (rule->kind == ICE_RULE_UNICAST &&
            (!own || !memcmp(rule->mac, s->written_mac, ETH_ALEN))) {
            own = rule->mac;
        }
    }
    memcpy(adapter->mac, own ?: adapter->conf.macaddr.a, ETH_ALEN);
}

IceStatus ice_write_mac(Ice *s, IceCommand *command)
{
    memcpy(s->written_mac, command->desc.parameters + MAC_ADDR, ETH_ALEN);
    apply_rules(s);
    return ICE_OK;
}

IceStatus ice_add_vsi(Ice *s, IceCommand *command)
{
    unsigned number = find_first_zero_bit(s->fn.vsis, ICE_VSIS);

    if (number == ICE_VSIS) {
        return ice_refuse(s, command, ICE_ENOSPC, "every VSI is in use");
    }
    set_bit(number, s->fn.vsis);
    stw_le_p(command->desc.parameters, number);
    return ICE_OK;
}

IceStatus ice_free_vsi(Ice *s, IceCommand *command)
{
    unsigned number = lduw_le_p(command->desc.parameters) & VSI_NUMBER_MASK;

    if (number >= ICE_VSIS || !test_and_clear_bit(number, s->fn.vsis)) {
        return ice_refuse(s, command, ICE_ENOENT, "there is no such VSI");
    }
    return ICE_OK;
}

static IceRule read_rule(const uint8_t *entry)
{
    unsigned recipe = lduw_le_p(entry + RULE_RECIPE);
    IceRule rule = { ICE_RULE_OTHER };

    if (lduw_le_p(entry + RULE_HEADER_LENGTH) < ETH_ALEN ||
        is_multicast_ether_addr(entry + RULE_HEADER)) {
        return rule;
    }
    memcpy(rule.mac, entry + RULE_HEADER, ETH_ALEN);
    if (recipe == RECIPE_MAC) {
        rule.kind = ICE_RULE_UNICAST;
    } else if (lduw_le_p(entry) == TYPE_LOOKUP_RX &&
               (recipe == RECIPE_PROMISC || recipe == RECIPE_DEFAULT ||
                recipe == RECIPE_PROMISC_VLAN)) {
        rule.kind = ICE_RULE_PROMISCUOUS;
    }
    return rule;
}

static IceStatus add_rule(Ice *s, const IceCommand *command, uint8_t *entry)
{
    for (int index = 0; index < ICE_RULES; index++) {
        if (s->fn.rules[index].kind == ICE_RULE_FREE) {
            s->fn.rules[index] = read_rule(entry);
            stw_le_p(entry + RULE_INDEX, index);
            return ICE_OK;
        }
    }
    return ice_refuse(s, command, ICE_ENOSPC, "every rule is in use");
}

static IceStatus remove_rule(Ice *s, const IceCommand *command, uint8_t *entry)
{
    unsigned index = lduw_le_p(entry + RULE_INDEX);

    if (index >= ICE_RULES || s->fn.rules[index].kind == ICE_RULE_FREE) {
        return ice_refuse(s, command, ICE_ENOENT, "there is no such rule");
    }
    s->fn.rules[index].kind = ICE_RULE_FREE;
    return ICE_OK;
}

static IceStatus change_rules(Ice *s, IceCommand *command,
                              IceStatus (*change)(Ice *s, const IceCommand *,
                                                  uint8_t *entry))
{
    unsigned count = lduw_le_p(command->desc.parameters);
    IceStatus status = ICE_OK;
    size_t end = 0;

    if (lduw_le_p(command->buffer) > TYPE_LOOKUP_TX) {
        return ICE_OK;
    }
    for (; !status && count; count--) {
        uint8_t *entry = command->buffer + end;

        status = ice_require(s, command, end + RULE_HEADER);
        if (!status) {
            end += RULE_HEADER + lduw_le_p(entry + RULE_HEADER_LENGTH);
            status = ice_require(s, command, end) ?: change(s, command, entry);
        }
    }
    apply_rules(s);
    return status;
}

IceStatus ice_add_rules(Ice *s, IceCommand *command)
{
    return change_rules(s, command, add_rule);
}

IceStatus ice_remove_rules(Ice *s, IceCommand *command)
{
    return change_rules(s, command, remove_rule);
}
