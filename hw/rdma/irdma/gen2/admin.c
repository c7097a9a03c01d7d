/*
 * ice's admin queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "ice.h"
#include "hw/rdma/irdma/trace.h"

#define FLAG_BUF            0x1000
#define FW_LOG_AQ_REGISTER  0x1

/* What has no effect that the guest could see. The reply is the request. */
static IceStatus succeed(Ice *s, IceCommand *command)
{
    return ICE_OK;
}

/* The driver probes with these, and does without what they would find. */
static IceStatus find_nothing(Ice *s, IceCommand *command)
{
    return ICE_ENOENT;
}

/* The driver probes with it, and takes this for firmware with one VLAN tag. */
static IceStatus predate(Ice *s, IceCommand *command)
{
    return ICE_ENOSYS;
}

/* The driver also sends it to unregister, as it unloads. */
static IceStatus register_for_logs(Ice *s, IceCommand *command)
{
    if (command->desc.parameters[0] & FW_LOG_AQ_REGISTER) {
        return ice_lack(s, command, "the firmware's log");
    }
    return ICE_OK;
}

typedef struct Command {
    uint16_t opcode;
    const char *name;
    IceHandler *run;
    size_t shortest;    /* buffer */
} Command;

static const Command commands[] = {
    { 0x0001, "GET_VER", ice_get_version },
    { 0x0002, "DRIVER_VER", succeed },
    { 0x0003, "Q_SHUTDOWN", succeed },
    { 0x0008, "REQ_RES", succeed },
    { 0x0009, "RELEASE_RES", succeed },
    { 0x000a, "LIST_FUNC_CAPS", ice_list_capabilities },
    { 0x000b, "LIST_DEV_CAPS", ice_list_capabilities },
    { 0x0107, "MANAGE_MAC_READ", ice_read_mac, 8 },
    { 0x0108, "MANAGE_MAC_WRITE", ice_write_mac },
    { 0x0110, "CLEAR_PXE_MODE", succeed },
    { 0x0200, "GET_SW_CFG", ice_get_switch_config, 6 },
    { 0x0203, "SET_PORT_PARAMS", succeed },
    { 0x0208, "ALLOC_RES", ice_allocate_resources, 6 },
    { 0x0209, "FREE_RES", ice_free_resources, 6 },
    { 0x020c, "SET_VLAN_MODE_PARAMETERS", succeed },
    { 0x020d, "GET_VLAN_MODE_PARAMETERS", predate },
    { 0x0210, "ADD_VSI", ice_add_vsi },
    { 0x0211, "UPDATE_VSI", succeed },
    { 0x0213, "FREE_VSI", ice_free_vsi },
    { 0x02a0, "ADD_SW_RULES", ice_add_rules },
    { 0x02a1, "UPDATE_SW_RULES", succeed },
    { 0x02a2, "REMOVE_SW_RULES", ice_remove_rules },
    { 0x02a4, "CLEAR_PF_CFG", succeed },
    { 0x0303, "SET_PFC_MODE", succeed },
    { 0x0400, "GET_DFLT_TOPO", ice_get_default_topology, 80 },
    { 0x0401, "ADD_SCHED_ELEMS", ice_add_nodes },
    { 0x0403, "CFG_SCHED_ELEMS", ice_configure_nodes },
    { 0x0404, "GET_SCHED_ELEMS", ice_get_nodes },
    { 0x0408, "MOVE_SCHED_ELEMS", ice_move_nodes },
    { 0x0409, "SUSPEND_SCHED_ELEMS", ice_suspend_nodes },
    { 0x040a, "RESUME_SCHED_ELEMS", ice_suspend_nodes },
    { 0x040e, "QUERY_PORT_ETS", ice_query_port_ets, 64 },
    { 0x040f, "DELETE_SCHED_ELEMS", ice_delete_nodes },
    { 0x0412, "QUERY_SCHED_RES", ice_query_scheduler, 320 },
    { 0x0600, "GET_PHY_CAPS", ice_get_phy_caps, 24 },
    { 0x0601, "SET_PHY_CFG", ice_set_phy_config, 24 },
    { 0x0603, "SET_MAC_CFG", succeed },
    { 0x0605, "RESTART_AN", ice_restart_link },
    { 0x0607, "GET_LINK_STATUS", ice_get_link_status, 32 },
    { 0x0613, "SET_EVENT_MASK", succeed },
    { 0x06e0, "GET_LINK_TOPO", find_nothing },
    { 0x06ea, "GET_PORT_OPTIONS", find_nothing },
    { 0x0701, "NVM_READ", ice_read_nvm },
    { 0x0a01, "LLDP_SET_MIB_CHANGE", succeed },
    { 0x0a08, "LLDP_SET_LOCAL_MIB", succeed },
    { 0x0c30, "ADD_TXQS", ice_add_tx_queue, 56 },
    { 0x0c31, "DIS_TXQS", ice_stop_queues },
    { 0x0c33, "ADD_RDMA_QSET", ice_add_qset, 32 },
    { 0x0c40, "DOWNLOAD_PKG", ice_download_package },
    { 0x0c41, "UPLOAD_SECTION", succeed },
    { 0x0c42, "UPDATE_PKG", succeed },
    { 0x0c43, "GET_PKG_INFO_LIST", ice_list_packages, 44 },
    { 0xff30, "FW_LOGS_CONFIG", succeed },
    { 0xff31, "FW_LOGS_REGISTER", register_for_logs },
    { 0xff32, "FW_LOGS_QUERY", succeed },
};

