"""Label selectors, with Kubernetes' meaning."""

import operator
import re
from collections.abc import Mapping

from monoceros.model.constraints import NodeTerm, Requirement, Selector

_INTEGER = re.compile(r"[+-]?[0-9]{1,64}")
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


def matches(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return False
    for requirement in selector.requirements:
        if not meets(requirement, labels.get(requirement.key)):
            return False
    return True


def meets(requirement: Requirement, value: str | None) -> bool:
    """Whether a label's value, which is None if the label is absent, meets a requirement."""
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    compare = _COMPARISONS.get(requirement.operator)
    if compare is None or value is None or len(requirement.values) != 1:
        return False
    number, bound = _int64(value), _int64(requirement.values[0])
    return number is not None and bound is not None and bool(compare(number, bound))


def describe(requirement: Requirement) -> str:
    """As kubectl would write it, such as `disk=fast` or `zone notin (a, b)`."""
    key, values = requirement.key, requirement.values
    match requirement.operator, values:
        case "In", (value,):
            return f"{key}={value}"
        case "NotIn", (value,):
            return f"{key}!={value}"
        case "Exists", _:
            return key
        case "DoesNotExist", _:
            return f"!{key}"
        case "Gt", (value,):
            return f"{key}>{value}"
        case "Lt", (value,):
            return f"{key}<{value}"
    shown = ", ".join(values[:5]) + (", ..." if len(values) > 5 else "")
    return f"{key} {requirement.operator.lower()} ({shown})"


def describe_selector(selector: Selector | None) -> str:
    if selector is None:
        return "no selector"
    return ", ".join(map(describe, selector.requirements)) or "any labels"


def describe_terms(terms: tuple[NodeTerm, ...]) -> str:
    alternatives = [", ".join(map(describe, term.labels + term.fields)) for term in terms[:3]]
    return " or ".join(filter(None, alternatives)) + (" or ..." if len(terms) > 3 else "")


def _int64(text: str) -> int | None:
    if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None
