"""One exchange with the API server: by our own connections if it is short, else by aiohttp."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from types import SimpleNamespace

import aiohttp
from yarl import URL

from monoceros.kube.connections import CONNECT_TIMEOUT_S, Pool, Reply
from monoceros.kube.errors import NO_REPLY, ApiError
from monoceros.kube.identity import Identity

# Compressing a list costs the server more than sending it does.
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "monoceros"}
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class Transport:
    """Raises `ApiError` only when there is no reply."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self._server = identity.credentials.server
        url = URL(self._server)
        self._secure = url.scheme == "https"
        self._prefix = url.raw_path.rstrip("/")
        headers = {"Host": url.host_port_subcomponent, **_HEADERS}
        self._head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._pool = Pool(url.raw_host or "", url.port or 0)
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_create_end.append(_check_again)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=_HEADERS,
            read_bufsize=2**18,
            trace_configs=[tracing],
        )

    async def close(self) -> None:
        self._pool.close_idle()
        await self._session.close()

    async def exchange(
        self,
        method: str,
        target: str,
        body: bytes,
        content_type: str,
        timeout_s: float,
        check: Callable[[], None],
    ) -> Reply:
        """`check` runs at the last moment before the request leaves."""
        credentials = self.identity.credentials
        if credentials.proxy:
            check()
            timeout = aiohttp.ClientTimeout(total=timeout_s)
            async with self._open(method, target, timeout, body, content_type, check) as response:
                return await read_reply(response)
        request = self._encode(method, target, body, content_type)
        tls = self.identity.tls if self._secure else None
        while True:
            try:
                connection = await self._pool.take(tls, credentials.server_name, timeout_s)
            except OSError as error:
                raise self._no_reply(error, sent=False) from error
            try:
                check()
                return await connection.exchange(request, timeout_s)
            except OSError as error:
                self._pool.close_idle()  # They probably share its fate.
                stale = connection.idle_since_s is not None and isinstance(error, ConnectionError)
                if not (stale and method == "GET"):
                    raise self._no_reply(error, sent=True) from error
            finally:
                self._pool.give_back(connection)

    def stream(
        self, target: str, silence_s: float
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        timeout = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S, sock_read=silence_s)
        return self._open("GET", target, timeout)

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        target: str,
        timeout: aiohttp.ClientTimeout,
        body: bytes = b"",
        content_type: str = "",
        check: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        credentials = self.identity.credentials
        headers = {"Authorization": credentials.authorization, "Content-Type": content_type}
        try:
            async with self._session.request(
                method,
                URL(self._server + target, encoded=True),
                data=body or None,
                headers={name: value for name, value in headers.items() if value},
                timeout=timeout,
                ssl=self.identity.tls,
                server_hostname=credentials.server_name,
                proxy=credentials.proxy,
                allow_redirects=False,
                trace_request_ctx={"check": check},
            ) as response:
                yield response
        except (aiohttp.ClientError, OSError) as error:
            cause = error.os_error if type(error) is aiohttp.ClientConnectorError else error
            raise self._no_reply(cause, sent=not isinstance(error, _NEVER_CONNECTED)) from error

    def _encode(self, method: str, target: str, body: bytes, content_type: str) -> bytes:
        authorization = self.identity.credentials.authorization
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._head}"
        if authorization:
            head += f"Authorization: {authorization}\r\n"
        if method != "GET":
            head += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        return f"{head}\r\n".encode() + body

    def _no_reply(self, error: Exception, *, sent: bool) -> ApiError:
        cause = str(error) or "timed out"
        return ApiError(NO_REPLY, f"no reply from {self._server}: {cause}", sent=sent)


async def _check_again(_session: object, trace: SimpleNamespace, _details: object) -> None:
    """A tunnel through a proxy can take seconds to open, and a Lease can lapse in that time."""
    trace.trace_request_ctx["check"]()


async def read_reply(response: aiohttp.ClientResponse) -> Reply:
    return Reply(response.status, await response.read(), response.headers.get("Retry-After", ""))
