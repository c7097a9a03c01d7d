/*
 * Keeps what an adapter sets off in QEMU from coming back into an adapter.
 *
 * The guest chooses where a message goes, and where an IOMMU's tables or
 * another card's buffers lie. QEMU serves each such access at once, in our
 * thread, and MemTxAttrs.memory does not bind an IOMMU. So for that while we
 * engage QEMU's re-entrancy guard on the devices that it must not reach.
 * The BQL guards all of this, and so no vCPU meets a guard of ours.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/acpi/acpi_dev_interface.h"
#include "hw/pci/pci_host.h"
#include "worker.h"

typedef struct Guarded {
    DeviceState *device;
    unsigned depth;
    bool was_engaged;
} Guarded;

/*
 * Configuration space and ACPI's registers can reset or unplug an adapter.
 * On a real bus only a CPU reaches them. Their devices are never unplugged.
 */
static GSList *controllers;
static GSList *adapters;

static void add_device(GSList **list, DeviceState *device)
{
    Guarded *guarded = g_new0(Guarded, 1);

    guarded->device = device;
    *list = g_slist_prepend(*list, guarded);
}

static int add_controller(Object *object, void *opaque)
{
    if (object_dynamic_cast(object, TYPE_PCI_HOST_BRIDGE) ||
        object_dynamic_cast(object, TYPE_ACPI_DEVICE_IF)) {
        add_device(&controllers, DEVICE(object));
    }
    return 0;
}

void rdma_sim_fence_add(RdmaSim *dev)
{
    if (!controllers) {
        object_child_foreach_recursive(qdev_get_machine(), add_controller,
                                       NULL);
    }
    add_device(&adapters, DEVICE(dev));
}

void rdma_sim_fence_remove(RdmaSim *dev)
{
    for (GSList *each = adapters; each; each = each->next) {
        Guarded *guarded = each->data;

        if (guarded->device == DEVICE(dev)) {
            adapters = g_slist_delete_link(adapters, each);
            g_free(guarded);
            return;
        }
    }
}

static void engage(GSList *list)
{
    for (; list; list = list->next) {
        Guarded *guarded = list->data;
        MemReentrancyGuard *guard = &guarded->device->mem_reentrancy_guard;

        if (!guarded->depth++) {
            guarded->was_engaged = guard->engaged_in_io;
            guard->engaged_in_io = true;
        }
    }
}

static void release(GSList *list)
{
    for (; list; list = list->next) {
        Guarded *guarded = list->data;
        MemReentrancyGuard *guard = &guarded->device->mem_reentrancy_guard;

        if (!--guarded->depth) {
            guard->engaged_in_io = guarded->was_engaged;
        }
    }
}

void rdma_sim_fence_raise(RdmaSimFence fence)
{
    engage(controllers);
    if (fence == RDMA_SIM_FENCE_ALL) {
        engage(adapters);
    }
}

void rdma_sim_fence_lower(RdmaSimFence fence)
{
    release(controllers);
    if (fence == RDMA_SIM_FENCE_ALL) {
        release(adapters);
    }
}
