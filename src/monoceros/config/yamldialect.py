"""Parser events as Go's yaml.v3 would give them.

That library is a port of libyaml, which does the parsing here. The two have drifted apart in a
few places: some text that only libyaml takes is refused, and some that only Go takes is respelt.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

import yaml

from monoceros.config.problems import ConfigError, Problem, quoted
from monoceros.config.yamlerrors import explain_yaml_error

_BYTE_ORDER_MARK = "\ufeff"
_REPARSE_BUDGET = 4 * 2**20
"""Characters. Each respelling parses the text again."""

_ESCAPED_SLASH = re.compile(r"(?<!\\)(?:\\\\)*\\/")
_COMMENT_RUN = re.compile(r"^ *#.*\n(?:[ \t\r\n]{0,500}#.*(?:\n|\Z))+", re.MULTILINE)
_SURROGATE_PAIRS = re.compile(r"(?:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})+", re.IGNORECASE)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)


def parse_events(text: str, strict: bool) -> Iterator[Any]:
    """Raises ConfigError. Only with `strict` is anything refused that libyaml takes."""
    text = text.removeprefix(_BYTE_ORDER_MARK)
    given = 0
    budget = _REPARSE_BUDGET
    checker = _Checker(text)
    while True:
        try:
            for event in islice(yaml.parse(text, Loader=yaml.CBaseLoader), given, None):
                if strict:
                    checker.check(event, text)
                given += 1
                yield event
            return
        except yaml.YAMLError as error:
            budget -= len(text)
            respelt = _respelt(text, error, strict) if budget > 0 else text
            if respelt == text:
                raise ConfigError([explain_yaml_error(error, text)]) from None
            text = respelt


def _respelt(text: str, error: yaml.YAMLError, strict: bool) -> str:
    """The text with the fault at `error` mended, if Go sees no fault there. No line moves."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return text
    at = error.problem_mark.index
    if error.problem == "found unknown escape character" and text.startswith("\\'", at):
        return text[:at] + text[at + 1 :]
    if error.problem == "found unexpected ':'" and error.context_mark is not None:
        start = error.context_mark.index  # A word that ends in a colon, inside brackets.
        word = text[start : at + 1].replace("'", "''")
        return f"{text[:start]}'{word}'{text[at + 1 :]}"
    if not strict and (pair := _SURROGATE_PAIRS.match(text, max(at - 2, 0))):  # As JSON has them.
        characters: str = json.loads(f'"{pair[0]}"')
        return text[: pair.start()] + characters + text[pair.end() :]
    if text.startswith("\t", at):  # Tabs may indent a comment that follows another.
        for run in _COMMENT_RUN.finditer(text):
            if run.start() < at < run.end():
                spaced = _INDENT.sub(lambda indent: " " * len(indent[0]), run[0])
                return text[: run.start()] + spaced + text[run.end() :]
    return text


class _Checker:
    def __init__(self, text: str) -> None:
        self._in_brackets = [False]
        self._stray_mark = text.find(f"\n{_BYTE_ORDER_MARK}")

    def check(self, event: Any, text: str) -> None:
        if isinstance(event, yaml.ScalarEvent):
            self._check_scalar(event, text)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._in_brackets.append(bool(event.flow_style))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._in_brackets.pop()
        elif isinstance(event, yaml.DocumentStartEvent) and event.version not in (None, (1, 1)):
            _refuse(text, text.find("%YAML"), "only YAML 1.1 is read", "Remove the %YAML line.")
        elif isinstance(event, yaml.DocumentEndEvent):
            self._check_for_stray_mark(event, text)

    def _check_scalar(self, event: Any, text: str) -> None:
        start, end = event.start_mark.index, event.end_mark.index
        if event.style == '"' and "/" in event.value and _ESCAPED_SLASH.search(text[start:end]):
            _refuse(text, start, "the escape \\/ is not read", "Write a plain slash.")
        if not event.style and self._in_brackets[-1] and "?" in event.value:
            message = f"{quoted(event.value)} has a question mark, inside brackets"
            _refuse(text, start, message, "Put it in quotes.")

    def _check_for_stray_mark(self, end: Any, text: str) -> None:
        if 0 <= self._stray_mark < end.start_mark.index - 1:
            message = "the line begins with a byte order mark"
            _refuse(text, self._stray_mark + 1, message, "Remove the invisible character.")


def _refuse(text: str, offset: int, cause: str, advice: str) -> NoReturn:
    line = text.count("\n", 0, offset) + 1
    raise ConfigError([Problem(f"invalid YAML: {cause}", line, suggestion=advice)])
