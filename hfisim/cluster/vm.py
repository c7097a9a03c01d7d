"""One running guest: its QEMU process, and the channels to it."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from .. import steps
from ..errors import SetupError
from ..images import sanitizers
from ..verdict.kernel_log import KernelLog, ProtocolError
from ..verdict.model_log import ModelLog
from . import clock, migration, resources
from .agent import LONGEST_LINE, Agent
from .boot import Boot, Phase
from .changes import Changes
from .job_output import JobOutput
from .machine import CLOCK, HEAP, Machine
from .qmp import REPLY_SECONDS, Qmp, QmpError

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter
Work = Coroutine[Any, Any, None]
# Takes a node's request from hfi-sim-ctl, and returns a status and a text.
Answerer = Callable[["Vm", Sequence[str]], Awaitable[tuple[int, str]]]
# Takes a guest whose agent answers as far as Phase.READY.
BringUp = Callable[["Vm"], Work]

SYNC_SECONDS = 3


class Vm:
    def __init__(self, machine: Machine, answer: Answerer, changes: Changes) -> None:
        self.machine = machine
        self.number = machine.node.number
        self.name = machine.node.name
        self.boots: list[Boot] = []
        self.modules = {module.name: module for module in machine.guest.modules}
        self.plugs = 0
        # The file that each adapter writes now, with --pcap.
        self.captures: dict[int, Path] = {}
        self.last_heard = 0.0
        self.notes: list[str] = []
        self.killed = False
        # The guest has powered off or panicked, and QEMU waits to be told to quit.
        self.halted = False
        # It has been told to reboot, and is then to boot again.
        self.rebooting = False
        self.snapshot_has_report = False
        # The agent's lines about the kernel, if the machine is to be saved.
        self.records = bytearray()

        self.output: JobOutput | None = None
        ignored = machine.setting.options.ignore_log
        self.kernel_log = KernelLog(
            self.name, machine.kernel_log, machine.console, ignored, clock.now
        )
        self.model_log = ModelLog(machine.node, machine.qemu_log)

        self._answer = answer
        self._changes = changes
        self._bring_up: BringUp | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._restoring: asyncio.Task[None] | None = None
        self._qmp: Qmp | None = None
        self._agent: Agent | None = None
        # The machine runs only while nobody holds it.
        self.holders: set[str] = set()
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
    def refused_snapshot(self) -> bool:
        """QEMU took its command line, and then gave up before the guest ran."""
        never_ran = self.phase == Phase.STARTING and self.boot.is_broken
        return never_ran and self.boot.was_loading

    @property
    def can_answer(self) -> bool:
        runs = not (self.halted or self.holders) and self.qemu_status is None
        return runs and Phase.STARTING < self.phase < Phase.STOPPING

    def require_running(self) -> None:
        if self.killed or self.halted or self.qemu_status is not None:
            raise SetupError(f"{self.name} is not running")
        if self.phase == Phase.STARTING:
            raise SetupError(f"{self.name} is still booting")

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

    def enter(self, phase: Phase, boot: Boot | None = None) -> None:
        boot = boot or self.boot
        boot.phase, boot.phase_began = phase, clock.now()
        self._changes.announce()

    def allow(self, seconds: float) -> None:
        """Time in which the guest could not run counts against no limit."""
        now = clock.now()
        self.last_heard = min(now, self.last_heard + seconds)
        if self.phase != Phase.DONE:
            self.boot.phase_began = min(now, self.boot.phase_began + seconds)

    def complain(self, what: str) -> None:
        self.boot.complaint = self.boot.complaint or what
        self._changes.announce()

    def _spawn(self, work: Work, tasks: set[asyncio.Task[None]]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._follow(task, tasks)
        return task

    def _follow(self, task: asyncio.Task[None], tasks: set[asyncio.Task[None]]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.complain(f"could not be followed: {error!r}")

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
                self._changes.announce()
                if self.phase == Phase.STOPPING:
                    qmp.send("quit")

        self._qmp = qmp = Qmp(writer)
        # So that the counters can still be read after a panic.
        qmp.send("set-action", shutdown="pause")
        self._changes.announce()
        try:
            await qmp.listen(reader, on_event)
        finally:
            self._qmp = None

    def _take_over(self) -> None:
        """The guest's agent is ours from here."""
        assert self._bring_up
        if self.output:
            self.output.end_lines()
        # From now on a reset is a panic's, and is to halt the guest.
        if self._qmp:
            self._qmp.send("set-action", reboot="shutdown")
        self.enter(Phase.BOOTED)
        self._stop_bringing_up()
        self.boot.bringing_up = self._spawn(self._bring_up(self), self._other_tasks)

    def _stop_bringing_up(self) -> None:
        if self.boots and self.boot.bringing_up:
            self.boot.bringing_up.cancel()

    def _take_request(self, number: int, text: bytes) -> None:
        boot = self.boot

        async def serve(words: Sequence[str]) -> None:
            if boot is not self.boot:
                return
            status, text = await self._answer(self, words)
            if boot is self.boot and not self.rebooting:
                lines = "".join(f"{line}\n" for line in text.splitlines())
                self.agent.send("answer", number, f"{status} {lines}")

        self._follow(boot.requests.take(number, text, serve), self._other_tasks)

    def _receive(self, line: bytes) -> None:
        if not (message := self.agent.receive(line)):
            return
        word, number, text = message
        if word in ("log", "taint") and self.machine.saved_ram:
            self.records += line
        # The first hello may be that of a boot that was reset as it came.
        if word == "hello" and self.phase <= Phase.BOOTED:
            self.kernel_log.end_boot()
            self.agent.welcome(number)
            self._take_over()
        elif word == "log":
            self.kernel_log.add_record(text)
        elif word == "taint":
            self.kernel_log.set_taint(number)
        elif word == "request" and self.phase > Phase.STARTING:
            self._take_request(number, text)
        elif word == "gone":
            self.boot.requests.forget(number)
        elif word == "ended" and self.phase == Phase.ENDING:
            self.enter(Phase.ENDED)
        elif word == "waited" and self.phase == Phase.SETTLING:
            self.enter(Phase.SETTLED)
        elif word != "beat":
            raise ProtocolError(ascii(line[:80]))

    async def _serve_agent(self, reader: Reader, writer: Writer) -> None:
        self._agent = Agent(writer, self._changes)
        self._changes.announce()
        async for line in reader:
            self.last_heard = clock.now()
            try:
                self._receive(line)
            except ProtocolError as error:
                # A reset or a kill may cut a line short.
                if self.phase > Phase.STARTING and line.endswith(b"\n"):
                    self.complain(f"sent what its agent never does: {error}")

    def _begin_boot(self) -> None:
        self._stop_bringing_up()
        self.boots.append(Boot(len(self.boots) + 1))
        self.halted = self.rebooting = self.killed = False
        self.holders.clear()
        self.last_heard = clock.now()
        self._changes.announce()

    async def reset(self) -> None:
        """Boot again in the same QEMU process."""
        # Until Linux is up, since SeaBIOS resets the machine once more.
        await self.qmp("set-action", reboot="reset")
        self.skip_idle_time(0)
        try:
            await self.monitor.cause("RESET", {}, REPLY_SECONDS, "system_reset")
        except TimeoutError as error:
            raise QmpError(f"{self.name}'s QEMU does not reset") from error
        self._begin_boot()
        await self.qmp("cont")

    async def open(self, bring_up: BringUp) -> None:
        self._bring_up = bring_up
        machine = self.machine
        for path in (machine.console, machine.kernel_log, machine.qemu_log):
            path.write_bytes(b"")
        await self._listen("qmp", self._serve_qmp, self._other_tasks)
        await self._listen("agent", self._serve_agent, self._output_tasks)

    async def _restore(self) -> None:
        snapshot = self.machine.snapshot
        assert snapshot
        await self._changes.until(lambda: self._qmp and self._agent)
        try:
            # It answers only once it has made every device.
            await self.monitor.wait_for("query-status")
            self.boot.was_loading = True
            await migration.load(self.monitor, snapshot.state_path)
        except QmpError:
            # QEMU exits if it cannot load the state, and its health tells of that.
            return
        # The boot's log counts, as if this node had booted.
        self.kernel_log.end_boot()
        self.monitor.send("cont")
        for line in snapshot.records.split(b"\n")[:-1]:
            self._receive(line + b"\n")
        if len(self.boots) == 1:
            self.snapshot_has_report = any(self.kernel_log.failures())
        self._take_over()

    async def restored(self) -> None:
        """Until then the machine can be neither paused nor reset."""
        if restoring := self._restoring:
            await asyncio.wait([restoring], timeout=REPLY_SECONDS)

    async def start(self) -> None:
        machine, snapshot = self.machine, self.machine.snapshot
        self._process = self._agent = None
        self._begin_boot()
        machine.socket("net").unlink(missing_ok=True)
        if machine.setting.options.pcap:
            for adapter in range(machine.setting.options.adapters):
                self.captures[adapter] = machine.capture_path(adapter, self.boot.number)
        if snapshot:
            with machine.console.open("ab") as console:
                console.write(snapshot.console)
        with machine.qemu_log.open("a") as log, machine.open_cable() as cable:
            command = machine.command(self.boot.number, cable)
            self._process = process = await asyncio.create_subprocess_exec(
                *steps.tied_to_launcher(command, "KILL"),
                env=sanitizers.environment() | dict(os.environ),
                pass_fds=[*cable, *(snapshot.descriptors if snapshot else [])],
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C is for the launcher, which then stops QEMU itself.
                start_new_session=True,
            )

        async def watch() -> None:
            await process.wait()
            self._changes.announce()

        self._spawn(watch(), self._other_tasks)
        if snapshot:
            self._restoring = self._spawn(self._restore(), self._other_tasks)

    async def save(self, state: Path) -> None:
        try:
            await migration.save(self.monitor, state)
        except QmpError as error:
            raise SetupError(f"cannot save a snapshot: {error}") from error

    def skip_idle_time(self, seconds: float) -> None:
        """So much of the time in which the guest only waits is to pass at once."""
        if self._qmp and self.machine.snapshot:
            budget = round(seconds * 1000)
            self._qmp.send("qom-set", path=CLOCK, property="skip-ms", value=budget)

    def reboot(self) -> None:
        self.rebooting = True
        self.agent.send("reboot")

    def hold(self, holder: str) -> None:
        """Stop the machine. The monitor keeps the order, so nobody need wait."""
        if self._qmp and not self.holders:
            self._qmp.send("stop")
        self.holders.add(holder)

    def release(self, holder: str) -> None:
        if self._qmp and self.holders == {holder} and not self.halted:
            self._qmp.send("cont")
        self.holders.discard(holder)

    async def sync(self) -> None:
        """Fetch what the guest has not yet sent, if it can still send."""
        if self.can_answer:
            await self.agent.sync(SYNC_SECONDS)

    async def resources(self) -> dict[str, int]:
        allocated = await self.qmp("qom-get", path=HEAP, property="allocated")
        lent = [self.machine.staged, *(path for _, path, _ in self.machine.folders)]
        try:
            return {"memory-kib": allocated >> 10} | resources.measure(self.pid, lent)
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
        if self.output:
            self.output.end_lines()
        for task in self._other_tasks:
            task.cancel()
        for writer in self._writers:
            writer.close()
        self._writers.clear()
        self._qmp = None
        self._changes.announce()

    async def close(self) -> None:
        await self.kill()
        for server in self._servers:
            server.close()
