"""The last lane: events, from a bounded queue that counts what it drops."""

from collections.abc import Callable
from functools import lru_cache

import msgspec

from monoceros import manifests
from monoceros.kube.calls import Calls
from monoceros.kube.errors import ApiError
from monoceros.kube.lanes import Dispatcher, Lane, Setback
from monoceros.model.effects import NodeEvent, PodEvent
from monoceros.model.pod import Pod

CAPACITY = 400_000
"""Room for a wait and a bind of each of 150,000 pods, at about 250 bytes an entry."""
_MAX_TRIES = 5


class _Entry(msgspec.Struct, gc=False):
    """Holds no `Pod`, which would keep an old version of it alive."""

    at_ms: int
    kind: str
    namespace: str
    name: str
    uid: str
    reason: str
    message: str
    warning: bool = False
    action: str = ""
    tries: int = 0


class Events(Lane[_Entry]):
    trickle_s = 1.0  # An event costs the server as much as a bind.

    def __init__(
        self,
        dispatcher: Dispatcher,
        calls: Calls,
        now_ms: Callable[[], int],
        instance: str,
        capacity: int,
    ) -> None:
        super().__init__(dispatcher)
        self.dropped = 0
        self._calls = calls
        self._now_ms = now_ms
        self._instance = instance
        self._capacity = capacity

    def submit(self, event: PodEvent | NodeEvent, kind: str = "Pod") -> None:
        """With another `kind`, the event's pod stands for a namespaced object of that kind."""
        if len(self.waiting) >= self._capacity:
            self.waiting.popleft()  # Old news is worth least.
            self.dropped += 1
        text = event.reason, _shared(event.message)
        if isinstance(event, NodeEvent):
            self.add(_Entry(self._now_ms(), "Node", "", event.name, event.uid, *text))
        else:
            subject = kind, event.pod.namespace, event.pod.name, event.pod.uid
            self.add(_Entry(self._now_ms(), *subject, *text, event.warning, event.action))

    async def send(self, item: _Entry) -> Setback | None:
        effect = _effect(item)
        body = manifests.event(effect, item.at_ms, self._instance)
        body["regarding"]["kind"] = item.kind
        try:
            await self._calls.write("event", "POST", manifests.events_path(effect), body)
        except ApiError as error:
            item.tries += 1
            again = error.transient and item.tries < _MAX_TRIES
            if not again and error.status != 409:  # A conflict means that an earlier try landed.
                self.dropped += 1
            if error.transient:
                return Setback(error, again)
        return None


@lru_cache(maxsize=1024)
def _shared(message: str) -> str:
    """Waiting pods share a few long messages. Python 3.12's `sys.intern` would never free one."""
    return message


def _effect(entry: _Entry) -> PodEvent | NodeEvent:
    if entry.kind == "Node":
        return NodeEvent(entry.name, entry.uid, entry.reason, entry.message)
    pod = Pod(entry.uid, entry.namespace, entry.name, ())
    return PodEvent(pod, entry.reason, entry.message, entry.warning, entry.action)
