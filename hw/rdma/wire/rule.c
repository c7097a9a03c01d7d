/*
 * Fault rules: their grammar, and the choice of packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "rule.h"

#define MAX_RULE_LENGTH     256
#define MAX_MILLISECONDS    (3600 * 1000)
#define MAX_QP              0xffffff
#define MAX_PSN             0x7fffffff

static const struct {
    const char *name;
    int default_ms;     /* -1 if the action takes no time */
    bool lasting;
} actions[WIRE_ACTION_DEVICE] = {
    [WIRE_ACTION_DROP] = { "drop", -1 },
    [WIRE_ACTION_DUPLICATE] = { "duplicate", -1 },
    [WIRE_ACTION_DELAY] = { "delay", 10 },
    [WIRE_ACTION_REORDER] = { "reorder", 100 },
    [WIRE_ACTION_CORRUPT] = { "corrupt", -1 },
    [WIRE_ACTION_COUNT] = { "count", -1 },
    [WIRE_ACTION_LINK_DOWN] = { "link-down", -1 },
    [WIRE_ACTION_FLAP] = { "flap", 1000, true },
    [WIRE_ACTION_STALL] = { "stall", 0, true },
};

typedef struct Parser {
    WireRule *rule;
    const WireDeviceFault *faults;
    bool timed;
    bool random;
    WireRange seed;
    const char *key;
    const char *value;
    Error **errp;
} Parser;

static bool is_key(const Parser *parser, const char *name)
{
    return name && g_str_equal(parser->key, name);
}

static bool expected(const Parser *parser, const char *what)
{
    error_setg(parser->errp, "'%s' is not valid for '%s': expected %s",
               parser->value, parser->key, what);
    return false;
}

/* Decimal or hexadecimal. A leading zero does not mean octal. */
static bool to_number(const char *text, uint64_t min, uint64_t max,
                      uint64_t *number)
{
    bool hex = g_str_has_prefix(text, "0x");
    guint64 parsed;

    if (!g_ascii_string_to_unsigned(text + (hex ? 2 : 0), hex ? 16 : 10, min,
                                    max, &parsed, NULL)) {
        return false;
    }
    *number = parsed;
    return true;
}

static bool parse_number(const Parser *parser, uint64_t min, uint64_t max,
                         uint64_t *number)
{
    g_autofree char *what = g_strdup_printf("a number from %" PRIu64
                                            " to %" PRIu64, min, max);

    return to_number(parser->value, min, max, number) || expected(parser, what);
}

static bool parse_range(const Parser *parser, uint64_t min, uint64_t max,
                        WireRange *range)
{
    g_auto(GStrv) ends = g_strsplit(parser->value, "-", 2);
    g_autofree char *what = g_strdup_printf("a number from %" PRIu64
                                            " to %" PRIu64 ", or FIRST-LAST",
                                            min, max);

    range->set = ends[0] && to_number(ends[0], min, max, &range->first) &&
                 to_number(ends[1] ?: ends[0], range->first, max, &range->last);
    return range->set || expected(parser, what);
}

static bool parse_choice(const Parser *parser, const char *no, const char *yes,
                         bool *choice)
{
    g_autofree char *what = g_strdup_printf("'%s' or '%s'", no, yes);

    *choice = g_str_equal(parser->value, yes);
    return *choice || g_str_equal(parser->value, no) || expected(parser, what);
}

static bool parse_probability(Parser *parser)
{
    char *end;
    double value = g_ascii_strtod(parser->value, &end);

    parser->random = true;
    parser->rule->probability = value;
    return (end != parser->value && !*end && value >= 0 && value <= 1) ||
           expected(parser, "a number from 0 to 1");
}

