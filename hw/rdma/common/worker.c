/*
 * A device's thread, and the hand-over of interrupts to the big QEMU lock
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_AIO_WAIT_H
#include COMPAT_ADDRESS_SPACES_H
#include "hw/pci/msix.h"
#include "migration/blocker.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "system/runstate.h"
#include "system/system.h"
#include "netdev.h"
#include "trace.h"
#include "worker.h"

/* Those that have started. The BQL guards the list. */
static GSList *adapters;

void rdma_sim_interrupt(RdmaSim *dev, unsigned vector)
{
    assert(vector < RDMA_SIM_MAX_VECTORS);
    set_bit(vector, dev->vectors);
}

void rdma_sim_cancel_interrupts(RdmaSim *dev)
{
    bitmap_zero(dev->vectors, RDMA_SIM_MAX_VECTORS);
}

bool rdma_sim_netdev_is_up(RdmaSim *dev)
{
    return !dev->netdev || rdma_netdev_is_up(dev->netdev);
}

static void arm_host_timer(RdmaSim *dev)
{
    int64_t deadline = wire_fabric_deadline(wire_port_fabric(dev->port));

    if (deadline < dev->host_deadline && !dev->closing) {
        dev->host_deadline = deadline;
        timer_mod(dev->host_timer, deadline);
    }
}

void rdma_sim_enter(RdmaSim *dev)
{
    qemu_mutex_lock(&dev->lock);
    rdma_sim_land_writes(dev);
}

static void send_message(RdmaSim *dev, unsigned vector)
{
    /* An IOMMU holds a lock of its own while it reads its tables. */
    RdmaSimFence fence = dev->behind_iommu ? RDMA_SIM_FENCE_ALL :
                                             RDMA_SIM_FENCE_CONTROLLERS;

    trace_rdma_sim_interrupt(rdma_sim_name(dev), vector);
    rdma_sim_fence_raise(fence);
    msix_notify(&dev->parent_obj, vector);
    rdma_sim_fence_lower(fence);
}

/*
 * Needs the BQL. The device's lock is dropped first, as a guest can aim a
 * vector at any address, this device's registers included.
 */
static void unlock_and_interrupt(RdmaSim *dev)
{
    DECLARE_BITMAP(vectors, RDMA_SIM_MAX_VECTORS);
    unsigned vector = find_first_bit(dev->vectors, RDMA_SIM_MAX_VECTORS);

    if (vector == RDMA_SIM_MAX_VECTORS || !dev->running) {
        qemu_mutex_unlock(&dev->lock);
        return;
    }
    bitmap_copy(vectors, dev->vectors, RDMA_SIM_MAX_VECTORS);
    dev->interrupts += bitmap_count_one(vectors, RDMA_SIM_MAX_VECTORS);
    rdma_sim_cancel_interrupts(dev);
    qemu_mutex_unlock(&dev->lock);

    for (; vector < RDMA_SIM_MAX_VECTORS;
         vector = find_next_bit(vectors, RDMA_SIM_MAX_VECTORS, vector + 1)) {
        if (msix_enabled(&dev->parent_obj) &&
            vector < msix_nr_vectors_allocated(&dev->parent_obj)) {
            send_message(dev, vector);
        }
    }
}

void rdma_sim_leave(RdmaSim *dev)
{
    if (!rdma_sim_defers_flush(dev)) {
        wire_port_flush(dev->port);
    }
    arm_host_timer(dev);
    unlock_and_interrupt(dev);
}

/*
 * The worker takes the BQL itself. Going through the main loop would cost
 * one more thread wake-up, while polling guests keep every core busy.
 */
static void send_interrupts(RdmaSim *dev)
{
    BQL_LOCK_GUARD();

    qemu_mutex_lock(&dev->lock);
    dev->sending_interrupts = false;
    qemu_cond_signal(&dev->interrupts_sent);
    unlock_and_interrupt(dev);
}

