/*
 * Fuzzes each device's registers, DMA and receive path, inside QEMU
 *
 * Behind an IOMMU the worker runs on the main loop. Otherwise it runs on the
 * device's own thread, which takes turns with ours, so that inputs repeat.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/madvise.h"
#include "hw/rdma/qemu-compat.h"
#include COMPAT_ADDRESS_SPACES_H
#include COMPAT_BOARDS_H
#include "hw/pci/pci_host.h"
#include "hw/rdma/device.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "system/runstate.h"
#include "tests/qtest/fuzz/fuzz.h"
#include "device.h"

#define MAX_PASSES  8
#define MAX_CLEAR   (64 * KiB)
#define MAX_WAIT    NANOSECONDS_PER_SECOND
#define WITH_IOMMU  "-iommu"

static RdmaSim *dev;
static uint8_t *ram;

static struct {
    QemuSemaphore its_turn;
    QemuSemaphore our_turn;
    bool released;
    bool contended;
    uint64_t passes;
} thread;

static void run_passes(void)
{
    for (int i = 0; i < MAX_PASSES && dev->pacer.woken; i++) {
        aio_bh_poll(dev->context);
        thread.passes += !bql_locked();
    }
}

/* Keeps the device's thread out of its event loop for the whole of an input. */
static void take_turns(void *opaque)
{
    qemu_sem_post(&thread.our_turn);
    qemu_sem_wait(&thread.its_turn);
    while (!thread.released) {
        run_passes();
        qemu_sem_post(&thread.our_turn);
        qemu_sem_wait(&thread.its_turn);
    }
    qemu_sem_post(&thread.our_turn);
}

/* The worker takes the BQL to interrupt. */
static void await_our_turn(void)
{
    bql_unlock();
    qemu_sem_wait(&thread.our_turn);
    bql_lock();
}

static void hold_thread(void)
{
    thread.released = false;
    aio_bh_schedule_oneshot(dev->context, take_turns, NULL);
    await_our_turn();
}

static void release_thread(void)
{
    thread.released = true;
    qemu_sem_post(&thread.its_turn);
    await_our_turn();
}

static int try_lock(QemuMutex *mutex, const char *file, int line)
{
    if (mutex == &dev->lock && thread.contended) {
        return -EBUSY;
    }
    return qemu_mutex_trylock_impl(mutex, file, line);
}

static void let_work(void)
{
    /* Doorbells gather by the host's clock, which no input could repeat. */
    if (dev->pacer.rung) {
        rdma_sim_wake(dev);
    }
    if (!dev->iothread) {
        run_passes();
    } else if (dev->pacer.woken) {
        qemu_sem_post(&thread.its_turn);
        await_our_turn();
    }
}

static void set_running(bool running)
{
    if (running == runstate_is_running()) {
        return;
    }
    if (running) {
        vm_start();
    } else {
        vm_stop(RUN_STATE_PAUSED);
    }
}

static void wait_for(int64_t time)
{
    qemu_clock_advance_virtual_time(qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) +
                                    time);
}

static void add_fault(unsigned choice, uint16_t number)
{
    static const char *const on_packets[] = {
        "drop,nth=", "duplicate,every=", "reorder,every=", "flap,ms=",
        "stall,ms=", "corrupt,icrc=valid,offset=",
    };
    const WireDeviceFault *fault = dev->class->port_ops->faults;
    g_autofree char *rule = NULL;

    for (; fault->name && choice; choice--) {
        fault++;
    }
    if (!fault->name) {
        rule = g_strdup_printf("%s%u",
                               on_packets[choice % ARRAY_SIZE(on_packets)],
                               number);
    } else if (fault->args[0].name && number) {
        rule = g_strdup_printf("%s,%s=%u", fault->name, fault->args[0].name,
                               number - 1);
    } else {
        rule = g_strdup(fault->name);
    }
    /* One that is refused changes nothing. */
    object_property_set_str(OBJECT(dev), "add-fault", rule, NULL);
}

static void receive(const uint8_t *data, size_t len, uint8_t tag, WireLane lane)
{
    g_autofree uint8_t *copy = g_memdup2(data, len);

    rdma_sim_enter(dev);
    wire_port_receive(dev->port, &(WirePacket) { copy, len, tag, lane, 1 });
    rdma_sim_wake(dev);
    rdma_sim_leave(dev);
}

