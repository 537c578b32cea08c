"""Decides. Synchronous and deterministic: inputs in, effects out."""

from monoceros.engine.core import Engine

__all__ = ["Engine"]
