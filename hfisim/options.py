"""The options that describe a set of nodes, and what they mean for each node."""

import argparse
import functools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from .adapters import DEFAULT, DEVICES, Device
from .architectures import ARCHITECTURES, HOST
from .errors import UsageError

GUESTS = ("stable", "latest")
BUSES = ("root", "root-port")
SANITIZERS = ("address", "thread")
ACCELERATORS = ("tcg", "kvm")
MAX_FABRIC_NODES = 64
MAX_ADAPTERS = 8
MAX_CPUS = 64
TB_SIZES_MIB = (8, 2048)
# The drivers' service tasks run every second, so each gets a turn.
SETTLE_SECONDS = 1.2
MAX_SETTLE_SECONDS = 3600
LONGEST_VARIABLE = 16384
RULE_PROPERTIES = ("faults", "add-fault")

# The launcher gives these itself, to join the nodes.
OWN_PROPERTIES = ("id", "node", "fabric", "netdev", "addr", "bus", "driver")

# Those that `bench` passes on to each of its clusters.
BENCH_FLAGS = ("--cpus", "--accel", "--qemu")

NODE_PREFIX = re.compile(r"node([0-9]+):", re.IGNORECASE)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Scoped:
    """A value that was given to one node, or else to all."""

    text: str
    node: int | None

    def __str__(self) -> str:
        return f"node{self.node}:{self.text}" if self.node else self.text


@dataclass(frozen=True)
class ModuleOption:
    module: str
    # NAME=VALUE, quoted as the kernel wants it.
    setting: str

    def __str__(self) -> str:
        return f"{self.module}.{self.setting}"


@dataclass(frozen=True)
class NodeOptions:
    number: int
    device: Device
    guest: str
    kernel: Sequence[Path]
    modules: Sequence[Path]
    rdma_core: Path | None
    cpus: int
    memory: str
    tb_size: int | None
    behind_root_port: bool
    packages: Sequence[str]
    kernel_arguments: Sequence[str]
    module_options: Sequence[ModuleOption]
    environment: dict[str, str]
    properties: dict[str, str]
    # One rule each.
    faults: Sequence[Scoped]
    expected_errors: Sequence[Scoped]
    ignored_errors: Sequence[Scoped]
    qemu_arguments: Sequence[str]
    sanitizer: str | None

    @property
    def name(self) -> str:
        return f"node{self.number}"


@dataclass(frozen=True)
class Options:
    nodes: Sequence[NodeOptions]
    adapters: int
    accel: str
    iommu: bool
    cold: bool
    # The number of the node to debug.
    gdb: int | None
    share: Path | None
    pcap: bool
    output: Path | None
    timeout: float | None
    settle: float
    repeat: int
    seed: int
    ignore_log: Sequence[re.Pattern[str]]
    qemu: Path | None
    dry_run: bool
    shell_on_failure: bool


# The value and the meaning of each option that can differ between nodes.
NODE_FLAGS = {
    "--device": ("NAME[,NAME...]", f"{', '.join(DEVICES)} (default {DEFAULT.name})"),
    "--guest": ("NAME", f"{' or '.join(GUESTS)} (default: the device's)"),
    "--arch": ("NAME", f"{' or '.join(ARCHITECTURES)}, for rxe"),
    "--kernel": ("PATH", "a built kernel tree, or Debian packages of one"),
    "--module": ("FILE.ko", "a module in place of the stock one"),
    "--rdma-core": ("DIR", "the prefix in which your own is installed"),
    "--cpus": ("N", "default 1"),
    "--memory": ("SIZE", "such as 512M or 2G (default 1G)"),
    "--tb-size": ("MIB", "a limit on TCG's translated code (default: QEMU's)"),
    "--bus": ("NAME", "root (default), or root-port, from which one can unplug"),
    "--package": ("NAME", "one more Debian package in the guest"),
    "--module-option": ("MODULE.NAME=VALUE", "a module's parameter"),
    "--append": ("TEXT", "more of the kernel's command line"),
    "--env": ("NAME[=VALUE]", "a variable for commands; by default its value here"),
    "--property": ("NAME=VALUE", "a property of the device"),
    "--fault": ("RULE", "a fault rule, from the start (docs/faults.md)"),
    "--expect-guest-error": ("REGEX", "a mistake that the guest is to make"),
    "--ignore-guest-error": ("REGEX", "a mistake that it may make"),
    "--qemu-arg": ("ARG", "one more argument for QEMU: --qemu-arg=-s"),
    "--sanitize": ("KIND", f"a QEMU built for {' or '.join(SANITIZERS)} checks"),
}


