import shutil

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith("file:") or troubles.append(sent))

    def open_page(model, address="", **options):
        (tmp_path / "tree.html").write_text(model.export("html", **options), encoding="utf-8")
        page.goto((tmp_path / "tree.html").as_uri() + address)
        return page

    yield open_page
    page.close()
    assert troubles == []
