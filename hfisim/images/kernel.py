"""A guest's kernel, with its initramfs and a disk of its modules."""

import functools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .. import CHECKOUT, adapters, steps
from ..architectures import Architecture
from ..errors import UsageError
from . import cache, debian, disk, firmware, host, kernel_config

INIT = CHECKOUT / "guest/initramfs-init"
SUITES = {"stable": debian.SUITE, "latest": debian.BACKPORTS}
BOOT_MODULES = (
    *("virtio_pci", "virtio_blk", "virtio_console", "virtio_net"),
    *("ext4", "overlay", "9pnet_virtio", "9p"),
)
UNPACKERS = {".xz": "unxz", ".zst": "unzstd", ".gz": "gunzip"}
KERNEL_PARTS = ("linux-image-", "linux-base-", "linux-binary-", "linux-modules-")
ICE_PACKAGE = "lib/firmware/intel/ice/ddp/ice.pkg"
# What a cached kernel depends on, beside its own files.
BUILDERS = (Path(__file__), Path(disk.__file__), Path(firmware.__file__), INIT)


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


def _module_names(dependencies: Path) -> set[str]:
    lines = dependencies.read_text().splitlines()
    return {_module_name(line.partition(":")[0]) for line in lines}


@dataclass(frozen=True)
class Kernel:
    folder: Path
    # The tree that it was built in, if that is known.
    tree: Path | None = None

    @property
    def image(self) -> Path:
        return self.folder / "vmlinuz"

    @property
    def initramfs(self) -> Path:
        return self.folder / "initramfs"

    @property
    def modules(self) -> Path:
        return self.folder / "modules.img"

    @property
    def release(self) -> str:
        return (self.folder / "release").read_text()

    @property
    def config(self) -> dict[str, str]:
        return kernel_config.parse((self.folder / "config").read_text())

    def knows_option(self, name: str) -> bool:
        """Whether set or not."""
        return f"{name} is not set" in (self.folder / "config").read_text() or (
            name in self.config
        )

    @property
    def vermagic(self) -> str:
        return (self.folder / "vermagic").read_text().strip()

    @property
    def late_modules(self) -> set[str]:
        """Those that are loaded from the disk, and so can be replaced."""
        return set((self.folder / "late-modules").read_text().split())


def packages(
    archive: debian.Archive, guest: str, architecture: Architecture
) -> list[str]:
    """The image's package, and those that newer Debian kernels split off it."""
    meta_package = f"linux-image-{architecture.debian}/{SUITES[guest]}"
    (image,) = (
        name
        for name in archive.dependencies(meta_package)
        if name.startswith("linux-image-")
    )
    parts = [image, *archive.dependencies(image)]
    return [name for name in parts if name.startswith(KERNEL_PARTS)]


def _load_order(step: steps.Step, modules: Path, names: tuple[str, ...]) -> list[Path]:
    present = _module_names(modules / "modules.dep")
    if not (wanted := [name for name in names if name in present]):
        return []
    listing = step.run(
        ["modprobe", "--config", "/dev/null", "--dirname", modules.parents[2], "--all"]
        + ["--set-version", modules.name, "--show-depends", *wanted],
        env=host.SBIN_ENV,
        capture=True,
    )
    paths = re.findall(r"^insmod (.*\S)", listing, re.MULTILINE)
    return [Path(path) for path in dict.fromkeys(paths)]


def _index_modules(step: steps.Step, modules: Path, hot: tuple[str, ...]) -> None:
    depmod: steps.Command = ["depmod", "--basedir", modules.parents[2], modules.name]
    step.run(depmod, env=host.SBIN_ENV)
    for path in _load_order(step, modules, hot):
        if path.suffix in UNPACKERS:
            step.run([UNPACKERS[path.suffix], path])
            path.unlink(missing_ok=True)
    step.run(depmod, env=host.SBIN_ENV)


