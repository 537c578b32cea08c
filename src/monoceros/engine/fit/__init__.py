"""Which nodes can take a pod, and which of them is best."""

from monoceros.engine.fit.changes import Mark
from monoceros.engine.fit.fit import Fit
from monoceros.engine.fit.seat import Seat
from monoceros.engine.fit.shapes import Shape

__all__ = ["Fit", "Mark", "Seat", "Shape"]
