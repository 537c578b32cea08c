"""What a pod asks of its node, added up as the kubelet does."""

from collections.abc import Iterable

import msgspec

from monoceros.config.quantity import MAX_QUANTITY
from monoceros.manifests.amounts import Quantities, read_amounts
from monoceros.manifests.kind import UNREADABLE, Wire
from monoceros.manifests.pod_wire import Container, ContainerStatus, Requirements, Spec, Status
from monoceros.manifests.sharing import Memo, shared
from monoceros.model.resources import MEMORY, PODS, VCORE, Resources, Totals, freeze

_encode = msgspec.json.Encoder().encode
_decode_quantities = msgspec.json.Decoder(Quantities | None).decode


class _Sizing(Wire, array_like=True):
    """Everything on which a request depends."""

    containers: tuple[Container, ...] | None
    init_containers: tuple[Container, ...] | None
    pod_level: Requirements | None
    overhead: msgspec.Raw
    statuses: tuple[ContainerStatus, ...] | None
    init_statuses: tuple[ContainerStatus, ...] | None
    infeasible: bool


def read_request(spec: Spec, status: Status, infeasible: bool) -> tuple[Resources, str]:
    """The request, and what had to be left out of it. `infeasible` is said of a resize."""
    sizing = _Sizing(
        spec.containers,
        spec.init_containers,
        spec.resources,
        spec.overhead,
        status.container_statuses,
        status.init_container_statuses,
        infeasible,
    )
    return _requests[_encode(sizing)]


class _Reckoning:
    def __init__(self, sizing: _Sizing) -> None:
        self._sizing = sizing
        statuses = (*(sizing.statuses or ()), *(sizing.init_statuses or ()))
        self._statuses = {status.name: status for status in statuses}
        self.faults: list[str] = []

    def total(self) -> Totals:
        total = self._of_containers()
        for name, amount in self._requested(self._sizing.pod_level, "the pod's request").items():
            if name in (VCORE, MEMORY) or name.startswith("hugepages-"):
                total[name] = amount
        total = _sum([total, self._amounts(self._sizing.overhead, "the pod's overhead")])
        return total | {PODS: 1}

    def _of_containers(self) -> Totals:
        sidecars: Totals = {}
        start_up: Totals = {}
        for container in self._sizing.init_containers or ():
            with_sidecars = _sum([sidecars, self._of_container(container)])
            start_up = _largest([start_up, with_sidecars])
            if container.restart_policy == "Always":
                sidecars = with_sidecars
        steady = _sum([sidecars, *map(self._of_container, self._sizing.containers or ())])
        return _largest([steady, start_up])

    def _of_container(self, container: Container) -> Totals:
        place = f"the request of container {container.name}"
        status = self._statuses.get(container.name)
        if status is None:
            return self._requested(container.resources, place)
        actual = self._requested(status.resources, place)
        if self._sizing.infeasible and status.resources is not None:
            return actual
        wanted = self._requested(container.resources, place)
        return _largest([wanted, actual, self._amounts(status.allocated_resources, place)])

    def _requested(self, requirements: Requirements | None, place: str) -> Totals:
        return self._amounts(requirements.requests, place) if requirements else {}

    def _amounts(self, document: msgspec.Raw, place: str) -> Totals:
        try:
            amounts, faults = read_amounts(_decode_quantities(document) or {})
        except UNREADABLE as error:
            amounts, faults = {}, [str(error)]
        self.faults += [f"{place}: {fault}" for fault in faults]
        return amounts


def _sum(parts: Iterable[Totals]) -> Totals:
    total: Totals = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    return total


def _largest(parts: Iterable[Totals]) -> Totals:
    largest: Totals = {}
    for part in parts:
        for name, amount in part.items():
            largest[name] = max(largest.get(name, 0), amount)
    return largest


def _reckon(document: bytes) -> tuple[Resources, str]:
    reckoning = _Reckoning(msgspec.json.decode(document, type=_Sizing))
    total = reckoning.total()
    for name in [name for name, amount in total.items() if amount > MAX_QUANTITY]:
        reckoning.faults.append(f"the pod's total request for {name} is too large")
        del total[name]
    return shared(freeze(total)), next(iter(reckoning.faults), "")


_requests = Memo(_reckon)
