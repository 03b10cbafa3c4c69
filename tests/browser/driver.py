"""The real server, and the things that a user does in a tab."""

import subprocess
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import expect

from benchmarks.headless import free_port, listens
from tests.support import eventually, lab_command


class Server:
    def __init__(self, log):
        self.port = free_port()
        self.log, self.url = log, f"http://127.0.0.1:{self.port}"

    def start(self, command=None):
        with self.log.open("ab") as output:
            command = command or lab_command("--port", self.port, "--no-browser")
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.log.parent)
        eventually(self._listening)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text(encoding="utf-8")
        return listens(self.port)


class Tab:
    def __init__(self, page, url):
        self.page = page
        self.main, self.sidebar = page.get_by_test_id("stMain"), page.get_by_test_id("stSidebar")
        self.dialog = page.get_by_role("dialog")
        page.goto(url)

    @property
    def run_id(self):
        return parse_qs(urlparse(self.page.evaluate("location.href")).query).get("run", [None])[0]

    def settle(self):
        self.page.wait_for_timeout(400)  # the script has to start before it can be seen to end
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(self.page.get_by_test_id("stException")).to_have_count(0)

    def visit(self, title):
        link = self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
        heading = "Unlearn Lab" if title == "Home" else title
        link.click()
        try:
            expect(self.main.get_by_role("heading", name=heading, exact=True)).to_be_visible(timeout=10_000)
        except AssertionError:  # Streamlit drops a click that meets a live run's own redraw
            link.click()
        self.sees_heading(heading)

    def sees_heading(self, title):
        expect(self.main.get_by_role("heading", name=title, exact=True)).to_be_visible()
        self.settle()

    def sees(self, text):
        expect(self.main.get_by_text(text).first).to_be_visible()

    def sees_charts(self, count):
        expect(self.main.locator(".js-plotly-plot")).to_have_count(count)

    def sees_status(self, status):
        expect(self.sidebar.get_by_text(status, exact=True)).to_be_visible()

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()
        self.settle()

    def close_dialog(self):
        self.dialog.get_by_role("button", name="Close").click()
        expect(self.dialog).to_have_count(0)

    def launch(self, name="Launch"):
        before = self.run_id
        self.press(name)
        run_id = eventually(lambda: self.run_id != before and self.run_id)
        expect(self.sidebar.get_by_text(run_id)).to_be_visible()
        return run_id

    def unfold(self, title):
        self.main.get_by_text(title, exact=True).click()

    def field(self, label):
        return self.page.locator(f'input[aria-label="{label}"]').first

    def fill(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).press("Enter")
        self.settle()

    def choose(self, label, option):
        self.field(label).click()
        self.field(label).fill(option)
        self.page.get_by_role("option", name=option).first.click()
        self.settle()
        if self.page.get_by_role("option").count():  # on a closed menu, Escape would clear the choice
            self.page.keyboard.press("Escape")
            self.settle()

    def upload(self, name, path, field_stays=False):
        field = self.main.locator(f".st-key-upload-{name} input[type=file]")
        expect(field).to_have_count(1)  # until a redraw ends, the field that it replaces is there too
        field.set_input_files(path)
        if not field_stays:  # the name shows while the file still travels, and its arrival redraws the whole form
            expect(field).to_have_count(0)
        self.sees(path.name)
        self.settle()

    def toggle(self, label):
        self.main.get_by_text(label, exact=True).first.click()
        self.settle()

    def pick(self, option):
        self.main.get_by_role("radio", name=option).click()
        self.settle()

    def drag_across(self, key, start, end):
        """From one share of a chart's width to another."""
        box = self.chart(key).locator(".nsewdrag").bounding_box()
        self.page.mouse.move(box["x"] + start * box["width"], box["y"] + 40)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end * box["width"], box["y"] + 40, steps=8)
        self.page.mouse.up()

    def chart(self, key):
        return self.main.locator(f".st-key-{key} .js-plotly-plot").first

    def click_in_chart(self, mark):
        """Plotly lays an invisible layer over its marks, and needs the pointer to arrive before it clicks."""
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=4)
        self.page.wait_for_timeout(300)
        self.page.mouse.down()
        self.page.mouse.up()

    def metric(self, label):
        return self.main.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")
