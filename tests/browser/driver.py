"""The real server, and the things that a user does in a tab."""

import subprocess
from contextlib import contextmanager
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from benchmarks.headless import free_port, listens
from tests.support import eventually, lab_command

# The parts of a page that are still being fetched are skeletons, and move the rest as they arrive.
_IS_DRAWN = """() => document.querySelector("[data-testid=stApp][data-test-script-state=notRunning]")
    && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")"""
_TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Server:
    def __init__(self, log, environment):
        self.port, self.process = free_port(), None
        self.log, self.url, self.environment = log, f"http://127.0.0.1:{self.port}", environment

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self, *options, command=None, **variables):
        command = command or lab_command("--port", self.port, "--no-browser", *options)
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self.log.parent, env=self.environment | variables
            )
        eventually(self._listening)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _listening(self):
        assert self.is_running, self.log.read_text(encoding="utf-8")
        return listens(self.port)


class _Redraws:
    """Reads a tab's socket, to know when the server has answered what the user did. A live run's timer is no user."""

    def __init__(self, socket):
        self.socket, self.asked, self.answered = socket, 0, 0
        self._has_begun = self._is_of_a_fragment = False
        socket.on("framesent", self._sent)
        socket.on("framereceived", self._received)

    def _sent(self, frame):
        message = BackMsg.FromString(frame)
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            self.asked += 1
            self._has_begun, self._is_of_a_fragment = False, bool(message.rerun_script.fragment_id)

    def _received(self, frame):
        message = ForwardMsg.FromString(frame)
        self._has_begun |= message.HasField("new_session")
        if self._has_begun and message.HasField("script_finished"):
            was_a_fragment = message.script_finished == message.FINISHED_FRAGMENT_RUN_SUCCESSFULLY
            if message.script_finished == message.FINISHED_SUCCESSFULLY or (was_a_fragment and self._is_of_a_fragment):
                self.answered = self.asked

    def wait_for_more_than(self, count):
        while not count < self.asked == self.answered:
            self.socket.wait_for_event("framereceived", lambda _: count < self.asked == self.answered)


