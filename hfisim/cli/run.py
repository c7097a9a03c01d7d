"""`run`, `perftest`, `shell` and `setup`: commands with a cluster of their own."""

import argparse
import contextlib
import functools
import shlex
from pathlib import Path

from .. import folders, options, steps
from ..cluster import Cluster, Node, jobs
from ..cluster.examiner import RestartedError
from ..cluster.job_output import Streams
from ..cluster.life import machines_of
from ..cluster.runs import Run
from ..cluster.setting import Setting, free_endpoints
from ..errors import ClusterError, UsageError
from ..images import preparation
from ..options import Options
from ..verdict.outcome import Outcome
from . import debugger, terminal

STANDARD_STREAMS = Streams(
    functools.partial(steps.write, steps.STDOUT),
    functools.partial(steps.write, steps.STDERR),
)

_keyboard = terminal.Keyboard()


def _job(arguments: argparse.Namespace, nodes: int) -> jobs.Job:
    if arguments.command == "perftest":
        if nodes < 2:
            raise UsageError("perftest needs two nodes")
        return jobs.perftest([arguments.program, *arguments.arguments])
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if bool(words) == bool(arguments.script):
        raise UsageError("run takes either -- COMMAND... or --script FILE")
    if words and arguments.share:
        jobs.warn_of_shared_script(words, arguments.share)
    return jobs.command(words) if words else jobs.script(arguments.script)


def print_commands(chosen: Options) -> None:
    """Those of a cold start, which needs no launcher to load a snapshot."""
    prepared = preparation.prepare(chosen)
    with folders.temporary() as runtime:
        endpoints = free_endpoints(len(chosen.nodes) * chosen.adapters)
        output = chosen.output or Path()
        setting = Setting(chosen, runtime, output, endpoints, steps.say)
        for machine in machines_of(setting, prepared):
            print(shlex.join(machine.command(boot=1)))


def _open_shell(node: Node, timeout: float | None = None) -> int:
    """Again after each reboot."""
    words, env = terminal.shell()
    while True:
        size = terminal.size()
        shell = node.start(
            words, env=env, stdin=True, streamed=True, terminal=size, timeout=timeout
        )
        try:
            terminal.converse(shell, _keyboard, on_terminal=bool(size))
        except RestartedError:
            steps.say(f"{node.name} boots again")
            continue
        assert shell.status is not None
        return shell.status


def _shell(cluster: Cluster) -> None:
    if cluster.options.gdb:
        debugger.invite(cluster)
    if terminal.size():
        steps.say(f"this is node1 of {len(cluster.nodes)}. 'ssh node2' reaches another")
    first = cluster.nodes[0]
    cluster.record_job(first, _open_shell(first, cluster.options.timeout))


def _shell_after(cluster: Cluster, outcome: Outcome) -> None:
    steps.say("\n".join(outcome.explanation()))
    blamed = [each.node for each in outcome.failures]
    usable = [node for node in cluster.nodes if node.state == "up"]
    if not usable:
        steps.say("no node is up, so there is no shell")
        return
    node = next((node for node in usable if node.name in blamed), usable[0])
    steps.say(f"this is {node.name}, as the failure left it. 'exit' ends the run")
    # The run's own failure is what counts.
    with contextlib.suppress(ClusterError):
        _open_shell(node)


def setup(arguments: argparse.Namespace) -> None:
    chosen = options.resolve(arguments)
    if chosen.dry_run:
        preparation.prepare(chosen)
    else:
        Cluster(chosen).make_snapshots()
    steps.say("ready")


def _run_job(attempt: Run, job: jobs.Job) -> None:
    with contextlib.ExitStack() as debuggers:

        def work(cluster: Cluster) -> None:
            if cluster.options.gdb:
                debuggers.enter_context(debugger.attached(cluster))
            cluster.run_job(job, STANDARD_STREAMS)

        attempt.execute(work)


def run(arguments: argparse.Namespace) -> None:
    chosen = options.resolve(arguments)
    if getattr(arguments, "node", None):
        raise UsageError("--node needs the --name of a cluster that is up")
    job = None if arguments.command == "shell" else _job(arguments, len(chosen.nodes))
    if chosen.dry_run:
        print_commands(chosen)
        return
    attempt = Run(chosen)
    if chosen.shell_on_failure:
        attempt.on_failure = _shell_after
    if job:
        _run_job(attempt, job)
    else:
        attempt.execute(_shell)
