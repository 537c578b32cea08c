"""Follows one collection: a consistent list in pages, then a watch, mended whenever it breaks."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, TypeVar

import msgspec
import structlog

from monoceros.kube.backoff import Backoff
from monoceros.kube.client import Client, Query
from monoceros.kube.connections import CHUNK_BYTES
from monoceros.kube.errors import NO_REPLY, ApiError, error_from_event
from monoceros.kube.repair import readable

T = TypeVar("T")

_PAGE_SIZE = 500
_LIST_TIMEOUT_S = 70
_EVENTS_PER_TURN = 200
_STALL_MARGIN_S = 5
_FLOOD_EVENTS = 4
_GATHER_S = 0.02
"""In a flood, changes are left to gather for so long: one by one they cost more."""
_QUIET_S = 0.5
_LONGEST_RETRY_S = 3
_RESUMES_BEFORE_LISTING = 3

log = structlog.get_logger("kube")


class _Metadata(msgspec.Struct, gc=False, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _Head(msgspec.Struct, gc=False):
    metadata: _Metadata


class _Page(msgspec.Struct, gc=False):
    metadata: _Metadata
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _Known(msgspec.Struct, Generic[T], gc=False):
    uid: str
    version: str
    value: T


_decode_head = msgspec.json.Decoder(_Head).decode
_decode_page = msgspec.json.Decoder(_Page).decode
_decode_event = msgspec.json.Decoder(_Event).decode


def as_dict(raw: msgspec.Raw) -> dict[str, Any]:
    """A `decode` for small collections."""
    return msgspec.json.decode(raw, type=dict[str, Any])


def _ignore(_: object) -> None:
    pass


class Watch(Generic[T]):
    """Reports each object of `path` to `on_seen`, and its last value to `on_gone`.

    An object that is replaced under the same name is gone first, then seen. `decode` gets a view
    of a large buffer, which it must not keep. If it raises ValueError or a msgspec error, that
    version of the object is logged and skipped.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        decode: Callable[[msgspec.Raw], T],
        on_seen: Callable[[T], object] = _ignore,
        on_gone: Callable[[T], object] = _ignore,
        *,
        query: Query | None = None,
        on_health: Callable[[ApiError | None], object] = _ignore,
        optional: bool = False,
        period_s: int = 60,
    ) -> None:
        """An `optional` collection counts as empty while it is not served, or is forbidden.

        The server is asked to end each watch within `period_s`, so a longer silence is a stall.
        """
        self.path = path
        self.listed = asyncio.Event()
        """Set once the first list is in."""
        self.error: ApiError | None = None
        """Why it is behind, from a break until it has caught up. `on_health` hears of it."""
        self.lists = 0
        self.breaks = 0
        self._client = client
        self._decode = decode
        self._on_seen = on_seen
        self._on_gone = on_gone
        self._on_health = on_health
        self._query = dict(query or {})
        self._optional = optional
        self._period_s = period_s
        self._known: dict[str, _Known[T]] = {}
        self._version = ""
        self._heard_at_s = 0.0
        self._hurry = asyncio.Event()
        self._waiters: list[asyncio.Event] = []
        self._failed_resumes = 0

    def values(self) -> list[T]:
        return [known.value for known in self._known.values()]

    def get(self, name: str, namespace: str = "") -> T | None:
        known = self._known.get(f"{namespace}/{name}")
        return None if known is None else known.value

    async def run(self) -> None:
        """Runs until it is cancelled. No failure of the server ends it."""
        backoff = Backoff(longest_s=_LONGEST_RETRY_S)
        while True:
            started_s = time.monotonic()
            delay_s = 0.0
            try:
                await self._advance()
            except ApiError as error:
                delay_s = self._broke(error)
            brief = time.monotonic() - started_s < _LONGEST_RETRY_S
            if not brief:
                backoff.reset()
            # A watch that ran its course is renewed at once, since new pods wait in the gap.
            if self.error is not None or (brief and not self._hurry.is_set()):
                await asyncio.sleep(backoff.next_s(delay_s))

    async def catch_up(self) -> None:
        """Returns once every change that was made before this call has been reported."""
        waiter = asyncio.Event()
        self._waiters.append(waiter)
        self._hurry.set()
        await waiter.wait()

    async def _advance(self) -> None:
        try:
            waiters = list(self._waiters)
            if not self._version:
                await self._list()
            elif waiters or self.error is not None:
                await self._reach_present()
            self._up_to_date(waiters)
            await self._follow_until_hurried()
        except msgspec.DecodeError as error:
            raise ApiError(NO_REPLY, f"the reply is garbled: {error}") from error

    def _up_to_date(self, waiters: list[asyncio.Event]) -> None:
        self._failed_resumes = 0
        self.listed.set()
        self._set_error(None)
        for waiter in waiters:
            self._waiters.remove(waiter)
            waiter.set()
        if not self._waiters:
            self._hurry.clear()

    def _broke(self, error: ApiError) -> float:
        """Notes a failure, and gives the least delay before the next try."""
        if self._optional and error.status in (403, 404) and not self.lists:
            if not self.listed.is_set() and error.status == 403:
                log.warning("Going without a collection", path=self.path, error=error.message)
            self._up_to_date(list(self._waiters))
            return self._period_s
        if error.status == 410 or self._failed_resumes >= _RESUMES_BEFORE_LISTING:
            self._version = ""
        self.breaks += 1
        self._set_error(error)
        return error.retry_after_s

    def _set_error(self, error: ApiError | None) -> None:
        before, self.error = self.error, error
        if (before and before.status) == (error and error.status):
            return
        if error is None:
            log.info("A watch is mended", path=self.path)
        else:
            log.warning("A watch is broken", path=self.path, error=error.message)
        self._on_health(error)

    async def _list(self) -> None:
        missing = set(self._known)
        version = ""
        async for page in self._pages():
            version = page.metadata.resource_version
            for count, raw in enumerate(page.items or (), 1):
                missing.discard(self._see(raw, _decode_head(raw).metadata))
                if count % _EVENTS_PER_TURN == 0:
                    await asyncio.sleep(0)
        self._forget(list(missing))
        self._version = version
        self.lists += 1

    async def _pages(self) -> AsyncIterator[_Page]:
        page = await self._page(_PAGE_SIZE)
        while page.metadata.next_page:
            # The server prepares the next page while this one is decoded.
            ahead = asyncio.create_task(self._page(_PAGE_SIZE, page.metadata.next_page))
            try:
                yield page
                page = await ahead
            finally:
                ahead.cancel()
        yield page

    async def _page(self, limit: int, token: str = "") -> _Page:
        query = {**self._query, "limit": limit} | ({"continue": token} if token else {})
        return _decode_page(await self._client.read(self.path, query, _LIST_TIMEOUT_S))

    async def _reach_present(self) -> None:
        """Versions are shared by all kinds, so this one may never reach the present version.

        Then the proof is a new watch that fell silent, and that the server itself ended.
        """
        present = int((await self._page(1)).metadata.resource_version)
        self._failed_resumes += 1
        if present < int(self._version):
            raise ApiError(410, "the server's history was rolled back, as by restoring etcd")
        while int(self._version) < present:
            self._heard_at_s = time.monotonic()
            await self._follow(1, until=present)
            if time.monotonic() - self._heard_at_s > _QUIET_S:
                return
            if int(self._version) < present:
                await asyncio.sleep(0.05)  # In case something ends our watches at once.

    async def _follow_until_hurried(self) -> None:
        seconds = random.randint(self._period_s * 2 // 3 + 1, self._period_s)
        following = asyncio.create_task(self._follow(seconds))
        hurried = asyncio.create_task(self._hurry.wait())
        try:
            await asyncio.wait((following, hurried), return_when=asyncio.FIRST_COMPLETED)
            if following.done():
                following.result()
        finally:
            following.cancel()
            hurried.cancel()

    async def _follow(self, seconds: int, until: int = 0) -> None:
        query: Query = self._query | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": seconds,
        }
        async with self._client.stream(self.path, query, seconds + _STALL_MARGIN_S) as chunks:
            rest = b""
            async for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._apply(_decode_event(readable(line)))
                if until and int(self._version) >= until:
                    return
                if len(lines) >= _FLOOD_EVENTS and len(chunk) < CHUNK_BYTES // 2:
                    await asyncio.sleep(_GATHER_S)

    def _apply(self, event: _Event) -> None:
        if event.type == "ERROR":
            raise error_from_event(bytes(event.object))
        metadata = _decode_head(event.object).metadata
        self._version = metadata.resource_version
        if event.type == "BOOKMARK":
            return
        self._heard_at_s = time.monotonic()
        if event.type == "DELETED":
            self._forget([f"{metadata.namespace}/{metadata.name}"])
        else:
            self._see(event.object, metadata)

    def _see(self, raw: msgspec.Raw, metadata: _Metadata) -> str:
        key = f"{metadata.namespace}/{metadata.name}"
        known = self._known.get(key)
        if known is not None and known.uid != metadata.uid:
            self._forget([key])
        elif known is not None and known.version == metadata.resource_version:
            return key
        try:
            value = self._decode(raw)
        except (ValueError, msgspec.MsgspecError) as error:
            log.warning("Skipping an unreadable object", path=self.path, name=key, error=str(error))
            return key
        self._known[key] = _Known(metadata.uid, metadata.resource_version, value)
        self._on_seen(value)
        return key

    def _forget(self, keys: list[str]) -> None:
        for key in keys:
            known = self._known.pop(key, None)
            if known is not None:
                self._on_gone(known.value)
