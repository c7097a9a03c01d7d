/*
 * An E810's registers that may read as 0 and forget what is written
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "ice.h"
#include "regs.h"

static const struct {
    hwaddr first;
    unsigned count;
} inert[] = {
    /* Zero is the truth: no reset, error, wake-up or recovery is under way. */
    { PFGEN_CTRL, 1 },
    { 0x088000, 1 },                    /* PFGEN_STATE */
    { 0x0b8180, 1 },                    /* GLGEN_RSTCTL */
    { 0x0b612c, 1 },                    /* GLGEN_STAT, read as a flush */
    { 0x0b6134, 1 },                    /* GL_MNG_FWSM */
    { 0x09db80, 1 },                    /* PFPM_WUS */
    { 0x09dc00, 1 },                    /* PFPM_WUFC */
    { 0x0b8080, 1 },                    /* PFPM_APM */
    { 0x534000, 1 },                    /* GLPE_CRITERR */
    /* It is function 0, of a card with the default clock, power and cache. */
    { 0x1d2600, 1 },                    /* PFINT_ALLOC */
    { 0x0be004, 1 },                    /* GLPCI_CNF2 */
    { 0x09e880, 1 },                    /* PF_FUNC_RID */
    { 0x0b820c, 1 },                    /* GL_PWR_MODE_CTL */
    { 0x0b826c, 1 },                    /* GLGEN_CLKSTAT_SRC */
    /* Interrupts are not throttled, and no virtual function sends mail. */
    { 0x16cc54, 1 },                    /* GLINT_CTL */
    { 0x15a000, IRDMA_MAX_VECTORS },    /* GLINT_RATE */
    { 0x16b280, 1 },                    /* PFINT_MBX_CTL */
    { 0x16b600, 1 },                    /* PFINT_SB_CTL */
    { GLINT_DYN_CTL, IRDMA_MAX_VECTORS },
    /* No timestamp is ever waiting, when the driver asks after a reset. */
    { 0x16c980, 1 },                    /* PFINT_TSYN_MSK */
    { PFINT_OICR, 1 },
    /* The wire loses nothing without pauses, and has one traffic class. */
    { 0x083000, 1 },                    /* PRTDCB_GENC */
    { 0x1d26c0, 1 },                    /* PRTDCB_TUP2TC */
    { 0x1e36e0, 9 * 8 },                /* PRTMAC_HSEC_CTL_TX_PS_QNT */
    { 0x1e3800, 9 * 8 },                /* PRTMAC_HSEC_CTL_TX_PS_RFSH_TMR */
    /* Frames are not parsed, so no profile, hash or filter has an effect. */
    { 0x20f0fc, 6 },                    /* GL_PREEXT_L2_PMASK0 and 1 */
    { 0x45d000, 64 },                   /* GLFLXP_RXDID_FLAGS */
    { 0x480000, ICE_QUEUES },           /* QRXFLXP_CNTXT */
    { 0x40f000, 0x5000 / 4 },           /* GLQF_HSYMM to GLQF_FDSWAP */
    { 0x43a000, 1 },                    /* PFQF_FD_ENA */
    { 0x460018, 1 },                    /* GLQF_FD_CNT */
    { 0x460100, 1 },                    /* PFQF_FD_SIZE */
    { 0x462000, ICE_VSIS },             /* VSIQF_FD_SIZE */
    { 0x464000, ICE_VSIS },             /* VSIQF_FD_CNT */
    /* A bad Tx descriptor stops its queue, whichever checks are enabled. */
    { 0x049348, 1 },                    /* GL_MDCK_TX_TDPU */
    /* ice_set_ringparam() gives it to new rings, for a tail of no effect. */
    { 0x0b8100, 1 },                    /* PRTGEN_STATUS */
    /* No page descriptor is cached. */
    { 0x520300, 1 },                    /* PFHMC_PDINV */
    /* Counts of errors, pauses, sizes and filters, and those of other VSIs. */
    { 0x0ac260, 1 },                    /* PRTRPB_RDPC */
    { 0x294c04, ICE_VSIS },             /* GLV_RDPC */
    { 0x312000, ICE_VSIS },             /* GLV_TEPC */
    { GLPRT_GORCL, 0x13c0 / 4 },
    { 0x3a0000, 2 * ICE_RESOURCES },    /* GLSTAT_FD_CNT0 */
    { GLV_GOTCL, 2 * ICE_VSIS },
    { GLV_UPTCL, 2 * ICE_VSIS },
    { GLV_MPTCL, 2 * ICE_VSIS },
    { GLV_BPTCL, 2 * ICE_VSIS },
    { GLV_GORCL, 2 * ICE_VSIS },
    { GLV_UPRCL, 2 * ICE_VSIS },
    { GLV_MPRCL, 2 * ICE_VSIS },
    { GLV_BPRCL, 2 * ICE_VSIS },
};

bool ice_is_inert(hwaddr offset)
{
    for (int i = 0; i < ARRAY_SIZE(inert); i++) {
        if (offset - inert[i].first < 4 * inert[i].count) {
            return true;
        }
    }
    return false;
}
