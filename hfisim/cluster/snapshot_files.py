"""Snapshots in the cache. One that is not exactly as it was written is never opened."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ..images import cache

KIND = "snapshots"
MOST_BYTES = 4 << 30
RAM, STATE, RECORDS, CONSOLE = FILES = ("ram", "state", "records", "console")
SEAL = "seal.json"


@dataclass(frozen=True)
class Snapshot:
    """Its files are open, so it lasts even if the cache lets go of it."""

    ram: BinaryIO
    state: BinaryIO
    # What the agent said of the kernel before the save, and what the console did.
    records: bytes
    console: bytes

    @property
    def descriptors(self) -> list[int]:
        return [self.ram.fileno(), self.state.fileno()]

    @property
    def ram_path(self) -> str:
        """For a child that has our descriptors."""
        return f"/proc/self/fd/{self.ram.fileno()}"

    @property
    def state_path(self) -> str:
        return f"/proc/self/fd/{self.state.fileno()}"

    def close(self) -> None:
        self.ram.close()
        self.state.close()


def place(key: str) -> Path:
    return cache.root() / KIND / key


def _identity(file: BinaryIO) -> list[int]:
    """Hashing would take as long as the rest of a start. Any write moves ctime."""
    status = os.fstat(file.fileno())
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def seal(folder: Path, key: str) -> None:
    sealed: dict[str, object] = {"key": key}
    for name in FILES:
        with (folder / name).open("rb") as file:
            # Or a power cut could leave a whole seal on half of the data.
            os.fsync(file.fileno())
            sealed[name] = _identity(file)
    (folder / SEAL).write_text(json.dumps(sealed))


def open_sealed(folder: Path, key: str) -> Snapshot | None:
    with contextlib.ExitStack() as stack, contextlib.suppress(OSError, ValueError):
        sealed = json.loads((folder / SEAL).read_bytes())
        files = {
            name: stack.enter_context((folder / name).open("rb")) for name in FILES
        }
        if sealed != {"key": key} | {name: _identity(f) for name, f in files.items()}:
            return None
        # Marks it as recently used.
        os.utime(folder)
        with files[RECORDS] as records, files[CONSOLE] as console:
            logs = records.read(), console.read()
        stack.pop_all()
        return Snapshot(files[RAM], files[STATE], *logs)
    return None


def prune() -> None:
    """It needs the lock. The newest stays, whatever its size."""
    total = 0
    for place_in_line, folder in enumerate(
        cache.by_last_use(cache.root() / KIND)[::-1]
    ):
        total += sum(path.stat().st_blocks * 512 for path in folder.glob("*"))
        if total > MOST_BYTES and place_in_line:
            cache.remove(folder)
