"""Waiting: at a steady pace, after a failure, or for something to happen."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator


async def every(seconds: float) -> AsyncIterator[float]:
    """The Unix time, at once and then at that pace. Ticks that were missed are skipped, not caught up."""
    while True:
        started = time.monotonic()
        yield time.time()
        await asyncio.sleep(max(0.0, seconds - (time.monotonic() - started)))


async def wait_at_most(seconds: float, event: asyncio.Event) -> None:
    """Returns when the event is set or the time is up, and clears the event."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


class Backoff:
    """Doubling pauses, jittered so that many clients do not return together."""

    def __init__(self, first: float = 0.25, longest: float = 10.0) -> None:
        self._first = self._next = first
        self._longest = longest

    def reset(self) -> None:
        self._next = self._first

    async def pause(self) -> None:
        await asyncio.sleep(self._next * random.uniform(0.5, 1))
        self._next = min(2 * self._next, self._longest)
