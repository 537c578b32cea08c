"""What is wrong with a configuration, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from msgspec import Struct

_MAX_QUOTED = 80
_MAX_CANDIDATES = 200
_MAX_SUMMARISED = 20
MAX_PROBLEMS = 1_000


class Problem(Struct, frozen=True):
    message: str
    line: int = 0
    """From 1, or 0 when the problem has no line."""
    path: str = ""
    """The queue's path, or the setting's key."""
    suggestion: str = ""
    """A sentence, such as `Did you mean 'maxapplications'?`."""
    other_line: int = 0
    """The line that this one conflicts with."""

    @property
    def detail(self) -> str:
        """Everything but the line."""
        other = f" (see line {self.other_line})" if self.other_line not in (0, self.line) else ""
        advice = self.suggestion and f". {self.suggestion}"
        path = self.path if self.path.isprintable() else quoted(self.path)
        return (path and f"{path}: ") + self.message + other + advice

    def __str__(self) -> str:
        return f"line {self.line}: {self.detail}" if self.line else self.detail


class ConfigError(ValueError):
    """A configuration is refused. Its text is the problems on one line."""

    def __init__(self, problems: Iterable[Problem], warnings: Iterable[Problem] = ()) -> None:
        self.problems = tuple(problems)
        self.warnings = tuple(warnings)
        parts = [str(problem) for problem in self.problems[:_MAX_SUMMARISED]]
        if len(self.problems) > _MAX_SUMMARISED:
            parts.append(f"and {len(self.problems) - _MAX_SUMMARISED} more")
        super().__init__("; ".join(parts))


class Report:
    """Collects the errors and warnings of one file."""

    def __init__(self) -> None:
        self._errors: dict[Problem, None] = {}
        self._warnings: dict[Problem, None] = {}

    def error(self, line: int, path: str, message: str, advice: str = "", see: int = 0) -> None:
        if len(self._errors) == MAX_PROBLEMS:
            stop = Problem(f"checking stopped after {MAX_PROBLEMS:,} errors")
            raise ConfigError([*_by_line(self._errors), stop], self.warnings)
        self._errors[Problem(message, line, path, advice, see)] = None

    def warn(self, line: int, path: str, message: str, advice: str = "", see: int = 0) -> None:
        if len(self._warnings) < MAX_PROBLEMS:
            self._warnings[Problem(message, line, path, advice, see)] = None

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return _by_line(self._warnings)

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    def raise_errors(self) -> None:
        if self._errors:
            raise ConfigError(_by_line(self._errors), self.warnings)


def _by_line(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(problems, key=lambda problem: problem.line))


def quoted(text: str) -> str:
    """A user's text inside a message: short, on one line, without control characters."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known word that this one is most likely a misspelling of."""
    return _closest(word[:_MAX_QUOTED].lower(), tuple(islice(known, _MAX_CANDIDATES)), cutoff)


@lru_cache(maxsize=256)
def _closest(word: str, known: tuple[str, ...], cutoff: float) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in known}
    found = get_close_matches(word, by_lower, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    match = closest(word, known, cutoff)
    return "" if match is None else f"Did you mean {quoted(match)}?"
