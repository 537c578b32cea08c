"""How a call to the API server fails."""

import re

import msgspec

NO_REPLY = 0

_FROM_A_WEBHOOK = re.compile(r'(Internal error occurred: failed calling|admission) webhook "')


class CredentialsError(Exception):
    """There is no usable kubeconfig or service account."""


class ListError(Exception):
    """A collection that is needed at start cannot be listed. Its text is a sentence."""


class ApiError(Exception):
    """A reply that is not a success, or no reply at all (`status` is then `NO_REPLY`)."""

    def __init__(
        self, status: int, message: str, *, retry_after_s: float = 0.0, sent: bool = True
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry_after_s = retry_after_s
        self.sent = sent
        """False if no connection could be made, so that the server saw nothing."""

    @property
    def uncertain(self) -> bool:
        """Whether a write that failed this way may have landed all the same."""
        return self.sent and (self.status in (NO_REPLY, 408) or self._server_fault)

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (NO_REPLY, 401, 408, 429) or self._server_fault

    @property
    def _server_fault(self) -> bool:
        """A broken webhook gives a 500 too, but stores nothing, and stops only some objects."""
        return self.status >= 500 and not _FROM_A_WEBHOOK.match(self.message)


class _Status(msgspec.Struct):
    message: str = ""
    code: int = 500


def error_from_reply(status: int, body: bytes, retry_after: str = "") -> ApiError:
    """Throttling replies and proxies answer in plain text, everything else with a `Status`."""
    try:
        message = msgspec.json.decode(body, type=_Status).message
    except msgspec.DecodeError:
        message = body[:200].decode(errors="replace").strip()
    delay_s = min(int(retry_after), 60) if retry_after.isdecimal() else 0
    return ApiError(status, message or f"HTTP {status}", retry_after_s=delay_s)


def error_from_event(body: bytes) -> ApiError:
    """The object of a watch's `ERROR` event."""
    status = msgspec.json.decode(body, type=_Status)
    return ApiError(status.code, status.message)
