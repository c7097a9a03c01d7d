"""Copies a file or a folder to or from a node, as `cp -RL` would."""

import contextlib
import io
import os
import shutil
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import CommandError, JobError, UsageError
from .process import Process

Start = Callable[[Sequence[str]], Process]

# Their arguments are the path on the node, and then the source's name and its mode.
INTO_FOLDER = 'target=$1; [ ! -d "$target" ] || target=$target/$2; '
TAKE_FILE = INTO_FOLDER + (
    '[ -e "$target" ] || { : >"$target" && chmod "$3" -- "$target"; } && cat >"$target"'
)
TAKE_FOLDER = INTO_FOLDER + (
    'mkdir -p -- "$target" && cd -- "$target" && exec tar -x --no-same-owner'
)
# Its first byte tells a folder from a file, and a program from both.
GIVE = """
ls -dL -- "$1" >/dev/null || exit
if [ -d "$1" ]; then
    printf d; cd -- "$1" && exec tar -c --dereference --hard-dereference .
else
    if [ -x "$1" ]; then printf x; else printf f; fi; exec cat -- "$1"
fi
"""
MOST_COMPLAINT = 4000


class _Pipe(io.RawIOBase):
    """A streamed command's input and its standard output, as a file."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._unread = self._complaint = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and (chunk := self._process.read()):
            if chunk[0] == "stdout":
                self._unread = chunk[1]
            else:
                self._complaint = (self._complaint + chunk[1])[:MOST_COMPLAINT]
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def write(self, data: Any) -> int:
        if not self._process.write(data):
            raise BrokenPipeError
        return len(data)

    def finish(self, what: str) -> None:
        while self.read(io.DEFAULT_BUFFER_SIZE):
            pass
        result = self._process.wait()
        if result.status:
            said = self._complaint.decode(errors="replace").strip()
            raise CommandError(f"{result.node}: cannot copy {what}: {said}")


def _name(path: Path | PurePosixPath) -> str:
    return "." if path.name in ("", "..") else path.name


def to_node(start: Start, source: Path, target: str) -> None:
    if not source.exists():
        raise UsageError(f"'{source}' does not exist")
    mode = f"{source.stat().st_mode & 0o777:o}"
    script = TAKE_FOLDER if source.is_dir() else TAKE_FILE
    process = start(["sh", "-c", script, "cp", target, _name(source), mode])
    pipe: Any = _Pipe(process)
    try:
        # The command then says why it took no more.
        with contextlib.suppress(BrokenPipeError):
            if source.is_dir():
                with tarfile.open(
                    mode="w|", fileobj=pipe, bufsize=1 << 18, dereference=True
                ) as tar:
                    tar.add(source, ".")
            else:
                with source.open("rb") as file:
                    shutil.copyfileobj(file, pipe)
            process.close_input()
        pipe.finish(f"to {target}")
    finally:
        process.kill()


def _write(stream: Any, path: Path, executable: bool) -> None:
    def create(name: str, flags: int) -> int:
        return os.open(name, flags, 0o777 if executable else 0o666)

    with open(path, "wb", opener=create) as file:
        shutil.copyfileobj(stream, file)


def unpack(stream: Any, target: Path) -> None:
    """The guest wrote the archive, so it gets plain files and folders, and inside."""
    with tarfile.open(mode="r|", fileobj=stream) as tar:
        for member in tar:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise JobError(
                    f"the node sent a file outside its folder: {str(name)!a}"
                )
            if member.isdir():
                (target / name).mkdir(exist_ok=True)
            elif member.isreg():
                executable = bool(member.mode & 0o100)
                _write(tar.extractfile(member), target / name, executable)
            else:
                raise JobError(f"{str(name)!a} is neither a file nor a folder")


def from_node(start: Start, source: str, target: Path) -> None:
    if target.is_dir():
        target /= _name(PurePosixPath(source))
    process = start(["sh", "-c", GIVE, "cp", source])
    pipe = _Pipe(process)
    try:
        kind = pipe.read(1)
        if kind == b"d":
            unpack(io.BufferedReader(pipe), target)
        elif kind:
            _write(pipe, target, executable=kind == b"x")
        pipe.finish(source)
    except tarfile.TarError as error:
        pipe.finish(source)
        raise JobError(f"cannot copy {source}: {error}") from error
    finally:
        process.kill()
