"""A command that runs on a node."""

import collections
import contextlib
import math
import shlex
import signal
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import CommandError, JobError, JobTimeoutError
from . import clock
from .agent import MOST_OUTPUT, NO_INPUT, PIPED_INPUT, Invocation
from .examiner import Examiner, restarted
from .job_runs import GRACE_SECONDS
from .runner import Runner
from .supervisor import EndedError
from .vm import Vm

# pytest then shows the line of the user's test, and not ours.
__tracebackhide__ = True

# A streamed command is held up while so much of its output is unread.
MOST_UNREAD = 1 << 20
SHOWN_CHARACTERS = 4000
DEFAULT_SECONDS = 600
BASH = ("/bin/bash", "-c")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Result:
    node: str
    command: str
    # 128 and its number, if a signal ended it.
    status: int
    stdout: str
    stderr: str

    def __str__(self) -> str:
        printed = [
            text[-SHOWN_CHARACTERS:].rstrip() for text in (self.stdout, self.stderr)
        ]
        heading = f"{self.node}: '{self.command}' ended with status {self.status}"
        return "\n".join(filter(None, [heading, *printed]))


def require_success(results: Sequence[Result]) -> None:
    if failed := [str(each) for each in results if each.status]:
        raise CommandError("\n".join(failed))


def describe(words: Sequence[str]) -> str:
    text = words[2] if tuple(words[:2]) == BASH and words[2:] else ""
    return " ".join((text or shlex.join(words)).split())[:200]


class Process:
    """Node.start() makes one. Its methods can be called from any thread."""

    def __init__(
        self,
        runner: Runner,
        examiner: Examiner,
        node: Vm,
        invocation: Invocation,
        *,
        streamed: bool,
        timeout: float | None,
        is_part: bool = False,
    ) -> None:
        """In the event loop. A part is one of those that all nodes run together."""
        self.command = describe(invocation.words)
        self._runner = runner
        self._examiner = examiner
        self._node = node
        self._boot, self._agent = node.boot, node.agent
        self._streamed = streamed
        self._chunks: collections.deque[tuple[str, bytes]] = collections.deque()
        self._size = 0
        self._is_held = self._lost_output = False
        self._deadline = examiner.supervisor.deadline(timeout)
        # Whoever sits at a terminal wants to look at the damage.
        attended = invocation.input not in (NO_INPUT, PIPED_INPUT)
        self._fatal_since = math.inf if attended else clock.now()
        self._command = self._agent.start(
            invocation, self._take, self._leave if is_part else None
        )

    def _leave(self, status: int) -> None:
        self._boot.part_status = status

    def _tell(self, word: str, text: str = "") -> None:
        if self._node.boot is self._boot and self._command.status is None:
            self._agent.send(word, self._command.number, text)

    def _kill(self) -> None:
        self._tell("signal", str(signal.SIGKILL.value))

    def _take(self, stream: str, data: bytes) -> None:
        if self._size + len(data) > MOST_OUTPUT:
            self._lost_output = True
            self._kill()
            return
        self._chunks.append((stream, data))
        self._size += len(data)
        if self._streamed and self._size > MOST_UNREAD and not self._is_held:
            self._is_held = True
            self._tell("hold")
        self._examiner.supervisor.changes.announce()

    async def _complete(self, work: Coroutine[Any, Any, Value]) -> Value:
        what = f"'{self.command}'"
        if self._node.boot is not self._boot:
            work.close()
            raise restarted(self._node, what)
        try:
            return await self._examiner.complete(
                work,
                self._node,
                what,
                deadline=self._deadline,
                fatal_since=self._fatal_since,
            )
        except JobTimeoutError:
            self._kill()
            raise

    async def _until(self, condition: Callable[[], object]) -> None:
        # A command that never stops printing has its time limit too.
        is_late = self._examiner.supervisor.has_passed(self._deadline)
        if is_late and not self._has_ended():
            condition = self._has_ended
        if not condition():
            await self._complete(self._examiner.supervisor.changes.until(condition))

    def _has_ended(self) -> bool:
        return self._command.status is not None

    def _text(self, stream: str) -> str:
        data = b"".join(data for name, data in self._chunks if name == stream)
        return data.decode(errors="replace")

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._command.status

    @property
    def stdout(self) -> str:
        """So far."""
        return self._runner.get(lambda: self._text("stdout"))

    @property
    def stderr(self) -> str:
        return self._runner.get(lambda: self._text("stderr"))

    async def _write(self, data: bytes) -> bool:
        if self._has_ended():
            return False
        return await self._complete(self._agent.write(self._command, data))

    def write(self, data: str | bytes) -> bool:
        """False if the command takes no more input."""
        encoded = data.encode() if isinstance(data, str) else bytes(data)
        return not encoded or self._runner.call(self._write(encoded))

    def close_input(self) -> None:
        self._runner.call(self._write(b""))

    def send_signal(self, number: int) -> None:
        """To the command and to all else in its session."""
        self._runner.get(lambda: self._tell("signal", str(int(number))))

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def resize(self, rows: int, columns: int) -> None:
        self._runner.get(lambda: self._tell("size", f"{rows} {columns}"))

    async def _read(self) -> tuple[str, bytes] | None:
        await self._until(lambda: self._chunks or self._has_ended())
        if not self._chunks:
            return None
        stream, data = self._chunks.popleft()
        self._size -= len(data)
        if self._is_held and self._size < MOST_UNREAD // 2:
            self._is_held = False
            self._tell("release")
        return stream, data

    def read(self) -> tuple[str, bytes] | None:
        """Take the next piece of "stdout" or "stderr". None after the last."""
        return self._runner.call(self._read())

    async def result(self, timeout: float | None = None) -> Result:
        """In the event loop."""
        if timeout is not None:
            self._deadline = self._examiner.supervisor.deadline(timeout)
        await self._until(self._has_ended)
        await self._examiner.check()
        if self._lost_output:
            raise JobError(
                f"{self._node.name}: '{self.command}' printed more than "
                f"{MOST_OUTPUT >> 20} MiB: send it to a file, and copy that"
            )
        assert self._command.status is not None
        texts = self._text("stdout"), self._text("stderr")
        return Result(self._node.name, self.command, self._command.status, *texts)

    def wait(self, timeout: float | None = None) -> Result:
        """After the timeout the command is killed. By default that is the cluster's."""
        if self._deadline == math.inf and not self._streamed:
            timeout = time_limit(self._examiner, timeout)
        return self._runner.call(self.result(timeout))


