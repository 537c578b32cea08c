"""How long steps take, and how long the loop makes others wait."""

import asyncio
import time
from bisect import bisect_left

_BOUNDS_S = (0.0001, 0.001, 0.01, 0.1, 0.25, 1.0, 10.0)
_TICK_S = 0.05


class Histogram:
    def __init__(self) -> None:
        self.bounds_s = _BOUNDS_S
        self.counts = [0] * (len(_BOUNDS_S) + 1)
        """For each bound, and then for infinity. Not cumulative."""
        self.total_s = 0.0
        self.longest_s = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(_BOUNDS_S, seconds)] += 1
        self.total_s += seconds
        self.longest_s = max(self.longest_s, seconds)


async def measure_pauses(pauses: Histogram) -> None:
    """Records how late a timer fires, whatever the cause: a step, a reply or a collection."""
    while True:
        due_s = time.monotonic() + _TICK_S
        await asyncio.sleep(_TICK_S)
        pauses.add(max(time.monotonic() - due_s, 0))
