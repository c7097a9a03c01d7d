"""A cluster from its start to the verdict on it, around what its caller does."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .. import folders
from ..errors import ClusterError, JobTimeoutError, UsageError
from ..images import preparation
from ..options import Options
from ..verdict import outcome as outcomes
from ..verdict.outcome import SKIP_STATUS, Failure, Kind, Outcome
from . import bringup, job_runs, judgement
from .examiner import Examiner, where
from .machine import Machine
from .runner import Runner
from .setting import Setting, free_endpoints, output_folder
from .snapshots import BootError, Snapshots
from .supervisor import EndedError, Supervisor

__tracebackhide__ = True


def machines_of(setting: Setting, prepared: preparation.Prepared) -> list[Machine]:
    pairs = zip(setting.options.nodes, prepared, strict=True)
    return [Machine(setting, node, *parts) for node, parts in pairs]


def _begin_output(machines: Sequence[Machine]) -> None:
    setting = machines[0].setting
    # An earlier run's would pass for this one's, if this one is cut short.
    earlier = ("node*.counters.json", "node*.diagnosis.txt", "node*.core.*.gz")
    for pattern in (outcomes.FILE_NAME, *earlier):
        for path in setting.output.glob(pattern):
            path.unlink()
    versions: dict[str, object] = {}
    versions |= preparation.host_versions(setting.options, machines[0].products)
    versions |= {each.node.name: each.guest.versions for each in machines}
    (setting.output / "versions.json").write_text(json.dumps(versions, indent=1) + "\n")


class Life:
    def __init__(
        self,
        options: Options,
        runner: Runner,
        say: Callable[[str], None],
        prepared: preparation.Prepared | None,
        on_failure: Callable[[Outcome], None],
    ) -> None:
        self.output = Path()
        self.outcome: Outcome | None = None
        self.started: Examiner | None = None
        self.can_go_on = True
        self._options = options
        self._runner = runner
        self._say = say
        self._prepared = prepared
        self._on_failure = on_failure
        self._is_diagnosed = False

    @property
    def examiner(self) -> Examiner:
        assert self.started
        return self.started

    @property
    def _supervisor(self) -> Supervisor:
        return self.examiner.supervisor

    def _start_nodes(self, machines: Sequence[Machine]) -> None:
        self.started = Examiner(self._runner.get(lambda: Supervisor(machines)))
        try:
            self._runner.call(self._supervisor.start(bringup.bring_up))
        except EndedError:
            self.can_go_on = False

    def _start(self, machines: Sequence[Machine], snapshots: Snapshots) -> None:
        self._start_nodes(snapshots.attach(machines))
        if any(vm.refused_snapshot for vm in self._supervisor.nodes):
            self._runner.clean_up(self._supervisor.close())
            snapshots.refuse_all()
            self.can_go_on = True
            self._start_nodes(snapshots.attach(machines))
        vms = self._supervisor.nodes
        # The report may have been a chance, which is not to fail every later run.
        if any(vm.snapshot_has_report for vm in vms):
            snapshots.discard()

    def _examine(self, judge: Callable[[], Outcome]) -> None:
        """Once, at the first sign of a failure, and before anything is cleared up."""
        if self._is_diagnosed:
            return
        outcome = self._runner.get(judge)
        failures = [each for each in outcome.failures if each.job_status != SKIP_STATUS]
        if not failures or outcome.error is UsageError:
            return
        self._is_diagnosed = True
        blamed = [each.node for each in failures]
        outcome.diagnosis = self._runner.call(self.examiner.diagnose(blamed))
        self._supervisor.control.is_open = True
        self._on_failure(outcome)

    def _wind_down(self) -> bool:
        """Whether the nodes came as far as powering off."""
        supervisor, call = self._supervisor, self._runner.call
        call(supervisor.sync())
        self._examine(lambda: judgement.so_far(supervisor))
        if not self.can_go_on:
            return False
        supervisor.control.is_open = False
        try:
            call(job_runs.stop_unfinished(supervisor))
            call(supervisor.settle())
            call(supervisor.save_all_evidence())
            self._examine(lambda: judgement.at_the_end(supervisor, reached=True))
            call(supervisor.power_off())
        except EndedError:
            self._examine(lambda: judgement.so_far(supervisor))
            return False
        return True

    def _judge(self, reached_the_end: bool) -> Outcome:
        supervisor = self._supervisor
        outcome = self._runner.get(
            lambda: judgement.at_the_end(supervisor, reached_the_end)
        )
        outcome.diagnosis = self.examiner.diagnosis if outcome.failures else []
        return outcome

    def _note_callers_error(self, error: BaseException) -> None:
        """It ends the cluster, and so belongs in the result."""
        with contextlib.suppress(ClusterError, OSError):
            outcome = self._runner.get(lambda: judgement.so_far(self._supervisor))
            summary = f"{type(error).__name__}: {error}".partition("\n")[0]
            # Only the examiner's errors come with a diagnosis.
            if self.examiner.where not in str(error):
                diagnosis = self._runner.call(self.examiner.diagnose([]))
                lines = [*outcome.explanation(), *diagnosis, self.examiner.where]
                error.add_note("\n".join(filter(None, lines)))
                outcome.failures.append(Failure(Kind.JOB, summary))
            elif isinstance(error, JobTimeoutError):
                outcome.failures.insert(0, Failure(Kind.TIMEOUT, summary))
            elif not outcome.failures:
                outcome.failures.append(Failure(Kind.LOST, summary))
            outcome.diagnosis = self.examiner.diagnosis
            self.outcome = outcome
            outcome.save(self.output)

    def _conclude(self, outcome: Outcome) -> None:
        self.outcome = outcome
        for note in outcome.notes:
            self._say(note)
        if not outcome.failures:
            folders.require_room(self.output)
        outcome.save(self.output)
        if not outcome.failures:
            return
        if outcome.error is UsageError:
            raise UsageError(outcome.failures[0].summary)
        raise outcome.error("\n".join([*outcome.explanation(), where(self.output)]))

    @contextlib.contextmanager
    def _machines(self) -> Iterator[tuple[list[Machine], Snapshots]]:
        options = self._options
        prepared = self._prepared or preparation.prepare(options)
        with (
            output_folder(options) as self.output,
            folders.temporary() as runtime,
            self._runner,
            contextlib.closing(Snapshots(self._runner)) as snapshots,
        ):
            endpoints = free_endpoints(len(options.nodes) * options.adapters)
            setting = Setting(options, runtime, self.output, endpoints, self._say)
            for products in {each.architecture: each for _, each in prepared}.values():
                setting.stage(products)
            machines = machines_of(setting, prepared)
            _begin_output(machines)
            try:
                yield machines, snapshots
            except BootError as failed:
                self._conclude(failed.outcome)

    def make_snapshots(self) -> None:
        """In place of a start, and so that a later one is quick."""
        with self._machines() as (machines, snapshots):
            snapshots.attach(machines)

    @contextlib.contextmanager
    def lived(self) -> Iterator[None]:
        reached_the_end, leaving = False, None
        with self._machines() as (machines, snapshots):
            self._say(f"starting {', '.join(each.node.name for each in machines)}")
            try:
                self._start(machines, snapshots)
                if self.can_go_on:
                    try:
                        yield
                    except (Exception, SystemExit) as error:
                        if not isinstance(error, SystemExit) or error.code:
                            self._note_callers_error(error)
                            raise
                        # A program that exits with success still gets its verdict.
                        leaving = error
                reached_the_end = self._wind_down()
            finally:
                if self.started:
                    self._runner.clean_up(self._supervisor.close(not reached_the_end))
            self._conclude(self._judge(reached_the_end))
        if leaving:
            raise leaving
