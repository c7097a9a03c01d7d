"""Reads the counters of a node's adapters."""

import re

from . import hotplug
from .vm import Vm


async def read(node: Vm, adapter: int) -> dict[str, int]:
    counters = await node.qmp("qom-get", path=f"rdma{adapter}", property="counters")
    return dict(sorted(counters.items()))


async def _plugged(node: Vm) -> list[int]:
    if not node.machine.node.device.qemu_type:
        return []
    adapters = range(node.machine.setting.options.adapters)
    return [each for each in adapters if await hotplug.is_plugged(node, each)]


async def collect(node: Vm) -> dict[str, dict[str, int]]:
    """Every adapter's. They are also recorded, since the caller may now lose them."""
    collected: dict[str, dict[str, int]] = {}
    for adapter in await _plugged(node):
        name = f"rdma{adapter}"
        rules = await node.qmp("qom-get", path=name, property="faults")
        collected[name] = await read(node, adapter)
        node.model_log.record(re.findall("[^;]+", rules), collected[name])
    return collected


async def last_drops(node: Vm) -> list[str]:
    lines = []
    for adapter in await _plugged(node):
        name = f"rdma{adapter}"
        text = await node.qmp("qom-get", path=name, property="last-drops")
        lines += [f"{name}: {line}" for line in text.splitlines()]
    return lines
