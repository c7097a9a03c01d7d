/*
 * Checked access to guest memory, and reports of the guest's mistakes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "trace.h"
#include "worker.h"

static void forget_ram(MemoryListener *listener)
{
    RdmaSim *dev = container_of(listener, RdmaSim, map_listener);

    QEMU_LOCK_GUARD(&dev->lock);
    for (int i = 0; i < ARRAY_SIZE(dev->ram); i++) {
        address_space_cache_destroy(&dev->ram[i].cache);
    }
}

void rdma_sim_watch_map(RdmaSim *dev)
{
    /* It keeps no window, and the IOMMU may change the map in mid-DMA. */
    if (dev->behind_iommu) {
        return;
    }
    dev->map_listener = (MemoryListener) {
        .name = TYPE_RDMA_SIM,
        .commit = forget_ram,
    };
    memory_listener_register(&dev->map_listener,
                             pci_get_address_space(&dev->parent_obj));
}

void rdma_sim_unwatch_map(RdmaSim *dev)
{
    memory_listener_unregister(&dev->map_listener);
    forget_ram(&dev->map_listener);
}

static bool holds(const RdmaSimRam *ram, dma_addr_t addr, size_t len)
{
    return ram->cache.fv && ram->cache.ptr && addr >= ram->start &&
           len <= ram->cache.len && addr - ram->start <= ram->cache.len - len;
}

/*
 * A window runs from its first address to the end of that stretch of RAM, so
 * it soon covers all that the guest uses.
 */
static RdmaSimRam *find_ram(RdmaSim *dev, dma_addr_t addr, size_t len)
{
    AddressSpace *space = pci_get_address_space(&dev->parent_obj);
    RdmaSimRam *ram = &dev->ram[addr > UINT32_MAX];

    if (holds(ram, addr, len)) {
        return ram;
    }
    address_space_cache_destroy(&ram->cache);
    address_space_cache_init(&ram->cache, space, addr, UINT64_MAX - addr, true);
    ram->start = addr;
    return holds(ram, addr, len) ? ram : NULL;
}

static bool access_bus(RdmaSim *dev, dma_addr_t addr, void *data, size_t len,
                       DMADirection direction)
{
    /* An access that reached a BAR would take the BQL under our lock. */
    return !pci_dma_rw(&dev->parent_obj, addr, data, len, direction,
                       (MemTxAttrs) { .memory = true });
}

static bool access_ram(RdmaSim *dev, dma_addr_t addr, void *data, size_t len,
                       DMADirection direction)
{
    RdmaSimRam *ram;

    if (dev->behind_iommu) {
        bool done;

        rdma_sim_fence_raise(RDMA_SIM_FENCE_ALL);
        done = access_bus(dev, addr, data, len, direction);
        rdma_sim_fence_lower(RDMA_SIM_FENCE_ALL);
        return done;
    }
    ram = len ? find_ram(dev, addr, len) : NULL;
    if (!ram) {
        return access_bus(dev, addr, data, len, direction);
    }
    addr -= ram->start;
    /* As on PCI, reads keep their order, and so do writes. */
    if (direction == DMA_DIRECTION_TO_DEVICE) {
        address_space_read_cached(&ram->cache, addr, data, len);
        smp_mb_acquire();
    } else {
        smp_mb_release();
        address_space_write_cached(&ram->cache, addr, data, len);
        address_space_cache_invalidate(&ram->cache, addr, len);
    }
    return true;
}

static bool dma(RdmaSim *dev, dma_addr_t addr, void *data, size_t len,
                DMADirection direction)
{
    if (dev->closing || addr + len < addr ||
        !access_ram(dev, addr, data, len, direction)) {
        trace_rdma_sim_err_dma(rdma_sim_name(dev), addr, len, direction);
        return false;
    }
    return true;
}

bool rdma_sim_dma_read(RdmaSim *dev, dma_addr_t addr, void *data, size_t len)
{
    return dma(dev, addr, data, len, DMA_DIRECTION_TO_DEVICE);
}

bool rdma_sim_dma_write(RdmaSim *dev, dma_addr_t addr, const void *data,
                        size_t len)
{
    return dma(dev, addr, (void *)data, len, DMA_DIRECTION_FROM_DEVICE);
}

bool rdma_sim_dma_write64(RdmaSim *dev, dma_addr_t addr, uint64_t value)
{
    value = cpu_to_le64(value);
    return rdma_sim_dma_write(dev, addr, &value, sizeof(value));
}

void rdma_sim_explain(RdmaSim *dev, const char *format, ...)
{
    g_autofree char *message = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    trace_rdma_sim_err_guest(rdma_sim_name(dev), message);
    qemu_log_mask(LOG_GUEST_ERROR, "%s: %s\n", rdma_sim_name(dev), message);
}

/* The launcher finds the next two kinds of line by their labels. */
void rdma_sim_guest_error(RdmaSim *dev, const char *format, ...)
{
    g_autofree char *message = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    /* Linux disables a function under traffic, just before it resets it. */
    if (dev->disabled) {
        rdma_sim_explain(dev, "%s", message);
        return;
    }
    dev->guest_errors++;
    trace_rdma_sim_err_guest(rdma_sim_name(dev), message);
    qemu_log_mask(LOG_GUEST_ERROR, "%s: guest error: %s\n", rdma_sim_name(dev),
                  message);
}

void rdma_sim_not_modelled(RdmaSim *dev, const char *format, ...)
{
    g_autofree char *message = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    dev->not_modelled++;
    trace_rdma_sim_err_not_modelled(rdma_sim_name(dev), message);
    qemu_log_mask(LOG_UNIMP, "%s: not modelled: %s\n", rdma_sim_name(dev),
                  message);
}
