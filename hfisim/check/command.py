"""The command's own options, and the run through the scenarios."""

import argparse
import concurrent.futures
import contextlib
import fcntl
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import folders, options, steps
from ..cluster.setting import output_folder
from ..errors import JobError, SetupError, UsageError
from ..images import preparation
from ..images.guests import Guest
from . import results, scenarios
from .results import Result, Verdict
from .trial import Suite, Trial

STANDARD_OUTPUT = Path("-")


def _resolve(arguments: argparse.Namespace) -> options.Options:
    if arguments.nodes or arguments.adapters != "1":
        raise UsageError("check: each scenario sets its own --nodes and --adapters")
    for flag in ("--gdb", "--shell-on-failure"):
        if options.given(arguments, flag):
            raise UsageError(f"check: add {flag} to the command that repeats a failure")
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


def _refuse_unknown_needs(
    wanted: Sequence[scenarios.Scenario], guests: Sequence[Guest]
) -> None:
    """A word that is no kernel option would skip its scenario for ever."""
    for scenario in wanted:
        for option, place in scenario.bare_needs.items():
            if not any(guest.kernel.knows_option(option) for guest in guests):
                raise UsageError(
                    f"{place}: needs: if {option} is a kernel option, write it so"
                )


@contextlib.contextmanager
def _claimed_reports(arguments: argparse.Namespace) -> Iterator[None]:
    """Or two launchers would overwrite each other's."""
    with contextlib.ExitStack() as stack:
        for flag, path in (("--junit", arguments.junit), ("--tap", arguments.tap)):
            if not path or path == STANDARD_OUTPUT:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            # Many can write to /dev/null, or to a pipe.
            if path.exists() and not path.is_file():
                continue
            try:
                with folders.writing(path.parent, flag):
                    file = stack.enter_context(path.open("a"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise UsageError(f"{flag}: {path} is already being written") from error
        yield


def _run_all(trials: Sequence[Trial], jobs: int, report: Report) -> None:
    running: dict[concurrent.futures.Future[Result], Trial] = {}

    def finish_one() -> None:
        finished = next(concurrent.futures.as_completed(running))
        trial = running.pop(finished)
        report.add(finished.result())
        ran = [each for each in report.results if each.folder]
        if trial.could_not_boot and len(ran) == 1:
            raise SetupError("the first scenario did not boot, so none was tried")

    with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
        try:
            for trial in trials:
                if len(running) == jobs:
                    finish_one()
                trial.prepare()
                running[pool.submit(trial.run)] = trial
            while running:
                finish_one()
        finally:
            for trial in trials:
                trial.abort()


def run(arguments: argparse.Namespace) -> None:
    chosen = _resolve(arguments)
    jobs = options.number("--jobs", arguments.jobs, 1, 256)
    device = chosen.nodes[0].device.name
    found = scenarios.find(arguments.scenarios, device)
    wanted = scenarios.shard(
        scenarios.choose(found, arguments.patterns), arguments.shard
    )
    if arguments.list:
        for scenario in wanted:
            print(results.printable(f"{scenario.name:36} {scenario.summary}".rstrip()))
        return

    prepared = preparation.prepare(chosen)
    guests = [guest for guest, _ in prepared]
    _refuse_unknown_needs(wanted, guests)
    if chosen.dry_run:
        suite = Suite(arguments, chosen, guests, Path())
        print(*(shlex.join(Trial(suite, each).command) for each in wanted), sep="\n")
        return
    versions = preparation.host_versions(chosen, prepared[0][1])
    for node, guest in zip(chosen.nodes, guests, strict=True):
        parts = guest.versions | {each.name: str(each.path) for each in guest.modules}
        versions |= {f"{node.name}.{name}": value for name, value in parts.items()}
    with output_folder(chosen) as output, _claimed_reports(arguments):
        suite = Suite(arguments, chosen, guests, output)
        trials = [Trial(suite, scenario) for scenario in wanted]
        steps.say(f"scenarios to run on {device}: {len(trials)}; logs in {output}")
        report = Report(suite, len(trials), versions)
        try:
            _run_all(trials, jobs, report)
        finally:
            report.finish()

    verdicts = {result.verdict for result in report.results}
    if Verdict.FAIL in verdicts:
        raise JobError
    if verdicts == {Verdict.SKIP}:
        raise SetupError("every scenario was skipped, so nothing was tested")
    if not verdicts:
        steps.say(f"shard {arguments.shard} is empty")
