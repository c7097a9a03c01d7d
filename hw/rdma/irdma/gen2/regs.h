/*
 * An E810's registers, as ice names them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_IRDMA_GEN2_REGS_H
#define HW_RDMA_IRDMA_GEN2_REGS_H

#include "hw/rdma/qemu-compat.h"
#include COMPAT_REGISTERFIELDS_H

#define PF_FW_ATQ       0x080000
#define PF_FW_ARQ       0x080080
#define PRTDCB_GENS     0x083020
#define PFGEN_CTRL      0x091000
#define GLPCI_LBARCTRL  0x09de74
#define GLNVM_ULD       0x0b6008
#define GLNVM_GENS      0x0b6100
#define GLNVM_FLA       0x0b6108
#define GLGEN_RSTAT     0x0b8188
#define GLGEN_RTRIG     0x0b8190
#define QTX_COMM_HEAD   0x0e0000
#define QRX_CTRL        0x120000
#define QINT_TQCTL      0x140000
#define QINT_RQCTL      0x150000
#define GLINT_ITR       0x154000
#define GLINT_CEQCTL    0x15c000
#define GLINT_DYN_CTL   0x160000
#define PFINT_FW_CTL    0x16c800
#define PFINT_OICR_ENA  0x16c900
#define PFINT_OICR      0x16ca00
#define PFINT_OICR_CTL  0x16ca80
#define PFINT_AEQCTL    0x16cb00
#define PF_MBX_ATQ      0x22e100
#define PF_MBX_ARQ      0x22e380
#define QRX_CONTEXT     0x280000
#define QRX_TAIL        0x290000
#define QTX_COMM_DBELL  0x2c0000
#define GLV_GOTCL       0x300000
#define GLV_UPTCL       0x30a000
#define GLV_MPTCL       0x30c000
#define GLV_BPTCL       0x30e000
#define GLPRT_GORCL     0x380000
#define GLPRT_GOTCL     0x380b40
#define GLPRT_UPTCL     0x3811c0
#define GLPRT_MPTCL     0x381200
#define GLPRT_BPTCL     0x381240
#define GLPRT_UPRCL     0x381300
#define GLPRT_MPRCL     0x381340
#define GLPRT_BPRCL     0x381380
#define GLV_GORCL       0x3b0000
#define GLV_UPRCL       0x3b2000
#define GLV_MPRCL       0x3b4000
#define GLV_BPRCL       0x3b6000
#define GLQF_FD_SIZE    0x460010
#define GLPE_CPUSTATUS0 0x50ba5c
#define GLPE_CPUSTATUS1 0x50ba60
#define GLPE_CPUSTATUS2 0x50ba64
/* The page that every process maps. */
#define USER_WQEALLOC   0x7f0000
#define USER_CQARM      0x7f0040

#define QRX_CONTEXT_STRIDE 0x2000
#define GLINT_ITR_STRIDE   0x2000
#define CPU_READY          0x80
#define PFGEN_CTRL_PFSWR   0x1
#define PFINT_OICR_GRST    BIT(20)
FIELD(GLGEN_RSTAT, RESET_TYPE, 2, 2)
FIELD(QRX_CTRL, QENA_REQ, 0, 1)
FIELD(QRX_CTRL, QENA_STAT, 2, 1)
FIELD(CAUSE, MSIX_INDX, 0, 11)
FIELD(CAUSE, ENA, 30, 1)

/* As GLGEN_RSTAT has them, and also GLGEN_RTRIG's bits. */
enum { RESET_CORER = 1, RESET_GLOBR };

#endif
