"""One scenario on a fresh cluster, and the verdict on it."""

import argparse
import functools
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, folders, options, steps
from ..cluster import jobs
from ..cluster.job_output import Streams
from ..cluster.runs import Run
from ..errors import ClusterError, SetupError, UsageError, describe
from ..images import kernel_config
from ..images.guests import Guest
from ..verdict.outcome import FILE_NAME, Failure, Kind, Outcome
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
        for line in ended.output.get(node, "").splitlines()[-LINES_BEFORE:]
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
        self._log = self._folder / "output.log"
        self._run: Run | None = None
        self._refusal: Exception | None = None
        self.could_not_boot = False

    def _users_values(self) -> Iterator[tuple[str, str, str]]:
        """Each as its flag, the node that it names if any, and the rest."""
        for flag in options.NODE_FLAGS:
            for text in options.given(self._suite.arguments, flag):
                prefix = options.NODE_PREFIX.match(text)
                value = text[prefix.end() :] if prefix else text
                if flag in PATH_FLAGS:
                    value = str(options.existing(flag, value))
                if flag == "--env":
                    value = "=".join(options.variable(value))
                if flag != "--device":
                    yield flag, f"node{int(prefix[1])}" if prefix else "", value

    def _node_arguments(self) -> Iterator[str]:
        alike = len(self._tested) == len(self._nodes)
        for flag, node, value in self._users_values():
            for name in [node] if node or alike else self._tested:
                yield f"{flag}={name}:{value}" if name else f"{flag}={value}"

    @property
    def _options(self) -> list[str]:
        chosen, scenario = self._suite.chosen, self._scenario
        unusual = {
            "--accel": chosen.accel != "tcg" and chosen.accel,
            "--share": chosen.share,
            "--qemu": chosen.qemu,
            "--seed": chosen.seed,
            "--repeat": chosen.repeat > 1 and chosen.repeat,
        }
        return [
            f"--device={self._suite.device}",
            f"--append={HUNG_TASK_ARGUMENT}",
            *["--env=hfi_sim_strict=1"] * self._suite.arguments.strict,
            *self._node_arguments(),
            *(f"{flag}={value}" for flag, value in unusual.items() if value),
            *(f"--ignore-log={each.pattern}" for each in chosen.ignore_log),
            *[f"--settle={chosen.settle:g}"]
            * (chosen.settle != options.SETTLE_SECONDS),
            *["--iommu"] * chosen.iommu,
            *["--cold"] * chosen.cold,
            *["--pcap"] * chosen.pcap,
            *scenario.options,
            f"--timeout={chosen.timeout or scenario.seconds:g}",
        ]

    @property
    def command(self) -> list[str]:
        """The one that does the same."""
        program = str(CHECKOUT / "scripts/hfi-sim")
        return [program, "run", *self._options, f"--script={self._scenario.script}"]

    @functools.cached_property
    def _skip_reason(self) -> str:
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

    def _print(self, data: bytes) -> None:
        with self._log.open("ab") as log:
            log.write(data)

    def _say(self, message: str) -> None:
        self._print(os.fsencode(f"hfi-sim: {message}\n"))

    def prepare(self) -> None:
        """In the main thread, where a signal can end a download or a build."""
        if self._skip_reason:
            return
        try:
            chosen = options.parse([*self._options, f"--output={self._folder}"])
            self._run = Run(chosen, self._say)
        except (ClusterError, OSError) as error:
            self._refusal = error

    def abort(self) -> None:
        if run := self._run:
            run.abort()

    def _execute(self) -> Outcome:
        try:
            if not (run := self._run):
                raise self._refusal or AssertionError
            job = jobs.script(self._scenario.script)
            streams = Streams(self._print, self._print)
            run.execute(lambda cluster: cluster.run_job(job, streams))
        except (ClusterError, OSError) as error:
            self._say(describe(error))
            outcome = run and run.cluster and run.cluster.outcome
            if outcome and outcome.failures:
                return outcome
            # The launcher gave up before or after its guests ran.
            summary, *context = describe(error).splitlines()
            kind = Kind.USAGE if isinstance(error, UsageError) else Kind.SETUP
            return Outcome([Failure(kind, summary, context=context)])
        assert run.cluster and run.cluster.outcome
        return run.cluster.outcome

    def run(self) -> Result:
        if self._skip_reason:
            return Result(self._scenario.name, Verdict.SKIP, self._skip_reason)
        self._folder.mkdir(parents=True, exist_ok=True)
        command = shlex.join(self.command)
        (self._folder / "repeat.sh").write_bytes(os.fsencode(f'{command} "$@"\n'))
        self._log.write_bytes(b"")
        (self._folder / FILE_NAME).unlink(missing_ok=True)
        began = time.monotonic()
        ended = self._execute()
        seconds = time.monotonic() - began
        self._run = None
        folders.require_room(self._folder)
        self.could_not_boot = ended.status == SetupError.status

        for note in ended.notes:
            steps.say_once(note)
        return Result(
            self._scenario.name,
            *verdict.judge(ended, self._known_fault(), self._suite.arguments.strict),
            seconds=seconds,
            output=self._log.read_text(errors="backslashreplace"),
            excerpt=_excerpt(ended),
            folder=self._folder,
            command=command,
        )
