"""Which waiting asks look for victims, and when."""

from collections.abc import Hashable, Iterable, Iterator

from monoceros.engine import nominations
from monoceros.engine.apps import App, Ask
from monoceros.engine.fit import Shape
from monoceros.engine.gangs import membership
from monoceros.engine.lifecycle import drop_promise
from monoceros.engine.ordering import path_key
from monoceros.engine.pacing import Pacing
from monoceros.engine.parking import Wait
from monoceros.engine.preemption import laws
from monoceros.engine.preemption.eviction import evict
from monoceros.engine.preemption.laws import Rights
from monoceros.engine.preemption.search import Eviction, Search
from monoceros.engine.preemption.selection import gives_way
from monoceros.engine.promises import Kind
from monoceros.engine.queues import Queue
from monoceros.engine.quota import full_account, refusal
from monoceros.engine.reservations import reserve
from monoceros.engine.state import State
from monoceros.engine.transitions import PENDING
from monoceros.model.effects import Nominate
from monoceros.model.resources import Totals, has_room, total

MANY_LINES = 200
MAX_PASSED_OVER = 10
MAX_PAUSE_MS = 15_000
PAUSE_MS_PER_OPERATION = 5
"""After a fruitless search, the same asks wait in proportion to what it cost."""


def review(state: State, pacing: Pacing) -> Iterator[int]:
    for promise in state.promises.in_order(Kind.PREEMPTION):
        if promise in state.promises.all:
            nominations.try_elsewhere(state, promise)
            yield 1
    old_pauses, state.preemption_pauses = state.preemption_pauses, {}
    searches: dict[Hashable, Search] = {}
    for key, asks in _contenders(state):
        yield from _serve(state, pacing, searches, asks, key, old_pauses)


def unit_of(ask: Ask) -> list[Ask]:
    """The asks that must all fit for any of them to run."""
    gang = ask.app.gang
    return list(gang.demand) if gang and gang.forming else [ask]


def rights_of(state: State, asks: list[Ask]) -> list[Rights] | str:
    """Each ground on which they may preempt, or a sentence on why there is none."""
    app, pod = asks[0].app, asks[0].pod
    priority = min(ask.pod.priority for ask in asks)
    if full_account(app):
        return "evictions do not free a slot under maxapplications"
    if pod.constraints.required_node and len(asks) == 1:
        if refusal(app, pod.request):
            return "a DaemonSet's pod does not evict for quota"
        return [laws.for_required_node(state.queues.by_path.values(), priority)]
    if not state.policy.preemption:
        return "preemption is turned off"
    if not all(ask.pod.may_preempt for ask in asks):
        return "its preemptionPolicy is Never"
    request = pod.request if len(asks) == 1 else total(ask.pod.request for ask in asks)
    with state.ledger.trial() as trial:
        nominations.lift_soft_holds(state, trial, "")
        between = laws.between_queues(app, request, priority)
    within = laws.within_leaf(app, priority)
    if isinstance(between, str):
        return [within] if within else between
    return [between, within] if within else [between]


def due_ms(asks: list[Ask]) -> int:
    """When the preemption delay is over."""
    if asks[0].pod.constraints.required_node:
        return 0
    return min(ask.pod.created_ms for ask in asks) + asks[0].app.queue.behaviour.preemption_delay_ms


def _contenders(state: State) -> list[tuple[Hashable, Iterable[Ask]]]:
    """Groups of interchangeable asks, in scheduling order. Most are ruled out at a glance."""
    groups: list[tuple[Ask, Hashable, Iterable[Ask]]] = []
    leaves: dict[Queue, bool] = {}

    largest = _largest_amounts(state) if len(state.backlog.lines) > MANY_LINES else None

    def may_ask(leaf: Queue, trigger: Hashable) -> bool:
        if leaf not in leaves:
            leaves[leaf] = state.policy.preemption and _has_grounds(leaf)
        return leaves[leaf] or (
            isinstance(trigger, Shape) and bool(trigger.constraints.required_node)
        )

    for line in state.backlog.lines.values():
        trigger = line.obstacle.trigger
        if not may_ask(line.leaf, trigger) or line.obstacle.wait is Wait.SLOT:
            continue
        if not (isinstance(trigger, Shape) and _exceeds_every_node(trigger, largest)):
            groups.append((line.head, line.key, line.asks()))
    for shape, by_leaf in state.promises.pools.items():
        for leaf, pool in by_leaf.items():
            if may_ask(leaf, shape):
                asks = (promise.ask for promise in pool.in_order())
                groups.append((pool.first().ask, (leaf, shape), asks))
    gatherer = state.promises.gatherer
    gang = gatherer.app.gang if gatherer else None
    if gatherer and gang and gang.demand and may_ask(gatherer.app.queue, None):
        groups.append((gang.demand[0], gatherer.app, gang.demand[:1]))
    order = {leaf: path_key(leaf, state.fit.capacity) for leaf in {g[0].app.queue for g in groups}}
    groups.sort(key=lambda group: (order[group[0].app.queue], group[0].order))
    return [(key, asks) for _, key, asks in groups]


