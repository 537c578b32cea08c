"""A shadow's opinions: what we would have done with the pods that another scheduler places."""

from collections.abc import Iterator

from monoceros.engine.apps import Ask
from monoceros.engine.causes import why_waiting
from monoceros.engine.pacing import Pacing
from monoceros.engine.quota import refusal
from monoceros.engine.state import Aside, State
from monoceros.model.effects import Opinion
from monoceros.model.explanation import Blocker
from monoceros.model.pod import Pod

PATIENCE_MS = 10_000
"""How long the other scheduler has before a pod that fits counts as left waiting."""
_LEFT_WAITING = "left-waiting"


def judge_placement(state: State, ask: Ask, node: str) -> None:
    """Called before the placement is booked, so the cluster is as the other scheduler saw it."""
    if ask.pod.placeholder or (ask.app.gang and ask.pod.task_group):
        return  # Its room came from a gang's, which is held in a different way here.
    ours = _choice(state, ask)
    if ours is None:
        message = why_waiting(state, ask).message
    elif ours == node:
        message = ""
    elif state.fit.fits(ask.needs, node):
        message = f"node {ours} ranks ahead of {node}"
    else:
        message = f"it does not fit node {node}"
    state.journal.effects.append(Opinion(ask.pod, node, ours or "", message))


def judge_refused(state: State, pod: Pod, aside: Aside) -> None:
    """The other scheduler has placed a pod that has no ask here."""
    if aside.blocker in (Blocker.REJECTED, Blocker.MALFORMED):
        message = f"we would have refused it: {aside.message}"
        state.journal.effects.append(Opinion(pod, pod.node, "", message))


def review(state: State, pacing: Pacing) -> Iterator[int]:
    for app in [app for app in state.apps.values() if app.lanes]:
        for lane in list(app.lanes.values()):
            if lane.asks.entries and not (ask := lane.asks.first()).reported:
                _judge_waiting(state, ask, pacing)
            yield 1


def _judge_waiting(state: State, ask: Ask, pacing: Pacing) -> None:
    """Patience runs from when the pod could be placed, however long it waited before that."""
    node = _choice(state, ask)
    if node is None:
        ask.fits_since_ms = None
        return
    if ask.fits_since_ms is None:
        ask.fits_since_ms = state.now_ms
    if pacing.reached(ask.fits_since_ms + PATIENCE_MS):
        ask.reported = _LEFT_WAITING
        message = f"it has been left waiting, but fits node {node}"
        state.journal.effects.append(Opinion(ask.pod, "", node, message))


def _choice(state: State, ask: Ask) -> str | None:
    return None if refusal(ask.app, ask.pod.request) else state.fit.choose(ask.needs)
