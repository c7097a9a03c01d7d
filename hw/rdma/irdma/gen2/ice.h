/*
 * The ice function of an E810, which carries irdma GEN2
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_ICE_H
#define HW_RDMA_IRDMA_ICE_H

#include "qemu/units.h"
#include "hw/rdma/irdma/control.h"

#define TYPE_IRDMA_GEN2 "irdma-gen2-sim"
OBJECT_DECLARE_SIMPLE_TYPE(Ice, IRDMA_GEN2)

#define ICE_QUEUES          256
#define ICE_VSIS            768
#define ICE_RX_CONTEXT      8
#define ICE_THROTTLES       3
#define ICE_NODES           1024
#define ICE_RULES           4096
#define ICE_RESOURCE_TYPES  128
#define ICE_RESOURCES       1024
/* A package's version, name and track ID */
#define ICE_PACKAGE_INFO    36

typedef enum IceStatus {
    ICE_OK,
    ICE_ENOENT = 2,
    ICE_ENOMEM = 9,
    ICE_EFAULT = 11,
    ICE_EINVAL = 14,
    ICE_ENOSPC = 16,
    ICE_ENOSYS = 17,
} IceStatus;

/* A reply is made in place. The buffer is zero beyond @len. */
typedef struct IceCommand {
    ControlDescriptor desc;
    size_t len;
    uint8_t buffer[CONTROL_BUFFER_SIZE];
} IceCommand;

typedef IceStatus IceHandler(Ice *s, IceCommand *command);

typedef struct IceRing {
    uint64_t base;
    uint32_t size;      /* 0 while the queue is stopped */
    uint32_t head;
    uint32_t tail;
    uint32_t control;   /* its interrupt's */
    uint32_t buffer_size;
} IceRing;

/* A node of the scheduler's tree. Its TEID is its index. */
typedef struct IceNode {
    bool exists;
    uint32_t parent;
    uint16_t queue;     /* of a leaf, as DIS_TXQS names it */
    uint8_t body[16];
} IceNode;

typedef struct IceRule {
    enum {
        ICE_RULE_FREE,
        ICE_RULE_UNICAST,
        ICE_RULE_PROMISCUOUS,
        ICE_RULE_OTHER,
    } kind;
    uint8_t mac[ROCE_MAC_SIZE];
} IceRule;

/* What a function reset clears. */
typedef struct IceFunction {
    ControlQueue atq;
    bool atq_rung;      /* and the worker has commands left to run */
    ControlQueue arq;
    ControlQueue mailbox[2];
    uint32_t firmware_control;
    uint32_t oicr_control;
    uint32_t oicr_enable;
    uint32_t oicr;
    uint32_t throttles[ICE_THROTTLES][IRDMA_MAX_VECTORS];
    bool link_event_owed;
    IceRing tx[ICE_QUEUES];
    DECLARE_BITMAP(tx_rung, ICE_QUEUES);
    unsigned tx_turn;
    IceRing rx[ICE_QUEUES];
    uint32_t rx_contexts[ICE_QUEUES][ICE_RX_CONTEXT];
    IceNode nodes[ICE_NODES];
    IceRule rules[ICE_RULES];
    DECLARE_BITMAP(vsis, ICE_VSIS);
    unsigned long resources[ICE_RESOURCE_TYPES][BITS_TO_LONGS(ICE_RESOURCES)];
} IceFunction;

struct Ice {
    Irdma irdma;
    uint8_t rnr_timer;

    IceFunction fn;
    uint32_t reset_status;
    bool phy_disabled;
    uint8_t pause;      /* as asked for; the wire is lossless without it */
    bool has_package;
    uint8_t package[ICE_PACKAGE_INFO];
    uint8_t written_mac[ROCE_MAC_SIZE];
};

#define ice_dev(s) irdma_dev(&(s)->irdma)
#define ice_guest_error(s, ...) irdma_guest_error(&(s)->irdma, __VA_ARGS__)
#define ice_not_modelled(s, ...) irdma_not_modelled(&(s)->irdma, __VA_ARGS__)

/* pci.c */
IrdmaCause ice_cause(uint32_t control);
void ice_interrupt(Ice *s, uint32_t control);

/* inert.c */
bool ice_is_inert(hwaddr offset);

/* admin.c */
void ice_run_commands(Ice *s);
/* Log why a command fails, and return @status. */
IceStatus ice_refuse(Ice *s, const IceCommand *command, IceStatus status,
                     const char *reason);
/* Fail a command that a card would serve. */
IceStatus ice_lack(Ice *s, const IceCommand *command, const char *what);
/* Refuse the command if its buffer is shorter than @len. */
IceStatus ice_require(Ice *s, const IceCommand *command, size_t len);

/* firmware.c */
IceHandler ice_get_version, ice_list_capabilities, ice_read_nvm;
IceHandler ice_download_package, ice_list_packages;
IceHandler ice_allocate_resources, ice_free_resources;

/* link.c */
IceHandler ice_get_phy_caps, ice_set_phy_config, ice_restart_link;
IceHandler ice_get_link_status;
void ice_carrier_changed(RoceAdapter *adapter);
void ice_post_link_event(Ice *s);

/* scheduler.c */
IceHandler ice_query_scheduler, ice_get_default_topology, ice_query_port_ets;
IceHandler ice_add_nodes, ice_get_nodes, ice_configure_nodes, ice_move_nodes;
IceHandler ice_delete_nodes, ice_suspend_nodes;
IceHandler ice_add_tx_queue, ice_add_qset, ice_stop_queues;
void ice_reset_scheduler(Ice *s);

/* switch.c */
IceHandler ice_get_switch_config, ice_read_mac, ice_write_mac;
IceHandler ice_add_vsi, ice_free_vsi, ice_add_rules, ice_remove_rules;

/* tx.c */
void ice_transmit(Ice *s);

/* rx.c */
void ice_enable_rx(Ice *s, unsigned queue, bool enable);
LanCounter ice_receive(RoceAdapter *adapter, const uint8_t *frame, size_t len);

/* rdma.c */
void ice_describe_generation(IrdmaClass *class);

#endif
