"""Durations as Go writes them, such as `30s`, `1h30m` or `1.5s`."""

import re
from fractions import Fraction

_MAX_LENGTH = 100
_MAX_NS = 2**63 - 1
_UNITS_NS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS_NS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)")


def parse_duration_ms(text: str) -> int:
    """Milliseconds, rounded away from zero so that a positive duration stays positive.

    Raises ValueError.
    """
    if len(text) > _MAX_LENGTH or not _DURATION.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a duration such as 500ms, 30s or 1h30m")
    total_ns = sum(int(Fraction(count) * _UNITS_NS[unit]) for count, unit in _TERM.findall(text))
    if total_ns > _MAX_NS:
        raise ValueError(f"{text[:40]!r} is too long: a duration must be below 292 years")
    magnitude_ms = -(-total_ns // 10**6)
    return -magnitude_ms if text.startswith("-") else magnitude_ms
