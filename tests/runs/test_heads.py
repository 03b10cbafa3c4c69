"""The three kinds of run on a linear head."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from safetensors.numpy import load_file

from tests.heads import rows_and_labels, write_table
from tests.support import TOY_HEADS, damaged, set_flags
from unlearn_core import InputError, forget_source_free, run
from unlearn_core.cli.main import main
from unlearn_core.data.forget_set import read_forget_set
from unlearn_core.report.page import report_html
from unlearn_core.spec.data import ReadOptions

SOURCE_FREE = "source-free-fashion"


def toy(preset, more=None):
    return run(preset, {**TOY_HEADS[preset], **(more or {})})


def on_table(preset, path, more=None):
    return toy(preset, {"data": {"source": str(path)}, "data.classes": None, "head.dimension": None, **(more or {})})


def test_source_free_removal_beside_its_baselines(store):
    result = toy(SOURCE_FREE, {"source_free.sweeps": True, "source_free.estimator": "sdp", "source_free.probes": 100})
    ratios = {name: found["distance_ratio"] for name, found in result.summary["estimators"].items()}
    assert ratios["true-hessian"] < 1e-8 and ratios["nothing"] == 1 and len(ratios) == 8
    assert ratios["public"] < ratios["closed-form"] < 0.9 < ratios["random-labels"]
    assert result.summary["distance_ratio"] == ratios["sdp"] and len(result.references) == 2 and not result.warnings
    files = store.runs.files(result.id)
    assert set(files.read_table("sweeps")["sweep"]) == {"probes", "share", "dimension"}
    original, unlearned, retrained = (files.read_array(it, "weight") for it in ("original", "unlearned", "retrained"))
    first = files.read_table("estimators").query("estimator == 'sdp' and split == 0")["distance_ratio"].item()
    assert np.linalg.norm(unlearned - retrained) / np.linalg.norm(original - retrained) == pytest.approx(first)


@pytest.mark.parametrize("request_", [{"forget.classes": "Bag"}, {"forget.within": "Bag", "forget.fraction": 0.5}])
def test_a_request_unlike_the_rest_is_warned_of_and_still_measured(request_):
    result = toy(SOURCE_FREE, request_)
    assert any("does not resemble" in warning for warning in result.warnings)
    assert result.summary["distance_ratio"] > 0


def test_listed_rows_are_in_every_split_of_a_table(tmp_path, store):
    write_table(tmp_path / "t.csv", classes=2, rows=300)
    ids = [f"person-{row:03}" for row in range(20)]
    more = {"forget.ids": ids, "source_free.train_size": 100, "head.loss": "logistic"}
    result = on_table(SOURCE_FREE, tmp_path / "t.csv", more)
    assert store.runs.files(result.id).read_table("forgotten")["id"].tolist() == ids
    found = result.summary["estimators"]
    assert found["true-hessian"]["gradient_norm"] <= found["true-hessian"]["papers_bound"]
    assert result.summary["distance_ratio"] < 1


@pytest.mark.parametrize("layers", [0, 3])
def test_a_trained_backbone_is_owned_up_to(layers, store):
    more = {"head.features": "trained", "head.dimension": None, "head.linearised_layers": layers}
    result = toy(SOURCE_FREE, {**more, "source_free.splits": 1})
    assert result.summary["only_the_head"] and "Only the head" in report_html(store, result.id)
    assert result.summary["estimators"]["true-hessian"]["distance_ratio"] < 1e-6
    assert result.summary["distance_ratio"] < 1 and result.metrics["original"]["retain_accuracy"] > 0.5


@pytest.mark.parametrize("suffix", [".npy", ".pt"])
def test_a_user_with_only_weights_and_the_forget_set(tmp_path, store, suffix):
    x, labels = rows_and_labels(3, 40, 5)
    pd.DataFrame(x).add_prefix("x").assign(label=np.array(["b", "a", "c"])[labels]).to_csv(tmp_path / "f.csv")
    layer, path = torch.nn.Linear(5, 3).double().requires_grad_(False), tmp_path / f"head{suffix}"
    weights = layer.weight
    if suffix == ".npy":
        np.save(path, weights)
    else:
        torch.save({f"fc.{name}": value for name, value in layer.state_dict().items()}, path)
        x, weights = np.c_[x, np.ones(40)], torch.cat([weights, layer.bias[:, None]], 1)
    own = {"data.source": tmp_path / "f.csv", "source_free.weights": path, "source_free.count": 500}
    with pytest.raises(InputError, match=r"model\.classes"):
        run(SOURCE_FREE, own)
    result = run(SOURCE_FREE, {**own, "model.classes": ["b", "a", "c"]})
    assert result.summary["distance_ratio"] is None and "retrained" not in result.metrics
    assert "nothing can be compared" in report_html(store, result.id)
    assert main(["weights", result.id, "--out", str(tmp_path / "out.safetensors")]) == 0
    written = load_file(tmp_path / "out.safetensors")
    found = written["weight"] if suffix == ".npy" else np.c_[written["fc.weight"], written["fc.bias"]]
    np.testing.assert_allclose(found, forget_source_free(weights, x, labels, 500, 2.5e-4))


def test_an_export_is_not_taken_for_a_head_on_raw_columns(tmp_path, store):
    table = write_table(tmp_path / "t.csv")
    exported = store.runs.files(on_table(SOURCE_FREE, tmp_path / "t.csv").id).arrays_path("original")
    table.assign(one=1, label=0).to_csv(tmp_path / "f.csv", index=False)
    with pytest.raises(InputError, match="not the raw columns"):
        run(SOURCE_FREE, {"data.source": tmp_path / "f.csv", "source_free.weights": exported, "source_free.count": 500})


def test_a_forget_set_as_a_spreadsheet_saves_it(tmp_path):
    rows = ["id;a;b;label;Remarks", "r1;0,5;1;0;call back", "r2;-2;3;1;", "r3;4;5;;public", "Total;2,5;9;;"]
    (tmp_path / "f.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    found = read_forget_set(ReadOptions(source=str(tmp_path / "f.csv")), [])
    assert (found.features.tolist(), found.public.tolist()) == ([[0.5, 1], [-2, 3]], [[4, 5]])


@given(content=damaged(b"id,a,b,label\nr1,0.5,1,0\nr2,-2,3e2,1\nr3,4,5,\n"))
def test_a_damaged_forget_set_is_read_or_refused(tmp_path, content):
    path = tmp_path / "f.csv"
    path.write_bytes(content)
    try:
        found = read_forget_set(ReadOptions(source=str(path)), [])
    except InputError:
        return
    assert len(found.features) == len(found.labels) > 0 and np.isfinite(found.features).all()


def test_gaussian_noise_gets_cheaper_with_size_and_laplace_noise_does_not():
    summary = toy("certified-scaling").summary
    slopes = {name: np.mean(values) for name, values in summary["slopes"].items()}
    assert slopes["gaussian"] < -0.35 and slopes["laplace"] - slopes["gaussian"] == pytest.approx(0.5, abs=0.15)
    assert summary["slopes_in_epsilon"]["gaussian"][0] == pytest.approx(-1, abs=0.1)
    assert summary["trade_off_gap"] < 0.02


def test_the_certified_runs_on_a_users_table(tmp_path, store):
    write_table(tmp_path / "t.csv", rows=200)
    scaling = on_table("certified-scaling", tmp_path / "t.csv", {"scaling.sizes": None, "scaling.repeats": 1})
    assert scaling.summary["sizes"] == [35, 70, 140] and all(scaling.summary["slopes"]["gaussian"])
    stream = on_table("certified-stream", tmp_path / "t.csv", {"stream.request_size": 3})
    summary = stream.summary
    assert summary["requests"] == summary["certified"] == 8
    assert summary["max_error_over_radius"] <= 1 < summary["idle_error_over_radius"]
    assert not (store.runs.files(stream.id).path / "ledger").exists()


@pytest.mark.parametrize("preset", TOY_HEADS)
def test_the_commands_take_these_runs(preset, tmp_path, capsys):
    flags = set_flags({key: value for key, value in TOY_HEADS[preset].items() if value is not False})
    assert main(["run", preset, *flags, "--estimate"]) == 0 and "In all" in capsys.readouterr().out
    result = toy(preset)
    assert main(["show", result.id]) == 0 and ("retrain" in (text := capsys.readouterr().out) or "Slopes" in text)
    assert main(["report", result.id, "--out", str(tmp_path / "report.html")]) == 0
    assert main(["table", result.id]) == main(["run", "cupid-fashion", f"--set=model.run={result.id}"]) == 2
    assert run(json.loads(json.dumps(result.spec))).spec == result.spec


@pytest.mark.parametrize(
    ("preset", "change", "words"),
    [
        (SOURCE_FREE, {"source_free.penalty": 0}, "set it above 0"),
        (SOURCE_FREE, {"source_free.estimator": "sdp", "head.dimension": 512}, "Use 'factorised'"),
        (SOURCE_FREE, {"source_free.train_size": 5}, "leave a class empty"),
        (SOURCE_FREE, {"head.linearised_layers": 2}, "mixed-linear"),
        (SOURCE_FREE, {"model.architecture": "resnet18"}, "Set head.features"),
        (SOURCE_FREE, {"method.name": "saul"}, "no effect on this kind"),
        (SOURCE_FREE, {"data.source": "simulated"}, "certified-scaling"),
        ("certified-scaling", {"scaling.penalty": 0.0}, "set it above 0"),
        ("certified-scaling", {"head.loss": "squared"}, "exact"),
        ("certified-scaling", {"scaling.sizes": 100}, "two or more sizes"),
        ("certified-stream", {"stream.requests": 100}, "at most 90"),
    ],
)
def test_bad_settings_are_refused_before_a_run_starts(preset, change, words, store):
    with pytest.raises(InputError, match=words):
        toy(preset, change)
    assert not store.runs.newest()


def test_gaps_and_too_little_memory_name_the_remedy(tmp_path, monkeypatch):
    table = write_table(tmp_path / "t.csv")
    table.loc[3, "x2"] = np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"in x2.*data\.ignore_columns"):
        on_table("certified-stream", tmp_path / "t.csv")
    monkeypatch.setattr("unlearn_core.convex.objective.free_bytes", lambda device: 10_000)
    with pytest.raises(InputError, match=r"of memory.*Lower head\.dimension"):
        toy(SOURCE_FREE)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 11])
def test_the_source_free_preset(seed):
    result = run(SOURCE_FREE, {"seed": seed, "source_free.sweeps": False})
    auc = {role: found["attack_auc"] for role, found in result.metrics.items()}
    assert result.summary["distance_ratio"] <= 0.72
    assert auc["original"] >= 0.62 and abs(auc["unlearned"] - auc["retrained"]) <= 0.03
    assert result.summary["estimators"]["true-hessian"]["distance_ratio"] < 1e-8


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 11])
def test_the_scaling_preset(seed):
    summary = run("certified-scaling", {"seed": seed}).summary
    assert all(-0.65 <= slope <= -0.38 for slope in summary["slopes"]["gaussian"])
    assert all(abs(slope) <= 0.15 for slope in summary["slopes"]["laplace"])
    assert summary["removed"] == [1, 5, 10] and summary["trade_off_gap"] <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 11])
def test_the_stream_preset(seed):
    summary = run("certified-stream", {"seed": seed}).summary
    assert summary["certified"] == summary["requests"] >= 200
    assert summary["max_error_over_radius"] <= 1 < summary["idle_error_over_radius"]
    assert summary["epsilon"] <= 1 and abs(summary["released_accuracy"] - summary["retrained_accuracy"]) <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("more", [{"data.image_size": 64}, {"data.image_size": 32, "head.linearised_layers": 2}])
def test_pretrained_features_of_photographs(cifar, more):
    small = {"data.train_per_class": 60, "source_free.splits": 1, "source_free.sweeps": False}
    result = run(SOURCE_FREE, {"data.source": cifar, "head.features": "pretrained", **small, **more})
    assert result.summary["distance_ratio"] < 1 and not result.summary["only_the_head"]
    assert result.metrics["retrained"]["retain_accuracy"] > 0.3
