"""The launcher's command line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from . import build, firmware, jobs, launch, options, steps
from .architectures import ARCHITECTURES, HOST
from .errors import LauncherError, SetupError, UsageError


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
    for command in (perftest, run, shell, setup):
        options.add_arguments(command)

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
    return jobs.command(words) if words else jobs.script(arguments.script)


def _dispatch(words: Sequence[str]) -> None:
    # QEMU's arguments are not for argparse to judge.
    if words[:1] == ["qemu"] and words[1:] != ["--help"]:
        _become_qemu(words[1:])
    arguments = _parser().parse_args(words)
    if arguments.command == "firmware":
        firmware.write(arguments.folder)
        return
    chosen = options.resolve(arguments)
    if arguments.command == "setup":
        launch.prepare(chosen)
        steps.say("ready")
    else:
        launch.run(chosen, _job(arguments, len(chosen.nodes)))


def _exit_on_signal(number: int, _: FrameType | None) -> None:
    sys.exit(128 + number)


def main(words: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, _exit_on_signal)
    try:
        _dispatch(words)
    except LauncherError as error:
        steps.say(str(error))
        return error.status
    except OSError as error:
        steps.say(str(error))
        return SetupError.status
    except KeyboardInterrupt:
        steps.say("interrupted")
        return 128 + signal.SIGINT
    return 0
