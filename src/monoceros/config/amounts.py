"""The resource maps of queues.yaml as numbers, and how two of them compare."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from monoceros.config.document import Section
from monoceros.config.problems import Report, closest, quoted
from monoceros.config.quantity import (
    QuantityError,
    format_yunikorn,
    parse_decimal,
    parse_kubernetes,
    parse_yunikorn,
)
from monoceros.model.resources import GPU, MEMORY, PODS, VCORE, Resources, Totals

_COMMON = (VCORE, MEMORY, PODS, GPU, "ephemeral-storage")
_OTHER_NAMES = {
    **dict.fromkeys(("cpu", "cpus", "vcpu", "cores", "requests.cpu", "limits.cpu"), VCORE),
    **dict.fromkeys(("mem", "ram", "requests.memory", "limits.memory"), MEMORY),
    **dict.fromkeys(("gpu", "gpus", "requests.nvidia.com/gpu"), GPU),
}


def read_amounts(section: Section, field: str, path: str, report: Report) -> Totals:
    """One map of a section, without the entries that are in error."""
    amounts: Totals = {}
    for name, text in (getattr(section, field) or {}).items():
        line = section.line(field, name)
        label = f"{field.replace('_', '')} {shown_resource(name)}"
        check_resource_name(name, line, path, report)
        try:
            amounts[name] = parse_yunikorn(text, name)
        except QuantityError as error:
            amount = parse_decimal(text, name)
            if amount is None:
                section.unreadable.add(field)
                report.error(line, path, f"{label}: {error}", _respelling(text, name))
                continue
            amounts[name] = amount
            message = f"{label}: {quoted(text)} is accepted, but YuniKorn would not accept it"
            report.warn(line, path, message, f"Write {format_yunikorn(amount, name)} to suit both.")
    return amounts


def check_resource_name(name: str, line: int, path: str, report: Report) -> None:
    if name in _COMMON:
        return
    # Any name with a domain may be an extended resource, so only a near miss is suspect.
    meant = _OTHER_NAMES.get(name.lower()) or closest(name, _COMMON, 0.9 if "/" in name else 0.7)
    if meant is not None:
        message = f"{quoted(name)} does nothing, because no pod asks for a resource of that name"
        report.warn(line, path, message, f"Did you mean {quoted(meant)}?")


def _respelling(text: str, name: str) -> str:
    """How to write what the text probably meant: `4GB` as 4G, `1e9` as 1G."""
    if name == "cpu":
        return "Did you mean 'vcore'?"
    guess = text.replace(" ", "").replace("_", "").upper().removesuffix("B").replace("I", "i")
    with suppress(QuantityError):
        amount = parse_kubernetes(guess[:-1] + "k" if guess.endswith("K") else guess)
        if amount > 1 and name == MEMORY:
            return f"Did you mean {format_yunikorn(amount, name)}?"
    return ""


def in_force(amounts: Totals) -> Resources:
    """Zeros count only beside something positive."""
    return tuple(sorted(amounts.items())) if any(amounts.values()) else ()


def excesses(amounts: Totals, bound: Mapping[str, int]) -> Iterator[tuple[str, str, str]]:
    """The name, amount and bound of each resource that both name and `amounts` has more of."""
    for name, amount in amounts.items():
        if amount > bound.get(name, amount):
            yield name, format_yunikorn(amount, name), format_yunikorn(bound[name], name)


def lowest(first: Totals, second: Totals) -> Totals:
    if not second:
        return first
    return first | {name: min(amount, first.get(name, amount)) for name, amount in second.items()}


def shown_resource(name: str) -> str:
    return name if name and name.isprintable() and len(name) < 80 else quoted(name)
