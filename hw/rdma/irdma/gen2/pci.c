/*
 * irdma-gen2-sim: an Intel E810's PCI function, and its registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/module.h"
#include "ice.h"
#include "hw/rdma/irdma/trace.h"

#define DEVICE_ID       0x1592
#define BAR_SIZE        (32 * MiB)
#define MSIX_BAR        3
#define MAX_RNR_TIMER   31

#define PF_FW_ATQ       0x080000
#define PF_FW_ARQ       0x080080
#define PFGEN_CTRL      0x091000
#define GLGEN_RSTAT     0x0b8188
#define GLGEN_RTRIG     0x0b8190
#define QTX_COMM_HEAD   0x0e0000
#define QRX_CTRL        0x120000
#define QINT_TQCTL      0x140000
#define QINT_RQCTL      0x150000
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
/* The page that every process maps. */
#define USER_WQEALLOC   0x7f0000
#define USER_CQARM      0x7f0040

#define QRX_CONTEXT_STRIDE 0x2000
#define PFGEN_CTRL_PFSWR   0x1
#define PFINT_OICR_GRST    BIT(20)
FIELD(GLGEN_RSTAT, RESET_TYPE, 2, 2)
FIELD(QRX_CTRL, QENA_REQ, 0, 1)
FIELD(QRX_CTRL, QENA_STAT, 2, 1)
FIELD(CAUSE, MSIX_INDX, 0, 11)
FIELD(CAUSE, ENA, 30, 1)

/* As GLGEN_RSTAT has them, and also GLGEN_RTRIG's bits. */
enum { RESET_CORER = 1, RESET_GLOBR };

static const struct {
    hwaddr offset;
    uint32_t value;
} constants[] = {
    { 0x083020, 7 },            /* PRTDCB_GENS: firmware runs no DCBX */
    { 0x09de74, 1 << 4 },       /* GLPCI_LBARCTRL: there is a doorbell page */
    { 0x0b6008, 0x73b },        /* GLNVM_ULD: every part has loaded */
    { 0x0b6100, 6 << 5 },       /* GLNVM_GENS: 64 KiB of shadow RAM */
    { 0x0b6108, 1 << 6 },       /* GLNVM_FLA: the flash is not blank */
    { 0x460010, 512 << 16 | 512 },  /* GLQF_FD_SIZE */
    { 0x50ba5c, 0x80 },         /* GLPE_CPUSTATUS0 to 2: ready */
    { 0x50ba60, 0x80 },
    { 0x50ba64, 0x80 },
};

/* Each is 64 bits wide, for port 0 and again for VSI 0. */
static const hwaddr statistics[][2] = {
    [LAN_TX_UNICAST] = { 0x3811c0, 0x30a000 },
    [LAN_TX_MULTICAST] = { 0x381200, 0x30c000 },
    [LAN_TX_BROADCAST] = { 0x381240, 0x30e000 },
    [LAN_TX_BYTES] = { 0x380b40, 0x300000 },
    [LAN_RX_UNICAST] = { 0x381300, 0x3b2000 },
    [LAN_RX_MULTICAST] = { 0x381340, 0x3b4000 },
    [LAN_RX_BROADCAST] = { 0x381380, 0x3b6000 },
    [LAN_RX_BYTES] = { 0x380000, 0x3b0000 },
};

IrdmaCause ice_cause(uint32_t control)
{
    unsigned vector = FIELD_EX32(control, CAUSE, MSIX_INDX);

    return (IrdmaCause) {
        FIELD_EX32(control, CAUSE, ENA) && vector < IRDMA_MAX_VECTORS, vector,
    };
}

void ice_interrupt(Ice *s, uint32_t control)
{
    IrdmaCause cause = ice_cause(control);

    irdma_raise_cause(&s->irdma, &cause);
}

static bool in_array(hwaddr offset, hwaddr first, unsigned stride,
                     unsigned count, unsigned *index)
{
    *index = (offset - first) / stride;
    return offset - first < stride * count && (offset - first) % stride == 0;
}

static bool of_queue(hwaddr offset, hwaddr first, unsigned *queue)
{
    return in_array(offset, first, 4, ICE_QUEUES, queue);
}

