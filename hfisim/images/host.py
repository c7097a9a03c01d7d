"""The packages that the host needs."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from .. import steps
from ..errors import SetupError
from . import cache

# For making guests, and then for building QEMU too.
GUEST_PACKAGES = ("cpio", "debian-archive-keyring", "e2fsprogs", "kmod", "xz-utils")
BUILD_PACKAGES = (
    *GUEST_PACKAGES,
    "bison",
    "dpkg-dev",
    "flex",
    "g++",
    "gcc",
    "libattr1-dev",
    "libcap-ng-dev",
    "libglib2.0-dev",
    "libisal-dev",
    "ninja-build",
    "pkgconf",
    "python3-pip",
    "python3-setuptools",
    "python3-venv",
    "python3-wheel",
    "zlib1g-dev",
)

# Debian's interpreter, which sees the python3-* packages above.
PYTHON = "/usr/bin/python3"

# mke2fs and depmod work without root, but are not on a user's PATH.
SBIN_ENV = {"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"}


def missing(packages: Sequence[str]) -> list[str]:
    if not shutil.which("dpkg-query"):
        raise SetupError("the launcher needs a Debian host: dpkg-query was not found")
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n", *packages]
    listing = output(query).splitlines()
    return [name for name in packages if f"installed {name}" not in listing]


def require(packages: Sequence[str] = GUEST_PACKAGES) -> None:
    """Install the packages that are missing. Nothing else needs root."""
    with cache.lock("host packages"):
        absent = missing(packages)
        if not absent:
            return
        # Not our own TMPDIR, which apt's unprivileged user cannot enter.
        apt = ["env", "--unset=TMPDIR", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        if os.geteuid() != 0:
            if not shutil.which("sudo") or subprocess.call(["sudo", "true"]) != 0:
                raise SetupError(
                    "host packages are missing. As root, run:\n"
                    f"  apt-get install {' '.join(absent)}"
                )
            apt.insert(0, "sudo")
        with steps.step(f"installing host packages: {' '.join(absent)}") as step:
            install = ["install", "-y", "--no-install-recommends", *absent]
            for arguments in (["update"], install):
                step.run([*apt, *arguments], in_terminal=True)


def output(command: steps.Command) -> str:
    """What a quick command prints. One that fails usually prints nothing."""
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **SBIN_ENV},
        capture_output=True,
        text=True,
        check=False,
    ).stdout
