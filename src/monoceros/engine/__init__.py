"""Decides. Synchronous and deterministic: inputs in, effects out."""
