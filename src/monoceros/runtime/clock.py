"""The time that the engine is told."""

import time

_STEP_MS = 1_000


class Clock:
    """Unix time that never goes back.

    It runs on the monotonic clock, and follows the wall clock only forwards: deadlines that are
    kept on pods must mean the same to the next process.
    """

    def __init__(self) -> None:
        self._offset_ms = time.time_ns() // 10**6 - time.monotonic_ns() // 10**6

    def now_ms(self) -> int:
        now_ms = time.monotonic_ns() // 10**6 + self._offset_ms
        behind_ms = time.time_ns() // 10**6 - now_ms
        if behind_ms > _STEP_MS:
            self._offset_ms += behind_ms
            return now_ms + behind_ms
        return now_ms
