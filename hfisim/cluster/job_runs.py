"""Runs one job on every node, and again on each node that boots meanwhile."""

import math

from ..verdict.outcome import Failure, Kind
from . import clock, health
from .agent import Invocation
from .boot import Boot, Phase
from .job_output import JobOutput, Streams
from .jobs import Job
from .supervisor import EndedError, Supervisor
from .vm import Vm

SCRIPT = "/run/hfi-sim/job"
# How long the others may go on once a node's job has failed.
GRACE_SECONDS = 10


def failed_jobs(supervisor: Supervisor) -> list[tuple[Vm, Boot]]:
    """The earliest first, since the others are often its effects."""
    boots = [(node, boot) for node in supervisor.nodes for boot in node.boots]
    failed = [(node, boot) for node, boot in boots if boot.job_status]
    return sorted(failed, key=lambda pair: pair[1].job_ended)


def _start(node: Vm, job: Job) -> None:
    assert node.output
    boot = node.boot

    def ended(status: int) -> None:
        boot.job_status = boot.part_status = status
        boot.job_ended = clock.now()
        node.enter(Phase.DONE, boot)

    node.agent.write_file(SCRIPT, job.script)
    node.agent.start(
        Invocation(["/bin/bash", SCRIPT]), node.output.take, ended, lingers=True
    )
    node.enter(Phase.RUNNING)


async def run(supervisor: Supervisor, job: Job, streams: Streams) -> None:
    """Raises EndedError if the run cannot go on. A job that merely fails does not."""
    options = supervisor.setting.options
    for node in supervisor.nodes:
        prefix = f"{node.name}: " if len(supervisor.nodes) > 1 else ""
        node.output = JobOutput(streams, "" if job.one_voice else prefix, prefix)
    # Whoever sits at a debugger takes their time, and wants to look at the damage.
    limit = supervisor.deadline(None if options.gdb else options.timeout)
    grace = math.inf

    def finished() -> bool:
        nonlocal grace
        for node in supervisor.live:
            if node.phase == Phase.READY:
                _start(node, job)
        running = [node for node in supervisor.live if node.phase < Phase.DONE]
        if not running:
            return True
        if failed_jobs(supervisor):
            grace = min(grace, supervisor.deadline(GRACE_SECONDS * supervisor.patience))
            return supervisor.has_passed(grace)
        if supervisor.has_passed(limit):
            names = ", ".join(node.name for node in running)
            summary = f"{names} did not finish in {options.timeout:g} s"
            consoles = [line for node in running for line in health.console(node)]
            supervisor.endings.append(Failure(Kind.TIMEOUT, summary, context=consoles))
            raise EndedError
        return False

    await supervisor.until(finished, fatal_since=math.inf if options.gdb else 0)
    for node in supervisor.live:
        if node.phase < Phase.DONE:
            summary = f"{node.name} was still running, and was stopped"
            supervisor.endings.append(Failure(Kind.UNFINISHED, summary, node.name))


async def stop_unfinished(supervisor: Supervisor) -> None:
    blamed = [each.node for each in supervisor.endings if each.kind == Kind.UNFINISHED]
    for node in supervisor.live:
        if node.name in blamed:
            await supervisor.save_evidence(node)
            await node.kill()
