"""Preferences: which of the feasible nodes a pod would rather have. They never refuse a node.

Each of four criteria is scaled so that the worst feasible node gets nothing and the best gets the
criterion's whole weight. The weights are kube-scheduler's.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from monoceros.engine.fit import spread
from monoceros.engine.fit.columns import Bools, Ints
from monoceros.engine.fit.groups import Group
from monoceros.engine.fit.masks import MaskColumns
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.table import NodeTable
from monoceros.engine.fit.tally import Role, Subject, Tally
from monoceros.model.constraints import Constraints, Preferences
from monoceros.model.pod import Pod

_TAINT_WEIGHT = 3
_NODE_WEIGHT = _POD_WEIGHT = _SPREAD_WEIGHT = 2
_SCALE = 1_000_000
_NONE = Preferences()


def carried(constraints: Constraints) -> Iterator[Subject]:
    """The tallies that count a seated pod, so that its preferences sway the pods they match."""
    for weight, term in (constraints.preferences or _NONE).pods:
        if weight:
            yield Subject(Role.CARRIED, term.topology_key, (term,), weight=weight)


def subjects(pod: Pod) -> Iterator[Subject]:
    """For the preferred pod terms, then for the spreads."""
    preferences = pod.constraints.preferences or _NONE
    for _, term in preferences.pods:
        yield Subject(Role.REPELS, term.topology_key, (term,))
    for soft in preferences.spread:
        yield spread.subject(pod.namespace, pod.constraints, soft, preferences.spread)


class Taste:
    """A pod's preferences about other pods. Those about nodes are static, and in its mask."""

    __slots__ = ("_group", "_pods", "_spreads", "_table", "own")

    def __init__(
        self, table: NodeTable, pod: Pod, group: Group, known: Mapping[Subject, Tally]
    ) -> None:
        self.own = [known[subject] for subject in subjects(pod)]
        weights = [weight for weight, _ in (pod.constraints.preferences or _NONE).pods]
        self._table = table
        self._group = group
        self._pods = list(zip(weights, self.own, strict=False))
        self._spreads = self.own[len(weights) :]

    @property
    def matters(self) -> bool:
        return bool(self.own or self._group.swayed_by)

    def is_ideal(self, row: Row) -> bool:
        """Whether no node, feasible or not, does better on any one term."""
        for weight, tally in self._weighted():
            if tally.at(row) != (max(tally.counts.values()) if weight > 0 else 0):
                return False
        for tally in self._spreads:
            if tally.subject.topology_key not in row.labels or tally.at(row) > tally.least():
                return False
        return True

    def narrow_to_ideal(self, rows: Bools) -> None:
        for weight, tally in self._weighted():
            if weight > 0:
                rows &= tally.rows_above(max(tally.counts.values()) - 1)
            else:
                rows &= ~tally.rows_above(0)
        for tally in self._spreads:
            assert tally.within is not None
            rows &= tally.within.columns().rows & ~tally.rows_above(tally.least())

    def favourites(self, rows: Ints, columns: MaskColumns) -> Ints:
        """Those of the rows, given by index, that have the top score."""
        score = np.zeros(len(rows), np.int64)
        for weight, merit in self._criteria(rows, columns):
            worst, best = merit.min(), merit.max()
            if worst != best:
                score += weight * ((merit - worst) * _SCALE // (best - worst))
        return rows.compress(score == score.max())

    def _weighted(self) -> list[tuple[int, Tally]]:
        """The pod's own terms and those of seated pods that match it, if they count anybody."""
        swaying = [(tally.subject.weight, tally) for tally in self._group.swayed_by]
        return [pair for pair in self._pods + swaying if pair[0] and pair[1].counts]

    def _criteria(self, rows: Ints, columns: MaskColumns) -> Iterator[tuple[int, Ints]]:
        if columns.soft_taints is not None:
            yield _TAINT_WEIGHT, -columns.soft_taints.take(rows)
        if columns.node_merits is not None:
            yield _NODE_WEIGHT, columns.node_merits.take(rows)
        if weighted := self._weighted():
            merit = np.zeros(len(rows), np.int64)
            for weight, tally in weighted:
                merit += weight * tally.counts_at(rows)
            yield _POD_WEIGHT, merit
        if self._spreads:
            yield _SPREAD_WEIGHT, -self._crowding(rows)

    def _crowding(self, rows: Ints) -> Ints:
        crowding = np.zeros(len(rows), np.int64)
        outside = np.zeros(len(rows), np.bool_)
        for tally in self._spreads:
            crowding += tally.counts_at(rows)
            outside |= self._table.label(tally.subject.topology_key).rows.take(rows) == 0
        if outside.any():
            crowding[outside] = crowding[~outside].max(initial=0) + 1
        return crowding
