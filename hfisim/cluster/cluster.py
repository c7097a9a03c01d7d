"""A set of nodes on one fabric, from their start to the verdict on them."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import folders, steps
from .. import options as flags
from ..errors import ClusterError, JobTimeoutError, UsageError
from ..images import preparation
from ..options import Options
from ..verdict import outcome as outcomes
from ..verdict.outcome import SKIP_STATUS, Failure, Kind, Outcome
from . import bringup, job_runs, judgement, process
from .examiner import Examiner
from .job_output import Streams
from .jobs import Job
from .machine import Machine
from .node import WAITING_SECONDS, Command, Environment, Node, invocation, wait_until
from .process import Result
from .runner import Runner
from .setting import Setting, free_endpoints, output_folder
from .snapshots import BootError, Snapshots
from .supervisor import EndedError, Supervisor

# pytest then shows the line of the user's test, and not ours.
__tracebackhide__ = True

# What only the command line can do.
NOT_FOR_PYTHON = ("dry_run", "gdb", "repeat", "shell_on_failure")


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


class Cluster:
    """Its keywords are the options of `hfi-sim run`. docs/python.md is the guide."""

    def __init__(self, options: Options | None = None, /, **keywords: object) -> None:
        if unfit := [name for name in NOT_FOR_PYTHON if keywords.get(name)]:
            raise UsageError(f"{unfit[0]} is only for the command line")
        self.options = options or flags.parse(list(flags.as_words(keywords)))
        self.nodes: list[Node] = []
        # The folder of the logs, from the start on, and the verdict, after the stop.
        self.output = Path()
        self.outcome: Outcome | None = None

        # These three can be set before the start.
        self.say: Callable[[str], None] = steps.say
        self.prepared: preparation.Prepared | None = None
        # Called with the report so far, while the nodes still run.
        self.on_failure: Callable[[Cluster, Outcome], None] | None = None

        self._runner = Runner()
        self._examiner: Examiner | None = None
        self._life: contextlib.AbstractContextManager[None] | None = None
        self._said: set[str] = set()
        self._can_go_on = True
        self._is_diagnosed = False

    def __enter__(self) -> "Cluster":
        if self._examiner:
            raise UsageError("a cluster starts only once")
        life = self._live()
        life.__enter__()
        self._life = life
        return self

    def __exit__(self, *raised: Any) -> None:
        life, self._life = self._life, None
        if life:
            life.__exit__(*raised)

    def start(self) -> "Cluster":
        """Returns once every port is Active."""
        return self.__enter__()

    def stop(self) -> None:
        """Powers off, and raises all that went wrong in the cluster's life."""
        self.__exit__(None, None, None)

    def abort(self) -> None:
        """From another thread: whatever waits on the cluster fails at once."""
        self._runner.abort()

    @property
    def examiner(self) -> Examiner:
        if not self._examiner:
            raise UsageError("the cluster has not been started")
        return self._examiner

    @property
    def _supervisor(self) -> Supervisor:
        return self.examiner.supervisor

    def check(self) -> None:
        """Raise what a kernel or an adapter has reported since the last command."""
        self._runner.call(self.examiner.check())

    def diagnose(self) -> str:
        """Save each node's processes, QPs and drops, and return a summary."""
        return "\n".join(self._runner.call(self.examiner.diagnose([])))

    def run(
        self, command: Command, *, env: Environment = None, timeout: float | None = None
    ) -> list[Result]:
        """On every node at once."""
        limit = timeout or process.default_timeout(self.examiner)
        wanted = invocation(command, env)
        work = process.together(self._runner, self.examiner, wanted, limit)
        return self._runner.call(work)

    def succeed(
        self, command: Command, *, env: Environment = None, timeout: float | None = None
    ) -> list[str]:
        results = self.run(command, env=env, timeout=timeout)
        process.require_success(results)
        return [each.stdout for each in results]

    def wait_until(
        self, condition: Callable[[], object], timeout: float = WAITING_SECONDS
    ) -> None:
        name = getattr(condition, "__name__", "the condition")
        false = f"{name} is still false"
        wait_until(self._runner, self.examiner, condition, timeout, lambda: false)

    def run_job(self, job: Job, streams: Streams) -> None:
        """As `hfi-sim run` does. Its failures are raised when the cluster stops."""
        try:
            self._runner.call(job_runs.run(self._supervisor, job, streams))
        except EndedError:
            self._can_go_on = False

    def record_job(self, node: Node, status: int) -> None:
        """Count a command's status in the verdict, as a job's is."""
        self._supervisor.nodes[node.number - 1].boot.job_status = status

    def record_failure(self, summary: str) -> None:
        """Count one that the caller has found in the verdict."""
        self._supervisor.endings.append(Failure(Kind.JOB, summary))

    def interrupt(self, thread: threading.Thread) -> None:
        """As abort(), but for that thread's waits alone."""
        self._runner.interrupt(thread)

    def in_loop(self, work: Any) -> Any:
        """For the launcher's own commands: run a coroutine in the cluster's loop."""
        return self._runner.call(work)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def _start_nodes(self, machines: Sequence[Machine]) -> None:
        self._examiner = Examiner(self._runner.get(lambda: Supervisor(machines)))
        try:
            self._runner.call(self._supervisor.start(bringup.bring_up))
        except EndedError:
            self._can_go_on = False

    def _start(self, machines: Sequence[Machine], snapshots: Snapshots) -> None:
        self._start_nodes(snapshots.attach(machines))
        if any(vm.refused_snapshot for vm in self._supervisor.nodes):
            self._runner.clean_up(self._supervisor.close())
            snapshots.refuse_all()
            self._can_go_on = True
            self._start_nodes(snapshots.attach(machines))
        vms = self._supervisor.nodes
        # The report may have been a chance, which is not to fail every later run.
        if any(vm.snapshot_has_report for vm in vms):
            snapshots.discard()
        self.nodes = [Node(self._runner, self.examiner, vm) for vm in vms]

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
        if self.on_failure:
            self._supervisor.control.is_open = True
            self.on_failure(self, outcome)

    def _wind_down(self) -> bool:
        """Whether the nodes came as far as powering off."""
        supervisor, call = self._supervisor, self._runner.call
        call(supervisor.sync())
        self._examine(lambda: judgement.so_far(supervisor))
        if not self._can_go_on:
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
                lines = [*outcome.explanation(), self.diagnose(), self.examiner.where]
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
            self._say_once(note)
        if not outcome.failures:
            folders.require_room(self.output)
        outcome.save(self.output)
        if not outcome.failures:
            return
        if outcome.error is UsageError:
            raise UsageError(outcome.failures[0].summary)
        where = f"Consoles, logs and counters are in {self.output}"
        raise outcome.error("\n".join([*outcome.explanation(), where]))

    @contextlib.contextmanager
    def _machines(self) -> Iterator[tuple[list[Machine], Snapshots]]:
        options = self.options
        prepared = self.prepared or preparation.prepare(options)
        with (
            output_folder(options) as self.output,
            folders.temporary() as runtime,
            self._runner,
            contextlib.closing(Snapshots(self._runner)) as snapshots,
        ):
            endpoints = free_endpoints(len(options.nodes) * options.adapters)
            setting = Setting(options, runtime, self.output, endpoints, self._say_once)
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
    def _live(self) -> Iterator[None]:
        reached_the_end, leaving = False, None
        with self._machines() as (machines, snapshots):
            self.say(f"starting {', '.join(each.node.name for each in machines)}")
            try:
                self._start(machines, snapshots)
                if self._can_go_on:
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
                if self._examiner:
                    self._runner.clean_up(self._supervisor.close(not reached_the_end))
            self._conclude(self._judge(reached_the_end))
        if leaving:
            raise leaving
