/*
 * The least of an hfi1 driver that can move packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hfi1-driver.h"

#define ENTRY_DWORDS    32
#define EAGER_SIZE      4096

Driver *driver_open(const char *properties)
{
    g_autofree char *device = g_strconcat("hfi-sim", properties, NULL);
    Driver *d = g_new0(Driver, 1);

    d->f = function_start(device);
    return d;
}

void driver_close(Driver *d)
{
    function_stop(d->f);
    g_free(d);
}

uint64_t read_csr(Driver *d, uint64_t addr)
{
    return qtest_readq(d->f->qemu, d->f->bar.addr + addr);
}

void write_csr(Driver *d, uint64_t addr, uint64_t value)
{
    qtest_writeq(d->f->qemu, d->f->bar.addr + addr, value);
}

unsigned use_source(Driver *d, unsigned source)
{
    uint64_t map = A_CCE_INT_MAP + ROUND_DOWN(source, 8);
    uint64_t mask = A_CCE_INT_MASK + source / 64 * 8;
    unsigned vector = source % 251;

    function_use_vector(d->f, vector);
    write_csr(d, map, deposit64(read_csr(d, map), source % 8 * 8, 8, vector));
    write_csr(d, mask, read_csr(d, mask) | BIT_ULL(source % 64));
    return vector;
}

void clear_source(Driver *d, unsigned source)
{
    write_csr(d, A_CCE_INT_CLEAR + source / 64 * 8, BIT_ULL(source % 64));
}

int host_command(Driver *d, int type, uint64_t data)
{
    uint64_t reply;

    write_csr(d, A_DC_DC8051_CFG_HOST_CMD_0, data << 16 | type << 8 | 1);
    reply = read_csr(d, A_DC_DC8051_CFG_HOST_CMD_1);
    write_csr(d, A_DC_DC8051_CFG_HOST_CMD_0, 0);
    g_assert_true(FIELD_EX64(reply, DC_DC8051_CFG_HOST_CMD_1, COMPLETED));
    return FIELD_EX64(reply, DC_DC8051_CFG_HOST_CMD_1, RETURN_CODE);
}

int physical_state(Driver *d)
{
    return read_csr(d, A_DC_DC8051_STS_CUR_STATE) & 0xff;
}

int logical_state(Driver *d)
{
    return FIELD_EX64(read_csr(d, A_DCC_CFG_PORT_CONFIG), DCC_CFG_PORT_CONFIG,
                      LINK_STATE);
}

static bool has_8051_message(Driver *d)
{
    qtest_clock_step(d->f->qemu, 100 * SCALE_MS);
    return read_csr(d, A_DC_DC8051_ERR_FLG);
}

void await_8051_message(Driver *d, unsigned message)
{
    AWAIT(has_8051_message(d));
    write_csr(d, A_DC_DC8051_ERR_CLR, UINT64_MAX);
    g_assert_cmphex(read_csr(d, A_DC_DC8051_DBG_ERR_INFO_SET_BY_8051), ==,
                    message);
}

void start_receiving(Driver *d, uint64_t control)
{
    d->headers = function_alloc(d->f, HEADER_ENTRIES * ENTRY_DWORDS * 4);
    d->eager = function_alloc(d->f, EAGER_BUFFERS * EAGER_SIZE);
    d->received = 0;
    write_csr(d, RCV_CTXT(A_RCV_CTXT_CTRL), 0);
    for (int i = 0; i < EAGER_BUFFERS; i++) {
        set_rcv_array(d, i, d->eager + i * EAGER_SIZE, 1);
    }
    write_csr(d, RCV_CTXT(A_RCV_EGR_CTRL),
              FIELD_DP64(0, RCV_EGR_CTRL, EGR_CNT, 1));
    write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), d->headers);
    write_csr(d, RCV_CTXT(A_RCV_HDR_CNT), HEADER_ENTRIES / RCV_HDR_CNT_UNIT);
    write_csr(d, RCV_CTXT(A_RCV_HDR_ENT_SIZE), 4);
    write_csr(d, RCV_USER(A_RCV_HDR_HEAD), 0);
    write_csr(d, RCV_USER(A_RCV_EGR_INDEX_HEAD), 0);
    write_csr(d, RCV_CTXT(A_RCV_CTXT_CTRL), control |
              R_RCV_CTXT_CTRL_ENABLE_MASK | R_RCV_CTXT_CTRL_INTR_AVAIL_MASK);
    write_csr(d, A_RCV_BTH_QP, FIELD_DP64(0, RCV_BTH_QP, KDETH_QP, 0x80));
    write_csr(d, A_RCV_CTRL, R_RCV_CTRL_RCV_PORT_ENABLE_MASK);
}

void start_send_context(Driver *d)
{
    d->credits = function_alloc(d->f, 64);
    d->blocks_written = 0;
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CTRL), 0);
    write_csr(d, A_SEND_PIO_INIT_CTXT,
              R_SEND_PIO_INIT_CTXT_PIO_SINGLE_CTXT_INIT_MASK);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_ERR_CLEAR), UINT64_MAX);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_ERR_MASK), UINT64_MAX);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_RETURN_ADDR), d->credits);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CTRL),
              FIELD_DP64(1, SEND_CTXT_CTRL, CTXT_DEPTH, PIO_DEPTH));
}

void start_engine(Driver *d, unsigned n)
{
    Engine *engine = &d->engines[n];

    *engine = (Engine) {
        function_alloc(d->f, 16 * SDMA_ENTRIES), function_alloc(d->f, 8),
    };
    write_csr(d, SEND_DMA(n, A_SEND_DMA_BASE_ADDR), engine->ring);
    write_csr(d, SEND_DMA(n, A_SEND_DMA_HEAD_ADDR), engine->head_in_memory);
    write_csr(d, SEND_DMA(n, A_SEND_DMA_CTRL),
              R_SEND_DMA_CTRL_SDMA_CLEANUP_MASK);
    write_csr(d, SEND_DMA(n, A_SEND_DMA_ENG_ERR_CLEAR), UINT64_MAX);
    write_csr(d, SEND_DMA(n, A_SEND_DMA_LEN_GEN),
              SDMA_ENTRIES | R_SEND_DMA_LEN_GEN_GENERATION_CHECK_MASK);
    write_csr(d, SEND_DMA(n, A_SEND_DMA_CTRL),
              R_SEND_DMA_CTRL_SDMA_ENABLE_MASK |
              R_SEND_DMA_CTRL_SDMA_INT_ENABLE_MASK);
}

/* VL15 gets no credits, so the embedded manager stays silent. */
void activate(Driver *d, uint16_t lid)
{
    start_receiving(d, R_RCV_CTXT_CTRL_DONT_DROP_RHQ_FULL_MASK |
                       R_RCV_CTXT_CTRL_DONT_DROP_EGR_FULL_MASK);
    start_send_context(d);
    write_csr(d, A_SEND_CTRL, R_SEND_CTRL_SEND_ENABLE_MASK);
    write_csr(d, A_SEND_LEN_CHECK0, 0xfff);
    write_csr(d, A_DCC_CFG_PORT_CONFIG1, 0xffff0000 | lid);
    host_command(d, HCMD_CHANGE_PHY_STATE, PLS_POLLING);
    await_8051_message(d, VERIFY_CAP_FRAME);
    host_command(d, HCMD_CHANGE_PHY_STATE, PLS_LINKUP);
    await_8051_message(d, LINKUP_ACHIEVED);
    for (int state = 3; state <= 4; state++) {
        write_csr(d, A_DCC_CFG_PORT_CONFIG,
                  FIELD_DP64(0, DCC_CFG_PORT_CONFIG, LINK_STATE, state));
        g_assert_cmpint(logical_state(d), ==, state);
    }
    d->dlid = lid;
}