class Once(argparse.Action):
    """For an option whose first value would otherwise be lost in silence."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        flag: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"{flag} can be given only once")
        setattr(namespace, self.dest, value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    each = parser.add_argument_group(
        "for each node", "Begin a value with nodeK: to give it to node K alone."
    )
    for flag, (value, text) in NODE_FLAGS.items():
        each.add_argument(flag, action="append", default=[], metavar=value, help=text)

    option = parser.add_argument_group("for the whole run").add_argument
    option("--nodes", metavar="N", help="default 2")
    option("--adapters", metavar="N", default="1", help="in each node (default 1)")
    option("--accel", choices=ACCELERATORS, default="tcg", help="default tcg")
    option("--iommu", action="store_true", help="put the adapters behind an IOMMU")
    option("--cold", action="store_true", help="boot in full, and skip no idle time")
    option(
        "--shell-on-failure", action="store_true", help="look around after a failure"
    )
    option("--gdb", action="store_true", help="attach a debugger to a guest's kernel")
    option("--gdb-node", metavar="K", default="1", help="which guest (default 1)")
    option(
        "--share",
        type=Path,
        action=Once,
        metavar="DIR",
        help="a folder to write at /share",
    )
    option("--pcap", action="store_true", help="capture each node to nodeK.pcap")
    option("--output", type=Path, metavar="DIR", help="where logs and counters go")
    option("--timeout", type=float, metavar="SECONDS", help="a limit on the job")
    option(
        "--settle",
        type=float,
        default=SETTLE_SECONDS,
        metavar="SECONDS",
        help=f"how long to watch the kernels afterwards (default {SETTLE_SECONDS})",
    )
    option("--repeat", metavar="N", default="1", help="run N times, or to a failure")
    option("--seed", metavar="N", default="0", help="of all that is random")
    option(
        "--ignore-log",
        action="append",
        default=[],
        metavar="REGEX",
        help="kernel reports that fail nothing",
    )
    option("--qemu", type=Path, metavar="PATH", help="another QEMU with our devices")
    option("--dry-run", action="store_true", help="only print QEMU's command lines")


def number(flag: str, text: str, low: int, high: int) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text) or not low <= int(text) <= high:
        raise UsageError(f"{flag}: '{text}' is not a number from {low} to {high}")
    return int(text)


def _matching(flag: str, text: str, pattern: str, form: str) -> re.Match[str]:
    if not (match := re.fullmatch(pattern, text, re.DOTALL)):
        raise UsageError(f"{flag}: '{text}' is not {form}")
    return match


def choice(flag: str, text: str, names: Iterable[str]) -> str:
    if text.strip().lower() not in names:
        raise UsageError(f"{flag}: '{text}' is not one of {', '.join(names)}")
    return text.strip().lower()


def _memory(text: str) -> str:
    return _matching("--memory", text, r"[1-9]\d*[MGmg]", "a size such as 2G")[0]


def _package(text: str) -> str:
    return _matching("--package", text, r"[a-z0-9][a-z0-9+.-]+", "a package name")[0]


def _module_option(text: str) -> ModuleOption:
    # The kernel has no way to escape a double quote.
    module, name, value = _matching(
        "--module-option", text, r'([\w-]+)\.([\w-]+)=([^"\n]*)', "MODULE.NAME=VALUE"
    ).groups()
    setting = f'{name}="{value}"' if re.search(r"\s", value) else f"{name}={value}"
    return ModuleOption(module.replace("-", "_"), setting)


def variable(text: str) -> tuple[str, str]:
    name, value = _matching(
        "--env", text, r"([A-Za-z_][A-Za-z0-9_]*)(?:=([^\0]*))?", "NAME=VALUE"
    ).groups()
    if value is None and (value := os.environ.get(name)) is None:
        raise UsageError(f"--env: {name} has no value, and is not set here")
    if len(os.fsencode(name + value)) > LONGEST_VARIABLE:
        raise UsageError(f"--env: a variable can have {LONGEST_VARIABLE} bytes")
    return name, value


def _property(text: str) -> tuple[str, str]:
    name, value = _matching("--property", text, r"([\w-]+)=(.*)", "NAME=VALUE").groups()
    if name in OWN_PROPERTIES:
        raise UsageError(f"--property: the launcher sets '{name}' itself")
    return name, value


def _pattern(flag: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise UsageError(f"{flag}: '{text}': {error}") from error


def existing(flag: str, text: str) -> Path:
    # A shell does not expand the "~" of node2:~/linux.
    path = Path(text).expanduser().resolve()
    if not text or not path.exists():
        raise UsageError(f"{flag}: '{text}' does not exist")
    return path


def given(arguments: argparse.Namespace, flag: str) -> Any:
    return getattr(arguments, flag.removeprefix("--").replace("-", "_"))


def _node_options(arguments: argparse.Namespace, node: int, count: int) -> NodeOptions:
    def common_and_own(flag: str) -> tuple[list[str], list[str]]:
        common, own = [], []
        for text in given(arguments, flag):
            if not (match := NODE_PREFIX.match(text)):
                common.append(text)
            elif number(f"{flag} {match[0]}", match[1], 1, count) == node:
                own.append(text[match.end() :])
        return common, own

    def values(flag: str, parse: Callable[[str], Value]) -> list[Value]:
        """The flag's values for this node. Those for it alone come last, to win."""
        common, own = common_and_own(flag)
        return [parse(text) for text in common + own]

    def paths(flag: str) -> list[Path]:
        return values(flag, functools.partial(existing, flag))

    def scoped(flag: str) -> list[Scoped]:
        common, own = common_and_own(flag)
        shared = [Scoped(text, None) for text in common]
        return shared + [Scoped(text, node) for text in own]

    def patterns(flag: str) -> list[Scoped]:
        values(flag, functools.partial(_pattern, flag))
        return scoped(flag)

    def rules() -> Iterator[Scoped]:
        lists = []
        for each in scoped("--property"):
            name, value = _property(each.text)
            if name in RULE_PROPERTIES:
                lists.append(Scoped(value, each.node))
        for each in lists + scoped("--fault"):
            texts = [text.strip() for text in re.split("[;\n]", each.text)]
            if not any(texts):
                raise UsageError(f"--fault: '{each}' holds no rule")
            yield from (Scoped(text, each.node) for text in texts if text)

    def device_in(text: str) -> Device:
        names = text.split(",")
        if len(names) not in (1, count):
            raise UsageError(f"--device: {len(names)} names for {count} nodes")
        return DEVICES[choice("--device", names[(node - 1) % len(names)], DEVICES)]

    def guest_in(text: str) -> str:
        return choice("--guest", text, GUESTS)

    def sanitizer_in(text: str) -> str:
        return choice("--sanitize", text, SANITIZERS)

    def cpus_in(text: str) -> int:
        return number("--cpus", text, 1, MAX_CPUS)

    def tb_size_in(text: str) -> int:
        return number("--tb-size", text, *TB_SIZES_MIB)

    def is_root_port(text: str) -> bool:
        return choice("--bus", text, BUSES) == "root-port"

    device = [DEFAULT, *values("--device", device_in)][-1]
    common_kernel, own_kernel = common_and_own("--kernel")
    for name in values("--arch", lambda text: choice("--arch", text, ARCHITECTURES))[
        -1:
    ]:
        if name not in device.architectures:
            raise UsageError(f"--arch: {device.name} does not run on {name}")
        device = replace(device, architecture=ARCHITECTURES[name])
    return NodeOptions(
        number=node,
        device=device,
        guest=[device.guest, *values("--guest", guest_in)][-1],
        kernel=[existing("--kernel", text) for text in own_kernel or common_kernel],
        modules=paths("--module"),
        rdma_core=[None, *paths("--rdma-core")][-1],
        cpus=[1, *values("--cpus", cpus_in)][-1],
        memory=["1G", *values("--memory", _memory)][-1],
        tb_size=[None, *values("--tb-size", tb_size_in)][-1],
        behind_root_port=[False, *values("--bus", is_root_port)][-1],
        packages=values("--package", _package),
        kernel_arguments=values("--append", str),
        module_options=values("--module-option", _module_option),
        environment=dict(values("--env", variable)),
        properties={
            name: value
            for name, value in values("--property", _property)
            if name not in RULE_PROPERTIES
        },
        faults=list(rules()),
        expected_errors=patterns("--expect-guest-error"),
        ignored_errors=patterns("--ignore-guest-error"),
        qemu_arguments=values("--qemu-arg", str),
        sanitizer=[None, *values("--sanitize", sanitizer_in)][-1],
    )


