/*
 * hfi1 under a broken driver: it fails as hardware does, and then works again
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hfi1-driver.h"

#define FIRST   R_SDMA_DESC0_FIRST_DESC_MASK
#define LAST    R_SDMA_DESC0_LAST_DESC_MASK

#define RAM_END         (256 * MiB)
#define PAGE            (4 * KiB)
#define NOBODY          9       /* a LID */
#define HEADER_BYTES    128     /* of an entry */
#define HOLD_WHEN_FULL  (R_RCV_CTXT_CTRL_DONT_DROP_RHQ_FULL_MASK | \
                         R_RCV_CTXT_CTRL_DONT_DROP_EGR_FULL_MASK)
#define FIRST_TID       BIT_ULL(R_KDETH_TIDCTRL_SHIFT)

#define LARGEST_PIO_RING        1024
#define LARGEST_SDMA_RING       65472
#define LARGEST_HEADER_QUEUE    16352
#define MOST_EAGER_BUFFERS      2048

static void expect_count(Driver *d, const char *name, uint64_t value)
{
    g_assert_cmpuint(function_counter(d->f, name), ==, value);
}

static void expect_to_work(Driver *d)
{
    uint64_t errors = function_counter(d->f, "guest-errors");

    /* An address that has wrapped, or was never set, is in the first pages. */
    g_assert_true(memory_is_all(d, 0, 0, 2 * PAGE));
    start_send_context(d);
    start_engine(d, 0);
    send_by_pio(d, 77, 200);
    expect_packet(d, 77, 200);
    send_by_sdma(d, 0, 78, 2000);
    expect_packet(d, 78, 2000);
    expect_count(d, "guest-errors", errors);
}

static void restart_and_expect_to_work(Driver *d)
{
    start_receiving(d, HOLD_WHEN_FULL);
    expect_to_work(d);
}

static uint64_t engine_head(Driver *d, unsigned n)
{
    return read_csr(d, SEND_DMA(n, A_SEND_DMA_HEAD));
}

/* Return a descriptor's first word, for a whole packet to @dlid. */
static uint64_t place_packet(Driver *d, uint16_t dlid, size_t payload)
{
    uint8_t frame[FRAME_SIZE];
    size_t len = build_frame(d, frame, 1, payload);
    uint64_t addr = function_alloc(d->f, len);

    stw_be_p(frame + PBC_SIZE + 2, dlid);
    qtest_bufwrite(d->f->qemu, addr, frame, len);
    return FIELD_DP64(addr | FIRST | LAST, SDMA_DESC0, BYTE_COUNT, len);
}

/* Give engine 0 the largest ring, which starts with @count of @descriptor. */
static uint64_t fill_largest_ring(Driver *d, uint64_t descriptor, int count)
{
    uint64_t ring = function_alloc(d->f, 16 * LARGEST_SDMA_RING);
    g_autofree uint64_t *words = g_new0(uint64_t, 2 * count);

    for (int i = 0; i < count; i++) {
        words[2 * i] = cpu_to_le64(descriptor);
    }
    qtest_bufwrite(d->f->qemu, ring, words, 16 * count);
    start_engine(d, 0);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_BASE_ADDR), ring);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_LEN_GEN),
              R_SEND_DMA_LEN_GEN_LENGTH_MASK);
    return ring;
}

/* Five packets wait for room in the header queue. */
static void hold_packets(Driver *d)
{
    uint64_t holds = function_counter(d->f, "rx-holds");

    for (int psn = 0; psn < HEADER_ENTRIES - 1 + 5; psn++) {
        send_by_pio(d, psn, 0);
    }
    AWAIT(function_counter(d->f, "rx-holds") > holds);
}

