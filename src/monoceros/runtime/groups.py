"""Finds a user's groups, off the loop and within a time limit."""

import asyncio
import grp
import os
import pwd
import threading
from collections.abc import Callable
from concurrent.futures import Future

import structlog

from monoceros.model.effects import ResolveGroups
from monoceros.model.inputs import GroupsResolved

_TIMEOUT_S = 10
_MAX_LOOKUPS = 8

log = structlog.get_logger("core.security")


class Resolver:
    def __init__(self, timeout_s: float = _TIMEOUT_S) -> None:
        self._timeout_s = timeout_s
        self._slots = asyncio.Semaphore(_MAX_LOOKUPS)

    async def resolve(self, effect: ResolveGroups) -> GroupsResolved:
        """The time limit starts with the look-up, so a burst of new users fails none of them."""
        user = effect.user
        try:
            async with self._slots, asyncio.timeout(self._timeout_s):
                groups = await _in_thread(lambda: _look_up(user, effect.resolver, self._timeout_s))
        except (LookupError, OSError, ValueError) as error:
            cause = str(error) or f"no answer within {self._timeout_s:g} s"
            log.warning("Cannot find a user's groups", user=user, error=cause)
            return GroupsResolved(user, error=cause)
        return GroupsResolved(user, tuple(dict.fromkeys(groups)))


def _look_up(user: str, resolver: str, timeout_s: float) -> list[str]:
    if resolver == "os":
        return _os_groups(user)
    if resolver == "ldap":
        from monoceros.runtime.ldap import ldap_groups  # ldap3 is slow to import.

        return [user, *ldap_groups(user, timeout_s)]
    return [user]


def _os_groups(user: str) -> list[str]:
    """The primary group comes first."""
    try:
        primary = pwd.getpwnam(user).pw_gid
    except KeyError:
        raise LookupError(f"the operating system has no user {user!r}") from None
    return [_group_name(number) for number in (primary, *os.getgrouplist(user, primary))]


def _group_name(number: int) -> str:
    try:
        return grp.getgrgid(number).gr_name
    except KeyError:
        return str(number)


def _in_thread(work: Callable[[], list[str]]) -> "asyncio.Future[list[str]]":
    """Not in an executor, whose threads are joined at exit: a look-up may hang for ever."""
    result: Future[list[str]] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, name="groups", daemon=True).start()
    return asyncio.wrap_future(result)
