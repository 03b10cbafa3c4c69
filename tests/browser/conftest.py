import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import Server, Tab

# It only ends a hang. On a slow machine, the demonstration beside a browser and another test takes over a minute.
expect.set_options(timeout=240_000)
# Drawn without a GPU, spinners take a core from the run that they wait for.
_STILL = """
const still = new CSSStyleSheet();
still.replaceSync(`* {
    animation-duration: 1ms !important; animation-iteration-count: 1 !important; transition-duration: 0s !important
}`);
document.adoptedStyleSheets = [still];
"""
# Refusing other hosts here, and not by routing each request through Playwright, keeps the browser's cache on.
_FLAGS = ["--disable-gpu-compositing", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        found = next(filter(None, map(shutil.which, names)), None)
        if not found:
            stop = pytest.fail if os.environ.get("UNLEARN_LAB_REQUIRE_BROWSER") else pytest.skip
            stop("browser tests need Chromium: install it, or run `playwright install chromium` in .venv")
        chromium = playwright.chromium.launch(executable_path=Path(found), args=_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def server(browser, tmp_path):
    server = Server(tmp_path / "server.log")
    server.start()
    yield server
    server.stop()
    assert "Traceback" not in server.log.read_text(encoding="utf-8")


@pytest.fixture
def new_tab(browser, server):
    """Opens an address of the app. No tab may ask another host for anything."""
    context = browser.new_context(viewport={"width": 1440, "height": 1300}, reduced_motion="reduce")
    context.add_init_script(_STILL)
    context.set_default_timeout(60_000)
    asked = []
    context.on("weberror", lambda error: print(f"The page threw: {error.error.stack}"))
    context.on("request", lambda request: asked.append(request.url))
    yield lambda address="": Tab(context.new_page(), f"{server.url}/{address}")
    context.close()
    assert [url for url in asked if not url.removeprefix("blob:").startswith((f"{server.url}/", "data:"))] == []
