"""Keeps the garbage collector's pauses short, however many pods there are."""

import gc
import sys
import time

_LONG_PASS_S = 0.04
_REVIEW_EVERY_S = 24 * 3600


class _Freezer:
    """A full pass visits every live object, so the survivors of a long one are set aside.

    They are still freed by reference counting. Only a cycle among them would stay. A pass over
    them all is a long pause, so it is made only if a daily review finds that the heap has doubled.
    """

    def __init__(self) -> None:
        self._began_s = 0.0
        self._reviewed_s = time.monotonic()
        self._usual_blocks = 0

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if info["generation"] < 2:
            return
        if phase == "start":
            self._began_s = time.thread_time()
            if time.monotonic() - self._reviewed_s > _REVIEW_EVERY_S:
                self._review()
        elif time.thread_time() - self._began_s > _LONG_PASS_S:
            gc.freeze()

    def _review(self) -> None:
        self._reviewed_s = time.monotonic()
        blocks = sys.getallocatedblocks()
        if not self._usual_blocks:
            self._usual_blocks = blocks
        elif blocks > 2 * self._usual_blocks:
            self._usual_blocks = 0  # The next review sees what is left.
            gc.unfreeze()


def tune_collector() -> None:
    """Call once, after the imports."""
    gc.freeze()
    gc.set_threshold(10_000, 4, 1)
    gc.callbacks.append(_Freezer())
