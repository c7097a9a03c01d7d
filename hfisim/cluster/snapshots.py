"""Makes the snapshot that a node starts from, on first use.

A guest boots with no adapter, and is saved. A second snapshot is that guest once it
has loaded a device's drivers. A node with its own module, or with options for one,
starts from the first, so that the stock module has never run in it.
"""

import functools
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import SetupError
from ..images import cache
from ..verdict.outcome import Outcome
from . import judgement, snapshot_files
from .boot import Phase
from .machine import Machine
from .runner import Runner
from .snapshot_files import CONSOLE, KIND, RAM, RECORDS, STATE, Snapshot
from .supervisor import EndedError, Supervisor
from .vm import Vm

# They decide what a snapshot holds, beside the machine's own files.
MAKERS = [Path(__file__).with_name(name) for name in ("machine.py", "snapshots.py")]
TRIES = 3


class BootError(SetupError):
    """The guest that was to be saved failed, as the node itself would have."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.failures[0].summary)
        self.outcome = outcome


class _RefusedError(BootError):
    """QEMU could not load the snapshot that it was to begin with."""


def _drivers(machine: Machine) -> Sequence[str]:
    if machine.guest.modules or machine.late_options:
        return []
    return machine.node.device.drivers


def _base_key(machine: Machine, contents: str) -> str:
    linux = machine.guest.kernel
    files = [machine.qemu, linux.image, linux.initramfs, linux.modules]
    files.append(machine.guest.root.image)
    # To the MHz, as each measurement differs a little.
    host_rate = str(round(machine.tsc_khz or 0, -3))
    stamps = map(cache.stamp, files)
    return cache.key(*machine.hardware(), *stamps, host_rate, contents)


async def _save(supervisor: Supervisor, drivers: Sequence[str], state: Path) -> None:
    async def load_drivers(node: Vm) -> None:
        if drivers:
            loading = await node.agent.capture("modprobe", "-a", *drivers)
            if loading.status:
                node.complain(f"could not start: {loading.complaint}")
                return
        await node.sync()
        node.enter(Phase.READY)

    await supervisor.start(load_drivers)
    await supervisor.nodes[0].save(state)


class Snapshots:
    """Those that one cluster uses."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._open: dict[str, Snapshot] = {}
        self._refused: set[str] = set()
        self._hash_once = functools.cache(cache.key)

    def close(self) -> None:
        for snapshot in self._open.values():
            snapshot.close()
        self._open.clear()

    def refuse_all(self) -> None:
        """QEMU could not load one of them, so each is to be made anew."""
        self._refused.update(self._open)
        self.close()

    def discard(self) -> None:
        """From the cache. This cluster can still use them."""
        for key in self._open:
            cache.remove(snapshot_files.place(key))

    def _boot_and_save(
        self, machine: Machine, drivers: Sequence[str], folder: Path
    ) -> bool:
        """False if the host held the guest up, which its log would tell every run."""
        ram = folder / RAM
        ram.unlink(missing_ok=True)
        if base := machine.snapshot:
            copy = ["cp", "--sparse=always", base.ram_path, str(ram)]
            copied = subprocess.run(
                copy, pass_fds=base.descriptors, capture_output=True
            )
            if copied.returncode:
                raise SetupError(copied.stderr.decode(errors="replace").strip())
        machine = replace(machine, saved_ram=ram)
        supervisor = self._runner.get(lambda: Supervisor([machine]))
        saved = False
        try:
            self._runner.call(_save(supervisor, drivers, folder / STATE))
            saved = True
        except EndedError:
            pass
        finally:
            self._runner.clean_up(supervisor.close())
        (node,) = supervisor.nodes
        if not saved:
            outcome = self._runner.get(lambda: judgement.at_the_end(supervisor, False))
            raise (_RefusedError if node.refused_snapshot else BootError)(outcome)
        (folder / RECORDS).write_bytes(node.records)
        shutil.copy(machine.console, folder / CONSOLE)
        return not node.kernel_log.has_leapt

    def _make(self, machine: Machine, drivers: Sequence[str], key: str) -> None:
        what = f"with {', '.join(drivers)} loaded" if drivers else "once it has booted"
        machine.setting.say(f"saving a snapshot of {machine.node.name} {what}")
        place = snapshot_files.place(key)
        shutil.rmtree(place, ignore_errors=True)
        with cache.filling(place) as folder:
            tries = (
                self._boot_and_save(machine, drivers, folder) for _ in range(TRIES)
            )
            if not any(tries):
                raise SetupError("the host keeps stalling, so no snapshot was saved")
            snapshot_files.seal(folder, key)
            if not (snapshot := snapshot_files.open_sealed(folder, key)):
                raise SetupError(f"{folder} changed while it was written")
            self._open[key] = snapshot
        snapshot_files.prune()

    def _find(self, key: str) -> bool:
        if key in self._open or key in self._refused:
            return key in self._open
        if snapshot := snapshot_files.open_sealed(snapshot_files.place(key), key):
            self._open[key] = snapshot
        return bool(snapshot)

    def _obtain(self, machine: Machine, drivers: Sequence[str], key: str) -> Snapshot:
        if not self._find(key):
            with cache.lock(KIND):
                if not self._find(key):
                    self._make(machine, drivers, key)
        return self._open[key]

    def _attach(self, machine: Machine) -> Machine:
        if not machine.is_warm:
            return machine
        key = _base_key(machine, self._hash_once(machine.staged, *MAKERS))
        machine = replace(machine, snapshot=self._obtain(machine, [], key))
        if drivers := _drivers(machine):
            loaded = self._obtain(machine, drivers, cache.key(key, *drivers))
            machine = replace(machine, snapshot=loaded)
        return machine

    def attach(self, machines: Sequence[Machine]) -> list[Machine]:
        """The same machines, each with its snapshot if it can have one."""
        try:
            return list(map(self._attach, machines))
        except _RefusedError:
            self.refuse_all()
            return list(map(self._attach, machines))
