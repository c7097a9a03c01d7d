/*
 * Sums of bus addresses that a guest has chosen
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_ADDRESS_H
#define HW_RDMA_ADDRESS_H

/* A sum that would wrap gives the last address, where any DMA fails. */
static inline uint64_t rdma_address(uint64_t base, uint64_t offset)
{
    return base + MIN(offset, UINT64_MAX - base);
}

#endif
