"""A guest's root disk: Debian's packages, unpacked with no script run."""

import functools
import gzip
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import steps
from ..architectures import HOST, Architecture
from . import cache, debian, disk, firmware, host, pyverbs

PACKAGES = (
    "?essential",
    "busybox-static",
    "dropbear-bin",
    "ethtool",
    # For ice.pkg, without which ice has no RDMA.
    "firmware-intel-misc",
    "ibverbs-providers",
    "ibverbs-utils",
    "iproute2",
    "iputils-ping",
    "kmod",
    "mawk",
    "netbase",
    "nfs-kernel-server",
    "pciutils",
    "perftest",
    "procps",
    "python3",
    "python3-pyverbs",
    "rdma-core",
    "rdmacm-utils",
)
# These take the place of the stable ones in the latest guest.
NEWEST_RDMA_CORE = (
    "ibverbs-providers",
    "ibverbs-utils",
    "libibumad3",
    "libibverbs1",
    # The stable ones have no symbol versions, of which every program would warn.
    "libnl-3-200",
    "libnl-route-3-200",
    "librdmacm1t64",
    "rdmacm-utils",
)
RDMA_CORE_TESTS = "usr/share/doc/rdma-core/tests"

# What the packages' own scripts would have made.
FILES = {
    "etc/passwd": "root::0:0:root:/root:/bin/bash\nnobody:*:65534:65534::/:/bin/sh\n",
    "etc/group": "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n",
    "etc/nsswitch.conf": "hosts: files\n",
    "etc/shells": "/bin/bash\n",
}
LINKS = {
    "usr/bin/awk": "mawk",
    "usr/bin/which": "which.debianutils",
    **{f"usr/bin/{name}": "busybox" for name in ("less", "nc", "vi")},
}


@dataclass(frozen=True)
class Rootfs:
    image: Path
    versions: dict[str, str]


def _add_newest_rdma_core(step: steps.Step, root: Path) -> str:
    libraries = root / "usr/lib/x86_64-linux-gnu"
    shutil.rmtree(libraries / "libibverbs")
    with debian.archive(step, testing=True) as archive:
        versions = archive.unpack(NEWEST_RDMA_CORE, root, dependencies=False)
    # Should they come to need a newer C library, this fails and names it.
    loader, *arguments = debian.unpacked_program(root, "rping")
    step.run([loader, "--list", *arguments])
    pyverbs.rebind(root, libraries / "libibverbs.so.1")
    return versions["libibverbs1"]


def _compile_python(step: steps.Step, root: Path, architecture: Architecture) -> None:
    """Spare the guest from compiling Python's library and rdma-core's tests."""
    for path in (root / RDMA_CORE_TESTS).glob("*.py.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    # Bytecode suits any processor, so a foreign guest borrows an interpreter.
    native = root if architecture == HOST else root.with_name("native")
    if native != root:
        with debian.archive(step) as archive:
            archive.unpack(["base-files", "python3"], native, dependencies=True)
    step.run(
        [*debian.unpacked_program(native, "python3")]
        + ["-B", "-I", "-m", "compileall", "-q", "-j1"]
        + ["-s", root, "-p", "/", *root.glob("usr/lib/python3.*")]
        + [root / RDMA_CORE_TESTS]
    )
    if native != root:
        shutil.rmtree(native)


def _build(
    packages: Sequence[str],
    architecture: Architecture,
    newest_rdma_core: bool,
    folder: Path,
) -> None:
    host.require()
    root = folder / "root"
    with steps.step("building the guest's root disk") as step:
        with debian.archive(step, architecture) as archive:
            versions = archive.unpack(packages, root, dependencies=True)
        if newest_rdma_core:
            versions["rdma-core"] = _add_newest_rdma_core(step, root)
        for name, content in FILES.items():
            (root / name).write_text(content)
        for name, target in LINKS.items():
            if not (root / name).is_symlink() and not (root / name).exists():
                (root / name).symlink_to(target)
        # They would run commands and load modules behind the job's back.
        shutil.rmtree(root / "etc/modprobe.d", ignore_errors=True)
        firmware.write(root / "usr/lib/firmware")
        _compile_python(step, root, architecture)
        disk.pack(step, root, folder / "root.img")
    (folder / "versions.json").write_text(json.dumps(versions, indent=1))


def prepare(
    extra_packages: Sequence[str], architecture: Architecture, newest_rdma_core: bool
) -> Rootfs:
    packages = sorted({*PACKAGES, *extra_packages})
    builders = map(Path, (__file__, disk.__file__, firmware.__file__, pyverbs.__file__))
    variant = (debian.SUITE, architecture.name, str(newest_rdma_core))
    folder = cache.entry(
        "root",
        cache.key(*variant, *packages, *builders),
        functools.partial(_build, packages, architecture, newest_rdma_core),
    )
    versions = json.loads((folder / "versions.json").read_text())
    return Rootfs(folder / "root.img", versions)
