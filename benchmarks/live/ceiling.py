"""The fastest that the API server takes binds: a client that decides nothing and writes no event.

Its arguments are the server's address and its authority's file; the token is in `TOKEN`.
"""

import asyncio
import itertools
import os
import signal
import ssl
import sys

import aiohttp
import uvloop

CONNECTIONS = 32
PODS = "/api/v1/namespaces/default/pods"


async def bind_blindly(server: str, authority: str, token: str) -> None:
    async with aiohttp.ClientSession(
        server,
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=authority)),
        headers={"Authorization": f"Bearer {token}"},
        raise_for_status=True,
    ) as session:
        nodes = itertools.cycle(await _names(session, "/api/v1/nodes"))
        pods = iter(await _names(session, PODS))

        async def bind_some() -> None:
            for pod in pods:
                binding = {"metadata": {"name": pod}, "target": {"name": next(nodes)}}
                async with session.post(f"{PODS}/{pod}/binding", json=binding) as response:
                    await response.read()

        await asyncio.gather(*(bind_some() for _ in range(CONNECTIONS)))


async def _names(session: aiohttp.ClientSession, path: str) -> list[str]:
    async with session.get(path) as response:
        return [item["metadata"]["name"] for item in (await response.json())["items"]]


if __name__ == "__main__":
    uvloop.run(bind_blindly(sys.argv[1], sys.argv[2], os.environ["TOKEN"]))
    signal.pause()  # Stay, as a scheduler would, so that its usage can be read.
