"""What a maintainer would ask for first, of nodes on which something has failed."""

import asyncio
import contextlib
import re
import time
from collections.abc import Sequence

from ..verdict.outcome import section
from . import counters
from .agent import MOST_OUTPUT
from .bringup import LIBEXEC
from .qmp import QmpError
from .supervisor import Supervisor
from .vm import Vm

ASKING_SECONDS = 5
COPYING_SECONDS = 60
RESOURCES = "rdma link; rdma resource; rdma resource show qp; rdma resource show cm_id"
CORES = "/var/crash"
MOST_CORES = 4
# Of the summary. The files have everything.
NODES_SHOWN, LINES_SHOWN, FRAMES_SHOWN, COLUMNS = 4, 8, 4, 200


async def _ask(node: Vm, seconds: float, *words: str) -> bytes | None:
    with contextlib.suppress(TimeoutError):
        if node.can_answer and not node.boot.is_broken:
            return (await asyncio.wait_for(node.agent.capture(*words), seconds)).stdout
    return None


async def _lines(node: Vm, seconds: float, *words: str) -> list[str]:
    if (printed := await _ask(node, seconds, *words)) is None:
        return ["(the guest does not answer)"]
    text = printed.decode(errors="replace")
    return [line.rstrip() for line in text.splitlines()]


async def _save_cores(node: Vm, patience: float) -> list[str]:
    listing = await _ask(node, ASKING_SECONDS * patience, "ls", "-t", CORES) or b""
    saved = []
    for name in listing.decode(errors="replace").splitlines()[:MOST_CORES]:
        seconds = COPYING_SECONDS * patience
        packed = await _ask(node, seconds, "gzip", "-1", "-c", f"{CORES}/{name}")
        if not packed or len(packed) == MOST_OUTPUT:
            saved.append(f"{name!a} is too large to copy")
            continue
        plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:64]
        path = node.machine.setting.output / f"{node.name}.core.{plain}.gz"
        path.write_bytes(packed)
        saved.append(str(path))
    return saved


async def _last_drops(node: Vm, seconds: float) -> list[str]:
    with contextlib.suppress(QmpError, TimeoutError):
        return await asyncio.wait_for(counters.last_drops(node), seconds)
    return []


def _without_deep_frames(processes: Sequence[str]) -> list[str]:
    kept, depth = [], 0
    for line in processes:
        depth = depth + 1 if line.startswith(" ") else 0
        if not depth:
            kept.append(line[: COLUMNS // 2])
        elif kept and depth <= FRAMES_SHOWN:
            kept[-1] += (", in " if depth == 1 else " < ") + line.strip().split("+")[0]
    return kept


async def _diagnose(node: Vm, patience: float) -> list[str]:
    seconds, name = ASKING_SECONDS * patience, node.name
    drops = await _last_drops(node, seconds)
    node.model_log.read()
    stopped = list(node.model_log.stopped_qps)
    processes = await _lines(node, seconds, f"{LIBEXEC}/processes")
    parts = {
        f"{name}'s processes": processes,
        f"{name}'s RDMA resources": await _lines(node, seconds, "sh", "-c", RESOURCES),
        f"QPs that {name}'s adapters stopped": stopped,
        f"the last packets that {name} dropped": drops,
        f"{name}'s core dumps": await _save_cores(node, patience),
    }
    whole = [line for title, lines in parts.items() for line in section(title, lines)]
    path = node.machine.setting.output / f"{name}.diagnosis.txt"
    with path.open("a", encoding="utf-8") as file:
        print(f"=== {time.strftime('%F %T')} ===", *whole, sep="\n", file=file)

    parts[f"{name}'s processes"] = _without_deep_frames(processes)
    summary = []
    for title, lines in parts.items():
        newest_last = lines is stopped or lines is drops
        shown = lines[-LINES_SHOWN:] if newest_last else lines[:LINES_SHOWN]
        if len(shown) < len(lines):
            title += f" ({len(shown)} of {len(lines)} lines in {path.name})"
        summary += section(title, [line[:COLUMNS] for line in shown])
    return summary


async def diagnose(supervisor: Supervisor, blamed: Sequence[str | None]) -> list[str]:
    """Save each node's in a file, and return a summary, with the blamed nodes first."""
    nodes = sorted(supervisor.live, key=lambda node: node.name not in blamed)
    work = (_diagnose(node, supervisor.patience) for node in nodes)
    summaries = await asyncio.gather(*work)
    return [line for summary in summaries[:NODES_SHOWN] for line in summary]
