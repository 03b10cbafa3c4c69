"""Whatever a user can name shows as it is written: in every chart, in the report, and in the exported tables."""

import csv
import html
import io
import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from tests.support import TOY_STREAM, image_bytes, write_files
from unlearn_core import run
from unlearn_core.plots import accuracy, attribution, images, landscape, pathways, sharpness, tokens, trade_offs
from unlearn_core.plots.table_text import to_csv, to_latex, to_markdown
from unlearn_core.plots.traces import multiplier_chart
from unlearn_core.report.page import report_html
from unlearn_core.store.home import Store

NAMES = ["<img src=x onerror=alert(1)>", "![a](b)", "=1+1", "%{x}", "</script>", "$a$", "a|b", r"\input{x}", "@SUM(1)"]
ALL = " ".join(NAMES)
CLASSES = [f"{name} {ALL}" for name in NAMES[:3]]
LABELS = [*NAMES, "a\r=1+1", "a;=1+1", "\t-1", "_a_ ~~b~~ &lt;", "http://a.b www.a.b", "a\x1b[2Jb"]
FILE = "![a](b) $a$ %{x} &lt;"  # as much as every system allows in a file's name
# Plotly reads tags, TeX between dollar signs, and fields in templates. The plots' own tags are these few.
MARKUP = re.compile(r"<(?!/?(b|br|sup|extra)>)|\$")


def texts_in(value, key=""):
    if isinstance(value, dict):
        return [found for key, each in value.items() for found in texts_in(each, key)]
    if isinstance(value, list):
        return [found for each in value for found in texts_in(each, key)]
    return [(key, value)] if isinstance(value, str) else []


def shown_by(figures):
    """What a reader sees of them, after checking that Plotly takes none of it for markup."""
    texts = texts_in([each if isinstance(each, list) else json.loads(each.to_json()) for each in figures])
    assert [text for _, text in texts if MARKUP.search(text)] == []
    assert [text for key, text in texts if "%{" in text and not key.endswith("template")] == []
    assert [text for key, text in texts if "alert" in text and key.endswith("template")] == []
    return html.unescape("\n".join(text for _, text in texts))


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.text, self.figures = [], "", []
        self.feed(content)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if call := re.search(r'Plotly\.newPlot\(\s*"[\w-]+",\s*', data):
            traces, end = json.JSONDecoder().raw_decode(data, call.end())
            self.figures.append([traces, json.JSONDecoder().raw_decode(data, data.index("{", end))[0]])
        else:
            self.text += data


def report_of(result):
    page = Page(report_html(Store(), result.id, with_samples=True).partition("<body>")[2])
    assert all(attributes["src"].startswith("data:image/png") for tag, attributes in page.tags if tag == "img")
    assert not any("onerror" in attributes for _, attributes in page.tags)
    assert [tag for tag, _ in page.tags].count("script") == len(page.figures)
    assert all(words in page.text for words in (ALL, FILE))
    return page.text, shown_by(page.figures)


@pytest.fixture
def on_a_table(shared_home, tmp_path):
    labels = np.arange(120) % 3
    values = np.random.default_rng(0).normal(size=(120, len(NAMES))) + 3 * np.eye(len(NAMES))[labels]
    table = pd.DataFrame(values, columns=NAMES).assign(
        label=np.array(CLASSES)[labels],
        group=[NAMES[-1 - row % 2] for row in range(120)],
        id=[f"{ALL} {row}" for row in range(120)],
    )
    table.to_csv(tmp_path / f"{FILE}.csv", index=False)
    spec = {"data": {"source": str(tmp_path / f"{FILE}.csv")}, "forget": {"classes": CLASSES[0]}, "note": ALL}
    return lambda overrides: run(spec, overrides)


def test_a_full_audit(on_a_table):
    method = {"name": "saul", "called": ALL, "steps": 3}
    result = on_a_table({"method": method, "recipe.epochs": 2, "audit.level": "full", "audit.references": 3})
    text, charts = report_of(result)
    assert all(name in charts for name in CLASSES)
    assert f"{CLASSES[0]}: " in text

    predictions = Store().runs.files(result.id).read_table("predictions")
    assert all(name in shown_by([accuracy.original_by_group(predictions)]) for name in (*CLASSES, "@SUM(1)"))
    assert CLASSES[1] in shown_by([accuracy.where_predictions_went(predictions, CLASSES[:1])])
    assert ALL[:60] in shown_by([multiplier_chart(result, [result.model_copy()])])


