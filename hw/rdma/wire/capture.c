/*
 * Packet capture to a pcap file
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "capture.h"

/* A netdev can bring frames of more than 64 KiB. */
#define LONGEST_RECORD (256 * KiB)

/* Readers tell the byte order from the magic number, so it is the host's. */
typedef struct PcapHeader {
    uint32_t magic;
    uint16_t major;
    uint16_t minor;
    uint32_t reserved[2];
    uint32_t snap_length;
    uint32_t link_type;
} PcapHeader;

typedef struct PcapRecord {
    uint32_t seconds;
    uint32_t microseconds;
    uint32_t captured_length;
    uint32_t length;
} PcapRecord;

struct WireCapture {
    const WireFamily *family;
    FILE *file;
    GByteArray *record;
};

WireCapture *wire_capture_open(const char *path, const WireFamily *family,
                               Error **errp)
{
    PcapHeader header = {
        .magic = 0xa1b2c3d4,
        .major = 2,
        .minor = 4,
        .snap_length = LONGEST_RECORD,
        .link_type = family->pcap_link_type,
    };
    FILE *file = fopen(path, "we");
    WireCapture *capture;

    if (!file) {
        error_setg_errno(errp, errno, "property 'pcap': cannot create '%s'",
                         path);
        return NULL;
    }
    fwrite(&header, sizeof(header), 1, file);
    capture = g_new(WireCapture, 1);
    *capture = (WireCapture) { family, file, g_byte_array_new() };
    return capture;
}

void wire_capture_close(WireCapture *capture)
{
    fclose(capture->file);
    g_byte_array_unref(capture->record);
    g_free(capture);
}

void wire_capture_packet(WireCapture *capture, const WirePacket *packet,
                         WireDirection direction)
{
    /* Host time, so that the captures of several nodes can be merged. */
    int64_t now = g_get_real_time();
    GByteArray *record = g_byte_array_set_size(capture->record, 0);
    PcapRecord header = { now / G_USEC_PER_SEC, now % G_USEC_PER_SEC };

    capture->family->pcap_record(record, packet, direction, now);
    header.captured_length = record->len;
    header.length = record->len;
    fwrite(&header, sizeof(header), 1, capture->file);
    fwrite(record->data, record->len, 1, capture->file);
}

bool wire_capture_flush(WireCapture *capture)
{
    return !fflush(capture->file) && !ferror(capture->file);
}