def check_timeout(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise UsageError(f"--timeout: {seconds} is not a positive time")


def _check(options: Options) -> None:
    nodes = options.nodes
    if len({node.device.link_layer for node in nodes}) > 1:
        raise UsageError("--device: Omni-Path and Ethernet cannot share a fabric")
    if len(nodes) * options.adapters > MAX_FABRIC_NODES:
        raise UsageError(f"a fabric holds at most {MAX_FABRIC_NODES} adapters")
    for node in nodes:
        if options.accel == "kvm" and node.device.architecture != HOST:
            raise UsageError(
                f"{node.name}: {node.device.name} runs on "
                f"{node.device.architecture.name}, which needs --accel tcg"
            )
        if node.guest == "latest" and node.device.architecture != HOST:
            raise UsageError(
                f"{node.name}: {node.device.name} needs an arm64 build, which the "
                "latest guest lacks: use --guest stable"
            )
        own_stack = node.kernel and node.rdma_core
        if node.guest not in node.device.guests and not own_stack:
            raise UsageError(
                f"{node.name}: {node.device.name} needs {node.device.needs}, which "
                f"the {node.guest} guest lacks: use --guest {node.device.guest}"
            )
        if node.device.qemu_type:
            continue
        if len(nodes) > 2 or options.adapters > 1:
            raise UsageError("rxe is cabled directly: use 2 nodes, with 1 adapter each")
        if node.faults or node.properties:
            raise UsageError(
                f"{node.name} is rxe, which has no --fault or --property: begin the "
                "value with nodeK: to give it to another node"
            )
    check_timeout(options.timeout)
    if not 0 <= options.settle <= MAX_SETTLE_SECONDS:
        raise UsageError(
            f"--settle: {options.settle} is not from 0 to {MAX_SETTLE_SECONDS} seconds"
        )
    if options.share and not options.share.is_dir():
        raise UsageError(f"--share: {options.share} is not a folder")
    if options.qemu and not options.qemu.is_file():
        raise UsageError(f"--qemu: {options.qemu} is not a file")


def resolve(arguments: argparse.Namespace) -> Options:
    listed = max([2, *(text.count(",") + 1 for text in arguments.device)])
    count = number("--nodes", arguments.nodes or str(listed), 1, MAX_FABRIC_NODES)
    options = Options(
        nodes=[_node_options(arguments, node + 1, count) for node in range(count)],
        adapters=number("--adapters", arguments.adapters, 1, MAX_ADAPTERS),
        accel=arguments.accel,
        iommu=arguments.iommu,
        cold=arguments.cold,
        gdb=number("--gdb-node", arguments.gdb_node, 1, count)
        if arguments.gdb
        else None,
        share=arguments.share and arguments.share.absolute(),
        pcap=arguments.pcap,
        output=arguments.output and arguments.output.absolute(),
        timeout=arguments.timeout,
        settle=arguments.settle,
        repeat=number("--repeat", arguments.repeat, 1, 1_000_000),
        seed=number("--seed", arguments.seed, 0, 2**31 - 1),
        ignore_log=[_pattern("--ignore-log", text) for text in arguments.ignore_log],
        qemu=arguments.qemu and arguments.qemu.absolute(),
        dry_run=arguments.dry_run,
        shell_on_failure=arguments.shell_on_failure,
    )
    _check(options)
    return options


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def parse_flags(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    add_arguments(parser)
    return parser.parse_args(words)


def flags_set(arguments: argparse.Namespace) -> list[str]:
    """Those that are not at their defaults."""
    return [
        "--" + name.replace("_", "-")
        for name, default in vars(parse_flags([])).items()
        if getattr(arguments, name) != default
    ]


def parse(words: Sequence[str]) -> Options:
    return resolve(parse_flags(words))


def as_words(keywords: Mapping[str, object]) -> Iterator[str]:
    """Python's keywords as options: a list repeats one, and a dict gives NAME=VALUE."""
    for keyword, value in keywords.items():
        flag = "--" + keyword.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            yield from (f"{flag}={name}={each}" for name, each in value.items())
        elif isinstance(value, list | tuple):
            if keyword == "device" and not any(map(NODE_PREFIX.match, value)):
                value = [",".join(value)]
            yield from (f"{flag}={each}" for each in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"
