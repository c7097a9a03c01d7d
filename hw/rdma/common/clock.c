/*
 * -device rdma-sim-clock: lets a guest's idle time pass at once
 *
 * While every vCPU and every adapter is idle, nothing in the machine can
 * happen before its next timer. So the guest's clocks leap to that timer, and
 * all timers still fire, in their order. A peer's clock does not leap along,
 * which is why each use has a budget.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/seqlock.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"
#include "system/cpu-timers-internal.h"
#include "system/cpus.h"
#include "system/runstate.h"
#include "system/tcg.h"
#include "trace.h"
#include "worker.h"

#define TYPE_RDMA_SIM_CLOCK "rdma-sim-clock"
OBJECT_DECLARE_SIMPLE_TYPE(RdmaSimClock, RDMA_SIM_CLOCK)

/* How often to look at a machine that was busy, and after a leap. */
#define BUSY_PAUSE_NS   (1 * SCALE_MS)
#define LEAP_PAUSE_NS   (100 * SCALE_US)

struct RdmaSimClock {
    DeviceState parent_obj;

    QEMUTimer *timer;
    int64_t budget_ns;
};

static void leap(int64_t ns)
{
    /* x86's time stamp counter has run beside the clock since both were 0. */
    double ticks_per_ns = (double)cpu_get_ticks() / cpu_get_clock();

    trace_rdma_sim_clock_leap(ns);
    seqlock_write_lock(&timers_state.vm_clock_seqlock,
                       &timers_state.vm_clock_lock);
    timers_state.cpu_clock_offset += ns;
    timers_state.cpu_ticks_offset += (int64_t)(ns * ticks_per_ns);
    seqlock_write_unlock(&timers_state.vm_clock_seqlock,
                         &timers_state.vm_clock_lock);
    qemu_clock_notify(QEMU_CLOCK_VIRTUAL);
}

static void look_again(RdmaSimClock *clock, int64_t ns)
{
    if (clock->budget_ns) {
        timer_mod(clock->timer, qemu_clock_get_ns(QEMU_CLOCK_REALTIME) + ns);
    }
}

/* The BQL keeps a vCPU from waking between the look and the leap. */
static void on_timer(void *opaque)
{
    RdmaSimClock *clock = opaque;
    int64_t ns;

    if (!runstate_is_running() || !all_cpu_threads_idle() ||
        !rdma_sim_all_idle()) {
        look_again(clock, BUSY_PAUSE_NS);
        return;
    }
    ns = qemu_clock_deadline_ns_all(QEMU_CLOCK_VIRTUAL, QEMU_TIMER_ATTR_ALL);
    if (ns < 0 || ns > clock->budget_ns) {
        ns = clock->budget_ns;
    }
    leap(ns);
    clock->budget_ns -= ns;
    look_again(clock, LEAP_PAUSE_NS);
}

static void get_skip(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    uint32_t ms = DIV_ROUND_UP(RDMA_SIM_CLOCK(obj)->budget_ns, SCALE_MS);

    visit_type_uint32(v, name, &ms, errp);
}

static void set_skip(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    RdmaSimClock *clock = RDMA_SIM_CLOCK(obj);
    uint32_t ms;

    if (!visit_type_uint32(v, name, &ms, errp)) {
        return;
    }
    if (ms && !tcg_enabled()) {
        error_setg(errp, "property '%s': only TCG's clocks can leap", name);
        return;
    }
    clock->budget_ns = (int64_t)ms * SCALE_MS;
    timer_del(clock->timer);
    look_again(clock, 0);
}

static void clock_class_init(ObjectClass *class, ClassData *data)
{
    DeviceClass *device = DEVICE_CLASS(class);

    device->desc = "Skips the time in which a machine is idle";
    device->hotpluggable = false;
    set_bit(DEVICE_CATEGORY_MISC, device->categories);
    object_class_property_add(class, "skip-ms", "uint32", get_skip, set_skip,
                              NULL, NULL);
    object_class_property_set_description(class, "skip-ms",
        "How much more of the guest's idle time is to pass at once");
}

static void clock_init(Object *obj)
{
    RDMA_SIM_CLOCK(obj)->timer = timer_new_ns(QEMU_CLOCK_REALTIME, on_timer,
                                              obj);
}

static void clock_finalize(Object *obj)
{
    timer_free(RDMA_SIM_CLOCK(obj)->timer);
}

static const TypeInfo clock_types[] = {
    {
        .name = TYPE_RDMA_SIM_CLOCK,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(RdmaSimClock),
        .instance_init = clock_init,
        .instance_finalize = clock_finalize,
        .class_init = clock_class_init,
    },
};

DEFINE_TYPES(clock_types)