static void arm_guest_timer(RdmaSim *dev, int64_t deadline)
{
    if (deadline < dev->guest_deadline) {
        dev->guest_deadline = deadline;
        timer_mod(dev->guest_timer, deadline);
    }
}

/* Entered with the lock, which it drops. */
static void work_and_unlock(RdmaSim *dev)
{
    bool interrupt;

    rdma_sim_gather_doorbells(dev);
    rdma_sim_land_writes(dev);
    if (dev->running) {
        int64_t deadline;

        wire_port_resume(dev->port);
        if (dev->netdev) {
            rdma_netdev_deliver(dev->netdev);
        }
        /* Credit may have come, and sending what waited for it makes room. */
        wire_fabric_flush(wire_port_fabric(dev->port));
        deadline = dev->class->work(dev);
        arm_guest_timer(dev, MIN(deadline, wire_port_deadline(dev->port)));
    }
    wire_port_flush(dev->port);
    arm_host_timer(dev);

    interrupt = dev->running &&
                !bitmap_empty(dev->vectors, RDMA_SIM_MAX_VECTORS);
    dev->sending_interrupts = interrupt;
    qemu_mutex_unlock(&dev->lock);
    if (interrupt) {
        send_interrupts(dev);
    }
}

static void on_wake(void *opaque)
{
    RdmaSim *dev = opaque;

    qemu_mutex_lock(&dev->lock);
    qatomic_set_mb(&dev->pacer.woken, false);
    work_and_unlock(dev);
}

static void on_gather_timer(void *opaque)
{
    RdmaSim *dev = opaque;

    qemu_mutex_lock(&dev->lock);
    qatomic_set_mb(&dev->pacer.gathering, false);
    work_and_unlock(dev);
}

static bool is_idle(RdmaSim *dev)
{
    bool idle;

    if (qemu_mutex_trylock(&dev->lock)) {
        return false;
    }
    idle = !qatomic_read(&dev->pacer.woken) &&
           !qatomic_read(&dev->pacer.gathering) && !dev->sending_interrupts;
    qemu_mutex_unlock(&dev->lock);
    return idle;
}

bool rdma_sim_all_idle(void)
{
    for (GSList *each = adapters; each; each = each->next) {
        if (!is_idle(each->data)) {
            return false;
        }
    }
    return true;
}

static void watch_socket(RdmaSim *dev, IOHandler *handler)
{
    int fd = wire_fabric_fd(wire_port_fabric(dev->port));

    if (fd >= 0) {
        aio_set_fd_handler(dev->context, fd, handler, NULL, NULL, NULL, dev);
    }
}

static void on_readable(void *opaque)
{
    RdmaSim *dev = opaque;
    WireBatch batch;
    bool rest;

    rdma_sim_enter(dev);
    batch = wire_fabric_receive(wire_port_fabric(dev->port));
    rest = rdma_sim_should_rest(dev, batch);
    work_and_unlock(dev);
    if (rest) {
        watch_socket(dev, NULL);
        timer_mod(dev->rest_timer, qemu_clock_get_ns(QEMU_CLOCK_REALTIME) +
                                   dev->class->rest_ns);
    }
}

static void on_rest_timer(void *opaque)
{
    watch_socket(opaque, on_readable);
}

static void on_host_timer(void *opaque)
{
    RdmaSim *dev = opaque;

    qemu_mutex_lock(&dev->lock);
    dev->host_deadline = WIRE_NEVER;
    wire_fabric_tick(wire_port_fabric(dev->port));
    work_and_unlock(dev);
}

/*
 * This one runs in the main loop. QEMU waits for virtual-clock callbacks with
 * the BQL held, so the worker, which may be waiting for the BQL, can have none.
 */
static void on_guest_timer(void *opaque)
{
    RdmaSim *dev = opaque;

    QEMU_LOCK_GUARD(&dev->lock);
    dev->guest_deadline = WIRE_NEVER;
    rdma_sim_wake(dev);
}

