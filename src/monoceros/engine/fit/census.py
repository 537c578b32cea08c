"""Keeps every tally right as pods, selectors, nodes and namespaces come and go."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from monoceros.engine.fit.changes import Changes, Topic
from monoceros.engine.fit.groups import Group, SelectorIndex
from monoceros.engine.fit.masks import Masks
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.seat import GroupKey, Seat
from monoceros.engine.fit.table import NodeTable
from monoceros.engine.fit.tally import Role, Subject, Tally
from monoceros.engine.fit.unsorted import Unsorted
from monoceros.model.constraints import Requirement
from monoceros.model.matching import matches

_MOST_IDLE_KEYS = 32
"""To start reading a label costs a pass over the seats, so a few are read after their last use."""


class Census:
    def __init__(self, table: NodeTable, masks: Masks, changes: Changes) -> None:
        self.epoch = 0
        """Grows when a new label key is read, which may split any group."""
        self.groups: dict[GroupKey, Group] = {}
        self.tallies: dict[Subject, Tally] = {}
        self._table = table
        self._masks = masks
        self._changes = changes
        self._index = SelectorIndex()
        self._unsorted = Unsorted()
        self._namespaces: dict[str, Mapping[str, str]] = {}
        self._readers: dict[str, int] = {}
        """For each label key that is read, how many tallies read it."""
        self._idle_keys: dict[str, None] = {}
        self._last_labels: Mapping[str, str] | None = None
        self._last_read: tuple[tuple[str, str], ...] = ()

    # Groups

    def key_of(self, namespace: str, labels: Mapping[str, str]) -> GroupKey:
        if not self._readers:
            return namespace, ()
        # The pods of a job come together, and share one dictionary of labels.
        if labels is not self._last_labels:
            readers = self._readers
            self._last_labels = labels
            self._last_read = tuple(sorted([pair for pair in labels.items() if pair[0] in readers]))
        return namespace, self._last_read

    def group(self, key: GroupKey) -> Group:
        group = self.groups.get(key)
        if group is None:
            group = self.groups[key] = Group(key)
            for tally in self._index.add_group(group):
                if self.selects(tally, group):
                    _links(group, tally)[tally] = None
        return group

    def tidy(self, group: Group) -> None:
        if not group.seats and not group.profiles:
            del self.groups[group.key]
            self._index.remove_group(group)

    def selects(self, tally: Tally, group: Group) -> bool:
        for term in tally.subject.terms:
            if not matches(term.selector, group.labels):
                return False
            if group.namespace not in term.namespaces and not matches(
                term.namespace_selector, self._namespaces.get(group.namespace, {})
            ):
                return False
        return True

    # Seats

    def enter(self, seat: Seat, row: Row) -> None:
        key = self.key_of(seat.namespace, seat.labels)
        group = self.groups.get(key) or self.group(key)
        seat.group = group.key
        group.seats.add(seat)
        if group.counted_by:
            _count(group.counted_by, seat, row, 1)

    def leave(self, seat: Seat, row: Row) -> None:
        group = self.groups[seat.group]
        group.seats.remove(seat)
        if self._unsorted.by_key:
            self._unsorted.discard(seat)
        if group.counted_by:
            _count(group.counted_by, seat, row, -1)
        self.tidy(group)

    def count(self, seat: Seat, row: Row, step: int) -> None:
        """Take a seat out of the counts before its node changes, and put it back after."""
        _count(self.groups[seat.group].counted_by, seat, row, step)

    # Tallies

    def acquire(self, subject: Subject) -> Tally:
        tally = self.tallies.get(subject)
        if tally is None:
            for need in _requirements(subject):
                self._read(need)
            within = None if subject.within is None else self._masks.get(subject.within)
            tally = self.tallies[subject] = Tally(subject, within, self._table, self._changes)
            if subject.terms:
                self._index.add_tally(tally)
                self._relink(tally, self._index.candidates(tally))
        tally.users += 1
        return tally

    def release(self, tally: Tally) -> None:
        tally.users -= 1
        if tally.users:
            return
        del self.tallies[tally.subject]
        if tally.subject.terms:
            for group in self._index.candidates(tally):
                _links(group, tally).pop(tally, None)
            self._index.remove_tally(tally)
        self._stop_reading(_requirements(tally.subject))

    def set_namespace(self, name: str, labels: Mapping[str, str]) -> None:
        if labels == self._namespaces.get(name, {}):
            return
        if labels:
            self._namespaces[name] = labels
        else:
            del self._namespaces[name]
        for tally in self.tallies.values():
            if any(term.namespace_selector is not None for term in tally.subject.terms):
                groups = self._index.candidates(tally)
                self._relink(tally, (group for group in groups if group.namespace == name))
        self._changes.happened(Topic.TOPOLOGY)

    def _relink(self, tally: Tally, groups: Iterable[Group]) -> None:
        moves: Counter[str] = Counter()
        for group in groups:
            links = _links(group, tally)
            selected = self.selects(tally, group)
            if selected == (tally in links):
                continue
            if selected:
                links[tally] = None
            else:
                del links[tally]
            if links is group.counted_by:
                nodes = [seat.node for seat in group.seats if not skips(tally, seat)]
                (moves.update if selected else moves.subtract)(nodes)
        for node, step in moves.items():
            if step:
                tally.add(self._table.rows[node], step)

    # Label keys

    def forget_idle_keys(self) -> None:
        self.epoch += bool(self._idle_keys)
        self._drop_idle_keys(keep=0)

    def _read(self, need: Requirement) -> None:
        readers = self._readers.get(need.key)
        self._readers[need.key] = (readers or 0) + 1
        self._idle_keys.pop(need.key, None)
        if readers is None:
            self.epoch += 1
            self._last_labels = None
            self._unsorted.gather(need.key, self.groups.values())
        for value, seats in self._unsorted.take(need):
            self._sort_out((need.key, value), seats)

    def _sort_out(self, label: tuple[str, str], seats: Iterable[Seat]) -> None:
        """Every tally counts these seats as before, since none of them could tell the label."""
        by_group: defaultdict[GroupKey, list[Seat]] = defaultdict(list)
        for seat in seats:
            by_group[seat.group].append(seat)
        for (namespace, labels), moving in by_group.items():
            coarse = self.groups[namespace, labels]
            fine = self.group((namespace, tuple(sorted((*labels, label)))))
            coarse.seats.difference_update(moving)
            fine.seats.update(moving)
            for seat in moving:
                seat.group = fine.key
            self.tidy(coarse)

    def _stop_reading(self, needs: list[Requirement]) -> None:
        for need in needs:
            self._readers[need.key] -= 1
            if not self._readers[need.key]:
                self._idle_keys[need.key] = None
        self._drop_idle_keys(keep=_MOST_IDLE_KEYS)

    def _drop_idle_keys(self, keep: int) -> None:
        while len(self._idle_keys) > keep:
            oldest = next(iter(self._idle_keys))
            del self._idle_keys[oldest], self._readers[oldest]
            self._unsorted.by_key.pop(oldest, None)
            self._last_labels = None


def _links(group: Group, tally: Tally) -> dict[Tally, None]:
    if tally.subject.role is not Role.CARRIED:
        return group.counted_by
    return group.swayed_by if tally.subject.weight else group.repelled_by


def skips(tally: Tally, seat: Seat) -> bool:
    return (seat.terminating and tally.skips_terminating) or (
        seat.expected and tally.skips_expected
    )


def _count(tallies: Iterable[Tally], seat: Seat, row: Row, step: int) -> None:
    for tally in tallies:
        if not ((seat.terminating or seat.expected) and skips(tally, seat)):
            tally.add(row, step)


def _requirements(subject: Subject) -> list[Requirement]:
    selectors = [term.selector for term in subject.terms if term.selector is not None]
    return [need for selector in selectors for need in selector.requirements]
