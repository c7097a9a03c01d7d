"""Makes a node of a guest whose agent answers, and puts the user's modules in it."""

import os
import re
import time
from collections.abc import Sequence

from ..errors import JobError
from ..images.own_kernel import Module
from ..images.own_rdma_core import MOUNT_POINT
from ..options import NodeOptions
from .agent import PATH
from .boot import Phase
from .machine import ROCE_MTU, Machine
from .vm import Vm

LIBEXEC = "/run/hfi-sim/libexec"
SEED_BYTES = 32
# Drivers sleep in their probes, and look at the link once a second. It is short of
# any of their timeouts, should a guest be waiting for something outside it.
SKIPPED_SECONDS = 4
NAME = re.compile(r"(HFI_SIM_(?:IBDEV|NETDEV|GID_INDEX))=([\w.-]{1,64})", re.ASCII)


def _ports_go_active(machine: Machine) -> bool:
    def is_off(node: NodeOptions, name: str) -> bool:
        return node.properties.get(name) in ("off", "no", "false", "n")

    # Along one cable, a port also depends on the far end.
    direct = machine.node.properties.get("topology") == "direct"
    ends = machine.setting.options.nodes if direct else [machine.node]
    return not any(is_off(node, "sm") or is_off(node, "link") for node in ends)


def _environment(machine: Machine, boot: int) -> dict[str, object]:
    options, node, guest = machine.setting.options, machine.node, machine.guest
    values: dict[str, object] = {
        "HFI_SIM_NODE": node.number,
        "HFI_SIM_NODES": len(options.nodes),
        "HFI_SIM_ADAPTERS": options.adapters,
        "HFI_SIM_DEVICE": node.device.name,
        "HFI_SIM_DEVICES": ",".join(each.device.name for each in options.nodes),
        "HFI_SIM_GUEST": node.guest,
        "HFI_SIM_LINUX": guest.versions["linux"],
        "HFI_SIM_RDMA_CORE": guest.versions["rdma-core"],
        "HFI_SIM_IOMMU": int(options.iommu),
        "HFI_SIM_SANITIZER": node.sanitizer or "",
        "HFI_SIM_BOOT": boot,
        "HFI_SIM_SEED": options.seed,
        # The rest are for our own scripts.
        "HFI_SIM_ROCE_MTU": ROCE_MTU,
        "HFI_SIM_AWAIT_PORTS": int(_ports_go_active(machine)),
        "HFI_SIM_LINK_LAYER": node.device.link_layer,
        "HFI_SIM_DRIVERS": " ".join(node.device.drivers),
        "HFI_SIM_SERVICES": " ".join(node.device.services),
        "HFI_SIM_UNLOAD_WITH": node.device.unload_with,
        "HFI_SIM_PERFTEST_OPTION": node.device.perftest_option,
    }
    if guest.rdma_core:
        values["PATH"] = f"{MOUNT_POINT}/bin:{MOUNT_POINT}/sbin:{PATH}"
        values |= guest.rdma_core.environment
    return values


def _module_options(machine: Machine) -> bytes:
    lines = [f"options {each.module} {each.setting}\n" for each in machine.late_options]
    return os.fsencode("".join(lines).replace("\\", "\\\\"))


async def _succeed(node: Vm, *words: str, input: bytes = b"") -> str:
    result = await node.agent.capture(*words, input=input)
    if result.status:
        raise JobError(result.complaint)
    return result.stdout.decode(errors="replace")


async def _own_module(node: Vm, verb: str, name: str, input: bytes = b"") -> str:
    return await _succeed(node, f"{LIBEXEC}/own-module", verb, name, input=input)


async def _confirm(node: Vm, module: Module) -> str:
    """The note holds the build id of the module that the kernel really runs."""
    digits = await _own_module(node, "build-id", module.name)
    note = "".join(re.findall("[0-9a-f]{2}", digits))
    if not note or bytes.fromhex(note) not in module.code:
        raise JobError(f"its {module.name} is not {module.path}")
    loaded = f"{node.name}: loaded {module.path}, build id {note[32:]}"
    node.notes.append(loaded)
    return loaded


def _take_names(node: Vm, printed: str) -> None:
    node.boot.names = dict(NAME.findall(printed))
    node.agent.set_environment(node.boot.names)


async def _load_drivers(node: Vm) -> None:
    for module in node.modules.values():
        await _own_module(node, "install", module.name, module.code)
    tags = [tag for tag, _, _ in node.machine.folders]
    node.skip_idle_time(SKIPPED_SECONDS)
    # It starts the SSH server, whose sessions are to have the node's variables.
    prepared = await node.agent.capture(f"{LIBEXEC}/prepare", *tags, env={})
    if prepared.status:
        raise JobError(prepared.complaint)
    _take_names(node, prepared.stdout.decode(errors="replace"))
    node.skip_idle_time(0)
    for module in node.modules.values():
        node.machine.setting.say(await _confirm(node, module))


async def bring_up(node: Vm) -> None:
    machine, agent = node.machine, node.agent
    agent.send("seed", 0, os.urandom(SEED_BYTES))
    agent.set_environment(_environment(machine, node.boot.number))
    agent.write_file("/etc/hosts", machine.setting.hosts.encode())
    if options := _module_options(machine):
        agent.write_file("/etc/modprobe.d/options.conf", options)
    try:
        await _load_drivers(node)
    except JobError as error:
        node.complain(f"could not start: {error}")
        return
    # Last, so that the user's variables do not disturb the bring-up.
    agent.set_environment(machine.node.environment)
    # Once the monitor has answered, the guest's clock leaps no more.
    await node.qmp("query-status")
    agent.send("clock", 0, "{} {}".format(*divmod(time.time_ns(), 10**9)))
    node.enter(Phase.READY)


async def reload(node: Vm, modules: Sequence[Module]) -> list[str]:
    """Swap modules, and bring the adapters up again. The caller bounds the wait."""
    unloaded = []
    try:
        for module in modules:
            unloaded += (await _own_module(node, "unload", module.name)).split()
        for module in modules:
            await _own_module(node, "install", module.name, module.code)
            node.modules[module.name] = module
        if unloaded:
            await _succeed(node, "modprobe", "-a", "--", *reversed(unloaded))
        _take_names(node, await _succeed(node, "/run/hfi-sim/bin/hfi-sim-up"))
        return [await _confirm(node, module) for module in modules]
    except JobError as error:
        raise JobError(f"{node.name} could not reload: {error}") from error