def test_a_comparison_and_its_exports(on_a_table):
    methods = [{"name": "none", "called": label} for label in LABELS]
    compare = {"methods": methods, "terms": "own", "seeds": 1}
    result = on_a_table({"kind": "compare", "compare": compare, "recipe.epochs": 1, "reference.seeds": 0})
    text, _ = report_of(result)
    assert all(f"{name} (control)" in text for name in NAMES)
    points, child = Store().runs.files(result.id).read_table("points"), Store().runs.get(result.summary["runs"][0])
    x, y = "forget_accuracy", "retain_accuracy"
    charts = shown_by([trade_offs.paths(points, x, y, {x: None, y: None}, child.axes)])
    assert all(name in charts for name in NAMES)

    result.summary["tuning_note"] = ALL
    on_one_line = [" ".join(label.replace("\x1b", " ").split()) for label in LABELS]
    exported = to_csv(result, ["own"])
    assert [row["method"].replace("'", "") for row in csv.DictReader(io.StringIO(exported))] == on_one_line
    assert not re.search(r'(^|[,;\r\n])[\s"]*[=+\-@]', exported)

    markdown = to_markdown(result, ["own"])
    unescaped = re.sub(r"\\(.)", r"\1", markdown)
    assert all(text in unescaped for text in (ALL, *(f"| {label} (control) " for label in on_one_line)))
    active = re.sub(r"\\.", " ", markdown).replace("**Own settings**", "")
    assert not re.search(r"[<\[*`$~_\r\x1b]|&lt;|://|www\.", active)
    assert len({line.count("|") for line in active.splitlines() if line.startswith("|")}) == 1

    latex = to_latex(result, ["own"])
    own = r"begin|end|centering|caption|(top|mid|bottom)rule|pm|dagger|text(less|greater|bar|backslash|asciitilde)"
    assert all(re.fullmatch(own, command) for command in re.findall(r"\\([a-z]+)", latex))
    assert not re.search(r"(?<!\\)[$%_#]|[<>|~\r\x1b]", re.sub(r"\$\^?\\\w+\$", "", latex))
    assert len({line.count(" & ") for line in latex.splitlines() if line.endswith(r"\\")}) == 1


def test_a_study(on_a_table):
    method = {"name": "gradient-ascent", "called": ALL, "steps": 3}
    tune = {"trials": 2, "space": ["learning_rate", "optimizer"], "classes": CLASSES[:1], "confirm": 0}
    result = on_a_table({"kind": "tune", "method": method, "tune": tune, "recipe.epochs": 1, "reference.seeds": 2})
    text, charts = report_of(result)
    assert (f"in turn: {CLASSES[0]}" in text, "Trial 2" in charts) == (True, True)


def test_source_free_removal(on_a_table):
    result = on_a_table({"kind": "source-free", "source_free": {"splits": 1, "sweeps": False, "probes": 20}})
    assert "Our closed form" in report_of(result)[1]


def test_a_stream_of_tasks(shared_home, tmp_path):
    files = {f"{row}.png": image_bytes((60 * (row % 4), row, 0)) for row in range(64)}
    names = ["<img src=x>", "$a$ %{x}", "</script>", "![a](b)"]
    table = pd.DataFrame({"path": list(files), "label": names * 16, "id": [f"{ALL} {row}" for row in range(64)]})
    root = write_files(tmp_path / FILE, {**files, "labels.csv": table.to_csv(index=False).encode()})
    own = {"data.source": str(root), "data.classes": None, "data.train_per_class": None, "note": ALL}
    charts = report_of(run("continual-fashion", {**TOY_STREAM, **own, "recipe.epochs": 1}))[1]
    assert all(name in charts for name in names)


@pytest.mark.parametrize("name", NAMES)
def test_the_charts_that_no_report_has(name):
    maps, picture, roles = np.ones((1, 1, 8, 8), np.float32), np.zeros((1, 8, 8, 3), np.uint8), ["original"]
    line = {"axes": np.zeros((1, 17)), "forget": np.ones(17), "retain": np.ones(17)}
    plane = {"axes": np.zeros((2, 17)), "forget": np.ones((17, 17)), "retain": np.ones((17, 17))}
    figures = [
        attribution.heat_sheet(picture, maps, roles, [name], np.array([[name]])),
        attribution.share_bars(maps, np.ones((1, 8, 8)), roles, [name]),
        attribution.feature_bars(np.ones((1, 1, 1)), roles, [name]),
        images.sheet({name: [picture]}, [name]),
        sharpness.histogram(np.ones(1), np.array([name]), np.ones(1, bool)),
        pathways.movement_by_layer(pd.DataFrame({"layer": [name], "change": 1, "norm": 1})),
        landscape.slices([landscape.Slice(name, "original", line, {})], name, False, [name, name]),
        landscape.surface(plane, [name, name], {}, None, log=False, solid=False),
    ]
    assert all(name[:18] in shown_by([figure]) for figure in figures)

    page = Page(tokens.live_answers({name: {"damage": name, "tokens": [name], "losses": [1.0]}}))
    assert {tag for tag, _ in page.tags} == {"table", "thead", "tbody", "tr", "th", "td", "span"}
    assert page.text == f"{name.capitalize()}Damage: {name}{name}"
