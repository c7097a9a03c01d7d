/*
 * The idpf function, which carries irdma GEN3
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_IDPF_H
#define HW_RDMA_IRDMA_IDPF_H

#include "qemu/units.h"
#include "hw/rdma/irdma/control.h"

#define TYPE_IRDMA_GEN3 "irdma-gen3-sim"
OBJECT_DECLARE_SIMPLE_TYPE(Idpf, IRDMA_GEN3)

#define IDPF_DEVICE_ID      0x1452
#define IDPF_BAR_SIZE       (256 * MiB)
#define IDPF_MSIX_BAR       2
/* The mailbox, a queue pair, two that the driver keeps, and two for RDMA. */
#define IDPF_VECTORS        6
#define IDPF_RDMA_VECTORS   2
#define IDPF_MAILBOX_VECTOR 0

/* The driver fixes the second group. It learns the rest from replies. */
#define IDPF_STRIDE         0x1000
#define QRX_BUFFQ_TAIL      0x03000000
#define QTX_COMM_DBELL      0x05000000
#define GLINT_DYN_CTL       0x08900000
#define IDPF_RDMA_REGISTERS 0x0bc00000
#define IDPF_RDMA_DOORBELLS 0x0c000000

#define PF_FW_ARQ           0x08400000
#define PF_INT_DIR_OICR_ENA 0x08406000
#define PFGEN_RSTAT         0x08407008
#define PFGEN_CTRL          0x0840700c

#define IDPF_MAX_FRAME      9026
#define IDPF_BUFFER_QUEUES  2

typedef enum IdpfQueueType {
    IDPF_QUEUE_TX,
    IDPF_QUEUE_RX,
    IDPF_QUEUE_TX_COMPLETION,
    IDPF_QUEUE_RX_BUFFER,
    IDPF_QUEUE_TYPES,
} IdpfQueueType;

typedef struct IdpfQueue {
    uint64_t ring;
    uint32_t size;
    uint32_t head;
    uint32_t tail;
    uint32_t buffer_size;
    bool odd_lap;
    bool enabled;
    IrdmaCause cause;
} IdpfQueue;

typedef struct IdpfMessage {
    uint32_t opcode;
    uint32_t status;
    uint16_t cookie;
    size_t len;
    uint8_t data[CONTROL_BUFFER_SIZE];
} IdpfMessage;

/* What a function reset clears. */
typedef struct IdpfFunction {
    ControlQueue arq;
    ControlQueue atq;
    bool mailbox_rung;      /* and the worker has messages left to answer */
    bool has_reply;
    IdpfMessage reply;      /* it waits for a buffer, and holds up the ATQ */
    bool link_event_owed;
    bool link_was_lost;
    bool has_vport;
    bool vport_enabled;
    bool asked_for_promiscuous;
    unsigned extra_macs;
    /* One of each type. Of the buffer queues, only the first is drawn on. */
    IdpfQueue queues[IDPF_QUEUE_TYPES];
    uint32_t max_frame;
    uint64_t statistics_base[LAN_COUNTER_COUNT];
} IdpfFunction;

struct Idpf {
    Irdma irdma;
    IdpfFunction fn;
    uint8_t frame[IDPF_MAX_FRAME];
};

#define idpf_dev(s) irdma_dev(&(s)->irdma)
#define idpf_guest_error(s, ...) irdma_guest_error(&(s)->irdma, __VA_ARGS__)
#define idpf_not_modelled(s, ...) irdma_not_modelled(&(s)->irdma, __VA_ARGS__)

/* mailbox.c */
void idpf_write_mailbox(Idpf *s, ControlQueue *ring, ControlRegister reg,
                        uint32_t value);
void idpf_run_mailbox(Idpf *s);

/* virtchnl.c. A request is zero-padded, and a reply starts as zeros. */
void idpf_answer(Idpf *s, const IdpfMessage *request, IdpfMessage *reply);
void idpf_link_event(Idpf *s, bool up, IdpfMessage *event);

/* lan.c */
void idpf_transmit(Idpf *s);
void idpf_post_marker(Idpf *s);
LanCounter idpf_receive(RoceAdapter *adapter, const uint8_t *frame, size_t len);

/* flush.c */
void idpf_flush(Irdma *s, IrdmaQp *qp);

/* rdma.c */
void idpf_answer_rdma(Idpf *s, const IdpfMessage *request, IdpfMessage *reply);
void idpf_describe_generation(IrdmaClass *class);

#endif
