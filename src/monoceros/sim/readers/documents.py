"""The Kubernetes objects in a YAML or JSON file, with lists opened out."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from monoceros.manifests.kind import Json
from monoceros.sim.scenario import InputError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 5_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRUCTURED = re.compile(
    r"""\A\s*(?:\{|\[\s*[{\]])|^[ -]*\{?["']?(?:apiVersion|kind|items)["']? *:""", re.MULTILINE
)
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Document:
    path: Path
    kind: str
    body: Json

    @property
    def metadata(self) -> Json:
        return section(self.body, "metadata")

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or self.metadata.get("generateName") or "")

    @property
    def namespace(self) -> str:
        return str(self.metadata.get("namespace") or "default")

    def error(self, cause: object) -> InputError:
        return InputError(f"{self.path}, {self.kind} {self.name[:253] or 'with no name'}: {cause}")


def section(body: Json, *keys: str) -> Json:
    """A nested mapping; empty if it is absent or something else."""
    for key in keys:
        found = body.get(key)
        body = found if isinstance(found, dict) else {}
    return body


def entries(body: Json, key: str) -> list[Json]:
    found = body.get(key)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def looks_structured(text: str) -> bool:
    return _STRUCTURED.search(text, 0, 65_536) is not None


def read_objects(path: Path, text: str) -> list[Document]:
    try:
        return [found for value in _values(path, text) for found in _open(path, value, "")]
    except RecursionError as error:
        raise InputError(f"{path} is nested more than {MAX_DEPTH} deep") from error


def _values(path: Path, text: str) -> list[Any]:
    json_fault = None
    if text.lstrip().startswith(("{", "[")):
        try:
            return list(_json_values(text))
        except ValueError as error:
            json_fault = error  # It may yet be YAML's flow style.
    try:
        _check_limits(path, text)
        return list(yaml.load_all(text, _LOADER))
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}{_describe(json_fault or error)}") from error


def _describe(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f", line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
        return f", line {mark.line + 1}, column {mark.column + 1}: not valid YAML: {error.problem}"
    return f" cannot be read: {' '.join(str(error).split())}"


def _json_values(text: str) -> Iterator[Any]:
    """Several, as when the output of two commands has been joined."""
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield value


def _check_limits(path: Path, text: str) -> None:
    """Before anything is built, since the loader recurses and aliases multiply."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    values = aliased = 0
    for event in yaml.parse(text, _LOADER):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first = opened.pop()
            sizes[anchor] = values - first
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 1)
            aliased += sizes.get(event.anchor, 1)
        if len(opened) > MAX_DEPTH:
            raise InputError(f"{path} is nested more than {MAX_DEPTH} deep")
        if aliased > MAX_ALIASED_VALUES:
            raise InputError(f"{path} has aliases for more than {MAX_ALIASED_VALUES:,} values")


def _open(path: Path, value: Any, implied_kind: str) -> Iterator[Document]:
    if isinstance(value, list):
        for item in value:
            yield from _open(path, item, implied_kind)
    elif isinstance(value, dict) and "items" in value:
        # The API's own lists, such as a PodList, give their items no kind.
        yield from _open(path, value["items"], str(value.get("kind", "")).removesuffix("List"))
    elif isinstance(value, dict) and (kind := value.get("kind") or implied_kind):
        yield Document(path, str(kind), value)
    elif value is not None:
        raise InputError(f"{path} holds something with no `kind`, so not a Kubernetes object")
