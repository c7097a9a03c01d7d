"""Turns a qtest's log into an input for a device's fuzzer (tests/fuzz/device.h)."""

import base64
import re
import struct

WRITE_RAM, CLEAR_RAM, WRITE_BAR, READ_BAR, WRITE_CONFIG, WAIT = range(6)
HURRIED, CONTENDED = 1, 2
STEP = struct.Struct("<BBBxIQ")
SIZE_BITS = {"b": 0, "w": 1, "l": 2, "q": 3}
BARS = range(0xE000_0000, 0xFEC0_0000)
CONFIG_ADDRESS, CONFIG_DATA = 0xCF8, 0xCFC
FIRST_SLOT = 1 << 3


def _block(address, data):
    in_bar = address in BARS
    if not in_bar:
        yield CLEAR_RAM, 0, address, len(data)
    for offset in range(0, len(data), 8):
        word = data[offset : offset + 8]
        if in_bar or any(word):
            kind = WRITE_BAR if in_bar else WRITE_RAM
            size_bits = (len(word) - 1).bit_length()
            yield kind, size_bits, address + offset, int.from_bytes(word, "little")


def _steps(log):
    selected = 0
    for name, rest in re.findall(r"^\[R \+[\d.]+\] (\w+) (.*)$", log, re.MULTILINE):
        words = rest.split()
        if name == "b64write":
            yield from _block(int(words[0], 0), base64.b64decode(words[2]))
        elif name == "write":
            yield from _block(int(words[0], 0), bytes.fromhex(words[2][2:]))
        elif name == "memset":
            address, length, fill = (int(word, 0) for word in words)
            yield from _block(address, bytes([fill]) * min(length, 0x10000))
        elif name == "clock_step":
            yield WAIT, 0, 0, int(words[0])
        elif access := re.fullmatch(r"(read|write|out)([bwlq])", name):
            size_bits = SIZE_BITS[access[2]]
            address, value = int(words[0], 0), int(words[-1], 0)
            if access[1] == "write":
                kind = WRITE_BAR if address in BARS else WRITE_RAM
                yield kind, size_bits, address, value
            elif access[1] == "read":
                if address in BARS:
                    yield READ_BAR, size_bits, address, 0
            elif address == CONFIG_ADDRESS:
                selected = value
            elif selected >> 8 & 0xFFFF == FIRST_SLOT:
                offset = (selected & 0xFC) + address - CONFIG_DATA
                yield WRITE_CONFIG, size_bits, offset, value


def _flags(step, following):
    """A run of register writes is posted, and then lands in one pass."""
    if step[0] != WRITE_BAR:
        return 0
    return CONTENDED | (HURRIED if following[0] == WRITE_BAR else 0)


def as_input(log, contended):
    kept = []
    for step in _steps(log):
        is_polling = step[0] == READ_BAR and kept[-1:] == [step]
        if not is_polling and step[2] < 1 << 32:
            kept.append(step)
    packed = []
    for step, following in zip(kept, [*kept[1:], (WAIT,)], strict=False):
        kind, size_bits, address, value = step
        flags = _flags(step, following) if contended else 0
        packed.append(STEP.pack(kind, size_bits, flags, address, value))
    return b"".join(packed)
