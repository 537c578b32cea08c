"""Leader election on a Lease.

No clock is compared between machines. A leader stops writing `safe_s` after it began its last
successful renewal; a standby waits `lease_s` from when it saw the Lease change. The difference is
the time that the leader's last binds have to land.
"""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from monoceros.kube.client import Client, Json, decode_object
from monoceros.kube.errors import ApiError
from monoceros.kube.watch import Watch, as_dict

LEASE_NAME = "monoceros"
ADDRESS_ANNOTATION = "monoceros.io/leader-address"

log = structlog.get_logger("kube.lease")


class LeaseLost(Exception):
    """Another replica may be leading."""


@dataclass(frozen=True, slots=True)
class Timing:
    lease_s: int = 15
    safe_s: int = 10
    renew_s: float = 2.0

    @property
    def write_s(self) -> int:
        """The longest that a leader may let the server work on a write."""
        return self.lease_s - self.safe_s


class Elector:
    def __init__(
        self,
        client: Client,
        namespace: str,
        identity: str,
        address: str,
        timing: Timing = Timing(),
    ) -> None:
        self.identity = identity
        self.timing = timing
        self._client = client
        self._address = address
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._path = f"{self._collection}/{LEASE_NAME}"
        self._lease: Json | None = None
        self._changed_at_s = -math.inf
        self._changed = asyncio.Event()
        self._safe_until_s = -math.inf
        self.watch = Watch(
            client,
            self._collection,
            as_dict,
            lambda _: self._changed.set(),
            query={"fieldSelector": f"metadata.name={LEASE_NAME}"},
        )
        """Only hastens the standby's next read, so a stall delays nothing for long."""

    @property
    def leader_address(self) -> str:
        """Where another replica leads; empty if none does, or it has stopped renewing."""
        silent_s = time.monotonic() - self._changed_at_s
        if self._lease is None or self._holder in ("", self.identity):
            return ""
        if silent_s > self.timing.safe_s:
            return ""
        return str(self._lease["metadata"].get("annotations", {}).get(ADDRESS_ANNOTATION, ""))

    def check(self) -> None:
        if time.monotonic() >= self._safe_until_s:
            raise LeaseLost(f"the Lease was not renewed within {self.timing.safe_s} s")

    async def acquire(self, on_standby: Callable[[], object]) -> None:
        """Returns once we lead, and no write of an earlier leader can still land."""
        while True:
            self._changed.clear()
            delay_s = self.timing.renew_s
            try:
                await self._read()
                left_s = self._left_s()
                if left_s <= 0:
                    await self._hold()
                    return
                on_standby()
                delay_s = min(delay_s, left_s)
            except ApiError as error:
                if error.status != 409:
                    log.warning("Cannot take the Lease", error=error.message)
                delay_s = max(delay_s / 2, error.retry_after_s)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), delay_s)

    async def keep(self) -> None:
        """Renews until it is cancelled. Raises `LeaseLost`."""
        delay_s = self.timing.renew_s
        doubtful = False
        while True:
            await asyncio.sleep(min(delay_s, self._safe_until_s - time.monotonic()))
            self.check()
            try:
                if doubtful:
                    await self._confirm()
                await self._hold()
                delay_s, doubtful = self.timing.renew_s, False
            except ApiError as error:
                log.warning("Cannot renew the Lease", error=error.message)
                delay_s, doubtful = max(self.timing.renew_s / 4, error.retry_after_s), True

    async def release(self, landing_s: float) -> None:
        """Hands over at once, or after `landing_s` if writes of ours may land until then."""
        if time.monotonic() >= self._safe_until_s:
            return
        self._safe_until_s = -math.inf
        changes: Json = (
            {"leaseDurationSeconds": math.ceil(landing_s)} if landing_s else {"holderIdentity": ""}
        )
        try:
            try:
                await self._write(changes, address="")
            except ApiError:  # Our last renewal may have landed unheard.
                await self._confirm()
                await self._write(changes, address="")
        except (ApiError, LeaseLost) as error:
            log.warning("Cannot release the Lease", error=str(error))

    @property
    def _holder(self) -> str:
        return str(self._spec.get("holderIdentity") or "")

    @property
    def _spec(self) -> Json:
        return {} if self._lease is None else dict(self._lease.get("spec") or {})

    def _left_s(self) -> float:
        if self._lease is None:
            # A Lease that was deleted under its holder does not stop the holder at once.
            duration_s = self.timing.lease_s
        elif self._holder in ("", self.identity):
            return 0.0
        else:
            duration_s = self._spec.get("leaseDurationSeconds") or self.timing.lease_s
        return self._changed_at_s + duration_s - time.monotonic()

    async def _read(self) -> None:
        try:
            lease = await self._call("GET", self._path)
        except ApiError as error:
            if error.status != 404:
                raise
            lease = None
        if (lease and lease.get("spec")) != (self._lease and self._lease.get("spec")):
            self._changed_at_s = time.monotonic()
        self._lease = lease

    async def _confirm(self) -> None:
        await self._read()
        if self._lease is None:
            raise LeaseLost("the Lease was deleted")
        if self._holder != self.identity:
            raise LeaseLost(f"the Lease is now held by {self._holder or 'nobody'}")

    async def _hold(self) -> None:
        began_s = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Json = {"renewTime": now, "leaseDurationSeconds": self.timing.lease_s}
        if self._holder != self.identity:
            transitions = self._spec.get("leaseTransitions", 0) + (self._lease is not None)
            spec |= {
                "holderIdentity": self.identity,
                "acquireTime": now,
                "leaseTransitions": transitions,
            }
        await self._write(spec, self._address)
        self._safe_until_s = began_s + self.timing.safe_s

    async def _write(self, changes: Json, address: str) -> None:
        """The `resourceVersion` in the metadata makes this fail if anybody else has written."""
        metadata: Json = self._lease["metadata"] if self._lease else {"name": LEASE_NAME}
        annotations = metadata.get("annotations", {}) | {ADDRESS_ANNOTATION: address}
        body = {"metadata": metadata | {"annotations": annotations}, "spec": self._spec | changes}
        if self._lease is None:
            self._lease = await self._call("POST", self._collection, body)
        else:
            self._lease = await self._call("PUT", self._path, body)

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        timeout_s = self.timing.safe_s / 3
        return decode_object(await self._client.request(method, path, body, timeout_s=timeout_s))
