"""Points Debian's pyverbs at the private symbol version of another libibverbs.

It uses one private symbol, ibv_query_gid_type, whose signature has not changed.
pyverbs is a test binding, and no part of the stack under test.

A guest runs this file alone, for --rdma-core: pyverbs.py LIBRARY
"""

import re
import struct
import sys
from pathlib import Path

PRIVATE = re.compile(rb"IBVERBS_PRIVATE_\d\d\b")


def _elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return struct.pack("<I", value)


def rebind(root: Path, library: Path) -> None:
    new = PRIVATE.findall(library.read_bytes())[0]
    (module,) = root.glob("usr/lib/python3/dist-packages/pyverbs/device.*.so")
    code = module.read_bytes()
    old = PRIVATE.findall(code)[0]
    module.write_bytes(code.replace(old, new).replace(_elf_hash(old), _elf_hash(new)))


if __name__ == "__main__":
    rebind(Path("/"), Path(sys.argv[1]))
