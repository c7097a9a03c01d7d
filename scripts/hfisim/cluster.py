"""Runs a job on a set of nodes, and decides whether it succeeded."""

import asyncio
import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Sequence

from . import debugger, hotplug, kernel_log, sanitizers, signals, steps, switch
from .control import Control, read_counters
from .errors import JobError, JobTimeoutError, LauncherError, SetupError, UsageError
from .machine import Machine
from .node import Node, Phase
from .qmp import QmpError

# These three stretch when there are more guest CPUs than host CPUs, and under TSan.
BOOT_SECONDS = 180
SILENCE_SECONDS = 45
POWER_OFF_SECONDS = 60
# How long the others may go on once a node's job has failed.
GRACE_SECONDS = 10
CONSOLE_LINES = 25
QEMU_LOG_LINES = 8


def _section(title: str, lines: Sequence[str]) -> str:
    return f"\n--- {title} ---\n" + "\n".join(lines) if lines else ""


def _console(node: Node) -> str:
    lines = steps.last_lines(node.machine.console, CONSOLE_LINES)
    return _section(f"{node.name}'s last console lines", lines)


def _qemu_log(node: Node) -> str:
    lines = node.machine.qemu_log.read_text(errors="replace").splitlines()
    # A sanitizer's last lines are a dump of memory.
    findings = [line for line in lines if line.startswith("SUMMARY: ")]
    lines = (findings or lines)[-QEMU_LOG_LINES:]
    # Every arm64 boot reads a register that QEMU's interrupt controller lacks.
    lines = [line for line in lines if not line.startswith("gicv3_dist_read: ")]
    return _section(f"{node.name}'s QEMU said", lines)