/*
 * Needs the BQL and the lock. Posted writes land first, as they may do DMA.
 * None is posted to a device that is not running.
 */
static void set_running(RdmaSim *dev, bool running)
{
    rdma_sim_land_writes(dev);
    dev->running = running;
    wire_fabric_set_paused(wire_port_fabric(dev->port), !running);
}

static void on_run_state(void *opaque, bool running, RunState state)
{
    RdmaSim *dev = opaque;

    QEMU_LOCK_GUARD(&dev->lock);
    set_running(dev, running && !dev->closing);
    rdma_sim_wake(dev);
}

/* QEMU exits without unrealizing its devices. */
static void on_qemu_exit(Notifier *notifier, void *data)
{
    RdmaSim *dev = container_of(notifier, RdmaSim, exit_notifier);

    QEMU_LOCK_GUARD(&dev->lock);
    set_running(dev, false);
    wire_port_flush(dev->port);
    wire_fabric_leave(wire_port_fabric(dev->port));
}

static int64_t host_now(void *opaque)
{
    return qemu_clock_get_ns(QEMU_CLOCK_REALTIME);
}

static int64_t guest_now(void *opaque)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static void wake(void *opaque)
{
    rdma_sim_wake(opaque);
}

static void warn(void *opaque, const char *message)
{
    warn_report("%s: %s", rdma_sim_name(opaque), message);
}

static bool netdev_has_room(void *opaque)
{
    RdmaSim *dev = opaque;

    return rdma_netdev_has_room(dev->netdev);
}

static void netdev_send(void *opaque, const WirePacket *packet)
{
    RdmaSim *dev = opaque;

    rdma_netdev_send(dev->netdev, packet);
}

static const WirePortHost port_host = {
    .netdev_has_room = netdev_has_room,
    .netdev_send = netdev_send,
    .host_now = host_now,
    .guest_now = guest_now,
    .wake = wake,
    .warn = warn,
};

/*
 * Not by an unmigratable VMState, which would also keep the machine from
 * loading a state that was saved before it had the adapter.
 */
static bool block_migration(RdmaSim *dev, Error **errp)
{
    error_setg(&dev->migration_blocker,
               "State blocked by non-migratable device '%s'",
               object_get_typename(OBJECT(dev)));
    return !migrate_add_blocker(&dev->migration_blocker, errp);
}

bool rdma_sim_open(RdmaSim *dev, NICConf *netdev, Error **errp)
{
    ERRP_GUARD();
    WireConfig config = dev->wire;

    dev->class = RDMA_SIM_GET_CLASS(dev);
    config.family = dev->class->port_ops->family->id;
    /* On a netdev the number gives only the default address. */
    if (netdev && config.node && config.node <= WIRE_MAX_NODES) {
        config.node = 1;
    }
    dev->port = wire_port_new(&config, dev->pcap, dev->seed,
                              dev->class->port_ops, &port_host, dev, errp);
    if (!dev->port) {
        return false;
    }
    if (!wire_port_set_rules(dev->port, dev->initial_faults ?: "", false,
                             errp)) {
        error_prepend(errp, "property 'faults': ");
        g_clear_pointer(&dev->port, wire_port_free);
        return false;
    }
    if (!block_migration(dev, errp)) {
        g_clear_pointer(&dev->port, wire_port_free);
        return false;
    }
    wire_port_set_link(dev->port, dev->initial_link);
    if (netdev) {
        dev->netdev = rdma_netdev_new(dev, netdev);
    }
    return true;
}