def _largest_amounts(state: State) -> Totals:
    largest: Totals = {}
    for capacity in {node.capacity for node in state.fit.nodes.values()}:
        for name, amount in capacity:
            largest[name] = max(amount, largest.get(name, 0))
    return largest


def _exceeds_every_node(shape: Shape, largest: Totals | None) -> bool:
    return largest is not None and not has_room(largest, shape.request)


def _has_grounds(leaf: Queue) -> bool:
    if leaf.behaviour.preempt_within_leaf:
        return True
    if leaf.guaranteed:
        return any(
            leaf.account.used.get(name, 0) - leaf.account.leaving.get(name, 0) < amount
            for name, amount in leaf.guaranteed.items()
        ) or any(queue.guaranteed.keys() - leaf.guaranteed.keys() for queue in leaf.lineage)
    return any(queue.guaranteed for queue in leaf.lineage)


def _serve(
    state: State,
    pacing: Pacing,
    searches: dict[Hashable, Search],
    group: Iterable[Ask],
    group_key: Hashable,
    pauses: dict[Hashable, tuple[int, int]],
) -> Iterator[int]:
    """Preempt for one ask after another, until one finds nothing: the rest would not either."""
    passed_over = 0
    for ask in group:
        asks = unit_of(ask)
        if not _still_waiting(asks):
            continue
        allowed = ask.pod.may_preempt or ask.pod.constraints.required_node
        if not allowed or not pacing.reached(due_ms(asks)):
            passed_over += 1
            if passed_over > MAX_PASSED_OVER:
                return
            continue
        key = (group_key, ask.pod.priority)
        until_ms, changes = pause = pauses.get(key, (0, -1))
        if changes == state.changes or not pacing.reached(until_ms):
            state.preemption_pauses[key] = pause
            return
        changes, spent = state.changes, 0
        for cost in _search(state, searches, asks):
            spent += cost
            yield cost
        if _still_waiting(asks):
            pause_ms = min(MAX_PAUSE_MS, spent * PAUSE_MS_PER_OPERATION)
            state.preemption_pauses[key] = (state.now_ms + pause_ms, changes)
            _reserve_required_node(state, ask)
            return


def _search(state: State, searches: dict[Hashable, Search], asks: list[Ask]) -> Iterator[int]:
    grounds = rights_of(state, asks)
    shapes = {ask.needs for ask in asks}
    if isinstance(grounds, str) or not all(map(state.fit.could_fit, shapes)):
        yield 1
        return
    for rights in grounds:
        ceilings = tuple(rights.ceilings.items())
        key = (asks[0].app.queue, ceilings, tuple(rights.entitlement), rights.for_required_node)
        search = searches.setdefault(key, Search(state, rights))
        yield from search.survey(asks)
        # Other steps have run meanwhile, so the grounds are checked again.
        if not _still_waiting(asks) or not _still_holds(state, asks, rights):
            return
        if eviction := search.solve(asks):
            _carry_out(state, asks[0].app, eviction)
        yield 2 * len(asks) + search.take_cost()
        if not _still_waiting(asks):
            return


def _still_waiting(asks: list[Ask]) -> bool:
    return bool(asks) and all(ask.state is PENDING for ask in asks) and unit_of(asks[0]) == asks


def _still_holds(state: State, asks: list[Ask], rights: Rights) -> bool:
    grounds = rights_of(state, asks)
    return not isinstance(grounds, str) and any(
        rights.ceilings.items() <= ground.ceilings.items() for ground in grounds
    )


def _carry_out(state: State, app: App, eviction: Eviction) -> None:
    plan, victims = eviction
    first, gang = plan[0][0], app.gang
    for ask, node in plan:
        for promise in sorted(state.promises.on_node(node), key=lambda promise: promise.order):
            if gives_way(promise, ask):
                drop_promise(state, promise)
    whole_gang = gang is not None and gang.forming
    if gang and whole_gang:
        membership.let_go(state, gang)
        membership.start_clock(state, gang)
    promise = nominations.nominate(state, app, Kind.PREEMPTION, plan, whole_gang=whole_gang)
    if not victims:
        state.promises.make_due(promise)
    for ask, node in plan:
        state.journal.effects.append(Nominate(ask.pod, node))
    if victims:
        count = len({claim for victim in victims for claim in victim.claims})
        first.note(state.now_ms, f"Evicted {count} pod{'s' * (count > 1)} to make room")
    evict(
        state,
        victims,
        f"Preempted by {first.pod.uid} from application {app.id} in {app.queue.path}",
    )


def _reserve_required_node(state: State, ask: Ask) -> None:
    node = ask.pod.constraints.required_node
    if not node or ask.lane is None or ask.lane.gang or refusal(ask.app, ask.pod.request):
        return
    if state.fit.could_fit_on(ask.needs, node):
        for promise in state.promises.on_node(node):
            if promise.kind is Kind.RESERVATION and gives_way(promise, ask):
                drop_promise(state, promise)
        reserve(state, ask, node, state.now_ms)