Driver *driver_open_active(const char *properties, uint16_t lid)
{
    Driver *d = driver_open(properties);

    activate(d, lid);
    return d;
}

size_t build_frame(Driver *d, uint8_t frame[FRAME_SIZE], uint32_t psn,
                   size_t payload)
{
    size_t len = PBC_SIZE + HEADER_SIZE + payload;
    uint8_t *lrh = frame + PBC_SIZE, *bth = lrh + 8;

    memset(frame, 0, FRAME_SIZE);
    stq_le_p(frame, len / 4);
    lrh[1] = 2;
    stw_be_p(lrh + 2, d->dlid);
    stw_be_p(lrh + 4, (HEADER_SIZE + payload) / 4 + 1);
    bth[0] = 0x04;
    stl_be_p(bth + 4, 2);
    stl_be_p(bth + 8, psn);
    for (size_t i = 0; i < payload; i++) {
        lrh[HEADER_SIZE + i] = psn + i + i / 256;
    }
    return len;
}

void send_frame_by_pio(Driver *d, const uint8_t *frame, size_t len)
{
    for (size_t at = 0; at < len; at += PIO_BLOCK_SIZE) {
        qtest_bufwrite(d->f->qemu, d->f->bar.addr + TXE_PIO_SEND +
                       (at ? 0 : SOP_DISTANCE) +
                       d->blocks_written++ % PIO_DEPTH * PIO_BLOCK_SIZE,
                       frame + at, PIO_BLOCK_SIZE);
    }
}

