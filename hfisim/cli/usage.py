"""The commands and their options, for --help, the manual page and completion."""

import argparse
from collections.abc import Callable
from pathlib import Path

from .. import options
from ..adapters import DEVICES, MODELS
from .registry import DEFAULT_NAME


class _Versions(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, *_: object, **__: object
    ) -> None:
        from ..images import stock

        print(*stock.versions(), sep="\n")
        parser.exit()


def _add_check(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("patterns", nargs="*", metavar="PATTERN", help="part of a name, or a tag")
    option("--list", action="store_true", help="only list the chosen scenarios")
    option("--shard", metavar="I/N", default="1/1", help="the I-th of N equal parts")
    option("--jobs", metavar="N", default="1", help="scenarios at once (default 1)")
    option("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    option("--tap", type=Path, metavar="FILE", help="write TAP; - is standard output")
    option("--strict", action="store_true", help="a known fault that passes fails")
    option(
        "--scenarios",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with *.sh scenarios of your own",
    )


def _add_bench(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "--device",
        action="append",
        metavar="NAME[,NAME...]",
        help=f"of {', '.join(MODELS)} (default: all)",
    )
    option("--guest", choices=options.GUESTS, help="default: each device's own")
    option("--repeat", metavar="N", default="3", help="rounds of runs (default 3)")
    option("--json", type=Path, metavar="FILE", help="write every figure there")
    option("--charts", type=Path, metavar="DIR", help="also sweep sizes, and draw them")
    option("--scale", action="store_true", help="also many QPs and nodes, and idling")
    option("--starts", action="store_true", help="only what it costs to start nodes")
    for flag in options.BENCH_FLAGS:
        option(flag, help="as for 'run'")


def _add_kept(add: Callable[[str, str, str], argparse.ArgumentParser]) -> None:
    """The commands for a cluster that stays up."""
    up = add("up", "start a cluster, and leave it running", "--device irdma-gen2")
    options.add_arguments(up)

    execute = add("exec", "run a command on one node", "--node 2 -- ibv_devinfo")
    execute.add_argument(
        "--env", action="append", default=[], metavar="NAME[=VALUE]", help="a variable"
    )
    execute.add_argument("--timeout", type=float, metavar="SECONDS", help="its limit")
    execute.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND...")

    copy = add("cp", "copy a file or a folder to or from a node", "a.out node2:/tmp")
    copy.add_argument("paths", nargs=2, metavar="[nodeK:]PATH", help="from, and to")

    control = add("ctl", "do what hfi-sim-ctl does on a node", "--node 2 link down")
    control.add_argument("--adapter", metavar="N", help="default 0")
    control.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="COMMAND...",
        help="'help' lists them",
    )

    reload = add("reload", "swap a driver in a running cluster", "--module hfi1.ko")
    reload.add_argument("--module", action="append", required=True, metavar="FILE.ko")
    reload.add_argument("--node", metavar="K", help="default: all")

    add("ls", "list the clusters that are up", "")
    down = add("down", "stop a cluster, and give the verdict on it", "")
    for command in (execute, control):
        command.add_argument("--node", metavar="K", help="default 1")
    for command in (up, execute, copy, control, reload, down):
        command.add_argument(
            "--name",
            default=DEFAULT_NAME,
            help=f"the cluster's (default '{DEFAULT_NAME}')",
        )


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The whole command line's, and each command's."""
    parser = argparse.ArgumentParser(
        prog="hfi-sim",
        description="Run RDMA traffic between QEMU guests, with no card.",
        epilog="example: hfi-sim perftest ib_write_bw",
    )
    parser.add_argument(
        "--version",
        action=_Versions,
        nargs=0,
        help="show the versions of hfi-sim, QEMU, the kernels and rdma-core",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example: hfi-sim {name} {example}".rstrip(),
            allow_abbrev=False,
        )

    perftest = add(
        "perftest",
        "run a perftest program between two guests, and print its table",
        "--guest latest ib_send_lat -s 64",
    )
    perftest.add_argument("program", help="such as ib_write_bw")
    perftest.add_argument("arguments", nargs=argparse.REMAINDER, help="its own")

    run = add("run", "run a command on every node at once", "-- ibv_devinfo")
    run.add_argument(
        "--script",
        type=Path,
        action=options.Once,
        metavar="FILE",
        help="a file for bash",
    )
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND...")

    shell = add("shell", "open a shell on node 1", "--nodes 3")
    shell.add_argument("--name", help="in this cluster, which is up")
    shell.add_argument("--node", metavar="K", help="with --name, on this node")
    setup = add("setup", "build QEMU and the guests ahead of time", "--guest latest")
    suite = add(
        "check",
        "run the regression suite, and say what broke",
        "--kernel ../linux --device hfi1 --junit report.xml",
    )
    _add_check(suite)
    for command in (perftest, run, shell, setup, suite):
        options.add_arguments(command)

    _add_kept(add)
    _add_bench(
        add(
            "bench",
            "measure the devices, Soft-RoCE and bare UDP side by side",
            "--device hfi1,irdma-gen2 --json figures.json",
        )
    )
    add(
        "qemu",
        "become the QEMU that has our devices: qemu [--arch A] ARGUMENTS...",
        "-device hfi-sim,help",
    )
    add(
        "firmware",
        "write hfi1's stub firmware, for a guest image of your own",
        "rootfs/lib/firmware",
    ).add_argument("folder", type=Path, metavar="DIR")
    add(
        "kernel-config",
        "print the options that a kernel of your own needs",
        "--device hfi1 >../linux/kernel/configs/hfi-sim.config",
    ).add_argument("--device", type=str.lower, choices=DEVICES, default="hfi1")
    source = add("kernel-source", "unpack the source of a guest's kernel", "linux")
    module = add(
        "build-module",
        "build a driver's folder for an x86-64 guest's kernel, and print its .ko files",
        "linux/drivers/infiniband/hw/hfi1",
    )
    for command in (source, module):
        command.add_argument("--guest", choices=options.GUESTS, default="stable")
        command.add_argument("folder", type=Path, metavar="DIR")
    add(
        "graft", "add the devices to a QEMU source tree of your own", "../qemu"
    ).add_argument("tree", type=Path, metavar="DIR")
    add("doctor", "say what is missing or stale on this host, and how to fix it", "")
    clean = add("clean", "free the cache, with the logs of past runs", "--dry-run")
    clean.add_argument("--dry-run", action="store_true", help="only say what would go")
    return parser, commands.choices
