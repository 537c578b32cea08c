"""Makes JSON shallow enough to decode.

The API server stores `managedFields` nested up to 10,000 deep, far beyond Python's stack. One such
pod would otherwise make every list of pods unreadable.
"""

import re

import msgspec

_KEPT_LEVELS = 100
_MARGIN_LEVELS = 50  # For decoders that run further down the stack than this check does.
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]')

_skim = msgspec.json.Decoder(msgspec.Raw).decode


def shallow(document: bytes) -> bytes:
    """The same document, or if it is too deep, with null for whatever is deeper than we read."""
    try:
        _skim(b"".join((b"[" * _MARGIN_LEVELS, document, b"]" * _MARGIN_LEVELS)))
    except RecursionError:
        return _prune(document)
    except msgspec.DecodeError:
        pass  # Its reader reports that.
    return document


def _prune(document: bytes) -> bytes:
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
