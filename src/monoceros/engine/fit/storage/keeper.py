"""Applies changes to the store, and tells the parked pods whom each one may help."""

from collections.abc import Iterator

from monoceros.engine.fit.changes import Changes
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.rule import Verdict
from monoceros.engine.fit.seat import Seat
from monoceros.engine.fit.storage.attach_limits import Attachments
from monoceros.engine.fit.storage.needs import Needs
from monoceros.engine.fit.storage.store import Address, ClaimName, Store, claims_of
from monoceros.engine.fit.table import NodeTable
from monoceros.model.constraints import Constraints
from monoceros.model.pod import Pod
from monoceros.model.storage import (
    AttachLimits,
    Attachment,
    BindVolume,
    DeviceClaim,
    ReserveDevices,
    StorageCapacity,
    StorageClass,
    StorageObject,
    Volume,
    VolumeClaim,
)


def has_claims(constraints: Constraints) -> bool:
    """An inline disk is as good as a claim, since it may count towards an attach limit."""
    return bool(
        constraints.volume_claims
        or constraints.ephemeral_claims
        or constraints.device_claims
        or constraints.inline_disks
    )


class Keeper:
    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.store = Store()
        self._attachments = Attachments(self.store)
        self._table = table
        self._changes = changes

    def needs(self, pod: Pod) -> Needs:
        return Needs(pod, self._table, self.store, self._attachments)

    def set(self, address: Address, obj: StorageObject | None) -> None:
        known = self.store.objects.get(address)
        if obj == known:
            return
        if known is not None:
            self.store.change(known, -1)
        if obj is not None:
            self.store.change(obj, 1)
        self._changes.happened(address)
        nodes: set[str] = set()
        for version in filter(None, (known, obj)):
            if isinstance(version, Volume | StorageCapacity):
                self._changes.happened(Address(StorageClass, version.storage_class))
            nodes.update(self._nodes_counting(version))
        for node in nodes:
            self._recount(node)

    def count(self, seat: Seat, step: int) -> None:
        self.store.count(seat, step)
        for namespace, name in claims_of(seat):
            self._changes.happened(Address(VolumeClaim, name, namespace))
        for promise in seat.preparations:
            if isinstance(promise, ReserveDevices):
                self._changes.happened(Address(DeviceClaim, promise.claim, seat.namespace))
            elif isinstance(promise, BindVolume) and (
                volume := self.store.get(Volume, promise.volume)
            ):
                self._changes.happened(Address(StorageClass, volume.storage_class))
        self._recount(seat.node)

    def audit(self, seats: list[Seat]) -> Iterator[str]:
        expected = Store()
        for seat in seats:
            if has_claims(seat.constraints):
                expected.count(seat, 1)
        for index in ("users", "users_on_node", "promised_volumes", "promised_devices"):
            if getattr(self.store, index).sets != getattr(expected, index).sets:
                yield f"The index of {index.replace('_', ' ')} of claims disagrees with the pods."
        for node in self._table.rows:
            if self._attachments.slots.get(node, {}) != self._attachments.count(node):
                yield f"Node {node} has a stale count of attached volumes."

    def _recount(self, node: str) -> None:
        before = self._attachments.slots.get(node)
        self._attachments.refresh(node)
        if before is not None and before != self._attachments.slots.get(node):
            self._changes.room_freed(node)

    def _nodes_counting(self, obj: StorageObject) -> Iterator[str]:
        """The nodes whose count of attached volumes may depend on an object."""
        match obj:
            case AttachLimits():
                yield obj.name
            case Attachment():
                yield obj.node
            case VolumeClaim():
                yield from self._nodes_using((obj.namespace, obj.name))
            case Volume():
                yield from (each.node for each in self.store.attachments_of_volume[obj.name])
                for claim in self.store.claims_of_volume[obj.name]:
                    yield from self._nodes_using(claim)
            case StorageClass():
                yield from self.store.users_on_node.sets

    def _nodes_using(self, claim: ClaimName) -> Iterator[str]:
        return (seat.node for seat in self.store.users[claim])


class Claims:
    """The rule for all of a pod's claims. It follows the store as that changes."""

    def __init__(self, keeper: Keeper, pod: Pod) -> None:
        self._keeper = keeper
        self._pod = pod
        self._needs: Needs | None = None

    @property
    def needs(self) -> Needs:
        if self._needs is None or self._needs.version != self._keeper.store.version:
            self._needs = self._keeper.needs(self._pod)
        return self._needs

    def admits(self, row: Row) -> bool:
        return all(rule.admits(row) for rule in self.needs.rules)

    def verdicts(self) -> Iterator[Verdict]:
        for rule in self.needs.rules:
            yield from rule.verdicts()
