"""The placement rules: which queue an application goes to."""

import re
from typing import NamedTuple

from monoceros.config.patterns import matches
from monoceros.engine.queues import RECOVERY, QueueTree
from monoceros.model.pod import Stamp
from monoceros.model.policy import ROOT, Filter, Rule

DEFAULT_QUEUE = "root.default"
MAX_DEPTH = 64
_QUEUE_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")


class PlacementError(Exception):
    pass


class Applicant(NamedTuple):
    user: str
    groups: tuple[str, ...]
    requested_queue: str
    tags: dict[str, str]


def place(rules: tuple[Rule, ...], tree: QueueTree, applicant: Applicant) -> str:
    """The path of a leaf that the applicant may use, and that may have to be created."""
    for rule in rules:
        path = _follow(rule, tree, applicant)
        if path and _usable(path, tree, applicant):
            _check_creation(path, tree)
            return path
    if DEFAULT_QUEUE in tree.by_path and _usable(DEFAULT_QUEUE, tree, applicant):
        return DEFAULT_QUEUE
    raise PlacementError("application rejected: no placement rule matched")


def believes(stamp: Stamp, tree: QueueTree, applicant: Applicant) -> bool:
    """Whether a restart may put an application back where a stamp says that it was."""
    path = stamp.queue
    if not path.startswith(f"{ROOT}.") or path != path.lower():
        return False
    try:
        _check_names(path)
        _check_creation(path, tree)
    except PlacementError:
        return False
    return (path in tree.by_path or stamp.dynamic) and _usable(path, tree, applicant)


def _usable(path: str, tree: QueueTree, applicant: Applicant) -> bool:
    queue = tree.nearest(path)
    if path == RECOVERY or (queue.path == path and (queue.is_parent or queue.draining)):
        return False
    return queue.admits(applicant.user, applicant.groups)


def _check_creation(path: str, tree: QueueTree) -> None:
    above = tree.nearest(path)
    if above.path == path:
        return
    if above.draining or not above.is_parent or path.startswith(f"{RECOVERY}."):
        what = "is draining" if above.draining else "is a leaf"
        raise PlacementError(f"cannot create queue {path}: {above.path} {what}")


def _follow(rule: Rule, tree: QueueTree, applicant: Applicant) -> str:
    if rule.filter and not _applies(rule.filter, applicant):
        return ""
    name = _name_from(rule, applicant)
    if not name:
        return ""
    if rule.name == "fixed":
        qualified = name == ROOT or name.startswith(f"{ROOT}.")
    else:
        qualified = rule.name != "user" and name.startswith(f"{ROOT}.")
        name = name if qualified else name.replace(".", "_dot_")
    if name not in tree.by_path:
        _check_names(name)
    if not qualified:
        parent = _follow(rule.parent, tree, applicant) if rule.parent else ROOT
        if not parent:
            return ""
        if parent in tree.by_path and not tree.by_path[parent].is_parent:
            raise PlacementError(f"parent rule returned a leaf queue: {parent}")
        name = f"{parent}.{name}"
    path = name.lower()
    return path if rule.create or path in tree.by_path else ""


def _name_from(rule: Rule, applicant: Applicant) -> str:
    match rule.name:
        case "provided":
            return applicant.requested_queue
        case "tag":
            return applicant.tags.get(rule.value, "")
        case "user":
            return applicant.user
    return rule.value


def _check_names(path: str) -> None:
    names = path.split(".")
    if len(names) > MAX_DEPTH:
        raise PlacementError(f"invalid queue name: more than {MAX_DEPTH} levels")
    for name in names:
        if not _QUEUE_NAME.fullmatch(name):
            raise PlacementError(
                f"invalid queue name {name[:80]!r}: use 1 to 64 letters, digits and _ : # / @ -"
            )


def _applies(rule_filter: Filter, applicant: Applicant) -> bool:
    user_pattern, group_pattern = rule_filter.user_pattern, rule_filter.group_pattern
    matched = (
        not (rule_filter.users or rule_filter.groups or user_pattern or group_pattern)
        or applicant.user in rule_filter.users
        or any(group in rule_filter.groups for group in applicant.groups)
        or bool(user_pattern and matches(user_pattern, applicant.user))
        or bool(group_pattern and any(matches(group_pattern, g) for g in applicant.groups))
    )
    return matched != rule_filter.deny
