"""The cache: folders keyed by their inputs, which appear whole or not at all."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from . import steps


def root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path = Path(base).absolute() / "hfi-sim"
    path.mkdir(parents=True, exist_ok=True)
    return path


def key(*inputs: str | Path) -> str:
    """Hash strings by value, and files and folders by content."""
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            digest.update(item.encode() + b"\0")
            continue
        for path in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if path.is_file():
                digest.update(bytes(path.relative_to(item)) + b"\0")
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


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
        steps.held_locks.append(file.fileno())
        try:
            yield
        finally:
            steps.held_locks.remove(file.fileno())


def entry(kind: str, entry_key: str, fill: Callable[[Path], None]) -> Path:
    """Return the folder for a key. On first use `fill` writes its content."""
    path = root() / kind / entry_key
    if not path.exists():
        with lock(kind):
            if not path.exists():
                partial = path.with_name("partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir(parents=True)
                fill(partial)
                partial.rename(path)
    # Marks the entry as recently used, for prune().
    os.utime(path)
    return path


def prune(folder: Path, keep: int) -> None:
    """Remove all but the most recently used entries of a folder."""
    entries = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)
    for path in entries[:-keep]:
        shutil.rmtree(path, ignore_errors=True)
