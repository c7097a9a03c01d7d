"""`hfi-sim clean`: empties the cache."""

import fcntl
import os
import shutil
from pathlib import Path

from .. import folders
from ..errors import SetupError
from ..images import host


def size(path: Path) -> str:
    return host.output(["du", "--summarize", "--human-readable", path]).split()[0]


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    # Renamed first, so that a kill leaves no half of an entry under its key.
    doomed = path.rename(path.with_name(f"removed-{os.getpid()}"))
    # Packages bring folders that their owner cannot write to.
    host.output(["chmod", "-R", "u+rwX", doomed])
    shutil.rmtree(doomed)


def run(dry_run: bool) -> None:
    cache = folders.cache()
    if not cache.exists() or not any(cache.iterdir()):
        print(f"{cache} is empty")
        return
    if not dry_run:
        try:
            fcntl.flock(os.open(cache, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise SetupError(
                f"another hfi-sim is using {cache}: let it end, and try again"
            ) from error
    total = size(cache)
    for path in sorted(cache.iterdir()):
        print(f"{size(path):>6}  {path.name}")
        if not dry_run:
            _remove(path)
    print(f"{'would free' if dry_run else 'freed'} {total} in {cache}")
