"""One exchange with the API server, and whether the server saw one that failed."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from monoceros.kube.connections import Connection, Reply, Stream
from monoceros.kube.errors import NO_REPLY, ApiError
from monoceros.kube.identity import Identity


class Transport:
    """Raises `ApiError` only when there is no reply."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity

    def close(self) -> None:
        self.identity.route.close_idle()

    async def exchange(
        self,
        method: str,
        target: str,
        body: bytes,
        content_type: str,
        timeout_s: float,
        check: Callable[[], None],
    ) -> Reply:
        """`check` runs last before the request leaves: a Lease can lapse while we connect."""
        route, authorization = self.identity.route, self.identity.credentials.authorization
        request = route.encode(method, target, authorization, body, content_type)
        while True:
            try:
                connection = route.take_idle() or await route.connect(Connection, timeout_s)
            except OSError as error:
                raise self._no_reply(error, sent=False) from error
            try:
                check()
                return await connection.exchange(request, timeout_s)
            except OSError as error:
                route.close_idle()  # They probably share its fate.
                stale = connection.idle_since_s is not None and isinstance(error, ConnectionError)
                if not (stale and method == "GET"):
                    raise self._no_reply(error, sent=True) from error
            finally:
                route.give_back(connection)
                if route is not self.identity.route:
                    route.close_idle()

    @asynccontextmanager
    async def stream(
        self, target: str, silence_s: float
    ) -> AsyncIterator[tuple[Reply, AsyncIterator[bytes]]]:
        """The reply to a long GET and, if it is a success, its body as it arrives."""
        route, authorization = self.identity.route, self.identity.credentials.authorization
        try:
            stream = await route.connect(Stream, silence_s)
        except OSError as error:
            raise self._no_reply(error, sent=False) from error
        try:
            reply = await stream.exchange(route.encode("GET", target, authorization), silence_s)
            yield reply, stream.chunks(silence_s)
        except OSError as error:
            raise self._no_reply(error, sent=True) from error
        finally:
            stream.close()

    def _no_reply(self, error: OSError, *, sent: bool) -> ApiError:
        server, cause = self.identity.credentials.server, str(error) or "timed out"
        return ApiError(NO_REPLY, f"no reply from {server}: {cause}", sent=sent)
