/*
 * Where the fields of virtchnl2's messages lie
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_GEN3_VIRTCHNL_H
#define HW_RDMA_IRDMA_GEN3_VIRTCHNL_H

enum {
    /* virtchnl2_get_capabilities */
    CAPS_OTHER_CAPS = 24,
    CAPS_MAILBOX_DYN_CTL = 32,
    CAPS_MAILBOX_VECTOR_ID = 36,
    CAPS_NUM_ALLOCATED_VECTORS = 38,
    CAPS_MAX_RX_Q = 40,
    CAPS_MAX_TX_Q = 42,
    CAPS_MAX_RX_BUFQ = 44,
    CAPS_MAX_TX_COMPLQ = 46,
    CAPS_MAX_VPORTS = 50,
    CAPS_DEFAULT_NUM_VPORTS = 52,
    CAPS_MAX_TX_HDR_SIZE = 54,
    CAPS_MAX_SG_BUFS_PER_TX_PKT = 56,
    CAPS_MIN_SSO_PACKET_LEN = 68,
    CAPS_NUM_RDMA_ALLOCATED_VECTORS = 70,

    /* virtchnl2_alloc_vectors */
    ALLOC_NUM_VCHUNKS = 16,
    ALLOC_VCHUNKS = 32,

    /* virtchnl2_vector_chunk */
    VCHUNK_NUM_VECTORS = 4,
    VCHUNK_DYNCTL_REG_START = 8,
    VCHUNK_DYNCTL_REG_SPACING = 12,
    VCHUNK_ITRN_REG_START = 16,
    VCHUNK_ITRN_REG_SPACING = 20,
    VCHUNK_ITRN_INDEX_SPACING = 24,

    /* virtchnl2_get_ptype_info */
    PTYPE_NUM_PTYPES = 2,
    PTYPE_ID_10 = 8,

    /* virtchnl2_queue_reg_chunk */
    QCHUNK_NUM_QUEUES = 8,
    QCHUNK_QTAIL_REG_START = 16,
    QCHUNK_QTAIL_REG_SPACING = 24,

    /* virtchnl2_create_vport */
    VPORT_TXQ_MODEL = 2,
    VPORT_RXQ_MODEL = 4,
    VPORT_MAX_MTU = 18,
    VPORT_ID = 20,
    VPORT_DEFAULT_MAC_ADDR = 24,
    VPORT_FLAGS = 30,
    VPORT_RX_DESC_IDS = 32,
    VPORT_TX_DESC_IDS = 40,
    VPORT_RSS_KEY_SIZE = 124,
    VPORT_RSS_LUT_SIZE = 126,
    VPORT_CHUNKS = 152,

    /* virtchnl2_add_queues */
    ADD_NUM_TX_Q = 4,
    ADD_NUM_RX_Q = 8,
    ADD_CHUNKS = 16,

    /* virtchnl2_txq_info */
    TXQ_TYPE = 8,
    TXQ_QUEUE_ID = 12,
    TXQ_RING_LEN = 24,

    /* virtchnl2_rxq_info */
    RXQ_DMA_RING_ADDR = 8,
    RXQ_TYPE = 16,
    RXQ_DATA_BUFFER_SIZE = 28,
    RXQ_MAX_PKT_SIZE = 32,
    RXQ_RING_LEN = 36,

    /* virtchnl2_queue_vector */
    MAP_VECTOR_ID = 4,
    MAP_QUEUE_TYPE = 12,

    /* virtchnl2_queue_chunk */
    RANGE_START_QUEUE_ID = 4,

    /* virtchnl2_promisc_info */
    PROMISC_FLAGS = 4,

    /* virtchnl2_event */
    EVENT_LINK_SPEED = 4,
    EVENT_LINK_STATUS = 12,
};

#endif