static void ring_every_doorbell(Driver *d)
{
    uint8_t frame[FRAME_SIZE];

    build_frame(d, frame, 1, 0);
    write_csr(d, A_SEND_CTRL, R_SEND_CTRL_SEND_ENABLE_MASK);
    for (int n = 0; n < HFI1_CONTEXTS; n++) {
        qtest_bufwrite(d->f->qemu, d->f->bar.addr + TXE_PIO_SEND +
                       SOP_DISTANCE + n * PIO_CONTEXT_SIZE, frame,
                       PIO_BLOCK_SIZE);
        write_csr(d, SEND_CTXT(n * SEND_CTXT_STRIDE + A_SEND_CTXT_CREDIT_FORCE),
                  1);
        write_csr(d, RCV_USER(n * RCV_USER_STRIDE + A_RCV_HDR_HEAD), 32);
    }
    for (int n = 0; n < HFI1_SDMA_ENGINES; n++) {
        write_csr(d, SEND_DMA(n, A_SEND_DMA_CTRL),
                  R_SEND_DMA_CTRL_SDMA_ENABLE_MASK);
        write_csr(d, SEND_DMA(n, A_SEND_DMA_TAIL), 6);
    }
    settle();
    for (int n = 0; n < HFI1_SDMA_ENGINES; n++) {
        g_assert_cmphex(read_csr(d, SEND_DMA(n, A_SEND_DMA_STATUS)), ==,
                        R_SEND_DMA_STATUS_ENG_HALTED_MASK);
        g_assert_cmpuint(engine_head(d, n), ==, 0);
    }
    expect_count(d, "sdma-errors", 0);
}

static void test_doorbells(void)
{
    g_autoptr(Driver) d = driver_open("");

    /* A credit return of 0 would not show in zeroed memory. */
    qtest_memset(d->f->qemu, 0, 0xee, PAGE);
    ring_every_doorbell(d);
    expect_count(d, "tx-bytes", 0);
    g_assert_true(memory_is_all(d, 0, 0xee, PAGE));
    qtest_memset(d->f->qemu, 0, 0, PAGE);
    activate(d, 1);
    expect_to_work(d);

    function_reset(d->f);
    qtest_memset(d->f->qemu, d->credits, 0xee, 64);
    ring_every_doorbell(d);
    expect_count(d, "tx-pio-packets", 1);
    expect_count(d, "tx-sdma-packets", 1);
    g_assert_true(memory_is_all(d, d->credits, 0xee, 64));
    activate(d, 1);
    expect_to_work(d);
}

static void test_empty_rings(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    write_csr(d, SEND_CTXT(A_SEND_CTXT_CTRL), 0);
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CTRL),
              R_SEND_CTXT_CTRL_CTXT_ENABLE_MASK);
    send_by_pio(d, 1, 0);
    expect_count(d, "guest-errors", 1);
    expect_count(d, "tx-pio-packets", 0);
    start_send_context(d);

    start_engine(d, 0);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_LEN_GEN), 0);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), 1);
    expect_engine_error(d, 0, SDMA_ERROR(TAIL_OUT_OF_BOUNDS));

    start_receiving(d, 0);
    write_csr(d, RCV_CTXT(A_RCV_EGR_CTRL), 0);
    send_by_pio(d, 2, 64);
    g_assert_true(FIELD_EX64(expect_packet(d, 2, 64), RHF, TID_ERR));
    set_rcv_array(d, 0, d->eager, 1);
    send_kdeth(d, 0, 3, FIRST_TID, 0xaa, 64);
    g_assert_true(FIELD_EX64(take_header(d), RHF, TID_ERR));
    expect_count(d, "drop-rx-buffer", 2);
    g_assert_true(memory_is_all(d, d->eager, 0, PAGE));

    /* Entries of no size, of a size too small, and of one with no meaning. */
    start_receiving(d, 0);
    for (int i = 0; i < 3; i++) {
        static const int sizes[] = { 0, 1, 7 };

        write_csr(d, RCV_CTXT(A_RCV_HDR_ENT_SIZE), sizes[i]);
        send_by_pio(d, 4, 0);
        AWAIT_COUNTER(d->f, "drop-rx-context", i + 1);
    }
    g_assert_true(memory_is_all(d, d->headers, 0, PAGE));
    restart_and_expect_to_work(d);
}

