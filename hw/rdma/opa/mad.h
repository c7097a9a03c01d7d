/*
 * What the subnet manager and administrator share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_OPA_MAD_H
#define HW_RDMA_OPA_MAD_H

#include "hw/rdma/opa-subnet.h"

/* Offsets in the common header. */
#define MAD_BASE_VERSION    0
#define MAD_CLASS           1
#define MAD_CLASS_VERSION   2
#define MAD_METHOD          3
#define MAD_STATUS          4
#define MAD_TRANSACTION     8
#define MAD_ATTRIBUTE       16
#define MAD_MODIFIER        20
#define MAD_HEADER_SIZE     24

#define MAD_VERSION_OPA     0x80

#define MAD_CLASS_SUBN_LID_ROUTED       0x01
#define MAD_CLASS_SUBN_ADM              0x03
#define MAD_CLASS_SUBN_DIRECTED_ROUTE   0x81

#define MAD_METHOD_GET          0x01
#define MAD_METHOD_SET          0x02
#define MAD_METHOD_TRAP         0x05
#define MAD_METHOD_TRAP_REPRESS 0x07
#define MAD_METHOD_DELETE       0x15
#define MAD_METHOD_RESPONSE     0x80
#define MAD_METHOD_GET_RESP     0x81

#define OPA_SUBNET_PREFIX   0xfe80000000000000ULL

/* The high half of our transaction ids, where a guest has an agent number. */
#define OPA_SM_AGENT        0xf1f1f1f1

/* subnet.c */
int opa_subnet_find_lid(const OpaSubnet *subnet, uint32_t lid);
void opa_subnet_send(OpaSubnet *subnet, const OpaMad *mad);
/* Turn a request's addresses round, and send it back. */
void opa_subnet_reply(OpaSubnet *subnet, OpaMad *mad, uint8_t method);
void G_GNUC_PRINTF(2, 3) opa_subnet_lacks(OpaSubnet *subnet,
                                          const char *format, ...);

/* manager.c */
void opa_sm_start(OpaSubnet *subnet);
bool opa_sm_receive(OpaSubnet *subnet, OpaMad *mad);

/* administrator.c */
bool opa_sa_receive(OpaSubnet *subnet, OpaMad *mad);
void opa_sa_leave_groups(OpaSubnet *subnet);

#endif
