"""The guests that users can choose."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import debian, kernel, rootfs
from .architectures import Architecture

NAMES = ("stable", "latest")


@dataclass(frozen=True)
class Guest:
    kernel: kernel.Kernel
    root: rootfs.Rootfs

    @property
    def versions(self) -> dict[str, str]:
        packages = {
            name: self.root.versions[name] for name in ("rdma-core", "perftest")
        }
        return {"linux": self.kernel.release, **packages}


def prepare(name: str, architecture: Architecture, packages: Sequence[str]) -> Guest:
    latest = name == "latest"
    return Guest(
        kernel.prepare(debian.BACKPORTS if latest else debian.SUITE, architecture),
        rootfs.prepare(packages, architecture, newest_rdma_core=latest),
    )
