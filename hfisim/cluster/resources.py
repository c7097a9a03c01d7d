"""What a QEMU process holds of its host, apart from what follows from its guest."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

# These come and go with the guest's use of its disks and folders.
POOL_THREAD = "worker"
NEVER_WAITED = "\nvoluntary_ctxt_switches:\t0\n"


def _threads(process: Path) -> int:
    count = 0
    for task in (process / "task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            # A new thread has its maker's name, and takes its own before it waits.
            if NEVER_WAITED not in (task / "status").read_text():
                count += (task / "comm").read_text().strip() != POOL_THREAD
    return count


def _descriptors(process: Path, lent: Sequence[Path]) -> int:
    folders = [folder.resolve() for folder in lent]
    count = 0
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += not any(map(descriptor.readlink().is_relative_to, folders))
    return count


def measure(pid: int, lent: Sequence[Path]) -> dict[str, int]:
    """The guest opens files in the folders that it is lent, so they do not count."""
    process = Path(f"/proc/{pid}")
    return {
        "threads": _threads(process),
        "descriptors": _descriptors(process, lent),
    }
