/*
 * -device rdma-sim-heap: tells how much memory QEMU has allocated
 *
 * Resident memory would hide a leak. After a guest's reboot it moves by tens
 * of MiB, as a few live blocks pin pages that are otherwise free.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/device.h"
#include "qapi/visitor.h"

#if defined(QEMU_SANITIZE_ADDRESS) || defined(QEMU_SANITIZE_THREAD)
#include <sanitizer/allocator_interface.h>

static uint64_t allocated_bytes(void)
{
    return __sanitizer_get_current_allocated_bytes();
}
#else
#include <malloc.h>

static uint64_t allocated_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    /* A large block has a mapping of its own, and is counted apart. */
    return heap.uordblks + heap.hblkhd;
}
#endif

static void get_allocated(Object *obj, Visitor *v, const char *name,
                          void *opaque, Error **errp)
{
    uint64_t bytes = allocated_bytes();

    visit_type_size(v, name, &bytes, errp);
}

static void heap_class_init(ObjectClass *class, ClassData *data)
{
    DeviceClass *device = DEVICE_CLASS(class);

    device->desc = "Tells how much memory QEMU has allocated";
    device->hotpluggable = false;
    set_bit(DEVICE_CATEGORY_MISC, device->categories);
    object_class_property_add(class, "allocated", "size", get_allocated, NULL,
                              NULL, NULL);
}

static const TypeInfo heap_types[] = {
    {
        .name = "rdma-sim-heap",
        .parent = TYPE_DEVICE,
        .class_init = heap_class_init,
    },
};

DEFINE_TYPES(heap_types)
