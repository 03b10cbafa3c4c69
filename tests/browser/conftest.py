"""One server, one warm worker and one page serve all tests, since starting each takes seconds.

Every test still begins with a new session of the app, on a store that holds no run.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import Server, Tab
from tests.screens.built import built, common_store, share_stages  # noqa: F401 (fixtures)
from tests.support import eventually, stop_workers
from unlearn_core.store.home import Store

# It only ends a hang. On a slow machine, the demonstration beside a browser and another test takes over a minute.
_PATIENCE = 60_000
expect.set_options(timeout=_PATIENCE)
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
# Python runs this as it starts, in the server, the worker and the command line alike.
_NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        place = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
        if isinstance(place, tuple) and place[0] not in ("127.0.0.1", "localhost", "::1"):
            with open({log!r}, "a") as log:
                print(event, place, file=log)
            raise OSError(101, "Network is unreachable")

sys.addaudithook(refuse)
"""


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


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("browser")


@pytest.fixture(scope="package")
def environment(folder, common_store):  # noqa: F811
    """That of every server, so that they share the worker too. It cuts off the network."""
    (folder / "sitecustomize.py").write_text(_NO_NETWORK.format(log=str(folder / "attempts.log")), encoding="utf-8")
    share_stages(common_store, folder / "home")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    yield {**os.environ, "UNLEARN_LAB_HOME": str(folder / "home"), "PYTHONPATH": path}
    stop_workers(folder / "home")


@pytest.fixture(autouse=True)
def home(folder, environment, monkeypatch):
    monkeypatch.setenv("UNLEARN_LAB_HOME", environment["UNLEARN_LAB_HOME"])
    store = Store()
    yield store.home
    for work in store.runs.work():
        store.runs.cancel(work.id)
    eventually(lambda: not store.runs.work())
    for run in store.runs.headlines(children=False):
        store.runs.delete(run.id)
    store.drafts.discard(store.drafts.all())
    for part in (store.ledgers, store.uploads, store.home / "lessons"):
        shutil.rmtree(part, ignore_errors=True)
    assert taken(folder / "attempts.log") == ""


def taken(log):
    """Empties it, so that only the test which caused an entry fails."""
    text = log.read_text(encoding="utf-8") if log.exists() else ""
    log.write_bytes(b"")
    return text


@pytest.fixture(scope="package")
def common_server(folder, environment):
    server = Server(folder / "server.log", environment)
    yield server
    server.stop()


@pytest.fixture
def server(common_server):
    if not common_server.is_running:
        common_server.start()
    yield common_server
    assert "Traceback" not in taken(common_server.log)


@pytest.fixture
def own_server(tmp_path, environment):
    """On the same store, for a test to start in its own way."""
    server = Server(tmp_path / "server.log", environment)
    yield server
    server.stop()
    assert "Traceback" not in taken(server.log)


@pytest.fixture(scope="package")
def common_tab(browser):
    context = browser.new_context(viewport={"width": 1440, "height": 1300}, reduced_motion="reduce")
    context.add_init_script(_STILL)
    context.set_default_timeout(_PATIENCE)
    context.on("weberror", lambda error: print(f"The page threw: {error.error.stack}"))
    return Tab(context.new_page())


@pytest.fixture
def tab(common_tab):
    """It has no address yet. No tab may ask another host than its server for anything."""
    context, asked = common_tab.page.context, []

    def note(request):
        asked.append(request.url)

    context.on("request", note)
    common_tab.servers.clear()
    yield common_tab
    context.remove_listener("request", note)
    for page in context.pages[1:]:
        page.close()
    common_tab.leave()
    context.clear_cookies()
    allowed = ("data:", *(f"{server.url}/" for server in common_tab.servers))
    assert [url for url in asked if not url.removeprefix("blob:").startswith(allowed)] == []


@pytest.fixture
def open_tab(server, tab):
    """Loads an address of the app, which starts a new session."""
    return lambda address="": tab.load(server, address)
