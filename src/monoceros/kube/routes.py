"""The way to the API server, direct or through a proxy: how to connect, and how to ask."""

import asyncio
import base64
import ssl
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from yarl import URL

from monoceros.kube.connections import Connection, Stream
from monoceros.kube.credentials import Credentials

C = TypeVar("C", bound=Connection)

_CONNECT_TIMEOUT_S = 10
# Below the idle limits of the API server and of load balancers, whose close we might not see.
_IDLE_S = 45
# Compressing a list costs the server more than sending it does.
_HEADERS = "Accept: application/json\r\nAccept-Encoding: identity\r\nUser-Agent: monoceros\r\n"


class Route:
    """Good for any credentials that differ from these only in their `authorization`."""

    def __init__(self, credentials: Credentials) -> None:
        self._server = server = URL(credentials.server)
        self._proxy = proxy = URL(credentials.proxy) if credentials.proxy else None
        self._tls = credentials.tls_context()
        self._server_name = credentials.server_name or server.raw_host
        self._prefix = server.raw_path.rstrip("/")
        self._headers = f"Host: {server.host_port_subcomponent}\r\n{_HEADERS}"
        if proxy and server.scheme == "http":  # The proxy forwards each request, with no tunnel.
            self._prefix = f"http://{server.host_port_subcomponent}{self._prefix}"
            self._headers += _proxy_authorization(proxy)
        self._idle: deque[Connection] = deque()

    def encode(
        self,
        method: str,
        target: str,
        authorization: str,
        body: bytes = b"",
        content_type: str = "",
    ) -> bytes:
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}"
        if authorization:
            head += f"Authorization: {authorization}\r\n"
        if method != "GET":
            head += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        return f"{head}\r\n".encode() + body

    def take_idle(self) -> Connection | None:
        oldest_s = time.monotonic() - _IDLE_S
        while self._idle and (self._idle[0].idle_since_s or 0) < oldest_s:
            self._idle.popleft().close()
        while self._idle:
            connection = self._idle.pop()
            if connection.reusable:
                return connection
            connection.close()
        return None

    def give_back(self, connection: Connection) -> None:
        connection.idle_since_s = time.monotonic()
        self._idle.append(connection)

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def connect(self, kind: Callable[[], C], timeout_s: float) -> C:
        """Raises OSError."""
        server, proxy = self._server, self._proxy
        async with asyncio.timeout(min(timeout_s, _CONNECT_TIMEOUT_S)):
            if proxy is None:
                return await _dial(kind, server, self._tls, self._server_name)
            if server.scheme == "http":
                return await _dial(kind, proxy, self._tls, proxy.raw_host)
            return await self._tunnel(kind(), proxy)

    async def _tunnel(self, connection: C, proxy: URL) -> C:
        address = f"{self._server.host_subcomponent}:{self._server.port}"
        request = f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{_proxy_authorization(proxy)}"
        tunnel = await _dial(Stream, proxy, self._tls, proxy.raw_host)
        try:
            reply = await tunnel.exchange(f"{request}\r\n".encode(), _CONNECT_TIMEOUT_S)
            if reply.status >= 300:
                raise ConnectionRefusedError(f"the proxy answered {reply.status}")
            secure = await asyncio.get_running_loop().start_tls(
                tunnel.transport, connection, self._tls, server_hostname=self._server_name
            )
        except BaseException:
            tunnel.close()
            raise
        tunnel.connection_lost(None)  # Its transport has a new protocol, and will never say so.
        if secure is None:
            raise ConnectionResetError("the proxy closed the tunnel")
        connection.connection_made(secure)
        return connection


async def _dial(kind: Callable[[], C], url: URL, tls: ssl.SSLContext, name: str | None) -> C:
    secure = url.scheme == "https"
    _, connection = await asyncio.get_running_loop().create_connection(
        kind,
        url.raw_host or "",
        url.port or 0,
        ssl=tls if secure else None,
        server_hostname=name if secure else None,
    )
    return connection


def _proxy_authorization(proxy: URL) -> str:
    if not proxy.user:
        return ""
    pair = f"{proxy.user}:{proxy.password or ''}"
    return f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}\r\n"
