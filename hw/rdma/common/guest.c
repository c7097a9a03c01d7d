/*
 * Checked access to guest memory, and reports of the guest's mistakes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "trace.h"
#include "worker.h"

static bool dma(RdmaSim *dev, dma_addr_t addr, void *data, size_t len,
                DMADirection direction)
{
    /* An access that reached a BAR would take the BQL under our lock. */
    MemTxAttrs attrs = { .memory = true };

    if (dev->closing || addr + len < addr ||
        pci_dma_rw(&dev->parent_obj, addr, data, len, direction, attrs)) {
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

static void G_GNUC_PRINTF(2, 0) report(RdmaSim *dev, const char *format,
                                       va_list args)
{
    g_autofree char *message = g_strdup_vprintf(format, args);

    trace_rdma_sim_err_guest(rdma_sim_name(dev), message);
    qemu_log_mask(LOG_GUEST_ERROR, "%s: %s\n", rdma_sim_name(dev), message);
}

void rdma_sim_explain(RdmaSim *dev, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(dev, format, args);
    va_end(args);
}

void rdma_sim_guest_error(RdmaSim *dev, const char *format, ...)
{
    va_list args;

    dev->guest_errors++;
    va_start(args, format);
    report(dev, format, args);
    va_end(args);
}
