"""Watches a set of nodes for as long as they run, and waits on them."""

import asyncio
import contextlib
import json
import math
import os
from collections.abc import Callable, Sequence

from ..images import sanitizers
from ..options import check_timeout
from ..verdict.outcome import Failure
from . import counters, health, switch
from .boot import Phase
from .changes import Changes
from .control import Control
from .machine import Machine
from .qmp import QmpError
from .stalls import Stalls
from .vm import BringUp, Vm

CHECKING_SECONDS = 0.25
# For the counters of a QEMU that may have hung.
EVIDENCE_SECONDS = 5
# With more, kernels that are connected to each other would time out.
MOST_SKIPPED_SECONDS = 2


class EndedError(Exception):
    """A wait cannot go on. The cause is among the endings, or in a kernel's log."""


class Supervisor:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self.setting = machines[0].setting
        self.changes = Changes()
        self.control = Control(self.changes)
        self.nodes = self.control.nodes
        self.nodes += [Vm(each, self.control.answer, self.changes) for each in machines]
        # What ended the run, or a node, before its time.
        self.endings: list[Failure] = []
        self.drops: dict[Vm, list[str]] = {}
        self.stall_notes: list[str] = []
        options = [machine.node for machine in machines]
        cpus = sum(node.cpus for node in options)
        self.patience = max(1.0, cpus / len(os.sched_getaffinity(0))) * max(
            sanitizers.SLOWDOWN.get(node.sanitizer or "", 1) for node in options
        )
        self.stalls = Stalls(self.nodes, self.patience)
        self._watching: asyncio.Task[None] | None = None
        self._resources = contextlib.AsyncExitStack()

    @property
    def live(self) -> list[Vm]:
        return [node for node in self.nodes if node.boots and not node.killed]

    def _break(self, node: Vm, cause: Failure | None) -> None:
        self.endings += [cause] if cause else []
        node.boot.is_broken = True
        self.changes.announce()

    async def _check(self, node: Vm) -> None:
        node.kernel_log.catch_up()
        if node.boot.is_broken:
            return
        if node.halted and node.kernel_log.has_panicked(node.boot.began):
            self._break(node, None)
            return
        if node.halted and node.rebooting:
            try:
                await self.control.reset(node)
            except QmpError as error:
                self._break(node, health.lost(node, f"could not reboot: {error}"))
                return
        if sickness := health.check(node, self.stalls.asked.get(node), self.patience):
            self._break(node, sickness)

    async def _watch(self) -> None:
        try:
            while True:
                for node in self.nodes:
                    if not node.killed:
                        await self._check(node)
                self.control.update_barrier()
                await self.changes.next(CHECKING_SECONDS)
        finally:
            self.changes.announce()

    def deadline(self, seconds: float | None) -> float:
        check_timeout(seconds)
        return math.inf if seconds is None else self.stalls.running_time + seconds

    def has_passed(self, deadline: float) -> bool:
        return self.stalls.running_time > deadline and not self.stalls.is_under_way

    async def until(
        self,
        condition: Callable[[], object],
        nodes: Sequence[Vm] | None = None,
        *,
        deadline: float = math.inf,
        fatal_since: float = 0,
    ) -> None:
        """Raises TimeoutError, or EndedError if one of the nodes breaks.

        A fatal report that comes after `fatal_since` ends the wait too.
        """
        while True:
            if self._watching and self._watching.done():
                self._watching.result()
            for node in self.nodes if nodes is None else nodes:
                since = max(fatal_since, node.boot.began)
                if node.boot.is_broken or node.kernel_log.is_fatal(since):
                    raise EndedError
            if condition():
                return
            if self.has_passed(deadline):
                raise TimeoutError
            await self.changes.next(CHECKING_SECONDS)

    async def _await_phase(self, phase: Phase) -> None:
        await self.until(lambda: all(node.phase == phase for node in self.live))

    async def start(self, bring_up: BringUp) -> None:
        ports = {node.number: node.machine.socket("net") for node in self.nodes}
        self._resources.enter_context(switch.running(self.setting.switch_socket, ports))
        for node in self.nodes:
            await node.open(bring_up)
        for node in self.nodes:
            await node.start()
        await self._resources.enter_async_context(self.stalls.watching())
        self._watching = asyncio.create_task(self._watch())
        await self._await_phase(Phase.READY)

    async def sync(self) -> None:
        await asyncio.gather(*(node.sync() for node in self.live))

    async def save_evidence(self, node: Vm) -> None:
        await node.sync()
        try:
            async with asyncio.timeout(EVIDENCE_SECONDS * self.patience):
                collected = await counters.collect(node)
        except (QmpError, TimeoutError):
            return
        if not collected:
            return
        path = self.setting.output / f"{node.name}.counters.json"
        path.write_text(json.dumps(collected, indent=1) + "\n")
        self.drops[node] = [
            f"{node.name} {adapter} {name} {count}"
            for adapter, values in collected.items()
            for name, count in values.items()
            if count and name.startswith("drop-")
        ]

    async def save_all_evidence(self) -> None:
        await asyncio.gather(*map(self.save_evidence, self.live))

    async def settle(self) -> None:
        """End what still runs, and let the kernels' pending work run."""
        for node in self.live:
            for holder in list(node.holders):
                node.release(holder)
        await self.until(
            lambda: all(n.phase >= Phase.READY and not n.rebooting for n in self.live)
        )
        for node in self.live:
            node.agent.send("end")
            node.enter(Phase.ENDING)
        await self._await_phase(Phase.ENDED)
        seconds = self.setting.options.settle
        for node in self.live:
            node.agent.send("wait", round(seconds * 1000))
            node.skip_idle_time(min(seconds, MOST_SKIPPED_SECONDS))
            node.enter(Phase.SETTLING)
        await self._await_phase(Phase.SETTLED)

    async def power_off(self) -> None:
        for node in self.live:
            node.agent.send("power-off")
            node.skip_idle_time(MOST_SKIPPED_SECONDS)
            node.enter(Phase.STOPPING)
        await self.until(lambda: all(n.qemu_status is not None for n in self.live))
        # The watcher may not have looked at the last status yet.
        for node in self.live:
            await self._check(node)

    async def close(self, with_evidence: bool = False) -> None:
        try:
            if with_evidence:
                await self.save_all_evidence()
        finally:
            if self._watching:
                self._watching.cancel()
            self.stall_notes += self.stalls.notes()
            await self._resources.aclose()
            for node in self.nodes:
                await node.close()
        for node in self.nodes:
            if node.boots:
                node.kernel_log.finish()