/* The most that one store can send is its ring, when it fills the first gap. */
static void test_largest_pio_ring(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    g_autofree uint8_t *blocks = g_malloc(PIO_CONTEXT_SIZE);
    unsigned n = HFI1_CONTEXTS - 1;
    uint64_t regs = SEND_CTXT(n * SEND_CTXT_STRIDE);
    uint64_t ring = d->f->bar.addr + TXE_PIO_SEND + SOP_DISTANCE +
                    n * PIO_CONTEXT_SIZE;
    uint64_t credits = function_alloc(d->f, 64);
    uint8_t frame[FRAME_SIZE];

    write_csr(d, regs + A_SEND_CTXT_CREDIT_RETURN_ADDR, credits);
    for (int depth = LARGEST_PIO_RING + 1; depth >= LARGEST_PIO_RING; depth--) {
        write_csr(d, regs + A_SEND_CTXT_CTRL,
                  FIELD_DP64(1, SEND_CTXT_CTRL, CTXT_DEPTH, depth));
        expect_count(d, "guest-errors", 1);
    }
    d->dlid = NOBODY;
    build_frame(d, frame, 1, 0);
    d->dlid = 1;
    for (int i = 0; i < LARGEST_PIO_RING; i++) {
        memcpy(blocks + i * PIO_BLOCK_SIZE, frame, PIO_BLOCK_SIZE);
    }
    qtest_bufwrite(d->f->qemu, ring + 8, blocks + 8, PIO_CONTEXT_SIZE - 8);
    expect_count(d, "tx-pio-packets", 0);
    qtest_bufwrite(d->f->qemu, ring, blocks, 8);
    AWAIT_COUNTER(d->f, "drop-no-route", LARGEST_PIO_RING);
    g_assert_cmpuint(qtest_readq(d->f->qemu, credits + 8 * (n % 8)), ==,
                     LARGEST_PIO_RING);
    expect_to_work(d);
}

static void test_largest_sdma_ring(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    fill_largest_ring(d, place_packet(d, NOBODY, 0), LARGEST_SDMA_RING);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), LARGEST_SDMA_RING - 1);
    AWAIT_COUNTER(d->f, "drop-no-route", LARGEST_SDMA_RING - 1);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), 1);
    AWAIT_COUNTER(d->f, "drop-no-route", LARGEST_SDMA_RING + 1);
    g_assert_cmpuint(engine_head(d, 0), ==, 1);

    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), UINT64_MAX);
    expect_engine_error(d, 0, SDMA_ERROR(TAIL_OUT_OF_BOUNDS));
}

/* A longer queue would have entries that the head register cannot name. */
static void test_largest_header_queue(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t size = LARGEST_HEADER_QUEUE * HEADER_BYTES;
    uint64_t queue = function_alloc(d->f, size + PAGE);

    start_receiving(d, 0);
    write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), queue);
    write_csr(d, RCV_CTXT(A_RCV_HDR_CNT), UINT64_MAX);
    fill_largest_ring(d, place_packet(d, 1, 0), LARGEST_HEADER_QUEUE + 2);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), LARGEST_HEADER_QUEUE + 2);
    AWAIT_COUNTER(d->f, "rx-packets", LARGEST_HEADER_QUEUE + 2);
    expect_count(d, "drop-rx-header-queue-full", 3);
    g_assert_true(memory_is_all(d, queue + size, 0, PAGE));
    restart_and_expect_to_work(d);
}

