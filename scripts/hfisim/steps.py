"""Long preparation steps: their progress, their logs and their child processes."""

import contextlib
import functools
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .errors import SetupError

# Each word is passed as its str().
Command = Sequence[object]

STEP_LIMIT_SECONDS = 3600
FAILURE_LINES = 30

# Children inherit these, so a lock lasts as long as anything works under it.
held_locks: list[int] = []


def say(message: str) -> None:
    print(f"hfi-sim: {message}", file=sys.stderr, flush=True)


say_once = functools.cache(say)


def tied_to_launcher(command: Command, signal: str) -> list[str]:
    """Wrap a command so that it gets `signal` when the launcher dies."""
    return ["setpriv", "--pdeathsig", signal, "--", *map(str, command)]


def last_lines(path: Path, count: int) -> list[str]:
    return path.read_text(errors="replace").splitlines()[-count:]


class Step:
    """Runs commands with their output in one log, which is shown on failure."""

    def __init__(self, title: str, log: Path) -> None:
        self.title = title
        self.log = log

    def run(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        capture: bool = False,
    ) -> str:
        with self.log.open("a") as log:
            try:
                result = subprocess.run(
                    tied_to_launcher(command, "TERM"),
                    cwd=cwd,
                    env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
                    input=stdin,
                    stdout=subprocess.PIPE if capture else log,
                    stderr=log,
                    text=True,
                    pass_fds=held_locks,
                    timeout=STEP_LIMIT_SECONDS,
                    check=True,
                )
            except subprocess.SubprocessError as error:
                shown = shlex.join(map(str, command))[:300]
                tail = "\n".join(last_lines(self.log, FAILURE_LINES))
                raise SetupError(
                    f"failed while {self.title}: {shown}\n{tail}\n"
                    f"The whole log is {self.log}"
                ) from error
        return result.stdout or ""


@contextlib.contextmanager
def step(title: str) -> Iterator[Step]:
    """Show `title`, and the log's latest line for as long as the step lasts."""
    handle, name = tempfile.mkstemp(prefix="hfi-sim-", suffix=".log")
    os.close(handle)
    log = Path(name)
    started = time.monotonic()
    finished = threading.Event()
    terminal = sys.stderr.isatty()

    def show_progress() -> None:
        while not finished.wait(0.5 if terminal else 20):
            latest = "".join(last_lines(log, 1))[:64]
            line = f"  {time.monotonic() - started:4.0f} s  {latest}"
            sys.stderr.write(f"\r\033[K{line}" if terminal else f"{line}\n")
            sys.stderr.flush()

    say(title)
    thread = threading.Thread(target=show_progress)
    thread.start()
    try:
        yield Step(title, log)
    finally:
        finished.set()
        thread.join()
        if terminal:
            sys.stderr.write("\r\033[K")
    log.unlink()
