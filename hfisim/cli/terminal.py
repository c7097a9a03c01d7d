"""Joins our standard streams to a command's, on a terminal or not."""

import contextlib
import os
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from typing import Protocol

from .. import steps
from ..errors import ClusterError, SetupError
from ..steps import STDERR, STDIN, STDOUT

READ_BYTES = 32768
PROMPT = r"\h:\w# "


class Peer(Protocol):
    """A Process, or one that a cluster's supervisor runs for us."""

    def write(self, data: bytes) -> bool: ...
    def close_input(self) -> None: ...
    def resize(self, rows: int, columns: int) -> None: ...
    def read(self) -> tuple[str, bytes] | None: ...


def size() -> tuple[int, int] | None:
    """None if our input is no terminal."""
    if not os.isatty(STDIN):
        return None
    columns, rows = os.get_terminal_size(STDIN)
    return rows, columns


def shell() -> tuple[list[str], dict[str, str]]:
    """The command and its variables."""
    if not size():
        return ["/bin/bash"], {}
    return ["/bin/bash", "--norc"], {
        "PS1": PROMPT,
        "TERM": os.environ.get("TERM", "dumb"),
    }


class Keyboard:
    """One reader of our input, which can pass from one command to the next."""

    def __init__(self) -> None:
        self._peer: Peer | None = None
        self._has_ended = False
        self._lock = threading.Lock()

    def _pass_input(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(STDIN, READ_BYTES):
                with contextlib.suppress(ClusterError):
                    if self._peer and not self._peer.write(data):
                        return
        with self._lock:
            self._has_ended = True
            self._close()

    def _close(self) -> None:
        with contextlib.suppress(ClusterError, OSError):
            if self._peer and self._has_ended:
                self._peer.close_input()

    def join(self, peer: Peer) -> None:
        with self._lock:
            is_first, self._peer = not self._peer, peer
            self._close()
        if is_first:
            # In the background, reading a terminal then fails, and does not stop us.
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
            threading.Thread(target=self._pass_input, daemon=True).start()


@contextlib.contextmanager
def _raw(peer: Peer) -> Iterator[None]:
    def pass_size() -> None:
        with contextlib.suppress(ClusterError, OSError):
            peer.resize(*size() or (0, 0))

    saved = termios.tcgetattr(STDIN)
    # On a thread, as the signal may come while we hold a lock that it needs.
    handler = signal.signal(
        signal.SIGWINCH, lambda *_: threading.Thread(target=pass_size).start()
    )
    tty.setraw(STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(STDIN, termios.TCSADRAIN, saved)


def converse(peer: Peer, keyboard: Keyboard, on_terminal: bool) -> None:
    """Until the command's output ends."""
    with _raw(peer) if on_terminal else contextlib.nullcontext():
        keyboard.join(peer)
        while chunk := peer.read():
            stream, data = chunk
            try:
                steps.write(STDOUT if stream == "stdout" else STDERR, data)
            except BrokenPipeError:
                raise
            except OSError as error:
                raise SetupError(
                    f"cannot write the output: {error.strerror}"
                ) from error