/* Return where a register that reads back is kept, or NULL. */
static uint32_t *storage(IceFunction *fn, hwaddr offset)
{
    unsigned i;

    for (int word = 0; word < ICE_RX_CONTEXT; word++) {
        if (of_queue(offset, QRX_CONTEXT + word * QRX_CONTEXT_STRIDE, &i)) {
            return &fn->rx_contexts[i][word];
        }
    }
    return of_queue(offset, QTX_COMM_DBELL, &i) ? &fn->tx[i].tail :
           of_queue(offset, QRX_TAIL, &i) ? &fn->rx[i].tail :
           of_queue(offset, QINT_TQCTL, &i) ? &fn->tx[i].control :
           of_queue(offset, QINT_RQCTL, &i) ? &fn->rx[i].control :
           in_array(offset, PF_FW_ATQ, 0x100, CONTROL_REGISTERS, &i) ?
               &fn->atq.registers[i] :
           in_array(offset, PF_FW_ARQ, 0x100, CONTROL_REGISTERS, &i) ?
               &fn->arq.registers[i] :
           in_array(offset, PF_MBX_ATQ, 0x80, CONTROL_REGISTERS, &i) ?
               &fn->mailbox[0].registers[i] :
           in_array(offset, PF_MBX_ARQ, 0x80, CONTROL_REGISTERS, &i) ?
               &fn->mailbox[1].registers[i] :
           offset == PFINT_FW_CTL ? &fn->firmware_control :
           offset == PFINT_OICR_CTL ? &fn->oicr_control :
           offset == PFINT_OICR_ENA ? &fn->oicr_enable : NULL;
}

static uint32_t read_from_tables(Ice *s, hwaddr offset)
{
    for (int i = 0; i < ARRAY_SIZE(constants); i++) {
        if (constants[i].offset == offset) {
            return constants[i].value;
        }
    }
    for (int i = 0; i < ARRAY_SIZE(statistics); i++) {
        if (statistics[i][0] == ROUND_DOWN(offset, 8) ||
            statistics[i][1] == ROUND_DOWN(offset, 8)) {
            return s->irdma.adapter.counters[i] >> offset % 8 * 8;
        }
    }
    return 0;
}

/* The card has thousands of registers that the model has no use for. */
static uint32_t read_register(Irdma *irdma, hwaddr offset)
{
    Ice *s = container_of(irdma, Ice, irdma);
    uint32_t *stored = storage(&s->fn, offset), causes = s->fn.oicr;
    unsigned queue;

    if (offset == PFINT_OICR) {
        s->fn.oicr = 0;
        return causes;
    }
    if (of_queue(offset, QRX_CTRL, &queue)) {
        return s->fn.rx[queue].size ?
               R_QRX_CTRL_QENA_REQ_MASK | R_QRX_CTRL_QENA_STAT_MASK : 0;
    }
    return stored ? *stored :
           of_queue(offset, QTX_COMM_HEAD, &queue) ? s->fn.tx[queue].head :
           offset == GLGEN_RSTAT ? s->reset_status :
           read_from_tables(s, offset);
}

static void forget_package(Ice *s)
{
    s->has_package = false;
    memset(s->package, 0, sizeof(s->package));
}

/* Unlike a function's reset, the chip's is announced, and loses the package. */
static void reset_chip(Ice *s, unsigned type)
{
    IrdmaCause cause = ice_cause(s->fn.oicr_control);

    irdma_reset(&s->irdma);
    forget_package(s);
    s->reset_status = FIELD_DP32(0, GLGEN_RSTAT, RESET_TYPE, type);
    if (cause.mapped) {
        s->fn.oicr = PFINT_OICR_GRST;
        rdma_sim_interrupt(ice_dev(s), cause.vector);
    }
}

static void act_on_stored(Ice *s, hwaddr offset, const uint32_t *stored)
{
    IceFunction *fn = &s->fn;
    unsigned queue;

    if (of_queue(offset, QTX_COMM_DBELL, &queue)) {
        set_bit(queue, fn->tx_rung);
        ice_transmit(s);
    } else if (stored == &fn->atq.registers[CONTROL_TAIL]) {
        ice_run_commands(s);
    } else if (stored == &fn->arq.registers[CONTROL_TAIL] ||
               stored == &fn->firmware_control) {
        ice_post_link_event(s);
    } else if (stored == &fn->atq.registers[CONTROL_LEN]) {
        control_limit_length(&fn->atq);
    } else if (stored == &fn->arq.registers[CONTROL_LEN]) {
        control_limit_length(&fn->arq);
    }
}

