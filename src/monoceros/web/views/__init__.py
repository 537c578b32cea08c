"""The engine's state in the shapes of YuniKorn's REST API. Nothing here changes that state."""
