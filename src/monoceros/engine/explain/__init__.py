"""Answers to "why is it pending?". They use the scheduling code in trials, and leave no trace."""

from monoceros.engine.explain.applications import explain_app
from monoceros.engine.explain.pods import explain_ask, explain_pod

__all__ = ["explain_app", "explain_ask", "explain_pod"]
