/*
 * All that differs between the versions of QEMU, from 10.0 to 11.1
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_QEMU_COMPAT_H
#define HW_RDMA_QEMU_COMPAT_H

#define COMPAT_HAS(header) __has_include(header)

/* Headers that have moved. Only named here, as few files may include each. */
#if COMPAT_HAS("qemu/aio-wait.h")
#define COMPAT_AIO_WAIT_H               "qemu/aio-wait.h"
#else
#define COMPAT_AIO_WAIT_H               "block/aio-wait.h"
#endif

#if COMPAT_HAS("system/address-spaces.h")
#define COMPAT_ADDRESS_SPACES_H         "system/address-spaces.h"
#else
#define COMPAT_ADDRESS_SPACES_H         "exec/address-spaces.h"
#endif

#if COMPAT_HAS("system/memory_cached.h")
#define COMPAT_MEMORY_CACHED_H          "system/memory_cached.h"
#elif COMPAT_HAS("system/memory.h")
#define COMPAT_MEMORY_CACHED_H          "system/memory.h"
#else
#define COMPAT_MEMORY_CACHED_H          "exec/memory.h"
#endif

#if COMPAT_HAS("hw/core/qdev-properties.h")
#define COMPAT_BOARDS_H                 "hw/core/boards.h"
#define COMPAT_QDEV_PROPERTIES_H        "hw/core/qdev-properties.h"
#define COMPAT_QDEV_PROPERTIES_SYSTEM_H "hw/core/qdev-properties-system.h"
#define COMPAT_REGISTERFIELDS_H         "hw/core/registerfields.h"
#else
#define COMPAT_BOARDS_H                 "hw/boards.h"
#define COMPAT_QDEV_PROPERTIES_H        "hw/qdev-properties.h"
#define COMPAT_QDEV_PROPERTIES_SYSTEM_H "hw/qdev-properties-system.h"
#define COMPAT_REGISTERFIELDS_H         "hw/registerfields.h"
#endif

#define COMPAT_SINCE(major, minor) \
    (QEMU_VERSION_MAJOR * 100 + QEMU_VERSION_MINOR >= (major) * 100 + (minor))

/* What the second parameter of class_init points to. */
#if COMPAT_SINCE(10, 1)
typedef const void ClassData;
#else
typedef void ClassData;
#endif

/* Its last parameter asks for flit mode. */
#if COMPAT_SINCE(10, 2)
#define compat_fill_link(dev, width, speed) \
    pcie_cap_fill_link_ep_usp(dev, width, speed, false)
#else
#define compat_fill_link pcie_cap_fill_link_ep_usp
#endif

#endif
