"""How many volumes a CSI driver can attach to one node.

A pod that leaves the node relaxes the limit, as does a change to its CSINode, to an attachment
there, or to a claim that is used there.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monoceros.engine.fit.row import Row
from monoceros.engine.fit.rule import Verdict
from monoceros.engine.fit.storage.store import Index, Store, claims_of
from monoceros.engine.fit.table import NodeTable
from monoceros.model.constraints import Constraints
from monoceros.model.storage import AttachLimits, StorageClass, Volume, VolumeClaim


class Disk(NamedTuple):
    driver: str
    handle: str


class Slots(NamedTuple):
    """Of one driver on one node."""

    spare: int
    in_use: set[str]
    """The handles that pods use. Another pod that wants one of them takes no further slot."""


def disk_of(store: Store, claim: VolumeClaim) -> Disk | None:
    """What a claim attaches, or will once it has a volume. None if it is not a CSI volume."""
    if (volume := store.get(Volume, claim.volume)) is not None:
        return Disk(volume.driver, volume.handle) if volume.driver else None
    storage_class = store.get(StorageClass, claim.storage_class)
    if storage_class is None or not storage_class.provisioner:
        return None
    return Disk(storage_class.provisioner, f"<claim>{claim.namespace}/{claim.name}")


def inline_disks(constraints: Constraints) -> Iterator[Disk]:
    return (Disk(disk.driver, disk.handle) for disk in constraints.inline_disks if disk.driver)


class Attachments:
    def __init__(self, store: Store) -> None:
        self.slots: dict[str, dict[str, Slots]] = {}
        """By node and driver, where there is a limit."""
        self._store = store
        self._nodes_with_spare: Index[tuple[str, int], str] = Index()

    def refresh(self, node: str) -> None:
        for driver, slots in self.slots.pop(node, {}).items():
            self._nodes_with_spare.change((driver, slots.spare), node, -1)
        if counted := self.count(node):
            self.slots[node] = counted
        for driver, slots in counted.items():
            self._nodes_with_spare.change((driver, slots.spare), node, 1)

    def count(self, node: str) -> dict[str, Slots]:
        store = self._store
        limits = store.get(AttachLimits, node)
        if limits is None or not limits.limits:
            return {}
        seats = store.users_on_node[node]
        names = (name for seat in seats for name in claims_of(seat))
        claims = (store.get(VolumeClaim, name, namespace) for namespace, name in names)
        in_use = {disk for claim in claims if claim and (disk := disk_of(store, claim))}
        in_use.update(disk for seat in seats for disk in inline_disks(seat.constraints))
        attached = in_use | {
            Disk(attachment.driver, volume.handle)
            for attachment in store.attachments_on_node[node]
            if (volume := store.get(Volume, attachment.volume)) and volume.driver
        }
        return {
            driver: Slots(max(limit - len(_handles(attached, driver)), 0), _handles(in_use, driver))
            for driver, limit in limits.limits
        }

    def nodes_short_of(self, driver: str, slots: int) -> Iterator[str]:
        for spare in range(slots):
            yield from self._nodes_with_spare[driver, spare]


class WithinLimit:
    def __init__(
        self, table: NodeTable, attachments: Attachments, driver: str, disks: Iterable[Disk]
    ) -> None:
        self._table = table
        self._attachments = attachments
        self._driver = driver
        self._handles = _handles(disks, driver)

    def admits(self, row: Row) -> bool:
        slots = self._attachments.slots.get(row.name, {}).get(self._driver)
        return slots is None or len(self._handles - slots.in_use) <= slots.spare

    def verdicts(self) -> Iterator[Verdict]:
        driver = self._driver
        passed = np.ones(self._table.size, np.bool_)
        for node in self._attachments.nodes_short_of(driver, len(self._handles)):
            if (row := self._table.rows.get(node)) is not None:
                passed[row.index] = self.admits(row)
        yield Verdict(passed, "attach-limit", driver, f"can attach no more volumes of {driver}")


def _handles(disks: Iterable[Disk], driver: str) -> set[str]:
    return {disk.handle for disk in disks if disk.driver == driver}
