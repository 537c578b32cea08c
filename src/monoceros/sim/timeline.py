"""Virtual time: a clock that jumps from one planned action to the next."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVarTuple

EPOCH_MS = 1_700_000_000_000
"""Where a virtual clock starts unless told otherwise. The engine takes a time of 0 as unset."""

_Arguments = TypeVarTuple("_Arguments")


class Timeline:
    """Actions planned for the same moment run in the order in which they were planned."""

    def __init__(self, now_ms: int = EPOCH_MS) -> None:
        self.now_ms = now_ms
        self._planned: list[tuple[int, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = count()

    @property
    def next_ms(self) -> int | None:
        return self._planned[0][0] if self._planned else None

    def at(
        self, when_ms: int, action: Callable[[*_Arguments], object], *arguments: *_Arguments
    ) -> None:
        heapq.heappush(self._planned, (when_ms, next(self._order), action, arguments))

    def after(
        self, delay_ms: int, action: Callable[[*_Arguments], object], *arguments: *_Arguments
    ) -> None:
        self.at(self.now_ms + delay_ms, action, *arguments)

    def run_due(self) -> None:
        while self._planned and self._planned[0][0] <= self.now_ms:
            _, _, action, arguments = heapq.heappop(self._planned)
            action(*arguments)
