"""Selectors of labels and of nodes."""

from collections.abc import Iterable

from monoceros.manifests.kind import Wire
from monoceros.model.constraints import NodeTerm, Requirement, Selector


class Expression(Wire):
    key: str
    operator: str
    values: tuple[str, ...] | None = None


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Expression] | None = None


class NodeSelectorTerm(Wire):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None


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


def _requirements(expressions: Iterable[Expression] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(each.key, each.operator, each.values or ()) for each in expressions or ()
    )
