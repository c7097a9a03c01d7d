"""What the nodes run: a bash script, the same on each."""

import codecs
import contextlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import steps
from ..errors import UsageError


@dataclass(frozen=True)
class Job:
    script: bytes
    # Whether only one node writes standard output, which then needs no prefix.
    one_voice: bool = False


def command(words: Sequence[str]) -> Job:
    return Job(os.fsencode(f"exec -- {shlex.join(words)}\n"))


def script(path: Path) -> Job:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    if b"\0" in text:
        raise UsageError(f"{path} is UTF-16 or binary; save it as UTF-8")
    text = text.removeprefix(codecs.BOM_UTF8)
    # Among newlines, a carriage return in the middle of a line is meant.
    lines = re.split(rb"\r*\n" if b"\n" in text else rb"\r", text.rstrip(b"\r\n"))
    return Job(b"\n".join(lines) + b"\n")


def warn_of_shared_script(words: Sequence[str], share: Path) -> None:
    """The guest reads such a file as it is, and its errors do not name the cause."""
    by_shell = Path(words[0]).name in ("bash", "sh")
    name = next((word for word in words[by_shell:] if word[:1] != "-"), "")
    path = share / name.removeprefix("/share/")
    if not (by_shell or "/" in name) or not path.is_relative_to(share):
        return
    with contextlib.suppress(OSError):
        if not path.is_file():
            return
        with path.open("rb") as file:
            first = file.readline(4096)
        if first.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE)):
            flaw = "a byte order mark"
        elif first.endswith(b"\r\n") and b"\0" not in first:
            flaw = "CRLF line endings"
        else:
            return
        steps.say(
            f"{path} has {flaw}, which Linux takes as part of the script: save it as "
            "plain UTF-8 with LF, or give it to --script"
        )


def perftest(words: Sequence[str]) -> Job:
    return Job(command(["hfi-sim-pair", *words]).script, one_voice=True)
