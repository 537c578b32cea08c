"""Handing a placeholder's room to the member that it stood for."""

from monoceros.engine.apps import App, Ask, Gang, Slots
from monoceros.engine.binding import place
from monoceros.engine.ledger import Claim, Hold
from monoceros.engine.lifecycle import delete, dequeue
from monoceros.engine.nominations import lift_soft_holds, nominate
from monoceros.engine.promises import Kind
from monoceros.engine.quota import refusal
from monoceros.engine.state import State
from monoceros.engine.transitions import BOUND, PENDING
from monoceros.model.effects import Cause
from monoceros.model.resources import excess, format_resources, total


def seat_waiting(state: State, app: App, gang: Gang) -> None:
    """Deal with every ask that has come since the gang started."""
    gang.stalled = False
    unseated: dict[str, list[Ask]] = {}
    for ask in sorted(gang.waiting, key=lambda ask: ask.order):
        if ask not in gang.waiting:
            continue
        slots = gang.slots.get(ask.pod.task_group)
        if slots and slots.vacancies and _take_vacancy(state, ask, slots):
            continue
        if slots and not ask.pod.placeholder and not _seat_member(state, ask, slots):
            unseated.setdefault(slots.group.name, []).append(ask)
        elif ask in gang.waiting:
            del gang.waiting[ask]
            state.backlog.add(ask)
    for name, asks in unseated.items():
        _pool_placeholders(state, asks, gang.slots[name])
    gang.stalled = bool(gang.waiting)


def _seat_member(state: State, ask: Ask, slots: Slots) -> bool:
    """False if it must wait. If no room is owed to it, it is left to ordinary scheduling."""
    bound = _bound_placeholders(slots)
    for placeholder in bound:
        node = state.ledger.claims[placeholder.pod.uid].node
        if _node_for(state, ask, [placeholder], node):
            _swap(state, ask, slots, [placeholder], node)
            return True
    if bound:
        elsewhere = _node_for(state, ask, bound[:1])
        if elsewhere:
            _swap(state, ask, slots, bound[:1], elsewhere)
        return elsewhere is not None
    if any(placeholder.state is not PENDING for placeholder in slots.placeholders):
        return False
    slots.owed = max(0, slots.owed - 1)
    return True


def _pool_placeholders(state: State, asks: list[Ask], slots: Slots) -> None:
    """When several members are all too large, let the first use the room of those behind it."""
    bound = _bound_placeholders(slots)
    by_node: dict[str, list[Ask]] = {}
    for placeholder in bound:
        by_node.setdefault(state.ledger.claims[placeholder.pod.uid].node, []).append(placeholder)
    for count in range(2, min(len(asks), len(bound)) + 1):
        for node, there in by_node.items():
            pooled = (there + [other for other in bound if other not in there])[:count]
            if _node_for(state, asks[0], pooled, node):
                _swap(state, asks[0], slots, pooled, node)
                return


def _take_vacancy(state: State, ask: Ask, slots: Slots) -> bool:
    hold = slots.vacancies[0]
    node = _vacant_node(state, ask, hold)
    if node is None and not ask.pod.placeholder and slots.placeholders:
        return False
    state.ledger.let_go(slots.vacancies.pop(0))
    if node is None:
        return False
    if not ask.pod.placeholder:
        slots.owed -= 1
    place(state, ask, node)
    return True


def _vacant_node(state: State, ask: Ask, hold: Hold) -> str | None:
    with state.ledger.trial() as trial:
        trial.lift(hold)
        lift_soft_holds(state, trial, hold.node)
        lift_soft_holds(state, trial, "")
        if refusal(ask.app, ask.pod.request):
            return None
        return hold.node if state.fit.fits(ask.needs, hold.node) else state.fit.choose(ask.needs)


def _bound_placeholders(slots: Slots) -> list[Ask]:
    return [ask for ask in slots.placeholders if ask.state is BOUND]


def _node_for(state: State, ask: Ask, placeholders: list[Ask], node: str = "") -> str | None:
    """Whether it fits `node`, or where else it fits, once the placeholders have gone."""
    claims: list[Claim] = [state.ledger.claims[each.pod.uid] for each in placeholders]
    larger = dict(excess(ask.pod.request, total(claim.pod.request for claim in claims)))
    with state.ledger.trial() as trial:
        lift_soft_holds(state, trial, "")
        for claim in claims:
            trial.remove(claim)
        more = tuple(pair for pair in ask.pod.request if pair[0] in larger)
        if any(account.lacking_later(more) for account in ask.app.tenancy.limited):
            return None
        if not node:
            return state.fit.choose(ask.needs)
        lift_soft_holds(state, trial, node)
        trial.remove_leaving(node)
        return node if state.fit.fits(ask.needs, node) else None


def _swap(state: State, ask: Ask, slots: Slots, placeholders: list[Ask], node: str) -> None:
    pod, held = ask.pod, placeholders[0].pod.request
    if excess(pod.request, held):
        message = (
            f"The pod asks for {format_resources(pod.request)}, more than the "
            f"{format_resources(held)} of a placeholder in task group {slots.group.name}"
        )
        state.journal.event(
            pod, "GangScheduling", message, warning=True, action="TaskGroupMismatch"
        )
        ask.note(state.now_ms, message)
    dequeue(state, ask)
    promise = nominate(state, ask.app, Kind.REPLACEMENT, [(ask, node)])
    for placeholder in placeholders:
        promise.awaited[placeholder.pod.uid] = placeholder.pod.request
        slots.owed -= 1
        slots.replaced += 1
        delete(state, placeholder, Cause.REPLACED, f"Replaced by pod {pod.name}")
    state.promises.short_of_quota[promise] = None
