"""The cache: folders keyed by their inputs, which appear whole or not at all."""

import contextlib
import contextvars
import fcntl
import functools
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from .. import folders, steps
from ..errors import SetupError

# QEMU's configure refuses spaces and colons. The rest end a word or a value for
# the linker's -Wl, for apt, or in the scripts that configure writes.
UNFIT_IN_PATH = re.compile(r"""[\s:,'"`$\\;&|<>()#*?\[\]]""")


class AbsentError(Exception):
    """Within looking(), an entry is not there."""


_only_looking = contextvars.ContextVar("only_looking", default=False)
_kept: set[Path] = set()


@functools.cache
def _use(path: Path) -> None:
    """The lock lasts until we exit, and keeps `clean` away."""
    path.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH)


def root() -> Path:
    path = folders.cache()
    _use(path)
    return path


@contextlib.contextmanager
def looking() -> Iterator[None]:
    """Prepare nothing, and write nothing. The first absent entry ends the block."""
    token = _only_looking.set(True)
    try:
        with contextlib.suppress(AbsentError):
            yield
    finally:
        _only_looking.reset(token)


def key(*inputs: str | Path) -> str:
    """Hash strings by value, and files and folders by content."""
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            digest.update(os.fsencode(item) + b"\0")
            continue
        for path in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if path.is_file():
                digest.update(bytes(path.relative_to(item)) + b"\0")
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def stamp(path: Path) -> str:
    """Changes with a file that is too large to hash for each run."""
    status = path.stat()
    return f"{path} {status.st_size} {status.st_mtime_ns}"


@contextlib.contextmanager
def lock(name: str) -> Iterator[None]:
    folder = root() / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            steps.say(f"waiting for another hfi-sim, which is preparing '{name}'")
            fcntl.flock(file, fcntl.LOCK_EX)
        token = steps.held_locks.set((*steps.held_locks.get(), file.fileno()))
        try:
            yield
        finally:
            steps.held_locks.reset(token)


def require_plain_path() -> None:
    if unfit := UNFIT_IN_PATH.search(str(folders.cache())):
        raise SetupError(
            f"QEMU cannot be built in {folders.cache()}, because of the {unfit[0]!r} "
            "in that path: set XDG_CACHE_HOME to a folder with a plainer one"
        )


@contextlib.contextmanager
def filling(path: Path) -> Iterator[Path]:
    """A folder that becomes the entry if the block succeeds. It needs the lock."""
    partial = path.with_name("partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        with folders.writing(root(), "XDG_CACHE_HOME"):
            partial.mkdir(parents=True)
            yield partial
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _keep(path: Path) -> bool:
    """Lock an entry against prune() until we exit. False if it is not there."""
    if path in _kept and path.exists():
        return True
    try:
        handle = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    fcntl.flock(handle, fcntl.LOCK_SH)
    # It may have been pruned while we waited.
    with contextlib.suppress(FileNotFoundError):
        if os.path.samestat(os.fstat(handle), path.stat()):
            _kept.add(path)
            return True
    os.close(handle)
    return False


def entry(kind: str, entry_key: str, fill: Callable[[Path], None]) -> Path:
    """Return the folder for a key. On first use `fill` writes its content."""
    if _only_looking.get():
        if not os.path.exists(path := folders.cache() / kind / entry_key):
            raise AbsentError
        return path
    path = root() / kind / entry_key
    while not _keep(path):
        with lock(kind):
            if not path.exists():
                require_plain_path()
                with filling(path) as partial:
                    fill(partial)
    # Marks the entry as recently used, for prune().
    os.utime(path)
    return path


def remove(path: Path) -> None:
    """Unless it is in use."""
    # Renamed first, so that a kill leaves no half of an entry under its key.
    with contextlib.suppress(OSError), folders.claimed(path, fcntl.LOCK_NB):
        shutil.rmtree(path.rename(path.with_suffix(".removed")))


def by_last_use(folder: Path) -> list[Path]:
    used = {}
    # Another launcher may be pruning too.
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            used[path] = path.stat().st_mtime
    return sorted(used, key=used.__getitem__)


def prune(folder: Path, keep: int) -> None:
    """Remove all but the most recently used entries of a folder, and those in use."""
    for path in by_last_use(folder)[:-keep]:
        remove(path)
