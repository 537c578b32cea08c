"""The lane of binds, deletes and reads, whose results the engine waits for."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from monoceros import manifests
from monoceros.kube.calls import Calls
from monoceros.kube.errors import ApiError
from monoceros.kube.lanes import Dispatcher, Lane, Setback
from monoceros.kube.pods import Pods
from monoceros.kube.preparation import PreparationError, prepare
from monoceros.model.effects import Bind, Cause, DeletePod, ReadPod
from monoceros.model.inputs import BindFinished, DeleteFailed, Input, Outcome, PodRead
from monoceros.model.pod import Pod

Action: TypeAlias = Bind | DeletePod | ReadPod

DECISION_LIFE_S = 10
"""For how long a write that the server turned away is tried again, before the engine is told."""
_CERTAIN_OUTCOMES = {404: Outcome.GONE, 409: Outcome.CONFLICT}


class _Queued(NamedTuple):
    action: Action
    epoch: int
    """The number of withdrawals before it was decided."""
    at_s: float


class Actions(Lane[_Queued]):
    urgent = True

    def __init__(
        self,
        dispatcher: Dispatcher,
        calls: Calls,
        pods: Pods,
        answer: Callable[[Input], None],
        now_ms: Callable[[], int],
        prepare_timeout_s: float,
    ) -> None:
        super().__init__(dispatcher)
        self._calls = calls
        self._pods = pods
        self._answer = answer
        self._now_ms = now_ms
        self._prepare_timeout_s = prepare_timeout_s
        self._preparing: dict[str, tuple[Bind, asyncio.Task[None]]] = {}
        self._epoch = 0
        self._withdrawal = ""
        self._unanswered = 0
        self._last_bind_s = -math.inf
        self._last_doubt_s = -math.inf

    @property
    def landing_s(self) -> float:
        """For how long a bind that we have sent, and whose fate we do not know, may yet land."""
        return self._left_s(self._last_bind_s if self._unanswered else self._last_doubt_s)

    def submit(self, action: Action) -> None:
        if type(action) is Bind and action.preparations:
            self.stop_preparing(action.pod.uid, Outcome.REFUSED, "the pod was placed again")
            task = self._dispatcher.tasks.spawn(self._prepare(action))
            self._preparing[action.pod.uid] = action, task
        elif type(action) is ReadPod and (doubt_s := self._left_s(self._last_doubt_s)):
            # Until then, finding the pod unbound would prove nothing.
            asyncio.get_running_loop().call_later(doubt_s, self.add, self._queued(action))
        else:
            self.add(self._queued(action))

    def withdraw(self, reason: str) -> None:
        """Fails every decision that has not been sent."""
        self._epoch += 1
        self._withdrawal = reason
        for uid in list(self._preparing):
            self.stop_preparing(uid, Outcome.REFUSED, reason)
        for _ in range(len(self.waiting)):
            queued = self.waiting.popleft()
            if isinstance(queued.action, ReadPod):
                self.waiting.append(queued)
            else:
                self._fail(queued.action, reason)

    def stop_preparing(self, uid: str, outcome: Outcome, message: str) -> None:
        if uid in self._preparing:
            bind, task = self._preparing.pop(uid)
            task.cancel()
            self._answer(BindFinished(uid, bind.attempt, outcome, message, preparing=True))

    async def send(self, item: _Queued) -> Setback | None:
        action = item.action
        if isinstance(action, ReadPod):
            return await self._read(action)
        if item.epoch != self._epoch:
            self._fail(action, self._withdrawal)
            return None
        try:
            await (self._bind(action) if isinstance(action, Bind) else self._delete(action))
        except ApiError as error:
            fresh = time.monotonic() - item.at_s < DECISION_LIFE_S
            if error.transient and not error.uncertain and fresh:
                return Setback(error)  # Nothing happened, so the decision stands.
            unknown = Outcome.UNKNOWN if error.uncertain else Outcome.REFUSED
            self._fail(action, error.message, _CERTAIN_OUTCOMES.get(error.status, unknown))
            return Setback(error, again=False) if error.transient else None
        return None

    def _queued(self, action: Action) -> _Queued:
        return _Queued(action, self._epoch, time.monotonic())

    def _left_s(self, sent_s: float) -> float:
        return max(sent_s + self._calls.timeout_s - time.monotonic(), 0)

    def _fail(
        self, action: Bind | DeletePod, message: str, outcome: Outcome = Outcome.REFUSED
    ) -> None:
        if isinstance(action, Bind):
            self._answer(BindFinished(action.pod.uid, action.attempt, outcome, message))
        else:
            self._answer(DeleteFailed(action.pod.uid, message))

    async def _prepare(self, bind: Bind) -> None:
        """Takes minutes when a volume is provisioned, so it holds no slot."""
        pod = bind.pod
        try:
            await prepare(
                self._calls.client, pod, bind.node, bind.preparations, self._prepare_timeout_s
            )
        except PreparationError as error:
            self._calls.counts["preparation", "refused"] += 1
            self._answer(BindFinished(pod.uid, bind.attempt, Outcome.REFUSED, str(error), True))
        else:
            self._calls.counts["preparation", "accepted"] += 1
            self.add(self._queued(bind))
        del self._preparing[pod.uid]

    async def _bind(self, bind: Bind) -> None:
        path = f"{manifests.pod_path(bind.pod)}/binding"
        self._last_bind_s = sent_s = time.monotonic()
        self._unanswered += 1
        try:
            await self._calls.write("bind", "POST", path, manifests.binding(bind))
        except ApiError as error:
            self._unanswered -= 1
            if error.uncertain:
                self._last_doubt_s = max(self._last_doubt_s, sent_s)
            raise
        self._unanswered -= 1  # Not if it is cancelled: it may still land then.
        self._answer(BindFinished(bind.pod.uid, bind.attempt, Outcome.ACCEPTED))

    async def _delete(self, delete: DeletePod) -> None:
        pod = delete.pod
        if delete.cause is Cause.PREEMPTED and not pod.preempted:
            await self._mark_disrupted(pod, delete.message)
        try:
            path = manifests.pod_path(pod)
            await self._calls.write("delete", "DELETE", path, manifests.deletion(pod))
        except ApiError as error:
            # It is gone already, or its name now belongs to another pod.
            if error.status not in (404, 409):
                raise

    async def _mark_disrupted(self, pod: Pod, message: str) -> None:
        patch = manifests.disruption_patch(pod, message, self._now_ms())
        try:
            path = f"{manifests.pod_path(pod)}/status"
            await self._calls.write("disruption", "PATCH", path, patch)
        except ApiError as error:
            # A policy that forbids the mark must not make a pod immune to preemption.
            if error.transient:
                raise

    async def _read(self, read: ReadPod) -> Setback | None:
        try:
            pod = await self._pods.read(read.pod)
        except ApiError as error:
            return Setback(error)
        self._answer(PodRead(read.pod.uid, read.attempt, pod is not None, pod.node if pod else ""))
        return None
