"""Tables, figures and models of every kind of result."""

import hashlib

import nbclient
import nbformat
import plotly.graph_objects as go
import pytest
import torch

from tests.networks import blobs
from tests.support import TOY, TOY_HEADS, TOY_STREAM, TOY_STUDY, old_store
from unlearn_core import InputError, audit, load_model, load_run, run, unlearn
from unlearn_core.cli.main import main
from unlearn_core.paths import APP_ROOT
from unlearn_core.store.home import Store

SMALL = {**TOY, "data.train_per_class": 30, "data.image_size": 8, "reference.seeds": 1}
COMPARED = {"kind": "compare", "compare.methods": [{"name": "none"}, {"name": "saul", "steps": 2}], "compare.seeds": 1}
RUNS = {
    "cupid": ("cupid-fashion", SMALL, {"sharpness", "pathways", "landscape", "attributions"}),
    "saul": ("cupid-fashion", {**SMALL, "method": {"name": "saul", "steps": 3}}, {"multiplier"}),
    "explore": ("cupid-fashion", {**SMALL, "kind": "explore"}, {"sharpness", "pathways"}),
    "compare": ("cupid-fashion", {**SMALL, **COMPARED, "compare.terms": ["budget"]}, {"trade-offs"}),
    "tune": ("tune-fashion", {**TOY_STUDY, "tune.trials": 2, "tune.confirm": 0}, set()),
    "continual": ("continual-fashion", TOY_STREAM, set()),
    **{name: (name, toy, set()) for name, toy in TOY_HEADS.items()},
}


def check_whole(result, expected, folder):
    assert len(repr(result)) < 600 and len(result.table()) and "<table" in result._repr_html_()
    assert set(result.figures) >= expected and result.figures
    figures = {name: result.figure(name) for name in result.figures}
    assert all(isinstance(each, go.Figure) and (each.data or each.layout.images) for each in figures.values())
    return result.report(folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_a_table_and_draws_every_figure_that_it_lists(name, shared_home, tmp_path):
    preset, overrides, expected = RUNS[name]
    page = check_whole(load_run(run(preset, overrides).id[:6]), expected, tmp_path)
    if name == "cupid":
        assert all(title in page for title in ("Sharpness", "The pathway mask", "The loss landscape"))
        assert "green" not in page.partition("</style>")[2].partition("<script")[0]


def test_results_in_memory_have_the_same_and_write_nothing(home, tmp_path):
    model, x, y = blobs()
    forget, retain, test = (
        (x[rows], y[rows]) for rows in (torch.arange(0, 120, 3), torch.arange(1, 120, 3), slice(120, 240))
    )
    done = unlearn(model, forget, retain, validation=test, settings={"learning_rate": 0.02})
    check_whole(done, {"curves", "sharpness", "pathways", "landscape"}, tmp_path)
    found = audit(model, done, forget=forget, retain=retain, test=test)
    check_whole(found, {"tests", "people"}, tmp_path)
    assert found.table().loc["retain_accuracy", "unlearned"] == pytest.approx(done.retain_accuracy_after)
    assert not home.exists()
    with pytest.raises(InputError, match="Did you mean 'tests'"):
        found.figure("test")


def test_a_runs_model_is_the_one_that_its_export_rebuilds(shared_home, tmp_path, capsys):
    result, images = run("cupid-fashion", SMALL), torch.randn(3, 3, 8, 8)
    assert main(["weights", result.id, "--out", str(path := tmp_path / "w.safetensors")]) == 0
    assert torch.equal(load_model(path)(images), result.model()(images))
    assert not any(
        torch.equal(result.model(role)(images), result.model()(images)) for role in ("original", "retrained")
    )
    capsys.readouterr()
    assert main(["table", result.id, "--by", "person", "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith(result.table(by="person")["person"][0])
    assert main(["report", result.id, "--record", "--out", str(record := tmp_path / "record.html")]) == 0
    assert hashlib.sha256(path.read_bytes()).hexdigest() in record.read_text(encoding="utf-8")


def test_the_first_releases_runs_have_tables_too(tmp_path, monkeypatch):
    old_store(tmp_path)
    monkeypatch.setenv("UNLEARN_LAB_HOME", str(tmp_path / "store"))
    runs = [load_run(each.id) for each in Store().runs.newest() if each.status == "done"]
    assert len(runs) > 5 and all(len(each.table()) and each.figures for each in runs)


@pytest.mark.slow(in_ci=True)
def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(APP_ROOT / "examples" / "erase-and-audit.ipynb", 4)
    nbclient.execute(notebook, str(tmp_path), timeout=None, extra_arguments=["--HistoryManager.enabled=False"])
    shown = [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]
    assert shown.count("application/vnd.plotly.v1+json") == 3 and "text/html" in shown
    assert (tmp_path / "record.html").exists()
