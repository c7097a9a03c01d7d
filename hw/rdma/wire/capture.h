/*
 * Packet capture to a pcap file
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_WIRE_CAPTURE_H
#define HW_RDMA_WIRE_CAPTURE_H

#include "hw/rdma/port.h"

typedef struct WireCapture WireCapture;

WireCapture *wire_capture_open(const char *path, const WireFamily *family,
                               Error **errp);
void wire_capture_close(WireCapture *capture);
void wire_capture_packet(WireCapture *capture, const WirePacket *packet,
                         WireDirection direction);

/* Return false, with errno set, if any write has failed. */
bool wire_capture_flush(WireCapture *capture);

#endif
