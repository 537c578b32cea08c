"""Answers to "why is it pending?". They use the scheduling code in trials, and leave no trace."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import islice

from monoceros.engine.accounts import Account, Owner
from monoceros.engine.apps import Ask, EndedPod
from monoceros.engine.causes import Why, why_waiting
from monoceros.engine.gangs.gathering import plan_when_empty
from monoceros.engine.ledger import Claim
from monoceros.engine.preemption import askers
from monoceros.engine.preemption.search import Search
from monoceros.engine.promises import Kind
from monoceros.engine.state import State
from monoceros.engine.transitions import BINDING, BOUND, CLAIMED, ENDED
from monoceros.model.explanation import AppExplanation, Blocker, Explanation, Happening, Holder
from monoceros.model.pod import Pod
from monoceros.model.resources import (
    PODS,
    Totals,
    add_to,
    format_amount,
    format_resources,
    freeze,
    total,
)

MAX_HOLDERS = 5
MAX_APPS_VISITED = 2_000
"""In each queue, the oldest first. This keeps an explanation from pausing the scheduler."""
MAX_KINDS = 10
MAX_NODES_SEARCHED = 200
_QUOTAS = (Blocker.QUEUE_QUOTA, Blocker.USER_QUOTA, Blocker.GROUP_QUOTA)
_ASIDE_REMEDIES = {
    Blocker.GATED: ("Remove its spec.schedulingGates, or wait for their controller to.",),
    Blocker.REJECTED: ("Submit it to a queue that exists and that its user may use.",),
    Blocker.MALFORMED: ("Correct the manifest and create the pod again.",),
}


def explain_pod(state: State, namespace: str, name: str) -> Explanation | None:
    pods = state.pods.values()
    pod = next((pod for pod in pods if pod.name == name and pod.namespace == namespace), None)
    if pod is None:
        ended = state.ended_pods.get((namespace, name))
        return _explain_ended(namespace, name, ended) if ended else None
    ask = state.asks.get(pod.uid)
    return explain_ask(state, ask) if ask else _explain_aside(state, pod)


def explain_app(state: State, app_id: str, namespace: str = "") -> AppExplanation | None:
    app = state.app_named.get((namespace, app_id)) or state.apps.get(app_id)
    if app is None:
        return _explain_ended_app(state, app_id, namespace)
    kinds: dict[object, list[Ask]] = {}
    for ask in app.asks.values():
        if ask.state not in (BINDING, BOUND) and not ask.pod.placeholder:
            kinds.setdefault((ask.state, ask.shape), []).append(ask)
    waiting = tuple(
        (len(asks), explain_ask(state, asks[0])) for asks in islice(kinds.values(), MAX_KINDS)
    )
    counts = Counter(
        "Placeholder" if a.pod.placeholder else a.state.value for a in app.asks.values()
    )
    if waiting:
        count = sum(map(len, kinds.values()))
        summary = f"{count} of its {app.real_asks} pods wait. {waiting[0][1].summary}"
    else:
        summary = (
            f"None of its {app.real_asks} pods is waiting."
            if app.real_asks
            else "It has no pods left."
        )
    history = [Happening(app.submitted_ms, f"Submitted to queue {app.queue.path}")]
    history += (Happening(at_ms, entered.value) for at_ms, entered in app.state_log)
    identity = (app.id, app.namespace, app.queue.path, app.user)
    return AppExplanation(
        *identity, app.state.value, summary, dict(counts), waiting, tuple(history)
    )


def explain_ask(state: State, ask: Ask) -> Explanation:
    pod, app = ask.pod, ask.app
    claim = state.ledger.claims.get(pod.uid)
    history = [Happening(pod.created_ms, "Created"), *ask.notes]
    history.insert(1, Happening(ask.arrived_ms, f"Queued in {app.queue.path}"))
    if claim:
        history.append(Happening(claim.since_ms, f"Placed on node {claim.node}"))
    history.sort(key=lambda happening: happening.at_ms)
    placed = claim is not None and ask.state is not CLAIMED
    why = _placed(state, ask, claim) if claim and placed else why_waiting(state, ask)
    return Explanation(
        pod.namespace,
        pod.name,
        pod.uid,
        "Terminating" if claim and claim.leaving else ask.state.value,
        why.blocker,
        _sentence(why.message),
        app.id,
        app.queue.path,
        app.user,
        claim.node if claim else "",
        dict(pod.request),
        str(why.account or ""),
        why.shortfalls,
        why.missing,
        why.diagnosis,
        _holders(state, ask, why),
        _sentence(_preemption(state, ask, why)),
        tuple(_remedies(state, ask, why)),
        tuple(history),
    )


def _placed(state: State, ask: Ask, claim: Claim) -> Why:
    if deletion := state.deletions.get(ask.pod.uid):
        return Why(
            Blocker.NONE, "", f"it is being evicted from node {claim.node}: {deletion.message}"
        )
    if ask.in_doubt:
        message = f"its bind to node {claim.node} had no answer, and is being retried"
        return Why(Blocker.BIND_FAILED, "", f"{message}: {ask.last_error}")
    verb = "is being bound to" if ask.state is BINDING else "is bound to"
    return Why(Blocker.NONE, "", f"it {verb} node {claim.node}")


def _holders(state: State, ask: Ask, why: Why) -> tuple[Holder, ...]:
    nearest = why.diagnosis.nearest if why.diagnosis else None
    if why.account:
        shortfalls, holders = why.shortfalls, _account_holders(state, why.account)
    elif nearest:
        shortfalls, holders = nearest.shortfalls, _node_holders(state, ask, nearest.node)
    else:
        return ()
    resource = shortfalls[0].resource if shortfalls else PODS
    largest = nsmallest(MAX_HOLDERS, holders, key=lambda h: (-h[2].get(resource, 0), h[0]))
    return tuple(
        Holder(name, queue, amounts.get(PODS, 0), dict(freeze(amounts)))
        for name, queue, amounts in largest
    )


def _account_holders(state: State, account: Account) -> Iterator[tuple[str, str, Totals]]:
    for queue in state.queues.by_path[account.queue or account.name].subtree():
        for app in islice(queue.apps.values(), MAX_APPS_VISITED):
            if app.placed_asks and account in app.accounts:
                used = app.account.used
                if app.gang:
                    used = dict(total(map(freeze, (used, app.gang.account.used))))
                yield app.id, queue.path, used
    gatherer = state.promises.gatherer
    if gatherer and account in gatherer.holds[-1].accounts:
        app = gatherer.app
        yield f"{app.id} (reserved)", app.queue.path, dict(gatherer.holds[-1].amount)


def _node_holders(state: State, ask: Ask, node: str) -> Iterator[tuple[str, str, Totals]]:
    amounts: dict[tuple[str, str], Totals] = {}
    for claim in state.ledger.claims_on.get(node, {}).values():
        pod, owner = claim.pod, state.asks.get(claim.pod.uid)
        key = (owner.app.id, owner.app.queue.path) if owner else (f"{pod.namespace}/{pod.name}", "")
        add_to(amounts.setdefault(key, {}), pod.request)
    for hold in state.ledger.holds_on.get(node, ()):
        promise = state.promises.owner.get(hold)
        if promise and promise.app is not ask.app:
            key = (f"{promise.app.id} (reserved)", promise.app.queue.path)
            add_to(amounts.setdefault(key, {}), hold.amount)
    return ((*key, totals) for key, totals in amounts.items())


def _preemption(state: State, ask: Ask, why: Why) -> str:
    lacks_room = (*_QUOTAS, Blocker.RESOURCES, Blocker.CONSTRAINTS, Blocker.GANG_ROOM)
    asks = askers.unit_of(ask)
    if why.blocker not in (*lacks_room, Blocker.MAX_APPLICATIONS) or not asks:
        return ""
    if not why.account and not _could_ever_fit(state, ask):
        return "preemption cannot help: it would not fit even if every other pod were evicted"
    grounds = askers.rights_of(state, asks)
    if isinstance(grounds, str):
        return f"preemption cannot help: {grounds}"
    for rights in grounds:
        search = Search(state, rights)
        for _ in islice(search.survey(asks), MAX_NODES_SEARCHED):
            pass
        if eviction := search.solve(asks):
            count = len({claim for victim in eviction.victims for claim in victim.claims})
            delay_s = ask.app.queue.behaviour.preemption_delay_ms / 1000
            delayed = askers.due_ms(asks) > state.now_ms
            when = f"once it is {delay_s:g} s old (preemption.delay)" if delayed else "shortly"
            return f"preemption will make room {when}, by evicting {count} pod{'s' * (count != 1)}"
    return (
        "preemption cannot help: the pods in its way have a higher priority, are within their own "
        "queue's guarantee, are shielded, or add up to more than its queue's unused guarantee"
    )


def _could_ever_fit(state: State, ask: Ask) -> bool:
    gang = ask.app.gang
    if gang and gang.forming:
        return plan_when_empty(state, gang) is not None
    return state.fit.could_fit(ask.needs)


def _remedies(state: State, ask: Ask, why: Why) -> Iterable[str]:
    if why.account:
        yield from _quota_remedies(why, why.account)
    elif why.blocker is Blocker.GANG_MEMBERS and why.missing:
        yield "Create the missing members, or lower minMember."
    elif why.blocker is Blocker.STORAGE:
        yield "Create, bind or free what it names; the pod is tried again at once."
    elif why.diagnosis:
        nearest, promise = why.diagnosis.nearest, ask.promise
        if promise and promise.kind is Kind.RESERVATION:
            yield f"Wait: it has reserved node {promise.node}, and takes the room as pods end."
        elif ask.app.gang and ask.app.gang.promise:
            yield "Wait: its gang is gathering room as other pods end."
        elif nearest and nearest.shortfalls and _could_ever_fit(state, ask):
            lacking = tuple((s.resource, s.wanted - max(s.free, 0)) for s in nearest.shortfalls)
            yield f"Free {format_resources(lacking)} on node {nearest.node}."
        if why.blocker is Blocker.CONSTRAINTS and nearest:
            yield f"Relax its constraints, or change node {nearest.node}, which {nearest.message}."
        yield f"Add a node that meets its constraints and has {format_resources(ask.pod.request)}."


def _quota_remedies(why: Why, account: Account) -> Iterable[str]:
    if why.blocker is Blocker.MAX_APPLICATIONS:
        yield f"Wait for an application of {account} to end, or raise its maxapplications."
    word = "maximum" if account.owner is Owner.QUEUE else "limit"
    for short in why.shortfalls:
        name = short.resource
        needed = short.limit - account.headroom(name) + short.wanted
        yield f"Raise the {name} {word} of {account} to {format_amount(name, needed)}."
        if short.wanted <= short.limit:
            excess = format_amount(name, needed - short.limit)
            yield f"Wait for {account} to release {excess} {name}."


def _explain_aside(state: State, pod: Pod) -> Explanation:
    aside = state.aside.get(pod.uid)
    blocker = aside.blocker if aside else Blocker.NONE
    message = aside.message if aside else f"another scheduler placed it on node {pod.node}"
    return Explanation(
        pod.namespace,
        pod.name,
        pod.uid,
        "Bound" if pod.node else "Pending",
        blocker,
        _sentence(message),
        pod.app_id,
        user=pod.user if pod.ours else "",
        node=pod.node,
        request=dict(pod.request),
        remedies=_ASIDE_REMEDIES.get(blocker, ()),
        history=(Happening(pod.created_ms, "Created"),),
    )


def _explain_ended(namespace: str, name: str, ended: EndedPod) -> Explanation:
    history = [Happening(ended.created_ms, "Created"), *ended.notes]
    if ended.node:
        history.append(Happening(ended.placed_ms, f"Placed on node {ended.node}"))
    history.append(Happening(ended.ended_ms, f"Ended: {ended.outcome}"))
    history.sort(key=lambda happening: happening.at_ms)
    return Explanation(
        namespace,
        name,
        ended.uid,
        ENDED.value,
        Blocker.NONE if ended.queue else Blocker.REJECTED,
        _sentence(f"it has ended: {ended.outcome}"),
        ended.app_id,
        ended.queue,
        ended.user,
        ended.node,
        dict(ended.request),
        remedies=() if ended.queue else _ASIDE_REMEDIES[Blocker.REJECTED],
        history=tuple(history),
    )


def _explain_ended_app(state: State, app_id: str, namespace: str) -> AppExplanation | None:
    alike = [app for app in reversed(state.ended_apps) if app.id == app_id]
    if not alike:
        return None
    app = next((app for app in alike if app.namespace == namespace), alike[0])
    history = tuple(Happening(at_ms, entered.value) for at_ms, entered in app.state_log)
    summary = _sentence(app.message or f"it is {app.state}")
    identity = (app.id, app.namespace, app.queue, app.user)
    return AppExplanation(*identity, app.state.value, summary, {}, (), history)


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:].rstrip('.')}." if clause else ""
