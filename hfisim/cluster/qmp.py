"""A client for QEMU's machine protocol."""

import asyncio
import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any

REPLY_SECONDS = 30


class QmpError(Exception):
    pass


class Qmp:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        # Each awaits an event of this name, whose data holds these values.
        self._expected: dict[asyncio.Future[None], tuple[str, Mapping[str, Any]]] = {}
        self._has_ended = False
        self.send("qmp_capabilities")

    def send(self, command: str, **arguments: Any) -> int:
        number = next(self._ids)
        request = {"execute": command, "arguments": arguments, "id": number}
        self._writer.write(json.dumps(request).encode() + b"\n")
        return number

    def _notice(self, event: str, data: Mapping[str, Any]) -> None:
        for waiter, (name, values) in self._expected.items():
            if name == event and values.items() <= data.items() and not waiter.done():
                waiter.set_result(None)

    async def listen(
        self, reader: asyncio.StreamReader, on_event: Callable[[str], None]
    ) -> None:
        try:
            async for line in reader:
                # A QEMU that is killed may leave half a line.
                if not line.endswith(b"\n"):
                    break
                message = json.loads(line)
                if "event" in message:
                    on_event(message["event"])
                    self._notice(message["event"], message.get("data", {}))
                elif (
                    reply := self._replies.get(message.get("id"))
                ) and not reply.done():
                    reply.set_result(message)
        finally:
            self._has_ended = True
            for reply in [*self._replies.values(), *self._expected]:
                if not reply.done():
                    reply.set_exception(QmpError("QEMU has exited"))

    async def wait_for(self, command: str, **arguments: Any) -> Any:
        """Run a command, for however long it takes."""
        if self._has_ended:
            raise QmpError("QEMU has exited")
        number = self.send(command, **arguments)
        self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            reply = await self._replies[number]
        finally:
            del self._replies[number]
        if "error" in reply:
            raise QmpError(reply["error"]["desc"])
        return reply["return"]

    async def execute(self, command: str, **arguments: Any) -> Any:
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                return await self.wait_for(command, **arguments)
        except TimeoutError as error:
            raise QmpError("QEMU's monitor does not answer") from error

    async def cause(
        self,
        event: str,
        data: Mapping[str, Any],
        seconds: float,
        command: str,
        **arguments: Any,
    ) -> None:
        """Run a command, and wait for the event that ends it, or TimeoutError."""
        waiter = asyncio.get_running_loop().create_future()
        self._expected[waiter] = event, data
        try:
            await self.execute(command, **arguments)
            await asyncio.wait_for(waiter, seconds)
        finally:
            del self._expected[waiter]
