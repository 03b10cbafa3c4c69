import json

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from sklearn.datasets import load_wine
from torch import nn

from tests.support import METHODS, lab, people_photos, write_files
from unlearn_core import InputError, run


@pytest.fixture
def wine(tmp_path):
    table = load_wine(as_frame=True).frame
    table.loc[3, "ash"] = np.nan
    table.to_csv(tmp_path / "wine.csv", index=False, sep=";", decimal=",")
    return table, {
        "data": {"source": str(tmp_path / "wine.csv")},
        "forget": {"classes": [1]},
        "reference": {"seeds": 0},
    }


@pytest.mark.parametrize("model", [{}, {"architecture": "linear"}])
def test_a_table_learns_and_forgets_with_nothing_set(wine, model):
    result = run({**wine[1], "model": model, "method": {"name": "saul"}})
    assert result.spec["model"]["architecture"] == model.get("architecture", "mlp")
    assert result.summary["original_accuracy"] > 0.9
    assert result.traces["forget_loss"][-1] > 0.95 * result.summary["forget_target"]
    assert result.metrics["unlearned"]["forget_accuracy"] < 1 / 3
    assert result.metrics["unlearned"]["retain_accuracy"] > 0.9


def test_every_method_runs_on_a_table(wine):
    methods = {"methods": METHODS, "seeds": 1, "terms": "budget", "budget_steps": 2}
    result = run({**wine[1], "kind": "compare", "recipe": {"epochs": 20}, "compare": methods})
    assert len(result.summary["table"]) == len(METHODS)


def test_the_weights_header_is_enough_to_use_a_tables_model(wine, store):
    table, spec = wine
    result = run(spec, {"model.architecture": "linear", "recipe.epochs": 7})
    assert result.spec["recipe"]["epochs"] == 7
    files = store.runs.files(result.id)
    with safe_open(files.arrays_path("unlearned"), "pt") as file:
        notes = {key: json.loads(file.metadata()[key]) for key in ("features", "mean", "std")}
    model = nn.ModuleDict({"output": nn.Linear(13, 3)})
    model.load_state_dict(load_file(files.arrays_path("unlearned")))
    rows = table[(files.read_table("splits")["split"] == "train") & (table["target"] != 1)]
    inputs = ((rows[notes["features"]] - notes["mean"]) / notes["std"]).fillna(0)
    predicted = model["output"](torch.tensor(inputs.to_numpy(np.float32))).argmax(1).numpy()
    assert (predicted == rows["target"]).mean() == result.metrics["unlearned"]["retain_train_accuracy"]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"model.architecture": "resnet18"}, "A table needs 'mlp' or 'linear'"),
        ({"recipe.flip": True}, "are for images"),
        ({"forget.ids": [1, 500]}, "lacks 1 id of the list: 500"),
        ({"forget.ids": "nowhere.csv"}, "does not exist"),
        ({"forget.subjects": ["Ann"]}, "does not say whose"),
    ],
)
def test_refused_before_a_run_is_made(wine, store, overrides, words):
    with pytest.raises(InputError, match=words):
        run(wine[1], overrides)
    assert store.runs.newest() == []


def test_people_and_then_more_people(tmp_path, store):
    folder = write_files(tmp_path / "data", people_photos())
    everyone = [f"Person {number:02}" for number in range(12)]
    (tmp_path / "people.txt").write_text("\n".join(everyone[:6]), encoding="utf-8")
    spec = {"data": {"source": str(folder), "image_size": 8}, "reference": {"seeds": 1}, "recipe": {"epochs": 5}}
    with pytest.raises(InputError, match=r"steps: is no setting of auto\. Leave it out, or name a method"):
        run(spec, {"forget.subjects": tmp_path / "people.txt", "method.steps": 3})
    first = run(spec, {"forget.subjects": tmp_path / "people.txt"})
    files = store.runs.files(first.id)
    assert sorted(files.read_table("samples")["subject"]) == sorted(everyone[:6] * 4)
    assert first.metrics["retrained"]["attack_auc"] is not None

    (tmp_path / "people.txt").unlink()
    splits = files.read_table("splits").assign(person=everyone * 4)
    trained, held_out = (splits[splits["split"] == split]["person"].max() for split in ("train", "test"))
    second = run(spec, {"model.run": first.id, "forget.subjects": [trained, held_out, everyone[0]]})
    assert (second.summary["forget_samples"], second.provenance["data_digest"]) == (4, first.provenance["data_digest"])
    assert [warning.split(", ", 1)[1] for warning in second.warnings if warning.startswith("Nothing")] == [
        f"never trained on: {held_out}.",
        f"already forgotten: {everyone[0]}.",
    ]


def test_inspect(wine, tmp_path):
    found = json.loads(lab("inspect", wine[1]["data"]["source"], "--json").stdout)
    assert (found["classes"], sum(found["splits"].values())) == (["0", "1", "2"], 178)
    assert found["features"] == pytest.approx(wine[0].drop(columns="target").mean().to_dict())
    folder = write_files(tmp_path / "data", {**people_photos(), "calm/0.png": b"broken"})
    shown = lab("inspect", folder, "--set", "data.test_share=0.5").stdout
    assert "47 samples of 12 people" in shown
    assert "(damaged, or not an image): calm/0.png" in shown
    refused = lab("inspect", tmp_path / "nowhere", "--json")
    assert (refused.returncode, refused.stdout) == (2, "")