/* The keys that choose packets. Any of them makes a rule wait for one. */
static bool parse_selector(Parser *parser)
{
    WireRule *rule = parser->rule;

    rule->needs_packet = true;
    if (rule->on_operation && (is_key(parser, "direction") ||
                               is_key(parser, "peer") ||
                               is_key(parser, "psn"))) {
        error_setg(parser->errp, "'%s' chooses packets, and this action takes "
                   "none", parser->key);
        return false;
    } else if (is_key(parser, "direction")) {
        bool rx;
        bool valid = parse_choice(parser, "tx", "rx", &rx);

        rule->direction = rx ? WIRE_RX : WIRE_TX;
        return valid;
    } else if (is_key(parser, "peer") && g_str_equal(parser->value, "sm")) {
        rule->peer = (WireRange) { true, WIRE_PEER_MANAGER, WIRE_PEER_MANAGER };
        return true;
    } else if (is_key(parser, "peer")) {
        return parse_range(parser, 1, WIRE_MAX_NODES, &rule->peer);
    } else if (is_key(parser, "qp")) {
        return parse_range(parser, 0, MAX_QP, &rule->qp);
    } else if (is_key(parser, "opcode")) {
        return parse_range(parser, 0, UINT8_MAX, &rule->opcode);
    } else if (is_key(parser, "psn")) {
        return parse_range(parser, 0, MAX_PSN, &rule->psn);
    } else if (is_key(parser, "nth")) {
        return parse_range(parser, 1, UINT32_MAX, &rule->nth);
    } else if (is_key(parser, "every")) {
        return parse_number(parser, 1, UINT32_MAX, &rule->every);
    } else if (is_key(parser, "limit")) {
        return parse_number(parser, 1, UINT32_MAX, &rule->limit);
    } else if (is_key(parser, "probability")) {
        return parse_probability(parser);
    } else if (is_key(parser, "seed")) {
        parser->seed.set = true;
        return parse_number(parser, 0, UINT32_MAX, &parser->seed.first);
    }
    error_setg(parser->errp, "'%s' is not a key of this action", parser->key);
    return false;
}

static bool parse_setting(Parser *parser)
{
    WireRule *rule = parser->rule;
    uint64_t number = 0;
    bool valid;

    if (rule->action == WIRE_ACTION_DEVICE) {
        const WireDeviceFault *fault = &parser->faults[rule->device_fault];

        for (int i = 0; i < WIRE_FAULT_ARGS; i++) {
            if (is_key(parser, fault->args[i].name)) {
                valid = parse_number(parser, 0, fault->args[i].max, &number);
                rule->args[i] = number;
                return valid;
            }
        }
    }
    if (parser->timed && is_key(parser, "ms")) {
        valid = parse_number(parser, 1, MAX_MILLISECONDS, &number);
        rule->duration = number * SCALE_MS;
        return valid;
    }
    if (rule->action == WIRE_ACTION_REORDER && is_key(parser, "behind")) {
        return parse_number(parser, 1, WIRE_MAX_HELD_PACKETS, &rule->behind);
    }
    if (rule->action == WIRE_ACTION_CORRUPT && is_key(parser, "offset")) {
        valid = parse_number(parser, 0, WIRE_MAX_PACKET - 1, &number);
        rule->offset = number;
        return valid;
    }
    if (rule->action == WIRE_ACTION_CORRUPT && is_key(parser, "icrc")) {
        return parse_choice(parser, "bad", "valid", &rule->valid_icrc);
    }
    return parse_selector(parser);
}

static bool parse_action(Parser *parser, const char *word)
{
    g_autoptr(GString) known = g_string_new(NULL);
    WireRule *rule = parser->rule;

    for (int i = 0; i < ARRAY_SIZE(actions); i++) {
        if (g_str_equal(word, actions[i].name)) {
            rule->action = i;
            rule->lasting = actions[i].lasting;
            rule->needs_packet = i < WIRE_ACTION_LINK_DOWN;
            rule->duration = MAX(actions[i].default_ms, 0) * SCALE_MS;
            parser->timed = actions[i].default_ms >= 0;
            return true;
        }
        g_string_append_printf(known, "%s%s", i ? ", " : "", actions[i].name);
    }
    for (int i = 0; parser->faults[i].name; i++) {
        if (g_str_equal(word, parser->faults[i].name)) {
            rule->action = WIRE_ACTION_DEVICE;
            rule->device_fault = i;
            rule->lasting = parser->faults[i].lasting;
            rule->on_operation = parser->faults[i].on_operation;
            rule->needs_packet = rule->on_operation;
            parser->timed = rule->lasting;
            return true;
        }
        g_string_append_printf(known, ", %s", parser->faults[i].name);
    }
    error_setg(parser->errp, "'%s' is not an action: expected one of %s", word,
               known->str);
    return false;
}

