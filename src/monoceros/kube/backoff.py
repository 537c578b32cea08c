"""Delays between retries."""

import random


class Backoff:
    """Doubles up to a cap, with jitter so that clients that failed together retry apart."""

    def __init__(self, first_s: float = 0.1, longest_s: float = 5.0) -> None:
        self._first_s = first_s
        self._longest_s = longest_s
        self._next_s = first_s

    def next_s(self, at_least_s: float = 0.0) -> float:
        delay_s = self._next_s * random.uniform(0.5, 1.0)
        self._next_s = min(self._next_s * 2, self._longest_s)
        return max(delay_s, at_least_s)

    def reset(self) -> None:
        self._next_s = self._first_s
