"""A client for QEMU's machine protocol."""

import asyncio
import json
from typing import Any

REPLY_SECONDS = 30


class QmpError(Exception):
    pass


class Qmp:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._lock = asyncio.Lock()
        self._last_id = 0

    async def _exchange(self, command: str, arguments: dict[str, Any]) -> Any:
        self._last_id += 1
        request = {"execute": command, "arguments": arguments, "id": self._last_id}
        self._writer.write(json.dumps(request).encode() + b"\n")
        # Skips the greeting, events, and replies that came too late.
        while line := await self._reader.readline():
            reply = json.loads(line)
            if reply.get("id") == self._last_id:
                if "error" in reply:
                    raise QmpError(reply["error"]["desc"])
                return reply["return"]
        raise QmpError("QEMU has exited")

    async def execute(self, command: str, **arguments: Any) -> Any:
        try:
            async with self._lock, asyncio.timeout(REPLY_SECONDS):
                if not self._last_id:
                    await self._exchange("qmp_capabilities", {})
                return await self._exchange(command, arguments)
        except OSError as error:
            raise QmpError("QEMU's monitor does not answer") from error
