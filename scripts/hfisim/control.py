"""Answers the requests that guests make with hfi-sim-ctl."""

import asyncio
import json
from collections.abc import Sequence

from .node import Node, Phase
from .qmp import QmpError

USAGE = """\
usage: hfi-sim-ctl [--adapter N] COMMAND
  barrier               wait for all nodes
  link [up|down]        show or change this node's cable
  fault [RULE|clear]    list the fault rules, add one, or remove all
  counters [--json]     print every counter
  counters NAME         print one counter's value
  kill NODE             end another node's QEMU at once
  start NODE            boot a killed node, which runs the job again
"""


class RefusedError(Exception):
    pass


async def read_counters(node: Node, adapter: int) -> dict[str, int]:
    counters = await node.qmp("qom-get", path=f"rdma{adapter}", property="counters")
    return dict(sorted(counters.items()))


class Control:
    def __init__(self, changed: asyncio.Event) -> None:
        self.nodes: list[Node] = []
        self._changed = changed
        self._waiting: dict[Node, asyncio.Future[None]] = {}

    def update_barrier(self) -> None:
        """A killed node is not waited for, and a finished one never comes."""
        absent = [
            node for node in self.nodes if not node.killed and node not in self._waiting
        ]
        finished = [node.name for node in absent if node.phase >= Phase.DONE]
        if absent and not finished:
            return
        for waiter in self._waiting.values():
            if waiter.done():
                continue
            if finished:
                waiter.set_exception(
                    RefusedError(f"barrier: {finished[0]} ended without reaching it")
                )
            else:
                waiter.set_result(None)
        self._waiting.clear()

    async def _barrier(self, node: Node) -> None:
        self._waiting[node] = waiter = asyncio.get_running_loop().create_future()
        self.update_barrier()
        await waiter

    async def _power(self, caller: Node, verb: str, name: str) -> None:
        others = [node for node in self.nodes if node is not caller]
        named = [node for node in others if name in (node.name, str(node.number))]
        if not named:
            raise RefusedError(f"{verb}: '{name}' is not one of the other nodes")
        (node,) = named
        if node.killed != (verb == "start"):
            state = "killed" if node.killed else "running"
            raise RefusedError(f"{verb}: {node.name} is already {state}")
        self._waiting.pop(node, None)
        await (node.start() if verb == "start" else node.kill())
        self._changed.set()

    async def _device(self, node: Node, adapter: str, words: Sequence[str]) -> str:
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
            case ["link"]:
                return "up" if await get("link") else "down"
            case ["link", "up" | "down" as state]:
                return await put("link", state == "up")
            case ["fault"]:
                return str(await get("faults")).replace(";", "\n")
            case ["fault", "clear"]:
                return await put("faults", "")
            case ["fault", rule]:
                return await put("add-fault", rule)
            case ["counters", *choice] if len(choice) <= 1:
                counters = await read_counters(node, int(adapter))
                if not choice:
                    return "\n".join(f"{name} {n}" for name, n in counters.items())
                if choice[0] == "--json":
                    return json.dumps(counters)
                if choice[0] not in counters:
                    raise RefusedError(f"there is no counter '{choice[0]}'")
                return str(counters[choice[0]])
        raise RefusedError(USAGE)

    async def _dispatch(self, node: Node, words: Sequence[str]) -> str:
        match words:
            case ["--help" | "-h" | "help"]:
                return USAGE
            case ["barrier"]:
                await self._barrier(node)
            case ["kill" | "start" as verb, name]:
                await self._power(node, verb, name)
            case ["--adapter", adapter, _, *_]:
                return await self._device(node, adapter, words[2:])
            case [_, *_, "--adapter", adapter]:
                return await self._device(node, adapter, words[:-2])
            case ["link" | "fault" | "counters", *_]:
                return await self._device(node, "0", words)
            case _:
                raise RefusedError(USAGE)
        return ""

    async def answer(self, node: Node, words: Sequence[str]) -> tuple[int, str]:
        try:
            return 0, await self._dispatch(node, words)
        except RefusedError as error:
            if str(error) == USAGE:
                return 2, USAGE
            return 1, f"hfi-sim-ctl: {error}"
        except QmpError as error:
            return 1, f"hfi-sim-ctl: {error}"
