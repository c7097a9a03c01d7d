/*
 * The names of the hfi1 model's counters. docs/hfi-sim.md explains them.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1.h"

const char *const hfi1_counter_names[HFI1_COUNTER_COUNT] = {
    [HFI1_TX_PIO] = "tx-pio-packets",
    [HFI1_TX_SDMA] = "tx-sdma-packets",
    [HFI1_TX_BYTES] = "tx-bytes",
    [HFI1_TX_AHG] = "tx-ahg-packets",
    [HFI1_TX_16B] = "tx-16b-packets",
    [HFI1_TX_MULTICAST] = "tx-multicast-packets",
    [HFI1_RX_PACKETS] = "rx-packets",
    [HFI1_RX_BYTES] = "rx-bytes",
    [HFI1_RX_16B] = "rx-16b-packets",
    [HFI1_RX_MULTICAST] = "rx-multicast-packets",
    [HFI1_RX_RSM] = "rx-rsm-packets",
    [HFI1_RX_KDETH_EAGER] = "rx-kdeth-eager-packets",
    [HFI1_RX_EXPECTED] = "rx-expected-packets",
    [HFI1_RX_SUPPRESSED] = "rx-suppressed-headers",
    [HFI1_RX_FLOW_SEQUENCE] = "rx-flow-sequence-errors",
    [HFI1_RX_HOLDS] = "rx-holds",
    [HFI1_LINK_UPS] = "link-ups",
    [HFI1_LINK_DOWNS] = "link-downs",
    [HFI1_FREEZES] = "freezes",
    [HFI1_SDMA_ERRORS] = "sdma-errors",
    [HFI1_PIO_HALTS] = "pio-halts",
    [HFI1_PIO_CREDITS_WITHHELD] = "pio-credit-returns-withheld",
    [HFI1_DROP_TX_MALFORMED] = "drop-tx-malformed",
    [HFI1_DROP_TX_PORT_STATE] = "drop-tx-port-state",
    [HFI1_DROP_TX_VL] = "drop-tx-vl",
    [HFI1_DROP_TX_DISALLOWED] = "drop-tx-disallowed",
    [HFI1_DROP_NO_ROUTE] = "drop-no-route",
    [HFI1_DROP_MANAGER] = "drop-by-manager",
    [HFI1_DROP_RX_MALFORMED] = "drop-rx-malformed",
    [HFI1_DROP_RX_PORT_STATE] = "drop-rx-port-state",
    [HFI1_DROP_RX_LID] = "drop-rx-lid",
    [HFI1_DROP_RX_PKEY] = "drop-rx-pkey",
    [HFI1_DROP_RX_JOB_KEY] = "drop-rx-job-key",
    [HFI1_DROP_RX_CONTEXT] = "drop-rx-context",
    [HFI1_DROP_RX_HEADER_QUEUE_FULL] = "drop-rx-header-queue-full",
    [HFI1_DROP_RX_EAGER_FULL] = "drop-rx-eager-full",
    [HFI1_DROP_RX_BUFFER] = "drop-rx-buffer",
    [HFI1_DROP_RX_FLOW] = "drop-rx-flow",
    [HFI1_DROP_RX_ICRC] = "drop-rx-icrc",
    [HFI1_DROP_RX_DMA] = "drop-rx-dma",
};
