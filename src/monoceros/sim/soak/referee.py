"""Judges each bind that lands by the API server's own pods, with none of the engine's books.

A node may shrink, a quota fall or a foreign pod arrive while a bind is on its way. So a bind is
held only to what the engine had been told before the pod's application existed, or to anything
more generous since.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from monoceros.model.cluster import Node
from monoceros.model.effects import Effect
from monoceros.model.inputs import Configured, Input, ObjectSeen, PodSeen
from monoceros.model.pod import Pod
from monoceros.model.policy import WILDCARD, QueueSpec
from monoceros.model.resources import Resources, format_resources, total
from monoceros.sim.cluster import VirtualCluster
from monoceros.sim.configs import queues_of
from monoceros.sim.soak.generate import LASTING_LEAVES, USERS


class Violation(Exception):
    """The scheduler broke a rule."""


@dataclass
class _Bound:
    """A capacity or a limit, until the engine was told of the next."""

    amounts: Resources
    until_ms: float = math.inf


class Referee:
    def __init__(self, cluster: VirtualCluster) -> None:
        self.binds = 0
        self._cluster = cluster
        self._bounds: defaultdict[Hashable, list[_Bound]] = defaultdict(list)
        self._nodes: dict[str, Node] = {}
        self._foreign_told_ms: dict[str, int] = {}
        self._born_ms: dict[str, int] = {}
        cluster.step_watchers.append(self._on_step)
        cluster.api.pod_watchers.append(self._on_pod)

    def _on_step(
        self, now_ms: int, inputs: list[Input], budget: int, effects: list[Effect]
    ) -> None:
        for fact in inputs:
            match fact:
                case ObjectSeen(Node() as node):
                    self._nodes[node.name] = node
                    self._supersede(node.name, node.capacity)
                case PodSeen(pod) if not pod.ours:
                    self._foreign_told_ms.setdefault(pod.uid, now_ms)
                case Configured(policy):
                    for queue in queues_of(policy.root):
                        self._supersede((queue.path,), queue.maximum)
                        for user in USERS:
                            self._supersede((queue.path, user), _user_limit(queue, user))

    def _supersede(self, subject: Hashable, amounts: Resources) -> None:
        history = self._bounds[subject]
        if history:
            history[-1].until_ms = self._cluster.now_ms
        history.append(_Bound(amounts))

    def _on_pod(self, before: Pod | None, after: Pod | None) -> None:
        if after is None or not after.ours:
            return
        self._born_ms.setdefault(after.app_id, after.created_ms)
        if after.node and before is not None and not before.node:
            self.binds += 1
            running = [
                pod for pod in self._cluster.api.pods.values() if pod.node and not pod.finished
            ]
            self._judge_node(after, [pod for pod in running if pod.node == after.node])
            self._judge_quotas(after, running)

    def _judge_node(self, pod: Pod, neighbours: list[Pod]) -> None:
        born_ms = self._born_ms[pod.app_id]
        known = [
            n for n in neighbours if n.ours or self._foreign_told_ms.get(n.uid, born_ms) < born_ms
        ]
        self._require_within(pod, pod.node, f"node {pod.node}", known)
        if not suits(pod, self._nodes[pod.node]):
            raise Violation(f"{pod.name} was bound to {pod.node} against its selector or a taint")
        for other in neighbours:
            if other is not pod and _clash(pod, other):
                raise Violation(f"{pod.name} was bound to {pod.node} beside {other.name}")

    def _judge_quotas(self, pod: Pod, running: list[Pod]) -> None:
        if pod.stamp is None:
            raise Violation(f"{pod.name} was bound without a stamp")
        if pod.stamp.queue not in LASTING_LEAVES:
            return  # A restart may rightly move it, once its queue is no longer configured.
        for path in _lineage(pod.stamp.queue):
            beneath = list(filter(_is_beneath(path), running))
            self._require_within(pod, (path,), f"queue {path}", beneath)
            if not pod.placeholder:
                own = [one for one in beneath if one.user == pod.user]
                self._require_within(pod, (path, pod.user), f"{pod.user}'s limit in {path}", own)

    def _require_within(self, pod: Pod, subject: Hashable, name: str, pods: Iterable[Pod]) -> None:
        born_ms = self._born_ms[pod.app_id]
        bounds = [dict(one.amounts) for one in self._bounds[subject] if one.until_ms >= born_ms]
        used = total(one.request for one in pods)
        for resource, amount in used:
            if all(amount > bound.get(resource, amount) for bound in bounds):
                raise Violation(f"binding {pod.name} overfilled {name}: {format_resources(used)}")


def suits(pod: Pod, node: Node) -> bool:
    needs = pod.constraints
    selected = all(node.labels.get(key) == value for key, value in needs.node_selector)
    named = needs.required_node in ("", node.name)
    return selected and named and (not node.taints or bool(needs.tolerations))


def _clash(pod: Pod, other: Pod) -> bool:
    both_ports = pod.constraints.host_ports and other.constraints.host_ports
    return bool(both_ports or (pod.constraints.anti_affinity and pod.app_id == other.app_id))


def _user_limit(queue: QueueSpec, user: str) -> Resources:
    limits = {limit.name: limit.max_resources for limit in queue.user_limits}
    return limits.get(user, limits.get(WILDCARD, ()))


def _is_beneath(path: str) -> Callable[[Pod], bool]:
    return lambda pod: pod.stamp is not None and f"{pod.stamp.queue}.".startswith(f"{path}.")


def _lineage(queue: str) -> Iterator[str]:
    while "." in queue:
        yield queue
        queue = queue.rpartition(".")[0]
