"""Answers the requests of hfi-sim-ctl, from a guest or from the host."""

import asyncio
import contextlib
import json
import re
from collections.abc import Sequence

from ..errors import SetupError
from ..options import Scoped
from ..verdict.outcome import SKIP_STATUS
from . import counters, hotplug
from .changes import Changes
from .qmp import QmpError
from .vm import Vm

USAGE = """\
usage: hfi-sim-ctl [--adapter N] COMMAND
  barrier               wait for all nodes
  link [up|down]        show or change this node's cable
  fault [RULE|clear]    list the fault rules, add one, or remove all
  counters [--json]     print every counter
  counters NAME         print one counter's value
  expect-guest-error REGEX
                        this node is to make such a mistake, which fails nothing
  ignore-guest-error REGEX
                        it may make one, but need not
  unplug                take this node's adapter out; needs --bus root-port
  plug                  put a new one in; hfi-sim-up then brings it up
  reboot                reboot this node, which runs the job again
  reset NODE            the same for another node, by its reset button
  pause NODE            stop another node's machine
  resume NODE           let it go on
  kill NODE             end another node's QEMU at once
  start NODE            boot a killed node, which runs the job again
  resources [NODE]      print QEMU's own memory, threads and descriptors
"""
MOST_PATTERNS = 256
PAUSE = "hfi-sim-ctl pause"


class RefusedError(Exception):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def _add_pattern(patterns: list[Scoped], pattern: Scoped) -> None:
    try:
        re.compile(pattern.text)
    except re.error as error:
        raise RefusedError(f"'{pattern.text}': {error}", 2) from error
    if pattern in patterns:
        return
    if len(patterns) >= MOST_PATTERNS:
        raise RefusedError(f"a node can have {MOST_PATTERNS} such patterns")
    patterns.append(pattern)


