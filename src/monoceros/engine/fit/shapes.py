"""Shapes: pods that are interchangeable, with their constraints compiled into rules once."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from monoceros.engine.fit import disks, pod_affinity, ports, preferences, spread
from monoceros.engine.fit.census import Census
from monoceros.engine.fit.masks import Masks, mask_key
from monoceros.engine.fit.row import Row
from monoceros.engine.fit.rule import Rule
from monoceros.engine.fit.seat import GroupKey
from monoceros.engine.fit.storage.keeper import Claims, Keeper, has_claims
from monoceros.engine.fit.table import NodeTable
from monoceros.model.constraints import Constraints
from monoceros.model.pod import Pod
from monoceros.model.resources import Resources

_ProfileKey: TypeAlias = tuple[Constraints, GroupKey, str]


class Context(NamedTuple):
    """What rules are built on."""

    table: NodeTable
    masks: Masks
    census: Census
    keeper: Keeper


class Profile:
    """Everything about a shape but its size."""

    def __init__(self, pod: Pod, context: Context) -> None:
        table, masks, census, keeper = context
        constraints = self.constraints = pod.constraints
        self.mask = masks.get(mask_key(constraints))
        self.shapes: dict[Resources, Shape] = {}
        # The tallies come first, since the labels that they read decide the pod's group.
        self.watched = [
            census.acquire(subject)
            for constraint in (ports, disks, spread, pod_affinity)
            for subject in constraint.subjects(pod)
        ]
        """The tallies that its rules read."""
        self.tallies = self.watched + [census.acquire(each) for each in preferences.subjects(pod)]
        self.group = census.group(census.key_of(pod.namespace, pod.labels))
        self.group.profiles += 1
        self.claims = Claims(keeper, pod) if has_claims(constraints) else None
        self.own_rules: list[Rule] = [
            *([self.claims] if self.claims else ()),
            *ports.rules(pod, census.tallies),
            *disks.rules(pod, census.tallies),
            *spread.rules(pod, census.tallies),
            *pod_affinity.rules(pod, self.group, census.tallies),
        ]
        self.rules: list[Rule] = [*self.own_rules, pod_affinity.Welcome(self.group)]
        """All that the mask does not cover."""
        self.taste = preferences.Taste(table, pod, self.group, census.tallies)
        self.key: _ProfileKey = (constraints, self.group.key, _identity(pod))

    @property
    def obstacle(self) -> str:
        if self.constraints.unsupported:
            return f"Monoceros does not support {self.constraints.unsupported}"
        return self.claims.needs.obstacle if self.claims else ""

    def allows(self, row: Row) -> bool:
        """Whether the row passes the rules that its mask does not cover."""
        for rule in self.rules:  # noqa: SIM110 - a generator takes three times as long.
            if not rule.admits(row):
                return False
        return True


class Shape:
    """Interned, so it is compared and hashed by identity."""

    __slots__ = (
        "constraints",
        "crowded_at",
        "openings",
        "profile",
        "request",
        "users",
    )

    def __init__(self, profile: Profile, request: Resources) -> None:
        self.request = request
        self.constraints = profile.constraints
        self.profile = profile
        self.users = 0
        self.crowded_at: int | None = None
        """The table's count of touches when no node in the mask last had room."""
        self.openings: Sequence[Row] = ()
        """The exceptions to that."""

    @property
    def local(self) -> bool:
        """Whether, for now, its fit on a node depends only on that node and its room."""
        profile = self.profile
        return not profile.own_rules and not profile.group.repelled_by


class Shapes:
    """Counts references, so that memory follows the pods that are waiting."""

    def __init__(self, context: Context) -> None:
        self.profiles: dict[_ProfileKey, Profile] = {}
        self._context = context
        self._census = context.census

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
        profile = Profile(pod, self._context)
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
