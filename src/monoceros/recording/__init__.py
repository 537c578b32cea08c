"""The log of the engine's inputs and decisions."""
