"""One running guest: its QEMU process, and the channels to it."""

import asyncio
import contextlib
import enum
import os
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, BinaryIO

from . import resources, sanitizers, steps, terminal
from .machine import Machine
from .qmp import REPLY_SECONDS, Qmp, QmpError

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter
# Takes a node's request from hfi-sim-ctl, and returns a status and a text.
Answerer = Callable[["Node", Sequence[str]], Awaitable[tuple[int, str]]]

LONGEST_LINE = 65536
MOST_SYMBOLS = 2_000_000
SYMBOLS_SECONDS = 60


class Phase(enum.IntEnum):
    STARTING = enum.auto()
    BOOTED = enum.auto()
    READY = enum.auto()
    RUNNING = enum.auto()
    DONE = enum.auto()
    STOPPING = enum.auto()


class Node:
    def __init__(
        self, machine: Machine, answer: Answerer, changed: asyncio.Event
    ) -> None:
        self.machine = machine
        self.number = machine.node.number
        self.name = machine.node.name
        self.boots = 0
        self.plugs = 0
        self.phase = Phase.STARTING
        self.phase_began = self.last_heard = time.monotonic()
        # The job's exit status, or why the guest could not start it.
        self.status: int | None = None
        self.complaint = ""
        self.lost_output: OSError | None = None
        self.killed = False
        # The guest has powered off or panicked, and QEMU waits to be told to quit.
        self.halted = False
        # It has said that it is about to, and is then to boot again.
        self.rebooting = False
        self._symbols: asyncio.Future[str] | None = None
        self._answer = answer
        self._changed = changed
        self._process: asyncio.subprocess.Process | None = None
        self._qmp: Qmp | None = None
        self._life: Writer | None = None
        self._servers: list[asyncio.Server] = []
        self._writers: list[Writer] = []
        self._output_tasks: list[asyncio.Task[None]] = []
        self._other_tasks: list[asyncio.Task[None]] = []

    @property
    def qemu_status(self) -> int | None:
        return self._process.returncode if self._process else None

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self.phase_began = time.monotonic()
        self._changed.set()

    async def _listen(
        self,
        name: str,
        handle: Callable[[Reader, Writer], Awaitable[None]],
        tasks: list[asyncio.Task[None]],
    ) -> None:
        async def serve(reader: Reader, writer: Writer) -> None:
            # A line past the reader's limit is the guest's fault, not ours.
            with contextlib.suppress(ConnectionError, ValueError):
                await handle(reader, writer)

        def accept(reader: Reader, writer: Writer) -> None:
            self._writers.append(writer)
            tasks.append(asyncio.create_task(serve(reader, writer)))

        path = self.machine.socket(name)
        self._servers.append(await asyncio.start_unix_server(accept, path))

    async def _serve_qmp(self, reader: Reader, writer: Writer) -> None:
        def on_event(name: str) -> None:
            if name == "SHUTDOWN" and not self.halted:
                self.halted = True
                self._changed.set()
                if self.phase == Phase.STOPPING:
                    qmp.send("quit")

        self._qmp = qmp = Qmp(writer)
        # So that the counters can still be read after a panic.
        qmp.send("set-action", shutdown="pause")
        try:
            await qmp.listen(reader, on_event)
        finally:
            self._qmp = None

    async def _serve_symbols(self, reader: Reader, _: Writer) -> None:
        lines: list[bytes] = []
        async for line in reader:
            if line == b"end\n" or len(lines) > MOST_SYMBOLS:
                break
            lines.append(line)
        if self._symbols and not self._symbols.done():
            self._symbols.set_result(b"".join(lines).decode(errors="replace"))

    async def symbols(self) -> str:
        assert self._symbols
        return await asyncio.wait_for(self._symbols, SYMBOLS_SECONDS)

    def _report_module(self, name: str, note: str) -> None:
        """The note holds the build id of the module that the kernel really runs."""
        for module in self.machine.guest.modules:
            staged = self.machine.staged_modules / f"{module.name}.ko"
            if module.name != name:
                continue
            if note and bytes.fromhex(note) in staged.read_bytes():
                steps.say(f"{self.name}: loaded {module.path}, build id {note[32:]}")
            else:
                self.complaint = f"its {name} is not {module.path}"

    async def _serve_life(self, reader: Reader, writer: Writer) -> None:
        self._life = writer
        async for line in reader:
            self.last_heard = time.monotonic()
            word, _, rest = line.decode(errors="replace").strip().partition(" ")
            if word == "booted":
                # From now on a reset is a panic's, and is to halt the guest.
                if self._qmp:
                    self._qmp.send("set-action", reboot="shutdown")
                self._enter(Phase.BOOTED)
            elif word == "ready":
                self._enter(Phase.READY)
            elif word == "module":
                self._report_module(*rest.partition(" ")[::2])
            elif word == "failed":
                self.complaint = rest
                self._changed.set()
            elif word == "done":
                self.status = int(rest)
                self._enter(Phase.DONE)

    async def _serve_requests(self, reader: Reader, writer: Writer) -> None:
        """Each line of a reply carries its request's tag, as a caller may die."""
        async for line in reader:
            tag, *words = line.decode(errors="replace").rstrip("\n").split("\t")
            status, text = await self._answer(self, words)
            reply = [f"{tag} text {each}" for each in text.splitlines()]
            writer.write("\n".join([*reply, f"{tag} status {status}\n"]).encode())

    async def _copy_output(self, reader: Reader, to: BinaryIO, prefix: bytes) -> None:
        def emit(data: bytes) -> None:
            try:
                to.write(data)
                to.flush()
            except BrokenPipeError:
                # The job goes on when its reader, such as `head`, has had enough.
                pass
            except OSError as error:
                self.lost_output = error
                self._changed.set()

        pending = b""
        while data := await reader.read(LONGEST_LINE):
            if not prefix:
                emit(data)
                continue
            *lines, pending = (pending + data).split(b"\n")
            if len(pending) >= LONGEST_LINE:
                lines, pending = [*lines, pending], b""
            emit(b"".join(prefix + line + b"\n" for line in lines))
        if pending:
            emit(prefix + pending + b"\n")

    async def _open_channels(self) -> None:
        setting = self.machine.setting
        prefix = f"{self.name}: ".encode() if len(setting.options.nodes) > 1 else b""

        async def serve_stdout(reader: Reader, _: Writer) -> None:
            own = b"" if setting.job.one_voice else prefix
            await self._copy_output(reader, sys.stdout.buffer, own)

        async def serve_stderr(reader: Reader, _: Writer) -> None:
            await self._copy_output(reader, sys.stderr.buffer, prefix)

        await self._listen("qmp", self._serve_qmp, self._other_tasks)
        await self._listen("control", self._serve_requests, self._other_tasks)
        await self._listen("barrier", self._serve_requests, self._other_tasks)
        await self._listen("life", self._serve_life, self._output_tasks)
        await self._listen("stdout", serve_stdout, self._output_tasks)
        await self._listen("stderr", serve_stderr, self._output_tasks)
        if self.machine.is_debugged:
            self._symbols = asyncio.get_running_loop().create_future()
            await self._listen("symbols", self._serve_symbols, self._other_tasks)
        if self.machine.has_terminal:
            await self._listen("terminal", terminal.connect, self._output_tasks)

    def _begin_boot(self) -> None:
        self.boots += 1
        self.status, self.complaint = None, ""
        self.halted = self.rebooting = False
        self.machine.write_environment(self.boots)

    async def reset(self) -> None:
        """Boot again in the same QEMU process."""
        # Until Linux is up, since SeaBIOS resets the machine once more.
        await self.qmp("set-action", reboot="reset")
        try:
            await self.monitor.cause("RESET", {}, REPLY_SECONDS, "system_reset")
        except TimeoutError as error:
            raise QmpError(f"{self.name}'s QEMU does not reset") from error
        self._begin_boot()
        self.last_heard = time.monotonic()
        self._enter(Phase.STARTING)
        await self.qmp("cont")

    async def start(self) -> None:
        self._begin_boot()
        self.machine.socket("net").unlink(missing_ok=True)
        if self.boots == 1:
            self.machine.console.write_bytes(b"")
            self.machine.qemu_log.write_bytes(b"")
            await self._open_channels()
        with self.machine.qemu_log.open("a") as log, self.machine.open_cable() as cable:
            command = self.machine.command(self.boots, cable)
            self._process = process = await asyncio.create_subprocess_exec(
                *steps.tied_to_launcher(command, "KILL"),
                env=sanitizers.environment() | dict(os.environ),
                pass_fds=cable,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C is for the launcher, which then stops QEMU itself.
                start_new_session=True,
            )
        self.killed = False
        self.last_heard = time.monotonic()
        self._enter(Phase.STARTING)

        async def watch() -> None:
            await process.wait()
            self._changed.set()

        self._other_tasks.append(asyncio.create_task(watch()))

    def proceed(self) -> None:
        """Let a guest that is ready run its job, or one that is done power off."""
        assert self._life and self.phase in (Phase.READY, Phase.DONE)
        self._life.write(b"proceed\n")
        self._enter(Phase(self.phase + 1))

    @property
    def monitor(self) -> Qmp:
        if not self._qmp or self.qemu_status is not None:
            raise QmpError(f"{self.name} is not running")
        return self._qmp

    async def qmp(self, command: str, **arguments: Any) -> Any:
        return await self.monitor.execute(command, **arguments)

    def resources(self) -> dict[str, int]:
        assert self._process
        lent = [path for _, path, _ in self.machine.folders]
        try:
            return resources.measure(self._process.pid, lent)
        except OSError as error:
            raise QmpError(f"{self.name}'s QEMU: {error.strerror}") from error

    async def kill(self) -> None:
        """End QEMU if it still runs, and pass on the last of its output."""
        self.killed = True
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
        await asyncio.gather(*self._output_tasks)
        for task in self._other_tasks:
            task.cancel()
        for writer in self._writers:
            writer.close()
        self._output_tasks.clear()
        self._other_tasks.clear()
        self._writers.clear()
        self._qmp = None

    async def close(self) -> None:
        await self.kill()
        for server in self._servers:
            server.close()
