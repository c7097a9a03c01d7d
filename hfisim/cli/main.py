"""Runs the command that was asked for, and gives its exit status.

Each command's module is imported only for it, since `exec` has to start quickly.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import signals, steps
from ..errors import SetupError
from . import client, usage


def _use_a_cluster(arguments: argparse.Namespace) -> int | None:
    match arguments.command:
        case "exec":
            return client.execute(arguments)
        case "shell":
            return client.shell(arguments)
        case "ctl":
            return client.control(arguments)
        case "cp":
            client.copy(arguments)
        case "reload":
            client.reload(arguments)
        case "ls":
            client.list_clusters()
        case "down":
            client.down(arguments)
    return None


def _dispatch(words: Sequence[str]) -> int | None:
    # QEMU's arguments are not for argparse to judge.
    if words[:1] == ["qemu"] and words[1:] != ["--help"]:
        from . import tools

        tools.become_qemu(words[1:])
    parser, _ = usage.parsers()
    arguments, rest = parser.parse_known_args(words)
    # argparse takes only the first run of patterns, and options may part them.
    if rest and (arguments.command != "check" or any(w[:1] == "-" for w in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    match arguments.command:
        case "exec" | "ctl" | "cp" | "reload" | "ls" | "down":
            return _use_a_cluster(arguments)
        case "shell" if arguments.name is not None:
            return _use_a_cluster(arguments)
        case "run" | "perftest" | "shell" | "setup":
            from . import run

            (run.setup if arguments.command == "setup" else run.run)(arguments)
        case "up":
            from . import up

            up.up(arguments)
        case "check":
            from ..check import command as check

            arguments.patterns += rest
            check.run(arguments)
        case "bench":
            from ..bench import command as bench

            bench.run(arguments)
        case _:
            from . import tools

            tools.run(arguments)
    return None


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Or Python would try again as it exits, and complain in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise SetupError(f"standard output: {error.strerror}") from error


def _run_command() -> int:
    try:
        return _dispatch(sys.argv[1:]) or 0
    finally:
        _flush()


def main() -> NoReturn:
    signals.install()
    # Or a file of ours would take its number, and be read as a command's input.
    if sys.stdin is None:
        os.open(os.devnull, os.O_RDONLY)
    try:
        status = steps.exit_status(_run_command)
    except signals.Interrupted:
        status = SetupError.status
    # Also when unwinding failed in its turn, as it does on a closed terminal.
    if number := signals.received():
        steps.say(signals.ENDINGS[number])
        signals.die(number)
    sys.exit(status)
