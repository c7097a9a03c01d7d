"""Builds QEMU with the devices, and the guest programs, through meson.build."""

import contextlib
import functools
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, steps
from ..architectures import HOST, Architecture
from . import cache, debian, host, sanitizers

TOOL_PACKAGES = ("meson", "python3-pycotap", "seabios", "qemu-system-data")
SYSROOT_PACKAGES = ("base-files", "libc6-dev", "libpci-dev", "librdmacm-dev")
BIOS_FILES = (
    "seabios/bios-256k.bin",
    "qemu/kvmvapic.bin",
    "qemu/linuxboot_dma.bin",
    "qemu/pvh.bin",
)
GUEST_PROGRAMS = ("guest/agent", "guest/programs")
SOURCES = (
    "VERSION",
    "hw",
    "include",
    "meson.build",
    "meson_options.txt",
    "scripts/build-qemu",
    "scripts/graft",
    "scripts/host",
    "scripts/qemu-devices",
    *GUEST_PROGRAMS,
)
BUILDS_KEPT = 8
# Only an installed copy has it, with a folder for each architecture.
INSTALLED = CHECKOUT / "built"


@dataclass(frozen=True)
class Products:
    """Laid out as a prefix, in which QEMU finds its firmware by itself."""

    architecture: Architecture
    folder: Path

    @property
    def qemu(self) -> Path:
        return self.folder / "bin" / self.architecture.qemu

    @property
    def bios(self) -> Path:
        return self.folder / "share/qemu"

    @property
    def programs(self) -> Path:
        return self.folder / "programs"

    @functools.cached_property
    def tsc_khz(self) -> int:
        """For x86 alone."""
        return int(subprocess.check_output([self.qemu.with_name("tsc-khz")]))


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
        tools = self.inputs / "tools/usr/lib/python3/dist-packages"
        # The caller's flags, such as dpkg's, would stay in a tree that all share.
        flags = dict.fromkeys(["CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS"], "")
        return {"PYTHONPATH": str(tools), **flags}

    @property
    def qemu_source(self) -> Path:
        return self.inputs / "qemu"


def _fetch_inputs(folder: Path) -> None:
    with steps.step("fetching QEMU's source") as step, debian.archive(step) as archive:
        archive.unpack_source(f"qemu/{debian.SUITE}", folder / "qemu")
        archive.unpack(TOOL_PACKAGES, folder / "tools", dependencies=False)


def _fetch_sysroot(architecture: Architecture, folder: Path) -> None:
    with (
        steps.step(f"fetching the {architecture.debian} guest's headers") as step,
        debian.archive(step, architecture) as archive,
    ):
        archive.unpack(SYSROOT_PACKAGES, folder, dependencies=True)


def _inputs_key(sanitizer: str | None) -> str:
    """Each sanitizer has a tree, so that its slow build holds up no other."""
    return cache.key(debian.SUITE, *TOOL_PACKAGES, *filter(None, [sanitizer]))


def _sysroot_key(architecture: Architecture) -> str:
    return cache.key(debian.SUITE, architecture.name, *SYSROOT_PACKAGES)


@contextlib.contextmanager
def workspace(
    architecture: Architecture = HOST, sanitizer: str | None = None
) -> Iterator[Workspace]:
    """Hold the QEMU tree, which all checkouts share, and configure meson on it."""
    host.require([*host.BUILD_PACKAGES, *architecture.host_packages])
    if sanitizer:
        host.require(sanitizers.PACKAGES)
    inputs = cache.entry("source", _inputs_key(sanitizer), _fetch_inputs)
    sysroot = cache.entry(
        "sysroot",
        _sysroot_key(architecture),
        functools.partial(_fetch_sysroot, architecture),
    )
    name = cache.key(str(CHECKOUT), inputs.name, sysroot.name)
    space = Workspace(cache.root() / "meson" / name, inputs)
    options = [f"-Dqemu_source={space.qemu_source}", f"-Dguest_sysroot={sysroot}"]
    if sanitizer:
        options.append(f"-Dsanitizer={sanitizer}")
    if architecture != HOST:
        options += ["--cross-file", str(CHECKOUT / f"scripts/{architecture.name}.ini")]
        # Meson links a program of its own first, and the host has no foreign libc.
        flags = [f"--sysroot={sysroot}"]
        options += [f"-Dc_args={flags!r}", f"-Dc_link_args={flags!r}"]
    with cache.lock(f"QEMU tree for {sanitizer}" if sanitizer else "QEMU tree"):
        if not (space.folder / "build.ninja").exists():
            shutil.rmtree(space.folder, ignore_errors=True)
            with steps.step("configuring the build") as step:
                step.run(
                    [*space.meson, "setup", space.folder, CHECKOUT, *options],
                    env=space.env,
                )
        yield space


def _build(architecture: Architecture, sanitizer: str | None, folder: Path) -> None:
    with workspace(architecture, sanitizer) as space:
        first = not any(space.qemu_source.glob(f"build*/{architecture.qemu}"))
        title = "building QEMU" + (" (some minutes, the first time)" if first else "")
        with steps.step(title) as step:
            step.run(["ninja", "-C", space.folder], env=space.env)
        built = Products(architecture, folder)
        for place in (built.qemu.parent, built.programs, built.bios):
            place.mkdir(parents=True)
        shutil.copy(space.folder / architecture.qemu, built.qemu)
        if architecture == HOST:
            shutil.copy(space.folder / "tsc-khz", built.qemu.parent)
        for name in GUEST_PROGRAMS:
            for program in filter(Path.is_file, (space.folder / name).iterdir()):
                shutil.copy(program, built.programs)
        for name in BIOS_FILES:
            shutil.copy(space.inputs / "tools/usr/share" / name, built.bios)
    cache.prune(folder.parent, BUILDS_KEPT)


def products(
    architecture: Architecture = HOST, sanitizer: str | None = None
) -> Products:
    """Return what the checkout's sources build to, building it if need be."""
    if not sanitizer and (INSTALLED / architecture.name).exists():
        return Products(architecture, INSTALLED / architecture.name)
    inputs = (_inputs_key(sanitizer), _sysroot_key(architecture), *BIOS_FILES)
    sources = cache.key(*inputs, *(CHECKOUT / name for name in SOURCES))
    fill = functools.partial(_build, architecture, sanitizer)
    kind = f"build-{sanitizer}" if sanitizer else "build"
    return Products(architecture, cache.entry(kind, sources, fill))
