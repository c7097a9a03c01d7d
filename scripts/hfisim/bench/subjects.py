"""A device in its guest, and the runs that measure it."""

import math
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, folders, steps
from ..architectures import HOST
from ..devices import Device
from ..errors import JobError, SetupError

JOB_SECONDS = 900
MAPPING = re.compile(
    r"^\S+-\S+ (\S+) .*\nSize: +(\d+) kB\n(?:.*\n)+?Rss: +(\d+) kB", re.M
)
GUEST_MEMORY_KIB = 1 << 20


@dataclass(frozen=True)
class Sample:
    time: float
    device_seconds: float
    mebibytes: float


def _sample(pid: int) -> Sample:
    process = Path(f"/proc/{pid}")
    busy = sum(
        int((task / "schedstat").read_text().split()[0])
        for task in process.glob("task/*")
        if (task / "comm").read_text().startswith("IO ")
    )
    # Without the guest's RAM and its translated code.
    resident = sum(
        int(rss)
        for rights, size, rss in MAPPING.findall((process / "smaps").read_text())
        if int(size) < GUEST_MEMORY_KIB and not rights.startswith("rwx")
    )
    return Sample(time.monotonic(), busy / 1e9, resident / 1024)


@dataclass(frozen=True)
class Subject:
    device: Device
    guest: str
    # The user's, which every subject gets.
    arguments: Sequence[str]

    @property
    def name(self) -> str:
        if self.device.qemu_type:
            return self.device.name
        architecture = self.device.architecture
        return f"rxe-{self.guest if architecture == HOST else architecture.debian}"

    @property
    def options(self) -> list[str]:
        return [
            f"--device={self.device.name}",
            f"--guest={self.guest}",
            f"--arch={self.device.architecture.name}",
            *self.arguments,
        ]

    def _run(self, *words: str) -> tuple[dict[str, float], dict[str, Sample]]:
        results, samples = {}, {}
        with folders.temporary() as folder:
            pid, errors = folder / "pid", folder / "errors"
            command = [CHECKOUT / "scripts/hfi-sim", "run", *self.options]
            command += ["--qemu-arg=node2:-pidfile", f"--qemu-arg=node2:{pid}"]
            with (
                errors.open("w") as log,
                subprocess.Popen(
                    steps.tied_to_launcher(
                        [*command, f"--timeout={JOB_SECONDS}", *words], "TERM"
                    ),
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                ) as run,
            ):
                try:
                    for line in run.stdout or ():
                        match line.split()[1:]:
                            case ["result", name, value]:
                                results[name] = float(value)
                            case ["sample", name]:
                                samples[name] = _sample(int(pid.read_text()))
                    run.wait()
                finally:
                    run.terminate()
                    run.wait()
            if run.returncode:
                raise (SetupError if run.returncode == SetupError.status else JobError)(
                    f"{self.name} failed:\n{errors.read_text(errors='replace')}"
                )
        return results, samples

    def _job(
        self, *parts: str, nodes: int = 2
    ) -> tuple[dict[str, float], dict[str, Sample]]:
        return self._run(f"--nodes={nodes}", "--", "/run/hfi-sim/guest/bench", *parts)

    def headline(self) -> dict[str, float]:
        began = time.monotonic()
        self._run("--", "true")
        start = time.monotonic() - began
        results, _ = self._job("headline")
        results["write-rate"] = 1e3 * results.get("write-rate", math.nan)
        return results | {"start": start}

    def sweep(self) -> dict[str, float]:
        return self._job("sweep")[0]

    def scale(self) -> dict[str, float]:
        if not self.device.qemu_type:
            return {"idle-memory": self._job("idle")[1]["idle-ends"].mebibytes}
        results, samples = self._job("idle", "many_qps")
        results |= self._job("incast", nodes=3)[0]
        # A measure with a figure missing is not a number, and so is left out.
        results = defaultdict(lambda: math.nan, results)
        first, last = samples["idle-begins"], samples["idle-ends"]
        busy = (last.device_seconds - first.device_seconds) / (last.time - first.time)
        shares = [results["together-2"], results["together-3"]]
        memory = defaultdict(
            lambda: math.nan, {name: each.mebibytes for name, each in samples.items()}
        )
        return {
            "many-qps": results["qps-1000"] / results["qps-16"],
            "two-senders": sum(shares) / results["alone-2"],
            "fairness": 2 * min(shares) / sum(shares),
            "idle-cpu": 100 * busy,
            "idle-memory": last.mebibytes,
            "qps-memory": memory["with-qps"] - memory["before-qps"],
            "kept-memory": memory["after-qps"] - memory["before-qps"],
        }
