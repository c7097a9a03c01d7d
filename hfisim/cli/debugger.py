"""--gdb: a debugger on one guest's kernel, with the symbols of its modules."""

import asyncio
import contextlib
import re
import shlex
import signal
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from .. import signals, steps
from ..architectures import HOST
from ..cluster import Cluster
from ..cluster.machine import Machine
from ..cluster.qmp import QmpError
from ..cluster.vm import Vm
from ..errors import ClusterError, SetupError
from ..images import host, own_kernel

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


async def _symbols(node: Vm) -> str:
    listing = node.agent.capture("sh", "-c", LIST_SYMBOLS)
    try:
        printed = (await asyncio.wait_for(listing, SYMBOLS_SECONDS)).stdout
    except TimeoutError as error:
        raise SetupError(f"{node.name} did not list its symbols") from error
    return printed.decode(errors="replace")


def _prepare(cluster: Cluster) -> tuple[Vm, list[str]]:
    """The node to debug, and the debugger's command."""
    assert cluster.options.gdb
    node = cluster.examiner.supervisor.nodes[cluster.options.gdb - 1]
    script = cluster.output / f"{node.name}.gdb"
    commands = _commands(node.machine, cluster.in_loop(_symbols(node)))
    script.write_text("\n".join(commands) + "\n")
    host.require([program(node.machine)])
    return node, [program(node.machine), "-q", "-x", str(script)]


def invite(cluster: Cluster) -> None:
    steps.say(f"in another terminal, run: {shlex.join(_prepare(cluster)[1])}")


@contextlib.contextmanager
def attached(cluster: Cluster) -> Iterator[None]:
    """Stop a node that is ready for its job, and hand it to the user's debugger."""
    node, command = _prepare(cluster)
    cluster.in_loop(node.qmp("stop"))
    steps.say(f"{node.name} is stopped before its job: set breakpoints, and 'continue'")
    gdb = subprocess.Popen(steps.tied_to_launcher(command, "KILL"))

    def go_on_without_it() -> None:
        gdb.wait()
        with contextlib.suppress(QmpError, ClusterError):
            cluster.in_loop(node.qmp("cont"))

    # While gdb runs, Ctrl-C means "interrupt the guest".
    def on_interrupt(number: int, frame: FrameType | None) -> None:
        if gdb.returncode is not None and callable(handler):
            handler(number, frame)

    handler = signal.signal(signal.SIGINT, on_interrupt)
    waiting = threading.Thread(target=go_on_without_it, daemon=True)
    waiting.start()
    try:
        yield
    finally:
        if signals.received():
            gdb.kill()
        waiting.join()
        signal.signal(signal.SIGINT, handler)
