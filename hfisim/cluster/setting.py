"""What all the nodes of a cluster share: its options, its folders and its ports."""

import collections
import contextlib
import fcntl
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, folders
from ..adapters import DEVICES
from ..architectures import Architecture
from ..errors import UsageError
from ..images import cache, pyverbs
from ..images.build import Products
from ..options import Options

RUNS_KEPT = 50
# From the range set aside for benchmarks, and never routed out of a guest.
MANAGEMENT_NETWORK = "198.18.0"
RDMA_NETWORKS = "198.19"

# Another cluster of this process may not have bound its ports yet.
_ports_given: collections.deque[int] = collections.deque(maxlen=4096)


def free_endpoints(count: int) -> list[tuple[str, int]]:
    """Free UDP ports, at a loopback address that no other process of ours uses."""
    pid = os.getpid()
    address = f"127.{64 + (pid >> 16)}.{pid >> 8 & 0xFF}.{pid & 0xFF}"
    endpoints: list[tuple[str, int]] = []
    with contextlib.ExitStack() as stack:
        # Each probe stays bound, so no port comes twice.
        while len(endpoints) < count:
            probe = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            probe.bind((address, 0))
            if (port := probe.getsockname()[1]) not in _ports_given:
                _ports_given.append(port)
                endpoints.append((address, port))
    return endpoints


def _writing(options: Options, folder: Path) -> contextlib.AbstractContextManager[None]:
    return folders.writing(folder, "--output" if options.output else "XDG_CACHE_HOME")


@contextlib.contextmanager
def output_folder(options: Options) -> Iterator[Path]:
    """No other launcher writes to it, or prunes it, while we have it."""
    if options.output:
        folder = options.output
        folder.mkdir(parents=True, exist_ok=True)
    else:
        runs = cache.root() / "runs"
        with _writing(options, cache.root()):
            runs.mkdir(exist_ok=True)
            cache.prune(runs, RUNS_KEPT)
            stamp = time.strftime("%Y%m%d-%H%M%S-")
            folder = Path(tempfile.mkdtemp(prefix=stamp, dir=runs))
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(folders.claimed(folder.resolve(), fcntl.LOCK_NB))
        except BlockingIOError as error:
            raise UsageError(f"--output: another hfi-sim is using {folder}") from error
        with _writing(options, folder):
            yield folder


@dataclass(frozen=True)
class Setting:
    options: Options
    # Short, since it holds Unix sockets.
    runtime: Path
    output: Path
    endpoints: Sequence[tuple[str, int]]
    # Tells the user.
    say: Callable[[str], None]

    @property
    def switch_socket(self) -> Path:
        return self.runtime / "switch"

    @property
    def is_cabled(self) -> bool:
        """Soft-RoCE knows nothing of our fabric, so its pair gets a netdev."""
        return not all(node.device.qemu_type for node in self.options.nodes)

    @property
    def hosts(self) -> str:
        lines = ["127.0.0.1 localhost", "::1 localhost"]
        for node in self.options.nodes:
            lines.append(f"{MANAGEMENT_NETWORK}.{node.number} {node.name}")
            lines += [
                f"{RDMA_NETWORKS}.{adapter}.{node.number} "
                f"{node.name}-rdma{adapter or ''}"
                for adapter in range(self.options.adapters)
            ]
        return "\n".join(lines) + "\n"

    def staged(self, architecture: Architecture) -> Path:
        """What becomes a guest's /run/hfi-sim."""
        return self.runtime / architecture.name

    def stage(self, products: Products) -> None:
        """Copy, so that a run is not disturbed by an edit or a rebuild."""
        staged = self.staged(products.architecture)
        # pip compiles every Python file that it installs.
        compiled = shutil.ignore_patterns("__pycache__")
        for name in ("bin", "lib", "libexec"):
            shutil.copytree(CHECKOUT / "guest" / name, staged / name, ignore=compiled)
        shutil.copytree(products.programs, staged / "bin", dirs_exist_ok=True)
        shutil.copy(pyverbs.__file__, staged / "libexec/rebind-pyverbs.py")
        (results := staged / "lib/rdma-core").mkdir()
        for device in DEVICES.values():
            listed = device.folder / "rdma-core.toml"
            shutil.copy(listed, results / f"{device.name}.toml")
