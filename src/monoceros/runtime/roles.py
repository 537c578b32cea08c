"""The rules for when a replica may bind."""

from enum import StrEnum

from monoceros.model.inputs import Mode
from monoceros.runtime.feeds import Feeds
from monoceros.runtime.options import RunOptions


class Role(StrEnum):
    LEADER = "leader"
    """Also a scheduler that holds no election."""
    STANDBY = "standby"
    SHADOW = "shadow"


def first_role(options: RunOptions) -> Role:
    if options.shadow:
        return Role.SHADOW
    return Role.STANDBY if options.leader_elect else Role.LEADER


def due_mode(role: Role, feeds: Feeds) -> tuple[Mode, str]:
    """The engine's mode and, unless it binds, a clause that says why not."""
    broken = feeds.broken
    if role is Role.STANDBY:
        return Mode.OBSERVING, "it is a standby"
    if role is Role.SHADOW:
        return Mode.OBSERVING if broken else Mode.SHADOWING, "it is a shadow"
    if rival := next(iter(feeds.rivals.values()), None):
        return Mode.OBSERVING, f"YuniKorn's scheduler pod {rival.namespace}/{rival.name} runs"
    if broken is not None:
        return Mode.OBSERVING, f"the watch of {broken.path} is broken"
    return Mode.SCHEDULING, ""
