"""The dashboard: its files, and the routes under /api/v1 that it and the commands read."""
