/*
 * The base of every simulated RDMA adapter: its lock and thread, checked DMA,
 * interrupts, port and counters. docs/architecture.md has the threading rules.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_DEVICE_H
#define HW_RDMA_DEVICE_H

#include "qemu/bitmap.h"
#include "qemu/lockable.h"
#include "qemu/notify.h"
#include "hw/pci/pci_device.h"
#include "hw/rdma/address.h"
#include "hw/rdma/port.h"
#include "net/net.h"
#include "system/iothread.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_MEMORY_CACHED_H

#define TYPE_RDMA_SIM "rdma-sim"
OBJECT_DECLARE_TYPE(RdmaSim, RdmaSimClass, RDMA_SIM)

#define RDMA_SIM_MAX_VECTORS 256
#define RDMA_SIM_MAX_POSTED  512

typedef struct RdmaNetdev RdmaNetdev;

/* A window on guest RAM, which saves a walk of the memory map for each DMA. */
typedef struct RdmaSimRam {
    MemoryRegionCache cache;
    dma_addr_t start;
} RdmaSimRam;

typedef struct RdmaSimWrite {
    void (*func)(void *dev, hwaddr offset, uint64_t value, unsigned size);
    hwaddr offset;
    uint64_t value;
    unsigned size;
} RdmaSimWrite;

typedef struct RdmaSimPosted {
    unsigned produced;
    RdmaSimWrite writes[RDMA_SIM_MAX_POSTED];
    unsigned consumed;
} RdmaSimPosted;

typedef struct RdmaSimPacer {
    /* Atomic. */
    bool woken;             /* a pass of the worker is due */
    bool rung;              /* a doorbell has come since the last pass */
    bool gathering;         /* gather_timer will start the next */
    /* Under the lock. */
    unsigned unanswered;    /* a vCPU's flushes since the last datagram came */
    bool resting;
    unsigned goodwill;      /* rests that may yet be in vain */
    unsigned delay;         /* datagrams before a rest is tried again */
} RdmaSimPacer;

struct RdmaSim {
    PCIDevice parent_obj;

    /* Properties, fixed once the device is realized. */
    WireConfig wire;
    char *pcap;
    char *initial_faults;
    bool initial_link;
    uint32_t seed;

    const RdmaSimClass *class;
    Error *migration_blocker;
    RdmaNetdev *netdev;     /* NULL on a fabric */
    bool behind_iommu;
    IOThread *iothread;     /* NULL behind an IOMMU, or with a netdev */
    AioContext *context;
    QEMUBH *work;
    QEMUTimer *host_timer;
    QEMUTimer *guest_timer;
    QEMUTimer *gather_timer;
    QEMUTimer *rest_timer;
    VMChangeStateEntry *run_state;
    Notifier machine_notifier;
    Notifier exit_notifier;
    MemoryListener map_listener;
    QemuCond interrupts_sent;
    RdmaSimPosted posted;
    RdmaSimPacer pacer;

    /* Guards what follows, and all of a subclass's state. */
    QemuMutex lock;
    WirePort *port;
    RdmaSimRam ram[2];      /* below 4 GiB, and above */
    bool running;           /* changes under the BQL too */
    bool closing;
    bool disabled;  /* it neither decodes memory nor masters the bus */
    bool sending_interrupts;
    int64_t host_deadline;
    int64_t guest_deadline;
    DECLARE_BITMAP(vectors, RDMA_SIM_MAX_VECTORS);  /* raised, not yet sent */
    uint64_t interrupts;
    uint64_t guest_errors;
    uint64_t not_modelled;
};

struct RdmaSimClass {
    PCIDeviceClass parent_class;

    /* The callbacks get the device as their opaque pointer. */
    const WirePortOps *port_ops;
    /* How long doorbells gather, and how long the socket rests in a stream. */
    int64_t gather_ns;
    int64_t rest_ns;
    /* Only longer datagrams make a stream. */
    size_t stream_bytes;
    /*
     * Do a bounded amount of work, and call rdma_sim_wake() if more is left.
     * Return the guest time at which to be called again, or WIRE_NEVER.
     */
    int64_t (*work)(RdmaSim *dev);
    void (*counters)(RdmaSim *dev, WireCounterFunc *func, void *opaque);
};

/* Power management, and PCI Express with 16 lanes and function reset. */
bool rdma_sim_add_capabilities(RdmaSim *dev, PCIExpLinkSpeed speed,
                               Error **errp);
/* In place of pci_default_write_config(). */
void rdma_sim_write_config(RdmaSim *dev, uint32_t addr, uint32_t value,
                           int len);

/*
 * Opens the port, on @netdev if that is not NULL. The thread starts with
 * rdma_sim_start(), or after it once the machine is finished.
 */
bool rdma_sim_open(RdmaSim *dev, NICConf *netdev, Error **errp);
void rdma_sim_start(RdmaSim *dev);
void rdma_sim_close(RdmaSim *dev);

/*
 * Bracket a register access or a reset, under the BQL. Leaving sends the
 * packets and the interrupts that it caused.
 */
void rdma_sim_enter(RdmaSim *dev);
void rdma_sim_leave(RdmaSim *dev);

/*
 * Do a register write between those two. While the worker is busy, one that
 * @may_post is left to it, and lands before any later access, as on PCI.
 */
void rdma_sim_write(RdmaSim *dev, RdmaSimWrite write, bool may_post);

/* These need the BQL or the lock. A doorbell may wait a little for others. */
void rdma_sim_wake(RdmaSim *dev);
void rdma_sim_ring(RdmaSim *dev);

/* The rest need the lock. */
void rdma_sim_interrupt(RdmaSim *dev, unsigned vector);
void rdma_sim_cancel_interrupts(RdmaSim *dev);
/* False after the monitor's set_link has unplugged a netdev. */
bool rdma_sim_netdev_is_up(RdmaSim *dev);

/* Only RAM can be reached. The caller reports a failure, as it knows why. */
bool rdma_sim_dma_read(RdmaSim *dev, dma_addr_t addr, void *data, size_t len);
bool rdma_sim_dma_write(RdmaSim *dev, dma_addr_t addr, const void *data,
                        size_t len);
bool rdma_sim_dma_write64(RdmaSim *dev, dma_addr_t addr, uint64_t value);

/* Trace and log why something failed, whoever is to blame. */
void G_GNUC_PRINTF(2, 3) rdma_sim_explain(RdmaSim *dev, const char *format,
                                          ...);
/* Count, trace and log a mistake of the guest's. */
void G_GNUC_PRINTF(2, 3) rdma_sim_guest_error(RdmaSim *dev,
                                              const char *format, ...);
/*
 * Count, trace and log a request that a card would serve and the model does
 * not. The caller then gives the card's own answer for "not supported".
 */
void G_GNUC_PRINTF(2, 3) rdma_sim_not_modelled(RdmaSim *dev,
                                               const char *format, ...);

#endif
