"""An input or an effect on one line, for a replay's difference or a soak's trace."""

from enum import Enum

from msgspec import Struct
from msgspec.structs import fields

from monoceros.model.effects import Effect
from monoceros.model.inputs import Input, PodSeen
from monoceros.model.pod import Pod


def describe(value: Input | Effect) -> str:
    """A pod is shown in full only where it is the news."""
    if isinstance(value, PodSeen):
        return f"PodSeen {_fields(value.pod)}"
    return f"{type(value).__name__} {_fields(value)}"


def _fields(value: Struct) -> str:
    """Those that do not have their default."""
    given = ((field, getattr(value, field.name)) for field in fields(value))
    return " ".join(
        f"{field.name}={_text(content)}"
        for field, content in given
        if content != field.default and content != {}
    )


def _text(content: object) -> str:
    if isinstance(content, Pod):
        return f"{content.namespace}/{content.name}"
    if isinstance(content, Struct):
        return f"({_fields(content)})"
    if isinstance(content, tuple):
        return f"[{', '.join(map(_text, content))}]"
    return str(content.value if isinstance(content, Enum) else content)
