from tests.support.dashboard import crowded, stand, stands

__all__ = ["crowded", "stand", "stands"]
