"""Builds QEMU with the devices, and the guest programs, through meson.build."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import CHECKOUT, cache, debian, host, steps

TOOL_PACKAGES = ("meson", "python3-pycotap", "seabios", "qemu-system-data")
SYSROOT_PACKAGES = ("base-files", "libc6-dev", "libpci-dev", "librdmacm-dev")
BIOS_FILES = (
    "seabios/bios-256k.bin",
    "qemu/kvmvapic.bin",
    "qemu/linuxboot_dma.bin",
    "qemu/pvh.bin",
)
SOURCES = (
    "hw",
    "include",
    "meson.build",
    "meson_options.txt",
    "scripts/build-qemu",
    "scripts/graft",
    "scripts/qemu-devices.mak",
    "tests/guest/programs",
)
BUILDS_KEPT = 8


@dataclass(frozen=True)
class Products:
    qemu: Path
    bios: Path
    programs: Path


@dataclass(frozen=True)
class Workspace:
    """A configured meson build folder for this checkout."""

    folder: Path
    inputs: Path

    @property
    def meson(self) -> steps.Command:
        return [host.PYTHON, self.inputs / "tools/usr/bin/meson"]

    @property
    def env(self) -> dict[str, str]:
        return {"PYTHONPATH": str(self.inputs / "tools/usr/lib/python3/dist-packages")}

    @property
    def qemu_source(self) -> Path:
        return self.inputs / "qemu"


def _fetch_inputs(folder: Path) -> None:
    with steps.step("fetching QEMU's source") as step, debian.archive(step) as archive:
        archive.unpack_source(f"qemu/{debian.SUITE}", folder / "qemu")
        archive.unpack(TOOL_PACKAGES, folder / "tools", dependencies=False)
        archive.unpack(SYSROOT_PACKAGES, folder / "sysroot", dependencies=True)


def _inputs_key() -> str:
    return cache.key(debian.SUITE, *TOOL_PACKAGES, *SYSROOT_PACKAGES)


@contextlib.contextmanager
def workspace() -> Iterator[Workspace]:
    """Hold the QEMU tree, which all checkouts share, and configure meson on it."""
    host.require()
    inputs = cache.entry("source", _inputs_key(), _fetch_inputs)
    folder = cache.root() / "meson" / cache.key(str(CHECKOUT), inputs.name)
    space = Workspace(folder, inputs)
    with cache.lock("QEMU tree"):
        if not (folder / "build.ninja").exists():
            shutil.rmtree(folder, ignore_errors=True)
            with steps.step("configuring the build") as step:
                step.run(
                    [*space.meson, "setup", folder, CHECKOUT]
                    + [f"-Dqemu_source={space.qemu_source}"]
                    + [f"-Dguest_sysroot={inputs / 'sysroot'}"],
                    env=space.env,
                )
        yield space


def _build(folder: Path) -> None:
    with workspace() as space:
        first = not (space.qemu_source / "build/qemu-system-x86_64").exists()
        title = "building QEMU" + (" (some minutes, the first time)" if first else "")
        with steps.step(title) as step:
            step.run(["ninja", "-C", space.folder], env=space.env)
        shutil.copy(space.folder / "qemu-system-x86_64", folder)
        (folder / "programs").mkdir()
        for program in (space.folder / "tests/guest/programs").iterdir():
            if program.is_file():
                shutil.copy(program, folder / "programs")
        (folder / "bios").mkdir()
        for name in BIOS_FILES:
            shutil.copy(space.inputs / "tools/usr/share" / name, folder / "bios")
    cache.prune(folder.parent, BUILDS_KEPT)


def products() -> Products:
    """Return what the checkout's sources build to, building it if need be."""
    sources = cache.key(
        _inputs_key(), *BIOS_FILES, *(CHECKOUT / name for name in SOURCES)
    )
    folder = cache.entry("build", sources, _build)
    return Products(folder / "qemu-system-x86_64", folder / "bios", folder / "programs")
