"""The engine's state as model values, so that a recording need not reach back to the start."""
