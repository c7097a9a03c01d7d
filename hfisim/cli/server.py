"""Serves the requests of `exec`, `cp`, `ctl`, `reload`, `ls` and `down`."""

import collections
import contextlib
import os
import select
import selectors
import socket
import threading
from collections.abc import Iterator
from typing import Any

from .. import options
from ..cluster import Cluster, Node, Process
from ..errors import ClusterError, SetupError, describe
from . import registry
from .registry import Channel, Message

LOOKING_SECONDS = 0.25


def reply_with_error(channel: Channel, error: Exception, said: list[str]) -> None:
    status = error.status if isinstance(error, ClusterError) else SetupError.status
    with contextlib.suppress(OSError):
        channel.send(error=describe(error), status=status, said=said)


def _has_hung_up(connection: socket.socket, seconds: float) -> bool:
    watcher = select.poll()
    watcher.register(connection, select.POLLRDHUP)
    return bool(watcher.poll(seconds * 1000))


def _pass_input(channel: Channel, process: Process) -> None:
    with contextlib.suppress(ClusterError, OSError, ValueError):
        while message := channel.receive():
            if "size" in message:
                process.resize(*message["size"])
            elif not message["input"]:
                process.close_input()
            elif not process.write(message["input"].encode("latin-1")):
                return


def _can_be_cut_short(request: Message) -> bool:
    """Half of a reload, or of a reset, would leave a node that nobody asked for."""
    if request["verb"] == "ctl":
        return bool(request["words"] == ["barrier"])
    return request["verb"] in ("exec", "copy-to", "copy-from")


class Server:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # Those who have asked for the end, and wait for the verdict.
        self.leaving: list[Channel] = []
        self._stopper, self._stopped = socket.socketpair()

    def _node(self, text: str) -> Node:
        nodes = self._cluster.nodes
        number = text.lower().removeprefix("node")
        return nodes[options.number("the node", number, 1, len(nodes)) - 1]

    def _execute(self, channel: Channel, request: Message) -> int:
        size = request["terminal"]
        limit = None if size else self._cluster.options.timeout
        process = self._node(request["node"]).start(
            request["words"],
            env=request["env"],
            stdin=True,
            streamed=True,
            terminal=size,
            timeout=request["timeout"] or limit,
        )
        threading.Thread(
            target=_pass_input, args=(channel, process), daemon=True
        ).start()
        try:
            while chunk := process.read():
                channel.send(stream=chunk[0], data=chunk[1].decode("latin-1"))
        finally:
            process.kill()
        # A report is not used up on a client that has gone.
        if _has_hung_up(channel.connection, 0):
            raise ConnectionResetError
        return process.wait().status

    def _reload(self, modules: list[tuple[str | None, str]]) -> list[str]:
        paths = collections.defaultdict(list)
        for number, path in modules:
            for node in [self._node(number)] if number else self._cluster.nodes:
                paths[node].append(path)
        return [line for node in paths for line in node.reload(*paths[node])]

    def _about(self) -> list[object]:
        cluster = self._cluster
        devices = dict.fromkeys(node.device.name for node in cluster.options.nodes)
        states = collections.Counter(node.state for node in cluster.nodes)
        nodes = ",".join(f"{count}-{state}" for state, count in states.items())
        return [os.getpid(), ",".join(devices), nodes, str(cluster.output)]

    def _answer(self, channel: Channel, request: Message, said: list[str]) -> Any:
        match request["verb"]:
            case "exec":
                return self._execute(channel, request)
            case "ctl":
                return self._node(request["node"]).request(*request["words"])
            case "copy-to":
                node = self._node(request["node"])
                node.copy_to(request["on_host"], request["on_node"])
            case "copy-from":
                node = self._node(request["node"])
                node.copy_from(request["on_node"], request["on_host"])
            case "reload":
                said += self._reload(request["modules"])
            case "about":
                return self._about()
            case unknown:
                raise SetupError(f"this cluster's supervisor knows no '{unknown}'")
        return None

    def _end_with_client(self, channel: Channel, serving: threading.Thread) -> None:
        """Apart from its input, of which a command may have left much unread."""
        while serving.is_alive():
            if _has_hung_up(channel.connection, LOOKING_SECONDS):
                self._cluster.interrupt(serving)
                return

    def _serve(self, connection: socket.socket) -> None:
        channel, said = Channel(connection), list[str]()
        try:
            if request := channel.receive():
                if request["verb"] == "down":
                    self.leaving.append(channel)
                    self.stop()
                    return
                if _can_be_cut_short(request):
                    watched = channel, threading.current_thread()
                    watch = self._end_with_client
                    threading.Thread(target=watch, args=watched, daemon=True).start()
                channel.send(answer=self._answer(channel, request, said), said=said)
        except Exception as error:
            reply_with_error(channel, error, said)
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _is_dead(self) -> bool:
        states = {node.state for node in self._cluster.nodes}
        return "dead" in states and states <= {"dead", "killed"}

    def stop(self) -> None:
        self._stopper.send(b".")

    def _accept(self, listener: socket.socket) -> None:
        connection, _ = listener.accept()
        if registry.is_ours(connection):
            threading.Thread(
                target=self._serve, args=(connection,), daemon=True
            ).start()
        else:
            connection.close()

    def serve(self, listener: socket.socket) -> None:
        """Until someone asks for the end, or no QEMU is left."""
        with selectors.DefaultSelector() as selector:
            for each in (listener, self._stopped):
                selector.register(each, selectors.EVENT_READ)
            while not self._is_dead():
                ready = [key.fileobj for key, _ in selector.select(LOOKING_SECONDS)]
                if self._stopped in ready:
                    return
                if ready:
                    # With too many clients at once, the next must wait for a file.
                    with contextlib.suppress(OSError):
                        self._accept(listener)


@contextlib.contextmanager
def beside(cluster: Cluster, name: str) -> Iterator[None]:
    """Serve a cluster of this process under a name, on a thread."""
    entry, requests = registry.Entry(name), Server(cluster)
    try:
        with entry.listen(cluster.output) as listener:
            serving = threading.Thread(target=requests.serve, args=(listener,))
            serving.start()
            try:
                yield
            finally:
                requests.stop()
                serving.join()
    finally:
        entry.remove()