class Tab:
    def __init__(self, page):
        self.page, self.servers, self._redraws = page, [], None
        self.main, self.sidebar = page.get_by_test_id("stMain"), page.get_by_test_id("stSidebar")
        self.dialog = page.get_by_role("dialog")
        page.on("websocket", self._follow)

    def _follow(self, socket):
        self._redraws = _Redraws(socket)

    @property
    def run_id(self):
        return parse_qs(urlparse(self.page.evaluate("location.href")).query).get("run", [None])[0]

    def load(self, server, address=""):
        self.servers.append(server)
        return self._connect(lambda: self.page.goto(f"{server.url}/{address}"))

    def reload(self):
        self._connect(self.page.reload)

    def _connect(self, navigate):
        with self.page.expect_websocket():
            navigate()
        self._redraws.wait_for_more_than(0)
        self.settle()
        return self

    def leave(self):
        """Ends the session. Going to a blank page would also lose the scripts that Chromium has compiled."""
        running = [server for server in self.servers if server.is_running]
        self.page.goto(f"{running[-1].url}/_stcore/health" if running else "about:blank")

    def another(self):
        """A second tab of the same browser."""
        other = Tab(self.page.context.new_page())
        other.servers = self.servers
        return other

    @contextmanager
    def redrawing(self):
        """Around what makes the server draw the page again, or a fragment of it. Ends once that is shown."""
        before = self._redraws.asked
        yield
        self._redraws.wait_for_more_than(before)
        self.settle()

    def settle(self):
        self.page.evaluate(_TWO_FRAMES)  # in which the page takes in what it has received
        self.page.wait_for_function(_IS_DRAWN)
        assert self.page.get_by_test_id("stException").all_inner_texts() == []

    def link_to(self, title):
        return self.page.get_by_test_id("stSidebarNav").locator("a", has=self.page.get_by_text(title, exact=True))

    def visit(self, title):
        heading = "Unlearn Lab" if title == "Home" else title
        if not self.link_to(title).count():
            self.page.get_by_test_id("stSidebarNavViewButton").click()
        for _ in range(3):  # Streamlit drops a click that meets a live run's own redraw
            with self.redrawing():
                self.link_to(title).click()
            if self._heading(heading).count():
                break
        self.sees_heading(heading)

    def follow(self, name):
        with self.redrawing():
            self.main.get_by_role("link", name=name).first.click()

    def _heading(self, title):
        return self.main.get_by_role("heading", name=title, exact=True)

    def sees_heading(self, title):
        expect(self._heading(title)).to_be_visible()

    def sees(self, text):
        self.main.get_by_text(text).first.wait_for()

    def sees_charts(self, count):
        expect(self.main.locator(".js-plotly-plot")).to_have_count(count)

    def sees_status(self, status):
        self.sidebar.get_by_text(status, exact=True).wait_for()
        self.settle()

    def button(self, name):
        return self.page.get_by_role("button", name=name).first

    def press(self, name):
        with self.redrawing():
            self.button(name).click()

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return download.value.path()

    def download_report(self):
        self.button("Report").click()
        return self.download("Download the report")

    def close_dialog(self):
        self.dialog.get_by_role("button", name="Close").click()
        expect(self.dialog).to_have_count(0)

    def launch(self, name="Launch"):
        before = self.run_id
        self.press(name)
        run_id = eventually(lambda: self.run_id != before and self.run_id)
        self.sidebar.get_by_text(run_id).wait_for()
        return run_id

    def forget(self, store):
        """Runs the draft as it stands, and gives the result."""
        self.visit("Forget")
        run_id = self.launch()
        self.sees_status("done")
        return store.runs.get(run_id)

    def unfold(self, title):
        self.main.get_by_text(title, exact=True).click()

    def field(self, label):
        return self.page.locator(f'input[aria-label="{label}"]').first

    def fill(self, label, value):
        with self.redrawing():
            self.field(label).fill(str(value))
            self.field(label).press("Enter")

    def choose(self, label, option):
        with self.redrawing():
            self.field(label).click()
            self.field(label).fill(option)
            self.page.get_by_role("option", name=option).first.click()

    def add(self, label, option):
        """To a menu of several choices, which stays open."""
        self.choose(label, option)
        self.field(label).blur()

    def upload(self, name, path):
        with self.redrawing():
            self.main.locator(f".st-key-upload-{name} input[type=file]").set_input_files(path)

    def toggle(self, label):
        with self.redrawing():
            self.main.get_by_text(label, exact=True).first.click()

    def pick(self, option):
        with self.redrawing():
            self.main.get_by_role("radio", name=option).click()

    def slide(self, key):
        with self.redrawing():
            self.main.get_by_role("slider").press(key)

    def chart(self, key):
        return self.main.locator(f".st-key-{key} .js-plotly-plot").first

    def drag_across(self, key, start, end):
        """From one share of a chart's width to another."""
        box = self.chart(key).locator(".nsewdrag").bounding_box()
        with self.redrawing():
            self.page.mouse.move(box["x"] + start * box["width"], box["y"] + 40)
            self.page.mouse.down()
            self.page.mouse.move(box["x"] + end * box["width"], box["y"] + 40, steps=3)
            self.page.mouse.up()

    def point_at(self, mark):
        """Plotly lays an invisible layer over its marks, and takes a click for the one that it shows a label of."""

        def is_labelled():
            mark.scroll_into_view_if_needed()
            box = mark.bounding_box()
            self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            return mark.evaluate("mark => mark.closest('.js-plotly-plot')?._hoverdata?.length")

        eventually(is_labelled)

    def click_in_chart(self, mark):
        self.point_at(mark)
        with self.redrawing():
            self.page.mouse.down()
            self.page.mouse.up()

    def metric(self, label):
        return self.main.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")
