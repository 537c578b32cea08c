from tests.support.browser import browser, page
from tests.support.dashboard import crowded, stand, stands

__all__ = ["browser", "crowded", "page", "stand", "stands"]
