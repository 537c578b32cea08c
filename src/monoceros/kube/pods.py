"""Finds a pod again, by UID, when a write needs something newer than its effect carries."""

from collections.abc import Callable

from monoceros import manifests
from monoceros.kube.calls import Calls
from monoceros.kube.errors import NO_REPLY, ApiError
from monoceros.kube.watch import Watch
from monoceros.model.pod import Pod


class Pods:
    """Each method gives None if the pod is gone, though another may have its name."""

    def __init__(self, calls: Calls, watch: Watch[Pod], decode: Callable[[bytes], Pod]) -> None:
        self._calls = calls
        self._watch = watch
        self._decode = decode

    def watched(self, pod: Pod) -> Pod | None:
        found = self._watch.get(pod.name, pod.namespace)
        return found if found is not None and found.uid == pod.uid else None

    async def read(self, pod: Pod) -> Pod | None:
        try:
            found = self._decode(await self._calls.read(manifests.pod_path(pod)))
        except manifests.ManifestError as error:
            raise ApiError(NO_REPLY, f"the reply is not a pod: {error}") from error
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return found if found.uid == pod.uid else None
