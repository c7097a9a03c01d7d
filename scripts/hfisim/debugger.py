"""--gdb: a debugger on one guest's kernel, with the symbols of its modules."""

import asyncio
import contextlib
import re
import shlex
import signal
from collections.abc import Iterator
from pathlib import Path

from . import host, own_kernel, steps
from .agent import Captured
from .architectures import HOST
from .errors import SetupError
from .machine import Machine
from .node import Node
from .qmp import QmpError

# As /proc/kallsyms and /sys/module have them. The guest's text goes no further.
FUNCTION = re.compile(r"^(f[0-9a-f]{15}) [tT] ([A-Za-z_][\w.]*)(?:\t\[(\w+)\])?$", re.M)
SECTION = re.compile(r"^/sys/module/(\w+)/sections/([\w.]+):(0x[0-9a-f]{16})$", re.M)
LONGEST_SPAN = 1 << 36
LIST_SYMBOLS = "cat /proc/kallsyms; grep -rs . /sys/module/*/sections"
SYMBOLS_SECONDS = 60


def program(machine: Machine) -> str:
    """Both the command and its Debian package."""
    return "gdb" if machine.node.device.architecture == HOST else "gdb-multiarch"


def _quoted(path: Path) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(path)) + '"'


def _files(machine: Machine) -> dict[str, Path]:
    """The user's own builds, by module name. The kernel's is the empty one."""
    files = {}
    if tree := machine.guest.kernel.tree:
        built = own_kernel.built_modules(tree)
        files = {path.stem.replace("-", "_"): tree / path for path in built}
        files[""] = tree / "vmlinux"
    files |= {module.name: module.path for module in machine.guest.modules}
    return {name: path for name, path in files.items() if path.is_file()}


def _name_functions(machine: Machine, addresses: dict[str, int], output: Path) -> int:
    """Write an object that has only symbols, and return its address."""
    base = min(addresses.values())
    offsets = {n: at - base for n, at in addresses.items() if at - base < LONGEST_SPAN}
    source = ['.section .kallsyms,"ax",%nobits', ".Lbase:"]
    source += [f'.set "{name}", .Lbase + {at}' for name, at in offsets.items()]
    source.append(f".skip {max(offsets.values()) + 0x10000}")
    assembler = f"{machine.node.device.architecture.name}-linux-gnu-as"
    with steps.step("reading the kernel's symbols") as step:
        step.run([assembler, "-o", output], stdin="\n".join(source) + "\n")
    return base


def _commands(machine: Machine, listing: str) -> Iterator[str]:
    files = _files(machine)
    yield from ("set confirm off", "set pagination off")
    if "" in files:
        yield f"file {_quoted(files[''])}"
    sections: dict[str, str] = {}
    for module, section, address in SECTION.findall(listing):
        sections[module] = sections.get(module, "") + f" -s {section} {address}"
    for module in sections.keys() & files.keys():
        yield f"add-symbol-file {_quoted(files[module])}{sections[module]}"
    addresses = {
        name: int(address, 16)
        for address, name, module in FUNCTION.findall(listing)
        if module not in files
    }
    if addresses:
        symbols = machine.setting.output / f"{machine.node.name}.symbols.o"
        base = _name_functions(machine, addresses, symbols)
        yield f"add-symbol-file {_quoted(symbols)} -s .kallsyms {base:#x}"
    yield f"target remote {machine.socket('gdb')}"
    if "panic" in addresses or "" in files:
        yield "break panic"


async def _symbols(node: Node) -> str:
    listing: asyncio.Queue[Captured] = asyncio.Queue()
    node.agent.capture(LIST_SYMBOLS, listing.put_nowait)
    try:
        return (await asyncio.wait_for(listing.get(), SYMBOLS_SECONDS)).stdout
    except TimeoutError as error:
        raise SetupError(f"{node.name} did not list its symbols") from error


async def attach(node: Node) -> asyncio.Task[None] | None:
    """Stop a node that is ready for its job, and hand it to the user's debugger."""
    machine = node.machine
    script = machine.setting.output / f"{node.name}.gdb"
    script.write_text("\n".join(_commands(machine, await _symbols(node))) + "\n")
    command = [program(machine), "-q", "-x", str(script)]
    host.require(command[:1])
    if machine.setting.job.interactive:
        steps.say(f"in another terminal, run: {shlex.join(command)}")
        return None

    async def converse() -> None:
        # Ctrl-C now means "interrupt the guest".
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            tied = steps.tied_to_launcher(command, "KILL")
            await (await asyncio.create_subprocess_exec(*tied)).wait()
        finally:
            signal.signal(signal.SIGINT, handler)
        with contextlib.suppress(QmpError):
            await node.qmp("cont")

    await node.qmp("stop")
    steps.say(f"{node.name} is stopped before its job: set breakpoints, and 'continue'")
    return asyncio.create_task(converse())
