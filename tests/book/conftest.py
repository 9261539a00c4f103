"""The built book, and headless Chromium to read it as a reader with no network would."""

import os
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tooling.website import build_html, create_server

BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome"]
TIMEOUT_MS = 60_000  # only a failure waits this long; the default, 5 s, expires on a busy machine


@pytest.fixture(scope="session")
def html_directory(tmp_path_factory):
    """The book, built from the current sources. Tests that use it are marked slow."""
    output_directory = tmp_path_factory.mktemp("book")
    assert build_html(output_directory) == 0
    return output_directory / "_build/html"


@pytest.fixture(scope="session")
def site_url(html_directory):
    """The book's URL. It lies below the server's root, as it does on GitHub Pages."""
    with create_server(html_directory.parent, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{html_directory.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    if executable is None:
        if os.environ.get("CI") == "true":  # where a skip would pass unnoticed
            pytest.fail("Chromium is not installed")
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(site_url, browser):
    """A page that fails its test on a script error, a missing file or a request to another host."""
    errors = []

    def abort_request(route):
        errors.append(f"request outside the book: {route.request.url}")
        route.abort()

    def check_response(response):
        if response.status >= 400:
            errors.append(f"HTTP {response.status}: {response.url}")

    page = browser.new_page()
    page.set_default_timeout(TIMEOUT_MS)
    page.route(lambda url: not url.startswith(site_url), abort_request)
    page.on("response", check_response)
    page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
    yield page
    page.close()
    assert not errors
