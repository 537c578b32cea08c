"""A column of submission times: all seconds or durations, or all dates."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from dateutil import parser as dates

from monoceros.config.problems import quoted
from monoceros.sim.readers.table import Row, Table
from monoceros.sim.scenario import MAX_TIME_MS

_DATE = re.compile(r"[0-9]+([-/.])[0-9]{1,2}\1[0-9]|[A-Za-z]{3}.*[0-9]|[0-9]{8}T|:.*[AP]M")
_DAY_OR_MONTH_FIRST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2[0-9]{2}")
_SERIAL_DAYS = range(42_000, 50_000)
"""From 2015 to 2036."""
_UNSTATED = datetime(2000, 1, 1)


def read_moments_ms(table: Table, column: str) -> list[int]:
    """One for each row, from the earliest. A date without a zone is in UTC."""
    if not table.rows:
        return []
    dated = _is_date(table, table.text(table.rows[0], column))
    for row in table.rows:
        text = table.text(row, column)
        if _is_duration(table, text) if dated else _is_date(table, text):
            first = f"line {table.rows[0].line} has {'a date' if dated else 'seconds'}"
            raise table.error(row, column, f"{quoted(text)} does not fit, since {first}")
    if dated:
        moments_ms = _read_dates_ms(table, column)
    else:
        parse = partial(table.notation.duration_ms, unit=table.unit(column))
        moments_ms = [table.required(row, column, parse) for row in table.rows]
        if all(moment_ms // 1000 in _SERIAL_DAYS for moment_ms in moments_ms):
            table.warnings.append(
                f"{table.path}: {column} is read as seconds, but looks like a spreadsheet's day "
                "numbers; if it is, format the column as dates and save it again."
            )
        moments_ms = _from_earliest(moments_ms)
    if max(moments_ms) > MAX_TIME_MS:
        row = table.rows[moments_ms.index(max(moments_ms))]
        raise table.error(row, column, "it is over 100 years after the first submission")
    return moments_ms


def _is_date(table: Table, text: str) -> bool:
    return bool(_DATE.search(text[:100])) and not _is_duration(table, text)


def _is_duration(table: Table, text: str) -> bool:
    with suppress(ValueError):
        return table.notation.duration_ms(text) >= 0
    return False


def _read_dates_ms(table: Table, column: str) -> list[int]:
    def read(day_first: bool) -> list[int]:
        parse = partial(_parse_date_ms, day_first=day_first)
        return _from_earliest([table.required(row, column, parse) for row in table.rows])

    unclear: Row | None = None
    for row in table.rows:
        if parts := _DAY_OR_MONTH_FIRST.match(table.text(row, column)):
            if parts[2] == "." or max(int(parts[1]), int(parts[3])) > 12:
                return read(day_first=int(parts[3]) <= 12)
            unclear = unclear or row
    moments_ms = read(day_first=False)
    # Only the gaps matter, so the order of day and month often does not.
    if unclear is not None and moments_ms != read(day_first=True):
        cause = "is ambiguous: the day or the month may come first; write dates as 2024-03-01"
        raise table.error(unclear, column, f"{quoted(table.text(unclear, column))} {cause}")
    return moments_ms


def _parse_date_ms(text: str, day_first: bool) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_loosely(text, day_first)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _parse_loosely(text: str, day_first: bool) -> datetime:
    problem = f"{quoted(text)} is not a date such as 2024-03-01 09:30:00"
    parts = _DAY_OR_MONTH_FIRST.match(text)
    # The library would swap day and month in silence.
    if (
        len(text) > 100
        or not _DATE.search(text)
        or (parts and int(parts[3 if day_first else 1]) > 12)
    ):
        raise ValueError(problem)
    try:
        with warnings.catch_warnings(action="error"):  # Such as an unknown time zone.
            return dates.parse(text, default=_UNSTATED, dayfirst=day_first and bool(parts))
    except (ValueError, OverflowError, Warning) as error:
        raise ValueError(problem) from error


def _from_earliest(moments_ms: list[int]) -> list[int]:
    earliest_ms = min(moments_ms)
    return [moment_ms - earliest_ms for moment_ms in moments_ms]
