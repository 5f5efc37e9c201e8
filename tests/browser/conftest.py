from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import chromium
from tests.browser.sites import HANDBOOK, KEYS, Service, listening

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def playwright():
    """Not for the session: it keeps an event loop running, which would break a later `asyncio.run`."""
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def executable(playwright):
    return chromium.executable(playwright)


@pytest.fixture(scope="module")
def browser(playwright, executable):
    with playwright.chromium.launch(
        executable_path=executable, args=[chromium.LEAN], ignore_default_args=["--hide-scrollbars"]
    ) as browser:
        yield browser


@pytest.fixture
def serve(start):
    """Serves a worker that has keys and these documents."""
    with ExitStack() as running:

        def serve(documents=HANDBOOK, **settings):
            worker = start(**KEYS | settings)
            worker.stores.engine.index(documents)
            return Service(worker, running.enter_context(listening(worker.app)))

        yield serve


@pytest.fixture
def service(serve):
    return serve()


@pytest.fixture
def page(browser, serve):
    """A script error or a breach of the Content-Security-Policy fails the test. It closes before the servers do."""
    faults = []
    with browser.new_context(locale="en-GB") as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield context.new_page()
    assert faults == []
