"""One scenario as one `hfi-sim run` in fresh guests, and the verdict on it."""

import argparse
import asyncio
import contextlib
import os
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, folders, kernel_config, options, steps
from ..errors import SetupError, UsageError
from ..guests import Guest
from .results import Result, Verdict
from .scenarios import Scenario

PATH_FLAGS = ("--kernel", "--module", "--rdma-core")
# Linux's own 120 s would outlast most scenarios.
HUNG_TASK_ARGUMENT = "sysctl.kernel.hung_task_timeout_secs=45"
SKIPPED = re.compile(r"^(?:node\d+: )?skip: (.*)", re.MULTILINE)
OUTCOME = re.compile(r"^hfi-sim: (?=.)", re.MULTILINE)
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


def nodes_of(scenario: Scenario, device: str) -> Sequence[options.NodeOptions]:
    try:
        return options.parse(["--device", device, *scenario.options]).nodes
    except UsageError as error:
        raise UsageError(f"{scenario.script}: {error}") from error


class Trial:
    def __init__(self, suite: Suite, scenario: Scenario) -> None:
        self._suite = suite
        self._scenario = scenario
        self._folder = suite.output / scenario.name
        self._nodes = nodes_of(scenario, suite.device)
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

    def _judge(self, status: int, output: str, outcome: str) -> tuple[Verdict, str]:
        fault = self._scenario.known_fault
        guests = self._suite.guests
        if fault and not any(fault.applies_to(guest.versions) for guest in guests):
            fault = None
        if status == 0 and fault and self._suite.arguments.strict:
            return Verdict.FAIL, f"it passed, though listed as a known fault: {fault}"
        if status == 0:
            return (Verdict.FIXED, str(fault)) if fault else (Verdict.PASS, "")
        if fault and fault.says.search(output):
            return Verdict.KNOWN, str(fault)
        statuses = set(re.findall(r"^the job failed .* status (\d+)$", outcome, re.M))
        if statuses == {"77"}:
            skipped = SKIPPED.search(output)
            return Verdict.SKIP, skipped[1] if skipped else "it exited with status 77"
        return Verdict.FAIL, outcome.partition("\n")[0]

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
        began = time.monotonic()
        status = await self._execute(log)
        seconds = time.monotonic() - began
        folders.require_room(self._folder)
        self.could_not_boot = status == SetupError.status

        output = log.read_text(errors="backslashreplace")
        # The launcher has the last word, which says how the run ended.
        *earlier, outcome = OUTCOME.split(output)
        lines = "hfi-sim: ".join(earlier).splitlines()
        # The node that failed first has the cause, and the others only its effects.
        if first := re.match(r"the job failed on (node\d+)", outcome):
            prefix = f"{first[1]}: "
            lines = [each for each in lines if each.startswith(prefix)] or lines
        excerpt = lines[-LINES_BEFORE:] + outcome.splitlines()[:LINES_AFTER]
        for line in output.splitlines():
            if re.match(r"hfi-sim: node\d+: (loaded|lockdep) ", line):
                steps.say_once(line.removeprefix("hfi-sim: "))
        return Result(
            self._scenario.name,
            *self._judge(status, output, outcome),
            seconds=seconds,
            output=output,
            excerpt="\n".join(line[:300] for line in excerpt),
            folder=self._folder,
            command=command,
        )