static void test_most_eager_buffers(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t queue = function_alloc(d->f, LARGEST_HEADER_QUEUE * HEADER_BYTES);
    uint64_t entries[2 * MOST_EAGER_BUFFERS], largest;

    start_receiving(d, R_RCV_CTXT_CTRL_ONE_PACKET_PER_EGR_BUFFER_MASK);
    largest = read_csr(d, A_RCV_ARRAY) | R_RCV_ARRAY_RT_BUF_SIZE_MASK;
    for (int i = 0; i < ARRAY_SIZE(entries); i++) {
        entries[i] = cpu_to_le64(largest);
    }
    qtest_bufwrite(d->f->qemu, d->f->bar.addr + A_RCV_ARRAY, entries,
                   sizeof(entries));
    write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), queue);
    write_csr(d, RCV_CTXT(A_RCV_HDR_CNT), UINT64_MAX);
    write_csr(d, RCV_CTXT(A_RCV_EGR_CTRL), R_RCV_EGR_CTRL_EGR_CNT_MASK);
    fill_largest_ring(d, place_packet(d, 1, 64), MOST_EAGER_BUFFERS + 3);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), MOST_EAGER_BUFFERS + 3);
    AWAIT_COUNTER(d->f, "rx-packets", MOST_EAGER_BUFFERS + 3);
    expect_count(d, "drop-rx-eager-full", 3);

    /* The largest base and TID name an entry past the end of the array. */
    start_receiving(d, 0);
    write_csr(d, RCV_CTXT(A_RCV_TID_CTRL), UINT64_MAX);
    send_kdeth(d, 0, 1, FIRST_TID | R_KDETH_TID_MASK, 0xaa, 64);
    g_assert_true(FIELD_EX64(take_header(d), RHF, TID_ERR));
    expect_to_work(d);
}

/*
 * Packets are received only between passes. The first of a long ring lands on
 * a later descriptor, which must not have been fetched by then.
 */
static void test_bounded_pass(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t ring = fill_largest_ring(d, place_packet(d, NOBODY, 0), 1000);

    qtest_writeq(d->f->qemu, ring, place_packet(d, 1, 16));
    set_rcv_array(d, 0, ring + PAGE, 1);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), 1000);
    AWAIT(function_counter(d->f, "sdma-errors") || engine_head(d, 0) == 1000);
    g_assert_cmpuint(engine_head(d, 0), ==, PAGE / 16);
    start_receiving(d, 0);
    expect_engine_error(d, 0, SDMA_ERROR(FIRST_DESC));
}

static void test_endless_packet(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    /* Descriptors of no length, none of which is the last. */
    qtest_writeq(d->f->qemu, fill_largest_ring(d, 0, 1), FIRST);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), LARGEST_SDMA_RING - 1);
    expect_engine_error(d, 0, SDMA_ERROR(PACKET_DESC_OVERFLOW));
}

static void test_bad_send_addresses(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_engine(d, 0);
    for (int i = 0; i < BAD_ADDRESSES; i++) {
        uint64_t bad = function_bad_address(d->f, i);
        uint64_t errors = function_counter(d->f, "guest-errors");
        uint64_t status;

        write_csr(d, SEND_DMA(0, A_SEND_DMA_BASE_ADDR), bad);
        write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), d->engines[0].queued + 1);
        expect_engine_error(d, 0, SDMA_ERROR(MEM_READ));

        queue_descriptor(d, 0, bad & R_SDMA_DESC0_PHY_ADDR_MASK, 2 * PAGE,
                         FIRST | LAST);
        expect_engine_error(d, 0, SDMA_ERROR(MEM_READ));

        /* With nowhere to report progress, packets still go. */
        write_csr(d, SEND_DMA(0, A_SEND_DMA_HEAD_ADDR), bad + PAGE - 4);
        send_by_sdma(d, 0, 1, 64);
        expect_packet(d, 1, 64);
        g_assert_cmpuint(engine_head(d, 0), ==, d->engines[0].queued);

        start_send_context(d);
        write_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_RETURN_ADDR), bad);
        send_by_pio(d, 2, 0);
        expect_packet(d, 2, 0);
        status = read_csr(d, SEND_CTXT(A_SEND_CTXT_CREDIT_STATUS));
        g_assert_cmpuint(FIELD_EX64(status, SEND_CTXT_CREDIT_STATUS,
                                    CURRENT_FREE_COUNTER), ==, 1);
        expect_count(d, "guest-errors", errors + 4);
        expect_to_work(d);
    }
}

