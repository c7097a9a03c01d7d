"""Where the launcher writes, and what it says when there is no room."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .errors import ClusterError, SetupError, describe

PREFIX = "hfi-sim-"
# Tells our folders from any that a user has named alike.
MARK = ".hfi-sim-temporary"
# What a Unix socket's 107 bytes leave, after our folder and the socket's name.
LONGEST_TMPDIR = 75
# A write that fails may leave a little.
NEARLY_FULL_BYTES = 1 << 20


def cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return (Path(base) / "hfi-sim").resolve()


def _has_room(folder: Path, size: int) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return True
    # Some file systems count no blocks, or no files. Root may use the reserve.
    blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    return (not disk.f_blocks or blocks * disk.f_frsize >= size) and (
        not disk.f_files or disk.f_favail > 0
    )


def require_room(folder: Path) -> None:
    """For after a run: QEMU drops what it cannot write, a kernel's report too."""
    if not _has_room(folder, 1):
        raise SetupError("the logs are cut short, so the run cannot be judged")


@contextlib.contextmanager
def writing(folder: Path, setting: str) -> Iterator[None]:
    """Name a full disk beside a failure, whose own words seldom do."""
    try:
        yield
    except (OSError, ClusterError) as error:
        advice = f"The disk of {folder} is full: make room, or change {setting}"
        if advice in str(error) or _has_room(folder, NEARLY_FULL_BYTES):
            raise
        raise SetupError(f"{describe(error)}\n{advice}".lstrip()) from error


@contextlib.contextmanager
def claimed(folder: Path, flags: int = 0) -> Iterator[None]:
    """With LOCK_NB, raises BlockingIOError if another launcher has the folder."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(handle)


def _temporary_parent() -> Path:
    parent = Path(tempfile.gettempdir())
    return parent if len(bytes(parent)) <= LONGEST_TMPDIR else Path("/tmp")


def remove_abandoned() -> None:
    for folder in _temporary_parent().glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            if (folder / MARK).stat().st_uid == os.geteuid():
                with claimed(folder, fcntl.LOCK_NB):
                    shutil.rmtree(folder)


@contextlib.contextmanager
def temporary() -> Iterator[Path]:
    """A folder for sockets too. If its launcher is killed, the next removes it."""
    parent = _temporary_parent()
    remove_abandoned()
    with contextlib.ExitStack() as stack, writing(parent, "TMPDIR"):
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        stack.enter_context(claimed(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        (folder / MARK).touch()
        yield folder