void send_by_pio(Driver *d, uint32_t psn, size_t payload)
{
    uint8_t frame[FRAME_SIZE];

    send_frame_by_pio(d, frame, build_frame(d, frame, psn, payload));
}

void queue_descriptor(Driver *d, unsigned n, uint64_t addr, size_t len,
                      uint64_t flags)
{
    Engine *engine = &d->engines[n];
    uint64_t entry = engine->ring + engine->queued % SDMA_ENTRIES * 16;

    qtest_writeq(d->f->qemu, entry,
                 FIELD_DP64(addr | flags, SDMA_DESC0, BYTE_COUNT, len));
    qtest_writeq(d->f->qemu, entry + 8,
                 FIELD_DP64(R_SDMA_DESC1_HEAD_TO_HOST_MASK, SDMA_DESC1,
                            GENERATION, engine->queued / SDMA_ENTRIES % 4));
    write_csr(d, SEND_DMA(n, A_SEND_DMA_TAIL), ++engine->queued % SDMA_ENTRIES);
}

void send_by_sdma(Driver *d, unsigned n, uint32_t psn, size_t payload)
{
    uint8_t frame[FRAME_SIZE];
    size_t len = build_frame(d, frame, psn, payload);
    uint64_t addr = function_alloc(d->f, len + 1) + 1;

    qtest_bufwrite(d->f->qemu, addr, frame, len);
    queue_descriptor(d, n, addr, 13, R_SDMA_DESC0_FIRST_DESC_MASK);
    queue_descriptor(d, n, addr + 13, len - 14, 0);
    queue_descriptor(d, n, addr + len - 1, 1, R_SDMA_DESC0_LAST_DESC_MASK);
}

static uint64_t next_entry(Driver *d)
{
    return d->headers + d->received % HEADER_ENTRIES * ENTRY_DWORDS * 4;
}

static uint64_t await_flags(Driver *d)
{
    uint64_t addr = next_entry(d) + ENTRY_DWORDS * 4 - 8;

    AWAIT(FIELD_EX64(qtest_readq(d->f->qemu, addr), RHF, RCV_SEQ) ==
          d->received % RHF_MAX_SEQ + 1);
    return qtest_readq(d->f->qemu, addr);
}

static void free_entry(Driver *d)
{
    write_csr(d, RCV_USER(A_RCV_HDR_HEAD),
              ++d->received % HEADER_ENTRIES * ENTRY_DWORDS);
}

