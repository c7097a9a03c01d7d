"""Joins the user's terminal to a guest's."""

import asyncio
import contextlib
import os
import sys
import termios
import threading
import tty
from collections.abc import Iterator

END_OF_INPUT = b"\x04"


@contextlib.contextmanager
def _raw_mode() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    saved = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, saved)


async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()

    def pass_input() -> None:
        with contextlib.suppress(OSError, RuntimeError):
            while keys := os.read(sys.stdin.fileno(), 4096):
                loop.call_soon_threadsafe(writer.write, keys)
            loop.call_soon_threadsafe(writer.write, END_OF_INPUT)

    # Input would be lost until the guest has opened its end, and spoken.
    output = await reader.read(4096)
    with _raw_mode():
        threading.Thread(target=pass_input, daemon=True).start()
        while output:
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
            output = await reader.read(4096)
