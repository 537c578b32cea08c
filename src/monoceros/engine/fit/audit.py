"""Recomputes the node table and the tallies from the seats and holds, and compares."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from monoceros.engine.fit.census import Census, skips
from monoceros.engine.fit.order import NO_RANK
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.seat import Seat
from monoceros.engine.fit.seating import carried
from monoceros.engine.fit.table import NodeTable, cells
from monoceros.engine.fit.tally import Tally
from monoceros.model.resources import Resources, add_to, freeze, total


def audit_table(
    table: NodeTable, seats: list[Seat], holds: Iterable[tuple[str, Resources]]
) -> Iterator[str]:
    seats_on: defaultdict[str, list[Seat]] = defaultdict(list)
    holds_on: defaultdict[str, list[Resources]] = defaultdict(list)
    for seat in seats:
        seats_on[seat.node].append(seat)
    for node, amounts in holds:
        if amounts:
            holds_on[node].append(amounts)
    for node in sorted((seats_on.keys() | holds_on.keys()) - table.rows.keys()):
        yield f"Node {node} has pods or held room, but no row."
    for row in table.rows.values():
        yield from _audit_row(row, seats_on[row.name], holds_on[row.name])
        yield from _audit_columns(table, row)
    if table.order.names_of(table.live) != sorted(row.name for row in table.live_rows()):
        yield "The order of names does not match the nodes."


def _audit_row(row: Row, seats: list[Seat], holds: list[Resources]) -> Iterator[str]:
    if len(seats) != len(row.seats) or not row.seats.issuperset(seats):
        yield f"Node {row.name} counts {len(row.seats)} pods that are not its {len(seats)}."
    free = dict(row.capacity)
    for amounts in (*(seat.request for seat in seats), *holds):
        add_to(free, amounts, -1)
    for what, kept, expected in (
        ("free", row.free, freeze(free)),
        ("held", row.held, total(holds)),
        ("permanent", row.permanent, total(seat.request for seat in seats if seat.permanent)),
    ):
        if freeze(kept) != expected:
            yield f"Node {row.name} has {what} room {kept}, but should have {dict(expected)}."


def _audit_columns(table: NodeTable, row: Row) -> Iterator[str]:
    index = row.index
    for name, column in table.amounts.items():
        kept = column.capacity[index], column.free[index], column.held[index], column.lasting[index]
        if kept != cells(row, name):
            yield f"The {name} columns disagree with the row of node {row.name}."
    if table.order.ranks[index] != (NO_RANK if row.node is None else table.order.rank_of(row)):
        yield f"Node {row.name} has a stale rank."


def audit_census(table: NodeTable, census: Census, seats: list[Seat]) -> Iterator[str]:
    if sum(len(group.seats) for group in census.groups.values()) != len(seats):
        yield f"The label groups do not hold exactly the {len(seats)} seated pods."
    expected: defaultdict[Tally, Counter[str]] = defaultdict(Counter)
    for seat in seats:
        group, row = census.groups.get(seat.group), table.rows.get(seat.node)
        if group is None or row is None or seat not in group.seats:
            yield f"Pod {seat.uid} is in no label group."
            continue
        own = [census.tallies[s] for s in carried(seat.constraints) if s in census.tallies]
        if len(own) != len(carried(seat.constraints)):
            yield f"A port or an affinity term of pod {seat.uid} is not counted."
        for tally in (*own, *group.counted_by):
            if _counts(tally, seat, row):
                expected[tally][row.labels[tally.subject.topology_key]] += 1
    for tally in census.tallies.values():
        if tally.counts != expected[tally]:
            key = tally.subject.topology_key
            yield f"A count by {key} is {tally.counts}, but should be {dict(expected[tally])}."
    for group in census.groups.values():
        links = (*group.counted_by, *group.repelled_by, *group.swayed_by)
        if not all(tally.users and census.selects(tally, group) for tally in links):
            yield f"Pods labelled {group.labels} are linked to a selector that they do not match."


def _counts(tally: Tally, seat: Seat, row: Row) -> bool:
    return (
        tally.subject.topology_key in row.labels
        and not skips(tally, seat)
        and (tally.within is None or tally.within.admits(row))
    )
