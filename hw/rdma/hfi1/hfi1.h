/*
 * The hfi1 model's state, and what its parts call in each other. All of it is
 * under the device's lock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_HFI1_H
#define HW_RDMA_HFI1_H

#include "hw/rdma/device.h"
#include "hw/rdma/opa-subnet.h"
#include "regs.h"

#define TYPE_HFI_SIM "hfi-sim"
OBJECT_DECLARE_SIMPLE_TYPE(Hfi1, HFI_SIM)

#define HFI1_CSR_SPACE      TXE_PIO_SEND
#define HFI1_8051_RAM_SIZE  0x100
#define HFI1_REVISION       0x11

typedef enum Hfi1Counter {
    HFI1_TX_PIO,
    HFI1_TX_SDMA,
    HFI1_TX_BYTES,
    HFI1_TX_AHG,
    HFI1_TX_16B,
    HFI1_TX_MULTICAST,
    HFI1_RX_PACKETS,
    HFI1_RX_BYTES,
    HFI1_RX_16B,
    HFI1_RX_MULTICAST,
    HFI1_RX_RSM,
    HFI1_RX_KDETH_EAGER,
    HFI1_RX_EXPECTED,
    HFI1_RX_SUPPRESSED,
    HFI1_RX_FLOW_SEQUENCE,
    HFI1_RX_HOLDS,
    HFI1_LINK_UPS,
    HFI1_LINK_DOWNS,
    HFI1_FREEZES,
    HFI1_SDMA_ERRORS,
    HFI1_PIO_HALTS,
    HFI1_PIO_CREDITS_WITHHELD,
    HFI1_DROP_TX_MALFORMED,
    HFI1_DROP_TX_PORT_STATE,
    HFI1_DROP_TX_VL,
    HFI1_DROP_TX_DISALLOWED,
    HFI1_DROP_NO_ROUTE,
    HFI1_DROP_MANAGER,
    HFI1_DROP_RX_MALFORMED,
    HFI1_DROP_RX_PORT_STATE,
    HFI1_DROP_RX_LID,
    HFI1_DROP_RX_PKEY,
    HFI1_DROP_RX_JOB_KEY,
    HFI1_DROP_RX_CONTEXT,
    HFI1_DROP_RX_HEADER_QUEUE_FULL,
    HFI1_DROP_RX_EAGER_FULL,
    HFI1_DROP_RX_BUFFER,
    HFI1_DROP_RX_FLOW,
    HFI1_DROP_RX_ICRC,
    HFI1_DROP_RX_DMA,
    HFI1_COUNTER_COUNT,
} Hfi1Counter;

typedef enum Hfi1Fault {
    HFI1_FAULT_SDMA_ERROR,
    HFI1_FAULT_SEND_HALT,
    HFI1_FAULT_FREEZE,
    HFI1_FAULT_WITHHOLD_CREDITS,
    HFI1_FAULT_COUNT,
} Hfi1Fault;

typedef struct Hfi1Dc8051 {
    uint8_t ram[HFI1_8051_RAM_SIZE];
    uint16_t queued_messages;
} Hfi1Dc8051;

typedef struct Hfi1Link {
    uint8_t physical;
    OpaPortState logical;
    bool host_is_up;        /* the driver has finished its part of link-up */
    int64_t trained_at;     /* when Polling may end; WIRE_NEVER if held */
    int64_t report_loss_by; /* WIRE_NEVER unless the driver has yet to learn */
    uint8_t idle_sent;
    uint8_t idle_posted;
    uint8_t idle_read;
    uint32_t epoch;
} Hfi1Link;

typedef struct Hfi1PioBlock {
    uint16_t written;       /* a bit for each dword */
    bool starts_packet;
    uint8_t data[PIO_BLOCK_SIZE];
} Hfi1PioBlock;

typedef struct Hfi1SendContext {
    Hfi1PioBlock *ring;     /* NULL while disabled */
    unsigned depth;
    unsigned head;
    unsigned freed;
    bool halted;
} Hfi1SendContext;

typedef enum Hfi1EnginePhase {
    HFI1_ENGINE_NEW,
    HFI1_ENGINE_HALTED,
    HFI1_ENGINE_CLEANED,
    HFI1_ENGINE_FROZEN,
    HFI1_ENGINE_READY,
} Hfi1EnginePhase;

