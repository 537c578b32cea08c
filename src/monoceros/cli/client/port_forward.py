"""A loopback port that leads to a pod's, over the API server's WebSocket port-forward.

A message's first byte is its channel. Each channel opens with a message that holds only the port.
"""

import asyncio
from contextlib import suppress

import aiohttp

from monoceros.cli.client.endpoint import CONNECT_TIMEOUT_S, Endpoint, cause_of

_PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\x00"
_PORT_BYTES = 2


class PortForward:
    """`async with` gives its `host:port`."""

    def __init__(self, api: Endpoint, namespace: str, pod: str, port: int) -> None:
        self.failure = ""
        """Why a tunnel broke. Its client sees only a closed connection."""
        self._api = api
        self._pod = f"{namespace}/{pod}"
        self._url = api.address(
            f"/api/v1/namespaces/{namespace}/pods/{pod}/portforward", {"ports": port}
        )
        self._tunnels: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> str:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for tunnel in self._tunnels:
            tunnel.cancel()
        await asyncio.gather(*self._tunnels, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tunnel = asyncio.create_task(self._tunnel(reader, writer))
        self._tunnels.add(tunnel)
        tunnel.add_done_callback(self._tunnels.discard)

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            socket = await self._open()
            sending = asyncio.create_task(_send(reader, socket))
            try:
                await self._receive(socket, writer)
            finally:
                sending.cancel()
                await socket.close()
        except (aiohttp.ClientError, OSError) as error:
            self._fail(cause_of(error))
        finally:
            writer.close()

    async def _open(self) -> aiohttp.ClientWebSocketResponse:
        api = self._api
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            return await api.session.ws_connect(
                self._url,
                protocols=[_PROTOCOL],
                headers=api.headers,
                ssl=api.tls,
                server_hostname=api.server_name,
                proxy=api.proxy,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )

    async def _receive(
        self, socket: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter
    ) -> None:
        opened: set[bytes] = set()
        async for message in socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                continue
            channel, data = message.data[:1], message.data[1:]
            if channel not in opened:
                opened.add(channel)
                data = data[_PORT_BYTES:]
            if channel == _DATA:
                writer.write(data)
                await writer.drain()
            elif data:
                self._fail(data.decode(errors="replace"))
                return

    def _fail(self, cause: str) -> None:
        self.failure = f"cannot forward a port to the pod {self._pod}: {cause}"


async def _send(reader: asyncio.StreamReader, socket: aiohttp.ClientWebSocketResponse) -> None:
    with suppress(aiohttp.ClientError, OSError):
        while data := await reader.read(2**16):
            await socket.send_bytes(_DATA + data)
    await socket.close()
