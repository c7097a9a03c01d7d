"""The launcher's end of the port to a guest's agent (guest/agent).

Each line is "WORD NUMBER TEXT", with the backslashes and newlines of TEXT escaped.

To the agent:                            From the agent:
  welcome TOKEN                            hello TOKEN
  run ID WORDS: see spawn.c                stdout ID TEXT, stderr ID TEXT
  signal ID NUMBER, size ID ROWS COLUMNS   exit ID STATUS, refused ID REASON
  input ID TEXT: empty at its end          taken ID, closed ID: it takes no more
  hold ID, release ID: its output
  env 0 NAME=VALUE, seed 0 BYTES
  clock 0 SECONDS NANOSECONDS
  file APPEND PATH\\0TEXT
  answer ID STATUS TEXT                    request ID WORDS, from hfi-sim-ctl
                                           gone ID: its caller has ended
  sync ID: send all that has happened      done ID
  end: kill every process                  ended
  wait MS                                  waited
  reboot, power-off                        log 0 RECORD, taint FLAGS, beat
"""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import UsageError
from ..verdict.kernel_log import ProtocolError
from .changes import Changes

# As in agent.h.
MOST_TEXT = 32768
LONGEST_LINE = 2 * MOST_TEXT + 64
MOST_OUTPUT = 64 << 20
LINE = re.compile(rb"([a-z]+) ([0-9]{1,10}) (.*)\n", re.DOTALL)
STATUS = re.compile(rb"[0-9]{1,3}")
# As a shell gives it.
STATUS_NOT_RUN = 126
NO_INPUT, PIPED_INPUT = "none", "pipe"
PATH = "/run/hfi-sim/bin:/usr/sbin:/usr/bin"
# For our own commands, whatever --env has set.
OWN_ENVIRONMENT = {"PATH": PATH}

# Takes "stdout" or "stderr", and the bytes.
Sink = Callable[[str, bytes], None]


@dataclass(frozen=True)
class Invocation:
    words: Sequence[str]
    env: Mapping[str, str] | None = None
    # Or a terminal's "ROWS COLUMNS".
    input: str = NO_INPUT

    def encode(self) -> bytes:
        settings = [f"{name}={value}" for name, value in (self.env or {}).items()]
        parts = [self.input, *settings, "", *self.words]
        if not self.words or any("\0" in part for part in parts):
            raise UsageError("a command needs a word, and can hold no zero byte")
        text = os.fsencode("\0".join(parts) + "\0")
        if len(text) > MOST_TEXT:
            raise UsageError(
                f"a command can have {MOST_TEXT} bytes with its variables: put it in "
                "a file, or give it as input"
            )
        return text


@dataclass
class Command:
    number: int
    sink: Sink
    ended: Callable[[int], None] | None
    # Whether to pass on what its background processes print after it.
    lingers: bool
    status: int | None = None
    input_is_pending: bool = False
    takes_input: bool = True


@dataclass(frozen=True)
class Captured:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def complaint(self) -> str:
        said = " ".join(self.stderr.decode(errors="replace").split())
        return said or f"exit status {self.status}"


def _unescape(text: bytes) -> bytes:
    parts = text.split(b"\\\\")
    return b"\\".join(part.replace(b"\\n", b"\n") for part in parts)


