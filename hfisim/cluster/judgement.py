"""Gathers all that has gone wrong in a cluster. It can be asked at any time."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from ..verdict import kernel_reports, model_log
from ..verdict.outcome import Failure, Kind, Outcome
from . import health, job_runs
from .boot import Phase
from .supervisor import Supervisor
from .vm import Vm


def _job_failures(supervisor: Supervisor) -> Iterator[Failure]:
    for node, boot in job_runs.failed_jobs(supervisor):
        summary = f"the job failed on {node.name}, with exit status {boot.job_status}"
        if len(node.boots) > 1:
            summary += f", in its boot {boot.number}"
        context = health.qemu_log(node)
        yield Failure(Kind.JOB, summary, node.name, (), context, boot.job_status)


def _kernel_failures(node: Vm) -> Iterator[Failure]:
    for failure in node.kernel_log.failures():
        # A kernel that cannot even reach our agent was not "booted".
        if node.boots[0].phase == Phase.STARTING and len(node.boots) == 1:
            lines = [f"--- {node.name}'s console ---", *failure.report]
            failure = replace(failure, kind=Kind.SETUP, context=lines)
        yield failure


def so_far(supervisor: Supervisor) -> Outcome:
    outcome = Outcome(stalls=supervisor.stall_notes or list(supervisor.stalls.notes()))
    nodes = [node for node in supervisor.nodes if node.boots]
    # A kernel's own report explains more than what followed from it.
    for node in nodes:
        outcome.failures += _kernel_failures(node)
    outcome.failures += [*_job_failures(supervisor), *supervisor.endings]
    for node in nodes:
        node.model_log.read()
        outcome.failures += node.model_log.failures()
        # The last of its output may have come after its last check.
        late = health.unheard(node)
        if late and not outcome.failures:
            outcome.failures.append(late)
        outcome.notes += dict.fromkeys(node.notes)
        outcome.notes += [
            f"{node.name}: {cause} (docs/stock-faults.md)"
            for cause in sorted(node.kernel_log.known_causes)
        ]
        outcome.notes += node.model_log.notes()
        outcome.drops += supervisor.drops.get(node, [])
        outcome.output[node.name] = node.output.kept if node.output else ""
    return outcome


def at_the_end(supervisor: Supervisor, reached: bool) -> Outcome:
    outcome = so_far(supervisor)
    # As when the report that ended it turns out to be excused.
    if not reached and not outcome.failures:
        outcome.failures.append(Failure(Kind.LOST, "the run was ended early"))
    # A job that was cut short, or skipped, had no chance to meet them.
    if reached and not job_runs.failed_jobs(supervisor):
        logs = [node.model_log for node in supervisor.nodes]
        outcome.failures += model_log.unmet(logs)
    return outcome


def identity(failure: Failure) -> Hashable:
    """The same in a later judgement, though its report may have grown by then."""
    lines = failure.report[:1] or failure.context[-1:]
    return failure.summary, *map(kernel_reports.identity, lines)
