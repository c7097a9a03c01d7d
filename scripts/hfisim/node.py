"""One running guest: its QEMU process, and the channels to it."""

import asyncio
import contextlib
import enum
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import clock, resources, sanitizers, steps, terminal
from .agent import LONGEST_LINE, Agent, Captured, Command, ProtocolError
from .job_output import JobOutput
from .kernel_log import KernelLog
from .machine import Machine
from .model_log import ModelLog
from .qmp import REPLY_SECONDS, Qmp, QmpError

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter
# Takes a node's request from hfi-sim-ctl, and returns a status and a text.
Answerer = Callable[["Node", Sequence[str]], Awaitable[tuple[int, str]]]

PREPARE = "exec /run/hfi-sim/guest/prepare"
JOB = """
source /run/hfi-sim-job.env
cd /share 2>/dev/null || cd /tmp
exec bash /run/hfi-sim/job
"""
SYNC_SECONDS = 3


class Phase(enum.IntEnum):
    STARTING = enum.auto()
    BOOTED = enum.auto()
    READY = enum.auto()
    RUNNING = enum.auto()
    DONE = enum.auto()
    SETTLING = enum.auto()
    SETTLED = enum.auto()
    STOPPING = enum.auto()


@dataclass
class Boot:
    """A node keeps them all, so that a reset erases no failure."""

    number: int
    phase: Phase = Phase.STARTING
    phase_began: float = field(default_factory=clock.now)
    job_status: int | None = None
    # Barriers take turns apart, so that other requests do not wait behind one.
    turns: dict[bool, asyncio.Lock] = field(
        default_factory=lambda: defaultdict(asyncio.Lock)
    )


