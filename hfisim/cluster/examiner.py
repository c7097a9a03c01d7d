"""Turns what goes wrong in a running cluster into errors for whoever waits on it."""

import asyncio
import contextlib
import math
from collections.abc import Coroutine, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ..errors import ClusterError, JobError, JobTimeoutError, SetupError
from ..verdict.outcome import Failure, Outcome
from . import diagnosis, judgement
from .boot import Phase
from .control import PAUSE
from .supervisor import EndedError, Supervisor
from .vm import Vm

Value = TypeVar("Value")


class RestartedError(JobError):
    """A node was reset, rebooted or killed while a command ran on it."""


def restarted(node: Vm, what: str) -> RestartedError:
    return RestartedError(f"{node.name} was reset or killed during {what}")


def where(output: Path) -> str:
    return f"Consoles, logs and counters are in {output}"


class Examiner:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        # The latest one's summary.
        self.diagnosis: list[str] = []
        self._told: set[Hashable] = set()

    @property
    def where(self) -> str:
        return where(self.supervisor.setting.output)

    async def diagnose(self, blamed: Sequence[str | None]) -> list[str]:
        self.diagnosis = await diagnosis.diagnose(self.supervisor, blamed)
        return self.diagnosis

    async def _error(self, outcome: Outcome, failures: list[Failure]) -> ClusterError:
        self._told.update(map(judgement.identity, failures))
        summary = await self.diagnose([each.node for each in failures])
        outcome = replace(outcome, failures=failures, diagnosis=summary)
        return outcome.error("\n".join([*outcome.explanation(), self.where]))

    async def check(self) -> None:
        """Raise what has gone wrong on any node, and has not been raised before."""
        await self.supervisor.sync()
        outcome = judgement.so_far(self.supervisor)
        new = [f for f in outcome.failures if judgement.identity(f) not in self._told]
        if new:
            raise await self._error(outcome, new)

    async def breakage(self, nodes: Sequence[Vm]) -> ClusterError:
        """Why a wait on these nodes has ended."""
        outcome = judgement.so_far(self.supervisor)
        names = [node.name for node in nodes]
        if failures := [each for each in outcome.failures if each.node in names]:
            return await self._error(outcome, failures)
        return JobError(f"{', '.join(names)} cannot go on. {self.where}")

    async def timeout(self, nodes: Sequence[Vm], what: str) -> JobTimeoutError:
        summary = await self.diagnose([node.name for node in nodes])
        stalls = self.supervisor.stalls.notes()
        return JobTimeoutError("\n".join([what, *stalls, *summary, self.where]))

    def state(self, node: Vm) -> str:
        if node.boot.is_broken:
            return "broken" if node.qemu_status is None else "dead"
        if node.killed:
            return "killed"
        if PAUSE in node.holders:
            return "paused"
        return "up" if node.phase >= Phase.READY and not node.rebooting else "booting"

    async def ready(self, node: Vm) -> None:
        """Wait for a boot that is under way. The node's health bounds that."""
        with contextlib.suppress(EndedError):
            await self.supervisor.until(
                lambda: self.state(node) != "booting", [node], fatal_since=math.inf
            )
        if node.boot.is_broken:
            raise await self.breakage([node])
        if (state := self.state(node)) != "up":
            cure = "start" if node.killed else "resume"
            raise SetupError(f"{node.name} is {state}: '{cure} {node.number}' it first")

    async def complete(
        self,
        work: Coroutine[Any, Any, Value],
        node: Vm,
        what: str,
        *,
        deadline: float,
        fatal_since: float,
    ) -> Value:
        """Wait for work that needs the node's present boot."""
        boot, task = node.boot, asyncio.create_task(work)
        task.add_done_callback(lambda _: self.supervisor.changes.announce())
        try:
            await self.supervisor.until(
                lambda: task.done() or node.boot is not boot or node.killed,
                [node],
                deadline=deadline,
                fatal_since=fatal_since,
            )
            if not task.done():
                raise restarted(node, what)
        except EndedError:
            raise await self.breakage([node]) from None
        except TimeoutError:
            late = f"{node.name} did not finish {what} in time"
            raise await self.timeout([node], late) from None
        finally:
            task.cancel()
        return task.result()