def time_limit(examiner: Examiner, timeout: float | None = None) -> float:
    if timeout is not None:
        return timeout
    return examiner.supervisor.setting.options.timeout or DEFAULT_SECONDS


async def together(
    runner: Runner, examiner: Examiner, invocation: Invocation, timeout: float
) -> list[Result]:
    """On every node. Once one has failed, the others are soon killed."""
    supervisor, nodes = examiner.supervisor, examiner.supervisor.nodes
    for node in nodes:
        await examiner.ready(node)
    boots, began = [node.boot for node in nodes], clock.now()
    parts = [
        Process(
            runner,
            examiner,
            node,
            invocation,
            streamed=False,
            timeout=timeout,
            is_part=True,
        )
        for node in nodes
    ]

    def is_over() -> bool:
        has_restarted = any(n.killed or n.boot not in boots for n in nodes)
        return has_restarted or all(part.status is not None for part in parts)

    try:
        # Each part's own wait then tells why.
        with contextlib.suppress(EndedError, TimeoutError):
            await supervisor.until(
                lambda: is_over() or any(part.status for part in parts),
                nodes,
                deadline=supervisor.deadline(timeout),
                fatal_since=began,
            )
            grace = supervisor.deadline(GRACE_SECONDS * supervisor.patience)
            await supervisor.until(
                lambda: is_over() or supervisor.has_passed(grace),
                nodes,
                fatal_since=began,
            )
        if not any(supervisor.has_passed(part._deadline) for part in parts):
            for part in parts:
                part._kill()
        return [await part.result() for part in parts]
    finally:
        for part, boot in zip(parts, boots, strict=True):
            part._kill()
            part._command.ended = boot.part_status = None
