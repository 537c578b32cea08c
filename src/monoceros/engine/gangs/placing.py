"""Placing a gang's whole minimum in one trial, then binding it."""

from collections import Counter

from monoceros.engine.apps import App, Ask, Gang
from monoceros.engine.binding import bind_claimed, place, unclaim
from monoceros.engine.fit import Shape
from monoceros.engine.gangs import membership, placeholders
from monoceros.engine.ledger import Trial
from monoceros.engine.lifecycle import drop_promise
from monoceros.engine.parking import Lane, Obstacle, Wait
from monoceros.engine.promises import SOFT, Plan, Promise
from monoceros.engine.quota import refusal
from monoceros.engine.state import State
from monoceros.engine.timers import Timer
from monoceros.engine.transitions import BINDING, BOUND, CLAIMED
from monoceros.model.resources import Resources, total

NO_NODES = Obstacle(Wait.GANG, Wait.GANG)


def request_of(gang: Gang) -> Resources:
    return total(ask.pod.request for ask in gang.demand)


def try_lane(state: State, lane: Lane, gang: Gang) -> int:
    demand = gang.demand
    outcome = attempt(state, lane.app, gang)
    if isinstance(outcome, Obstacle):
        state.backlog.park(lane, request_of(gang), outcome)
    else:
        commit(state, lane.app, gang, outcome)
    return len(demand)


def attempt(state: State, app: App, gang: Gang, *, passing: bool = False) -> Plan | Obstacle:
    """Where the gang would go, counting room held for it as free. This changes nothing.

    With `passing`, room that others have only reserved or gathered counts as free too.
    """
    with state.ledger.trial() as trial:
        lift_own_holds(trial, gang)
        for promise in state.promises.in_order(*SOFT) if passing else ():
            for hold in promise.holds:
                trial.lift(hold)
        obstacle = refusal(app, request_of(gang))
        return obstacle or find_nodes(state, trial, gang.demand, _own_nodes(gang)) or NO_NODES


def lift_own_holds(trial: Trial, gang: Gang) -> None:
    for hold in gang.promise.holds if gang.promise else ():
        trial.lift(hold)
    for slots in gang.slots.values():
        for hold in slots.vacancies:
            trial.lift(hold)


def hardest_first(state: State, asks: list[Ask]) -> list[Ask]:
    """Large and choosy members first, and those that need company after those who give it."""
    copies = {shape: state.fit.copies(shape) for shape in dict.fromkeys(a.needs for a in asks)}
    return sorted(asks, key=lambda a: (bool(a.pod.constraints.affinity), copies[a.needs], a.order))


def find_nodes(
    state: State, trial: Trial, asks: list[Ask], hint: dict[Ask, str] | None = None
) -> Plan | None:
    fit = state.fit
    shapes: Counter[Shape] = Counter(ask.needs for ask in asks)
    if any(fit.copies(shape) < count for shape, count in shapes.items()):
        return None
    if len(shapes) > 1:
        asks = hardest_first(state, asks)
    start = trial.position
    # The node policy may scatter the first members so that the last fit nowhere: then pack them.
    strategies: list[tuple[bool, dict[Ask, str]]] = [(False, {}), (True, {})]
    for pack, nodes in strategies + ([(False, hint)] if hint else []):
        plan: Plan = []
        for ask in asks:
            node = nodes.get(ask)
            if node is None or not fit.fits(ask.needs, node):
                node = fit.choose(ask.needs, pack=pack)
            if node is None:
                break
            trial.add(ask.pod, node, ())
            plan.append((ask, node))
        trial.back_to(start)
        if len(plan) == len(asks):
            return plan
    return None


def commit(state: State, app: App, gang: Gang, plan: Plan) -> None:
    membership.let_go(state, gang)
    membership.start_clock(state, gang)
    gang.stalled = False
    for ask, node in plan:
        place(state, ask, node, bind=False)
        gang.unbound[ask] = None
    send_binds(state, gang)


def send_binds(state: State, gang: Gang) -> None:
    """Placeholders first: no member is bound until the room for the missing ones is safe."""
    for ask in [ask for ask in gang.unbound if ask.pod.placeholder] or list(gang.unbound):
        backing_off = state.duties.when(Timer.RETRY_BIND, ask.pod.uid) is not None
        if ask.state is CLAIMED and not backing_off:
            bind_claimed(state, ask)
            if not gang.written or gang.written.attempt != str(gang.attempt) or not gang.bearer:
                gang.written, gang.bearer = gang.stamp, ask.pod.uid


def complete(state: State, promise: Promise) -> int:
    """Finish a gang that has part of its minimum, or else make it give that part back."""
    app, gang = promise.app, promise.app.gang
    assert gang is not None
    cost = len(gang.demand)
    outcome = attempt(state, app, gang, passing=True)
    if not isinstance(outcome, Obstacle):
        commit(state, app, gang, outcome)
        return cost
    drop_promise(state, promise)
    gang.stalled = True
    members = [ask for slots in gang.slots.values() for ask in slots.members]
    if not any(ask.state in (BINDING, BOUND) for ask in members):
        membership.let_go(state, gang)
        placeholders.delete_all(state, app, "Its gang could not get the rest of its room")
        for ask in members:
            if ask.state is CLAIMED:
                unclaim(state, ask)
    return cost


def _own_nodes(gang: Gang) -> dict[Ask, str]:
    return dict(gang.promise.plan) if gang.promise else {}
