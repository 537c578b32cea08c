"""queues.yaml and settings: parse, validate, compile."""
