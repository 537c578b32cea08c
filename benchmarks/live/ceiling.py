"""The fastest that the API server takes binds: a client that decides nothing and writes no event.

It speaks HTTP by hand, since a library's cost would lower the ceiling on shared cores. Its
arguments are the server's port and its authority's file; the token is in `TOKEN`.
"""

import asyncio
import itertools
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import uvloop

from monoceros.sandbox import Api
from monoceros.sandbox.processes import LOOPBACK

CONNECTIONS = 32
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


async def bind_blindly(api: Api) -> None:
    nodes, pods = ([item["metadata"]["name"] for item in api.items(k)] for k in ("Node", "Pod"))
    requests = iter([_request(api, *pair) for pair in zip(pods, itertools.cycle(nodes))])
    connections = [
        await asyncio.open_connection(LOOPBACK, api.port, ssl=api.tls) for _ in range(CONNECTIONS)
    ]
    await asyncio.gather(*(_send(*connection, requests) for connection in connections))


def _request(api: Api, pod: str, node: str) -> bytes:
    body = json.dumps({"metadata": {"name": pod}, "target": {"name": node}})
    return (
        f"POST /api/v1/namespaces/default/pods/{pod}/binding HTTP/1.1\r\nHost: {LOOPBACK}\r\n"
        f"Authorization: Bearer {api.token}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


async def _send(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, requests: Iterator[bytes]
) -> None:
    for request in requests:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 201"):
            sys.exit(f"a bind was refused: {head.decode()}")
        await reader.readexactly(int(_LENGTH.search(head)[1]))


if __name__ == "__main__":
    uvloop.run(bind_blindly(Api(int(sys.argv[1]), Path(sys.argv[2]), os.environ["TOKEN"])))
    signal.pause()  # Stay, as a scheduler would, so that its usage can be read.