static void write_register(Irdma *irdma, hwaddr offset, uint32_t value)
{
    Ice *s = container_of(irdma, Ice, irdma);
    uint32_t *stored;
    unsigned i;

    if (offset == USER_CQARM) {
        irdma_arm_cq(irdma, value);
    } else if (in_array(offset, GLINT_DYN_CTL, 4, IRDMA_MAX_VECTORS, &i)) {
        irdma_write_dyn_ctl(irdma, i, value);
    } else if (in_array(offset, GLINT_CEQCTL, 4, IRDMA_MAX_CEQS, &i)) {
        irdma->ceq_causes[i] = ice_cause(value);
    } else if (offset == PFINT_AEQCTL) {
        irdma->aeq_cause = ice_cause(value);
    } else if (of_queue(offset, QRX_CTRL, &i)) {
        ice_enable_rx(s, i, FIELD_EX32(value, QRX_CTRL, QENA_REQ));
    } else if (offset == PFGEN_CTRL && value & PFGEN_CTRL_PFSWR) {
        irdma_reset(irdma);
    } else if (offset == GLGEN_RTRIG && value & (RESET_CORER | RESET_GLOBR)) {
        reset_chip(s, value & RESET_GLOBR ?: RESET_CORER);
    } else {
        stored = storage(&s->fn, offset);
        if (!stored) {
            trace_irdma_ice_ignored_write(offset, value);
            return;
        }
        *stored = value;
        act_on_stored(s, offset, stored);
    }
}

static void ice_work(Irdma *irdma)
{
    Ice *s = container_of(irdma, Ice, irdma);

    if (s->fn.atq_rung) {
        ice_run_commands(s);
    }
    ice_transmit(s);
}

static void ice_reset(Irdma *irdma)
{
    Ice *s = IRDMA_GEN2(irdma);

    memset(&s->fn, 0, sizeof(s->fn));
    s->phy_disabled = false;
    ice_reset_scheduler(s);
}

static void ice_power_on(Irdma *irdma)
{
    Ice *s = IRDMA_GEN2(irdma);

    forget_package(s);
    s->reset_status = 0;
    memset(s->written_mac, 0, sizeof(s->written_mac));
}

static void ice_reset_unasked(Irdma *irdma)
{
    reset_chip(IRDMA_GEN2(irdma), RESET_CORER);
}

static void ice_realize(PCIDevice *pci, Error **errp)
{
    ERRP_GUARD();
    Ice *s = IRDMA_GEN2(pci);

    if (s->rnr_timer > MAX_RNR_TIMER) {
        error_setg(errp, "property 'rnr-timer': %u is above %d", s->rnr_timer,
                   MAX_RNR_TIMER);
        return;
    }
    irdma_realize(&s->irdma, BAR_SIZE, IRDMA_MAX_VECTORS, MSIX_BAR, errp);
    if (!*errp) {
        /* The driver takes functions with one serial number for one card. */
        pcie_dev_ser_num_init(pci, PCI_CONFIG_SPACE_SIZE,
                              ice_dev(s)->wire.guid);
    }
}

static const Property ice_properties[] = {
    DEFINE_PROP_UINT8("rnr-timer", Ice, rnr_timer, 14),
};

static void ice_class_init(ObjectClass *class, void *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
    RoceAdapterClass *adapter = ROCE_ADAPTER_CLASS(class);
    IrdmaClass *irdma = IRDMA_CLASS(class);

    DEVICE_CLASS(class)->desc = "Intel E810 with RDMA (ice, irdma GEN2)";
    pci->realize = ice_realize;
    pci->device_id = DEVICE_ID;
    adapter->receive_frame = ice_receive;
    adapter->carrier_changed = ice_carrier_changed;
    irdma->user_wqealloc = USER_WQEALLOC;
    irdma->read = read_register;
    irdma->write = write_register;
    irdma->work = ice_work;
    irdma->reset = ice_reset;
    irdma->power_on = ice_power_on;
    irdma->reset_unasked = ice_reset_unasked;
    ice_describe_generation(irdma);

    device_class_set_props(DEVICE_CLASS(class), ice_properties);
    object_class_property_set_description(class, "rnr-timer",
        "The delay that RNR NAKs ask for, as InfiniBand's code from 0 to 31");
}

static const TypeInfo ice_types[] = {
    {
        .name = TYPE_IRDMA_GEN2,
        .parent = TYPE_IRDMA,
        .instance_size = sizeof(Ice),
        .class_init = ice_class_init,
    },
};

DEFINE_TYPES(ice_types)
