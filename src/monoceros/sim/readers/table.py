"""A CSV file as spreadsheets save it: finds the separator and the header, and names bad cells."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from monoceros.config.problems import did_you_mean, quoted
from monoceros.sim.readers.cells import Notation
from monoceros.sim.scenario import InputError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_NO_VALUE = frozenset(("", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "null", "nan"))
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_HEADING = re.compile(r"[#\s]*(.*?)[\s_]*(?:[(\[]\s*(\w*)\s*[)\]])?[\s*:]*", re.DOTALL)

_Cell = TypeVar("_Cell")


@dataclass(frozen=True)
class Layout:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    """The columns that show whether the file has decimal points or decimal commas."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    unclosed: bool = False
    """Its last cell opens a quote, and so has swallowed the rest of the file."""


class _Header(NamedTuple):
    found: int
    separator: str
    layout: Layout
    row: Row


class Table:
    def __init__(self, path: Path, text: str, header: _Header) -> None:
        self.path = path
        self.layout = header.layout
        self.warnings: list[str] = []
        self._header = header.row
        self._columns: dict[str, int] = {}
        self._units: dict[str, str] = {}
        self._read_header()
        self.rows = [row for row in _rows(path, text, header.separator) if self._holds_data(row)]
        numbers = {self.text(row, column) for column in self.layout.numeric for row in self.rows}
        self.notation = Notation(numbers, header.separator)
        if len(self.rows) > 1 and self._is_total(self.rows[-1]):
            self.warnings.append(f"{path}: line {self.rows.pop().line} is left out as a total.")

    def text(self, row: Row, column: str) -> str:
        index = self._columns.get(column)
        return row.cells[index] if index is not None and index < len(row.cells) else ""

    def unit(self, column: str) -> str:
        """As in a heading such as `memory (GiB)`."""
        return self._units.get(column, "")

    def required(self, row: Row, column: str, parse: Callable[[str], _Cell]) -> _Cell:
        text = self.text(row, column)
        if not text:
            raise self.error(row, column, "it is empty")
        try:
            return parse(text)
        except ValueError as error:
            unit = self.unit(column)
            aside = f" (the heading gives the unit {quoted(unit)})" if unit else ""
            raise self.error(row, column, f"{error}{aside}") from error

    def optional(
        self, row: Row, column: str, parse: Callable[[str], _Cell], default: _Cell
    ) -> _Cell:
        if self.text(row, column).lower() in _NO_VALUE:
            return default
        return self.required(row, column, parse)

    def error(self, row: Row, column: str, cause: str) -> InputError:
        place = f"line {row.line}, column {self._columns[column] + 1} ({column})"
        return InputError(f"{self.path}, {place}: {cause}")

    def _read_header(self) -> None:
        known = self.layout.required + self.layout.optional
        for index, cell in enumerate(self._header.cells):
            name, unit = _heading(cell, self.layout)
            if name in self._columns:
                raise InputError(f"{self.path}, line {self._header.line}: two columns are {name}")
            if name in known:
                self._columns[name], self._units[name] = index, unit
            elif name:
                warning = f"{self.path}: the column {quoted(cell)} is not used."
                self.warnings.append(f"{warning} {did_you_mean(name, known)}".strip())

    def _holds_data(self, row: Row) -> bool:
        if row.line <= self._header.line or row.cells == self._header.cells:
            return False
        if row.unclosed:
            place = f"line {row.line}, column {len(row.cells)}"
            raise InputError(f"{self.path}, {place}: a quote is not closed")
        if row.cells[0].startswith("#") and self._is_comment(row):
            return False
        if any(row.cells[len(self._header.cells) :]):
            raise InputError(
                f"{self.path}, line {row.line}, column {len(self._header.cells) + 1}: the row has "
                "more cells than the header; put quotes around a cell that holds the separator"
            )
        return True

    def _is_total(self, last: Row) -> bool:
        """A job may be named `total`, so the row must also have gaps, or sums."""
        if not _TOTAL.fullmatch(last.cells[0]):
            return False
        columns = self.layout.required
        return not all(self.text(last, name) for name in columns) or (
            len(self.rows) > 2 and any(self._adds_up(name) for name in columns if name != "submit")
        )

    def _adds_up(self, column: str) -> bool:
        try:
            *parts, whole = (self.notation.quantity(self.text(row, column)) for row in self.rows)
        except ValueError:
            return False
        return sum(parts) == whole > 0

    def _is_comment(self, row: Row) -> bool:
        """A name such as `#12` is data."""
        return not row.cells[0][1:2].isdigit() or len(row.cells) < len(self.layout.required)


def read_table(path: Path, text: str, layouts: Sequence[Layout]) -> Table:
    """The first layout is the one that an error recommends."""
    header = max(_candidates(path, text, layouts), key=lambda one: one.found, default=None)
    wanted = ", ".join(layouts[0].required)
    if header is None:
        raise InputError(f"{path}: found neither Kubernetes objects nor a header with {wanted}")
    present = {_heading(cell, header.layout)[0] for cell in header.row.cells}
    if missing := [name for name in header.layout.required if name not in present]:
        raise InputError(
            f"{path}, line {header.row.line}: the header has no column {' or '.join(missing)}; "
            f"it needs {', '.join(header.layout.required)}"
        )
    return Table(path, text, header)


def _candidates(path: Path, text: str, layouts: Sequence[Layout]) -> Iterator[_Header]:
    for separator in _SEPARATORS:
        for row in islice(_rows(path, text[:65_536], separator), _HEADER_WITHIN_ROWS):
            for layout in layouts:
                names = {_heading(cell, layout)[0] for cell in row.cells}
                if found := len(names.intersection(layout.required)):
                    yield _Header(found, separator, layout, row)


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    """Those that are not empty."""
    # The reader's strict mode would refuse a space after a quote too. So it is given one more,
    # empty line, which only a row with an open quote takes in.
    last_line = text.count("\n") + 2
    lines = io.StringIO(text + "\n\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            cleaned = [cell.strip().strip("\ufeff\u200b") for cell in cells]
            if any(cleaned):
                yield Row(line, cleaned, reader.line_num == last_line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed, or {error}") from error


def _heading(cell: str, layout: Layout) -> tuple[str, str]:
    """A column's name, in the singular or plural that the layout has, and its unit."""
    parts = _HEADING.fullmatch(cell[:80])
    assert parts is not None
    name = re.sub(r"[\s-]+", "_", parts[1].lower())
    known = layout.required + layout.optional
    forms = (form for form in (name, name + "s", name.removesuffix("s")) if form in known)
    return next(forms, name), parts[2] or ""
