/*
 * A device's port: the fabric, with fault rules and capture in its path
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_PORT_H
#define HW_RDMA_PORT_H

#include "hw/rdma/wire.h"

#define WIRE_MAX_RULES          64
#define WIRE_MAX_HELD_PACKETS   4096
#define WIRE_DROPS_KEPT         16
#define WIRE_FAULT_ARGS         2
#define WIRE_FAULT_ARG_UNSET    (-1)

typedef enum WireDirection {
    WIRE_TX,
    WIRE_RX,
} WireDirection;

/* The fields of a base transport header that rules can match. */
typedef struct WireTransport {
    uint32_t qp;
    uint32_t psn;
    uint8_t opcode;
} WireTransport;

/* What the port must know of a family's packets, which may be malformed. */
typedef struct WireFamily {
    WireFamilyId id;
    /* Return false if the packet has no base transport header. */
    bool (*transport)(const WirePacket *packet, WireTransport *fields);
    /*
     * Flip a bit of the byte at @offset, or of the last payload byte if that
     * is negative. With @valid_icrc the receiver must not be able to tell.
     */
    void (*corrupt)(uint8_t *data, size_t len, uint8_t *tag, int offset,
                    bool valid_icrc);
    uint32_t pcap_link_type;
    /* Append the packet in the form that the link type asks for. */
    void (*pcap_record)(GByteArray *record, const WirePacket *packet,
                        WireDirection direction, int64_t time_us);
} WireFamily;

/* A fault of the device itself, which rules can name as their action. */
typedef struct WireDeviceFault {
    const char *name;
    /* It holds until its rule goes or times out, and is not an event. */
    bool lasting;
    /* Its rules choose among the device's own operations, and not packets. */
    bool on_operation;
    struct {
        const char *name;
        uint32_t max;
    } args[WIRE_FAULT_ARGS];
} WireDeviceFault;

static inline int64_t wire_fault_arg(int64_t given, int64_t otherwise)
{
    return given == WIRE_FAULT_ARG_UNSET ? otherwise : given;
}

typedef struct WirePortOps {
    const WireFamily *family;
    const WireDeviceFault *faults;  /* ends with an empty entry */
    /* Return false to be offered the packet again by wire_port_resume(). */
    bool (*deliver)(void *opaque, const WirePacket *packet);
    /* Take a packet that was sent to WIRE_PEER_MANAGER. */
    void (*to_manager)(void *opaque, const WirePacket *packet);
    /* Rules that wait for no packet act once this is true. */
    bool (*is_active)(void *opaque);
    void (*fault)(void *opaque, int index, const int64_t *args);
} WirePortOps;

typedef struct WirePortHost {
    int64_t (*host_now)(void *opaque);
    int64_t (*guest_now)(void *opaque);
    /* Ask for a call of wire_port_resume(). */
    void (*wake)(void *opaque);
    void (*warn)(void *opaque, const char *message);
    /* For packets to WIRE_PEER_NETDEV. */
    bool (*netdev_has_room)(void *opaque);
    void (*netdev_send)(void *opaque, const WirePacket *packet);
} WirePortHost;

typedef void WireCounterFunc(void *opaque, const char *name, uint64_t value);

static inline void wire_list_counters(WireCounterFunc *func, void *opaque,
                                      const char *const *names,
                                      const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        func(opaque, names[i], values[i]);
    }
}

/* It has no thread and no lock: the owner serialises all calls. */
typedef struct WirePort WirePort;

WirePort *wire_port_new(const WireConfig *config, const char *pcap,
                        uint32_t seed, const WirePortOps *ops,
                        const WirePortHost *host, void *opaque, Error **errp);
void wire_port_free(WirePort *port);
WireFabric *wire_port_fabric(WirePort *port);

/* Return false, with nothing done, if the sender must try again later. */
bool wire_port_send(WirePort *port, const WirePacket *packet);
/* See wire_fabric_place(). */
uint8_t *wire_port_place(WirePort *port, int peer, size_t len);
bool wire_port_has_room(WirePort *port, int peer, WireLane lane);
/* A packet from a netdev. Return false to offer it again later. */
bool wire_port_receive(WirePort *port, const WirePacket *packet);
/* From the manager, or our own copy of a multicast packet. */
void wire_port_loop_back(WirePort *port, const WirePacket *packet);
void wire_port_flush(WirePort *port);

/* Act on the rules that are due, and offer waiting packets again. */
void wire_port_resume(WirePort *port);
/* The guest time at which wire_port_resume() is next needed. */
int64_t wire_port_deadline(const WirePort *port);

/* The carrier is there when the link is on and no flap is under way. */
void wire_port_set_link(WirePort *port, bool on);
bool wire_port_link(const WirePort *port);
bool wire_port_carrier(const WirePort *port);
/* Whether it has been lost since the last call, however briefly. */
bool wire_port_carrier_lost(WirePort *port);

/* On error the rules stay as they were. */
bool wire_port_set_rules(WirePort *port, const char *text, bool append,
                         Error **errp);
char *wire_port_rules(const WirePort *port);
bool wire_port_fault_holds(const WirePort *port, int index);
/* Return the arguments of the first rule that hits the operation, or NULL. */
const int64_t *wire_port_operation(WirePort *port, int index,
                                   const WireTransport *fields);

void wire_port_counters(const WirePort *port, WireCounterFunc *func,
                        void *opaque);

/*
 * Remember a packet that was dropped under @counter, a name that lasts.
 * @transport is NULL if the packet has no such header.
 */
void wire_port_note_drop(WirePort *port, const char *counter,
                         const WireTransport *transport);
void wire_port_note_dropped_packet(WirePort *port, const char *counter,
                                   const WirePacket *packet);
char *wire_port_last_drops(const WirePort *port);

#endif
