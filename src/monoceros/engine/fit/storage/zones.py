"""The zone and region labels of a bound volume. They predate node affinity, and still bind."""

from collections.abc import Iterator

from monoceros.model.constraints import NodeTerm, Requirement
from monoceros.model.storage import Volume

_ZONE = "topology.kubernetes.io/zone"
_REGION = "topology.kubernetes.io/region"
_SUCCESSORS = {
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
    _ZONE: _ZONE,
    _REGION: _REGION,
}
_NO_TOPOLOGY = NodeTerm(tuple(Requirement(key, "DoesNotExist") for key in _SUCCESSORS))
"""A node with none of these labels is taken to be in a cluster with one zone."""


def zone_terms(volume: Volume) -> Iterator[tuple[NodeTerm, ...]]:
    """For each such label of the volume, the node affinity that means the same."""
    for key, successor in _SUCCESSORS.items():
        values = tuple(volume.labels.get(key, "").split("__"))
        if all(values):
            by_successor = Requirement(key, "DoesNotExist"), Requirement(successor, "In", values)
            yield NodeTerm((Requirement(key, "In", values),)), NodeTerm(by_successor), _NO_TOPOLOGY
