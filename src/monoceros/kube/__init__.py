"""The API server: client, watches, writes and the lease."""
