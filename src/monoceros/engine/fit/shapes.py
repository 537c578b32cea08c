"""Shapes: pods that are interchangeable, with their constraints compiled into rules once."""

from typing import TypeAlias

from monoceros.engine.fit import pod_affinity, ports, preferences, spread
from monoceros.engine.fit.census import Census
from monoceros.engine.fit.masks import Masks, mask_key
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.rule import Rule
from monoceros.engine.fit.seat import GroupKey
from monoceros.engine.fit.table import NodeTable
from monoceros.engine.fit.tally import Subject, Tally
from monoceros.model.constraints import Constraints
from monoceros.model.pod import Pod
from monoceros.model.resources import Resources

_ProfileKey: TypeAlias = tuple[Constraints, GroupKey, str]


class Profile:
    """Everything about a shape but its size."""

    def __init__(self, pod: Pod, table: NodeTable, masks: Masks, census: Census) -> None:
        constraints = self.constraints = pod.constraints
        self.mask = masks.get(mask_key(constraints))
        self.shapes: dict[Resources, Shape] = {}
        # The tallies come first, since the labels that they read decide the pod's group.
        subjects = [
            *pod_affinity.subjects(constraints),
            *preferences.subjects(pod),
        ]
        self.tallies = [census.acquire(subject) for subject in subjects]
        self.watched: list[Tally] = []
        """The tallies that its rules read."""

        def watch(subject: Subject) -> Tally:
            self.watched.append(census.acquire(subject))
            return self.watched[-1]

        own: list[Rule] = [*ports.rules(constraints, watch), *spread.rules(pod, watch)]
        self.group = census.group(census.key_of(pod.namespace, pod.labels))
        self.group.profiles += 1
        own += pod_affinity.rules(constraints, self.group, watch)
        self.tallies += self.watched
        self.simple = not own
        """It has no rule of its own that reads other pods or storage."""
        self.rules = [*own, pod_affinity.Welcome(self.group)]
        self.taste = preferences.Taste(table, pod, self.group, census.tallies.__getitem__)
        self.key: _ProfileKey = (constraints, self.group.key, _identity(pod))

    def allows(self, row: Row) -> bool:
        """Whether the row passes the rules that its mask does not cover."""
        for rule in self.rules:  # noqa: SIM110 - a generator takes three times as long.
            if not rule.admits(row):
                return False
        return True


class Shape:
    """Interned, so it is compared and hashed by identity."""

    __slots__ = ("constraints", "crowded_at", "hopeless_at", "profile", "request", "users")

    def __init__(self, profile: Profile, request: Resources) -> None:
        self.request = request
        self.constraints = profile.constraints
        self.profile = profile
        self.users = 0
        self.crowded_at: int | None = None
        """The table's count of frees when no node in the mask last had room."""
        self.hopeless_at = (-1, False)
        """A version of the table, and whether no node in it could take the shape even if empty."""

    @property
    def local(self) -> bool:
        """Whether, for now, its fit on a node depends only on that node and its room."""
        profile = self.profile
        return profile.simple and not profile.group.repelled_by


class Shapes:
    """Counts references, so that memory follows the pods that are waiting."""

    def __init__(self, table: NodeTable, masks: Masks, census: Census) -> None:
        self.profiles: dict[_ProfileKey, Profile] = {}
        self._table = table
        self._masks = masks
        self._census = census

    def acquire(self, pod: Pod) -> Shape:
        key = (pod.constraints, self._census.key_of(pod.namespace, pod.labels), _identity(pod))
        profile = self.profiles.get(key) or self._compile(pod)
        shape = profile.shapes.get(pod.request)
        if shape is None:
            shape = profile.shapes[pod.request] = Shape(profile, pod.request)
        shape.users += 1
        return shape

    def release(self, shape: Shape) -> None:
        shape.users -= 1
        if shape.users:
            return
        profile = shape.profile
        del profile.shapes[shape.request]
        if not profile.shapes:
            del self.profiles[profile.key]
            self._discard(profile)

    def _compile(self, pod: Pod) -> Profile:
        profile = Profile(pod, self._table, self._masks, self._census)
        known = self.profiles.setdefault(profile.key, profile)
        if known is not profile:
            self._discard(profile)
        return known

    def _discard(self, profile: Profile) -> None:
        for tally in profile.tallies:
            self._census.release(tally)
        profile.group.profiles -= 1
        self._census.tidy(profile.group)


def _identity(pod: Pod) -> str:
    """Claims can belong to one pod, or be reserved for it, which makes it unlike any other."""
    constraints = pod.constraints
    return pod.uid if constraints.ephemeral_claims or constraints.device_claims else ""