class Node:
    def __init__(
        self, machine: Machine, answer: Answerer, changed: asyncio.Event
    ) -> None:
        self.machine = machine
        self.number = machine.node.number
        self.name = machine.node.name
        self.boots: list[Boot] = []
        self.plugs = 0
        self.last_heard = 0.0
        # What went wrong between the launcher and the guest, other than the job.
        self.complaint = ""
        self.notes: list[str] = []
        self.killed = False
        # The guest has powered off or panicked, and QEMU waits to be told to quit.
        self.halted = False
        # It has been told to reboot, and is then to boot again.
        self.rebooting = False

        setting = machine.setting
        prefix = f"{self.name}: " if len(setting.options.nodes) > 1 else ""
        self.output = JobOutput("" if setting.job.one_voice else prefix, prefix)
        self.kernel_log = KernelLog(
            self.name, machine.kernel_log, machine.console, setting.options.ignore_log
        )
        self.model_log = ModelLog(machine)

        self._answer = answer
        self._changed = changed
        self._process: asyncio.subprocess.Process | None = None
        self._qmp: Qmp | None = None
        self._agent: Agent | None = None
        # The machine runs only while nobody holds it.
        self._holders: set[str] = set()
        self._servers: list[asyncio.Server] = []
        self._writers: list[Writer] = []
        self._output_tasks: set[asyncio.Task[None]] = set()
        self._other_tasks: set[asyncio.Task[None]] = set()

    @property
    def boot(self) -> Boot:
        return self.boots[-1]

    @property
    def phase(self) -> Phase:
        return self.boot.phase

    @property
    def pid(self) -> int:
        """No process has the id 0, which stands for a QEMU that is being started."""
        return self._process.pid if self._process else 0

    @property
    def qemu_status(self) -> int | None:
        return self._process.returncode if self._process else None

    @property
    def agent(self) -> Agent:
        assert self._agent
        return self._agent

    @property
    def monitor(self) -> Qmp:
        if not self._qmp or self.qemu_status is not None:
            raise QmpError(f"{self.name} is not running")
        return self._qmp

    async def qmp(self, command: str, **arguments: Any) -> Any:
        return await self.monitor.execute(command, **arguments)

    def _enter(self, phase: Phase, boot: Boot | None = None) -> None:
        boot = boot or self.boot
        boot.phase, boot.phase_began = phase, clock.now()
        self._changed.set()

    def allow(self, seconds: float) -> None:
        """Time in which the guest could not run counts against no limit."""
        now = clock.now()
        self.last_heard = min(now, self.last_heard + seconds)
        if self.phase != Phase.DONE:
            self.boot.phase_began = min(now, self.boot.phase_began + seconds)

    def _complain(self, what: str) -> None:
        self.complaint = self.complaint or what
        self._changed.set()

    def _spawn(
        self, work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]
    ) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._complain(f"could not be followed: {error!r}")

        task = asyncio.create_task(work)
        tasks.add(task)
        task.add_done_callback(finished)

    async def _listen(
        self,
        name: str,
        handle: Callable[[Reader, Writer], Awaitable[None]],
        tasks: set[asyncio.Task[None]],
    ) -> None:
        async def serve(reader: Reader, writer: Writer) -> None:
            with contextlib.suppress(ConnectionError):
                await handle(reader, writer)

        def accept(reader: Reader, writer: Writer) -> None:
            self._writers.append(writer)
            self._spawn(serve(reader, writer), tasks)

        path = self.machine.socket(name)
        server = await asyncio.start_unix_server(accept, path, limit=LONGEST_LINE)
        self._servers.append(server)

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

    def _check_module(self, name: str, note: str) -> None:
        """The note holds the build id of the module that the kernel really runs."""
        for module in self.machine.guest.modules:
            if module.name != name:
                continue
            staged = self.machine.staged_modules / f"{name}.ko"
            if note and bytes.fromhex(note) in staged.read_bytes():
                loaded = f"{self.name}: loaded {module.path}, build id {note[32:]}"
                self.notes.append(loaded)
                steps.say_once(loaded)
            else:
                self._complain(f"could not start: its {name} is not {module.path}")

    def _greet(self) -> None:
        boot = self.boot

        def prepared(result: Captured) -> None:
            if result.status:
                self._complain("could not start: " + " ".join(result.stderr.split()))
                return
            for line in result.stdout.splitlines():
                self._check_module(*line.partition(" ")[::2])
            self._enter(Phase.READY, boot)

        self.kernel_log.end_boot()
        self.output.end_lines()
        # From now on a reset is a panic's, and is to halt the guest.
        if self._qmp:
            self._qmp.send("set-action", reboot="shutdown")
        self.agent.welcome(boot.number)
        self.agent.capture(PREPARE, prepared)
        self._enter(Phase.BOOTED)

    async def _serve_request(self, number: int, words: Sequence[str]) -> None:
        boot = self.boot
        async with boot.turns[words == ["barrier"]]:
            if boot is not self.boot:
                return
            status, text = await self._answer(self, words)
        if boot is self.boot and not self.rebooting:
            lines = "".join(f"{line}\n" for line in text.splitlines())
            self.agent.send("answer", number, f"{status} {lines}")

    def _receive(self, line: bytes) -> None:
        if not (message := self.agent.receive(line)):
            return
        word, number, text = message
        starting = self.phase == Phase.STARTING
        if word == "hello" and starting and number == self.boot.number:
            self._greet()
        elif word == "log":
            self.kernel_log.add_record(text)
        elif word == "taint":
            self.kernel_log.set_taint(number)
        elif word == "request" and not starting:
            words = [os.fsdecode(each) for each in text.split(b"\0")[:-1]]
            self._spawn(self._serve_request(number, words), self._other_tasks)
        elif word == "settled" and self.phase == Phase.SETTLING:
            self._enter(Phase.SETTLED)
        elif word != "beat":
            raise ProtocolError(ascii(line[:80]))

    async def _serve_agent(self, reader: Reader, writer: Writer) -> None:
        self._agent = Agent(writer)
        async for line in reader:
            self.last_heard = clock.now()
            try:
                self._receive(line)
            except ProtocolError as error:
                # A reset or a kill may cut a line short.
                if self.phase > Phase.STARTING and line.endswith(b"\n"):
                    self._complain(f"sent what its agent never does: {error}")

    def _begin_boot(self) -> None:
        self.boots.append(Boot(len(self.boots) + 1))
        self.halted = self.rebooting = self.killed = False
        self._holders.clear()
        self.last_heard = clock.now()
        self.machine.write_environment(self.boot.number)
        self._changed.set()

    async def reset(self) -> None:
        """Boot again in the same QEMU process."""
        # Until Linux is up, since SeaBIOS resets the machine once more.
        await self.qmp("set-action", reboot="reset")
        try:
            await self.monitor.cause("RESET", {}, REPLY_SECONDS, "system_reset")
        except TimeoutError as error:
            raise QmpError(f"{self.name}'s QEMU does not reset") from error
        self._begin_boot()
        await self.qmp("cont")

    async def open(self) -> None:
        machine = self.machine
        for path in (machine.console, machine.kernel_log, machine.qemu_log):
            path.write_bytes(b"")
        await self._listen("qmp", self._serve_qmp, self._other_tasks)
        await self._listen("agent", self._serve_agent, self._output_tasks)
        if machine.has_terminal:
            await self._listen("terminal", terminal.connect, self._output_tasks)

    async def start(self) -> None:
        self._process = None
        self._begin_boot()
        self.machine.socket("net").unlink(missing_ok=True)
        with self.machine.qemu_log.open("a") as log, self.machine.open_cable() as cable:
            command = self.machine.command(self.boot.number, cable)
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

        async def watch() -> None:
            await process.wait()
            self._changed.set()

        self._spawn(watch(), self._other_tasks)

    def run_job(self) -> None:
        boot = self.boot

        def exited(status: int) -> None:
            boot.job_status = status
            self._enter(Phase.DONE, boot)

        self.agent.start(JOB, Command(self.output.stdout, self.output.stderr, exited))
        self._enter(Phase.RUNNING)

    def settle(self) -> None:
        """End what the job left running, and let the kernel's pending work run."""
        for holder in list(self._holders):
            self.release(holder)
        self.agent.send("settle", round(self.machine.setting.options.settle * 1000))
        self._enter(Phase.SETTLING)

    def reboot(self) -> None:
        self.rebooting = True
        self.agent.send("reboot")

    def power_off(self) -> None:
        self.agent.send("power-off")
        self._enter(Phase.STOPPING)

    def hold(self, holder: str) -> None:
        """Stop the machine. The monitor keeps the order, so nobody need wait."""
        if self._qmp and not self._holders:
            self._qmp.send("stop")
        self._holders.add(holder)

    def release(self, holder: str) -> None:
        if self._qmp and self._holders == {holder} and not self.halted:
            self._qmp.send("cont")
        self._holders.discard(holder)

    async def sync(self) -> None:
        """Fetch what the guest has not yet sent, if it can still send."""
        runs = not (self.halted or self._holders) and self.qemu_status is None
        if runs and Phase.STARTING < self.phase < Phase.STOPPING:
            await self.agent.sync(SYNC_SECONDS)

    def resources(self) -> dict[str, int]:
        lent = [path for _, path, _ in self.machine.folders]
        try:
            return resources.measure(self.pid, lent)
        except OSError as error:
            raise QmpError(f"{self.name}'s QEMU: {error.strerror}") from error

    async def kill(self) -> None:
        """End QEMU if it still runs, and pass on the last of its output."""
        self.killed = True
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
        await asyncio.gather(*self._output_tasks, return_exceptions=True)
        self.output.end_lines()
        for task in self._other_tasks:
            task.cancel()
        for writer in self._writers:
            writer.close()
        self._writers.clear()
        self._qmp = None

    async def close(self) -> None:
        await self.kill()
        for server in self._servers:
            server.close()
