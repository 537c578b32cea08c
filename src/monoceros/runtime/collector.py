"""Keeps the garbage collector's pauses short, however many pods there are."""

import gc
import time

_LONG_PASS_S = 0.04
_THAW_EVERY_S = 24 * 3600


class _Freezer:
    """A full pass visits every live object, so the survivors of a long one are set aside.

    They are still freed by reference counting. Only a cycle among them would stay, so once a day
    one pass visits them all again.
    """

    def __init__(self) -> None:
        self._began_s = 0.0
        self._thawed_s = time.monotonic()

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if info["generation"] < 2:
            return
        if phase == "start":
            self._began_s = time.thread_time()
            if time.monotonic() - self._thawed_s > _THAW_EVERY_S:
                self._thawed_s = time.monotonic()
                gc.unfreeze()
        elif time.thread_time() - self._began_s > _LONG_PASS_S:
            gc.freeze()


def tune_collector() -> None:
    """Call once, after the imports."""
    gc.freeze()
    gc.set_threshold(10_000, 4, 1)
    gc.callbacks.append(_Freezer())