static const Command *find_command(const IceCommand *command)
{
    static const Command unknown = { .name = "unknown" };

    for (int i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i].opcode == le16_to_cpu(command->desc.opcode)) {
            return &commands[i];
        }
    }
    return &unknown;
}

IceStatus ice_refuse(Ice *s, const IceCommand *command, IceStatus status,
                     const char *reason)
{
    ice_guest_error(s, "admin command 0x%04x (%s): %s",
                    le16_to_cpu(command->desc.opcode),
                    find_command(command)->name, reason);
    return status;
}

IceStatus ice_lack(Ice *s, const IceCommand *command, const char *what)
{
    ice_not_modelled(s, "admin command 0x%04x (%s): %s",
                     le16_to_cpu(command->desc.opcode),
                     find_command(command)->name, what);
    return ICE_ENOSYS;
}

IceStatus ice_require(Ice *s, const IceCommand *command, size_t len)
{
    return len <= command->len ? ICE_OK :
           ice_refuse(s, command, ICE_EINVAL, "its buffer is too short");
}

static IceStatus execute(Ice *s, const Command *known, IceCommand *command)
{
    const ControlDescriptor *desc = &command->desc;
    IceStatus status;

    if (!known->run) {
        ice_not_modelled(s, "admin command 0x%04x", le16_to_cpu(desc->opcode));
        return ICE_ENOSYS;
    }
    if (command->len > sizeof(command->buffer) ||
        !control_read(&s->irdma, desc, command->buffer, command->len)) {
        return ice_refuse(s, command, ICE_EFAULT,
                          "its buffer is too long, or not in RAM");
    }
    status = ice_require(s, command, known->shortest) ?: known->run(s, command);
    if (!status &&
        !control_write(&s->irdma, desc, command->buffer, command->len)) {
        return ice_refuse(s, command, ICE_EFAULT, "cannot write its buffer");
    }
    return status;
}

static void run_command(Ice *s, ControlDescriptor desc)
{
    IceCommand command = {
        desc, le16_to_cpu(desc.flags) & FLAG_BUF ? le16_to_cpu(desc.length) : 0,
    };
    const Command *known = find_command(&command);
    IceStatus status = execute(s, known, &command);

    trace_irdma_ice_command(le16_to_cpu(desc.opcode), known->name, command.len,
                            status);
    control_retire(&s->irdma, &s->fn.atq, &command.desc, status);
}

void ice_run_commands(Ice *s)
{
    ControlDescriptor desc;

    for (int left = IRDMA_COMMANDS_PER_PASS; left; left--) {
        if (!control_fetch(&s->irdma, &s->fn.atq, "PF_FW_ATQ", &desc)) {
            s->fn.atq_rung = false;
            return;
        }
        run_command(s, desc);
    }
    s->fn.atq_rung = true;
    rdma_sim_wake(ice_dev(s));
}
