"""The requests of hfi-sim-ctl that one boot of a guest waits on."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence

from ..verdict.kernel_log import ProtocolError

# The agent has room for 64 callers, and those that were killed come on top.
MOST_REQUESTS = 1024


class Requests:
    def __init__(self) -> None:
        self._unanswered: set[int] = set()
        self._barriers: dict[int, asyncio.Task[None]] = {}
        # Barriers take turns apart, so that other requests do not wait behind one.
        self._barriers_turn, self._others_turn = asyncio.Lock(), asyncio.Lock()

    def take(
        self,
        number: int,
        text: bytes,
        serve: Callable[[Sequence[str]], Awaitable[None]],
    ) -> asyncio.Task[None]:
        if number in self._unanswered or len(self._unanswered) >= MOST_REQUESTS:
            raise ProtocolError(f"request {number}, after {len(self._unanswered)} more")
        words = [os.fsdecode(each) for each in text.split(b"\0")[:-1]]
        is_barrier = words == ["barrier"]

        async def in_turn() -> None:
            async with self._barriers_turn if is_barrier else self._others_turn:
                await serve(words)

        def finished(_: object) -> None:
            self._unanswered.remove(number)
            self._barriers.pop(number, None)

        task = asyncio.create_task(in_turn())
        task.add_done_callback(finished)
        self._unanswered.add(number)
        if is_barrier:
            self._barriers[number] = task
        return task

    def forget(self, number: int) -> None:
        """Its caller has gone. Anything but a barrier is still carried through."""
        if barrier := self._barriers.get(number):
            barrier.cancel()
