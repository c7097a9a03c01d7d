"""`hfi-sim up`: leaves a cluster running, under a supervisor that has no terminal."""

import argparse
import contextlib
import os
import signal
import socket
import sys
import traceback
from typing import NoReturn

from .. import options, signals, steps
from ..cluster import Cluster
from ..errors import ClusterError, SetupError, UsageError
from ..images import preparation
from . import client, debugger, registry, run, server
from .registry import Channel

LOG = "supervisor.log"


def _leave_the_caller() -> None:
    """Whoever waits for the end of a pipe that we inherited is not to wait for us."""
    os.setsid()
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if number > 2 and os.get_inheritable(number):
                os.close(number)


def _redirect(log: str) -> None:
    with open(os.devnull) as nothing, open(log, "w") as file:
        for source, number in ((nothing, 0), (file, 1), (file, 2)):
            os.dup2(source.fileno(), number)


def _supervise(cluster: Cluster, entry: registry.Entry, caller: Channel) -> None:
    said: list[str] = []
    requests = server.Server(cluster)
    failure: Exception | None = None
    is_up = False
    try:
        with cluster:
            if cluster.options.gdb:
                debugger.invite(cluster)
            cluster.check()
            with entry.listen(cluster.output) as listener:
                _redirect(str(cluster.output / LOG))
                # This fails if the caller was killed, and nobody knows of us.
                caller.send(answer=str(cluster.output))
                is_up, cluster.say = True, said.append
                requests.serve(listener)
    except (ClusterError, OSError) as error:
        failure = error
    except signals.Interrupted:
        failure = SetupError("the cluster's supervisor got a signal")
    # The entry of a cluster that died stays, to tell the next command so.
    if requests.leaving or not is_up:
        entry.remove()
    if failure and is_up:
        steps.say(str(failure))
    for channel in requests.leaving if is_up else [caller]:
        if failure:
            server.reply_with_error(channel, failure, said)
        else:
            with contextlib.suppress(OSError):
                channel.send(answer=None, said=said)


def _become_supervisor(
    cluster: Cluster, entry: registry.Entry, caller: Channel
) -> NoReturn:
    try:
        _leave_the_caller()
        _supervise(cluster, entry, caller)
    except signals.Interrupted:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def up(arguments: argparse.Namespace) -> None:
    chosen = options.resolve(arguments)
    if chosen.repeat > 1 or chosen.shell_on_failure:
        raise UsageError("--repeat and --shell-on-failure are for 'run'")
    if chosen.dry_run:
        run.print_commands(chosen)
        return
    entry = registry.Entry(arguments.name)
    if entry.died_before:
        steps.say(entry.died_before)
    supervisor = 0
    try:
        cluster = Cluster(chosen)
        cluster.prepared = preparation.prepare(chosen)
        ours, theirs = socket.socketpair()
        sys.stdout.flush()
        if not (supervisor := os.fork()):
            ours.close()
            _become_supervisor(cluster, entry, Channel(theirs))
        theirs.close()
        if not (reply := Channel(ours).receive()):
            raise SetupError("the cluster's supervisor died")
        output = client.answer_in(reply)
    except BaseException:
        if supervisor:
            os.kill(supervisor, signal.SIGTERM)
            os.waitpid(supervisor, 0)
        entry.remove()
        raise
    steps.say(f"the cluster '{arguments.name}' is up; its logs are in {output}")
