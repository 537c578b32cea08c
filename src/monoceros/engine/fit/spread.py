"""Topology spread. A matching pod that arrives or leaves relaxes it, as may any node's change."""

from collections.abc import Iterator, Mapping

from monoceros.engine.fit.masks import MaskKey
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.rule import Rule, Verdict
from monoceros.engine.fit.selectors import describe_selector
from monoceros.engine.fit.tally import Role, Subject, Tally
from monoceros.model.constraints import Constraints, PodTerm, Spread
from monoceros.model.matching import matches
from monoceros.model.pod import Pod


def subjects(pod: Pod) -> Iterator[Subject]:
    for spread in pod.constraints.spread:
        yield subject(pod.namespace, pod.constraints, spread, pod.constraints.spread)


def rules(pod: Pod, tallies: Mapping[Subject, Tally]) -> Iterator[Rule]:
    for spread, counted in zip(pod.constraints.spread, subjects(pod), strict=True):
        yield Skew(tallies[counted], spread, matches(spread.selector, pod.labels))


def subject(
    namespace: str, constraints: Constraints, spread: Spread, together: tuple[Spread, ...]
) -> Subject:
    """A node counts only if it has the topology labels of all the constraints `together`."""
    within = MaskKey(
        constraints.node_selector if spread.honor_affinity else (),
        constraints.node_affinity if spread.honor_affinity else None,
        constraints.tolerations if spread.honor_taints else None,
        tuple(sorted({other.topology_key for other in together})),
    )
    # kube-scheduler counts no pod for an empty selector.
    selector = spread.selector if spread.selector and spread.selector.requirements else None
    term = PodTerm(spread.topology_key, selector, (namespace,))
    return Subject(Role.SPREADS, spread.topology_key, (term,), within)


class Skew:
    """Admits the domains where one more pod keeps within `maxSkew` of the emptiest domain."""

    def __init__(self, tally: Tally, spread: Spread, counts_itself: bool) -> None:
        self._tally = tally
        self._spread = spread
        self._slack = spread.max_skew - counts_itself

    def admits(self, row: Row) -> bool:
        count = self._tally.at(row)
        return count <= self._slack or count <= self._most()

    def verdicts(self) -> Iterator[Verdict]:
        spread = self._spread
        key, wanted = spread.topology_key, describe_selector(spread.selector)
        message = f"would skew the spread of pods ({wanted}) over {key} beyond {spread.max_skew}"
        yield Verdict(~self._tally.rows_above(self._most()), "topology-spread", key, message)

    def _most(self) -> int:
        """How many pods a domain may have already."""
        tally = self._tally
        too_few_domains = len(tally.counts) < self._spread.min_domains
        return self._slack + (0 if too_few_domains else tally.least())
