"""Regular expressions in Go's syntax, matched by RE2 in time linear in the text."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

import re2

# RE2 knows \C, for any byte. Go does not.
_ANY_BYTE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\(C)|\\.", re.DOTALL)


def matches(pattern: str, text: str) -> bool:
    """Whether the pattern is found anywhere in the text. An invalid pattern matches nothing."""
    search = _compiled(pattern)
    return not isinstance(search, str) and search(_encoded(text)) is not None


def matches_any(patterns: Iterable[str], text: str) -> bool:
    return any(matches(pattern, text) for pattern in patterns)


def pattern_error(pattern: str) -> str | None:
    """Why this is not a regular expression, or None if it is one."""
    search = _compiled(pattern)
    return search if isinstance(search, str) else None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Callable[[bytes], object] | str:
    if any(_ANY_BYTE.findall(pattern)):
        return r"invalid escape sequence: \C"
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        search: Callable[[bytes], object] = re2.compile(_encoded(pattern), options).search
    except re2.error as error:
        cause = error.args[0]
        return cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
    return search


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
