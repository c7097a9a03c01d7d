"""Stub firmware for hfi1. The driver checks only a file's header and size."""

import struct
from pathlib import Path

NAMES = ("hfi1_dc8051.fw", "hfi1_fabric.fw", "hfi1_sbus.fw", "hfi1_pcie.fw")

HEADER_BYTES = 128
KEY_BYTES = 256
EXPONENT_BYTES = 4
MU_BYTES = 8
CODE_BYTES = 8


def stub() -> bytes:
    # The header's sizes are in dwords, and leave out the R2 and mu that follow it.
    signed_header = HEADER_BYTES + 2 * KEY_BYTES + EXPONENT_BYTES
    header = struct.pack(
        "<10I",
        6,  # module type
        signed_header // 4,
        0x10000,  # header version
        0,  # module id
        0x8086,  # vendor
        0,  # date
        (signed_header + CODE_BYTES) // 4,
        KEY_BYTES // 4,
        KEY_BYTES // 4,  # modulus
        EXPONENT_BYTES // 4,
    )
    return header.ljust(signed_header + KEY_BYTES + MU_BYTES + CODE_BYTES, b"\0")


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        (folder / name).write_bytes(stub())
