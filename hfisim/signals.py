"""Ctrl-C, SIGTERM and SIGHUP: each unwinds the launcher once, and then ends it."""

import os
import signal
from types import FrameType
from typing import NoReturn

ENDINGS: dict[int, str] = {
    signal.SIGINT: "interrupted",
    signal.SIGTERM: "terminated",
    signal.SIGHUP: "hung up",
}
# Unwinding can be stuck for good, as on a pipe that nobody reads.
UNWINDING_SECONDS = 20

_received: list[int] = []


class Interrupted(KeyboardInterrupt):
    """Raised by any of the signals."""


def received() -> int | None:
    return _received[0] if _received else None


def die(number: int) -> NoReturn:
    """By the signal itself, since only that stops a shell's loop."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # A container's process 1 is immune to it.
    os._exit(128 + number)


def _on_signal(number: int, _: FrameType | None) -> None:
    # A closing terminal sends two, as does timeout(1).
    if _received:
        return
    _received.append(number)
    signal.signal(signal.SIGALRM, lambda *_: die(number))
    signal.alarm(UNWINDING_SECONDS)
    raise Interrupted


def install() -> None:
    for number in ENDINGS:
        # nohup and a script's "&" ask for the other two to be ignored.
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
