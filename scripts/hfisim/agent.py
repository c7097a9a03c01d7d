"""The launcher's end of the port to a guest's agent (scripts/guest/agent).

Each line is "WORD NUMBER TEXT", with the backslashes and newlines of TEXT escaped.

To the agent:                            From the agent:
  welcome BOOT                             hello BOOT
  run ID SCRIPT                            stdout ID TEXT, stderr ID TEXT
  answer ID STATUS TEXT                    exit ID STATUS
  sync ID: send all that has happened      done ID
  settle MS: kill all, and then wait       settled
  reboot, power-off                        request ID WORDS, from hfi-sim-ctl
                                           log 0 RECORD, taint FLAGS, beat
"""

import asyncio
import contextlib
import itertools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

# As in agent.h.
MOST_TEXT = 32768
LONGEST_LINE = 2 * MOST_TEXT + 64
MOST_CAPTURED = 64 << 20
LINE = re.compile(rb"([a-z]+) ([0-9]{1,10}) (.*)\n", re.DOTALL)


class ProtocolError(Exception):
    pass


@dataclass(frozen=True)
class Command:
    """Where its output goes, also that which follows its exit, and its status."""

    stdout: Callable[[bytes], None]
    stderr: Callable[[bytes], None]
    exit: Callable[[int], None]


@dataclass(frozen=True)
class Captured:
    status: int
    stdout: str
    stderr: str


def _unescape(text: bytes) -> bytes:
    parts = text.split(b"\\\\")
    return b"\\".join(part.replace(b"\\n", b"\n") for part in parts)


class Agent:
    """One lasts as long as its QEMU, through every boot."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._ids = itertools.count(1)
        self._commands: dict[int, Command] = {}
        self._syncs: dict[int, asyncio.Event] = {}

    def send(self, word: str, number: int = 0, text: str = "") -> None:
        data = os.fsencode(text)[:MOST_TEXT]
        escaped = data.replace(b"\\", b"\\\\").replace(b"\n", b"\\n")
        self._writer.write(f"{word} {number} ".encode() + escaped + b"\n")

    def welcome(self, boot: int) -> None:
        # An earlier boot may have been reset in the middle of a line.
        self._writer.write(b"\n")
        self._commands.clear()
        self.send("welcome", boot)

    def start(self, script: str, command: Command) -> None:
        number = next(self._ids)
        self._commands[number] = command
        self.send("run", number, script)

    def capture(self, script: str, finished: Callable[[Captured], None]) -> None:
        stdout, stderr = bytearray(), bytearray()

        def keep_in(kept: bytearray) -> Callable[[bytes], None]:
            return lambda data: kept.extend(data[: MOST_CAPTURED - len(kept)])

        def exited(status: int) -> None:
            texts = (each.decode(errors="replace") for each in (stdout, stderr))
            finished(Captured(status, *texts))

        self.start(script, Command(keep_in(stdout), keep_in(stderr), exited))

    async def sync(self, seconds: float) -> None:
        """Wait until all that has happened in the guest has come, if it still runs."""
        number = next(self._ids)
        self._syncs[number] = asyncio.Event()
        self.send("sync", number)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._syncs[number].wait(), seconds)
        del self._syncs[number]

    def receive(self, line: bytes) -> tuple[str, int, bytes] | None:
        """Deal with what concerns a command or a sync, and return anything else."""
        if not (match := LINE.fullmatch(line)):
            raise ProtocolError(ascii(line[:80]))
        word, number, text = match[1].decode(), int(match[2]), _unescape(match[3])
        command = self._commands.get(number)
        if word == "stdout" and command:
            command.stdout(text)
        elif word == "stderr" and command:
            command.stderr(text)
        elif word == "exit" and command and re.fullmatch(rb"[0-9]{1,3}", text):
            command.exit(int(text))
        elif word == "done":
            if number in self._syncs:
                self._syncs[number].set()
        else:
            return word, number, text
        return None
