"""Saves and loads a machine's state, without the RAM, which is a file of its own."""

import asyncio
from pathlib import Path

from .qmp import Qmp, QmpError

POLLING_SECONDS = 0.005
LONGEST_SECONDS = 300


async def _migrate(monitor: Qmp, command: str, path: str | Path) -> None:
    without_ram = [{"capability": "x-ignore-shared", "state": True}]
    monitor.send("migrate-set-capabilities", capabilities=without_ram)
    file = {"transport": "file", "filename": str(path), "offset": 0}
    await monitor.wait_for(command, channels=[{"channel-type": "main", "addr": file}])
    while True:
        progress = await monitor.wait_for("query-migrate")
        if progress.get("status") == "completed":
            return
        if progress.get("status") == "failed":
            raise QmpError(progress.get("error-desc", "it failed"))
        await asyncio.sleep(POLLING_SECONDS)


async def save(monitor: Qmp, path: Path) -> None:
    await monitor.execute("stop")
    try:
        await asyncio.wait_for(_migrate(monitor, "migrate", path), LONGEST_SECONDS)
    except TimeoutError as error:
        raise QmpError(f"QEMU took more than {LONGEST_SECONDS} s") from error


async def load(monitor: Qmp, path: str) -> None:
    """The limit on a node's boot bounds the wait."""
    await _migrate(monitor, "migrate-incoming", path)
