"""What it costs to start nodes, and to run a command on them."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .. import CHECKOUT, steps
from ..cli import server
from ..errors import JobError, SetupError
from .subjects import Subject

EXECS = 9
MANY_NODES = 16


def _seconds(*words: str) -> float:
    """Of the whole command, since users wait for Python's start too."""
    command = [sys.executable, CHECKOUT / "scripts/hfi-sim", *words]
    began = time.monotonic()
    with subprocess.Popen(
        steps.tied_to_launcher(command, "TERM"),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as child:
        try:
            _, said = child.communicate()
        finally:
            child.terminate()
            child.wait()
    if child.returncode:
        error = SetupError if child.returncode == SetupError.status else JobError
        raise error(f"'hfi-sim {' '.join(words)}' failed:\n{said}")
    return time.monotonic() - began


@contextlib.contextmanager
def _served(subject: Subject) -> Iterator[str]:
    """The name of a cluster that is served as `up` does, but ends with us."""
    name = f"bench-{os.getpid()}"
    with subject.cluster() as cluster, server.beside(cluster, name):
        yield name


def measure(subject: Subject) -> dict[str, float]:
    # First, since it also makes the snapshots.
    with _served(subject) as name:
        times = [_seconds("exec", f"--name={name}", "--", "true") for _ in range(EXECS)]
    command = statistics.median(times)
    warm = _seconds("run", *subject.options, "--", "true")
    cold = _seconds("run", *subject.options, "--cold", "--", "true")
    return {
        "start": warm,
        "cold-start": cold,
        "start-share": warm / cold,
        "exec": command,
        "exec-share": command / cold,
    }


def _proportional_mib(pid: int) -> float:
    """A page that several processes share counts once in the sum."""
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(map(int, re.findall(r"^(?:Pss|SwapPss): +(\d+)", rollup, re.M))) / 1024


def many_nodes(subject: Subject) -> dict[str, float]:
    with subject.cluster(f"--nodes={MANY_NODES}") as cluster:
        cluster.succeed("ibv_devinfo | grep -q PORT_ACTIVE")
        pids = [os.getpid(), *(node.pid for node in cluster.nodes)]
        return {"many-nodes": sum(map(_proportional_mib, pids))}
