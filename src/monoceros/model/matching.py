"""Whether labels match a selector, with Kubernetes' meaning."""

import operator
import re
from collections.abc import Mapping

from monoceros.model.constraints import NodeTerm, Requirement, Selector

NAME_FIELD = "metadata.name"

_INTEGER = re.compile(r"[+-]?[0-9]{1,64}")
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


def matches(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return False
    for requirement in selector.requirements:
        if not meets(requirement, labels.get(requirement.key)):
            return False
    return True


def node_matches(terms: tuple[NodeTerm, ...] | None, name: str, labels: Mapping[str, str]) -> bool:
    """Whether a node matches any of the terms. Here None admits every node."""
    return terms is None or any(
        (term.labels or term.fields)
        and all(meets(need, labels.get(need.key)) for need in term.labels)
        and all(meets(need, name if need.key == NAME_FIELD else "") for need in term.fields)
        for term in terms
    )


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


def _int64(text: str) -> int | None:
    if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None
