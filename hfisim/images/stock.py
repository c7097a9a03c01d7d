"""What the launcher would run, as far as it is prepared. Nothing here prepares it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import VERSION
from ..architectures import ARCHITECTURES, HOST, Architecture
from . import build, cache, host, kernel, rootfs


@dataclass(frozen=True)
class StockGuest:
    name: str
    architecture: Architecture

    def __str__(self) -> str:
        return f"{self.name} {self.architecture.debian} guest"

    def prepared(self) -> tuple[kernel.Kernel, rootfs.Rootfs] | None:
        with cache.looking():
            return (
                kernel.prepare(self.name, self.architecture),
                rootfs.prepare([], self.architecture, self.name == "latest"),
            )
        return None

    @property
    def versions(self) -> str:
        if not (parts := self.prepared()):
            return "its Linux and rdma-core are not fetched yet"
        linux, root = parts
        return f"Linux {linux.release}, rdma-core {root.versions['rdma-core']}"


GUESTS = [
    StockGuest(name, architecture)
    for architecture in ARCHITECTURES.values()
    for name in kernel.SUITES
    if name == "stable" or architecture == HOST
]


def qemu(architecture: Architecture) -> Path | None:
    with cache.looking():
        return build.products(architecture).qemu
    return None


def banner(program: Path) -> str:
    """Empty if that QEMU does not start."""
    return host.output([program, "--version"]).partition("\n")[0]


def versions() -> Iterator[str]:
    yield f"hfi-sim {VERSION}"
    for architecture in ARCHITECTURES.values():
        program = qemu(architecture)
        found = banner(program) if program else "QEMU is not built yet"
        yield f"{architecture.qemu}: {found}"
    yield from (f"{guest}: {guest.versions}" for guest in GUESTS)
