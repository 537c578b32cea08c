"""Serves the REST API, metrics, probes and dashboard on the scheduler's own loop."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from monoceros.kube.tasks import Tasks
from monoceros.runtime import Scheduler
from monoceros.web.service import Service
from monoceros.web.tls import Certificate, CertificateError

_SHUTDOWN_S = 0.1
_IDLE_S = 120
_RESTART_S = 5

log = structlog.get_logger("core.rest")


class WebError(Exception):
    """Why the server cannot start, as a sentence."""


@dataclass(frozen=True, slots=True)
class WebOptions:
    listen: tuple[str, int]
    ui_listen: tuple[str, int] | None = None
    """A second address that serves the same, since YuniKorn's pages have a port of their own."""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    auth: bool = False


@asynccontextmanager
async def serve(scheduler: Scheduler, options: WebOptions) -> AsyncIterator[None]:
    """Answers requests, checks the books and samples them until the block ends. Raises WebError."""
    async with answering(scheduler, options) as service:
        tasks = Tasks()
        for work in (service.health.run, service.history.run, service.trends.run):
            tasks.spawn(_keep_up(work))
        try:
            yield
        finally:
            await tasks.close()


@asynccontextmanager
async def answering(scheduler: Scheduler, options: WebOptions) -> AsyncIterator[Service]:
    """Only answers requests: when to check and to sample is left to the caller."""
    certificate = _certificate(options)
    if options.auth and certificate is None:
        log.warning("--auth without --tls-cert lets bearer tokens travel unencrypted")
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    async with AsyncExitStack() as stack:
        service = Service(scheduler, options.auth, certificate.pin if certificate else None)
        runner = web.AppRunner(
            service.app,
            access_log=None,
            handler_cancellation=True,
            keepalive_timeout=_IDLE_S,
            shutdown_timeout=_SHUTDOWN_S,
        )
        tasks = Tasks()
        for closer in (runner.cleanup, service.close, tasks.close):
            stack.push_async_callback(closer)
        await runner.setup()
        for address in dict.fromkeys(filter(None, (options.listen, options.ui_listen))):
            await _listen(runner, *address, certificate.context if certificate else None)
        if certificate is not None:
            tasks.spawn(_keep_up(certificate.follow))
        yield service


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets its 400. Its traceback would fill the log, and may quote a token."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


def _certificate(options: WebOptions) -> Certificate | None:
    if options.tls_cert is None or options.tls_key is None:
        return None
    try:
        return Certificate(options.tls_cert, options.tls_key)
    except CertificateError as error:
        raise WebError(str(error)) from error


async def _listen(runner: web.AppRunner, host: str, port: int, tls: ssl.SSLContext | None) -> None:
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
    except OSError as error:
        unresolved = isinstance(error, socket.gaierror) or not error.errno
        cause = error.strerror or error if unresolved else os.strerror(error.errno or 0)
        raise WebError(f"cannot listen on {host}:{port}: {cause}") from error
    log.info("Listening", host=host, port=port, tls=tls is not None)


async def _keep_up(work: Callable[[], Awaitable[None]]) -> None:
    """A fault in reporting is no reason to stop scheduling."""
    while True:
        try:
            await work()
        except Exception:
            log.exception("A background task of the web server failed", task=work.__qualname__)
            await asyncio.sleep(_RESTART_S)
