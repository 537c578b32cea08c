"""Required pod affinity and anti-affinity.

A matching pod that leaves a domain relaxes anti-affinity. One that arrives relaxes affinity, and
so does the last one to leave the cluster, since the next may then start anywhere.
"""

from collections.abc import Iterator, Mapping

from monoceros.engine.fit.groups import Group
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.rule import Rule, Verdict
from monoceros.engine.fit.selectors import describe_selector
from monoceros.engine.fit.tally import Avoid, Role, Subject, Tally
from monoceros.model.constraints import Constraints
from monoceros.model.pod import Pod


def carried(constraints: Constraints) -> Iterator[Subject]:
    """The tallies that count a seated pod, so that its anti-affinity keeps others away."""
    for term in constraints.anti_affinity:
        yield Subject(Role.CARRIED, term.topology_key, (term,))


def subjects(pod: Pod) -> Iterator[Subject]:
    constraints = pod.constraints
    for term in constraints.affinity:
        # As in kube-scheduler, a pod counts only if it matches every one of the terms.
        yield Subject(Role.ATTRACTS, term.topology_key, constraints.affinity)
    for term in constraints.anti_affinity:
        yield Subject(Role.REPELS, term.topology_key, (term,))


def rules(pod: Pod, group: Group, tallies: Mapping[Subject, Tally]) -> Iterator[Rule]:
    attracting = []
    for subject in subjects(pod):
        if subject.role is Role.ATTRACTS:
            attracting.append(tallies[subject])
            continue
        key, wanted = subject.topology_key, describe_selector(subject.terms[0].selector)
        message = f"share their {key} with a pod ({wanted}) that this pod's anti-affinity avoids"
        yield Avoid(tallies[subject], "pod-anti-affinity", key, message)
    if attracting:
        yield Join(attracting, group)


class Join:
    """Admits the domains that have a matching pod. The mask sees to the topology labels."""

    def __init__(self, tallies: list[Tally], group: Group) -> None:
        self._tallies = tallies
        self._group = group

    def admits(self, row: Row) -> bool:
        return all(tally.at(row) for tally in self._tallies) or self.is_first()

    def verdicts(self) -> Iterator[Verdict]:
        if self.is_first():
            return
        for tally in self._tallies:
            key = tally.subject.topology_key
            wanted = "; ".join(describe_selector(term.selector) for term in tally.subject.terms)
            message = f"have no pod ({wanted}) in their {key}, as this pod's affinity requires"
            yield Verdict(tally.rows_above(0), "pod-affinity", key, message)

    def is_first(self) -> bool:
        """Pods that seek each other could never start, were the first not excused."""
        tallies = self._tallies
        return tallies[0] in self._group.counted_by and not any(t.counts for t in tallies)


class Welcome:
    """Admits the domains in which no seated pod's anti-affinity matches this pod."""

    def __init__(self, group: Group) -> None:
        self._tallies = group.repelled_by

    def admits(self, row: Row) -> bool:
        labels = row.labels
        for tally in self._tallies:
            if labels.get(tally.subject.topology_key) in tally.counts:
                return False
        return True

    def verdicts(self) -> Iterator[Verdict]:
        for tally in sorted(self._tallies, key=lambda tally: tally.subject.topology_key):
            if tally.counts:
                key = tally.subject.topology_key
                message = f"share their {key} with a pod whose anti-affinity excludes this pod"
                yield Verdict(~tally.rows_above(0), "existing-anti-affinity", key, message)
