"""The dashboard: its files, and the routes under /api/v1 that it and the commands read."""

from monoceros.web.dashboard.routes import add_routes

__all__ = ["add_routes"]
