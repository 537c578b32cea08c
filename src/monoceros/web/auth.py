"""`--auth`: the API server says whose a bearer token is, and whether they may read the path."""

import asyncio
import hashlib
import time
from collections.abc import Hashable

import structlog
from aiohttp import hdrs, web

from monoceros.kube.client import Client, Json, decode_object
from monoceros.kube.errors import ApiError
from monoceros.web.replies import RETRY_SOON, Refusal

_TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="monoceros"'}
_GRANTED_S = 5
_REFUSED_S = 1
_MAX_CACHED = 4_096
_REVIEW_TIMEOUT_S = 5
_REVIEWS_AT_ONCE = 4
"""Few, so that a flood of bad tokens cannot crowd out the binds."""

# Kubernetes lets every account read /api/*, and a grant of /debug/* would open the API server's own
# profiler. So both are reviewed under /ws/v1, and one rule covers everything here.
_REVIEWED_AS = {"/api/v1/": "/ws/v1/monoceros/", "/debug/": "/ws/v1/"}

log = structlog.get_logger("core.rest")


class Gate:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._reviews: dict[Hashable, tuple[float, Json]] = {}
        """Until when each answer holds, oldest first."""
        self._slots = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def admit(self, request: web.Request) -> None:
        """Raises Refusal. If the API server cannot say, nobody is let in.

        No route changes anything, so a POST too is reviewed as a read.
        """
        token = _bearer_token(request)
        digest = hashlib.sha256(token.encode()).digest()
        identity = await self._review(digest, _TOKEN_REVIEWS, {"token": token})
        if not identity.get("authenticated"):
            raise Refusal(401, "The API server does not accept this bearer token", _CHALLENGE)
        user, path = identity["user"], _reviewed_path(request)
        question = {key: user[key] for key in ("uid", "groups", "extra") if key in user}
        question |= {
            "user": user["username"],
            "nonResourceAttributes": {"path": path, "verb": "get"},
        }
        access = await self._review((digest, path), _ACCESS_REVIEWS, question)
        if not access.get("allowed"):
            raise Refusal(403, f"User {user['username']} may not get the non-resource URL {path}")

    async def _review(self, key: Hashable, path: str, spec: Json) -> Json:
        if (status := self._cached(key)) is not None:
            return status
        try:
            async with asyncio.timeout(_REVIEW_TIMEOUT_S), self._slots:
                if (status := self._cached(key)) is None:
                    reply = await self._client.request("POST", path, {"spec": spec})
                    status = decode_object(reply).get("status", {})
                    self._remember(key, status)
        except (ApiError, TimeoutError) as error:
            log.warning("A token could not be reviewed", error=str(error) or "timed out")
            message = "The API server could not review the token; the scheduler's log says why"
            raise Refusal(503, message, RETRY_SOON) from error
        return status

    def _cached(self, key: Hashable) -> Json | None:
        until_s, status = self._reviews.get(key, (0.0, None))
        return status if time.monotonic() < until_s else None

    def _remember(self, key: Hashable, status: Json) -> None:
        granted = status.get("authenticated") or status.get("allowed")
        self._reviews.pop(key, None)
        self._reviews[key] = time.monotonic() + (_GRANTED_S if granted else _REFUSED_S), status
        if len(self._reviews) > _MAX_CACHED:
            del self._reviews[next(iter(self._reviews))]


def _bearer_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip() or not token.isascii():
        raise Refusal(401, "A bearer token is required", _CHALLENGE)
    return token.strip()


def _reviewed_path(request: web.Request) -> str:
    path = request.path.encode(errors="replace").decode()
    for prefix, alias in _REVIEWED_AS.items():
        if path.startswith(prefix):
            return alias + path.removeprefix(prefix)
    return path
