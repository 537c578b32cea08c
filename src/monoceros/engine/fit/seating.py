"""Counts a seat in everything that must know of it, and takes it out again."""

from functools import lru_cache

from monoceros.engine.fit import disks, pod_affinity, ports, preferences
from monoceros.engine.fit.census import Census
from monoceros.engine.fit.changes import Changes
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.seat import Seat
from monoceros.engine.fit.storage.keeper import Keeper, has_claims
from monoceros.engine.fit.table import NodeTable
from monoceros.engine.fit.tally import Subject
from monoceros.model.cluster import Node
from monoceros.model.constraints import Constraints


@lru_cache(maxsize=256)
def carried(constraints: Constraints) -> tuple[Subject, ...]:
    """The tallies that count a seated pod for what it has, rather than for its labels."""
    return (
        *ports.carried(constraints),
        *disks.carried(constraints),
        *pod_affinity.carried(constraints),
        *preferences.carried(constraints),
    )


class Seating:
    def __init__(self, table: NodeTable, census: Census, keeper: Keeper, changes: Changes) -> None:
        self._keeper = keeper
        self._table = table
        self._census = census
        self._changes = changes

    def add(self, seat: Seat) -> None:
        table, census = self._table, self._census
        row = table.rows.get(seat.node) or table.row(seat.node)
        row.seats.add(seat)
        table.charge(row, seat.request, 1)
        if seat.permanent:
            self._count_permanent(seat, row, 1)
        for subject in carried(seat.constraints):
            census.acquire(subject).add(row, 1)
        census.enter(seat, row)
        if has_claims(seat.constraints):
            self._keeper.count(seat, 1)

    def remove(self, seat: Seat) -> None:
        table, census = self._table, self._census
        row = table.rows[seat.node]
        row.seats.remove(seat)
        table.charge(row, seat.request, -1)
        if seat.permanent:
            self._count_permanent(seat, row, -1)
        census.leave(seat, row)
        for subject in carried(seat.constraints):
            tally = census.tallies[subject]
            tally.add(row, -1)
            census.release(tally)
        if has_claims(seat.constraints):
            self._keeper.count(seat, -1)
        self._changes.room_freed(seat.node)
        if row.node is None:
            table.tidy(row)

    def set_node(self, row: Row, node: Node | None) -> None:
        """A node's labels decide the domains in which its pods count, so they are counted anew."""
        self._count_all(row, -1)
        self._table.set_node(row, node)
        self._count_all(row, 1)
        self._changes.node_changed(row.name)
        self._table.tidy(row)

    def _count_all(self, row: Row, step: int) -> None:
        for seat in row.seats:
            self._census.count(seat, row, step)
            for subject in carried(seat.constraints):
                self._census.tallies[subject].add(row, step)

    def _count_permanent(self, seat: Seat, row: Row, step: int) -> None:
        self._table.count_permanent(row, seat.request, step)
        self._changes.node_epoch += 1
