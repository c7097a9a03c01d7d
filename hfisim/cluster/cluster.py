"""A set of nodes on one fabric, as its users see it."""

import atexit
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import options as flags
from .. import steps
from ..errors import ClusterError, UsageError
from ..images import preparation
from ..options import Options
from ..verdict.outcome import Failure, Kind, Outcome
from . import job_runs, process
from .examiner import Examiner
from .job_output import Streams
from .jobs import Job
from .life import Life
from .node import WAITING_SECONDS, Command, Environment, Node, invocation, wait_until
from .process import Result
from .runner import Runner
from .supervisor import EndedError, Supervisor

# pytest then shows the line of the user's test, and not ours.
__tracebackhide__ = True

# What only the command line can do.
NOT_FOR_PYTHON = ("dry_run", "gdb", "repeat", "shell_on_failure")


def words_of(keywords: Mapping[str, object]) -> list[str]:
    if unfit := [name for name in NOT_FOR_PYTHON if keywords.get(name)]:
        raise UsageError(f"{unfit[0]} is only for the command line")
    return list(flags.as_words(keywords))


class Cluster:
    """Its keywords are the options of `hfi-sim run`. docs/python.md is the guide."""

    def __init__(self, options: Options | None = None, /, **keywords: object) -> None:
        self.options = options or flags.parse(words_of(keywords))
        self.nodes: list[Node] = []

        # This can be changed at any time, and the next two before the start.
        self.say: Callable[[str], None] = steps.say
        self.prepared: preparation.Prepared | None = None
        # Called with the report so far, while the nodes still run.
        self.on_failure: Callable[[Cluster, Outcome], None] | None = None

        self._runner = Runner()
        self._life: Life | None = None
        self._living = contextlib.ExitStack()

    def _begin_life(self) -> Life:
        if self._life:
            raise UsageError("a cluster starts only once")

        def on_failure(outcome: Outcome) -> None:
            self._name_nodes()
            if self.on_failure:
                self.on_failure(self, outcome)

        @functools.cache
        def say_once(message: str) -> None:
            self.say(message)

        parts = self.options, self._runner, say_once, self.prepared
        self._life = Life(*parts, on_failure)
        return self._life

    def _name_nodes(self) -> None:
        vms = self._supervisor.nodes
        self.nodes = self.nodes or [Node(self._runner, self.examiner, vm) for vm in vms]

    def _stop_at_exit(self) -> None:
        """A program that never stops its cluster still fails with it."""
        try:
            self.stop()
        except ClusterError as error:
            steps.say(str(error))
            sys.stdout.flush()
            os._exit(error.status)

    def __enter__(self) -> "Cluster":
        self._living.enter_context(self._begin_life().lived())
        self._name_nodes()
        atexit.register(self._stop_at_exit)
        return self

    def __exit__(self, *raised: Any) -> None:
        atexit.unregister(self._stop_at_exit)
        self._living.__exit__(*raised)

    def make_snapshots(self) -> None:
        """In place of a start, and so that a later one is quick."""
        self._begin_life().make_snapshots()

    @property
    def output(self) -> Path:
        """The folder of the logs, from the start on."""
        return self._started.output

    @property
    def outcome(self) -> Outcome | None:
        """The verdict, after the stop."""
        return self._life.outcome if self._life else None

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
    def _started(self) -> Life:
        if not self._life:
            raise UsageError("the cluster has not been started")
        return self._life

    @property
    def examiner(self) -> Examiner:
        return self._started.examiner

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
        limit = process.time_limit(self.examiner, timeout)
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
            self._started.can_go_on = False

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
