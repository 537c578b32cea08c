"""The records of YuniKorn's event ring buffer, under its own numbers."""

from enum import IntEnum

from monoceros.model.resources import Resources
from monoceros.model.value import Value


class Subject(IntEnum):
    REQUEST = 1
    APP = 2
    NODE = 3
    QUEUE = 4
    USER_GROUP = 5


class Change(IntEnum):
    NONE = 0
    SET = 1
    ADD = 2
    REMOVE = 3


class Detail(IntEnum):
    NONE = 0
    REQUEST_CANCEL = 100
    REQUEST_TIMEOUT = 102
    APP_ALLOC = 200
    APP_REQUEST = 201
    APP_REJECT = 202
    APP_NEW = 203
    APP_ACCEPTED = 204
    APP_RUNNING = 206
    APP_COMPLETING = 207
    APP_COMPLETED = 208
    APP_FAILING = 209
    APP_FAILED = 210
    APP_RESUMING = 211
    APP_EXPIRED = 212
    APP_BLOCKED_BY_QUEUE = 213
    APP_CLEARED_BY_QUEUE = 214
    APP_BLOCKED_BY_LIMIT = 215
    APP_CLEARED_BY_LIMIT = 216
    NODE_DECOMMISSION = 300
    NODE_SCHEDULABLE = 302
    NODE_ALLOC = 303
    NODE_CAPACITY = 304
    NODE_RESERVATION = 306
    QUEUE_DYNAMIC = 401
    QUEUE_TYPE = 402
    QUEUE_MAX = 403
    QUEUE_GUARANTEED = 404
    QUEUE_APP = 405
    QUEUE_QUOTA_PREEMPTION = 407
    ALLOC_CANCEL = 500
    ALLOC_PREEMPT = 501
    ALLOC_TIMEOUT = 502
    ALLOC_REPLACED = 503
    USER_LIMIT = 600
    GROUP_LIMIT = 601
    APP_LINK = 602
    USER_USAGE = 603
    GROUP_USAGE = 604


class Record(Value, frozen=True, gc=False):
    at_ms: int
    subject: Subject
    change: Change
    detail: Detail
    object_id: str
    reference_id: str = ""
    resources: Resources = ()
    message: str = ""
