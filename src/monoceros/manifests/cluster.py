"""Reads nodes, namespaces, PriorityClasses and PodDisruptionBudgets."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec
import structlog
from msgspec import field

from monoceros.manifests import keys
from monoceros.manifests.amounts import Quantities, read_amounts
from monoceros.manifests.kind import UNREADABLE, Kind, ManifestError, Wire, decoder
from monoceros.manifests.selectors import LabelSelector, read_selector
from monoceros.manifests.sharing import shared, shared_labels
from monoceros.model.cluster import DisruptionBudget, Namespace, Node, PriorityClass, Taint
from monoceros.model.resources import Resources, freeze

_log = structlog.get_logger("manifests")
_Value = TypeVar("_Value")


class _Metadata(Wire):
    name: str
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] | None = None


class _AnnotatedMetadata(_Metadata):
    annotations: dict[str, str] | None = None


class _Annotated(Wire):
    metadata: _AnnotatedMetadata


class _NodeSpec(Wire):
    unschedulable: bool = False
    taints: tuple[Taint, ...] | None = None


class _NodeStatus(Wire):
    allocatable: Quantities | None = None


class _Node(Wire):
    metadata: _Metadata
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None


class _BudgetStatus(Wire):
    disruptions_allowed: int = 0


class _Budget(Wire):
    metadata: _Metadata
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus = field(default_factory=_BudgetStatus)


def _read_node(node: _Node) -> Node:
    capacity, faults = read_amounts(node.status.allocatable or {})
    for fault in faults:
        _log.warning("Part of a node's capacity is ignored", node=node.metadata.name, cause=fault)
    return Node(
        name=shared(node.metadata.name),
        capacity=shared(freeze(capacity)),
        uid=node.metadata.uid,
        labels=shared_labels(node.metadata.labels),
        taints=shared(node.spec.taints or ()),
        cordoned=node.spec.unschedulable,
    )


def _read_namespace(namespace: _Annotated) -> Namespace:
    name, annotations = namespace.metadata.name, namespace.metadata.annotations or {}

    def annotation(key: str, read: Callable[[str], _Value]) -> _Value | None:
        try:
            return read(annotations[key]) if annotations.get(key) else None
        except UNREADABLE as error:
            _log.warning("Annotation ignored", namespace=name, annotation=key, cause=str(error))
            return None

    if annotations.get(keys.NAMESPACE_QUOTA):
        quota = annotation(keys.NAMESPACE_QUOTA, _read_limit) or ()
    else:
        memory = annotation(keys.NAMESPACE_MAX_MEMORY, lambda text: _limit({"memory": text}))
        cpu = annotation(keys.NAMESPACE_MAX_CPU, lambda text: _limit({"cpu": text}))
        quota = (memory or ()) + (cpu or ())
    guaranteed = annotation(keys.NAMESPACE_GUARANTEED, _read_limit) or ()
    return Namespace(
        name=shared(name),
        labels=shared_labels(namespace.metadata.labels),
        quota=_unless_all_zero(quota),
        guaranteed=_unless_all_zero(guaranteed),
        max_apps=annotation(keys.NAMESPACE_MAX_APPS, _read_count) or 0,
        parent_queue=annotations.get(keys.PARENT_QUEUE, ""),
    )


def _read_limit(text: str) -> Resources:
    return _limit(dict(msgspec.json.decode(text, type=dict[str, str])))


def _limit(quantities: Quantities) -> Resources:
    amounts, faults = read_amounts(quantities)
    if faults:
        raise ManifestError(faults[0])
    return tuple(sorted(amounts.items()))


def _unless_all_zero(limit: Resources) -> Resources:
    return limit if any(amount for _, amount in limit) else ()


def _read_count(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,18}", text.strip()):
        raise ManifestError(f"{text[:50]!r} is not a whole number of zero or more")
    return int(text)


def _read_priority_class(priority_class: _Annotated) -> PriorityClass:
    annotations = priority_class.metadata.annotations or {}
    allowed = annotations.get(keys.ALLOW_PREEMPTION) != "false"
    return PriorityClass(priority_class.metadata.name, allowed)


def _read_budget(budget: _Budget) -> DisruptionBudget:
    return DisruptionBudget(
        namespace=shared(budget.metadata.namespace),
        name=budget.metadata.name,
        selector=read_selector(budget.spec.selector),
        allowed=budget.status.disruptions_allowed,
    )


NODES = Kind("Node", "/api/v1/nodes", decoder(_Node, _read_node))
NAMESPACES = Kind("Namespace", "/api/v1/namespaces", decoder(_Annotated, _read_namespace))
PRIORITY_CLASSES = Kind(
    "PriorityClass",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    decoder(_Annotated, _read_priority_class),
)
DISRUPTION_BUDGETS = Kind(
    "PodDisruptionBudget",
    "/apis/policy/v1/poddisruptionbudgets",
    decoder(_Budget, _read_budget),
    optional=True,
)
CLUSTER_KINDS: tuple[Kind[Node | Namespace | PriorityClass | DisruptionBudget], ...] = (
    NODES,
    NAMESPACES,
    PRIORITY_CLASSES,
    DISRUPTION_BUDGETS,
)
