"""Notices when the host does not run a node, so that no guest is blamed for it.

Each QEMU's monitor is asked for its state several times a second. While one does not
answer, nodes whose retry timers are the guest's own are paused, which stops their
clocks. The RoCE models need no such help on a fabric.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import clock
from .boot import Phase
from .qmp import QmpError
from .vm import Vm

# Together, half of the 0.5 s in which perftest's QPs use up their retries.
ASKING_SECONDS = 0.1
ANSWER_SECONDS = 0.15
# With many nodes, asking would otherwise keep the launcher busy.
QUESTIONS_A_SECOND = 50
SHORTEST_STALL_SECONDS = 0.5
# Half of the kernel's shortest limit, which is that of a soft lockup.
LEAP_SECONDS = 10
LAUNCHER = "the launcher"


@dataclass(frozen=True)
class ProcessState:
    is_stopped: bool
    cpu_seconds: float


def process_state(pid: int) -> ProcessState:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return ProcessState(False, 0)
    ticks = int(fields[11]) + int(fields[12])
    return ProcessState(fields[0] in b"Tt", ticks / os.sysconf("SC_CLK_TCK"))


@dataclass(frozen=True)
class Sample:
    launcher_time: float
    real_time: float
    cpu_seconds: float


def _sample(node: Vm) -> Sample:
    return Sample(clock.now(), time.monotonic(), process_state(node.pid).cpu_seconds)


class Stalls:
    def __init__(self, nodes: Sequence[Vm], patience: float) -> None:
        # When each question that is still open was asked.
        self.asked: dict[Vm, float] = {}
        self._nodes = nodes
        self._patience = patience
        self._stalled_seconds = 0.0
        self._counted_until = 0.0
        # For each that stalled: how often, and the longest time.
        self._seen: dict[str, tuple[int, float]] = {}
        setting = nodes[0].machine.setting
        omni_path = nodes[0].machine.node.device.link_layer == "Omni-Path"
        self._holds_peers = (omni_path or setting.is_cabled) and not setting.options.gdb

    @property
    def running_time(self) -> float:
        """A clock that is set back by each stall, once that has ended."""
        return clock.now() - self._stalled_seconds

    @property
    def is_under_way(self) -> bool:
        earliest = min(self.asked.values(), default=clock.now())
        return clock.now() - earliest > SHORTEST_STALL_SECONDS

    def _record(self, who: str, seconds: float) -> None:
        count, longest = self._seen.get(who, (0, 0.0))
        self._seen[who] = count + 1, max(longest, seconds)

    def notes(self) -> Iterator[str]:
        seen = dict(self._seen)
        for node, asked in self.asked.items():
            waited = clock.now() - asked
            if waited > SHORTEST_STALL_SECONDS and process_state(node.pid).is_stopped:
                seen[f"{node.name}'s QEMU"] = 1, waited
        for who, (count, longest) in seen.items():
            often = f" ({count} times, and this was the longest)" if count > 1 else ""
            stall = f"{who} did not run for {longest:.1f} s{often}"
            yield f"{stall}, which may be the cause"

    @contextlib.contextmanager
    def _peers_held(self, stalled: Vm) -> Iterator[None]:
        peers = [
            node
            for node in self._nodes
            if self._holds_peers
            and node is not stalled
            and Phase.READY <= stalled.phase <= Phase.DONE
            and Phase.READY <= node.phase <= Phase.DONE
        ]
        for node in peers:
            node.hold(stalled.name)
        try:
            yield
        finally:
            for node in peers:
                node.release(stalled.name)

    async def _ask(self, node: Vm) -> bool:
        """Whether the machine is running. The cluster puts a limit on the wait."""
        answer = asyncio.ensure_future(node.monitor.wait_for("query-status"))
        self.asked[node] = clock.now()
        try:
            await asyncio.wait([answer], timeout=ANSWER_SECONDS * self._patience)
            with contextlib.nullcontext() if answer.done() else self._peers_held(node):
                return bool((await answer)["running"])
        finally:
            answer.cancel()
            del self.asked[node]

    async def _watch_once(self, node: Vm, before: Sample) -> Sample:
        """The next round begins from the sample that this one ends with."""
        pause = max(ASKING_SECONDS, len(self._nodes) / QUESTIONS_A_SECOND)
        await asyncio.sleep(pause)
        running = await self._ask(node)
        after = _sample(node)
        began, now = before.launcher_time, after.launcher_time
        passed = after.real_time - before.real_time
        # A QEMU that was busy has not stalled, however late its answer.
        was_idle = after.cpu_seconds - before.cpu_seconds < passed / 2
        stalled = was_idle and now - began - pause > SHORTEST_STALL_SECONDS

        if stalled or not running:
            node.allow(now - began)
        if stalled:
            self._record(f"{node.name}'s QEMU", now - began - pause)
            self._stalled_seconds += now - max(began, self._counted_until)
            self._counted_until = now
        if was_idle and passed > LEAP_SECONDS:
            node.kernel_log.note_leap()
        return after

    async def _watch_node(self, node: Vm) -> None:
        while True:
            # There is no monitor while QEMU starts, or after it is killed.
            with contextlib.suppress(QmpError):
                sample = _sample(node)
                while True:
                    sample = await self._watch_once(node, sample)

    async def _watch_launcher(self) -> None:
        while True:
            began = time.monotonic()
            await asyncio.sleep(ASKING_SECONDS)
            late = time.monotonic() - began - ASKING_SECONDS
            if late > SHORTEST_STALL_SECONDS:
                self._record(LAUNCHER, late)

    @contextlib.asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        watchers = [self._watch_launcher(), *map(self._watch_node, self._nodes)]
        tasks = [asyncio.create_task(each) for each in watchers]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
