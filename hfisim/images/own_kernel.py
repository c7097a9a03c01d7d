"""The user's own kernel and modules: --kernel and --module."""

import functools
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import steps
from ..architectures import Architecture
from ..errors import UsageError
from . import cache, host, kernel, kernel_config
from .kernel import Kernel

KERNELS_KEPT = 4
RELEASE = "include/config/kernel.release"
INDEXES = ("modules.order", "modules.builtin", "modules.builtin.modinfo")


@dataclass(frozen=True)
class Module:
    name: str
    path: Path
    # Read at once, so that a rebuild does not disturb a run.
    code: bytes = field(repr=False)


def built_modules(tree: Path) -> list[Path]:
    order = tree / "modules.order"
    lines = order.read_text().split() if order.exists() else []
    return [Path(line).with_suffix(".ko") for line in lines]


def _fingerprint(architecture: Architecture, files: Sequence[Path]) -> str:
    """By size and time, since a tree's modules can take gigabytes."""
    return cache.key(architecture.name, *map(cache.stamp, files), *kernel.BUILDERS)


def _copy_tree(tree: Path, architecture: Architecture, folder: Path) -> None:
    binutils = f"binutils-{architecture.name.replace('_', '-')}-linux-gnu"
    host.require([*host.GUEST_PACKAGES, binutils])
    work = folder / "work"
    release = (tree / RELEASE).read_text().strip()
    target = work / "lib/modules" / Path(release).name
    target.mkdir(parents=True)
    with steps.step(f"taking the kernel from {tree}") as step:
        shutil.copy(tree / architecture.kernel_image, work / "vmlinuz")
        shutil.copy(tree / ".config", target / "config")
        for name in INDEXES:
            if (tree / name).exists():
                shutil.copy(tree / name, target)
        for module in built_modules(tree):
            copy = target / "kernel" / module.name
            copy.parent.mkdir(exist_ok=True)
            strip = [f"{architecture.name}-linux-gnu-strip", "--strip-debug"]
            step.run([*strip, "-o", copy, tree / module])
        kernel.assemble(step, architecture, folder)


def _from_tree(tree: Path, architecture: Architecture) -> Kernel:
    names = [".config", RELEASE, architecture.kernel_image]
    names += map(str, built_modules(tree))
    if absent := [name for name in names if not (tree / name).is_file()]:
        raise UsageError(
            f"--kernel: {tree} is not a kernel built for {architecture.name}: "
            f"it lacks {', '.join(absent[:5])}"
        )
    key = _fingerprint(architecture, [tree / name for name in names])
    build = functools.partial(_copy_tree, tree, architecture)
    return Kernel(cache.entry("own-kernel", key, build), tree)


def _unpack_packages(
    packages: Sequence[Path], architecture: Architecture, folder: Path
) -> None:
    host.require([*host.GUEST_PACKAGES, "zstd"])
    with steps.step("unpacking the kernel's packages") as step:
        for package in packages:
            built_for = host.output(["dpkg-deb", "--field", package, "Architecture"])
            if built_for.strip() not in (architecture.debian, "all"):
                raise UsageError(
                    f"--kernel: {package} is not a Debian package for "
                    f"{architecture.debian}"
                )
            step.run(["dpkg-deb", "--extract", package, folder / "work"])
        kernel.assemble(step, architecture, folder)


def _packages_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [
        each
        for each in sorted(path.glob("*.deb"))
        if each.name.startswith(kernel.KERNEL_PARTS) and "-dbg_" not in each.name
    ]


def prepare(paths: Sequence[Path], architecture: Architecture) -> Kernel:
    """From the last of the paths if that is a tree, or else from all as packages."""
    if (paths[-1] / ".config").exists() or not _packages_in(paths[-1]):
        prepared = _from_tree(paths[-1], architecture)
    else:
        packages = [each for path in paths for each in _packages_in(path)]
        build = functools.partial(_unpack_packages, packages, architecture)
        key = _fingerprint(architecture, packages)
        prepared = Kernel(cache.entry("own-kernel", key, build))
    with cache.lock("own-kernel"):
        cache.prune(prepared.folder.parent, KERNELS_KEPT)
    return prepared


def require_options(own: Kernel, fragment: str, device: str) -> None:
    if absent := kernel_config.missing(own.config, kernel_config.parse(fragment)):
        raise UsageError(
            f"--kernel: Linux {own.release} lacks {' '.join(absent)}\n"
            f"'hfi-sim kernel-config --device {device}' prints a fragment to merge"
        )


def module(path: Path, target: Kernel) -> Module:
    host.require(["kmod"])
    name = kernel.module_field(path, "name") if path.suffix == ".ko" else ""
    if not name:
        raise UsageError(f"--module: {path} is not an uncompressed kernel module")
    if name not in target.late_modules:
        raise UsageError(
            f"--module: {name} cannot be replaced: in Linux {target.release} it is "
            "absent, built in, or needed to boot"
        )
    if (vermagic := kernel.module_field(path, "vermagic")) != target.vermagic:
        raise UsageError(
            f"--module: {path} was built for '{vermagic}', but the guest's kernel "
            f"is '{target.vermagic}'. Build it against that kernel's headers, or "
            "pass its own kernel with --kernel"
        )
    return Module(name, path, path.read_bytes())
