"""REST, metrics and the dashboard. Reads the engine and never changes it."""
