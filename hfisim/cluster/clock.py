"""The launcher's time, which stands still while the launcher does not run.

A stopped launcher, or one whose reader has stopped, hears nothing from its guests.
That must use up none of their time limits, so asyncio's own timers keep this time too.
"""

import asyncio
import time

TICK_SECONDS = 0.1
LONGEST_GAP_SECONDS = 0.5


class Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._last_seen = time.monotonic()
        self._skipped = 0.0
        super().__init__()
        self._tick()

    def _tick(self) -> None:
        self.call_later(TICK_SECONDS, self._tick)

    def time(self) -> float:
        real = time.monotonic()
        if real - self._last_seen > LONGEST_GAP_SECONDS:
            self._skipped += real - self._last_seen - TICK_SECONDS
        self._last_seen = real
        return real - self._skipped


def now() -> float:
    return asyncio.get_running_loop().time()
