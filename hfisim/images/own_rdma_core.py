"""The user's own rdma-core: --rdma-core."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..adapters import Device
from ..errors import UsageError

MOUNT_POINT = Path("/opt/own-rdma-core")
ELF_MACHINE = slice(18, 20)


@dataclass(frozen=True)
class RdmaCore:
    prefix: Path
    version: str
    # For the guest's commands, and guest/libexec/prepare.
    environment: dict[str, str]


def inspect(prefix: Path, device: Device) -> RdmaCore:
    architecture = device.architecture
    folders = ("lib", "lib64", f"lib/{architecture.name}-linux-gnu")
    found = [
        library
        for folder in folders
        for library in sorted((prefix / folder).glob("libibverbs.so.1.*"))
    ]
    if not found:
        raise UsageError(
            f"--rdma-core: {prefix} has no libibverbs.so.1 in {', '.join(folders)}"
        )
    libraries = found[0].parent
    library = (libraries / "libibverbs.so.1").resolve()
    code = library.read_bytes()
    if int.from_bytes(code[ELF_MACHINE], "little") != architecture.elf_machine:
        raise UsageError(f"--rdma-core: {library} is not for {architecture.name}")
    if (libraries / "libc.so.6").exists():
        raise UsageError(
            f"--rdma-core: {prefix} holds a C library too, which would displace the "
            "guest's: install rdma-core in a prefix of its own"
        )
    name = f"lib{device.provider}"
    if not (provider := next(libraries.rglob(f"{name}-rdmav*.so"), None)):
        raise UsageError(f"--rdma-core: {libraries} lacks the provider {name}")

    def in_guest(path: Path) -> str:
        return str(MOUNT_POINT / path.relative_to(prefix))

    settings = re.search(rb"/[^\0]*libibverbs\.d(?=\0)", code)
    return RdmaCore(
        prefix,
        # As in libibverbs.so.1.14.56.1.
        ".".join(library.name.split(".")[4:]),
        {
            "LD_LIBRARY_PATH": in_guest(libraries),
            "RDMAV_DRIVERS": in_guest(provider.with_name(name)),
            "HFI_SIM_OWN_SETTINGS": settings[0].decode() if settings else "",
        },
    )
