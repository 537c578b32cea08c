"""Kept-alive HTTP/1.1 connections for short requests.

A backlog is tens of thousands of small writes, and aiohttp's client spends more on each than the
engine does on deciding it. This sends a request in one write, and leaves parsing to llhttp.
"""

import asyncio
import ssl
import time
from collections import deque
from typing import NamedTuple, cast

import httptools

CONNECT_TIMEOUT_S = 10
# Below the idle limits of the API server and of load balancers, whose close we might not see.
_IDLE_S = 45


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: str = ""


class Connection(asyncio.Protocol):
    """Carries one request at a time."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self.tls = tls
        self._keep_alive = True
        self.idle_since_s: float | None = None
        """None until it has been used."""
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[Reply] | None = None
        self._body: list[bytes] = []
        self._retry_after = ""
        self._ends_at_close = False

    @property
    def reusable(self) -> bool:
        return self._keep_alive and not self._transport.is_closing()

    async def exchange(self, request: bytes, timeout_s: float) -> Reply:
        """Raises OSError, of which TimeoutError is one."""
        if not self.reusable:
            raise ConnectionResetError("the connection was closed")
        loop = asyncio.get_running_loop()
        self._reply = loop.create_future()
        timer = loop.call_later(timeout_s, self._fail, TimeoutError)
        self._transport.write(request)
        try:
            return await self._reply
        except BaseException:
            self.close()
            raise
        finally:
            self._reply = None
            timer.cancel()

    def close(self) -> None:
        self._keep_alive = False
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(ConnectionError("the reply is not HTTP"))
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._keep_alive = False
        if self._ends_at_close and error is None:
            self.on_message_complete()
        self._fail(ConnectionResetError(str(error or "the connection was closed")))
        del self._parser  # It refers back to us.

    def on_message_begin(self) -> None:
        self._ends_at_close = True

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in (b"content-length", b"transfer-encoding"):
            self._ends_at_close = False
        elif name == b"retry-after":
            self._retry_after = value.decode("latin-1")

    def on_body(self, part: bytes) -> None:
        self._body.append(part)

    def on_message_complete(self) -> None:
        reply = Reply(self._parser.get_status_code(), b"".join(self._body), self._retry_after)
        self._body, self._retry_after, self._ends_at_close = [], "", False
        if reply.status < 200:
            return
        if self._reply is None or self._reply.done():
            self._keep_alive = False  # Nobody asked, as with a proxy's 408 on an idle connection.
            return
        self._keep_alive = self._keep_alive and self._parser.should_keep_alive()
        self._reply.set_result(reply)

    def _fail(self, error: OSError | type[OSError]) -> None:
        if self._reply is not None and not self._reply.done():
            self._reply.set_exception(error)


class Pool:
    def __init__(self, host: str, port: int) -> None:
        self._host = host
        self._port = port
        self._idle: deque[Connection] = deque()

    async def take(
        self, tls: ssl.SSLContext | None, name: str | None, timeout_s: float
    ) -> Connection:
        """Raises OSError."""
        oldest_s = time.monotonic() - _IDLE_S
        while self._idle and (self._idle[0].idle_since_s or 0) < oldest_s:
            self._idle.popleft().close()
        while self._idle:
            connection = self._idle.pop()
            if connection.reusable and connection.tls is tls:
                return connection
            connection.close()
        async with asyncio.timeout(min(timeout_s, CONNECT_TIMEOUT_S)):
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: Connection(tls),
                self._host,
                self._port,
                ssl=tls,
                server_hostname=(name or self._host) if tls else None,
            )
        return connection

    def give_back(self, connection: Connection) -> None:
        connection.idle_since_s = time.monotonic()
        self._idle.append(connection)

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()
