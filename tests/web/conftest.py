"""A real browser, and real services for it to talk to."""

import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.harness.service import Deployment
from tests.web.support import KEY, OTHER_KEY, PATIENCE_MS, write_two_shots

expect.set_options(timeout=PATIENCE_MS)


# Not for the session: Playwright keeps an event loop running, which other tests must not meet.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        try:
            browser = playwright.chromium.launch(executable_path=path)
        except Error as error:
            if path or "Executable doesn't exist" not in error.message:
                raise
            pytest.skip("put chromium on PATH, or run `playwright install chromium`")
        yield browser


@pytest.fixture
def new_page(browser):
    """Opens pages, and fails the test if one throws or breaks its Content-Security-Policy."""
    contexts, faults = [], []

    def new_page(url, key=None, **options):
        options = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce"} | options
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        if key:
            contexts[-1].add_init_script(f"sessionStorage.setItem('segcore.key', '{key}')")
        page.goto(url)
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def two_shots(tmp_path_factory):
    """The video's path, and its pictures."""
    path = tmp_path_factory.mktemp("two-shots") / "clip.mkv"
    return path, write_two_shots(path)


@pytest.fixture(scope="session")
def guarded(tmp_path_factory, s3_server):
    """A service as in production: with an API key, on Redis and S3."""
    keys = f"a:{KEY},b:{OTHER_KEY}"
    with Deployment(tmp_path_factory.mktemp("guarded"), s3_server, api_keys=keys) as services:
        services.worker()
        yield services.serve(key=KEY)
