"""Calls to the API server. Nothing here retries, except once with fresh credentials after a 401."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from monoceros.kube.credentials import load_credentials
from monoceros.kube.errors import NO_REPLY, ApiError, error_from_reply
from monoceros.kube.identity import Identity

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

_CONNECT_TIMEOUT_S = 10
_TRANSPORT_ERRORS = (aiohttp.ClientError, OSError)
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)

Json = dict[str, Any]
Query = Mapping[str, str | int]


class Client:
    """Every method raises `ApiError` unless the server answers with a success."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        identity: Identity,
        check: Callable[[], None] | None = None,
    ) -> None:
        self.server = identity.credentials.server
        self._session = session
        self._identity = identity
        self._check = check

    def guarded(self, check: Callable[[], None]) -> "Client":
        """The same client, but `check` runs before each request and may stop it by raising."""
        return Client(self._session, self._identity, check)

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
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        timeout = aiohttp.ClientTimeout(total=timeout_s)
        try:
            async with await self._open(method, path, query, data, content_type, timeout) as reply:
                return await reply.read()
        except _TRANSPORT_ERRORS as error:
            raise self._no_reply(error) from error

    @asynccontextmanager
    async def stream(
        self, path: str, query: Query, silence_s: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """A long GET's body as it arrives. It fails once nothing has come for `silence_s`."""
        timeout = aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_S, sock_read=silence_s)
        try:
            async with await self._open("GET", path, query, None, JSON, timeout) as reply:
                yield reply.content.iter_any()
        except _TRANSPORT_ERRORS as error:
            raise self._no_reply(error) from error

    async def _open(
        self,
        method: str,
        path: str,
        query: Query | None,
        data: bytes | None,
        content_type: str,
        timeout: aiohttp.ClientTimeout,
        *,
        retried: bool = False,
    ) -> aiohttp.ClientResponse:
        if self._check is not None:
            self._check()
        used = self._identity.current()
        target = f"{path}?{urlencode(query)}" if query else path
        headers = {"Content-Type": content_type}
        if used.authorization:
            headers["Authorization"] = used.authorization
        reply = await self._session.request(
            method,
            URL(self.server + target, encoded=True),
            data=data,
            headers=headers,
            timeout=timeout,
            ssl=self._identity.tls,
            server_hostname=used.server_name,
            proxy=used.proxy,
            allow_redirects=False,
        )
        if reply.status < 300:
            return reply
        async with reply:
            body = await reply.read()
        if reply.status == 401 and not retried and await self._identity.renewed_since(used):
            return await self._open(method, path, query, data, content_type, timeout, retried=True)
        raise error_from_reply(reply.status, body, reply.headers.get("Retry-After", ""))

    def _no_reply(self, error: Exception) -> ApiError:
        cause = error.os_error if type(error) is aiohttp.ClientConnectorError else error
        return ApiError(
            NO_REPLY,
            f"no reply from {self.server}: {str(cause) or 'timed out'}",
            sent=not isinstance(error, _NEVER_CONNECTED),
        )


@asynccontextmanager
async def connect(kubeconfig: Path | str | None = None) -> AsyncIterator[Client]:
    """Raises `CredentialsError`. A file that is named always wins over the environment."""
    path = None if kubeconfig is None else Path(kubeconfig).expanduser()
    identity = Identity(path, await load_credentials(path))
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        cookie_jar=aiohttp.DummyCookieJar(),
        # Compressing a list costs the server more than sending it does.
        headers={"Accept": JSON, "Accept-Encoding": "identity", "User-Agent": "monoceros"},
        read_bufsize=2**18,
    ) as session:
        yield Client(session, identity)


def decode_object(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body, type=Json)
    except msgspec.DecodeError as error:
        raise ApiError(NO_REPLY, f"the reply is not a Kubernetes object: {error}") from error
