"""A page in Chromium. Any error in its console fails the test."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps a loop running, which other tests cannot share."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("there is no chromium on PATH; install it, or name one in $CHROMIUM")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET, timeout=2 * PATIENCE_MS)


@pytest.fixture
def page(browser):
    """`page.excused` lists the failed requests that the story itself causes."""
    with browser.new_context(viewport={"width": 1300, "height": 700}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, errors = context.new_page(), []
        page.excused = ()
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        # Events arrive only during a call to the page, so a server closed by now adds none.
        assert [text for text in errors if not any(word in text for word in page.excused)] == []


def open_page(page, name):
    page.get_by_role("navigation", name="Pages", exact=True).get_by_text(name).click()
