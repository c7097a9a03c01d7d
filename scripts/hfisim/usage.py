"""The commands and their options, for --help, the manual page and completion."""

import argparse
from pathlib import Path

from . import options, stock
from .bench import command as bench
from .check import command as check
from .devices import DEVICES


class _Versions(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, *_: object, **__: object
    ) -> None:
        print(*stock.versions(), sep="\n")
        parser.exit()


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
    setup = add("setup", "build QEMU and the guests ahead of time", "--guest latest")
    suite = add(
        "check",
        "run the regression suite, and say what broke",
        "--kernel ../linux --device hfi1 --junit report.xml",
    )
    check.add_arguments(suite)
    for command in (perftest, run, shell, setup, suite):
        options.add_arguments(command)

    bench.add_arguments(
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