static void test_bad_receive_addresses(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_expecting(d);
    for (int i = 0; i < BAD_ADDRESSES; i++) {
        uint64_t bad = function_bad_address(d->f, i);

        write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), bad);
        send_by_pio(d, 1, 0);
        AWAIT_COUNTER(d->f, "drop-rx-dma", 3 * i + 1);

        start_receiving(d, 0);
        set_rcv_array(d, 0, bad, 1);
        send_by_pio(d, 2, 64);
        set_rcv_array(d, EAGER_BUFFERS, bad, 1);
        send_kdeth(d, 0, 3, FIRST_TID, 0xaa, 64);
        AWAIT_COUNTER(d->f, "drop-rx-dma", 3 * i + 3);
        g_assert_true(memory_is_all(d, d->headers, 0, PAGE));

        /* Once as the context starts, and once for the packet. */
        write_csr(d, RCV_CTXT(A_RCV_HDR_TAIL_ADDR), bad + PAGE - 4);
        start_receiving(d, R_RCV_CTXT_CTRL_TAIL_UPD_MASK);
        send_by_pio(d, 4, 64);
        expect_packet(d, 4, 64);
        expect_count(d, "guest-errors", 5 * (i + 1));
        restart_and_expect_to_work(d);
    }
}

/* The base is below the last address, and the entry in use is beyond it. */
static void test_wrapping_rings(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t descriptor = place_packet(d, 1, 0);

    start_engine(d, 0);
    send_by_sdma(d, 0, 1, 64);
    expect_packet(d, 1, 64);
    qtest_writeq(d->f->qemu, 0, descriptor);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_BASE_ADDR), -3 * 16);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_TAIL), 4);
    AWAIT(function_counter(d->f, "sdma-errors") || engine_head(d, 0) == 4);
    g_assert_cmpuint(engine_head(d, 0), ==, 3);
    expect_engine_error(d, 0, SDMA_ERROR(MEM_READ));
    qtest_writeq(d->f->qemu, 0, 0);

    write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), -HEADER_BYTES);
    send_by_pio(d, 3, 0);
    AWAIT_COUNTER(d->f, "rx-packets", 3);
    expect_count(d, "drop-rx-dma", 1);
    restart_and_expect_to_work(d);
}

static void test_end_of_ram(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    start_engine(d, 0);
    queue_descriptor(d, 0, RAM_END - 32, 64, FIRST | LAST);
    expect_engine_error(d, 0, SDMA_ERROR(MEM_READ));

    start_expecting(d);
    set_rcv_array(d, EAGER_BUFFERS, RAM_END - PAGE, 2);
    send_kdeth(d, 0, 1, FIELD_DP64(FIRST_TID, KDETH, OFFSET, (PAGE - 32) / 4),
               0xaa, 64);
    AWAIT_COUNTER(d->f, "drop-rx-dma", 1);

    /* The header fits, and its flags do not. */
    start_receiving(d, 0);
    write_csr(d, RCV_CTXT(A_RCV_HDR_ADDR), RAM_END - HEADER_BYTES + 8);
    send_by_pio(d, 2, 0);
    AWAIT_COUNTER(d->f, "drop-rx-dma", 2);
    g_assert_cmpuint(read_csr(d, RCV_USER(A_RCV_HDR_TAIL)), ==, 0);
    restart_and_expect_to_work(d);
}

