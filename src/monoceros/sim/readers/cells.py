"""Numbers, quantities and durations as people type them. Every fault is a ValueError."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache

from monoceros.config.problems import quoted
from monoceros.config.quantity import parse_kubernetes

_MAX_LENGTH = 100
_DIGITS = r"[0-9.,]*[0-9](?:[ '\u2019_][0-9]{3}(?![0-9]))*(?:[.,][0-9]*)?"
_NUMBER = re.compile(rf"([+\-\u2212]?)({_DIGITS})([eE][+-]?[0-9]{{1,3}})?\s*([A-Za-z]*)")
_TERM = re.compile(rf"({_DIGITS})\s*([A-Za-z]+)\s*")
_CLOCK = re.compile(
    r"(?:([0-9]+)(?:-| days?,? ))?([0-9]+):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]+)?)"
)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]*)?")
_EITHER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_OTHER_MARK = {".": ",", ",": "."}

_TIME_UNITS_MS = {
    name: size_ms
    for names, size_ms in (
        ("ms msec millisecond milliseconds", 1),
        ("s sec secs second seconds", 1_000),
        ("m min mins minute minutes", 60_000),
        ("h hr hrs hour hours", 3_600_000),
        ("d day days", 86_400_000),
        ("w week weeks", 604_800_000),
    )
    for name in names.split()
}
_SUFFIXES = {
    **dict.fromkeys(("b", "bytes", "core", "cores", "cpu", "cpus", "gpu", "gpus"), ""),
    "millicores": "m",
    **{f"{prefix.lower()}b": prefix for prefix in "kMGTP"},
    **{f"{prefix.lower()}i{tail}": f"{prefix}i" for prefix in "KMGTP" for tail in ("", "b")},
}
_TRUE = frozenset(("true", "yes", "y", "t", "on", "x", "wahr", "ja", "vrai", "oui"))
_FALSE = frozenset(("false", "no", "n", "f", "off", "none", "falsch", "nein", "faux", "non"))


class Notation:
    """How one file writes numbers. Its plain cases settle what `1,500` or `1.500` means."""

    def __init__(self, samples: Iterable[str] = (), separator: str = ",") -> None:
        numbers = (_NUMBER.fullmatch(text) for text in samples if "." in text or "," in text)
        marks = {_decimal_mark(number[2]) for number in numbers if number} - {""}
        self._settled = len(marks) == 1
        self._mark = marks.pop() if self._settled else "," if separator == ";" else "."
        # Most cells of a large file repeat.
        self.quantity = cache(self._quantity)
        self.duration_ms = cache(self._duration_ms)
        self.integer = cache(self._integer)

    def _quantity(self, text: str, unit: str = "", milli: bool = False) -> int:
        """A Kubernetes quantity, which may also end in `GiB`, `GB` and the like."""
        problem = f"{quoted(text)} is not a quantity such as 2, 500m or 4Gi"
        number, suffix = self._split(text, problem)
        if number < 0:
            raise ValueError(f"{quoted(text)} is negative")
        suffix = suffix or unit
        try:
            return parse_kubernetes(f"{number:f}{_SUFFIXES.get(suffix.lower(), suffix)}", milli)
        except ValueError as error:
            too_large = f"{quoted(text)} is too large"
            raise ValueError(too_large if "large" in str(error) else problem) from error

    def _integer(self, text: str) -> int:
        problem = f"{quoted(text)} is not a whole number"
        number, suffix = self._split(text, problem)
        if suffix or number != number.to_integral_value():
            raise ValueError(problem)
        return int(number)

    def _duration_ms(self, text: str, unit: str = "") -> int:
        problem = f"{quoted(text)} is not seconds or a duration such as 90s, 1h30m or 01:30:00"
        if len(text) > _MAX_LENGTH:
            raise ValueError(problem)
        if clock := _CLOCK.fullmatch(text):
            days, hours, minutes = (int(part) for part in clock.groups("0")[:3])
            seconds = Decimal(clock[4].replace(",", "."))
            return round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000)
        if _NUMBER.fullmatch(text):
            terms = [self._split(text, problem)]
        elif text and not _TERM.sub("", text):
            terms = [(self._decimal(digits), name) for digits, name in _TERM.findall(text)]
        else:
            raise ValueError(problem)
        try:
            total_ms = sum(n * _TIME_UNITS_MS[(name or unit or "s").lower()] for n, name in terms)
        except KeyError as error:
            raise ValueError(problem) from error
        if total_ms < 0:
            raise ValueError(f"{quoted(text)} is negative")
        return round(total_ms)

    def _split(self, text: str, problem: str) -> tuple[Decimal, str]:
        parts = _NUMBER.fullmatch(text) if len(text) <= _MAX_LENGTH else None
        if parts is None:
            raise ValueError(problem)
        sign, digits, exponent, suffix = parts.groups("")
        number = self._decimal(digits).scaleb(int(exponent[1:] or 0))
        return -number if sign and sign != "+" else number, suffix

    def _decimal(self, digits: str) -> Decimal:
        mark = _decimal_mark(digits) or self._mark
        grouping = _OTHER_MARK[mark]
        if _EITHER.fullmatch(digits) and grouping in digits and not self._settled:
            raise ValueError(
                f"{quoted(digits)} is ambiguous; write {digits.replace(grouping, '')} "
                f"or {digits.replace(grouping, mark)}"
            )
        if digits.count(mark) > 1 or (grouping in digits and not _GROUPED.fullmatch(digits)):
            raise ValueError(f"{quoted(digits)} is not a number")
        return Decimal(re.sub(r"[^0-9.]", "", digits.replace(grouping, "").replace(mark, ".")))


def parse_truth(text: str) -> bool | None:
    word = text.lower()
    return True if word in _TRUE else False if word in _FALSE else None


def parse_labels(text: str) -> dict[str, str]:
    """Such as `zone=a;disk=fast`. Commas, bars and spaces separate them too."""
    labels = {}
    for pair in re.split(r"[;,|\s]+", "=".join(part.strip() for part in text.split("="))):
        key, equals, value = pair.partition("=")
        if pair and not (key and equals):
            raise ValueError(f"{quoted(pair)} is not a label such as zone=a")
        if pair:
            labels[key] = value
    return labels


def _decimal_mark(digits: str) -> str:
    """Empty if the digits alone do not tell."""
    marks = [char for char in digits if char in ".,"]
    if not marks or _EITHER.fullmatch(digits):
        return ""
    grouped = len(marks) > 1 and len(set(marks)) == 1
    return _OTHER_MARK[marks[-1]] if grouped else marks[-1]
