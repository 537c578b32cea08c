"""Preferences: which of the feasible nodes a pod would rather have. They never refuse a node.

Each of four criteria is scaled so that the worst feasible node gets nothing and the best gets the
criterion's whole weight. The weights are kube-scheduler's.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from monoceros.engine.fit import spread
from monoceros.engine.fit.columns import Ints
from monoceros.engine.fit.groups import Group
from monoceros.engine.fit.node_affinity import rows_matching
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
    def __init__(
        self, table: NodeTable, pod: Pod, group: Group, known: Mapping[Subject, Tally]
    ) -> None:
        preferences = pod.constraints.preferences or _NONE
        tallies = [known[subject] for subject in subjects(pod)]
        self._table = table
        self._group = group
        self._nodes = preferences.nodes
        self._pods = [(weight, tallies[i]) for i, (weight, _) in enumerate(preferences.pods)]
        self._spreads = tallies[len(preferences.pods) :]

    def favourites(self, rows: Ints, soft_taints: Ints | None) -> Ints:
        """Those of the rows, given by index, that have the top score."""
        score = np.zeros(len(rows), np.int64)
        for weight, merit in self._criteria(rows, soft_taints):
            worst, best = merit.min(), merit.max()
            if worst != best:
                score += weight * ((merit - worst) * _SCALE // (best - worst))
        return rows.compress(score == score.max())

    def _criteria(self, rows: Ints, soft_taints: Ints | None) -> Iterator[tuple[int, Ints]]:
        if soft_taints is not None:
            yield _TAINT_WEIGHT, -soft_taints.take(rows)
        if self._nodes:
            merit = np.zeros(self._table.size, np.int64)
            for weight, term in self._nodes:
                merit += weight * rows_matching(self._table, term)
            yield _NODE_WEIGHT, merit.take(rows)
        swaying = [(tally.subject.weight, tally) for tally in self._group.swayed_by]
        if pods := [pair for pair in self._pods + swaying if pair[1].counts]:
            merit = np.zeros(self._table.size, np.int64)
            for weight, tally in pods:
                merit += weight * tally.column()
            yield _POD_WEIGHT, merit.take(rows)
        if self._spreads:
            yield _SPREAD_WEIGHT, -self._crowding(rows)

    def _crowding(self, rows: Ints) -> Ints:
        crowding = np.zeros(len(rows), np.int64)
        outside = np.zeros(len(rows), np.bool_)
        for tally in self._spreads:
            crowding += tally.column().take(rows)
            outside |= self._table.label(tally.subject.topology_key).rows.take(rows) == 0
        if outside.any():
            crowding[outside] = crowding[~outside].max(initial=0) + 1
        return crowding
