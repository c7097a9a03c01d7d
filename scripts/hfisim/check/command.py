"""The command's own options, and the run through the scenarios."""

import argparse
import asyncio
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import folders, launch, options, signals, steps
from ..errors import JobError, SetupError, UsageError
from . import results, scenarios
from .results import Result, Verdict
from .trial import Suite, Trial, nodes_of

STANDARD_OUTPUT = Path("-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("patterns", nargs="*", metavar="PATTERN", help="part of a name, or a tag")
    option("--list", action="store_true", help="only list the chosen scenarios")
    option("--shard", metavar="I/N", default="1/1", help="the I-th of N equal parts")
    option("--jobs", metavar="N", default="1", help="scenarios at once (default 1)")
    option("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    option("--tap", type=Path, metavar="FILE", help="write TAP; - is standard output")
    option("--strict", action="store_true", help="a known fault that passes fails")
    option(
        "--scenarios",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with *.sh scenarios of your own",
    )


def _resolve(arguments: argparse.Namespace) -> options.Options:
    if arguments.nodes or arguments.adapters != "1":
        raise UsageError("check: each scenario sets its own --nodes and --adapters")
    if arguments.gdb:
        raise UsageError("check: add --gdb to the command that repeats a failure")
    chosen = options.resolve(arguments)
    if len({node.device for node in chosen.nodes}) > 1:
        raise UsageError("check tests one --device at a time")
    return chosen


class Report:
    """Rewrites its files after each result, so that a run cut short leaves them."""

    def __init__(self, suite: Suite, planned: int, versions: dict[str, str]) -> None:
        self.results: list[Result] = []
        self._suite = suite
        self._planned = planned
        self._versions = versions
        self._tap_is_shown = suite.arguments.tap == STANDARD_OUTPUT
        self._save()

    @property
    def _tap(self) -> str:
        return results.tap(self.results, self._planned, self._versions)

    def _save(self) -> None:
        arguments = self._suite.arguments
        junit = results.junit(self.results, self._suite.device, self._versions)
        for flag, path, data in (
            ("--junit", arguments.junit, junit),
            ("--tap", arguments.tap, self._tap.encode()),
        ):
            if path and path != STANDARD_OUTPUT:
                path.parent.mkdir(parents=True, exist_ok=True)
                with folders.writing(path.parent, flag):
                    path.write_bytes(data)

    def show(self, text: str) -> None:
        print(text, file=sys.stderr if self._tap_is_shown else sys.stdout, flush=True)

    def add(self, result: Result) -> None:
        self.results.append(result)
        self.show(results.for_terminal(result))
        self._save()

    def finish(self) -> None:
        if self._tap_is_shown:
            print(self._tap, end="")
        self.show(results.summary(self.results))


async def _run_all(trials: Sequence[Trial], jobs: int, report: Report) -> None:
    waiting = iter(trials)

    async def work() -> None:
        for trial in waiting:
            report.add(await trial.run())
            ran = [each for each in report.results if each.folder]
            if trial.could_not_boot and len(ran) == 1:
                raise SetupError("the first scenario did not boot, so none was tried")

    await asyncio.gather(*(work() for _ in range(jobs)))


def run(arguments: argparse.Namespace) -> None:
    chosen = _resolve(arguments)
    jobs = options.number("--jobs", arguments.jobs, 1, 256)
    device = chosen.nodes[0].device.name
    found = scenarios.find(arguments.scenarios, device)
    wanted = scenarios.shard(
        scenarios.choose(found, arguments.patterns), arguments.shard
    )
    for scenario in wanted:
        nodes_of(scenario, device)
        if arguments.list:
            print(results.printable(f"{scenario.name:36} {scenario.summary}".rstrip()))
    if arguments.list:
        return

    prepared = launch.prepare(chosen)
    guests = [guest for guest, _ in prepared]
    suite = Suite(arguments, chosen, guests, launch.output_folder(chosen))
    trials = [Trial(suite, scenario) for scenario in wanted]
    if chosen.dry_run:
        print(*(shlex.join(trial.command) for trial in trials), sep="\n")
        return
    versions = launch.host_versions(chosen, prepared[0][1])
    for node, guest in zip(chosen.nodes, guests, strict=True):
        parts = guest.versions | {each.name: str(each.path) for each in guest.modules}
        versions |= {f"{node.name}.{name}": value for name, value in parts.items()}
    steps.say(f"scenarios to run on {device}: {len(trials)}; logs in {suite.output}")
    report = Report(suite, len(trials), versions)
    try:
        with launch.writing_output(chosen, suite.output):
            signals.run(_run_all(trials, jobs, report))
    finally:
        report.finish()
    if any(result.verdict == Verdict.FAIL for result in report.results):
        raise JobError
