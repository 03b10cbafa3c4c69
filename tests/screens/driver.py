"""The things that a user does in a tab, through Streamlit's AppTest."""

import json
import re
from urllib.parse import parse_qsl

from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Block

from tests.screens.in_process import SCREENS, carry_out
from unlearn_core.paths import APP_ROOT

_TEXTS = ("markdown", "caption", "header", "subheader", "info", "success", "warning", "error")


def as_read(markdown):
    """Without emphasis, escapes and the joiners that keep Streamlit from finding links."""
    return " ".join(re.sub(r"\\(.)|[*`\u2060]", r"\1", markdown).split())


class Screen:
    """Nothing is drawn on a timer here: `redraw` does what a live screen does by itself."""

    def __init__(self, store, address=""):
        self.store, self._unfolded = store, set()
        self.app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=240)  # it only ends a hang
        self.open(address)

    @property
    def run_id(self):
        return self.app.query_params.get("run")

    def redraw(self):
        self.app.run()
        assert not self.app.exception, "\n".join([self.app.exception[0].value, *self.app.exception[0].stack_trace])

    def open(self, address):
        page, _, query = address.partition("?")
        self.app.query_params = dict(parse_qsl(query))
        self.app.switch_page(f"pages/{page or 'home'}.py")
        self._unfolded.clear()
        self.redraw()

    def visit(self, title):
        self.open(SCREENS[title].name)
        self.sees_heading("Unlearn Lab" if title == "Home" else title)

    def follow(self, label, within=None):
        link = self.find(label, "page_link", within=within)
        self.open(f"{link.proto.page}?{link.proto.query_string}")

    def all(self, *kinds, within=None):
        """In the page and its dialog, without what is folded away."""
        found = []
        for node in [self.app.main, *self.app.get("dialog")] if within is None else within.children.values():
            found += [node] * (not kinds or node.type in kinds)
            if isinstance(node, Block) and not self._is_folded(node):
                found += self.all(*kinds, within=node)
        return found

    def _is_folded(self, block):
        if block.type == "expander" and block.proto.expanded:
            return False
        return block.type in ("expander", "popover") and _label_of(block) not in self._unfolded

    def find(self, label, *kinds, within=None):
        """The first with this label, or else the first whose label holds it."""
        labelled = [(_label_of(node), node) for node in self.all(*kinds, within=within)]
        found = [node for text, node in labelled if text == label] or [node for text, node in labelled if label in text]
        assert found, f"no {label!r} among {[text for text, _ in labelled]}"
        return found[0]

    def box(self, key):
        """The container with this key, or None."""
        return next((node for node in self.all() if isinstance(node, Block) and node.key == key), None)

    def text(self, within=None):
        return "\n".join(as_read(words) for node in self.all(within=within) for words in _words_of(node))

    def sees(self, text, within=None):
        shown = self.text(within)
        assert text in shown, f"no {text!r} in:\n{shown}"

    def sees_in(self, key, text):
        assert self.box(key) is not None
        self.sees(text, self.box(key))

    def sees_heading(self, title):
        assert title in [as_read(node.value) for node in self.all("header", "subheader")]

    def sees_status(self, status):
        self.sees(f"-badge[{status}]", self.app.sidebar)

    def sees_charts(self, count):
        assert len(self.all("plotly_chart")) == count

    def metric(self, label):
        return self.find(label, "metric").value

    def field(self, label):
        return self.find(label, "text_input", "text_area", "number_input", "selectbox", "slider", "select_slider")

    def unfold(self, title):
        self._unfolded.add(_label_of(self.find(title, "expander", "popover")))

    def press(self, label, within=None):
        self.find(label, "button", within=within).click()
        self.redraw()

    def fill(self, label, value):
        """A field of a form waits for the form's button."""
        field = self.field(label)
        field.set_value(str(value) if field.type.startswith("text") else value)
        if not field.form_id:
            self.redraw()

    def toggle(self, label):
        switch = self.find(label, "toggle", "checkbox")
        switch.set_value(not switch.value)
        self.redraw()

    def choose(self, label, option):
        menu = self.find(label, "selectbox")
        self._select(menu, option if option in menu.options else next(each for each in menu.options if option in each))

    def pick(self, option):
        """Among radio buttons or segments."""
        groups = self.all("radio", "button_group")
        self._select(*next((group, each) for group in groups for each in group.options if each.startswith(option)))

    def _select(self, widget, option):
        widget.set_value(option)
        self.redraw()

    def upload(self, name, path):
        (field,) = self.all("file_uploader", within=self.box(f"upload-{name}"))
        field.upload(path.name, path.read_bytes())
        self.redraw()

    def launch(self, label="Launch"):
        """Gives the run's id. It waits in the queue."""
        before = self.run_id
        self.press(label)
        assert self.run_id != before, self.text()
        self.sees(self.run_id, self.app.sidebar)
        return self.run_id

    def finish(self):
        """Carries out the open run, and gives its result."""
        carry_out(self.store, self.run_id)
        self.redraw()
        self.sees_status("done")
        return self.store.runs.get(self.run_id)

    def forget(self):
        """Runs the draft as it stands. Gives the result and its table of forgotten samples."""
        self.visit("Forget")
        self.launch()
        return self.finish(), self.store.runs.files(self.run_id).read_table("samples")


def _label_of(node):
    return as_read((node.proto.popover if node.type == "popover" else node.proto).label)


def _titles_in(layout):
    titles = [part["title"] for part in layout.values() if isinstance(part, dict) and "title" in part]
    return [each["text"] for each in (*titles, *layout.get("annotations", [])) if "text" in each]


def _words_of(node):
    if node.type in _TEXTS:
        return [node.value]
    if node.type in ("table", "dataframe"):
        return map(str, [*node.value.columns, *node.value.to_numpy().flat])
    if node.type == "plotly_chart":
        figure = json.loads(node.proto.spec)
        return [*_titles_in(figure["layout"]), *(trace["name"] for trace in figure["data"] if "name" in trace)]
    if node.type == "image":
        return node.captions
    if node.type == "progress":
        return [node.proto.text]
    return [getattr(node.proto, name) for name in ("label", "body") if isinstance(getattr(node.proto, name, 0), str)]
