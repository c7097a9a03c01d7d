"""The commands for a cluster that is up. They import little, so that they are quick."""

import argparse
import contextlib
import os
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

from .. import options, signals, steps
from ..errors import ClusterError, SetupError, UsageError
from . import registry, terminal

ON_A_NODE = re.compile(options.NODE_PREFIX.pattern + "(.*)", re.IGNORECASE | re.DOTALL)
# A supervisor's socket may close a moment before its lock is free.
DYING_SECONDS = 2
LISTING_SECONDS = 5


def answer_in(reply: registry.Message) -> Any:
    """This first passes on what the supervisor has said, and raises its error."""
    for line in reply.get("said", []):
        steps.say(line)
    if "error" in reply:
        error = ClusterError(reply["error"])
        error.status = reply["status"]
        raise error
    return reply["answer"]


class Request:
    def __init__(self, name: str, verb: str, **arguments: object) -> None:
        self._name = name
        self._channel = registry.connect(name)
        if verb == "about":
            self._channel.connection.settimeout(LISTING_SECONDS)
        self._last: registry.Message = {}
        self._send(verb=verb, **arguments)

    def _send(self, **message: object) -> bool:
        # The answer, or the lack of one, then tells why.
        with contextlib.suppress(ConnectionError):
            self._channel.send(**message)
            return True
        return False

    def write(self, data: bytes) -> bool:
        return self._send(input=data.decode("latin-1"))

    def close_input(self) -> None:
        self._send(input="")

    def resize(self, rows: int, columns: int) -> None:
        self._send(size=[rows, columns])

    def _lost(self) -> SetupError:
        deadline = time.monotonic() + DYING_SECONDS
        while time.monotonic() < deadline and self._name in registry.names():
            registry.raise_if_dead(self._name)
            time.sleep(0.05)
        return SetupError(f"the cluster '{self._name}' went down before it answered")

    def read(self) -> tuple[str, bytes] | None:
        if not (message := self._channel.receive()):
            raise self._lost()
        if "stream" in message:
            return message["stream"], message["data"].encode("latin-1")
        self._last = message
        return None

    def answer(self) -> Any:
        if not self._last:
            self.read()
        return answer_in(self._last)


def _execute(
    arguments: argparse.Namespace,
    words: list[str],
    env: dict[str, str],
    size: tuple[int, int] | None,
) -> int:
    options.check_timeout(arguments.timeout)
    request = Request(
        arguments.name,
        "exec",
        node=arguments.node or "1",
        words=words,
        env=env | dict(map(options.variable, arguments.env)),
        terminal=size,
        timeout=arguments.timeout,
    )
    try:
        terminal.converse(request, terminal.Keyboard(), on_terminal=bool(size))
    except BrokenPipeError:
        # As a local command would, when `head` has had enough.
        signals.die(signal.SIGPIPE)
    return int(request.answer())


def execute(arguments: argparse.Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise UsageError("exec takes -- COMMAND...")
    return _execute(arguments, words, {}, None)


def shell(arguments: argparse.Namespace) -> int:
    for flag in options.flags_set(arguments):
        if flag not in ("--env", "--timeout"):
            raise UsageError(
                f"{flag} is for 'hfi-sim up', and --name for one that is up"
            )
    return _execute(arguments, *terminal.shell(), terminal.size())


def copy(arguments: argparse.Namespace) -> None:
    source, target = (ON_A_NODE.fullmatch(text) for text in arguments.paths)
    if source and not target:
        verb, on_node, on_host = "copy-from", source, arguments.paths[1]
    elif target and not source:
        verb, on_node, on_host = "copy-to", target, arguments.paths[0]
    else:
        raise UsageError("cp: one of the two paths must begin with nodeK:")
    if not on_host:
        raise UsageError("cp: the path on the host is empty")
    if on_host.endswith("/") and not os.path.isdir(on_host):
        raise UsageError(f"cp: {on_host} is not a folder")
    # Such as /dev/stdin, which would be the supervisor's.
    if Path(on_host).absolute().parts[1:2] in (("dev",), ("proc",)) and not (
        on_host.startswith("/dev/shm/")
    ):
        raise UsageError(f"cp: for {on_host}, use 'hfi-sim exec' with cat")
    paths = {"on_node": on_node[2] or ".", "on_host": str(Path(on_host).absolute())}
    Request(arguments.name, verb, node=on_node[1], **paths).answer()


def control(arguments: argparse.Namespace) -> int:
    words = ["--adapter", arguments.adapter] if arguments.adapter else []
    request = Request(
        arguments.name,
        "ctl",
        node=arguments.node or "1",
        words=words + arguments.words,
    )
    status, text = request.answer()
    for line in text.splitlines():
        print(line, file=sys.stderr if status else sys.stdout)
    return int(status)


def reload(arguments: argparse.Namespace) -> None:
    modules = []
    for text in arguments.module:
        match = ON_A_NODE.fullmatch(text)
        path = options.existing("--module", match[2] if match else text)
        modules.append((match[1] if match else arguments.node, str(path)))
    Request(arguments.name, "reload", modules=modules).answer()


def down(arguments: argparse.Namespace) -> None:
    Request(arguments.name, "down").answer()


def list_clusters() -> None:
    rows = []
    for name in registry.names():
        try:
            about = Request(name, "about").answer()
        except UsageError:
            continue
        except TimeoutError:
            steps.say(f"the cluster '{name}' does not answer")
            continue
        except ClusterError as error:
            steps.say(str(error))
            continue
        rows.append([name, *map(str, about)])
    if not rows:
        return
    rows.insert(0, ["NAME", "PID", "DEVICE", "NODES", "LOGS"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
