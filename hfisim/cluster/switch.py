"""The management network: an Ethernet switch between QEMU's Unix sockets."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

ETHERNET_HEADER = 14
# How long a node that is not reading can hold up the others.
SEND_PATIENCE_SECONDS = 0.2


def _forward(hub: socket.socket, ports: dict[int, str], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            frame, source = hub.recvfrom(65536)
        except TimeoutError:
            continue
        if len(frame) < ETHERNET_HEADER:
            continue
        # A node's number is the last byte of its address.
        is_group, number = frame[0] & 1, frame[5]
        for node, path in ports.items():
            if path != source and (is_group or node == number):
                with contextlib.suppress(OSError):
                    hub.sendto(frame, path)


@contextlib.contextmanager
def running(path: Path, ports: dict[int, Path]) -> Iterator[None]:
    stop = threading.Event()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as hub:
        hub.bind(str(path))
        hub.settimeout(SEND_PATIENCE_SECONDS)
        names = {node: str(port) for node, port in ports.items()}
        thread = threading.Thread(target=_forward, args=(hub, names, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            hub.sendto(b"", str(path))
            thread.join()
            path.unlink()
