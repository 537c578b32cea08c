"""The annotation in which a pod keeps what a restart must know."""

from functools import lru_cache

import msgspec

from monoceros.manifests.kind import UNREADABLE, Json
from monoceros.model.pod import Stamp

_VERSION = 1
_MAX_LENGTH = 16_384
_MAX_TIME_MS = 2**53


@lru_cache(maxsize=1024)  # The pods of an application share one.
def write_stamp(stamp: Stamp) -> str:
    return msgspec.json.encode({"v": _VERSION, **msgspec.to_builtins(stamp)}).decode()


def read_stamp(text: str) -> Stamp | None:
    """None if it is unreadable or of another version: placement is then simply redone."""
    if len(text) > _MAX_LENGTH:
        return None
    try:
        fields = msgspec.json.decode(text, type=Json)
        if fields.get("v") != _VERSION:
            return None
        stamp = msgspec.convert(fields, Stamp)
    except UNREADABLE:
        return None
    if stamp.gang and not 0 <= stamp.gang.deadline_ms <= _MAX_TIME_MS:
        return None
    return stamp
