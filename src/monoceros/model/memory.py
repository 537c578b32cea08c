"""What a checkpoint adds to the cluster's objects, so that a replay can start from it."""

from monoceros.model.value import Value


class Memory(Value, frozen=True, gc=False):
    now_ms: int = 0
