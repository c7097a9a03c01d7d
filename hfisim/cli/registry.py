"""Where the clusters that stay up are found, and how their supervisors are spoken to.

Each has a folder in the cache that only its owner can enter. The supervisor holds a
lock on it, so one that nobody has locked is a dead cluster's.
"""

import contextlib
import fcntl
import json
import os
import re
import socket
import struct
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import folders
from ..errors import SetupError, UsageError

DEFAULT_NAME = "default"
SOCKET, OUTPUT = "socket", "output"
LONGEST_MESSAGE = 16 << 20

Message = dict[str, Any]


class DeadError(SetupError):
    pass


def _top() -> Path:
    return folders.cache() / "clusters"


def _folder(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise UsageError(
            f"--name: {name!r} is not up to 64 letters, digits, '_', '.' and '-'"
        )
    return _top() / name


def names() -> list[str]:
    return sorted(path.name for path in _top().glob("*"))


def _remove(folder: Path) -> None:
    for name in (SOCKET, OUTPUT):
        (folder / name).unlink(missing_ok=True)
    folder.rmdir()


def _clear_if_dead(name: str) -> None:
    """Raises DeadError if it was. It needs the lock on all names."""
    folder = _folder(name)
    with (
        contextlib.suppress(BlockingIOError, FileNotFoundError),
        folders.claimed(folder, fcntl.LOCK_NB),
    ):
        logs = ""
        if (folder / OUTPUT).is_symlink():
            logs = f"; its logs are in {(folder / OUTPUT).readlink()}"
        _remove(folder)
        folders.remove_abandoned()
        raise DeadError(f"the cluster '{name}' has died, and is now cleared{logs}")


class Entry:
    """A name, held by this process and by those that it forks."""

    def __init__(self, name: str) -> None:
        self._folder = _folder(name)
        self.died_before = ""
        _top().mkdir(parents=True, exist_ok=True)
        with folders.claimed(_top()):
            try:
                _clear_if_dead(name)
            except DeadError as error:
                self.died_before = str(error)
            try:
                self._folder.mkdir(0o700)
            except FileExistsError as error:
                raise UsageError(
                    f"the cluster '{name}' is already up: take it down, or choose "
                    "another --name"
                ) from error
            self._handle = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(self._handle, fcntl.LOCK_EX)

    def listen(self, output: Path) -> socket.socket:
        (self._folder / OUTPUT).symlink_to(output)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(_short_path(self._handle))
        listener.listen(socket.SOMAXCONN)
        return listener

    def remove(self) -> None:
        with folders.claimed(_top()), contextlib.suppress(FileNotFoundError):
            # Another may have taken the name since we gave it up.
            if os.path.samestat(os.fstat(self._handle), self._folder.stat()):
                _remove(self._folder)


def _short_path(folder: int) -> str:
    """The cache's own may be too long for a socket."""
    return f"/proc/self/fd/{folder}/{SOCKET}"


def is_ours(connection: socket.socket) -> bool:
    form = struct.Struct("iII")
    option = socket.SOL_SOCKET, socket.SO_PEERCRED, form.size
    _, user, _ = form.unpack(connection.getsockopt(*option))
    return bool(user == os.geteuid())


class Channel:
    """Lines of JSON. Bytes travel as Latin-1 text."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._reader = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, **message: object) -> None:
        with self._sending:
            self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message | None:
        """None once the other end has gone."""
        with contextlib.suppress(ConnectionError):
            if (line := self._reader.readline(LONGEST_MESSAGE)).endswith(b"\n"):
                return dict(json.loads(line))
        return None


def raise_if_dead(name: str) -> None:
    with contextlib.suppress(FileNotFoundError), folders.claimed(_top()):
        _clear_if_dead(name)


@contextlib.contextmanager
def _entered(name: str) -> Iterator[int]:
    try:
        handle = os.open(_folder(name), os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError as error:
        others = ", ".join(names())
        hint = f"these are: {others}" if others else "'hfi-sim up' starts one"
        raise UsageError(f"no cluster '{name}' is up; {hint}") from error
    except PermissionError as error:
        raise SetupError(f"the cluster '{name}' is another user's") from error
    try:
        yield handle
    finally:
        os.close(handle)


def connect(name: str) -> Channel:
    connection = socket.socket(socket.AF_UNIX)
    with _entered(name) as folder:
        try:
            connection.connect(_short_path(folder))
        except (FileNotFoundError, ConnectionRefusedError) as error:
            raise_if_dead(name)
            raise SetupError(f"the cluster '{name}' is starting or stopping") from error
    if not is_ours(connection):
        raise SetupError(f"the cluster '{name}' is another user's")
    return Channel(connection)
