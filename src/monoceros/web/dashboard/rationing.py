"""Keeps views cheap: each is built in slices, and reused for a time in proportion to its cost."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar, cast

from monoceros.web.pacing import Pace

T = TypeVar("T")

REUSE_FACTOR = 100
"""So one view takes at most 1% of the loop, however many people watch it. A page has up to four."""
_MAX_VIEWS = 64


class Work(Pace):
    """Paces one view's building, and counts its processor time without the scheduler's."""

    def __init__(self) -> None:
        super().__init__()
        self._spent_s = -time.thread_time()

    @property
    def spent_s(self) -> float:
        return self._spent_s + time.thread_time()

    async def rest(self) -> None:
        self._spent_s += time.thread_time()
        await super().rest()
        self._spent_s -= time.thread_time()

    async def slices(self, items: Iterable[T], size: int = 500) -> AsyncIterator[list[T]]:
        """The items as they are now. The engine runs between slices, and may change them."""
        remaining = iter(list(items))
        while piece := list(islice(remaining, size)):
            yield piece
            if self.due:
                await self.rest()


@dataclass(slots=True)
class _Entry:
    task: asyncio.Task[Any]
    stale_at_s: float = float("inf")


class Views:
    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._turn = asyncio.Lock()

    async def get(self, key: Hashable, build: Callable[[Work], Awaitable[T]]) -> T:
        """Everybody who asks while it is being built shares the result."""
        now_s = time.monotonic()
        for stale in [known for known, entry in self._entries.items() if entry.stale_at_s <= now_s]:
            del self._entries[stale]
        if key not in self._entries:
            if len(self._entries) == _MAX_VIEWS:
                self._entries.popitem(last=False)
            self._entries[key] = _Entry(asyncio.create_task(self._build(key, build)))
        return cast(T, await asyncio.shield(self._entries[key].task))

    async def _build(self, key: Hashable, build: Callable[[Work], Awaitable[T]]) -> T:
        # One at a time, or every view would take a slice between two of the scheduler's steps.
        async with self._turn:
            work = Work()
            try:
                return await build(work)
            finally:
                if entry := self._entries.get(key):
                    entry.stale_at_s = time.monotonic() + work.spent_s * REUSE_FACTOR
