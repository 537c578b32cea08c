"""Serves the REST API, metrics, probes and dashboard on the scheduler's own loop."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from monoceros.runtime import Scheduler


class WebError(Exception):
    """Why the server cannot start, as a sentence."""


@dataclass(frozen=True, slots=True)
class WebOptions:
    listen: tuple[str, int]
    ui_listen: tuple[str, int] | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    auth: bool = False


@asynccontextmanager
async def serve(scheduler: Scheduler, options: WebOptions) -> AsyncIterator[None]:
    """Listens until the block ends. Raises WebError."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        if scheduler.ready:
            return web.Response(text="ok\n")
        return web.Response(status=503, text="still listing the cluster\n")

    app = web.Application()
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        for host, port in filter(None, (options.listen, options.ui_listen)):
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                cause = os.strerror(error.errno or 0)
                raise WebError(f"cannot listen on {host}:{port}: {cause}") from error
        yield
    finally:
        await runner.cleanup()
