import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium")
    assert path, "these tests drive the `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_file(chromium, tmp_path):
    """Opens some text as a file. The test fails if the page asks for anything else, or reports an error."""
    pages, troubles = [], []

    def opened(name, text, **options):
        path = tmp_path / name
        path.write_text(text, encoding="utf-8")
        page = chromium.new_page(offline=True, **options)
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.on("console", lambda message: troubles.append(message.text))  # where a blocked request is reported
        page.on("pageerror", lambda error: troubles.append(error))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert troubles == []
