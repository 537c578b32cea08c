"""What scalars and mappings mean to Go's yaml.v3, where the wanted type decides.

A string is the text as written, so `no`, `1e3` and `007` are good names. Only a field that wants
a number or a boolean looks further.
"""

import base64
import math
import re
from collections.abc import Callable

from monoceros.config.problems import quoted
from monoceros.config.yamltree import Mapping, Node, Scalar, Sequence

_CONSTANTS: dict[str, bool | float | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
}
OLD_BOOLEANS = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF"), False),
}
"""Strings, quoted or not, that a boolean field takes too."""

_TAG_TYPES: dict[str, tuple[type, ...]] = {
    "!!null": (type(None),),
    "!!bool": (bool,),
    "!!int": (int,),
    "!!float": (int, float),
}
_OCTAL = re.compile(r"[+-]?0[0-7]+")
_INTEGER = re.compile(r"[+-]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[+-]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][+-]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?")
_MAX_NUMBER_LENGTH = 400


def resolve(scalar: Scalar) -> str | bool | int | float | None:
    """Raises ValueError if the scalar is not what its tag says."""
    if scalar.tag == "!!binary":
        packed = scalar.text.replace("\n", "")
        return base64.b64decode(packed, validate=True).decode(errors="replace")
    if scalar.tag == "!!timestamp" and not _DATE.match(scalar.text):
        raise ValueError(f"{quoted(scalar.text)} is not a date")
    if scalar.tag not in _TAG_TYPES:
        return scalar.text if scalar.tag or scalar.style else _resolve_plain(scalar.text)
    value = _resolve_plain(scalar.text)
    if type(value) not in _TAG_TYPES[scalar.tag]:
        raise ValueError(f"{quoted(scalar.text)} is not a {scalar.tag}")
    return float(value) if scalar.tag == "!!float" and isinstance(value, int) else value


def is_null(node: Node) -> bool:
    if not isinstance(node, Scalar) or _CONSTANTS.get(node.text, False) is not None:
        return False
    return node.tag == "!!null" or not (node.tag or node.style)


def text_of(scalar: Scalar) -> str:
    """The value of a string field. Raises ValueError."""
    if not scalar.tag:
        return "" if is_null(scalar) else scalar.text
    value = resolve(scalar)
    return value if isinstance(value, str) else "" if value is None else scalar.text


def is_octal(scalar: Scalar) -> bool:
    return _OCTAL.fullmatch(scalar.text) is not None


def _resolve_plain(text: str) -> str | bool | int | float | None:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[0] not in "+-.0123456789" or text.startswith("._") or len(text) > _MAX_NUMBER_LENGTH:
        return text
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits) or _INTEGER.fullmatch(digits):
        number = int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
        if -(2**63) <= number < (2**63 if digits[0] == "+" else 2**64):
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def entries(
    mapping: Mapping, complain: Callable[[int, str, int], None]
) -> dict[str, tuple[int, Node]]:
    """Each key's line and value, with `<<` merged in. `complain` gets line, cause, other line."""
    found: dict[str, tuple[int, Node]] = {}
    lines: dict[str, int] = {}
    merged: list[Node] = []
    for key, value in mapping.pairs():
        if not isinstance(key, Scalar):
            complain(key.line, "a key must be text; is this a template not yet rendered?", 0)
        elif key.text in lines:
            complain(key.line, f"the key {quoted(key.text)} is repeated", lines[key.text])
        else:
            lines[key.text] = key.line
            if key.text == "<<" and (key.tag == "!!merge" or not (key.tag or key.style)):
                merged = value.items if isinstance(value, Sequence) else [value]
            elif not is_null(key):
                found[key.text] = (key.line, value)
    for source in merged:
        if isinstance(source, Mapping):
            for name, entry in entries(source, complain).items():
                found.setdefault(name, entry)
        else:
            complain(lines["<<"], "<< takes a mapping, or a list of mappings", 0)
    return found