def _unpacked(package: str, architecture: Architecture) -> Path:
    def fetch(folder: Path) -> None:
        with (
            steps.step(f"fetching {package}") as step,
            debian.archive(step, architecture) as archive,
        ):
            archive.unpack([package], folder, dependencies=False)

    return cache.entry("package", f"{package}-{architecture.debian}", fetch) / "usr"


def _write_initramfs(
    step: steps.Step, kernel: Kernel, architecture: Architecture, modules: list[Path]
) -> None:
    tree = kernel.folder / "work/initramfs"
    (tree / "modules").mkdir(parents=True)
    for position, module in enumerate(modules):
        shutil.copy(module, tree / "modules" / f"{position:02}-{module.name}")
    shutil.copy(_unpacked("busybox-static", architecture) / "bin/busybox", tree)
    shutil.copy(INIT, tree / "init")
    # A built-in driver asks for its firmware before there is a root disk.
    firmware.write(tree / "lib/firmware")
    if kernel.config.get("CONFIG_ICE") == "y":
        (tree / ICE_PACKAGE).parent.mkdir(parents=True)
        source = _unpacked("firmware-intel-misc", architecture) / ICE_PACKAGE
        shutil.copy(source, tree / ICE_PACKAGE)
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    step.run(
        ["cpio", "--create", "--format=newc", "--owner=0:0", "-O", kernel.initramfs],
        cwd=tree,
        stdin=names,
    )


def _only(root: Path, what: str, *patterns: str) -> Path:
    found = [path for pattern in patterns for path in root.glob(pattern)]
    if not found:
        raise UsageError(f"--kernel: the packages hold no {what}")
    return found[0]


def assemble(step: steps.Step, architecture: Architecture, folder: Path) -> None:
    """Make a Kernel's files of folder/work, which is laid out as packages are."""
    kernel, work = Kernel(folder), folder / "work"
    releases = sorted(work.glob("**/lib/modules/*"))
    if len(releases) != 1:
        names = ", ".join(path.name for path in releases) or "none"
        raise UsageError(f"--kernel: expected the modules of one kernel, got {names}")
    (modules,) = releases
    shutil.copy(_only(work, "kernel image", "**/vmlinuz*"), kernel.image)
    config = _only(work, "config", "boot/config-*", "**/lib/modules/*/config")
    shutil.copy(config, folder / "config")
    (folder / "release").write_text(modules.name)

    # An emulated CPU is slow at xz, so the modules that runs load are unpacked.
    _index_modules(step, modules, (*BOOT_MODULES, *adapters.modules_for(architecture)))
    early = _load_order(step, modules, BOOT_MODULES)
    _write_initramfs(step, kernel, architecture, early)
    late = _module_names(modules / "modules.dep")
    late -= {_module_name(path.name) for path in early}
    (folder / "late-modules").write_text("\n".join(sorted(late)))
    sample = next(modules.rglob("*.ko*"), None)
    (folder / "vermagic").write_text(module_field(sample, "vermagic") if sample else "")
    disk.pack(step, modules.parent, kernel.modules)
    shutil.rmtree(work)


def module_field(module: Path, name: str) -> str:
    """Empty if the file is not a module."""
    return host.output(["modinfo", "--field", name, module]).strip()


def _build(guest: str, architecture: Architecture, folder: Path) -> None:
    host.require()
    with steps.step(f"fetching the {guest} {architecture.debian} kernel") as step:
        with debian.archive(step, architecture) as archive:
            names = packages(archive, guest, architecture)
            archive.unpack(names, folder / "work", dependencies=False)
        assemble(step, architecture, folder)


def prepare(guest: str, architecture: Architecture) -> Kernel:
    unpacked = adapters.modules_for(architecture)
    key = cache.key(SUITES[guest], architecture.name, *unpacked, *BUILDERS)
    build = functools.partial(_build, guest, architecture)
    return Kernel(cache.entry("kernel", key, build))