class Control:
    def __init__(self, changes: Changes) -> None:
        self.nodes: list[Vm] = []
        self._changes = changes
        self._waiting: dict[Vm, asyncio.Future[None]] = {}
        # Once the job is over, what it left running may change nothing more.
        self.is_open = True

    def _is_waiting(self, node: Vm) -> bool:
        return node in self._waiting and not self._waiting[node].cancelled()

    def update_barrier(self) -> None:
        """A killed node is not waited for, and a finished one never comes."""
        absent = [
            node
            for node in self.nodes
            if not node.killed and not self._is_waiting(node)
        ]
        finished = [node for node in absent if node.boot.part_status is not None]
        if absent and not finished:
            return
        for waiter in self._waiting.values():
            if waiter.done():
                continue
            if finished:
                # A scenario that one node skips is skipped by those that wait for it.
                skipped = finished[0].boot.part_status == SKIP_STATUS
                message = f"barrier: {finished[0].name} ended without reaching it"
                waiter.set_exception(
                    RefusedError(message, SKIP_STATUS if skipped else 1)
                )
            else:
                waiter.set_result(None)
        self._waiting.clear()

    async def _barrier(self, node: Vm) -> None:
        if self._is_waiting(node):
            raise RefusedError(f"barrier: {node.name} already waits there")
        self._waiting[node] = waiter = asyncio.get_running_loop().create_future()
        self.update_barrier()
        try:
            await waiter
        finally:
            if self._waiting.get(node) is waiter:
                del self._waiting[node]

    def _find(self, verb: str, name: str, caller: Vm | None = None) -> Vm:
        for node in self.nodes:
            if node is not caller and name in (node.name, str(node.number)):
                return node
        which = "other nodes" if caller else "nodes"
        raise RefusedError(f"{verb}: '{name}' is not one of the {which}")

    async def reset(self, node: Vm) -> None:
        await node.reset()
        if (waiter := self._waiting.pop(node, None)) and not waiter.done():
            waiter.set_exception(RefusedError(f"barrier: {node.name} was reset"))

    async def _power(self, verb: str, node: Vm) -> None:
        if verb == "start" and node.qemu_status is not None:
            await node.kill()
        if node.killed != (verb == "start"):
            state = "killed" if node.killed else "running"
            raise RefusedError(f"{verb}: {node.name} is already {state}")
        if verb in ("kill", "reset", "pause"):
            await node.sync()
        match verb:
            case "start":
                await node.start()
                await node.restored()
            case "kill":
                with contextlib.suppress(QmpError):
                    await counters.collect(node)
                self._waiting.pop(node, None)
                await node.kill()
            case "reset":
                await self.reset(node)
            case "pause" | "resume":
                (node.hold if verb == "pause" else node.release)(PAUSE)
                # Answered only once the command before it is done.
                await node.qmp("query-status")
        self._changes.announce()

    async def _hotplug(self, verb: str, node: Vm, adapter: int) -> str:
        if not node.machine.node.behind_root_port:
            raise RefusedError(f"{verb}: the run needs --bus root-port")
        if await hotplug.is_plugged(node, adapter) == (verb == "plug"):
            raise RefusedError(f"{verb}: adapter {adapter} is already {verb}ged")
        await counters.collect(node)
        await (hotplug.plug if verb == "plug" else hotplug.unplug)(node, adapter)
        return ""

    async def _device(self, node: Vm, adapter: str, words: Sequence[str]) -> str:
        adapters = node.machine.setting.options.adapters
        if not node.machine.node.device.qemu_type:
            raise RefusedError(f"{node.name} is rxe, which has no '{words[0]}'")
        if adapter not in map(str, range(adapters)):
            raise RefusedError(f"--adapter: '{adapter}' is not 0 to {adapters - 1}")

        async def get(name: str) -> object:
            return await node.qmp("qom-get", path=f"rdma{adapter}", property=name)

        async def put(name: str, value: object) -> str:
            await node.qmp("qom-set", path=f"rdma{adapter}", property=name, value=value)
            return ""

        match words:
            case ["plug" | "unplug" as verb]:
                return await self._hotplug(verb, node, int(adapter))
            case ["link"]:
                return "up" if await get("link") else "down"
            case ["link", "up" | "down" as state]:
                return await put("link", state == "up")
            case ["fault"]:
                return str(await get("faults")).replace(";", "\n")
            case ["fault", "clear"]:
                await counters.collect(node)
                return await put("faults", "")
            case ["fault", rule]:
                return await put("add-fault", rule)
            case ["counters", *choice] if len(choice) <= 1:
                values = await counters.read(node, int(adapter))
                if not choice:
                    return "\n".join(f"{name} {n}" for name, n in values.items())
                if choice[0] == "--json":
                    return json.dumps(values)
                if choice[0] not in values:
                    raise RefusedError(f"there is no counter '{choice[0]}'")
                return str(values[choice[0]])
        raise RefusedError(USAGE)

    async def _dispatch(self, node: Vm, words: Sequence[str], caller: Vm | None) -> str:
        match words:
            case ["--help" | "-h" | "help"]:
                return USAGE
            case ["barrier"]:
                await self._barrier(node)
            case ["kill" | "start" | "reset" | "pause" | "resume" as verb, name]:
                await self._power(verb, self._find(verb, name, caller))
            case ["reboot"]:
                node.require_running()
                node.reboot()
            case ["expect-guest-error", pattern]:
                _add_pattern(node.model_log.expected, Scoped(pattern, node.number))
            case ["ignore-guest-error", pattern]:
                _add_pattern(node.model_log.ignored, Scoped(pattern, node.number))
            case ["resources", *names] if len(names) <= 1:
                chosen = self._find("resources", names[0]) if names else node
                if chosen.killed:
                    raise RefusedError(f"resources: {chosen.name} is killed")
                figures = await chosen.resources()
                return "\n".join(f"{key} {n}" for key, n in figures.items())
            case ["--adapter", adapter, _, *_]:
                return await self._device(node, adapter, words[2:])
            case [_, *_, "--adapter", adapter]:
                return await self._device(node, adapter, words[:-2])
            case ["link" | "fault" | "counters" | "plug" | "unplug", *_]:
                return await self._device(node, "0", words)
            case _:
                raise RefusedError(USAGE)
        return ""

    async def answer(
        self, node: Vm, words: Sequence[str], *, from_host: bool = False
    ) -> tuple[int, str]:
        """An exit status, and the text to print."""
        if not self.is_open:
            return 1, "hfi-sim-ctl: the job is over"
        try:
            return 0, await self._dispatch(node, words, None if from_host else node)
        except RefusedError as error:
            if str(error) == USAGE:
                return 2, USAGE
            return error.status, f"hfi-sim-ctl: {error}"
        except (QmpError, SetupError) as error:
            return 1, f"hfi-sim-ctl: {error}"
