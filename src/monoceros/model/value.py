"""The base of every model value."""

from msgspec import Struct


class Value(Struct, frozen=True, gc=False, omit_defaults=True):
    """Immutable and acyclic, so the garbage collector need not trace it.

    Recordings store values by field name: a released field is never renamed or removed, and a new
    one has a default.
    """


class Tagged(Value, frozen=True, gc=False, tag=True):
    """A member of a union. Recordings store its class name too."""
