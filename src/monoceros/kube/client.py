"""Calls to the API server. Nothing here retries, except once with fresh credentials after a 401."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import aiohttp
import msgspec
import structlog
from yarl import URL

from monoceros.kube.credentials import Credentials, load_credentials
from monoceros.kube.errors import NO_REPLY, ApiError, CredentialsError, error_from_reply

__all__ = ["JSON", "MERGE_PATCH", "STRATEGIC_PATCH", "ApiError", "Client", "connect"]

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

_CONNECT_TIMEOUT_S = 10
# Service account tokens are rotated on disk well before they expire.
_CREDENTIALS_LIFE_S = 60
_CREDENTIALS_RETRY_S = 1
_PLUGIN_TIMEOUT_S = 30
_TRANSPORT_ERRORS = (aiohttp.ClientError, OSError)
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)

Json = dict[str, Any]
Query = Mapping[str, str | int]

log = structlog.get_logger("kube")


class Client:
    """Every method raises `ApiError` unless the server answers with a success."""

    def __init__(
        self, session: aiohttp.ClientSession, kubeconfig: Path | None, credentials: Credentials
    ) -> None:
        self.before_write: Callable[[], None] | None = None
        """Called just before each request other than a GET, which it may stop by raising."""
        self._session = session
        self._kubeconfig = kubeconfig
        self._credentials = credentials
        self._tls = credentials.tls_context()
        self._loaded_at_s = time.monotonic()
        self._reloading: asyncio.Task[None] | None = None

    @property
    def server(self) -> str:
        return self._credentials.server

    async def get(self, path: str, query: Query | None = None) -> Json:
        return _decode(await self.request("GET", path, query=query))

    async def create(self, path: str, body: object) -> Json:
        return _decode(await self.request("POST", path, body))

    async def replace(self, path: str, body: object) -> Json:
        return _decode(await self.request("PUT", path, body))

    async def patch(self, path: str, body: object, content_type: str = MERGE_PATCH) -> Json:
        return _decode(await self.request("PATCH", path, body, content_type=content_type))

    async def delete(self, path: str, options: object = None) -> Json:
        return _decode(await self.request("DELETE", path, options))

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
        if time.monotonic() - self._loaded_at_s > _CREDENTIALS_LIFE_S:
            self._start_reload()
        if self.before_write is not None and method != "GET":
            self.before_write()
        used = self._credentials
        headers = {"Content-Type": content_type}
        if used.authorization:
            headers["Authorization"] = used.authorization
        reply = await self._session.request(
            method,
            URL(
                f"{used.server}{path}?{urlencode(query)}" if query else used.server + path,
                encoded=True,
            ),
            data=data,
            headers=headers,
            timeout=timeout,
            ssl=self._tls,
            server_hostname=used.server_name,
            proxy=used.proxy,
            allow_redirects=False,
        )
        if reply.status < 300:
            return reply
        async with reply:
            body = await reply.read()
        if reply.status == 401 and not retried and await self._renewed_since(used):
            return await self._open(method, path, query, data, content_type, timeout, retried=True)
        raise error_from_reply(reply.status, body, reply.headers.get("Retry-After", ""))

    async def _renewed_since(self, used: Credentials) -> bool:
        if time.monotonic() - self._loaded_at_s > _CREDENTIALS_RETRY_S:
            self._start_reload()
        if self._reloading is not None:
            await asyncio.shield(self._reloading)
        return self._credentials != used

    def _start_reload(self) -> None:
        if self._reloading is None:
            self._reloading = asyncio.create_task(self._reload())

    async def _reload(self) -> None:
        try:
            async with asyncio.timeout(_PLUGIN_TIMEOUT_S):
                fresh = await load_credentials(self._kubeconfig)
            self._adopt(fresh)
        except (CredentialsError, TimeoutError) as error:
            log.warning("Keeping the credentials in use", error=str(error))
        finally:
            self._loaded_at_s = time.monotonic()
            self._reloading = None

    def _adopt(self, fresh: Credentials) -> None:
        known = self._credentials
        # `kubectl config use-context` must not turn a running scheduler on another cluster.
        if fresh.server != known.server:
            raise CredentialsError(f"the kubeconfig now names another server, {fresh.server}")
        # Connections are pooled by TLS context, so a new one is made only when it must be.
        if replace(fresh, authorization=known.authorization) != known:
            self._tls = fresh.tls_context()
        self._credentials = fresh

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
    credentials = await load_credentials(path)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        cookie_jar=aiohttp.DummyCookieJar(),
        # Compressing a list costs the server more than sending it does.
        headers={"Accept": JSON, "Accept-Encoding": "identity", "User-Agent": "monoceros"},
        read_bufsize=2**18,
    ) as session:
        yield Client(session, path, credentials)


def _decode(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body, type=Json)
    except msgspec.DecodeError as error:
        raise ApiError(NO_REPLY, f"the reply is not a Kubernetes object: {error}") from error
