"""Long preparation steps: their progress, their logs and their child processes."""

import contextlib
import contextvars
import functools
import os
import select
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import folders
from .errors import ClusterError, SetupError, describe

# Each word is passed as its str().
Command = Sequence[object]

STEP_LIMIT_SECONDS = 3600
FAILURE_LINES = 30
ENDING_SECONDS = 5
STDIN, STDOUT, STDERR = range(3)
# Passes the signal of the launcher's death to a whole process group. $1 is the
# launcher, which may have died before the signal was asked for.
KEEPER = """
trap 'trap - TERM; kill 0' TERM
((PPID == $1)) || exit
"${@:2}" <&0 &
wait $!
"""

# Children inherit these, so a lock lasts as long as anything works under it.
held_locks = contextvars.ContextVar[tuple[int, ...]]("held_locks", default=())
# A job's output has left standard error in the middle of a line.
line_is_open = False


def _show(text: str) -> None:
    # A terminal that has hung up takes nothing more.
    with contextlib.suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)


def say(message: str) -> None:
    global line_is_open
    _show("\n" * line_is_open + f"hfi-sim: {message}\n")
    line_is_open = False


def exit_status(program: Callable[[], int]) -> int:
    """Run a program's main function, and turn its failure into a message."""
    try:
        return program()
    except ClusterError as error:
        if error.args:
            say(str(error))
        return error.status
    except OSError as error:
        say(describe(error))
        return SetupError.status


def write(file: int, data: bytes) -> None:
    """A guest's output, after which our next message still begins a line."""
    global line_is_open
    unwritten = memoryview(data)
    while unwritten:
        select.select([], [file], [])
        unwritten = unwritten[os.write(file, unwritten) :]
    if os.path.sameopenfile(file, STDERR):
        line_is_open = not data.endswith(b"\n")


say_once = functools.cache(say)


def tied_to_launcher(command: Command, ending: str) -> list[str]:
    """Wrap a command so that it gets the signal `ending` when the launcher dies."""
    return ["setpriv", "--pdeathsig", ending, "--", *map(str, command)]


def last_lines(path: Path, count: int) -> list[str]:
    return path.read_text(errors="replace").splitlines()[-count:]


def _end_group(leader: int, lifeline: int) -> None:
    """The lifeline is a pipe, which closes with the last process that holds it."""
    # SIGTERM first, which ninja passes on to its compilers' own groups.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(leader, number)
        select.select([lifeline], [], [], ENDING_SECONDS)


@contextlib.contextmanager
def _started(command: Command, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A command that ends with the launcher, together with all that it started."""
    keeper = ["bash", "-c", KEEPER, "hfi-sim", os.getpid(), *command]
    watched, held = os.pipe()
    with (
        open(watched),
        open(held, "w") as our_copy,
        subprocess.Popen(
            tied_to_launcher(keeper, "TERM"),
            pass_fds=[held, *held_locks.get()],
            start_new_session=True,
            **options,
        ) as process,
    ):
        try:
            our_copy.close()
            yield process
        except BaseException:
            _end_group(process.pid, watched)
            raise


@contextlib.contextmanager
def _started_in_terminal(
    command: Command, **options: Any
) -> Iterator[subprocess.Popen[str]]:
    words = tied_to_launcher(command, "TERM")
    with subprocess.Popen(words, pass_fds=held_locks.get(), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Step:
    """Runs commands with their output in one log, which is shown on failure."""

    def __init__(self, title: str, log: Path, scratch: Path) -> None:
        self.title = title
        self.log = log
        self._scratch = scratch

    def _failure(self, command: Command, how: str) -> SetupError:
        lines = [f"{how} while {self.title}: {shlex.join(map(str, command))[:300]}"]
        lines += last_lines(self.log, FAILURE_LINES)
        # One for each program, so that they do not pile up.
        kept = folders.cache() / "logs" / f"{Path(str(command[0])).name}.log"
        with contextlib.suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(self.log.read_bytes())
            lines.append(f"The whole log is {kept}")
        return SetupError("\n".join(lines))

    def run(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        capture: bool = False,
        in_terminal: bool = False,
    ) -> str:
        """`in_terminal` is for sudo, whose permission holds only there."""
        own = {"LC_ALL": "C.UTF-8", "TMPDIR": str(self._scratch)}
        with (
            self.log.open("a") as log,
            (_started_in_terminal if in_terminal else _started)(
                command,
                cwd=cwd,
                env={**os.environ, **own, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if capture else log,
                stderr=log,
                text=True,
            ) as process,
        ):
            try:
                output, _ = process.communicate(stdin, STEP_LIMIT_SECONDS)
            except subprocess.TimeoutExpired as error:
                raise self._failure(command, "ran out of time") from error
        if process.returncode:
            raise self._failure(command, "failed")
        return output or ""


@contextlib.contextmanager
def _progress(log: Path) -> Iterator[None]:
    started = time.monotonic()
    finished = threading.Event()
    terminal = sys.stderr.isatty()

    def show() -> None:
        while not finished.wait(0.5 if terminal else 20):
            latest = "".join(last_lines(log, 1))[:64]
            line = f"  {time.monotonic() - started:4.0f} s  {latest}"
            _show(f"\r\033[K{line}" if terminal else f"{line}\n")

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        if terminal:
            _show("\r\033[K")


@contextlib.contextmanager
def step(title: str) -> Iterator[Step]:
    """Show `title`, and the log's latest line for as long as the step lasts."""
    say(title)
    # In memory, where it can still tell of a full disk.
    with open(os.memfd_create("log")) as memory, folders.temporary() as scratch:
        log = Path(f"/proc/self/fd/{memory.fileno()}")
        with _progress(log):
            yield Step(title, log, scratch)
