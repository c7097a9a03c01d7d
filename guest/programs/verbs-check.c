/*
 * Checks every byte of seeded random sends, writes, reads and atomics, in
 * both directions at once. It knows nothing of any one device.
 *
 * Both ends derive the same operations from the seed. Each keeps a copy of
 * what its memory must become, gaps included, and compares after each round.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include "endpoint.h"

#define ROUND_SIZE      12
#define SMALLEST_MTU    256
#define PAGE            4096
#define LONGEST_GAP     67
#define LARGE_MESSAGE   (256 * 1024)
#define PATIENCE        120
#define RECEIVE_ID      0x100

typedef struct Layout {
    int count;
    size_t offset[ENDPOINT_SGES];
    size_t length[ENDPOINT_SGES];
} Layout;

typedef struct Operation {
    enum ibv_wr_opcode opcode;
    size_t length;
    bool signalled;
    Layout near;        /* in the memory of the end that posts it */
    Layout far;
    uint64_t seed;      /* of the payload, or the value before an atomic */
    uint64_t operand;
    bool swap_matches;
} Operation;

/* One direction's part of a round. */
typedef struct Batch {
    Operation operations[ROUND_SIZE];
    size_t near_end;
    size_t far_end;
} Batch;

static Endpoint end = ENDPOINT_DEFAULTS;
static enum ibv_qp_type transport = IBV_QPT_RC;
static size_t longest = 70000;
static bool large, only_writes, no_reads, no_atomics, singly, in_turns;
static bool mixed, any_last_send;
/* Memory has two halves: for our own operations, and then for the peer's. */
static size_t half;
static uint8_t *expected, *payload;
static uint64_t done[IBV_WR_ATOMIC_FETCH_AND_ADD + 1], bytes;

