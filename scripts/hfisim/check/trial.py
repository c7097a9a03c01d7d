"""One scenario as one `hfi-sim run` in fresh guests, and the verdict on it."""

import argparse
import asyncio
import contextlib
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, folders, kernel_config, options, outcome, steps
from ..errors import SetupError
from ..guests import Guest
from ..outcome import Outcome
from . import verdict
from .results import Result, Verdict
from .scenarios import KnownFault, Scenario

PATH_FLAGS = ("--kernel", "--module", "--rdma-core")
# Linux's own 120 s would outlast most scenarios.
HUNG_TASK_ARGUMENT = "sysctl.kernel.hung_task_timeout_secs=45"
LINES_BEFORE, LINES_AFTER = 8, 16


@dataclass(frozen=True)
class Suite:
    """What the user asked of every scenario."""

    arguments: argparse.Namespace
    chosen: options.Options
    guests: Sequence[Guest]
    output: Path

    @property
    def device(self) -> str:
        return self.chosen.nodes[0].device.name


def _excerpt(ended: Outcome) -> str:
    # The node that failed first has the cause, and the others only its effects.
    blamed = [each.node for each in ended.failures if each.node and ended.output]
    lines = [
        f"{node}: {line}"
        for node in blamed[:1] or ended.output
        for line in ended.output[node].splitlines()[-LINES_BEFORE:]
    ]
    causes = len(ended.failures) + len(ended.stalls)
    lines += ended.explanation()[: causes + LINES_AFTER]
    return "\n".join(line[:300] for line in lines)


class Trial:
    def __init__(self, suite: Suite, scenario: Scenario) -> None:
        self._suite = suite
        self._scenario = scenario
        self._folder = suite.output / scenario.name
        self._nodes = scenario.nodes
        # A peer of another kind keeps its stock software.
        self._tested = [n.name for n in self._nodes if n.device.name == suite.device]
        self.could_not_boot = False

    def _users_values(self) -> Iterator[tuple[str, str, str]]:
        """Each as its flag, the node that it names if any, and the rest."""
        for flag in options.NODE_FLAGS:
            for text in options.given(self._suite.arguments, flag):
                prefix = options.NODE_PREFIX.match(text)
                value = text[prefix.end() :] if prefix else text
                if flag in PATH_FLAGS:
                    value = str(options.existing(flag, value))
                if flag != "--device":
                    yield flag, f"node{int(prefix[1])}" if prefix else "", value

    def _node_arguments(self) -> Iterator[str]:
        alike = len(self._tested) == len(self._nodes)
        for flag, node, value in self._users_values():
            for name in [node] if node or alike else self._tested:
                yield f"{flag}={name}:{value}" if name else f"{flag}={value}"

    @property
    def command(self) -> list[str]:
        chosen, scenario = self._suite.chosen, self._scenario
        unusual = {
            "--accel": chosen.accel != "tcg" and chosen.accel,
            "--share": chosen.share,
            "--qemu": chosen.qemu,
            "--seed": chosen.seed,
            "--repeat": chosen.repeat > 1 and chosen.repeat,
        }
        return [
            *(
                str(CHECKOUT / "scripts/hfi-sim"),
                "run",
                f"--device={self._suite.device}",
            ),
            f"--append={HUNG_TASK_ARGUMENT}",
            *["--append=hfi_sim_strict=1"] * self._suite.arguments.strict,
            *self._node_arguments(),
            *(f"{flag}={value}" for flag, value in unusual.items() if value),
            *(f"--ignore-log={each.pattern}" for each in chosen.ignore_log),
            *[f"--settle={chosen.settle:g}"]
            * (chosen.settle != options.SETTLE_SECONDS),
            *["--iommu"] * chosen.iommu,
            *["--pcap"] * chosen.pcap,
            *scenario.options,
            f"--timeout={chosen.timeout or scenario.seconds:g}",
            f"--script={scenario.script}",
        ]

    def _why_skip(self) -> str:
        for flag, node, _ in self._users_values():
            if node and node not in self._tested:
                return f"{flag} is for {node}, which is no {self._suite.device} here"
        for guest in self._suite.guests:
            needs = self._scenario.needs
            if absent := kernel_config.missing(guest.kernel.config, needs):
                return f"Linux {guest.kernel.release} lacks {' '.join(absent)}"
        return ""

    def _known_fault(self) -> KnownFault | None:
        fault = self._scenario.known_fault
        versions = [guest.versions for guest in self._suite.guests]
        return fault if fault and any(map(fault.applies_to, versions)) else None

    def _outcome(self, status: int, output: str) -> Outcome:
        with contextlib.suppress(OSError, ValueError):
            if (saved := outcome.load(self._folder)).status == status:
                return saved
        # The launcher gave up before or after its guests ran, or was killed.
        said = output.rpartition("hfi-sim: ")[2].splitlines() if status > 0 else []
        summary = f"the launcher ended with status {status}"
        if said:
            summary += f": {said[0]}"
        return Outcome([outcome.Failure(outcome.Kind.SETUP, summary, context=said[1:])])

    async def _execute(self, log: Path) -> int:
        command = [*self.command, f"--output={self._folder}"]
        with log.open("wb") as file:
            process = await asyncio.create_subprocess_exec(
                *steps.tied_to_launcher(command, "TERM"),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        try:
            return await process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()

    async def run(self) -> Result:
        if reason := self._why_skip():
            return Result(self._scenario.name, Verdict.SKIP, reason)
        self._folder.mkdir(parents=True, exist_ok=True)
        command = shlex.join(self.command)
        (self._folder / "repeat.sh").write_bytes(os.fsencode(f'{command} "$@"\n'))
        log = self._folder / "output.log"
        (self._folder / outcome.FILE_NAME).unlink(missing_ok=True)
        began = time.monotonic()
        status = await self._execute(log)
        seconds = time.monotonic() - began
        folders.require_room(self._folder)
        self.could_not_boot = status == SetupError.status

        output = log.read_text(errors="backslashreplace")
        ended = self._outcome(status, output)
        for note in ended.notes:
            steps.say_once(note)
        return Result(
            self._scenario.name,
            *verdict.judge(ended, self._known_fault(), self._suite.arguments.strict),
            seconds=seconds,
            output=output,
            excerpt=_excerpt(ended),
            folder=self._folder,
            command=command,
        )
