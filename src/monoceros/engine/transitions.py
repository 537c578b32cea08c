"""Every state of an ask and of an application, and every legal move between them."""

from enum import StrEnum


class AskState(StrEnum):
    NEW = "New"
    PENDING = "Pending"
    NOMINATED = "Nominated"
    """Room is held for it until victims, or its placeholder, have gone."""
    CLAIMED = "Claimed"
    """It has its room, and waits for its gang's placeholders or for a retry before it is bound."""
    BINDING = "Binding"
    BOUND = "Bound"
    ENDED = "Ended"


class AppState(StrEnum):
    NEW = "New"
    ACCEPTED = "Accepted"
    RUNNING = "Running"
    COMPLETING = "Completing"
    COMPLETED = "Completed"
    RESUMING = "Resuming"
    FAILING = "Failing"
    FAILED = "Failed"
    REJECTED = "Rejected"


_Ask, _App = AskState, AppState

# The watch is the truth, so it can show any live ask to be bound or to have ended.
ASK_MOVES: dict[AskState, set[AskState]] = {
    _Ask.NEW: {_Ask.PENDING, _Ask.BOUND},
    _Ask.PENDING: {_Ask.NOMINATED, _Ask.CLAIMED, _Ask.BINDING, _Ask.BOUND, _Ask.ENDED},
    _Ask.NOMINATED: {_Ask.PENDING, _Ask.BOUND, _Ask.ENDED},
    _Ask.CLAIMED: {_Ask.PENDING, _Ask.BINDING, _Ask.BOUND, _Ask.ENDED},
    _Ask.BINDING: {_Ask.PENDING, _Ask.CLAIMED, _Ask.BOUND, _Ask.ENDED},
    _Ask.BOUND: {_Ask.ENDED},
    _Ask.ENDED: set(),
}

APP_MOVES: dict[AppState, set[AppState]] = {
    _App.NEW: {_App.ACCEPTED, _App.REJECTED},
    _App.ACCEPTED: {_App.RUNNING, _App.COMPLETING, _App.RESUMING, _App.FAILING},
    _App.RUNNING: {_App.COMPLETING, _App.RESUMING, _App.FAILING},
    _App.COMPLETING: {_App.RUNNING, _App.ACCEPTED, _App.COMPLETED},
    _App.RESUMING: {_App.ACCEPTED},
    _App.FAILING: {_App.FAILED},
    _App.COMPLETED: set(),
    _App.FAILED: set(),
    _App.REJECTED: set(),
}

WAITING = frozenset({_Ask.PENDING, _Ask.NOMINATED})
"""The states that count as pending."""
