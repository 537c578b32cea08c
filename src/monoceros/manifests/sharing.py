"""Bounded caches, through which equal parts of different objects are read once and kept once."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

_Text = TypeVar("_Text", str, bytes)
_Value = TypeVar("_Value")
_Hashable = TypeVar("_Hashable", bound=Hashable)

_ENTRY_BYTES = 256
"""Roughly what an entry costs beyond its text."""


class Memo(dict[_Text, _Value]):
    """`memo[text]` is `read(text)`. A hit runs no Python code.

    The bound is on size rather than count, since users choose the texts. A full memo starts again,
    which costs one more reading of each text that is still in use.
    """

    def __init__(self, read: Callable[[_Text], _Value], limit_bytes: int = 1 << 20) -> None:
        self._read: Callable[[_Text], _Value] = read
        self._limit_bytes = limit_bytes
        self._size_bytes = 0

    def __missing__(self, text: _Text) -> _Value:
        value = self._read(text)
        if self._size_bytes > self._limit_bytes:
            self.clear()
            self._size_bytes = 0
        self._size_bytes += len(text) + _ENTRY_BYTES
        self[text] = value
        return value


def shared(value: _Hashable) -> _Hashable:
    """An equal value seen lately, or else this one. Python 3.12's `sys.intern` never frees."""
    return value


if not TYPE_CHECKING:  # The decorator's type would hide that what goes in comes out.
    shared = lru_cache(maxsize=1 << 15)(shared)


def shared_labels(labels: dict[str, str] | None) -> dict[str, str]:
    return {shared(key): shared(value) for key, value in labels.items()} if labels else {}
