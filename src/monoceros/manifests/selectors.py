"""Selectors of labels and of nodes."""

from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

from monoceros.manifests.kind import Wire
from monoceros.model.constraints import NodeTerm, Requirement, Selector

_SetOperator = Literal["In", "NotIn", "Exists", "DoesNotExist"]
_Operator = TypeVar("_Operator", bound=str)


class _Expression(Wire, Generic[_Operator]):
    key: str
    operator: _Operator
    values: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        count = len(self.values or ())
        if self.operator in ("Gt", "Lt") and count != 1:
            raise ValueError(f"{self.operator} takes exactly one value")
        if self.operator in ("In", "NotIn") and not count:
            raise ValueError(f"{self.operator} needs values")
        if self.operator in ("Exists", "DoesNotExist") and count:
            raise ValueError(f"{self.operator} takes no values")


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[_Expression[_SetOperator]] | None = None


class NodeSelectorTerm(Wire):
    match_expressions: list[_Expression[Literal[_SetOperator, "Gt", "Lt"]]] | None = None
    match_fields: list[_Expression[Literal["In", "NotIn"]]] | None = None


class NodeSelector(Wire):
    node_selector_terms: list[NodeSelectorTerm] | None = None


def read_selector(selector: LabelSelector | None) -> Selector | None:
    if selector is None:
        return None
    pairs = sorted((selector.match_labels or {}).items())
    equalities = tuple(Requirement(key, "In", (value,)) for key, value in pairs)
    return Selector(equalities + _requirements(selector.match_expressions))


def read_node_term(term: NodeSelectorTerm) -> NodeTerm:
    return NodeTerm(_requirements(term.match_expressions), _requirements(term.match_fields))


def read_node_terms(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    if selector is None:
        return None
    return tuple(read_node_term(term) for term in selector.node_selector_terms or ())


def _requirements(expressions: Iterable[_Expression[Any]] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(each.key, each.operator, each.values or ()) for each in expressions or ()
    )
