"""A guest's kernel, with its initramfs and a disk of its modules."""

import functools
import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import CHECKOUT, cache, debian, disk, host, steps
from .architectures import Architecture

INIT = CHECKOUT / "scripts/guest/initramfs-init"
BOOT_MODULES = ("virtio_pci", "virtio_blk", "ext4", "overlay", "9pnet_virtio", "9p")
# An emulated CPU is slow at xz, so the modules that every run loads are unpacked.
HOT_MODULES = ("virtio_console", "virtio_net", "ib_ipoib", "ib_umad", "rdma_ucm")
KERNEL_PARTS = ("linux-image-", "linux-base-", "linux-binary-", "linux-modules-")


@dataclass(frozen=True)
class Kernel:
    image: Path
    initramfs: Path
    modules: Path
    release: str


def _packages(archive: debian.Archive, meta_package: str) -> list[str]:
    """The image's package, and those that newer Debian kernels split off it."""
    (image,) = (
        name
        for name in archive.dependencies(meta_package)
        if name.startswith("linux-image-")
    )
    parts = [image, *archive.dependencies(image)]
    return [name for name in parts if name.startswith(KERNEL_PARTS)]


def _load_order(
    step: steps.Step, root: Path, release: str, modules: tuple[str, ...]
) -> list[Path]:
    listing = step.run(
        ["modprobe", "--config", "/dev/null", "--dirname", root, "--all"]
        + ["--set-version", release, "--show-depends", *modules],
        env=host.SBIN_ENV,
        capture=True,
    )
    paths = [
        Path(line.removeprefix("insmod ").strip())
        for line in listing.splitlines()
        if line.startswith("insmod ")
    ]
    return list(dict.fromkeys(paths))


def _write_initramfs(
    step: steps.Step, tree: Path, busybox: Path, modules: list[Path], output: Path
) -> None:
    (tree / "modules").mkdir(parents=True)
    for position, module in enumerate(modules):
        shutil.copy(module, tree / "modules" / f"{position:02}-{module.name}")
    shutil.copy(busybox, tree)
    shutil.copy(INIT, tree / "init")
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    step.run(
        ["cpio", "--create", "--format=newc", "--owner=0:0", "-O", output],
        cwd=tree,
        stdin=names,
    )


def _build(suite: str, architecture: Architecture, folder: Path) -> None:
    host.require()
    work = folder / "work"
    with steps.step(f"fetching the {architecture.debian} kernel of {suite}") as step:
        with debian.archive(step, architecture) as archive:
            meta_package = f"linux-image-{architecture.debian}/{suite}"
            packages = [*_packages(archive, meta_package), "busybox-static"]
            archive.unpack(packages, work, dependencies=False)
        (modules,) = work.glob("usr/lib/modules/*")
        release = modules.name
        depmod: steps.Command = ["depmod", "--basedir", work / "usr", release]

        step.run(depmod, env=host.SBIN_ENV)
        unpacked = BOOT_MODULES + HOT_MODULES + architecture.drivers
        for path in _load_order(step, work / "usr", release, unpacked):
            path.with_suffix("").write_bytes(lzma.decompress(path.read_bytes()))
            path.unlink()
        step.run(depmod, env=host.SBIN_ENV)

        _write_initramfs(
            step,
            work / "initramfs",
            work / "usr/bin/busybox",
            _load_order(step, work / "usr", release, BOOT_MODULES),
            folder / "initramfs",
        )
        shutil.copy(next(work.glob("**/vmlinuz*")), folder / "vmlinuz")
        disk.pack(step, modules.parent, folder / "modules.img")
    (folder / "release").write_text(release)
    shutil.rmtree(work)


def prepare(suite: str, architecture: Architecture) -> Kernel:
    folder = cache.entry(
        "kernel",
        cache.key(suite, repr(architecture), Path(__file__), Path(disk.__file__), INIT),
        functools.partial(_build, suite, architecture),
    )
    return Kernel(
        folder / "vmlinuz",
        folder / "initramfs",
        folder / "modules.img",
        (folder / "release").read_text(),
    )
