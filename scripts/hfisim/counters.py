"""Reads the counters of a node's adapters."""

import re

from . import hotplug
from .node import Node


async def read(node: Node, adapter: int) -> dict[str, int]:
    counters = await node.qmp("qom-get", path=f"rdma{adapter}", property="counters")
    return dict(sorted(counters.items()))


async def collect(node: Node) -> dict[str, dict[str, int]]:
    """Every adapter's. They are also recorded, since the caller may now lose them."""
    collected: dict[str, dict[str, int]] = {}
    if not node.machine.node.device.qemu_type:
        return collected
    for adapter in range(node.machine.setting.options.adapters):
        if not await hotplug.is_plugged(node, adapter):
            continue
        name = f"rdma{adapter}"
        rules = await node.qmp("qom-get", path=name, property="faults")
        collected[name] = await read(node, adapter)
        node.model_log.record(re.findall("[^;]+", rules), collected[name])
    return collected
