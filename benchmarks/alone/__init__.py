"""Rows with no API server: the engine by itself, and the simulator."""