static void take_step(Step step)
{
    unsigned size = 1 << step.size_bits % 4;
    uint32_t address = le32_to_cpu(step.address);
    uint64_t value = le64_to_cpu(step.value);
    uint8_t *memory = ram + address % (RAM_SIZE - MAX_CLEAR);
    StepKind kind = step.kind % STEP_KINDS;

    thread.contended = dev->iothread && step.flags & STEP_CONTENDED;
    switch (kind) {
    case STEP_WRITE_RAM:
        stn_le_p(memory, size, value);
        return;
    case STEP_CLEAR_RAM:
        memset(memory, 0, MIN(value, MAX_CLEAR));
        return;
    case STEP_WRITE_BAR:
    case STEP_READ_BAR:
        /* Elsewhere are QEMU's own devices. */
        if (address >= BARS_START && address < BARS_END - size) {
            address_space_rw(&address_space_memory, address,
                             MEMTXATTRS_UNSPECIFIED, &step.value, size,
                             kind == STEP_WRITE_BAR);
        }
        break;
    case STEP_WRITE_CONFIG:
        size = MIN(size, 4);
        pci_host_config_write_common(
            PCI_DEVICE(dev), ROUND_DOWN(address % PCI_CONFIG_SPACE_SIZE, size),
            PCI_CONFIG_SPACE_SIZE, value, size);
        break;
    case STEP_WAIT:
        wait_for(MIN(value, MAX_WAIT));
        break;
    case STEP_SET_LINK:
        object_property_set_bool(OBJECT(dev), "link", value % 2, &error_abort);
        break;
    case STEP_ADD_FAULT:
        add_fault(step.tag % 32, value % 128);
        break;
    case STEP_SET_RUNNING:
        set_running(value % 2);
        break;
    default:
        receive(memory, 1 + value % WIRE_MAX_PACKET, step.tag,
                step.size_bits % WIRE_LANE_COUNT);
    }
    /* A write that is still posted would do DMA in a stopped machine. */
    assert(dev->running || dev->posted.produced == dev->posted.consumed);
    if (!(step.flags & STEP_HURRIED)) {
        let_work();
    }
}

static void reset(void)
{
    set_running(true);
    object_property_set_str(OBJECT(dev), "faults", "", &error_abort);
    pci_device_reset(PCI_DEVICE(dev));
    /* Packets that rules still hold back fall on a link that is down. */
    object_property_set_bool(OBJECT(dev), "link", false, &error_abort);
    wait_for(MAX_WAIT);
    let_work();
    object_property_set_bool(OBJECT(dev), "link", true, &error_abort);
    ram_block_discard_range(current_machine->ram->ram_block, 0, RAM_SIZE);
}

static void fuzz(QTestState *qtest, const unsigned char *data, size_t size)
{
    if (dev->iothread) {
        hold_thread();
    }
    for (size_t i = 0; i < size / sizeof(Step); i++) {
        take_step(((const Step *)data)[i]);
    }
    let_work();
    reset();
    /* Each event loop now runs its timers. */
    if (dev->iothread) {
        release_thread();
    }
    /* This drops the BQL, without which old memory maps are never freed. */
    main_loop_wait(true);
}

/* tests/host/test_fuzz.py reads this. */
static void report(void)
{
    fprintf(stderr, "passes on the thread: %" PRIu64 ", posted writes: %u\n",
            thread.passes, dev->posted.produced);
}

static void find_device(QTestState *qtest)
{
    dev = RDMA_SIM(object_resolve_path_type("", TYPE_RDMA_SIM, NULL));
    ram = memory_region_get_ram_ptr(current_machine->ram);
    /* Each input touches a few pages, far apart. */
    qemu_madvise(ram, RAM_SIZE, QEMU_MADV_NOHUGEPAGE);
    qemu_sem_init(&thread.its_turn, 0);
    qemu_sem_init(&thread.our_turn, 0);
    qatomic_set(&qemu_mutex_trylock_func, try_lock);
    atexit(report);
    fuzz(qtest, NULL, 0);
}

static GString *command_line(FuzzTarget *target)
{
    const char *suffix = strstr(target->name, WITH_IOMMU);
    int len = suffix ? suffix - target->name : strlen(target->name);
    GString *line = g_string_new(NULL);

    g_string_printf(line, "qemu -machine q35 -accel qtest -nodefaults -m 256M "
                    "-display none -bios \"$FUZZ_BIOS\" -global apic.vapic=off "
                    "-device %.*s", len, target->name);
    if (suffix) {
        g_string_append(line, " -device intel-iommu");
    }
    return line;
}

static void add_targets(void)
{
    static const char *const names[] = {
        "hfi-sim", "hfi-sim" WITH_IOMMU,
        "hns-sim", "hns-sim" WITH_IOMMU,
        "irdma-gen2-sim", "irdma-gen2-sim" WITH_IOMMU,
        "irdma-gen3-sim", "irdma-gen3-sim" WITH_IOMMU,
    };

    for (int i = 0; i < ARRAY_SIZE(names); i++) {
        fuzz_add_target(&(FuzzTarget) {
            .name = names[i],
            .description = "An RDMA adapter's registers and DMA",
            .get_init_cmdline = command_line,
            .pre_fuzz = find_device,
            .fuzz = fuzz,
            .crossover = splice_steps,
        });
    }
}

fuzz_target_init(add_targets);