class Agent:
    """One lasts as long as its QEMU, through every boot."""

    def __init__(self, writer: asyncio.StreamWriter, changes: Changes) -> None:
        self._writer = writer
        self._changes = changes
        self._last_id = 0
        self._commands: dict[int, Command] = {}
        self._syncs: set[int] = set()

    def _next_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def send(self, word: str, number: int = 0, text: str | bytes = b"") -> None:
        data = os.fsencode(text)[:MOST_TEXT]
        escaped = data.replace(b"\\", b"\\\\").replace(b"\n", b"\\n")
        if not self._writer.is_closing():
            self._writer.write(f"{word} {number} ".encode() + escaped + b"\n")

    def welcome(self, token: int) -> None:
        # An earlier boot may have been reset in the middle of a line.
        self._writer.write(b"\n")
        self._commands.clear()
        self.send("welcome", token)

    def set_environment(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            self.send("env", 0, f"{name}={value}")

    def write_file(self, path: str, data: bytes) -> None:
        prefix = os.fsencode(path) + b"\0"
        size = MOST_TEXT - len(prefix)
        for start in range(0, len(data) or 1, size):
            self.send("file", int(start > 0), prefix + data[start : start + size])

    def start(
        self,
        invocation: Invocation,
        sink: Sink,
        ended: Callable[[int], None] | None = None,
        lingers: bool = False,
    ) -> Command:
        text = invocation.encode()
        command = Command(self._next_id(), sink, ended, lingers)
        self._commands[command.number] = command
        self.send("run", command.number, text)
        return command

    async def write(self, command: Command, data: bytes) -> bool:
        """False if the command takes no more. No data is the end of its input."""

        def has_room() -> bool:
            return not command.input_is_pending or command.status is not None

        for start in range(0, len(data) or 1, MOST_TEXT):
            await self._changes.until(has_room)
            if command.status is not None or not command.takes_input:
                return False
            command.input_is_pending = True
            self.send("input", command.number, data[start : start + MOST_TEXT])
        return True

    async def capture(
        self, *words: str, input: bytes = b"", env: Mapping[str, str] = OWN_ENVIRONMENT
    ) -> Captured:
        """For the launcher's own commands. The caller bounds the wait."""
        kept = {"stdout": bytearray(), "stderr": bytearray()}

        def keep(stream: str, data: bytes) -> None:
            kept[stream] += data[: MOST_OUTPUT - len(kept[stream])]

        kind = PIPED_INPUT if input else NO_INPUT
        command = self.start(Invocation(words, env, kind), keep)
        if input and await self.write(command, input):
            await self.write(command, b"")
        await self._changes.until(lambda: command.status is not None)
        assert command.status is not None
        return Captured(command.status, *map(bytes, kept.values()))

    async def sync(self, seconds: float) -> None:
        """Wait until all that has happened in the guest has come, if it still runs."""
        number = self._next_id()
        self._syncs.add(number)
        self.send("sync", number)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changes.until(lambda: number not in self._syncs)
        self._syncs.discard(number)

    def _end(self, command: Command, status: int) -> None:
        command.status = status
        if command.ended:
            command.ended(status)
        if not command.lingers:
            del self._commands[command.number]

    def _about_command(self, command: Command, word: str, text: bytes) -> None:
        if word in ("stdout", "stderr"):
            command.sink(word, text)
            return
        if word in ("taken", "closed"):
            command.input_is_pending, command.takes_input = False, word == "taken"
        elif word == "refused":
            command.sink("stderr", b"hfi-sim-agent: " + text + b"\n")
            self._end(command, STATUS_NOT_RUN)
        elif STATUS.fullmatch(text) and int(text) < 256 and command.status is None:
            self._end(command, int(text))
        else:
            raise ProtocolError(f"exit status {text[:80]!a}")
        self._changes.announce()

    def receive(self, line: bytes) -> tuple[str, int, bytes] | None:
        """Deal with what concerns a command or a sync, and return anything else."""
        if not (match := LINE.fullmatch(line)):
            raise ProtocolError(ascii(line[:80]))
        word, number, text = match[1].decode(), int(match[2]), _unescape(match[3])
        if word == "done":
            self._syncs.discard(number)
            self._changes.announce()
        elif word not in ("stdout", "stderr", "exit", "refused", "taken", "closed"):
            return word, number, text
        elif command := self._commands.get(number):
            self._about_command(command, word, text)
        elif number > self._last_id:
            raise ProtocolError(ascii(line[:80]))
        return None
