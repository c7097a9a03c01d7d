"""Takes a running node's adapters out of their root ports, and puts new ones in."""

import re
from pathlib import Path

from .qmp import QmpError
from .vm import Vm

# A driver's removal can wait out several timeouts of its own.
RELEASE_SECONDS = 180


async def is_plugged(node: Vm, adapter: int) -> bool:
    devices = await node.qmp("qom-list", path="/machine/peripheral")
    return any(each["name"] == f"rdma{adapter}" for each in devices)


async def unplug(node: Vm, adapter: int) -> None:
    name = f"rdma{adapter}"
    try:
        await node.monitor.cause(
            "DEVICE_DELETED", {"device": name}, RELEASE_SECONDS, "device_del", id=name
        )
    except TimeoutError as error:
        raise QmpError(
            f"{node.name}'s kernel has not released {name} in {RELEASE_SECONDS} s: "
            "does a program still use it?"
        ) from error


def _typed(text: str, kind: str) -> object:
    """QEMU has already accepted the text, on its command line."""
    if kind == "bool":
        return text in ("on", "yes", "true", "y")
    if re.fullmatch(r"u?int\d+", kind):
        return int(text, 8 if re.fullmatch(r"0[0-7]+", text) else 0)
    return text


async def plug(node: Vm, adapter: int) -> None:
    driver = node.machine.node.device.qemu_type
    listed = await node.qmp("device-list-properties", typename=driver)
    kinds = {each["name"]: each["type"] for each in listed}
    node.plugs += 1
    values = node.machine.adapter_properties(adapter, node.boot.number, node.plugs)
    typed = {key: _typed(str(each), kinds.get(key, "")) for key, each in values.items()}
    await node.qmp("device_add", driver=driver, **typed)
    if "pcap" in values:
        node.captures[adapter] = Path(str(values["pcap"]))