static void test_bad_pio(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t ring = d->f->bar.addr + TXE_PIO_SEND;
    uint8_t frame[FRAME_SIZE];

    qtest_writeq(d->f->qemu, ring + PIO_DEPTH * PIO_BLOCK_SIZE, 1);
    expect_context_error(d, PIO_ERROR(WRITE_OUT_OF_BOUNDS));
    qtest_writew(d->f->qemu, ring, 1);
    expect_context_error(d, PIO_ERROR(WRITE_CROSSES_BOUNDARY));

    for (int i = 0; i < 3; i++) {
        static const int lengths[] = { 0, 1, R_PBC_LENGTH_DWS_MASK };

        build_frame(d, frame, 1, 0);
        stq_le_p(frame, lengths[i]);
        send_frame_by_pio(d, frame, PIO_BLOCK_SIZE);
        expect_context_error(d, PIO_ERROR(WRITE_OUT_OF_BOUNDS));
    }

    /* A start inside a packet, and a packet with no start. */
    build_frame(d, frame, 1, PIO_BLOCK_SIZE);
    send_frame_by_pio(d, frame, PIO_BLOCK_SIZE);
    send_frame_by_pio(d, frame, PIO_BLOCK_SIZE);
    expect_context_error(d, PIO_ERROR(INCONSISTENT_SOP));
    qtest_bufwrite(d->f->qemu, ring + d->blocks_written * PIO_BLOCK_SIZE, frame,
                   PIO_BLOCK_SIZE);
    expect_context_error(d, PIO_ERROR(INCONSISTENT_SOP));

    expect_count(d, "pio-halts", 7);
    g_assert_cmphex(read_csr(d, TXE_PIO_SEND), ==, 0);
}

static void test_senders_disabled(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint8_t frame[FRAME_SIZE];

    /* Each sender has a whole packet and the start of another. */
    function_set_faults(d->f, "stall");
    send_by_pio(d, 1, 64);
    build_frame(d, frame, 2, 64);
    send_frame_by_pio(d, frame, PIO_BLOCK_SIZE);
    for (int n = 0; n < 3; n++) {
        start_engine(d, n);
        send_by_sdma(d, n, 3, 64);
        queue_descriptor(d, n, d->eager, 8, FIRST);
    }
    write_csr(d, SEND_CTXT(A_SEND_CTXT_CTRL), 0);
    write_csr(d, SEND_DMA(0, A_SEND_DMA_CTRL), 0);
    write_csr(d, SEND_DMA(1, A_SEND_DMA_CTRL), R_SEND_DMA_CTRL_SDMA_HALT_MASK |
              R_SEND_DMA_CTRL_SDMA_ENABLE_MASK);
    write_csr(d, SEND_DMA(2, A_SEND_DMA_CTRL),
              R_SEND_DMA_CTRL_SDMA_CLEANUP_MASK |
              R_SEND_DMA_CTRL_SDMA_ENABLE_MASK);
    function_set_faults(d->f, "");
    settle();

    expect_count(d, "tx-bytes", 0);
    g_assert_cmphex(returned_credits(d), ==, 0);
    g_assert_cmphex(read_csr(d, SEND_DMA(2, A_SEND_DMA_STATUS)), ==,
                    R_SEND_DMA_STATUS_ENG_HALTED_MASK |
                    R_SEND_DMA_STATUS_ENG_CLEANED_UP_MASK);
    expect_engine_error(d, 1, SDMA_ERROR(HALT));
    expect_to_work(d);
}

static void test_receiver_disabled(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    hold_packets(d);
    qtest_memset(d->f->qemu, d->headers, 0, PAGE);
    write_csr(d, RCV_CTXT(A_RCV_CTXT_CTRL), 0);
    write_csr(d, RCV_USER(A_RCV_HDR_HEAD), 16 * HEADER_BYTES / 4);
    AWAIT_COUNTER(d->f, "drop-rx-context", 5);
    g_assert_true(memory_is_all(d, d->headers, 0, PAGE));
    restart_and_expect_to_work(d);

    start_receiving(d, HOLD_WHEN_FULL);
    hold_packets(d);
    qtest_memset(d->f->qemu, d->headers, 0, PAGE);
    function_reset(d->f);
    AWAIT_COUNTER(d->f, "drop-rx-port-state", 5);
    g_assert_true(memory_is_all(d, d->headers, 0, PAGE));
    activate(d, 1);
    expect_to_work(d);
}