typedef struct Hfi1Engine {
    Hfi1EnginePhase phase;
    unsigned generation;
    unsigned since_progress;
    uint32_t headers[SDMA_AHG_SLOTS][SDMA_AHG_DWORDS];
} Hfi1Engine;

/* What a function reset clears, apart from the registers. */
typedef struct Hfi1Function {
    bool frozen;
    uint64_t announced[CCE_NUM_INT_CSRS];   /* sources that sent a message */
    Hfi1SendContext send[HFI1_CONTEXTS];
    DECLARE_BITMAP(pio_waiting, HFI1_CONTEXTS);
    DECLARE_BITMAP(credits_owed, HFI1_CONTEXTS);
    unsigned last_send_context;
    Hfi1Engine engines[HFI1_SDMA_ENGINES];
    uint32_t busy_engines;
    unsigned last_engine;
    uint8_t sequence[HFI1_CONTEXTS];
    bool receive_is_held;
} Hfi1Function;

struct Hfi1 {
    RdmaSim dev;

    uint32_t lid;
    bool safe_link_timing;
    bool in_function_reset;     /* under the BQL */

    MemoryRegion bar;
    MemoryRegion csr_region;
    MemoryRegion pio_region;
    /* The whole register space. Only the pages that hold some are touched. */
    uint64_t *csr;

    Hfi1Dc8051 dc8051;
    Hfi1Link link;
    Hfi1Function fn;
    OpaSubnet subnet;
    uint64_t counters[HFI1_COUNTER_COUNT];
    uint8_t send_buffer[WIRE_MAX_PACKET];
};

/* A packet on its way in. */
typedef struct Hfi1Arrival {
    const WirePacket *packet;
    OpaHeader header;
    unsigned context;
    unsigned type;          /* RHF_RCV_TYPE_* */
    bool by_rsm;
    uint64_t kdeth;         /* 0 if it has none */
    size_t header_size;     /* the part for the header queue */
    uint64_t rhf;
} Hfi1Arrival;

static inline uint64_t *hfi1_rcv_context(Hfi1 *s, unsigned n)
{
    return &s->csr[(RCV_CTXT_BASE + n * RCV_CTXT_STRIDE) / 8];
}

static inline uint64_t *hfi1_rcv_user(Hfi1 *s, unsigned n)
{
    return &s->csr[(RCV_USER_BASE + n * RCV_USER_STRIDE) / 8];
}

static inline uint64_t *hfi1_send_context(Hfi1 *s, unsigned n)
{
    return &s->csr[(SEND_CTXT_BASE + n * SEND_CTXT_STRIDE) / 8];
}

static inline uint64_t *hfi1_engine(Hfi1 *s, unsigned n)
{
    return &s->csr[(SEND_DMA_BASE + n * SEND_DMA_STRIDE) / 8];
}

/* An entry of a table that packs eight to a register. */
static inline uint8_t hfi1_table_byte(const uint64_t *table, unsigned index)
{
    return table[index / 8] >> 8 * (index % 8);
}

/* Per-VL counters hold the data VLs, and then VL15. */
static inline unsigned hfi1_vl_index(unsigned vl)
{
    return MIN(vl, HFI1_DATA_VLS);
}

/*
 * A write handler stores the value, or what the hardware would make of it.
 * @n is the context or engine, and @offset is within its registers. For a
 * block with one copy, @offset is from the start of the BAR.
 */
typedef void Hfi1Write(Hfi1 *s, unsigned n, hwaddr offset, uint64_t value);

/* csr.c */
extern const MemoryRegionOps hfi1_csr_ops;
void hfi1_csr_clear(Hfi1 *s, hwaddr start, hwaddr end);

/* chip.c */
Hfi1Write hfi1_cce_write, hfi1_asic_write, hfi1_misc_write;
uint64_t hfi1_asic_read(Hfi1 *s, unsigned n, hwaddr offset);
void hfi1_chip_power_on(Hfi1 *s);
void hfi1_chip_bus_reset(Hfi1 *s);
void hfi1_chip_reset(Hfi1 *s);
void hfi1_freeze_on_error(Hfi1 *s);

