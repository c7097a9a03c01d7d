"""What a QEMU process holds of its host, apart from what follows from its guest."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

MAPPING = re.compile(
    r"^Anonymous: +(\d+) kB$.*?^Swap: +(\d+) kB$.*?^VmFlags:(.*?)$", re.M | re.S
)
# QEMU keeps guest RAM from its children, and TCG's code buffer is executable.
GUESTS_FLAGS = {"dc", "ex"}
# These come and go with the guest's use of its disks and folders.
POOL_THREAD = "worker"


def _memory_kib(process: Path) -> int:
    return sum(
        int(resident) + int(swapped)
        for resident, swapped, flags in MAPPING.findall(
            (process / "smaps").read_text(errors="replace")
        )
        if GUESTS_FLAGS.isdisjoint(flags.split())
    )


def _threads(process: Path) -> int:
    count = 0
    for task in (process / "task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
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
        "memory-kib": _memory_kib(process),
        "threads": _threads(process),
        "descriptors": _descriptors(process, lent),
    }