static bool parse_rule(WireRule *rule, const WireDeviceFault *faults,
                       uint32_t default_seed, Error **errp)
{
    g_autofree char *lower = g_ascii_strdown(rule->text, -1);
    g_auto(GStrv) words = g_strsplit(lower, ",", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    Parser parser = { .rule = rule, .faults = faults, .errp = errp };

    rule->behind = 1;
    rule->offset = -1;
    for (int i = 0; i < WIRE_FAULT_ARGS; i++) {
        rule->args[i] = WIRE_FAULT_ARG_UNSET;
    }
    if (!parse_action(&parser, g_strstrip(words[0]))) {
        return false;
    }
    for (char **word = words + 1; *word; word++) {
        char *equals = strchr(*word, '=');

        if (!equals) {
            error_setg(errp, "'%s' is not KEY=VALUE", g_strstrip(*word));
            return false;
        }
        *equals = '\0';
        parser.value = g_strstrip(equals + 1);
        parser.key = g_strstrip(*word);
        if (!g_hash_table_add(seen, *word)) {
            error_setg(errp, "'%s' is given twice", parser.key);
            return false;
        }
        if (!parse_setting(&parser)) {
            return false;
        }
    }
    if (rule->nth.set + !!rule->every + parser.random > 1) {
        error_setg(errp, "give only one of 'nth', 'every' and 'probability'");
        return false;
    }
    if (parser.seed.set && !parser.random) {
        error_setg(errp, "'seed' needs 'probability'");
        return false;
    }
    if (parser.random) {
        rule->random = g_rand_new_with_seed(parser.seed.set ?
                                            parser.seed.first : default_seed);
    }
    return true;
}

void wire_rule_free(void *opaque)
{
    WireRule *rule = opaque;

    g_clear_pointer(&rule->random, g_rand_free);
    g_free(rule->text);
    g_free(rule);
}

GPtrArray *wire_rules_parse(const char *text, const WireDeviceFault *faults,
                            uint32_t default_seed, Error **errp)
{
    ERRP_GUARD();
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(wire_rule_free);
    g_auto(GStrv) texts = g_strsplit_set(text, ";\n", -1);

    for (char **each = texts; *each; each++) {
        WireRule *rule;

        if (!*g_strstrip(*each)) {
            continue;
        }
        if (rules->len == WIRE_MAX_RULES) {
            error_setg(errp, "there are more than %d rules", WIRE_MAX_RULES);
            return NULL;
        }
        if (strlen(*each) > MAX_RULE_LENGTH) {
            error_setg(errp, "a rule is longer than %d bytes", MAX_RULE_LENGTH);
            return NULL;
        }
        rule = g_new0(WireRule, 1);
        rule->text = g_strdup(*each);
        g_ptr_array_add(rules, rule);
        /* Rules with no seed of their own must not all pick the same ones. */
        if (!parse_rule(rule, faults, default_seed + rules->len - 1, errp)) {
            error_prepend(errp, "rule '%s': ", rule->text);
            return NULL;
        }
    }
    return g_steal_pointer(&rules);
}

static bool in_range(const WireRange *range, uint64_t value)
{
    return !range->set || (value >= range->first && value <= range->last);
}

static bool matches(const WireRule *rule, WireDirection direction, int peer,
                    const WireTransport *fields)
{
    /* The embedded manager's packets would shift every count, unasked. */
    if (direction != rule->direction || !in_range(&rule->peer, peer) ||
        (peer == WIRE_PEER_MANAGER && !rule->peer.set)) {
        return false;
    }
    if (!fields) {
        return !rule->qp.set && !rule->opcode.set && !rule->psn.set;
    }
    return in_range(&rule->qp, fields->qp) &&
           in_range(&rule->opcode, fields->opcode) &&
           in_range(&rule->psn, fields->psn);
}

bool wire_rule_hits(WireRule *rule, WireDirection direction, int peer,
                    const WireTransport *fields)
{
    if (!rule->needs_packet || !matches(rule, direction, peer, fields)) {
        return false;
    }
    rule->matches++;
    if (!in_range(&rule->nth, rule->matches) ||
        (rule->every && rule->matches % rule->every) ||
        (rule->random && g_rand_double(rule->random) >= rule->probability) ||
        (rule->limit && rule->hits == rule->limit)) {
        return false;
    }
    rule->hits++;
    return true;
}
