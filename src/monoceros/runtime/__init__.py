"""The loop that joins the API server to the engine."""
