"""A server on loopback, a tab in Chromium, and the time from a user's action until the screen has stopped changing."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

from benchmarks.headless import free_port, listens
from unlearn_core.paths import APP_ROOT

_LISTEN = """window.WebSocket = class extends WebSocket {
    constructor(...given) {
        super(...given);
        this.addEventListener("message", () => { window.heard = performance.now() });
    }
}"""
# A screen is done when its script has answered and ended, its images are there, and nothing changes for a while.
_WATCH = """() => {
    const app = document.querySelector("[data-testid=stApp]"), main = "[data-testid=stMain]";
    let start, last;
    for (const name of ["keydown", "pointerdown"])
        addEventListener(name, () => { start ??= performance.now() }, {capture: true, once: true});
    const observer = new MutationObserver(changes => {
        if (changes.some(({target}) => target === app || target.closest?.(main))) last = performance.now();
    });
    observer.observe(app, {subtree: true, childList: true, attributes: true});
    window.done = new Promise((resolve, reject) => {
        setTimeout(() => reject(new Error("The screen did not come to rest.")), 60000);
        const timer = setInterval(() => {
            const waits = document.querySelector(`${main} [data-testid=stSkeleton]`)
                || [...document.images].some(image => !image.complete);
            const ended = window.heard > start && app.dataset.testScriptState === "notRunning";
            if (!ended || waits || performance.now() - Math.max(last, window.heard) < 400) return;
            clearInterval(timer);
            observer.disconnect();
            resolve((last - start) / 1000);
        }, 50);
    });
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        found = next(filter(None, map(shutil.which, names)), None)
        if not found:
            raise SystemExit("The screens need Chromium: install it, or run `playwright install chromium`.")
        with playwright.chromium.launch(executable_path=found, args=["--disable-gpu-compositing"]) as browser:
            yield browser


def served(script: Path) -> AbstractContextManager[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "streamlit", "run", str(script), "--server.address=127.0.0.1"]
    return served_by(lambda port: [*command, f"--server.port={port}", "--server.headless=true"])


@contextmanager
def served_by(command: Callable[[int], list[str]]) -> Iterator[tuple[str, psutil.Process]]:
    """From the app's folder, so that its settings hold for the baseline too."""
    port = free_port()
    with subprocess.Popen(command(port), cwd=APP_ROOT, stdout=subprocess.DEVNULL) as process:
        try:
            while not listens(port):
                if process.poll() is not None:
                    raise SystemExit("The server did not start.")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()


class Tab:
    """`received` is what the last action made the server send, apart from Streamlit's own scripts."""

    def __init__(self, browser: Browser, address: str) -> None:
        self.page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
        self.received = 0
        self.page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: self._count(len(frame))))
        self.page.on("response", lambda reply: self._count(len(reply.body()) if "/media/" in reply.url else 0))
        self.page.add_init_script(_LISTEN)
        self.page.goto(address)
        self.page.locator("[data-test-script-state=notRunning] [data-testid=stSidebarNav]").wait_for()
        for button in self.page.get_by_test_id("stSidebarNavViewButton").filter(has_text="more").all():
            button.click()
        self.page.wait_for_timeout(2000)

    def visit(self, title: str) -> float:
        link = self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
        link.scroll_into_view_if_needed()
        return self._timed(link.click)

    def slide(self) -> float:
        """To a value that it has not had before."""
        self.page.get_by_role("slider").first.focus()
        return self._timed(lambda: self.page.keyboard.press("ArrowRight"))

    def _timed(self, action: Callable[[], None]) -> float:
        self.received = 0
        self.page.evaluate(_WATCH)
        action()
        seconds = float(self.page.evaluate("window.done"))
        if (failure := self.page.get_by_test_id("stException")).count():
            raise SystemExit(f"The screen failed: {failure.first.inner_text()}")
        return seconds

    def _count(self, size: int) -> None:
        self.received += size
