"""What the nodes run: a bash script, the same on each."""

import codecs
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import UsageError


@dataclass(frozen=True)
class Job:
    script: bytes
    # Whether only one node writes standard output, which then needs no prefix.
    one_voice: bool = False
    interactive: bool = False


def command(words: Sequence[str]) -> Job:
    return Job(os.fsencode(f"exec -- {shlex.join(words)}\n"))


def script(path: Path) -> Job:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    if b"\0" in text:
        raise UsageError(f"{path} is UTF-16 or binary; save it as UTF-8")
    return Job(b"\n".join(text.removeprefix(codecs.BOM_UTF8).splitlines()) + b"\n")


def perftest(words: Sequence[str]) -> Job:
    return Job(command(["hfi-sim-pair", *words]).script, one_voice=True)


def shell() -> Job:
    return Job(command(["/run/hfi-sim/guest/shell"]).script, interactive=True)
