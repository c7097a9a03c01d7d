/*
 * irdma-gen2-sim: an Intel E810's PCI function, and its registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_QDEV_PROPERTIES_H
#include "qapi/error.h"
#include "qemu/module.h"
#include "ice.h"
#include "regs.h"
#include "hw/rdma/irdma/trace.h"

#define DEVICE_ID       0x1592
#define BAR_SIZE        (32 * MiB)
#define MSIX_BAR        3
#define MAX_RNR_TIMER   31

static const struct {
    hwaddr offset;
    uint32_t value;
} constants[] = {
    { PRTDCB_GENS, 7 },             /* firmware runs no DCBX */
    { GLPCI_LBARCTRL, 1 << 4 },     /* there is a doorbell page */
    { GLNVM_ULD, 0x73b },           /* every part has loaded */
    { GLNVM_GENS, 6 << 5 },         /* 64 KiB of shadow RAM */
    { GLNVM_FLA, 1 << 6 },          /* the flash is not blank */
    { GLQF_FD_SIZE, 512 << 16 | 512 },
    { GLPE_CPUSTATUS0, CPU_READY },
    { GLPE_CPUSTATUS1, CPU_READY },
    { GLPE_CPUSTATUS2, CPU_READY },
};

/* Each is 64 bits wide, for port 0 and again for VSI 0. */
static const hwaddr statistics[][2] = {
    [LAN_TX_UNICAST] = { GLPRT_UPTCL, GLV_UPTCL },
    [LAN_TX_MULTICAST] = { GLPRT_MPTCL, GLV_MPTCL },
    [LAN_TX_BROADCAST] = { GLPRT_BPTCL, GLV_BPTCL },
    [LAN_TX_BYTES] = { GLPRT_GOTCL, GLV_GOTCL },
    [LAN_RX_UNICAST] = { GLPRT_UPRCL, GLV_UPRCL },
    [LAN_RX_MULTICAST] = { GLPRT_MPRCL, GLV_MPRCL },
    [LAN_RX_BROADCAST] = { GLPRT_BPRCL, GLV_BPRCL },
    [LAN_RX_BYTES] = { GLPRT_GORCL, GLV_GORCL },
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
    /* They read back, but no interrupt is held back for them. */
    for (int itr = 0; itr < ICE_THROTTLES; itr++) {
        if (in_array(offset, GLINT_ITR + itr * GLINT_ITR_STRIDE, 4,
                     IRDMA_MAX_VECTORS, &i)) {
            return &fn->throttles[itr][i];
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
    /* A trigger clears itself. */
    if (offset != GLGEN_RTRIG && !ice_is_inert(offset)) {
        ice_not_modelled(s, "read of register 0x%" HWADDR_PRIx, offset);
    }
    return 0;
}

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
        if (stored) {
            *stored = value;
            act_on_stored(s, offset, stored);
        } else if (ice_is_inert(offset)) {
            trace_irdma_ice_ignored_write(offset, value);
        } else {
            ice_not_modelled(s, "write to register 0x%" HWADDR_PRIx, offset);
        }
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
    s->pause = 0;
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

static void ice_class_init(ObjectClass *class, ClassData *data)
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
