"""Bare loopback UDP, beside two processes that spin as polling guests do."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import socket
import statistics
import time
from collections.abc import Callable, Iterator

from .. import signals

DATAGRAM_BYTES = 63_000
BUFFER_BYTES = 8 << 20
SECONDS = 2
PINGS = 2000
# No loop or wait lasts longer.
LIFETIME_SECONDS = 30
PR_SET_PDEATHSIG = 1


def _spin() -> None:
    deadline = time.monotonic() + LIFETIME_SECONDS
    while time.monotonic() < deadline:
        pass


def _answer(end: socket.socket, every: int) -> None:
    buffer = bytearray(DATAGRAM_BYTES)
    with contextlib.suppress(OSError):
        while True:
            for _ in range(every):
                end.recv_into(buffer)
            end.send(bytes(64))


@contextlib.contextmanager
def _beside(function: Callable[..., None], *arguments: object) -> Iterator[None]:
    launcher = os.getpid()

    def tied_to_launcher() -> None:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() == launcher:
            function(*arguments)

    process = multiprocessing.get_context("fork").Process(target=tied_to_launcher)
    # They stay blocked in the child: Ctrl-C is for the launcher, which ends it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals.ENDINGS)
    process.start()
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield
    finally:
        process.kill()
        process.join()


def _bandwidth(near: socket.socket, far: socket.socket) -> float:
    """With credits as the fabric has them, so that no time goes on lost datagrams."""
    granted = far.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
    batch = max(1, granted // 4 // (2 * DATAGRAM_BYTES))
    datagram, taken = bytes(DATAGRAM_BYTES), 0
    with _beside(_answer, far, batch):
        began = time.monotonic()
        for _ in range(2 * batch):
            near.send(datagram)
        while (elapsed := time.monotonic() - began) < SECONDS:
            for _ in range(batch):
                near.send(datagram)
            near.recv(64)
            taken += batch
    return taken * DATAGRAM_BYTES / elapsed / (1 << 20)


def _latencies(near: socket.socket, far: socket.socket) -> list[float]:
    times = []
    with _beside(_answer, far, 1):
        for _ in range(PINGS):
            began = time.perf_counter()
            near.send(bytes(64))
            near.recv(64)
            times.append((time.perf_counter() - began) / 2 * 1e6)
    return times


@contextlib.contextmanager
def _pair() -> Iterator[tuple[socket.socket, socket.socket]]:
    with (
        socket.socket(type=socket.SOCK_DGRAM) as near,
        socket.socket(type=socket.SOCK_DGRAM) as far,
    ):
        for end in (near, far):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES // 2)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES // 2)
            end.settimeout(LIFETIME_SECONDS)
            end.bind(("127.0.0.1", 0))
        near.connect(far.getsockname())
        far.connect(near.getsockname())
        yield near, far


def measure() -> dict[str, float]:
    with _beside(_spin), _beside(_spin):
        with _pair() as ends:
            bandwidth = _bandwidth(*ends)
        with _pair() as ends:
            times = _latencies(*ends)
    return {
        **dict.fromkeys(("write-64k", "read-64k", "send-64k", "write-1m"), bandwidth),
        "latency": statistics.median(times),
        "latency-99": statistics.quantiles(times, n=100)[98],
    }
