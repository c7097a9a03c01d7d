/*
 * What the qtests of irdma-gen2-sim share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_RDMA_ICE_H
#define TESTS_RDMA_ICE_H

#include "irdma-driver.h"

#define ICE_DEVICE      "irdma-gen2-sim"
#define GLINT_DYN_CTL   0x160000

void add_ice_tests(void);

#endif
