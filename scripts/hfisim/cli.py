"""The launcher's command line."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from . import (
    build,
    driver_build,
    firmware,
    jobs,
    kernel_config,
    launch,
    options,
    signals,
    steps,
)
from .architectures import ARCHITECTURES, HOST
from .bench import command as bench
from .check import command as check
from .devices import DEVICES
from .errors import LauncherError, SetupError, UsageError, describe


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hfi-sim",
        description="Run RDMA traffic between QEMU guests, with no card.",
        epilog="example: hfi-sim perftest ib_write_bw",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example: hfi-sim {name} {example}",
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
    run.add_argument("--script", type=Path, metavar="FILE", help="a file for bash")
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
    return parser


def _become_qemu(arguments: Sequence[str]) -> None:
    architecture = HOST
    if arguments[:1] == ["--arch"]:
        if "".join(arguments[1:2]) not in ARCHITECTURES:
            raise UsageError(f"--arch: expected {' or '.join(ARCHITECTURES)}")
        architecture, arguments = ARCHITECTURES[arguments[1]], arguments[2:]
    products = build.products(architecture)
    os.execv(products.qemu, [str(products.qemu), "-L", str(products.bios), *arguments])


def _job(arguments: argparse.Namespace, nodes: int) -> jobs.Job:
    if arguments.command == "shell":
        return jobs.shell()
    if arguments.command == "perftest":
        if nodes < 2:
            raise UsageError("perftest needs two nodes")
        return jobs.perftest([arguments.program, *arguments.arguments])
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if bool(words) == bool(arguments.script):
        raise UsageError("run takes either -- COMMAND... or --script FILE")
    if words and arguments.share:
        jobs.warn_of_shared_script(words, arguments.share)
    return jobs.command(words) if words else jobs.script(arguments.script)


def _dispatch(words: Sequence[str]) -> None:
    # QEMU's arguments are not for argparse to judge.
    if words[:1] == ["qemu"] and words[1:] != ["--help"]:
        _become_qemu(words[1:])
    parser = _parser()
    arguments, rest = parser.parse_known_args(words)
    # argparse takes only the first run of patterns, and options may part them.
    if rest and (arguments.command != "check" or any(w[:1] == "-" for w in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    match arguments.command:
        case "firmware":
            firmware.write(arguments.folder)
        case "kernel-config":
            print(kernel_config.recommended(DEVICES[arguments.device]), end="")
        case "kernel-source":
            driver_build.write_source(arguments.guest, arguments.folder)
        case "build-module":
            print(
                *driver_build.build_module(arguments.guest, arguments.folder), sep="\n"
            )
        case "bench":
            bench.run(arguments)
        case "check":
            arguments.patterns += rest
            check.run(arguments)
        case "setup":
            launch.prepare(options.resolve(arguments))
            steps.say("ready")
        case _:
            chosen = options.resolve(arguments)
            launch.run(chosen, _job(arguments, len(chosen.nodes)))


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Or Python would try again as it exits, and complain in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise SetupError(f"standard output: {error.strerror}") from error


def _status(words: Sequence[str]) -> int:
    try:
        try:
            _dispatch(words)
        finally:
            _flush()
    except LauncherError as error:
        if error.args:
            steps.say(str(error))
        return error.status
    except OSError as error:
        steps.say(describe(error))
        return SetupError.status
    return 0


def main(words: Sequence[str]) -> int:
    signals.install()
    try:
        status = _status(words)
    except signals.Interrupted:
        status = SetupError.status
    # Also when unwinding failed in its turn, as it does on a closed terminal.
    if number := signals.received():
        steps.say(signals.ENDINGS[number])
        signals.die(number)
    return status
