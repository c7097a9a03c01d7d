"""One piece of work on a fresh cluster, as often as --repeat says."""

import functools
import threading
from collections.abc import Callable
from dataclasses import replace

from .. import steps
from ..errors import SetupError
from ..images import preparation
from ..options import Options
from ..verdict.outcome import Outcome
from .cluster import Cluster


class Run:
    def __init__(
        self, options: Options, say: Callable[[str], None] = steps.say
    ) -> None:
        """This prepares all that the nodes need, but for their snapshots."""
        self.options = options
        self.cluster: Cluster | None = None
        self.on_failure: Callable[[Cluster, Outcome], None] | None = None
        self._say = functools.cache(say)
        self._prepared = preparation.prepare(options)
        self._lock = threading.Lock()
        self._aborted = False

    def _next_cluster(self, seed: int) -> Cluster:
        with self._lock:
            if self._aborted:
                raise SetupError("the run was stopped")
            output = self.cluster.output if self.cluster else self.options.output
            self.cluster = Cluster(replace(self.options, seed=seed, output=output))
        self.cluster.say = self._say
        self.cluster.prepared = self._prepared
        self.cluster.on_failure = self.on_failure
        return self.cluster

    def execute(self, work: Callable[[Cluster], None]) -> None:
        """Raises the first failure."""
        repeat = self.options.repeat
        for turn in range(repeat):
            seed = self.options.seed + turn
            if repeat > 1:
                self._say(f"run {turn + 1} of {repeat}: --seed {seed}")
            with self._next_cluster(seed) as cluster:
                work(cluster)
        if self.options.pcap:
            self._say(f"the captures are in {cluster.output}")

    def abort(self) -> None:
        """From another thread."""
        with self._lock:
            self._aborted = True
            if self.cluster:
                self.cluster.abort()