static void on_machine_done(Notifier *notifier, void *data)
{
    RdmaSim *dev = container_of(notifier, RdmaSim, machine_notifier);

    dev->behind_iommu = pci_device_iommu_address_space(&dev->parent_obj) !=
                        &address_space_memory;
    /*
     * An IOMMU raises its faults in the caller's thread, and wants the BQL.
     * So does QEMU's network code.
     */
    if (!dev->netdev && !dev->behind_iommu) {
        static unsigned threads;
        g_autofree char *name = g_strdup_printf("rdma%u", threads++);

        dev->iothread = iothread_create(name, &error_fatal);
        dev->context = iothread_get_aio_context(dev->iothread);
        aio_bh_schedule_oneshot(dev->context, rdma_sim_shorten_slices, NULL);
    } else {
        /* No nested event loop runs this one, perhaps under our lock. */
        dev->context = iohandler_get_aio_context();
    }
    adapters = g_slist_prepend(adapters, dev);
    rdma_sim_fence_add(dev);
    rdma_sim_watch_map(dev);
    rdma_sim_set_pci_link(dev, true);

    QEMU_LOCK_GUARD(&dev->lock);
    set_running(dev, runstate_is_running());
    dev->host_deadline = WIRE_NEVER;
    dev->guest_deadline = WIRE_NEVER;
    /* Unguarded: the re-entrancy flag would make a vCPU lose its accesses. */
    dev->work = aio_bh_new_guarded(dev->context, on_wake, dev, NULL);
    dev->host_timer = aio_timer_new(dev->context, QEMU_CLOCK_REALTIME, SCALE_NS,
                                    on_host_timer, dev);
    dev->gather_timer = aio_timer_new(dev->context, QEMU_CLOCK_REALTIME,
                                      SCALE_NS, on_gather_timer, dev);
    dev->rest_timer = aio_timer_new(dev->context, QEMU_CLOCK_REALTIME, SCALE_NS,
                                    on_rest_timer, dev);
    dev->guest_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, on_guest_timer, dev);
    dev->run_state = qemu_add_vm_change_state_handler(on_run_state, dev);
    dev->exit_notifier.notify = on_qemu_exit;
    qemu_add_exit_notifier(&dev->exit_notifier);
    watch_socket(dev, on_readable);
    rdma_sim_wake(dev);
}

/* An IOMMU may come later on the command line. A hot plug starts at once. */
void rdma_sim_start(RdmaSim *dev)
{
    dev->machine_notifier.notify = on_machine_done;
    qemu_add_machine_init_done_notifier(&dev->machine_notifier);
}

static void detach(void *opaque)
{
    RdmaSim *dev = opaque;

    watch_socket(dev, NULL);
    timer_free(dev->host_timer);
    timer_free(dev->gather_timer);
    timer_free(dev->rest_timer);
    qemu_bh_delete(g_steal_pointer(&dev->work));
}

void rdma_sim_close(RdmaSim *dev)
{
    migrate_del_blocker(&dev->migration_blocker);
    qemu_remove_machine_init_done_notifier(&dev->machine_notifier);
    /* The PCI core can still refuse a device that we have realized. */
    if (!dev->context) {
        g_clear_pointer(&dev->netdev, rdma_netdev_free);
        return;
    }

    qemu_mutex_lock(&dev->lock);
    set_running(dev, false);
    dev->closing = true;
    while (dev->sending_interrupts) {
        qemu_mutex_unlock(&dev->lock);
        qemu_cond_wait_bql(&dev->interrupts_sent);
        qemu_mutex_lock(&dev->lock);
    }
    qemu_mutex_unlock(&dev->lock);

    if (dev->iothread) {
        aio_wait_bh_oneshot(dev->context, detach, dev);
        g_clear_pointer(&dev->iothread, iothread_destroy);
    } else {
        detach(dev);
    }
    g_clear_pointer(&dev->netdev, rdma_netdev_free);
    rdma_sim_unwatch_map(dev);
    rdma_sim_fence_remove(dev);
    adapters = g_slist_remove(adapters, dev);
    rdma_sim_set_pci_link(dev, false);
    timer_free(dev->guest_timer);
    qemu_del_vm_change_state_handler(dev->run_state);
    qemu_remove_exit_notifier(&dev->exit_notifier);
    wire_fabric_leave(wire_port_fabric(dev->port));
}
