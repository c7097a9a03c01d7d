"""A cluster's event loop, on a thread of its own.

So the guests are watched whatever the caller's thread does meanwhile. Each QEMU is
tied to this thread, and dies with it.
"""

import asyncio
import concurrent.futures
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ..errors import SetupError
from . import clock

Value = TypeVar("Value")


class Runner:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._calls: dict[concurrent.futures.Future[Any], threading.Thread] = {}
        self._interrupted: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        self._lock = threading.Lock()
        self._refusing = False

    def _run(self) -> None:
        assert self._loop
        self._loop.run_forever()
        self._loop.run_until_complete(_cancel_others())
        self._loop.close()

    def __enter__(self) -> None:
        self._loop = clock.Loop()
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        assert self._loop
        self.abort()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _call(self, work: Coroutine[Any, Any, Value], waits: bool) -> Value:
        caller = threading.current_thread()
        with self._lock:
            is_interrupted = waits and caller in self._interrupted
            if self._refusing or is_interrupted or not self._loop:
                work.close()
                raise SetupError("the cluster is not running")
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
            self._calls[future] = caller if waits else self._thread
        try:
            return future.result()
        except concurrent.futures.CancelledError as error:
            raise SetupError("the cluster was stopped") from error
        finally:
            with self._lock:
                if not self._refusing:
                    future.cancel()
                del self._calls[future]

    def call(self, work: Coroutine[Any, Any, Value]) -> Value:
        """Run it in the loop, and wait. It is cancelled if the wait is interrupted."""
        return self._call(work, waits=True)

    def get(self, function: Callable[[], Value]) -> Value:
        async def work() -> Value:
            return function()

        return self._call(work(), waits=False)

    def clean_up(self, work: Coroutine[Any, Any, None]) -> None:
        """As call(), but also after abort()."""
        assert self._loop
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def interrupt(self, thread: threading.Thread) -> None:
        """That thread's call() fails from now on. It can still clear up with get()."""
        with self._lock:
            self._interrupted.add(thread)
            for future, caller in self._calls.items():
                if caller is thread:
                    future.cancel()

    def abort(self) -> None:
        """From any thread: every call fails from now on, those under way too."""
        with self._lock:
            self._refusing = True
            for future in self._calls:
                future.cancel()


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