uint64_t expect_packet(Driver *d, uint32_t psn, size_t payload)
{
    QTestState *qemu = d->f->qemu;
    uint64_t entry = next_entry(d), flags = await_flags(d);
    uint8_t frame[FRAME_SIZE], packet[FRAME_SIZE];
    size_t len = HEADER_SIZE;

    g_assert_cmpuint(FIELD_EX64(flags, RHF, PKT_LEN), ==,
                     (HEADER_SIZE + payload) / 4 + 1);
    qtest_bufread(qemu, entry + 4 * FIELD_EX64(flags, RHF, HDRQ_OFFSET), packet,
                  HEADER_SIZE);
    g_assert_cmpint(FIELD_EX64(flags, RHF, USE_EGR_BFR), ==,
                    payload && !FIELD_EX64(flags, RHF, TID_ERR));
    if (FIELD_EX64(flags, RHF, USE_EGR_BFR)) {
        unsigned index = FIELD_EX64(flags, RHF, EGR_INDEX);

        qtest_bufread(qemu, d->eager + index * EAGER_SIZE + RCV_BUF_BLOCK_SIZE *
                      FIELD_EX64(flags, RHF, EGR_OFFSET), packet + len,
                      payload);
        len += payload;
        write_csr(d, RCV_USER(A_RCV_EGR_INDEX_HEAD), index);
    }
    build_frame(d, frame, psn, payload);
    g_assert_cmpmem(packet, len, frame + PBC_SIZE, len);
    free_entry(d);
    return flags;
}

uint64_t take_header(Driver *d)
{
    uint64_t flags = await_flags(d);

    free_entry(d);
    return flags;
}

uint64_t returned_credits(Driver *d)
{
    /* PIO stores are posted, and any read makes them land. */
    read_csr(d, A_CCE_REVISION);
    return qtest_readq(d->f->qemu, d->credits);
}

void expect_context_error(Driver *d, uint64_t error)
{
    g_assert_cmphex(read_csr(d, SEND_CTXT(A_SEND_CTXT_ERR_STATUS)), ==, error);
    g_assert_cmphex(read_csr(d, SEND_CTXT(A_SEND_CTXT_STATUS)), ==,
                    R_SEND_CTXT_STATUS_CTXT_HALTED_MASK);
    g_assert_true(FIELD_EX64(returned_credits(d), CR, STATUS));
    start_send_context(d);
    send_by_pio(d, 99, 8);
    expect_packet(d, 99, 8);
}

void expect_engine_error(Driver *d, unsigned n, uint64_t error)
{
    AWAIT(read_csr(d, SEND_DMA(n, A_SEND_DMA_ENG_ERR_STATUS)));
    g_assert_cmphex(read_csr(d, SEND_DMA(n, A_SEND_DMA_ENG_ERR_STATUS)), ==,
                    error);
    g_assert_cmphex(read_csr(d, SEND_DMA(n, A_SEND_DMA_STATUS)), ==,
                    R_SEND_DMA_STATUS_ENG_HALTED_MASK);
    start_engine(d, n);
    send_by_sdma(d, n, 2, 64);
    expect_packet(d, 2, 64);
}

void set_rcv_array(Driver *d, unsigned index, uint64_t addr, unsigned order)
{
    write_csr(d, A_RCV_ARRAY + 8 * index, R_RCV_ARRAY_RT_WRITE_ENABLE_MASK |
              FIELD_DP64(addr >> 12 & R_RCV_ARRAY_RT_ADDR_MASK, RCV_ARRAY,
                         RT_BUF_SIZE, order));
}

void start_expecting(Driver *d)
{
    write_csr(d, RCV_CTXT(A_RCV_HDR_SIZE), KDETH_SIZE / 4);
    write_csr(d, RCV_CTXT(A_RCV_TID_CTRL),
              FIELD_DP64(EAGER_BUFFERS / RCV_ARRAY_GROUP, RCV_TID_CTRL,
                         TID_PAIR_CNT, 1));
}

void send_kdeth(Driver *d, unsigned flow, uint32_t psn, uint64_t kdeth,
                uint8_t fill, size_t len)
{
    uint8_t frame[FRAME_SIZE];
    size_t size = build_frame(d, frame, psn, KDETH_SIZE + len);

    stl_be_p(frame + FRAME_QP, FIELD_DP32(0x800000, KDETH_QP, FLOW, flow));
    stq_le_p(frame + PBC_SIZE + HEADER_SIZE, kdeth);
    memset(frame + size - len, fill, len);
    send_frame_by_pio(d, frame, size);
}

bool memory_is_all(Driver *d, uint64_t addr, uint8_t fill, size_t len)
{
    g_autofree uint8_t *data = g_malloc(len);

    qtest_bufread(d->f->qemu, addr, data, len);
    return data[0] == fill && !memcmp(data, data + 1, len - 1);
}