static bool is_atomic(const Operation *op)
{
    return op->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
           op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool is_send(const Operation *op)
{
    return op->opcode == IBV_WR_SEND || op->opcode == IBV_WR_SEND_WITH_IMM;
}

static bool has_immediate(const Operation *op)
{
    return op->opcode == IBV_WR_SEND_WITH_IMM ||
           op->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool takes_receive(const Operation *op)
{
    return is_send(op) || has_immediate(op);
}

/* Devices change path at powers of two: inline limits, MTUs and pages. */
static size_t choose_length(uint64_t *random)
{
    size_t length;

    switch (next_random(random) % 4) {
    case 0:
        length = next_random(random) % 600;
        break;
    case 1:
        length = next_random(random) % (longest + 1);
        break;
    default:
        length = 16 << next_random(random) % 11;
        length += next_random(random) % 9 - 4;
    }
    return MIN(length, longest);
}

static Layout choose_layout(uint64_t *random, size_t *used, size_t length,
                            int most_pieces, size_t alignment)
{
    Layout layout = { .count = 1 + next_random(random) % most_pieces };

    layout.count = MIN((size_t)layout.count, length);
    for (int i = 0; i < layout.count; i++) {
        size_t later = layout.count - 1 - i;

        *used += 1 + next_random(random) % LONGEST_GAP;
        layout.offset[i] = roundup(*used, alignment);
        layout.length[i] = later ? 1 + next_random(random) % (length - later) :
                                   length;
        length -= layout.length[i];
        *used = layout.offset[i] + layout.length[i];
    }
    return layout;
}

static enum ibv_wr_opcode choose_opcode(uint64_t *random, int round)
{
    /* The opcodes run: writes, sends, the read, and the atomics. */
    enum ibv_wr_opcode last = transport == IBV_QPT_UC ? IBV_WR_SEND_WITH_IMM :
                              end.atomics ? IBV_WR_ATOMIC_FETCH_AND_ADD :
                                            IBV_WR_RDMA_READ;
    enum ibv_wr_opcode opcode;

    if (large) {
        return (mixed ? next_random(random) : (uint64_t)round) % 2 ||
               only_writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
    }
    opcode = next_random(random) % (last + 1);
    if ((no_reads && opcode == IBV_WR_RDMA_READ) ||
        (no_atomics && opcode > IBV_WR_RDMA_READ)) {
        return IBV_WR_RDMA_WRITE;
    }
    return opcode;
}

static void plan_batch(Batch *batch, uint64_t *random, int round)
{
    batch->near_end = batch->far_end = 0;
    for (int i = 0; i < ROUND_SIZE; i++) {
        Operation *op = &batch->operations[i];
        /* A last send shows that the writes before it have landed. */
        bool last = i == ROUND_SIZE - 1;
        size_t alignment = 1, spare = 0;
        int pieces = ENDPOINT_SGES;

        op->opcode = last ? IBV_WR_SEND : choose_opcode(random, round);
        op->length = choose_length(random);
        op->signalled = last || next_random(random) % 4 || singly;
        op->seed = next_random(random);
        op->operand = next_random(random);
        op->swap_matches = next_random(random) % 2;
        if (is_atomic(op)) {
            op->length = alignment = sizeof(uint64_t);
            pieces = 1;
        } else if (is_send(op)) {
            op->length %= large ? SMALLEST_MTU : SIZE_MAX;
            spare = 1 + next_random(random) % LONGEST_GAP;
            spare *= !last || transport != IBV_QPT_UC || any_last_send;
        } else if (large) {
            op->length = LARGE_MESSAGE + next_random(random) %
                         ((longest - LARGE_MESSAGE) / PAGE + 1) * PAGE;
            alignment = PAGE;
            pieces = 1;
        } else if (op->opcode == IBV_WR_RDMA_READ) {
            pieces = end.read_sges;
        }
        op->near = choose_layout(random, &batch->near_end, op->length, pieces,
                                 alignment);
        op->far = choose_layout(random, &batch->far_end, op->length + spare,
                                is_send(op) ? ENDPOINT_SGES : 1, alignment);
    }
    batch->near_end += LONGEST_GAP;
    batch->far_end += LONGEST_GAP;
}

static void scatter(uint8_t *base, const Layout *layout, const void *data,
                    size_t length)
{
    for (int i = 0; i < layout->count; i++) {
        size_t piece = MIN(length, layout->length[i]);

        memcpy(base + layout->offset[i], data, piece);
        data = (const uint8_t *)data + piece;
        length -= piece;
    }
}

static uint64_t atomic_result(const Operation *op)
{
    if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        return op->seed + op->operand;
    }
    return op->swap_matches ? op->operand : op->seed;
}

/* Put an operation's source in memory, and its result in the expected copy. */
static void prepare(const Operation *op, bool ours)
{
    const Layout *layout = ours ? &op->near : &op->far;
    size_t base = ours ? 0 : half;
    bool pulls = op->opcode == IBV_WR_RDMA_READ || is_atomic(op);

    if (is_atomic(op)) {
        memcpy(payload, &op->seed, op->length);
    } else {
        fill_random(payload, op->length, op->seed);
    }
    if (ours != pulls) {
        scatter(end.memory + base, layout, payload, op->length);
    }
    if (is_atomic(op) && !ours) {
        uint64_t result = atomic_result(op);

        memcpy(payload, &result, op->length);
    }
    scatter(expected + base, layout, payload, op->length);
}

static void prepare_half(const Batch *batch, bool ours, uint64_t noise)
{
    size_t base = ours ? 0 : half;
    size_t used = ours ? batch->near_end : batch->far_end;

    fill_random(end.memory + base, used, noise);
    memcpy(expected + base, end.memory + base, used);
    for (int i = 0; i < ROUND_SIZE; i++) {
        prepare(&batch->operations[i], ours);
    }
}

static void describe(const Layout *layout, size_t base, struct ibv_sge *sges)
{
    for (int i = 0; i < layout->count; i++) {
        sges[i] = (struct ibv_sge) {
            .addr = (uintptr_t)end.memory + base + layout->offset[i],
            .length = layout->length[i],
            .lkey = end.mr->lkey,
        };
    }
}

static void post_receive(struct ibv_qp *qp, const Operation *op, int index)
{
    struct ibv_sge sges[ENDPOINT_SGES] = { };
    struct ibv_recv_wr *bad, request = {
        .wr_id = RECEIVE_ID + index,
        .sg_list = sges,
        .num_sge = is_send(op) ? op->far.count : 0,
    };

    describe(&op->far, half, sges);
    REQUIRE_EQUAL(ibv_post_recv(qp, &request, &bad), 0);
}

static void post_send(struct ibv_qp *qp, const Operation *op, int index)
{
    uint64_t remote = end.remote_memory + half + op->far.offset[0];
    struct ibv_sge sges[ENDPOINT_SGES] = { };
    struct ibv_send_wr *bad, request = {
        .wr_id = index,
        .sg_list = sges,
        .num_sge = op->near.count,
        .opcode = op->opcode,
        .send_flags = op->signalled ? IBV_SEND_SIGNALED : 0,
        .imm_data = op->operand,
        .wr.rdma = { remote, end.remote_key },
    };

    describe(&op->near, 0, sges);
    if (is_atomic(op)) {
        request.wr.atomic.rkey = end.remote_key;
        request.wr.atomic.swap = op->operand;
        request.wr.atomic.compare_add =
            op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? op->operand :
            op->seed + !op->swap_matches;
    }
    REQUIRE_EQUAL(ibv_post_send(qp, &request, &bad), 0);
    done[op->opcode]++;
    bytes += op->length;
}

static void check_receive(const Operation *op, const struct ibv_wc *wc)
{
    REQUIRE_EQUAL(wc->opcode, is_send(op) ? IBV_WC_RECV :
                                            IBV_WC_RECV_RDMA_WITH_IMM);
    REQUIRE_EQUAL(wc->byte_len, op->length);
    REQUIRE_EQUAL(!!(wc->wc_flags & IBV_WC_WITH_IMM), has_immediate(op));
    if (has_immediate(op)) {
        REQUIRE_EQUAL(wc->imm_data, (uint32_t)op->operand);
    }
}

/* Each queue must complete exactly what asked for it, in order. */
static void transfer(struct ibv_qp *qp, const Batch *ours, const Batch *theirs)
{
    int posted = 0, sent = 0, received = 0;

    while (sent < ROUND_SIZE || received < ROUND_SIZE) {
        bool our_turn = !in_turns || end.server || received == ROUND_SIZE;
        struct ibv_wc wc;

        while (our_turn && posted < ROUND_SIZE && (!singly || posted == sent)) {
            post_send(qp, &ours->operations[posted], posted);
            posted++;
        }
        if (!endpoint_poll(&end, &wc, PATIENCE)) {
            errx(EXIT_FAILURE, "no completion for %d s", PATIENCE);
        }
        if (wc.status) {
            errx(EXIT_FAILURE, "request 0x%" PRIx64 ": %s", wc.wr_id,
                 ibv_wc_status_str(wc.status));
        }
        if (wc.opcode & IBV_WC_RECV) {
            REQUIRE(received < ROUND_SIZE);
            while (!takes_receive(&theirs->operations[received])) {
                received++;
            }
            REQUIRE_EQUAL(wc.wr_id, RECEIVE_ID + received);
            check_receive(&theirs->operations[received++], &wc);
        } else {
            REQUIRE(sent < ROUND_SIZE);
            while (!ours->operations[sent].signalled) {
                sent++;
            }
            REQUIRE_EQUAL(wc.wr_id, sent++);
        }
    }
}

static void compare_half(const Batch *batch, bool ours, int round)
{
    size_t base = ours ? 0 : half, at = 0;
    const Operation *op = batch->operations;

    if (!memcmp(end.memory + base, expected + base,
                ours ? batch->near_end : batch->far_end)) {
        return;
    }
    while (end.memory[base + at] == expected[base + at]) {
        at++;
    }
    for (const Operation *each = op; each < &batch->operations[ROUND_SIZE];
         each++) {
        const Layout *layout = ours ? &each->near : &each->far;

        op = layout->count && layout->offset[0] <= at ? each : op;
    }
    errx(EXIT_FAILURE, "wrong data in round %d: byte %zu is 0x%02x, not "
         "0x%02x, in or after %s operation %td (opcode %d, %zu bytes)", round,
         at, end.memory[base + at], expected[base + at],
         ours ? "our" : "the peer's", op - batch->operations, op->opcode,
         op->length);
}

static void run_round(struct ibv_qp *qp, uint64_t *random, int round)
{
    Batch batches[2];
    const Batch *ours = &batches[!end.server], *theirs = &batches[!!end.server];

    plan_batch(&batches[0], random, round);
    plan_batch(&batches[1], random, round);
    prepare_half(ours, true, next_random(random));
    prepare_half(theirs, false, next_random(random));
    for (int i = 0; i < ROUND_SIZE; i++) {
        if (takes_receive(&theirs->operations[i])) {
            post_receive(qp, &theirs->operations[i], i);
        }
    }
    endpoint_meet(&end);
    transfer(qp, ours, theirs);
    endpoint_meet(&end);
    compare_half(ours, true, round);
    compare_half(theirs, false, round);
}

static bool is_told_to_stop(const char *file)
{
    bool here = !access(file, F_OK);

    return endpoint_swap(&end, here) || here;
}

#define OPTIONS ENDPOINT_OPTIONS "s:n:f:l:LWNA1TUXS"

static int usage(void)
{
    fputs("usage: verbs-check [OPTIONS] [SERVER]\n" ENDPOINT_USAGE
          "  -s SEED     default 0\n"
          "  -n ROUNDS   of 12 operations each way (default 50)\n"
          "  -f FILE     go on after those until either end has this file\n"
          "  -l BYTES    the longest message (default 70000)\n"
          "  -L          only whole-page reads and writes, from 256 KiB\n"
          "  -W          with -L, only writes; else the first round is reads\n"
          "  -N          without -L, no reads\n"
          "  -A          no atomics\n"
          "  -1          one request at a time\n"
          "  -T          the ends take turns in a round, the client first\n"
          "  -U          use UC, and so only sends and writes\n"
          "These do what hfi1's driver gets wrong:\n"
          "  -X          with -L, mix reads and writes in a round\n"
          "  -S          with -U, let a round's last send be short of its\n"
          "              receive\n", stderr);
    return 2;
}

int main(int argc, char **argv)
{
    uint64_t random = 0;
    int rounds = 50, option;
    const char *stop_file = NULL;
    struct ibv_qp *qp;
    struct ibv_wc wc;

    while ((option = getopt(argc, argv, OPTIONS)) != -1) {
        if (option == 's') {
            random = parse_number(optarg, 0, UINT32_MAX);
        } else if (option == 'n') {
            rounds = parse_number(optarg, 1, INT32_MAX);
        } else if (option == 'f') {
            stop_file = optarg;
        } else if (option == 'l') {
            longest = parse_number(optarg, 8, 8 << 20);
        } else if (option == 'L') {
            large = true;
        } else if (option == 'W') {
            only_writes = true;
        } else if (option == 'N') {
            no_reads = true;
        } else if (option == 'A') {
            no_atomics = true;
        } else if (option == '1') {
            singly = true;
        } else if (option == 'T') {
            in_turns = true;
        } else if (option == 'X') {
            mixed = true;
        } else if (option == 'S') {
            any_last_send = true;
        } else if (option == 'U') {
            transport = IBV_QPT_UC;
        } else if (!endpoint_option(&end, option, optarg)) {
            return usage();
        }
    }
    if (argc - optind > 1 || (large && transport == IBV_QPT_UC)) {
        return usage();
    }
    end.server = argv[optind];
    longest = large ? MAX(longest, LARGE_MESSAGE) : longest;

    half = roundup(ROUND_SIZE * (longest + 2 * PAGE), PAGE);
    expected = malloc(2 * half);
    payload = malloc(longest);
    REQUIRE(expected && payload);
    endpoint_open(&end, 2 * half);
    qp = endpoint_connect(&end, transport, NULL);
    for (int round = 0;
         round < rounds || (stop_file && !is_told_to_stop(stop_file));
         round++) {
        run_round(qp, &random, round);
    }
    REQUIRE(!endpoint_poll(&end, &wc, 0.1));
    REQUIRE_EQUAL(qp_state(qp), IBV_QPS_RTS);
    endpoint_meet(&end);

    printf("every byte is right: %" PRIu64 " sends, %" PRIu64 " writes, %"
           PRIu64 " reads and %" PRIu64 " atomics, of %" PRIu64 " bytes\n",
           done[IBV_WR_SEND] + done[IBV_WR_SEND_WITH_IMM],
           done[IBV_WR_RDMA_WRITE] + done[IBV_WR_RDMA_WRITE_WITH_IMM],
           done[IBV_WR_RDMA_READ], done[IBV_WR_ATOMIC_CMP_AND_SWP] +
           done[IBV_WR_ATOMIC_FETCH_AND_ADD], bytes);
    return 0;
}
