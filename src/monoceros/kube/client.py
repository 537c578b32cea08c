"""Calls to the API server. Nothing here retries, except once with fresh credentials after a 401."""

import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from monoceros.kube.credentials import load_credentials
from monoceros.kube.errors import NO_REPLY, ApiError, error_from_reply
from monoceros.kube.identity import Identity
from monoceros.kube.repair import readable
from monoceros.kube.transport import Transport

__all__ = [
    "MERGE_PATCH",
    "STRATEGIC_PATCH",
    "ApiError",
    "Client",
    "Json",
    "Query",
    "connect",
    "decode_object",
]

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

_UNSENDABLE = re.compile(r"[^!-~]")

Json = dict[str, Any]
Query = Mapping[str, str | int]


class Client:
    """Every method raises `ApiError` unless the server answers with a success."""

    def __init__(self, transport: Transport, check: Callable[[], None] = lambda: None) -> None:
        self.server = transport.identity.credentials.server
        self._transport = transport
        self._identity = transport.identity
        self._check = check

    def guarded(self, check: Callable[[], None]) -> "Client":
        """The same client, but `check` runs before each request and may stop it by raising."""
        return Client(self._transport, check)

    async def get(self, path: str, query: Query | None = None) -> Json:
        return decode_object(await self.request("GET", path, query=query))

    async def create(self, path: str, body: object) -> Json:
        return decode_object(await self.request("POST", path, body))

    async def replace(self, path: str, body: object) -> Json:
        return decode_object(await self.request("PUT", path, body))

    async def patch(self, path: str, body: object, content_type: str = MERGE_PATCH) -> Json:
        return decode_object(await self.request("PATCH", path, body, content_type=content_type))

    async def delete(self, path: str, options: object = None) -> Json:
        return decode_object(await self.request("DELETE", path, options))

    async def read(self, path: str, query: Query | None = None, timeout_s: float = 30) -> bytes:
        """A GET's reply, fit for any decoder."""
        return readable(await self.request("GET", path, query=query, timeout_s=timeout_s))

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = JSON,
        timeout_s: float = 30,
    ) -> bytes:
        """`path` is already URL-quoted. `body` is bytes, or anything that msgspec can encode."""
        data = (
            b"" if body is None else body if isinstance(body, bytes) else msgspec.json.encode(body)
        )
        arguments = method, _target(path, query), data, content_type, timeout_s, self._check
        used = self._identity.current()
        reply = await self._transport.exchange(*arguments)
        if reply.status == 401 and await self._identity.renewed_since(used):
            reply = await self._transport.exchange(*arguments)
        if reply.status >= 300:
            raise error_from_reply(*reply)
        return reply.body

    @asynccontextmanager
    async def stream(
        self, path: str, query: Query, silence_s: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """A long GET's body as it arrives. It fails once nothing has come for `silence_s`."""
        for last_try in (False, True):
            used = self._identity.current()
            async with self._transport.stream(_target(path, query), silence_s) as (reply, chunks):
                if reply.status < 300:
                    yield chunks
                    return
            if last_try or reply.status != 401 or not await self._identity.renewed_since(used):
                raise error_from_reply(*reply)


@asynccontextmanager
async def connect(kubeconfig: Path | str | None = None, context: str = "") -> AsyncIterator[Client]:
    """Raises `CredentialsError`. A file that is named always wins over the environment."""
    path = None if kubeconfig is None else Path(kubeconfig)
    transport = Transport(Identity(path, context, await load_credentials(path, context)))
    try:
        yield Client(transport)
    finally:
        transport.close()


def _target(path: str, query: Query | None) -> str:
    safe = _UNSENDABLE.sub(lambda found: quote(found[0], errors="replace"), path)
    return f"{safe}?{urlencode(query)}" if query else safe


def decode_object(body: bytes) -> Json:
    try:
        return msgspec.json.decode(readable(body), type=Json)
    except msgspec.DecodeError as error:
        raise ApiError(NO_REPLY, f"the reply is not a Kubernetes object: {error}") from error
