"""How long work shares the loop with scheduling."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_TURN_S = 0.002
_SLICE = 200


class Pace:
    """Use as `if pace.due: await pace.rest()`."""

    def __init__(self, rest_s: float = 0) -> None:
        self._rest_s = rest_s
        self._until_s = time.monotonic() + _TURN_S

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._until_s

    async def rest(self) -> None:
        if self._rest_s:
            await asyncio.sleep(self._rest_s)
        # Readers take turns, so that a hundred of them slow the engine no more than one does.
        async with _turnstile(asyncio.get_running_loop()):
            await asyncio.sleep(0)
        self._until_s = time.monotonic() + _TURN_S


async def in_slices(live: Iterable[T], size: int = _SLICE) -> AsyncIterator[list[T]]:
    """A copy of a collection, a few items at a time, with the loop running in between."""
    pace = Pace()
    items = list(live)
    for start in range(0, len(items), size):
        if pace.due:
            await pace.rest()
        yield items[start : start + size]


@lru_cache(maxsize=1)
def _turnstile(_: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
