"""Choosing a node.

The best-ranked node in the mask usually fits, so it is tried first, alone. Only if it does not
are the rules worked out over whole columns.
"""

import numpy as np

from monoceros.engine.fit.columns import Bools, Ints
from monoceros.engine.fit.masks import MaskColumns
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.shapes import Profile, Shape
from monoceros.engine.fit.table import NodeTable


def fits(shape: Shape, row: Row) -> bool:
    profile = shape.profile
    return row.has_room(shape.request) and profile.mask.admits(row) and profile.allows(row)


def choose(table: NodeTable, shape: Shape, pack: bool) -> Row | None:
    profile = shape.profile
    if required_node := shape.constraints.required_node:
        row = table.rows.get(required_node)
        return row if row is not None and fits(shape, row) else None
    if not table.size or (shape.crowded_at is not None and _still_crowded(table, shape)):
        return None
    columns = profile.mask.columns()
    order = table.order
    particular = shape.constraints.preferences is not None or bool(profile.group.swayed_by)
    # The fullest node seldom has room, so binpacking goes straight to the columns.
    if not (pack or order.binpacking or particular):
        veil = columns.veil
        index = (order.ranks if veil is None else order.ranks | veil).argmin()
        row = table.by_index[index]
        if (veil is None or not veil[index]) and fits(shape, row):
            return row
    ranks = order.packing_ranks() if pack else order.ranks
    return _search(table, shape, columns, ranks, particular)


def allowed(profile: Profile, among: Bools) -> Bools:
    """Narrows `among`, in place, to the rows that pass the rules which the mask does not cover."""
    for rule in profile.rules:
        for verdict in rule.verdicts():
            among &= verdict.passed
    return among


def _search(
    table: NodeTable, shape: Shape, columns: MaskColumns, ranks: Ints, particular: bool
) -> Row | None:
    roomy = table.covering("free", shape.request, columns.rows)
    if not np.count_nonzero(roomy):
        shape.crowded_at = table.frees
        return None
    rows = (roomy if shape.local else allowed(shape.profile, roomy)).nonzero()[0]
    if not len(rows):
        return None
    if particular or columns.soft_taints is not None:
        rows = shape.profile.taste.favourites(rows, columns.soft_taints)
    return table.by_index[int(rows[ranks.take(rows).argmin()])]


def _still_crowded(table: NodeTable, shape: Shape) -> bool:
    """When one freed node wakes a thousand shapes, the losers need look at that node alone."""
    assert shape.crowded_at is not None
    freed = table.freed_since(shape.crowded_at)
    if freed is not None:
        request, mask = shape.request, shape.profile.mask
        if not any(row.has_room(request) and mask.admits(row) for row in freed):
            shape.crowded_at = table.frees
            return True
    shape.crowded_at = None
    return False
