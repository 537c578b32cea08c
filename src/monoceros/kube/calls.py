"""The scheduler's writes, counted by kind and outcome."""

import time
from collections import Counter

import structlog

from monoceros.kube.client import JSON, Client
from monoceros.kube.errors import ApiError
from monoceros.manifests import PATCH_TYPE

_LOG_EVERY_S = 10
_OUTCOMES = {404: "gone", 409: "conflict", 429: "throttled"}

log = structlog.get_logger("kube.writer")


class Calls:
    def __init__(self, client: Client, timeout_s: int) -> None:
        self.client = client
        self.timeout_s = timeout_s
        """The server gives up on a write after this, so that none lands much later."""
        self.counts: Counter[tuple[str, str]] = Counter()
        self._query = f"?timeout={timeout_s}s"
        self._quiet_until_s: dict[tuple[str, str], float] = {}

    async def write(self, kind: str, method: str, path: str, body: object) -> None:
        try:
            await self.client.request(
                method,
                path + self._query,
                body,
                content_type=PATCH_TYPE if method == "PATCH" else JSON,
                timeout_s=self.timeout_s + 1,
            )
        except ApiError as error:
            self._failed(kind, path, error)
            raise
        self.counts[kind, "accepted"] += 1

    async def read(self, path: str) -> bytes:
        return await self.client.read(path, timeout_s=self.timeout_s)

    def _failed(self, kind: str, path: str, error: ApiError) -> None:
        key = kind, _OUTCOMES.get(error.status, "unknown" if error.uncertain else "refused")
        self.counts[key] += 1
        now_s = time.monotonic()
        # Pods are deleted and changed under us all the time, and an outage fails every write.
        if error.status not in (404, 409) and now_s >= self._quiet_until_s.get(key, 0):
            self._quiet_until_s[key] = now_s + _LOG_EVERY_S
            log.warning(
                "A write failed", kind=kind, path=path, error=error.message, so_far=self.counts[key]
            )
