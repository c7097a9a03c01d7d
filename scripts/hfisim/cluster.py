"""Runs a job on a set of nodes, and gathers all that went wrong."""

import asyncio
import contextlib
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from . import counters, debugger, health, model_log, sanitizers, signals, switch
from .control import Control
from .machine import Machine
from .node import Boot, Node, Phase
from .outcome import Failure, Kind, Outcome
from .qmp import QmpError
from .stalls import Stalls

# How long the others may go on once a node's job has failed.
GRACE_SECONDS = 10
CHECKING_SECONDS = 0.25
# For the counters of a QEMU that may have hung.
EVIDENCE_SECONDS = 5


class _EndedError(Exception):
    """The run cannot go on. The cause is among its failures, or in a kernel's log."""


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
        self._outcome = Outcome()
        # What ended the run, or a node, before its time.
        self._endings: list[Failure] = []
        self._reached_the_end = False
        self._debugging: asyncio.Task[None] | None = None
        cpus = sum(node.cpus for node in self._options.nodes)
        self._patience = max(1.0, cpus / len(os.sched_getaffinity(0))) * max(
            sanitizers.SLOWDOWN.get(node.sanitizer or "", 1)
            for node in self._options.nodes
        )
        self._stalls = Stalls(self._nodes, self._patience)

    @property
    def _live(self) -> list[Node]:
        return [node for node in self._nodes if not node.killed]

    def _end(self, failure: Failure) -> _EndedError:
        self._endings.append(failure)
        return _EndedError()

    async def _check(self, node: Node) -> None:
        node.kernel_log.catch_up()
        if node.halted and node.kernel_log.has_panicked:
            raise _EndedError
        # Whoever sits at a shell or a debugger wants to look at the damage.
        attended = self._setting.job.interactive or self._options.gdb
        if node.kernel_log.is_fatal and not attended:
            raise _EndedError
        if node.halted and node.rebooting:
            try:
                await self._control.reset(node)
            except QmpError as error:
                failure = health.lost(node, f"could not reboot: {error}")
                raise self._end(failure) from error
        asked = self._stalls.asked.get(node)
        if sickness := health.check(node, asked, self._patience):
            raise self._end(sickness)

    async def _supervise(self, finished: Callable[[], bool]) -> None:
        while True:
            self._changed.clear()
            for node in self._nodes:
                if not node.killed:
                    await self._check(node)
            self._control.update_barrier()
            if finished():
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), CHECKING_SECONDS)

    async def _await_phase(self, phase: Phase) -> None:
        await self._supervise(lambda: all(node.phase == phase for node in self._live))

    def _failed_jobs(self) -> list[tuple[Node, Boot]]:
        boots = [(node, boot) for node in self._nodes for boot in node.boots]
        failed = [(node, boot) for node, boot in boots if boot.job_status]
        return sorted(failed, key=lambda pair: pair[1].phase_began)

    async def _run_job(self) -> None:
        began = self._stalls.running_time
        first_failed = math.inf
        timeout = None if self._options.gdb else self._options.timeout

        def finished() -> bool:
            nonlocal first_failed
            for node in self._live:
                if node.phase == Phase.READY:
                    node.run_job()
            running = [node for node in self._live if node.phase < Phase.DONE]
            if not running:
                return True
            if self._stalls.is_under_way:
                return False
            now = self._stalls.running_time
            if self._failed_jobs():
                first_failed = min(first_failed, now)
                return now - first_failed > GRACE_SECONDS * self._patience
            if timeout and now - began > timeout:
                names = ", ".join(node.name for node in running)
                summary = f"{names} did not finish in {timeout:g} s"
                consoles = [line for node in running for line in health.console(node)]
                raise self._end(Failure(Kind.TIMEOUT, summary, context=consoles))
            return False

        await self._supervise(finished)

    async def _save_evidence(self, node: Node) -> None:
        await node.sync()
        try:
            async with asyncio.timeout(EVIDENCE_SECONDS * self._patience):
                collected = await counters.collect(node)
        except (QmpError, TimeoutError):
            return
        if collected:
            path = self._setting.output / f"{node.name}.counters.json"
            path.write_text(json.dumps(collected, indent=1) + "\n")
        self._outcome.drops += [
            f"{node.name} {adapter} {name} {count}"
            for adapter, values in collected.items()
            for name, count in values.items()
            if count and name.startswith("drop-")
        ]

    async def _stop_unfinished(self) -> None:
        for node in self._live:
            if node.phase < Phase.DONE:
                summary = f"{node.name} was still running, and was stopped"
                self._endings.append(Failure(Kind.UNFINISHED, summary, node.name))
                await self._save_evidence(node)
                await node.kill()

    async def _boot_run_and_stop(self) -> None:
        try:
            await self._await_phase(Phase.READY)
            if number := self._options.gdb:
                self._debugging = await debugger.attach(self._nodes[number - 1])
            await self._run_job()
            self._control.close()
            await self._stop_unfinished()
            for node in self._live:
                node.settle()
            await self._await_phase(Phase.SETTLED)
        finally:
            await asyncio.gather(*map(self._save_evidence, self._live))
        for node in self._live:
            node.power_off()
        await self._supervise(
            lambda: all(node.qemu_status is not None for node in self._live)
        )

    def _job_failures(self) -> Iterator[Failure]:
        for node, boot in self._failed_jobs():
            summary = f"the job failed on {node.name}, with exit status "
            summary += str(boot.job_status)
            if len(node.boots) > 1:
                summary += f", in its boot {boot.number}"
            context = health.qemu_log(node)
            yield Failure(Kind.JOB, summary, node.name, (), context, boot.job_status)

    def _kernel_failures(self, node: Node) -> Iterator[Failure]:
        for failure in node.kernel_log.failures():
            # A kernel that cannot even reach our agent was not "booted".
            if node.boots[0].phase == Phase.STARTING and len(node.boots) == 1:
                lines = [f"--- {node.name}'s console ---", *failure.report]
                failure = replace(failure, kind=Kind.SETUP, context=lines)
            yield failure

    def _judge(self) -> None:
        outcome = self._outcome
        # A kernel's own report explains more than what followed from it.
        for node in self._nodes:
            outcome.failures += self._kernel_failures(node)
        outcome.failures += [*self._job_failures(), *self._endings]
        for node in self._nodes:
            node.model_log.read()
            outcome.failures += node.model_log.failures()
            # The last of its output may have come after its last check.
            late = health.unheard(node)
            if late and not outcome.failures:
                outcome.failures.append(late)
            outcome.notes += dict.fromkeys(node.notes)
            outcome.notes += [
                f"{node.name}: {cause} (docs/stock-faults.md)"
                for cause in sorted(node.kernel_log.known_causes)
            ]
            outcome.notes += node.model_log.notes()
            outcome.output[node.name] = node.output.kept
        # As when the report that ended it turns out to be excused.
        if not self._reached_the_end and not outcome.failures:
            outcome.failures.append(Failure(Kind.LOST, "the run was ended early"))
        # A job that was cut short, or skipped, had no chance to meet them.
        if self._reached_the_end and not self._failed_jobs():
            outcome.failures += model_log.unmet(
                [node.model_log for node in self._nodes]
            )

    async def _run(self) -> None:
        try:
            for node in self._nodes:
                await node.open()
            for node in self._nodes:
                await node.start()
            async with self._stalls.watching():
                with contextlib.suppress(_EndedError):
                    await self._boot_run_and_stop()
                    self._reached_the_end = True
                self._outcome.stalls += self._stalls.notes()
        finally:
            for node in self._nodes:
                await node.close()
            if self._debugging:
                await self._debugging
        self._judge()

    def run(self) -> Outcome:
        ports = {node.number: node.machine.socket("net") for node in self._nodes}
        with switch.running(self._setting.switch_socket, ports):
            signals.run(self._run())
        return self._outcome
