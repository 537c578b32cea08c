"""Rows measured from outside, on a real API server."""
