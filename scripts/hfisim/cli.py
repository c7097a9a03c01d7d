"""Runs the command that was asked for, and gives its exit status."""

import argparse
import os
import sys
from collections.abc import Sequence

from . import (
    CHECKOUT,
    build,
    clean,
    doctor,
    driver_build,
    firmware,
    jobs,
    kernel_config,
    launch,
    options,
    signals,
    steps,
    usage,
)
from .architectures import ARCHITECTURES, HOST
from .bench import command as bench
from .check import command as check
from .devices import DEVICES
from .errors import LauncherError, SetupError, UsageError, describe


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
    parser, _ = usage.parsers()
    arguments, rest = parser.parse_known_args(words)
    # argparse takes only the first run of patterns, and options may part them.
    if rest and (arguments.command != "check" or any(w[:1] == "-" for w in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    match arguments.command:
        case "clean":
            clean.run(arguments.dry_run)
        case "doctor":
            doctor.run()
        case "graft":
            script = CHECKOUT / "scripts/graft"
            os.execv(sys.executable, [sys.executable, script, "--", arguments.tree])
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
