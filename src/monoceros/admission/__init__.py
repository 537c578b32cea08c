"""The admission webhooks and their certificates."""
