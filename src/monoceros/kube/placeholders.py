"""The lane that creates placeholders.

New pods pass through a cluster's webhooks, which may hang. Binds must not wait behind that.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from monoceros import manifests
from monoceros.kube.actions import DECISION_LIFE_S
from monoceros.kube.calls import Calls
from monoceros.kube.errors import ApiError
from monoceros.kube.lanes import Dispatcher, Lane, Setback
from monoceros.model.effects import CreatePlaceholder
from monoceros.model.inputs import Input, PlaceholderFailed
from monoceros.model.pod import Pod

_ORIGINATOR_LIFE_S = 5


class _Queued(NamedTuple):
    create: CreatePlaceholder
    at_s: float


class Placeholders(Lane[_Queued]):
    def __init__(
        self,
        dispatcher: Dispatcher,
        calls: Calls,
        answer: Callable[[Input], None],
        style: manifests.PlaceholderStyle,
    ) -> None:
        super().__init__(dispatcher)
        self._calls = calls
        self._answer = answer
        self._style = style
        self._originators: dict[str, bytes] = {}
        self._withdrawn_s = -math.inf
        self._withdrawal = ""

    def submit(self, create: CreatePlaceholder) -> None:
        self.add(_Queued(create, time.monotonic()))

    def withdraw(self, reason: str) -> None:
        """Fails every one that has not been sent."""
        self._withdrawn_s, self._withdrawal = time.monotonic(), reason
        while self.waiting:
            self._fail(self.waiting.popleft().create, reason)

    async def send(self, item: _Queued) -> Setback | None:
        create = item.create
        if item.at_s < self._withdrawn_s:
            self._fail(create, self._withdrawal)
            return None
        try:
            await self._create(create)
        except manifests.ManifestError as error:
            self._fail(create, str(error))
        except ApiError as error:
            fresh = time.monotonic() - item.at_s < DECISION_LIFE_S
            if error.transient and not error.uncertain and fresh:
                return Setback(error)
            self._fail(create, error.message)
            if error.uncertain:
                self._give_up_on(create.originator.namespace, error.message)
            return Setback(error, again=False) if error.transient else None
        return None

    def _give_up_on(self, namespace: str, message: str) -> None:
        """Its other placeholders would hang in turn, ahead of everyone else's."""
        waiting, self.waiting = self.waiting, deque()
        for queued in waiting:
            if queued.create.originator.namespace == namespace:
                self._fail(queued.create, message)
            else:
                self.waiting.append(queued)

    def _fail(self, create: CreatePlaceholder, message: str) -> None:
        pod = create.originator
        self._answer(PlaceholderFailed(pod.namespace, pod.app_id, create.name, message))

    async def _create(self, create: CreatePlaceholder) -> None:
        originator = await self._originator(create.originator)
        body = manifests.placeholder_manifest(create, originator, self._style)
        try:
            path = manifests.pods_path(create.originator.namespace)
            await self._calls.write("placeholder", "POST", path, body)
        except ApiError as error:
            # A contended ResourceQuota answers 409 too, and so does a name that is being freed.
            landed = "already exists" in error.message and "being deleted" not in error.message
            if not (error.status == 409 and landed):
                raise

    async def _originator(self, pod: Pod) -> bytes:
        """Kept for a moment, since a gang's placeholders come in a burst."""
        document = self._originators.get(pod.uid)
        if document is None:
            document = self._originators[pod.uid] = await self._calls.read(manifests.pod_path(pod))
            loop = asyncio.get_running_loop()
            loop.call_later(_ORIGINATOR_LIFE_S, self._originators.pop, pod.uid, None)
        return document
