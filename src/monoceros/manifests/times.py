"""Kubernetes' timestamps, to and from Unix time in milliseconds."""

from datetime import UTC, datetime, timedelta

LONGEST_S = 10**10
"""Three centuries. A user's duration is cut to this, so that every deadline fits in 64 bits."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


def read_time(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def write_time(at_ms: int, precision: str = "seconds") -> str:
    """An event's time needs the precision `microseconds`."""
    moment = _EPOCH + at_ms * _MILLISECOND
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
