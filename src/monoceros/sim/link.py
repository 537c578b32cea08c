"""The connection between the engine and the virtual API server, when nothing goes wrong."""

from collections import deque

from monoceros.model.effects import Bind, Effect
from monoceros.model.inputs import Configured, Input, Mode, PodGone, PodSeen, Synced
from monoceros.model.pod import Pod
from monoceros.sim.api_server import ApiServer
from monoceros.sim.timeline import Timeline


class Link:
    def __init__(self, api: ApiServer, timeline: Timeline) -> None:
        self.inbox: deque[Input] = deque()
        """What the engine has yet to be told."""
        self.bind_latency_ms = 0
        self._api = api
        self._timeline = timeline
        api.pod_watchers.append(self._on_pod)
        api.object_watchers.append(self._announce)

    def connect(self, configured: Configured, mode: Mode) -> None:
        """Tell a new engine everything. What its predecessor had not yet heard is lost."""
        self.inbox.clear()
        self.inbox += [configured, *self._api.listing(), Synced(mode)]

    def send(self, effect: Effect) -> None:
        if self.bind_latency_ms and isinstance(effect, Bind):
            self._timeline.after(self.bind_latency_ms, self._perform, effect)
        else:
            self._perform(effect)

    def _perform(self, effect: Effect) -> None:
        if reply := self._api.perform(effect):
            self.inbox.append(reply)

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if after is not None:
            self._announce(PodSeen(after))
        elif before is not None:
            self._announce(PodGone(before.uid))

    def _announce(self, change: Input) -> None:
        self.inbox.append(change)