/* interrupt.c */
Hfi1Write hfi1_interrupt_write;
void hfi1_raise(Hfi1 *s, unsigned source);
/* @status is an error status register, which its mask register follows. */
void hfi1_raise_error(Hfi1 *s, uint64_t *status, uint64_t bits,
                      unsigned source);

/* dc8051.c */
Hfi1Write hfi1_8051_write;
uint64_t hfi1_8051_read(Hfi1 *s, unsigned n, hwaddr offset);
void hfi1_8051_reset(Hfi1 *s);
void hfi1_8051_post(Hfi1 *s, uint16_t message);
void hfi1_8051_cancel_messages(Hfi1 *s);
uint32_t hfi1_8051_field(Hfi1 *s, unsigned field);
void hfi1_8051_set_field(Hfi1 *s, unsigned field, uint32_t value);

/* link.c */
Hfi1Write hfi1_dcc_write;
void hfi1_link_reset(Hfi1 *s);
bool hfi1_link_command(Hfi1 *s, uint8_t state, uint8_t reason);
void hfi1_link_host_is_up(Hfi1 *s);
void hfi1_link_send_idle(Hfi1 *s, uint8_t message);
uint8_t hfi1_link_read_idle(Hfi1 *s);
bool hfi1_link_passes_packets(Hfi1 *s);
int64_t hfi1_link_work(Hfi1 *s);

/* egress.c */
void hfi1_drop_packet(Hfi1 *s, const WirePacket *packet, Hfi1Counter reason);
Hfi1Write hfi1_txe_write;
bool hfi1_egress_is_open(Hfi1 *s);
/* The packet that follows a PBC whose length has been checked. */
WirePacket hfi1_packet_after_pbc(const uint8_t *buffer);
/* Return false if the sender must try again. @source and @n are for logs. */
bool hfi1_egress(Hfi1 *s, uint8_t *buffer, const char *source, unsigned n);

/* pio.c */
extern const MemoryRegionOps hfi1_pio_ops;
Hfi1Write hfi1_send_context_write;
uint64_t hfi1_send_context_read(Hfi1 *s, unsigned n, hwaddr offset);
void hfi1_pio_init_context(Hfi1 *s, unsigned n);
void hfi1_pio_halt(Hfi1 *s, unsigned n, uint64_t error);
void hfi1_pio_work(Hfi1 *s);
void hfi1_pio_free_rings(Hfi1 *s);

/* integrity.c */
/* The bits of SEND_CTXT_CHECK_ENABLE whose checks the packet fails. */
uint64_t hfi1_failed_checks(Hfi1 *s, unsigned n, const WirePacket *packet,
                            unsigned vl);

/* sdma.c */
Hfi1Write hfi1_engine_write;
uint64_t hfi1_engine_read(Hfi1 *s, unsigned n, hwaddr offset);
void hfi1_sdma_fail(Hfi1 *s, unsigned n, uint64_t error);
void hfi1_sdma_freeze(Hfi1 *s);
bool hfi1_sdma_is_settled(Hfi1 *s);
void hfi1_sdma_work(Hfi1 *s);

/* ingress.c */
Hfi1Write hfi1_rxe_write;
bool hfi1_ingress(Hfi1 *s, const WirePacket *packet);
void hfi1_drop_arrival(Hfi1 *s, const Hfi1Arrival *arrival, Hfi1Counter reason);

/* steer.c */
/* Choose the context and the type. Return false if the packet is dropped. */
bool hfi1_steer(Hfi1 *s, Hfi1Arrival *arrival);

/* receive.c */
Hfi1Write hfi1_rcv_context_write, hfi1_rcv_user_write, hfi1_rcv_array_write;
/* Return false if the packet must wait for room. */
bool hfi1_receive(Hfi1 *s, Hfi1Arrival *arrival);
void hfi1_receive_retry(Hfi1 *s);
/* The size of a receive array entry's buffer, which is 0 if it has none. */
size_t hfi1_rcv_array_buffer(Hfi1 *s, unsigned index, dma_addr_t *addr);

/* expected.c */
/* Place the payload. Return false if the header is not to be delivered. */
bool hfi1_receive_expected(Hfi1 *s, Hfi1Arrival *arrival);

/* counters.c */
extern const char *const hfi1_counter_names[HFI1_COUNTER_COUNT];

#endif
