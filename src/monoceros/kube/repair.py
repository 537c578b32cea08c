"""Mends JSON that the API server keeps as a user sent it, and that msgspec cannot even skip.

`managedFields` may be nested 10,000 deep, and a device claim's parameters may hold half a surrogate
pair. One such object would otherwise make every list of its kind unreadable.
"""

import re

import msgspec

_KEPT_LEVELS = 100
_MARGIN_LEVELS = 50  # For decoders that run further down the stack than this check does.
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]')
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
"""An escaped backslash, a surrogate pair, or (captured) half of one."""

_skim = msgspec.json.Decoder(msgspec.Raw).decode


def readable(document: bytes) -> bytes:
    """Nearly always the same document. Any other fault is left for its reader to report."""
    try:
        _skim(b"".join((b"[" * _MARGIN_LEVELS, document, b"]" * _MARGIN_LEVELS)))
    except (RecursionError, msgspec.DecodeError):
        return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], _prune(document))
    return document


def _prune(document: bytes) -> bytes:
    """Puts null for whatever is deeper than we ever read."""
    kept = []
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(document):
        if token[0] in b"[{":
            depth += 1
            if depth == _KEPT_LEVELS + 1:
                kept.append(document[start : token.start()])
                start = len(document)
        elif token[0] in b"]}":
            depth -= 1
            if depth == _KEPT_LEVELS:
                start = token.end()
    return b"null".join((*kept, document[start:]))
