"""`hfi-sim doctor`: what is missing or stale on this host. It changes nothing."""

import enum
import os
import platform
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .. import folders
from ..adapters import DEVICES
from ..architectures import ARCHITECTURES, HOST, Architecture
from ..errors import ClusterError, describe
from ..images import build, cache, debian, host, stock
from . import clean

ROOM_FOR_FIRST_RUN = 3 << 30
STALE_GUEST_DAYS = 30
# The devices' default for socket-buffer.
SOCKET_BUFFER_BYTES = 8 << 20


class State(enum.Enum):
    OK = "ok"
    # A run copes, or only some runs need it.
    NOTE = "note"
    STALE = "stale"
    MISSING = "missing"


class Finding(NamedTuple):
    state: State
    text: str
    fix: str = ""


def _setup(architecture: Architecture, guest: str = "stable") -> str:
    device = next(d for d in DEVICES.values() if d.architecture == architecture)
    options = [f"--device {device.name}"] * (architecture != HOST)
    options += [f"--guest {guest}"] * (guest != "stable")
    return " ".join(["hfi-sim setup", *options])


def _machine() -> Iterator[Finding]:
    if platform.machine() == HOST.name:
        yield Finding(State.OK, f"{HOST.name}, {len(os.sched_getaffinity(0))} cores")
    else:
        yield Finding(
            State.MISSING,
            f"the launcher needs {HOST.name}, not {platform.machine()}",
            "graft the devices into a QEMU of your own, by docs/install.md",
        )


def _packages() -> Iterator[Finding]:
    installed = (build.INSTALLED / HOST.name).exists()
    absent = host.missing(host.GUEST_PACKAGES if installed else host.BUILD_PACKAGES)
    if absent:
        fix = f"as root, apt-get install {' '.join(absent)}"
        yield Finding(State.MISSING, f"{len(absent)} are not installed", fix)
    else:
        yield Finding(State.OK, "all are installed")


def _mirror() -> Iterator[Finding]:
    debian.mirror()
    # Not its address, which may hold a password.
    given = os.environ.get("HFI_SIM_MIRROR")
    yield Finding(State.OK, "HFI_SIM_MIRROR's" if given else "that of the host's apt")


def _cache() -> Iterator[Finding]:
    cache.require_plain_path()
    path = folders.cache()
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    move = "set XDG_CACHE_HOME to another folder"
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Finding(State.MISSING, f"{nearest} is not a folder to write in", move)
        return
    free = shutil.disk_usage(nearest).free
    used = clean.size(path) if path.exists() else "nothing"
    text = f"{path} holds {used}, with {free / 2**30:.1f}G free"
    if free >= ROOM_FOR_FIRST_RUN:
        yield Finding(State.OK, text)
    else:
        state = State.NOTE if free > folders.NEARLY_FULL_BYTES else State.MISSING
        wanted = f"a first run takes {ROOM_FOR_FIRST_RUN >> 30}G"
        yield Finding(state, f"{text}; {wanted}", f"hfi-sim clean, or {move}")


def _qemu() -> Iterator[Finding]:
    for architecture in ARCHITECTURES.values():
        name, setup = architecture.qemu, _setup(architecture)
        if not (program := stock.qemu(architecture)):
            if any(folders.cache().glob(f"build/*/bin/{name}")):
                yield Finding(State.STALE, f"{name} is of other sources", setup)
            else:
                yield Finding(State.NOTE, f"{name} is built on first use", setup)
        elif banner := stock.banner(program):
            yield Finding(State.OK, f"{name}: {banner}")
        else:
            installed = program.is_relative_to(build.INSTALLED)
            fix = "install hfi-sim again" if installed else "hfi-sim clean"
            yield Finding(State.MISSING, f"{program} does not start", fix)


def _guests() -> Iterator[Finding]:
    for guest in stock.GUESTS:
        setup = _setup(guest.architecture, guest.name)
        if not (parts := guest.prepared()):
            yield Finding(State.NOTE, f"the {guest} is fetched on first use", setup)
            continue
        text = f"the {guest} has {guest.versions}"
        linux, root = parts
        made = min(path.stat().st_mtime for path in (linux.modules, root.image))
        if (days := int(time.time() - made) // 86400) < STALE_GUEST_DAYS:
            yield Finding(State.OK, text)
        else:
            fix = f"hfi-sim clean, and then {setup}"
            yield Finding(State.STALE, f"{text}, of {days} days ago", fix)


def _namespaces() -> Iterator[Finding]:
    probe = ["unshare", "--map-root-user", "--mount", "true"]
    if subprocess.call(probe, stderr=subprocess.DEVNULL) == 0:
        yield Finding(State.OK, "users can make them")
    else:
        text = "users cannot make them, and build-module needs one"
        yield Finding(State.NOTE, text, "allow unprivileged user namespaces")


def _socket_buffers() -> Iterator[Finding]:
    most = int(Path("/proc/sys/net/core/rmem_max").read_text())
    text = f"the host grants {most} bytes"
    if most >= SOCKET_BUFFER_BYTES:
        yield Finding(State.OK, text)
    else:
        fix = f"as root, sysctl net.core.rmem_max={SOCKET_BUFFER_BYTES}"
        yield Finding(State.NOTE, f"{text}, which may limit bandwidth", fix)


EXAMINATIONS: dict[str, Callable[[], Iterator[Finding]]] = {
    "host": _machine,
    "packages": _packages,
    "mirror": _mirror,
    "cache": _cache,
    "QEMU": _qemu,
    "guest": _guests,
    "namespaces": _namespaces,
    "UDP buffers": _socket_buffers,
}


def _findings(examine: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from examine()
    except (ClusterError, OSError) as error:
        yield Finding(State.MISSING, describe(error))


def run() -> None:
    missing = 0
    for subject, examine in EXAMINATIONS.items():
        for state, text, fix in _findings(examine):
            missing += state == State.MISSING
            print(f"{state.value:8} {subject}: {text}")
            if fix:
                print(f"{'':8} fix: {fix}")
    if missing:
        raise ClusterError(f"to be fixed before a run: {missing}")
