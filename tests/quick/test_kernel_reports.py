"""Where one report of a kernel ends and the next begins, and which are known."""

import pytest

from hfisim.verdict.kernel_reports import FATAL, Scanner

WARNING = [
    "WARNING: CPU: 0 PID: 1 at sdma.c:1",
    " sdma_flush+0x1/0x2",
    "---[ end trace 0000000000000000 ]---",
]
OOPS = [
    "BUG: kernel NULL pointer dereference, address: 0000000000000008",
    "#PF: supervisor write access in kernel mode",
    "Oops: Oops: 0002 [#1] PREEMPT SMP NOPTI",
    "---[ end trace 0000000000000000 ]---",
]
PANIC = "Kernel panic - not syncing: Fatal exception in interrupt"


def reports(lines):
    found = []
    scanner = Scanner(found.append)
    for line in lines:
        scanner.feed(f"[    9.100000][    T1] {line}", 0)
    scanner.finish()
    return found


@pytest.mark.parametrize(
    "lines, sizes",
    [
        (["hfi1: no WARNING: here"], []),
        ([*WARNING, "hfi1: all is well", *WARNING], [3, 3]),
        ([*OOPS, "RIP: 0010:sdma_flush", PANIC], [5]),
        ([*OOPS, *OOPS, PANIC], [4, 5]),
        ([*WARNING, PANIC], [3, 1]),
        ([*OOPS, "Kernel panic - not syncing: sysrq triggered crash"], [4, 1]),
        (["list_del corruption, next is NULL", *WARNING, *OOPS], [4, 4]),
    ],
)
def test_extent(lines, sizes):
    assert [len(each.lines) for each in reports(lines)] == sizes


@pytest.mark.parametrize(
    "line, fatal",
    [
        (WARNING[0], False),
        ("INFO: task dd:99 blocked for more than 45 seconds.", True),
        ("INFO: task dd:99 blocked in I/O wait for more than 45 seconds.", True),
        ("watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [dd:99]", True),
        ("Internal error: Oops: 0000000096000004 [#1] SMP", True),
    ],
)
def test_what_ends_a_job(line, fatal):
    (report,) = reports([line])
    assert report.has(*FATAL) == fatal


def lock_order_report(wanted, held):
    return [
        "======",
        "WARNING: possible circular locking dependency detected",
        *["..."] * 3,
        f"ffff8880 {wanted}+0x1a/0x170",
        *["..."] * 2,
        f"ffff8880 {held}+0x70/0xf0",
    ]


def test_only_the_known_lock_orders_are_excused():
    wakeup = "(&qp->s_lock){-.-.}-{2:2}, at: hfi1_qp_wakeup"
    known = lock_order_report(wakeup, "(&s->seqcount#6), at: sdma_sw_clean_up_task")
    new = lock_order_report(wakeup, "(&s->seqcount#6), at: sc_disable")
    assert [bool(each.known_cause) for each in reports(known + new)] == [True, False]