class Cluster:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self._setting = machines[0].setting
        self._options = self._setting.options
        self._changed = asyncio.Event()
        self._control = Control(self._changed)
        self._nodes = self._control.nodes
        self._nodes += [
            Node(machine, self._control.answer, self._changed) for machine in machines
        ]
        self._drops: list[str] = []
        self._debugging: asyncio.Task[None] | None = None
        cpus = sum(node.cpus for node in self._options.nodes)
        self._patience = max(1.0, cpus / len(os.sched_getaffinity(0))) * max(
            sanitizers.SLOWDOWN.get(node.sanitizer or "", 1)
            for node in self._options.nodes
        )

    @property
    def _live(self) -> list[Node]:
        return [node for node in self._nodes if not node.killed]

    def _check_kernel_logs(self) -> None:
        for node in self._nodes:
            lines = node.machine.console.read_text(errors="replace").splitlines()
            for cause in kernel_log.known_causes(lines):
                steps.say(f"{node.name}: {cause} (docs/stock-faults.md)")
            if report := kernel_log.first_report(lines, self._options.ignore_log):
                # A kernel that cannot even reach our init was not "booted".
                booted = node.phase > Phase.STARTING
                raise (JobError if booted else SetupError)(
                    f"{node.name}'s kernel reported a fault"
                    + _section(f"{node.name}'s console", report)
                )

    def _lost(self, node: Node, what: str) -> LauncherError:
        detail = _console(node) + _qemu_log(node)
        if node.phase > Phase.STARTING:
            return JobError(f"{node.name} {what}{detail}")
        if re.search(r"-device .*([Pp]roperty|Parameter)(?!.*cannot bind)", detail):
            # Without the echo of our whole option, which users did not write.
            return UsageError(f"{node.name}: " + re.split(r"-device \S+: ", detail)[-1])
        return SetupError(f"{node.name} did not boot: it {what}{detail}")

    async def _is_paused(self, node: Node) -> bool:
        with contextlib.suppress(QmpError):
            return not (await node.qmp("query-status"))["running"]
        return False

    async def _check_health(self, node: Node) -> None:
        if error := node.lost_output:
            raise SetupError(f"cannot write {node.name}'s output: {error.strerror}")
        if node.qemu_status is not None:
            if node.phase == Phase.STOPPING and node.qemu_status == 0:
                return
            raise self._lost(
                node, f"stopped unasked (QEMU's exit status: {node.qemu_status})"
            )
        if node.halted and node.rebooting:
            try:
                await self._control.reset(node)
            except QmpError as error:
                raise self._lost(node, f"could not reboot: {error}") from error
        if node.halted and node.phase != Phase.STOPPING:
            raise self._lost(node, "panicked, rebooted or powered off unasked")
        if node.complaint:
            raise self._lost(node, f"could not start: {node.complaint}")

        limit, since, what = {
            Phase.STARTING: (BOOT_SECONDS, node.last_heard, "showed no sign of life"),
            Phase.BOOTED: (BOOT_SECONDS, node.phase_began, "hung loading its drivers"),
            Phase.STOPPING: (POWER_OFF_SECONDS, node.phase_began, "did not power off"),
        }.get(node.phase, (SILENCE_SECONDS, node.last_heard, "hung: no heartbeat"))
        waited = time.monotonic() - since
        if waited > limit * self._patience / 2 and await self._is_paused(node):
            node.last_heard = node.phase_began = time.monotonic()
        elif waited > limit * self._patience:
            raise self._lost(node, f"{what} for {waited:.0f} s")

    async def _supervise(self, finished: Callable[[], bool]) -> None:
        while True:
            self._changed.clear()
            for node in self._nodes:
                if not node.killed:
                    await self._check_health(node)
            self._control.update_barrier()
            if finished():
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), 0.5)

    def _failed(self) -> list[Node]:
        failed = [node for node in self._nodes if node.status]
        return sorted(failed, key=lambda node: node.phase_began)

    async def _run_job(self) -> None:
        began = time.monotonic()
        timeout = None if self._options.gdb else self._options.timeout

        def finished() -> bool:
            for node in self._live:
                if node.phase == Phase.READY:
                    node.proceed()
            running = [node for node in self._live if node.phase < Phase.DONE]
            now = time.monotonic()
            if running and timeout and now - began > timeout and not self._failed():
                raise JobTimeoutError(
                    f"{', '.join(node.name for node in running)} did not finish in "
                    f"{timeout:g} s" + "".join(map(_console, running))
                )
            return not running or any(
                now - node.phase_began > GRACE_SECONDS for node in self._failed()
            )

        await self._supervise(finished)

    async def _save_counters(self) -> None:
        for node in self._live:
            if not node.machine.node.device.qemu_type:
                continue
            with contextlib.suppress(QmpError):
                counters = {
                    f"rdma{adapter}": await read_counters(node, adapter)
                    for adapter in range(self._options.adapters)
                    if await hotplug.is_plugged(node, adapter)
                }
                path = self._setting.output / f"{node.name}.counters.json"
                path.write_text(json.dumps(counters, indent=1) + "\n")
                self._drops += [
                    f"{node.name} {adapter} {name} {count}"
                    for adapter, values in counters.items()
                    for name, count in values.items()
                    if count and name.startswith("drop-")
                ]

    async def _boot_run_and_stop(self) -> None:
        for node in self._nodes:
            await node.start()
        try:
            await self._supervise(
                lambda: all(node.phase == Phase.READY for node in self._nodes)
            )
            if number := self._options.gdb:
                self._debugging = await debugger.attach(self._nodes[number - 1])
            await self._run_job()
        finally:
            await self._save_counters()

        failures = [
            f"the job failed on {node.name}, with exit status {node.status}"
            + _qemu_log(node)
            for node in self._failed()
        ]
        for node in self._live:
            if node.phase == Phase.DONE:
                node.proceed()
            else:
                failures.append(f"{node.name} was still running, and was stopped")
                await node.kill()
        await self._supervise(
            lambda: all(node.qemu_status is not None for node in self._live)
        )
        if failures:
            raise JobError("\n".join(failures))

    async def _run(self) -> None:
        try:
            await self._boot_run_and_stop()
        finally:
            for node in self._nodes:
                await node.close()
            if self._debugging:
                await self._debugging

    def run(self) -> None:
        ports = {node.number: node.machine.socket("net") for node in self._nodes}
        try:
            try:
                with switch.running(self._setting.switch_socket, ports):
                    signals.run(self._run())
            except LauncherError:
                # A kernel's own report explains more than what followed from it.
                self._check_kernel_logs()
                raise
            self._check_kernel_logs()
        except (JobError, JobTimeoutError, SetupError) as error:
            raise type(error)(
                f"{error}{_section('dropped', self._drops)}\n"
                f"Consoles, logs and counters are in {self._setting.output}"
            ) from error
