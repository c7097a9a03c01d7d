"""Builds a driver for a stock guest's kernel: `kernel-source` and `build-module`."""

import functools
import os
import re
from pathlib import Path

from .. import steps
from ..architectures import HOST
from ..errors import UsageError
from . import cache, debian, host, kernel

TOOLS = ("?essential", "binutils", "make", "mawk")
# In a namespace of its own, so that it needs no root.
IN_ROOT = (
    'mount --rbind "$1" "$0/mnt" && mount --rbind /dev "$0/dev" && '
    'mount --rbind /proc "$0/proc" && shift && exec chroot "$0" "$@"'
)


def _fetch_source(package: str, folder: Path) -> None:
    with steps.step(f"fetching {package}") as step, debian.archive(step) as archive:
        archive.unpack([package], folder, dependencies=False)


def write_source(guest: str, target: Path) -> None:
    if target.exists() and any(target.iterdir()):
        raise UsageError(f"{target} is not empty")
    release = kernel.prepare(guest, HOST).release
    package = "linux-source-" + ".".join(re.findall(r"\d+", release)[:2])
    fetch = functools.partial(_fetch_source, package)
    folder = cache.entry("linux-source", cache.key(release), fetch)
    target.mkdir(parents=True, exist_ok=True)
    with steps.step(f"unpacking {package}") as step:
        archive = folder / f"usr/src/{package}.tar.xz"
        step.run(["tar", "-xf", archive, "--strip-components=1"], cwd=target)


def _fetch_tools(release: str, root: Path) -> None:
    with (
        steps.step(f"fetching the headers and compiler of Linux {release}") as step,
        debian.archive(step) as archive,
    ):
        archive.unpack([*TOOLS, f"linux-headers-{release}"], root, dependencies=True)
    (root / "usr/bin/awk").symlink_to("mawk")
    (root / "mnt").mkdir(exist_ok=True)


def build_module(guest: str, folder: Path) -> list[Path]:
    """With the guest's own compiler, which the host may not have."""
    folder = folder.resolve()
    if not any((folder / name).is_file() for name in ("Kbuild", "Makefile")):
        raise UsageError(f"{folder} has no Kbuild or Makefile")
    # Drivers include each other's headers by relative paths.
    top = next((up.parent for up in folder.parents if up.name == "drivers"), folder)
    inside = Path("/mnt") / folder.relative_to(top)
    if not re.fullmatch(r"[\w/.+-]+", str(inside)):
        raise UsageError(f"the kernel's make cannot take the name of {folder}")
    release = kernel.prepare(guest, HOST).release
    fetch = functools.partial(_fetch_tools, release)
    root = cache.entry("kernel-tools", cache.key(release, *TOOLS), fetch)
    with steps.step(f"building {folder.name} for Linux {release}") as step:
        step.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", IN_ROOT, root, top]
            + ["make", "-C", f"/usr/src/linux-headers-{release}", f"M={inside}"]
            + [f"-j{len(os.sched_getaffinity(0))}", "CONFIG_DEBUG_INFO_BTF_MODULES="],
            env={**host.SBIN_ENV, "TMPDIR": "/tmp"},
        )
    return sorted(folder.rglob("*.ko"))
