"""HTTP/1.1 connections: kept alive for short requests, or given over to one long reply.

A backlog is tens of thousands of small writes, and aiohttp's client spends more on each than the
engine does on deciding it. This sends a request in one write, and leaves parsing to llhttp.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple, cast

import httptools

CHUNK_BYTES = 2**18
_NO_BUFFER = memoryview(b"")


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: str = ""


class Connection(asyncio.BufferedProtocol):
    """Carries one request at a time. Its methods raise OSError, of which TimeoutError is one."""

    transport: asyncio.Transport
    _buffer_bytes = 2**16

    def __init__(self) -> None:
        self.idle_since_s: float | None = None
        """None until it has been used."""
        self._loop = asyncio.get_running_loop()
        self._buffer = _NO_BUFFER  # Until it is needed: the handshake may fail.
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[Reply] | None = None
        self._body: list[bytes] = []
        self._retry_after = ""
        self._keep_alive = True
        self._ends_at_close = False
        self._lost = False

    @property
    def reusable(self) -> bool:
        return self._keep_alive and not self.transport.is_closing()

    async def exchange(self, request: bytes, timeout_s: float) -> Reply:
        if not self.reusable:
            raise ConnectionResetError("the connection was closed")
        self._reply = self._loop.create_future()
        timer = self._loop.call_later(timeout_s, self._fail, TimeoutError)
        self.transport.write(request)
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
        if not self._lost:
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def get_buffer(self, _size_hint: int) -> memoryview:
        if self._buffer is _NO_BUFFER:
            self._buffer = memoryview(bytearray(self._buffer_bytes))
        return self._buffer

    def buffer_updated(self, size: int) -> None:
        try:
            self._parser.feed_data(self._buffer[:size])
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._ends_at_close = False
            self._fail(ConnectionError("the reply is not HTTP"))
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._keep_alive, self._lost = False, True
        if self._ends_at_close and error is None:
            self.on_message_complete()
        self._fail(ConnectionResetError(str(error or "the connection was closed")))
        # The parser, a TLS transport and a raised error all refer back to us, and an idle
        # scheduler renews hundreds of watches between two runs of the garbage collector.
        self._buffer = _NO_BUFFER
        del self._parser
        vars(self).pop("transport", None)  # A tunnel can close before it is handed to us.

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
        if reply.status >= 200:
            self._keep_alive = self._keep_alive and self._parser.should_keep_alive()
            self._answer(reply)

    def _answer(self, reply: Reply) -> None:
        if self._reply is None or self._reply.done():
            self._keep_alive = False  # Nobody asked, as with a proxy's 408 on an idle connection.
        else:
            self._reply.set_result(reply)

    def _fail(self, error: OSError | type[OSError]) -> None:
        if self._reply is not None and not self._reply.done():
            self._reply.set_exception(error)


class Stream(Connection):
    """Its `exchange` gives a success as soon as the head is in, and leaves the body to `chunks`."""

    _buffer_bytes = CHUNK_BYTES

    def __init__(self) -> None:
        super().__init__()
        self._flowing = False
        self._ended = False
        self._error: OSError | type[OSError] | None = None
        self._news = asyncio.Event()

    async def chunks(self, silence_s: float) -> AsyncIterator[bytes]:
        """Nothing more is read while the caller is busy with a chunk."""
        while self._body or not self._ended:
            if self._body:
                parts, self._body = self._body, []
                yield b"".join(parts)
            elif self._error is not None:
                raise self._error
            else:
                self._news.clear()
                self.transport.resume_reading()
                async with asyncio.timeout(silence_s):
                    await self._news.wait()

    def buffer_updated(self, size: int) -> None:
        super().buffer_updated(size)
        if self._flowing and self._body and not self._ended:
            self.transport.pause_reading()
            self._news.set()

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if 200 <= status < 300:
            self._flowing = True
            self._answer(Reply(status, b""))

    def on_message_complete(self) -> None:
        if self._flowing:
            self._ended = True
            self._news.set()
        else:
            super().on_message_complete()

    def _fail(self, error: OSError | type[OSError]) -> None:
        super()._fail(error)
        self._error = self._error or error
        self._news.set()
