"""Telling waiting pods why they wait, and autoscalers which of them more nodes would help."""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from monoceros.engine.accounts import Account
from monoceros.engine.apps import App, Ask
from monoceros.engine.causes import NEEDS_NODES, Why, why_waiting
from monoceros.engine.ordering import path_key
from monoceros.engine.pacing import Pacing
from monoceros.engine.promises import Kind
from monoceros.engine.state import State
from monoceros.engine.transitions import NOMINATED, PENDING
from monoceros.model.effects import SetCondition
from monoceros.model.explanation import Blocker
from monoceros.model.pod import UNSCHEDULABLE, Condition
from monoceros.model.records import Change, Detail, Subject
from monoceros.model.resources import Totals, add_to

WAITING_FOR_NODES = "request is waiting for cluster resources become available"
"""YuniKorn's words, which alerts may match."""
GANG_QUIET_MS = 3_000
"""A gang's members arrive one by one. That is not worth an event unless it goes on."""
_REASONS = {Blocker.STORAGE: "WaitingForStorage", Blocker.GANG_MEMBERS: "WaitingForGang"}


class Cohort(NamedTuple):
    """Asks that wait for the same reason."""

    asks: list[Ask]
    together: bool = False
    """They are a gang's minimum, of which a part would be no use."""


def cohorts(state: State) -> Iterator[Cohort]:
    """Every ask that has been tried and must wait. Collected lazily, between steps."""
    for line in list(state.backlog.lines.values()):
        if line.lanes.entries and not line.lanes.first().gang:
            yield Cohort([ask for lane in line.lanes.entries for ask in lane.asks.entries])
    pools = [pool for by_leaf in state.promises.pools.values() for pool in by_leaf.values()]
    for pool in sorted(pools, key=lambda pool: pool.first().order):
        yield Cohort([promise.ask for promise in pool.entries])
    for promise in state.promises.in_order(Kind.PREEMPTION):
        yield from (Cohort([ask]) for ask, _ in promise.plan)
    for app in list(state.gangs):
        gang = app.gang
        if gang is None or not gang.waiting:
            continue
        if gang.forming:
            demand = dict.fromkeys(gang.demand)
            yield Cohort(list(demand), together=True)
            yield Cohort([ask for ask in gang.waiting if ask not in demand])
        else:
            yield from (Cohort([ask]) for ask in list(gang.waiting))


def review(state: State, pacing: Pacing) -> Iterator[int]:
    found: list[tuple[list[Ask], Why, bool]] = []
    for asks, together in cohorts(state):
        asks = sorted((ask for ask in asks if ask.shape is not None), key=attrgetter("order"))
        if not asks:
            continue
        head = asks[0]
        why = why_waiting(state, head)
        yield 3 * len(asks) if together else 3 + len(asks) // 50
        quiet = why.blocker is Blocker.GANG_MEMBERS and not head.flagged
        if why.blocker is Blocker.TURN or (
            quiet and not pacing.reached(head.arrived_ms + GANG_QUIET_MS)
        ):
            continue
        gang = head.app.gang
        demands = why.blocker in NEEDS_NODES and (together or not (gang and gang.forming))
        if demands and together:
            found.append((asks, why, True))
        else:
            found += (
                ([ask], why, demands and not ask.pod.constraints.required_node) for ask in asks
            )
    if any(demands and asks[0].app.tenancy.limited for asks, _, demands in found):
        _sort(state, found)
    allowance = Allowance()
    # A flag is taken off one pod before it is put on another.
    verdicts = []
    for index, (asks, _, demands) in enumerate(found):
        verdicts.append(demands and allowance.admit(asks))
        if index % 16 == 15:
            yield 1
    for flag in (False, True):
        for index, (asks, why, demands) in enumerate(found):
            if verdicts[index] is flag:
                for ask in asks:
                    _report(state, ask, why, flag=flag, beyond_quota=demands and not flag)
                if index % 4 == 3:
                    yield 1


class Allowance:
    """What the quotas would let run if there were nodes for everything flagged so far."""

    def __init__(self) -> None:
        self._spent: dict[Account, Totals] = {}
        self._slots: Counter[Account] = Counter()
        self._started: set[App] = set()

    def admit(self, asks: Iterable[Ask]) -> bool:
        wanted: Totals = {}
        for ask in asks:
            app = ask.app
            if not app.tenancy.limited:
                return True
            add_to(wanted, ask.pod.request)
        starts = not app.counted and app not in self._started
        promise = app.gang.promise if app.gang else None
        if promise and promise.kind is Kind.GATHERING:
            add_to(wanted, promise.holds[-1].amount, -1)  # Already counted, as held.
        for account in app.tenancy.limited:
            spent = self._spent.get(account, {})
            if starts and 0 < account.max_apps <= account.running_apps + self._slots[account]:
                return False
            if not account.covers(tuple((n, a + spent.get(n, 0)) for n, a in wanted.items())):
                return False
        for account in app.tenancy.limited:
            add_to(self._spent.setdefault(account, {}), tuple(wanted.items()))
            self._slots[account] += starts
        self._started.add(app)
        return True


def _sort(state: State, found: list[tuple[list[Ask], Why, bool]]) -> None:
    """Scheduling order, except that a flag stays where it is for as long as quota allows."""
    leaves = dict.fromkeys(asks[0].app.queue for asks, _, _ in found)
    ranked = sorted(leaves, key=lambda leaf: path_key(leaf, state.fit.capacity))
    rank = {leaf: index for index, leaf in enumerate(ranked)}

    def key(entry: tuple[list[Ask], Why, bool]) -> tuple[int, ...]:
        ask = entry[0][0]
        return (
            not ask.flagged,
            rank[ask.app.queue],
            ask.order[0],
            ask.app.submitted_ms,
            ask.order[2],
        )

    found.sort(key=key)


def _report(state: State, ask: Ask, why: Why, *, flag: bool, beyond_quota: bool) -> None:
    if ask.state is not PENDING and ask.state is not NOMINATED:
        return
    identity = f"{why.blocker}:{why.subject}:{flag}"
    if identity == ask.reported:
        return
    pod, journal = ask.pod, state.journal
    message = why.message
    if beyond_quota:
        message += "; more nodes would not help, as the pods ahead of it would use up its quota"
    if flag:
        condition = Condition(UNSCHEDULABLE, f"{WAITING_FOR_NODES}: {message}")
    else:
        fallback = "WaitingForQuota" if why.account or beyond_quota else "Waiting"
        condition = Condition(_REASONS.get(why.blocker, fallback), message)
    needs_one = flag or ask.flagged or pod.condition or why.blocker is Blocker.STORAGE
    if needs_one and (ask.reported or condition != pod.condition):
        journal.effects.append(SetCondition(pod, condition))
    ask.reported, ask.flagged = identity, flag
    if pod.placeholder:
        return
    ask.note(state.now_ms, f"Waiting: {message}")
    journal.record(
        Subject.REQUEST, Change.NONE, Detail.NONE, pod.uid, ask.app.id, pod.request, message
    )
    text = message[0].upper() + message[1:]
    if why.blocker is Blocker.STORAGE:
        journal.event(pod, "FailedScheduling", text, warning=True)
    else:
        journal.event(pod, "PodUnschedulable" if flag else "Informational", text)