static void test_header_queue_shrunk(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);

    for (int psn = 0; psn < HEADER_ENTRIES / 2; psn++) {
        send_by_pio(d, psn, 0);
        expect_packet(d, psn, 0);
    }
    /* With entries of half the size, the tail is at the queue's end. */
    write_csr(d, RCV_CTXT(A_RCV_HDR_ENT_SIZE), 2);
    send_by_pio(d, 99, 0);
    AWAIT_COUNTER(d->f, "rx-packets", HEADER_ENTRIES / 2 + 1);
    g_assert_true(memory_is_all(d, d->headers + PAGE / 2, 0, PAGE / 2));
    expect_count(d, "drop-rx-context", 1);
    restart_and_expect_to_work(d);
}

static void test_buffers_withdrawn(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t buffer = function_alloc(d->f, PAGE);

    start_expecting(d);
    set_rcv_array(d, EAGER_BUFFERS, buffer, 1);
    send_kdeth(d, 0, 1, FIRST_TID, 0xaa, 64);
    g_assert_false(FIELD_EX64(take_header(d), RHF, TID_ERR));
    set_rcv_array(d, EAGER_BUFFERS, buffer, 0);
    send_kdeth(d, 0, 2, FIRST_TID, 0xbb, 64);
    g_assert_true(FIELD_EX64(take_header(d), RHF, TID_ERR));
    g_assert_true(memory_is_all(d, buffer, 0xaa, 64));

    send_by_pio(d, 3, 64);
    expect_packet(d, 3, 64);
    for (int i = 0; i < EAGER_BUFFERS; i++) {
        set_rcv_array(d, i, d->eager + i * PAGE, 0);
    }
    send_by_pio(d, 4, 64);
    g_assert_true(FIELD_EX64(expect_packet(d, 4, 64), RHF, TID_ERR));
    g_assert_true(memory_is_all(d, d->eager + 64, 0, 2 * PAGE));
    g_assert_cmpuint(read_csr(d, A_RCV_TID_VALID_ERR_CNT), ==, 2);
    restart_and_expect_to_work(d);
}

static void test_bus_master_off(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t packet = place_packet(d, 1, 64) & R_SDMA_DESC0_PHY_ADDR_MASK;
    uint64_t last = d->headers + (HEADER_ENTRIES - 1) * HEADER_BYTES;

    /* In the middle of a packet going out, and of a stream coming in. */
    hold_packets(d);
    start_engine(d, 0);
    queue_descriptor(d, 0, packet, PBC_SIZE + HEADER_SIZE, FIRST);
    read_csr(d, A_CCE_REVISION);
    function_set_bus_master(d->f, false);
    queue_descriptor(d, 0, packet + PBC_SIZE + HEADER_SIZE, 64, LAST);
    write_csr(d, RCV_USER(A_RCV_HDR_HEAD), 16 * HEADER_BYTES / 4);
    AWAIT_COUNTER(d->f, "drop-rx-dma", 5);
    AWAIT_COUNTER(d->f, "sdma-errors", 1);
    expect_count(d, "tx-sdma-packets", 0);
    g_assert_true(memory_is_all(d, last, 0, HEADER_BYTES));

    function_set_bus_master(d->f, true);
    start_receiving(d, 0);
    expect_engine_error(d, 0, SDMA_ERROR(MEM_READ));
    expect_to_work(d);
}

/* The message is a PIO store, which halts the context and so sends another. */
static void test_vector_at_own_bar(void)
{
    g_autoptr(Driver) d = driver_open_active("", 1);
    uint64_t past_ring = d->f->bar.addr + TXE_PIO_SEND +
                         PIO_DEPTH * PIO_BLOCK_SIZE;
    unsigned error = use_source(d, IS_SENDCTXT_ERR_START);
    unsigned arrival = use_source(d, IS_RCVAVAIL_START);

    qpci_io_writel(d->f->pci, d->f->bar, HFI1_MSIX_TABLE + 16 * arrival,
                   past_ring);
    start_engine(d, 0);
    send_by_sdma(d, 0, 1, 64);
    /* First, or a register access could send it, and QEMU would refuse that. */
    AWAIT(function_interrupted(d->f, error));
    expect_packet(d, 1, 64);
    expect_context_error(d, PIO_ERROR(WRITE_OUT_OF_BOUNDS));
}

