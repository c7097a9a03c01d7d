"""Tells a node that has hung, or has stopped unasked, from one that is well."""

import re

from .. import steps
from ..verdict.outcome import Failure, Kind, section
from . import clock, stalls
from .boot import Phase
from .vm import Vm

# These stretch when there are more guest CPUs than host CPUs, and under TSan.
BOOT_SECONDS = 180
SILENCE_SECONDS = 45
ENDING_SECONDS = 60
# For a QEMU that a signal or a debugger has stopped.
STOPPED_SECONDS = 600
CONSOLE_LINES = 25
QEMU_LOG_LINES = 8


def console(node: Vm) -> list[str]:
    lines = steps.last_lines(node.machine.console, CONSOLE_LINES)
    return section(f"{node.name}'s last console lines", lines)


def qemu_log(node: Vm) -> list[str]:
    lines = node.machine.qemu_log.read_text(errors="replace").splitlines()
    # A sanitizer's last lines are a dump of memory.
    findings = [line for line in lines if line.startswith("SUMMARY: ")]
    lines = (findings or lines)[-QEMU_LOG_LINES:]
    # Every arm64 boot reads a register that QEMU's interrupt controller lacks.
    lines = [line for line in lines if not line.startswith("gicv3_dist_read: ")]
    return section(f"{node.name}'s QEMU said", lines)


def lost(node: Vm, what: str) -> Failure:
    name, context = node.name, console(node) + qemu_log(node)
    if node.phase > Phase.STARTING or node.boot.number > 1:
        return Failure(Kind.LOST, f"{name} {what}", name, context=context)
    said = "\n".join(context)
    if re.search(r"-device .*([Pp]roperty|Parameter)(?!.*cannot bind)", said):
        # Without the echo of our whole option, which users did not write.
        reason = re.split(r"-device \S+: ", said)[-1]
        return Failure(Kind.USAGE, f"{name}: {reason}", name)
    return Failure(Kind.SETUP, f"{name} did not boot: it {what}", name, context=context)


def _silent_monitor(node: Vm, waited: float, patience: float) -> Failure | None:
    if stalls.process_state(node.pid).is_stopped:
        if waited < STOPPED_SECONDS:
            return None
        summary = f"{node.name}'s QEMU has been stopped by a signal for {waited:.0f} s"
        return Failure(Kind.SETUP, summary, node.name)
    if waited < SILENCE_SECONDS * patience:
        return None
    return lost(node, f"hung: its QEMU did not answer for {waited:.0f} s")


def _silent_guest(node: Vm, patience: float) -> Failure | None:
    began, settle = node.boot.phase_began, node.machine.setting.options.settle
    limit, since, what = {
        Phase.STARTING: (BOOT_SECONDS, node.last_heard, "showed no sign of life"),
        Phase.BOOTED: (BOOT_SECONDS, began, "hung loading its drivers"),
        Phase.ENDING: (ENDING_SECONDS, began, "could not end its processes"),
        Phase.SETTLING: (ENDING_SECONDS + settle, began, "did not come to rest"),
        Phase.STOPPING: (ENDING_SECONDS, began, "did not power off"),
    }.get(node.phase, (SILENCE_SECONDS, node.last_heard, "hung: no heartbeat"))
    waited = clock.now() - since
    return (
        lost(node, f"{what} for {waited:.0f} s") if waited > limit * patience else None
    )


def unheard(node: Vm) -> Failure | None:
    """Whether something that the node sent could not be passed on, or used."""
    if node.output and (error := node.output.error):
        summary = f"cannot write {node.name}'s output: {error.strerror}"
        return Failure(Kind.SETUP, summary, node.name)
    return lost(node, node.boot.complaint) if node.boot.complaint else None


def check(node: Vm, asked: float | None, patience: float) -> Failure | None:
    """`asked` is when its monitor got a question that is still open."""
    if failure := unheard(node):
        return failure
    if node.qemu_status == 0 and node.phase == Phase.STOPPING:
        return None
    if node.qemu_status is not None:
        return lost(node, f"stopped unasked (QEMU's exit status: {node.qemu_status})")
    if node.halted and node.phase != Phase.STOPPING:
        return lost(node, "panicked, rebooted or powered off unasked")
    if asked is not None and clock.now() - asked > stalls.SHORTEST_STALL_SECONDS:
        return _silent_monitor(node, clock.now() - asked, patience)
    return _silent_guest(node, patience)
