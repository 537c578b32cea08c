"""The records of YuniKorn's event ring buffer, under its own numbers.

Every pod makes several, so the numbers are plain constants: enum members are slow to look up.
"""

from typing import Final

from monoceros.model.resources import Resources
from monoceros.model.value import Value


class Subject:
    REQUEST: Final = 1
    APP: Final = 2
    NODE: Final = 3
    QUEUE: Final = 4
    USER_GROUP: Final = 5


class Change:
    NONE: Final = 0
    SET: Final = 1
    ADD: Final = 2
    REMOVE: Final = 3


class Detail:
    NONE: Final = 0
    REQUEST_CANCEL: Final = 100
    REQUEST_TIMEOUT: Final = 102
    APP_ALLOC: Final = 200
    APP_REQUEST: Final = 201
    APP_REJECT: Final = 202
    APP_NEW: Final = 203
    APP_ACCEPTED: Final = 204
    APP_RUNNING: Final = 206
    APP_COMPLETING: Final = 207
    APP_COMPLETED: Final = 208
    APP_FAILING: Final = 209
    APP_FAILED: Final = 210
    APP_RESUMING: Final = 211
    APP_EXPIRED: Final = 212
    APP_BLOCKED_BY_QUEUE: Final = 213
    APP_CLEARED_BY_QUEUE: Final = 214
    APP_BLOCKED_BY_LIMIT: Final = 215
    APP_CLEARED_BY_LIMIT: Final = 216
    NODE_DECOMMISSION: Final = 300
    NODE_SCHEDULABLE: Final = 302
    NODE_ALLOC: Final = 303
    NODE_CAPACITY: Final = 304
    NODE_RESERVATION: Final = 306
    QUEUE_DYNAMIC: Final = 401
    QUEUE_TYPE: Final = 402
    QUEUE_MAX: Final = 403
    QUEUE_GUARANTEED: Final = 404
    QUEUE_APP: Final = 405
    QUEUE_QUOTA_PREEMPTION: Final = 407
    ALLOC_CANCEL: Final = 500
    ALLOC_PREEMPT: Final = 501
    ALLOC_TIMEOUT: Final = 502
    ALLOC_REPLACED: Final = 503
    USER_LIMIT: Final = 600
    GROUP_LIMIT: Final = 601
    APP_LINK: Final = 602
    USER_USAGE: Final = 603
    GROUP_USAGE: Final = 604


class Record(Value, frozen=True, gc=False):
    at_ms: int
    subject: int
    change: int
    detail: int
    object_id: str
    reference_id: str = ""
    resources: Resources = ()
    message: str = ""
