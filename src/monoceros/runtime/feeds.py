"""The watches whose objects the engine reads."""

from collections.abc import Callable
from typing import Any

from monoceros import manifests
from monoceros.kube.client import Client
from monoceros.kube.watch import Watch
from monoceros.manifests.storage import STORAGE_KINDS
from monoceros.model.inputs import Input, ObjectGone, ObjectSeen, PodGone, PodSeen
from monoceros.model.pod import Pod

# A stall is noticed when a watch outlives its period, so those that guard against overfilling
# nodes and namespace quotas are renewed more often.
_VITAL_PERIOD_S = 12
_PERIOD_S = 30
_VITAL_KINDS = (manifests.NODES, manifests.NAMESPACES)

_YUNIKORN_LABELS = {"app": "yunikorn", "component": "yunikorn-scheduler"}


class Feeds:
    def __init__(
        self,
        client: Client,
        namespace: str,
        unique_app_ids: bool,
        post: Callable[[Input], None],
        on_pod_gone: Callable[[str], None],
        on_change: Callable[[], None],
    ) -> None:
        """`on_change` is called when `rivals` or `broken` may have changed."""
        self.rivals: dict[str, Pod] = {}
        """YuniKorn's scheduler pods in our namespace, by UID."""
        self._client = client
        self._namespace = namespace
        self._post = post
        self._on_pod_gone = on_pod_gone
        self._on_change = on_change
        kind = manifests.pod_kind(unique_app_ids)
        self.pods = Watch(
            client,
            kind.path,
            kind.decode,
            self._pod_seen,
            self._pod_gone,
            on_health=lambda _: on_change(),
            period_s=_VITAL_PERIOD_S,
        )
        kinds = (*manifests.CLUSTER_KINDS, *STORAGE_KINDS)
        self.watches: dict[str, Watch[Any]] = {each.name: self._watch(each) for each in kinds}
        """By the name of their kind."""
        self.watches[kind.name] = self.pods
        self.vital = [self.watches[each.name] for each in (kind, *_VITAL_KINDS)]

    @property
    def broken(self) -> Watch[Any] | None:
        """A vital watch that is known to be behind."""
        return next((watch for watch in self.vital if watch.error is not None), None)

    def _watch(self, kind: manifests.Kind[Any]) -> Watch[Any]:
        return Watch(
            self._client,
            kind.path,
            kind.decode,
            lambda value: self._post(ObjectSeen(value)),
            lambda value: self._post(ObjectGone(value)),
            on_health=lambda _: self._on_change(),
            optional=kind.optional,
            period_s=_VITAL_PERIOD_S if kind in _VITAL_KINDS else _PERIOD_S,
        )

    def _pod_seen(self, pod: Pod) -> None:
        self._post(PodSeen(pod))
        if pod.namespace == self._namespace:
            self._note_rival(pod, _runs_yunikorn(pod))

    def _pod_gone(self, pod: Pod) -> None:
        self._post(PodGone(pod.uid))
        self._on_pod_gone(pod.uid)
        self._note_rival(pod, False)

    def _note_rival(self, pod: Pod, rival: bool) -> None:
        if rival == (pod.uid in self.rivals):
            return
        if rival:
            self.rivals[pod.uid] = pod
        else:
            del self.rivals[pod.uid]
        self._on_change()


def _runs_yunikorn(pod: Pod) -> bool:
    """Our own pods carry YuniKorn's labels too, to keep its Services."""
    return (
        not pod.finished
        and pod.labels.items() >= _YUNIKORN_LABELS.items()
        and pod.labels.get("app.kubernetes.io/name") != "monoceros"
    )
