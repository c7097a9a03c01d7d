/*
 * The hfi1 chip as a whole: identity, reset, freeze, and the firmware loader
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1.h"
#include "trace.h"

/* Software interface 3, chip 7, and a stepping that needs no workarounds. */
#define CHIP_REVISION       (0x03000700 | HFI1_REVISION)
#define PIO_MEMORY_SIZE     0x100000
#define SDMA_MEMORY_SIZE    401408

/* What a BIOS leaves: version 1 and its checksum, and a fixed port. */
#define PLATFORM_HEADER     0xfffc100000000000ULL
#define PORT_TYPE_FIXED     2

/* Every pin is active low, so this is an empty cage. */
#define QSFP_NO_MODULE      0x1f

#define SBUS_READ_COMPLETE  4
#define RSA_CMD_START       2
#define RSA_STATUS_IDLE     0
#define RSA_STATUS_DONE     2

static void set_frozen(Hfi1 *s, bool frozen)
{
    trace_hfi1_freeze(frozen);
    if (frozen && !s->fn.frozen) {
        s->counters[HFI1_FREEZES]++;
        hfi1_sdma_freeze(s);
    }
    s->fn.frozen = frozen;
    s->csr[R_CCE_STATUS] = frozen ? R_CCE_STATUS_FROZE_MASK : 0;
    rdma_sim_wake(&s->dev);
}

void hfi1_freeze_on_error(Hfi1 *s)
{
    set_frozen(s, true);
    hfi1_raise_error(s, &s->csr[R_RCV_ERR_STATUS],
                     R_RCV_ERR_STATUS_RX_RCV_CSR_PARITY_ERR_MASK, IS_RCV_ERR);
}

static void reset_dc(Hfi1 *s)
{
    hfi1_csr_clear(s, DCC_BASE, RXE_BASE);
    hfi1_8051_reset(s);
    hfi1_link_reset(s);
}

void hfi1_cce_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    switch (offset) {
    case A_CCE_REVISION:
    case A_CCE_REVISION2:
    case A_CCE_STATUS:
    case A_CCE_ERR_CLEAR:
        return;
    case A_CCE_CTRL:
        if (value & R_CCE_CTRL_SPC_FREEZE_MASK) {
            set_frozen(s, true);
        } else if (value & R_CCE_CTRL_SPC_UNFREEZE_MASK) {
            set_frozen(s, false);
        }
        return;
    case A_CCE_DC_CTRL:
        if (value & R_CCE_DC_CTRL_DC_RESET_MASK) {
            reset_dc(s);
        }
        break;
    }
    s->csr[offset / 8] = value;
}

static void set_sbus_result(Hfi1 *s, bool executing)
{
    s->csr[R_ASIC_STS_SBUS_RESULT] =
        FIELD_DP64(executing ? R_ASIC_STS_SBUS_RESULT_DONE_AND_VALID_MASK : 0,
                   ASIC_STS_SBUS_RESULT, RESULT_CODE, SBUS_READ_COMPLETE);
}

void hfi1_asic_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    switch (offset) {
    case A_ASIC_STS_SBUS_RESULT:
    case A_ASIC_PCIE_SD_HOST_STATUS:
    case A_ASIC_QSFP1_IN:
    case A_ASIC_QSFP2_IN:
        return;
    case A_ASIC_EEP_ADDR_CMD:
        rdma_sim_not_modelled(&s->dev, "the EEPROM, which reads as zeros");
        break;
    case A_ASIC_CFG_SBUS_EXECUTE:
        set_sbus_result(s, value & R_ASIC_CFG_SBUS_EXECUTE_EXECUTE_MASK);
        break;
    }
    s->csr[offset / 8] = value;
}

uint64_t hfi1_asic_read(Hfi1 *s, unsigned n, hwaddr offset)
{
    if (offset == A_ASIC_STS_THERM) {
        rdma_sim_not_modelled(&s->dev, "the thermal sensor, which reads as 0");
        return 0;
    }
    return s->csr[offset / 8];
}

/* No firmware runs, so every signature is good. */
void hfi1_misc_write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value)
{
    if (offset == A_MISC_CFG_RSA_CMD) {
        ARRAY_FIELD_DP64(s->csr, MISC_CFG_FW_CTRL, RSA_STATUS,
                         value == RSA_CMD_START ? RSA_STATUS_DONE :
                                                  RSA_STATUS_IDLE);
    }
    s->csr[offset / 8] = value;
}

/* A function reset spares the ASIC block and the link. */
void hfi1_chip_reset(Hfi1 *s)
{
    trace_hfi1_reset();
    hfi1_pio_free_rings(s);
    memset(&s->fn, 0, sizeof(s->fn));
    hfi1_csr_clear(s, 0, ASIC_BASE);
    hfi1_csr_clear(s, MISC_BASE, DCC_BASE);
    hfi1_csr_clear(s, RXE_BASE, HFI1_CSR_SPACE);
    rdma_sim_cancel_interrupts(&s->dev);

    /* CCE_REVISION2 stays 0, for function 0 of real silicon. */
    s->csr[R_CCE_REVISION] = CHIP_REVISION;
    s->csr[R_RCV_CONTEXTS] = HFI1_CONTEXTS;
    s->csr[R_RCV_ARRAY_CNT] = HFI1_RCV_ARRAY_ENTRIES;
    s->csr[R_SEND_CONTEXTS] = HFI1_CONTEXTS;
    s->csr[R_SEND_DMA_ENGINES] = HFI1_SDMA_ENGINES;
    s->csr[R_SEND_PIO_MEM_SIZE] = PIO_MEMORY_SIZE;
    s->csr[R_SEND_DMA_MEM_SIZE] = SDMA_MEMORY_SIZE;
    /* Packets that were held for a receive context are now dropped. */
    rdma_sim_wake(&s->dev);
}

/*
 * This one too spares the ASIC block: do_pcie_gen3_transition() holds the SBus
 * across it. If armed, the gasket gives the SerDes their firmware meanwhile.
 */
void hfi1_chip_bus_reset(Hfi1 *s)
{
    if (ARRAY_FIELD_EX64(s->csr, ASIC_PCIE_SD_HOST_CMD, SBR_MODE)) {
        unsigned functions = ARRAY_FIELD_EX64(s->csr, ASIC_PCIE_SD_HOST_CMD,
                                              INTRPT_CMD);

        ARRAY_FIELD_DP64(s->csr, ASIC_PCIE_SD_HOST_STATUS, FW_DNLD_STS,
                         functions);
    }
    reset_dc(s);
    hfi1_chip_reset(s);
}

void hfi1_chip_power_on(Hfi1 *s)
{
    hfi1_csr_clear(s, ASIC_BASE, MISC_BASE);
    s->csr[R_ASIC_CFG_SCRATCH] = PLATFORM_HEADER;
    s->csr[R_ASIC_CFG_SCRATCH_1] = PORT_TYPE_FIXED;
    s->csr[R_ASIC_QSFP1_IN] = QSFP_NO_MODULE;
    s->csr[R_ASIC_QSFP2_IN] = QSFP_NO_MODULE;
    set_sbus_result(s, false);
    reset_dc(s);
    hfi1_chip_reset(s);
}
