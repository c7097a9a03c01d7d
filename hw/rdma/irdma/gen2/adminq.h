/*
 * Where the fields of ice's admin commands lie, in a descriptor's parameters
 * or in its buffer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_GEN2_ADMINQ_H
#define HW_RDMA_IRDMA_GEN2_ADMINQ_H

enum {
    /* ice_aqc_get_ver */
    VER_FW_BRANCH = 8,

    /* ice_aqc_list_caps, and each of its elements */
    LIST_CAPS_COUNT = 4,
    CAP_NUMBER = 4,
    CAP_LOGICAL_ID = 8,
    CAP_PHYS_ID = 12,

    /* ice_aqc_nvm */
    NVM_LENGTH = 6,

    /* ice_buf_hdr, and each of its sections */
    BUF_SECTION_ENTRY = 4,
    SECTION_OFFSET = 4,

    /* ice_aqc_get_pkg_info_resp */
    PKG_INFO = 4,

    /* ice_aqc_alloc_free_res_elem */
    RES_NUM_ELEMS = 2,
    RES_ELEM = 4,

    /* ice_aqc_get_phy_caps and ice_aqc_restart_an */
    PHY_CAPS_PARAM0 = 2,
    RESTART_AN_CMD_FLAGS = 2,

    /* ice_aqc_get_link_status_data */
    LINK_INFO = 2,
    LINK_MAX_FRAME_SIZE = 6,
    LINK_SPEED = 10,
    LINK_PHY_TYPE_LOW = 16,

    /* ice_aqc_get_sw_cfg */
    SW_CFG_ELEMENT = 2,
    SW_CFG_NUM_ELEMS = 4,

    /* ice_aqc_manage_mac_read, its response, and ice_aqc_manage_mac_write */
    MAC_NUM_ADDR = 4,
    MAC_ADDR = 2,

    /* ice_aqc_sched_elem_cmd and ice_aqc_get_topo */
    SCHED_NUM_ELEM_RESP = 2,
    TOPO_NUM_BRANCHES = 1,

    /* ice_aqc_generic_sched_props and ice_aqc_layer_props */
    PROPS_LOGICAL_LEVELS = 2,
    LAYER_MAX_SIBL_GRP_SZ = 10,

    /* ice_aqc_txsched_topo_grp_info_hdr, and the like for queues */
    GROUP_NUM_ELEMS = 4,

    /* ice_aqc_txsched_elem_data, and the like for queues */
    ELEM_NODE_TEID = 4,
    ELEM_DATA = 8,

    /* ice_aqc_move_elem */
    MOVE_DEST_PARENT_TEID = 4,
    MOVE_NUM_ELEMS = 8,
    MOVE_TEID = 12,

    /* ice_aqc_port_ets_elem */
    ETS_TC_NODE_TEID = 32,

    /* ice_aqc_add_txqs_perq */
    PERQ_TXQ_CTX = 8,
    PERQ_INFO = 32,

    /* ice_aqc_dis_txq_item */
    DIS_Q_ID = 6,
};

#endif
