"""A device in its guest, and the runs that measure it."""

import math
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import options
from ..adapters import Device
from ..architectures import HOST
from ..cluster import Cluster, jobs
from ..cluster.job_output import Streams
from ..errors import ClusterError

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


class _Figures:
    """Takes the job's standard output, in whole lines that begin with their node."""

    def __init__(self, cluster: Cluster) -> None:
        self.results: dict[str, float] = {}
        self.samples: dict[str, Sample] = {}
        self._cluster = cluster

    def write(self, lines: bytes) -> None:
        for line in lines.decode(errors="replace").splitlines():
            match line.split()[1:]:
                case ["result", name, value]:
                    self.results[name] = float(value)
                case ["sample", name]:
                    self.samples[name] = _sample(self._cluster.nodes[1].pid)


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

    def cluster(self, *words: str) -> Cluster:
        cluster = Cluster(options.parse([*self.options, *words]))
        cluster.say = lambda _: None
        return cluster

    def _job(
        self, *parts: str, nodes: int = 2
    ) -> tuple[dict[str, float], dict[str, Sample]]:
        cluster = self.cluster(f"--nodes={nodes}", f"--timeout={JOB_SECONDS}")
        figures = _Figures(cluster)
        job = jobs.command(["/run/hfi-sim/libexec/bench", *parts])
        with tempfile.TemporaryFile() as errors:
            try:
                with cluster:
                    cluster.run_job(job, Streams(figures.write, errors.write))
            except ClusterError as error:
                errors.seek(0)
                said = errors.read().decode(errors="replace")
                raise type(error)(f"{self.name} failed:\n{said}{error}") from error
        return figures.results, figures.samples

    def headline(self) -> dict[str, float]:
        results, _ = self._job("headline")
        results["write-rate"] = 1e3 * results.get("write-rate", math.nan)
        return results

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
