"""Saving and restoring."""

from monoceros.engine.state import State
from monoceros.model.inputs import Input
from monoceros.model.memory import Memory


def take(state: State) -> list[Input]:
    return []


def restore(state: State, memory: Memory) -> None:
    raise NotImplementedError
