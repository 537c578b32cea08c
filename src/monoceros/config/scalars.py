"""Booleans and integers in settings, properties and annotations, as Go's strconv reads them."""

import re

TRUE_WORDS = frozenset({"1", "t", "T", "true", "TRUE", "True"})
_FALSE_WORDS = frozenset({"0", "f", "F", "false", "FALSE", "False"})
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,20})")


def parse_bool(text: str) -> bool:
    """Raises ValueError."""
    if text not in TRUE_WORDS and text not in _FALSE_WORDS:
        raise ValueError(f"{text[:40]!r} is neither true nor false")
    return text in TRUE_WORDS


def parse_int(text: str, bits: int = 64) -> int:
    """Raises ValueError."""
    match = _INTEGER.fullmatch(text)
    if match is None or not -(2 ** (bits - 1)) <= int(match[1] + match[2]) < 2 ** (bits - 1):
        raise ValueError(f"{text[:40]!r} is not a whole number of at most {bits} bits")
    return int(match[1] + match[2])


def parse_count(text: str) -> int:
    """Raises ValueError."""
    match = _INTEGER.fullmatch(text)
    if match is None or match[1] or int(match[2]) >= 2**64:
        raise ValueError(f"{text[:40]!r} is not a whole number from 0 up")
    return int(match[2])
