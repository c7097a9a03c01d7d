"""One node of a running cluster, as its users see it."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .. import options
from ..errors import CommandError, UsageError
from ..images import own_kernel
from . import bringup, clock, copying
from .agent import NO_INPUT, OWN_ENVIRONMENT, PIPED_INPUT, Invocation
from .examiner import Examiner
from .process import BASH, Process, Result, require_success, time_limit
from .runner import Runner
from .vm import Vm

# pytest then shows the line of the user's test, and not ours.
__tracebackhide__ = True

# A string is for bash. A list is a program and its arguments, which stay as they are.
Command = str | Sequence[object]
Environment = Mapping[str, object] | None
AnyPath = str | os.PathLike[str]

POLLING_SECONDS = 0.05
WAITING_SECONDS = 60
RELOAD_SECONDS = 180
# It does not connect, since many a server takes one client only.
IS_LISTENING = """
grep -qE "^ *[0-9]+: [0-9A-F]+:{port:04X} [0:]+ 0A " /proc/net/tcp /proc/net/tcp6 ||
    rdma resource show cm_id | grep -E "state LISTEN .*src-addr [^ ]*:{port}( |$)"
"""


def invocation(command: Command, env: Environment, input: str = NO_INPUT) -> Invocation:
    words = [*BASH, command] if isinstance(command, str) else map(str, command)
    settings = [f"{name}={value}" for name, value in (env or {}).items()]
    return Invocation(list(words), dict(map(options.variable, settings)), input)


def wait_until(
    runner: Runner,
    examiner: Examiner,
    condition: Callable[[], object],
    timeout: float,
    describe: Callable[[], str],
) -> None:
    supervisor = examiner.supervisor
    deadline = runner.get(lambda: supervisor.deadline(timeout))
    while not condition():
        if runner.get(lambda: supervisor.has_passed(deadline)):
            runner.call(examiner.check())
            late = f"gave up after {timeout:g} s: {describe()}"
            raise runner.call(examiner.timeout([], late))
        time.sleep(POLLING_SECONDS)


class Node:
    def __init__(self, runner: Runner, examiner: Examiner, vm: Vm) -> None:
        self.name = vm.name
        self.number = vm.number
        # Every node's /etc/hosts has it, for this node's first adapter.
        self.rdma_host = f"{vm.name}-rdma"
        self._runner = runner
        self._examiner = examiner
        self._vm = vm

    def __repr__(self) -> str:
        return f"<{self.name}: {self._vm.machine.node.device.name}>"

    @property
    def ibdev(self) -> str:
        return self._name("HFI_SIM_IBDEV")

    @property
    def netdev(self) -> str:
        return self._name("HFI_SIM_NETDEV")

    @property
    def gid_index(self) -> int:
        return int(self._name("HFI_SIM_GID_INDEX"))

    def _name(self, variable: str) -> str:
        self._runner.call(self._examiner.ready(self._vm))
        return self._vm.boot.names[variable]

    @property
    def pid(self) -> int:
        """Of its QEMU."""
        return self._vm.pid

    @property
    def state(self) -> str:
        return self._runner.get(lambda: self._examiner.state(self._vm))

    def start(
        self,
        command: Command,
        *,
        env: Environment = None,
        stdin: bool = False,
        timeout: float | None = None,
        streamed: bool = False,
        terminal: tuple[int, int] | None = None,
    ) -> Process:
        """Start a command in the background.

        With `stdin` it can be written to. A `streamed` one waits for its output to be
        read. `terminal` is the rows and columns of one for it to run on.
        """
        kind = PIPED_INPUT if stdin else NO_INPUT
        if terminal:
            kind = "{} {}".format(*terminal)
        wanted = invocation(command, env, kind)

        async def begin() -> Process:
            await self._examiner.ready(self._vm)
            parts = self._runner, self._examiner, self._vm, wanted
            return Process(*parts, streamed=streamed, timeout=timeout)

        return self._runner.call(begin())

    def run(
        self,
        command: Command,
        *,
        env: Environment = None,
        input: str | bytes | None = None,
        timeout: float | None = None,
    ) -> Result:
        limit = time_limit(self._examiner, timeout)
        process = self.start(command, env=env, stdin=input is not None, timeout=limit)
        if input is not None and process.write(input):
            process.close_input()
        return process.wait()

    def succeed(
        self, command: Command, *, env: Environment = None, timeout: float | None = None
    ) -> str:
        """Its standard output. Any status but 0 raises CommandError."""
        result = self.run(command, env=env, timeout=timeout)
        require_success([result])
        return result.stdout

    def fail(
        self, command: Command, *, env: Environment = None, timeout: float | None = None
    ) -> Result:
        result = self.run(command, env=env, timeout=timeout)
        # A command that could not even start has not shown what it was meant to.
        if result.status in (0, 126, 127):
            raise CommandError(f"this should have run, and failed: {result}")
        return result

    def wait_until_succeeds(
        self, command: Command, timeout: float = WAITING_SECONDS
    ) -> str:
        last: list[Result] = []

        def succeeds() -> bool:
            last[:] = [self.run(command, timeout=timeout)]
            return not last[0].status

        wait_until(
            self._runner, self._examiner, succeeds, timeout, lambda: str(last[0])
        )
        return last[0].stdout

    def wait_for_port(self, port: int, timeout: float = WAITING_SECONDS) -> None:
        """Until something listens there, by TCP or by rdma_cm."""

        def listens() -> bool:
            script = IS_LISTENING.format(port=port)
            return not self.run(script, env=OWN_ENVIRONMENT, timeout=timeout).status

        silent = f"nothing on {self.name} listens on port {port}"
        wait_until(self._runner, self._examiner, listens, timeout, lambda: silent)

    def _start_copy(self, words: Sequence[str]) -> Process:
        limit = time_limit(self._examiner)
        return self.start(
            words, env=OWN_ENVIRONMENT, stdin=True, streamed=True, timeout=limit
        )

    def copy_to(self, source: AnyPath, target: AnyPath = ".") -> None:
        """From the host to this node."""
        copying.to_node(self._start_copy, Path(source), os.fspath(target))

    def copy_from(self, source: AnyPath, target: AnyPath = ".") -> None:
        copying.from_node(self._start_copy, os.fspath(source), Path(target))

    def ctl(self, *words: object) -> str:
        """What hfi-sim-ctl would print on this node. It may name this node too."""
        status, text = self.request(*words)
        if status:
            raise (UsageError if status == UsageError.status else CommandError)(text)
        return text

    def request(self, *words: object) -> tuple[int, str]:
        """As ctl(), but with hfi-sim-ctl's exit status in place of an error."""
        control = self._examiner.supervisor.control
        asked = [str(word) for word in words]
        return self._runner.call(control.answer(self._vm, asked, from_host=True))

    def add_fault(self, rule: str, adapter: int = 0) -> None:
        self.ctl("--adapter", adapter, "fault", rule)

    def clear_faults(self, adapter: int = 0) -> None:
        self.ctl("--adapter", adapter, "fault", "clear")

    def set_link(self, up: bool, adapter: int = 0) -> None:
        self.ctl("--adapter", adapter, "link", "up" if up else "down")

    def counters(self, adapter: int = 0) -> dict[str, int]:
        return dict(json.loads(self.ctl("--adapter", adapter, "counters", "--json")))

    def capture(self, adapter: int = 0) -> Path:
        """The pcap file of all that the adapter has sent and received so far."""
        if not (path := self._vm.captures.get(adapter)):
            raise UsageError(f"adapter {adapter} has no capture: pass pcap=True")
        return path

    def reload(self, *modules: AnyPath) -> list[str]:
        """Swap kernel modules for these files. It returns a line about each."""
        kernel = self._vm.machine.guest.kernel
        paths = [options.existing("--module", os.fspath(each)) for each in modules]
        checked = [own_kernel.module(path, kernel) for path in paths]
        examiner, vm = self._examiner, self._vm

        async def swap() -> list[str]:
            await examiner.ready(vm)
            supervisor = examiner.supervisor
            loaded = await examiner.complete(
                bringup.reload(vm, checked),
                vm,
                "the reload",
                deadline=supervisor.deadline(RELOAD_SECONDS * supervisor.patience),
                fatal_since=clock.now(),
            )
            await examiner.check()
            return loaded

        return self._runner.call(swap())