static const struct {
    uint64_t base, size;
} register_blocks[] = {
    { 0, 0x1000 },
    { A_CCE_INT_MAP, 0x700 },
    { MISC_BASE, 0x3000 },
    { DCC_BASE, 0x3000 },
    { RXE_BASE, 0x1000 },
    { RCV_CTXT_BASE, HFI1_CONTEXTS * RCV_CTXT_STRIDE },
    { A_RCV_ARRAY + 8 * HFI1_RCV_ARRAY_ENTRIES - 0x1000, 0x1000 },
    { RCV_USER_BASE + (HFI1_CONTEXTS - 1) * RCV_USER_STRIDE, RCV_USER_STRIDE },
    { TXE_BASE, 0x1000 },
    { SEND_CTXT_BASE, HFI1_CONTEXTS * SEND_CTXT_STRIDE },
    { SEND_DMA_BASE, HFI1_SDMA_ENGINES * SEND_DMA_STRIDE },
};

static GByteArray *read_registers(Driver *d)
{
    GByteArray *all = g_byte_array_new();

    for (int i = 0; i < ARRAY_SIZE(register_blocks); i++) {
        size_t size = register_blocks[i].size;

        g_byte_array_set_size(all, all->len + size);
        qtest_bufread(d->f->qemu, d->f->bar.addr + register_blocks[i].base,
                      all->data + all->len - size, size);
    }
    return all;
}

/* The two resets with which the driver starts leave nothing behind. */
static void test_every_register(void)
{
    g_autoptr(Driver) d = driver_open("");
    g_autoptr(GByteArray) fresh = read_registers(d);

    for (int fill = 0x55; fill <= 0xff; fill += 0x55) {
        g_autoptr(GByteArray) after = NULL;

        activate(d, 1);
        expect_to_work(d);
        for (int i = ARRAY_SIZE(register_blocks) - 1; i >= 0; i--) {
            qtest_memset(d->f->qemu, d->f->bar.addr + register_blocks[i].base,
                         fill, register_blocks[i].size);
        }
        write_csr(d, A_CCE_DC_CTRL, R_CCE_DC_CTRL_DC_RESET_MASK);
        function_reset(d->f);
        after = read_registers(d);
        g_assert_cmpmem(after->data, after->len, fresh->data, fresh->len);
    }
    activate(d, 1);
    expect_to_work(d);
}

void add_hostile_tests(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {
        { "doorbells", test_doorbells },
        { "empty-rings", test_empty_rings },
        { "largest-pio-ring", test_largest_pio_ring },
        { "largest-sdma-ring", test_largest_sdma_ring },
        { "largest-header-queue", test_largest_header_queue },
        { "most-eager-buffers", test_most_eager_buffers },
        { "bounded-pass", test_bounded_pass },
        { "endless-packet", test_endless_packet },
        { "bad-send-addresses", test_bad_send_addresses },
        { "bad-receive-addresses", test_bad_receive_addresses },
        { "wrapping-rings", test_wrapping_rings },
        { "end-of-ram", test_end_of_ram },
        { "bad-pio", test_bad_pio },
        { "senders-disabled", test_senders_disabled },
        { "receiver-disabled", test_receiver_disabled },
        { "header-queue-shrunk", test_header_queue_shrunk },
        { "buffers-withdrawn", test_buffers_withdrawn },
        { "bus-master-off", test_bus_master_off },
        { "vector-at-own-bar", test_vector_at_own_bar },
        { "every-register", test_every_register },
    };

    for (int i = 0; i < ARRAY_SIZE(tests); i++) {
        g_autofree char *path = g_strconcat("/hfi1/hostile/", tests[i].name,
                                            NULL);

        qtest_add_func(path, tests[i].run);
    }
}
