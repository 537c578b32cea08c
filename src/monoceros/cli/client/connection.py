"""Opens the way to a scheduler, by its URL or through a cluster, and turns failures into exits."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TypeVar

import aiohttp
from yarl import URL

from monoceros.cli.client.endpoint import Endpoint, RemoteError
from monoceros.cli.client.options import Target
from monoceros.cli.errors import fail

T = TypeVar("T")


def ask(target: Target, question: Callable[[Endpoint], Awaitable[T]]) -> T:
    async def connect_and_ask() -> T:
        async with AsyncExitStack() as stack:
            return await question(await _connect(target, stack))

    try:
        return asyncio.run(connect_and_ask())
    except RemoteError as error:
        fail(str(error), 2 if error.status == 400 else 1)


async def _connect(target: Target, stack: AsyncExitStack) -> Endpoint:
    session = await stack.enter_async_context(aiohttp.ClientSession())
    authorization = _bearer(target.token)
    if not target.server:
        from monoceros.cli.client.discovery import discover

        return await discover(session, target, authorization, stack)
    url = _url(target.server)
    return Endpoint(
        session, url, f"the scheduler at {url}", authorization, _tls(target.certificate_authority)
    )


def _bearer(token: str) -> str:
    token = token.strip().removeprefix("Bearer ")
    if not (token.isascii() and token.isprintable()):
        fail("--token has a line break or another character that no token has", 2)
    return token and f"Bearer {token}"


def _url(text: str) -> str:
    """`HOST:PORT` will do, and so will an address copied from the dashboard."""
    # Checked first, so that no message quotes a password.
    if "@" in text.split("://", 1)[-1].partition("/")[0]:
        fail("--server takes no user or password; give --token", 2)
    try:
        url = URL(text.strip() if "://" in text else f"http://{text.strip()}")
        sound = url.scheme in ("http", "https") and url.host and " " not in url.host
    except ValueError:
        sound = False
    if not sound:
        fail(f"--server takes a URL such as http://127.0.0.1:9080, not {text!r}", 2)
    return str(url.with_query(None).with_fragment(None)).rstrip("/")


def _tls(authority: Path | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=authority) if authority else True
    except ssl.SSLError as error:
        raise RemoteError(f"{authority} holds no PEM certificate") from error
    except OSError as error:
        raise RemoteError(f"cannot read {authority}: {error.strerror}") from error
